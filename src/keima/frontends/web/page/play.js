// A game against the engine.

import { Latest, ask, askText, watch } from "./api.js";
import { Board } from "./board.js";
import { byId, download, range, recall, remember, setOptions, showModel, showSides } from "./dom.js";
import { BLACK, COLOUR_NAMES, Game, WHITE } from "./game.js";

const RETRY_MILLISECONDS = 3000;

export class Play {
  #work = new Latest();
  #board = new Board(byId("play-board"), (point) => this.#choose(point));
  #form = byId("new-game");
  // What a click on the board means: "move", "count", or nothing.
  #awaits = "";
  #models;

  constructor(server, onReview) {
    this.#models = server.models;
    const fields = this.#form.elements;
    const sizes = server.players[0].sizes.length ? server.players[0].sizes : range(5, 19);
    const notes = { 1: " (beginner)", [server.levels]: " (full strength)" };
    setOptions(fields.size, sizes.map((size) => [size, `${size}×${size}`]));
    setOptions(fields.level, range(1, server.levels).map((n) => [n, n + (notes[n] ?? "")]));
    setOptions(fields.handicap, [[0, "None"], ...range(2, 9).map((n) => [n, `${n} stones`])]);
    const saved = recall("play");
    const settings = saved?.settings ?? { size: sizes.includes(9) ? 9 : sizes[0], level: 4 };
    for (const [name, value] of Object.entries(settings)) fields[name].value = value;
    if (saved) Object.assign(this, saved, { game: new Game(saved.game) });

    fields.handicap.onchange = () => (fields.komi.value = fields.handicap.value > 0 ? 0.5 : 7.5);
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      return this.#start();
    };
    byId("pass").onclick = () => this.#choose(this.game.pass);
    byId("undo").onclick = () => this.#undo();
    byId("hint").onclick = () => this.#hint();
    byId("resign").onclick = () => this.#end(this.#human === BLACK ? "W+R" : "B+R");
    byId("accept").onclick = () => this.#end(this.count.result);
    byId("save").onclick = async () => download("keima.sgf", await askText("sgf", this.#sgf));
    byId("review-this").onclick = () => onReview(structuredClone(this.game.toJSON()));
  }

  enter() {
    return this.game ? this.#update() : this.#start();
  }

  leave() {
    this.#work.restart();
  }

  onKey(key) {
    const button = { p: "pass", u: "undo", h: "hint" }[key];
    if (button) byId(button).click();
    return Boolean(button);
  }

  get #human() {
    return Number(this.settings.colour);
  }

  get #sgf() {
    return { nodes: this.game.nodes, size: this.game.size };
  }

  async #start() {
    const settings = Object.fromEntries(new FormData(this.#form));
    const game = new Game(await ask("new", settings));
    Object.assign(this, { settings, game, toggled: [] });
    const names = ["You", `Keima, level ${settings.level}`];
    const [black, white] = this.#human === BLACK ? names : names.reverse();
    const date = new Date().toLocaleDateString("sv");
    Object.assign(game.about, { black, white, date, name: "keima.sgf" });
    Object.assign(game.nodes[0].properties, { PB: [black], PW: [white], DT: [date] });
    await this.#update();
  }

  #choose(point) {
    if (this.#awaits === "count" && this.position.stones[point]) {
      this.toggled.push(point);
    } else if (this.#awaits === "move" && (point === this.game.pass || this.position.legal[point])) {
      this.game.play(this.#human, point);
    } else {
      return;
    }
    return this.#update();
  }

  // A resignation is taken back first, and then the person's last move.
  #undo() {
    const { game } = this;
    if (!game.about.result.endsWith("R") || game.about.result[0] === " BW"[this.#human]) {
      const own = game.path().findLast((node) => game.move(node)?.colour === this.#human);
      while (own && game.nodes.length > own) game.takeBack();
    }
    this.toggled = [];
    return this.#end("");
  }

  #end(result) {
    this.game.about.result = result;
    this.game.nodes[0].properties.RE = result ? [result] : [];
    return this.#update();
  }

  async #hint() {
    const request = { ...this.game.request(), visits: 600 };
    await watch("search", request, this.#work.restart(), ({ moves }) => {
      this.#board.mark(this.#board.candidates(moves.slice(0, 3)));
      if (moves.length) byId("status").textContent = `The engine would play ${this.game.vertex(moves[0].line[0])}.`;
    });
  }

  async #update() {
    const { game, settings, toggled } = this;
    const signal = this.#work.restart();
    remember("play", { game, settings, toggled });
    this.#await("");
    const position = (this.position = await this.#ask("position", {}, signal));
    this.count = position.is_over ? await this.#ask("count", { toggled }, signal) : null;
    this.#draw();
    if (game.about.result) return;
    if (position.is_over || position.to_move === this.#human) {
      this.#await(position.is_over ? "count" : "move");
      return;
    }
    const reply = await this.#ask("move", { level: settings.level }, signal);
    if (reply.resigns) return this.#end(position.to_move === WHITE ? "B+R" : "W+R");
    game.play(position.to_move, reply.action);
    await this.#update();
  }

  // The game goes on by itself once the server can answer again.
  #ask(path, more, signal) {
    return ask(path, { ...this.game.request(), ...more }, signal).catch((error) => {
      setTimeout(() => signal.aborted || this.#update(), RETRY_MILLISECONDS);
      throw error;
    });
  }

  #await(what) {
    const { game } = this;
    this.#awaits = byId("play").dataset.awaits = what;
    this.#board.takesMoves = what === "move";
    byId("pass").disabled = byId("hint").disabled = what !== "move";
    byId("accept").hidden = what !== "count";
    byId("resign").disabled = Boolean(game.about.result);
    const hasMoved = game.path().some((node) => game.move(node)?.colour === this.#human);
    byId("undo").disabled = !hasMoved && !game.about.result;
  }

  #draw() {
    const { game, position, count } = this;
    const last = game.move(game.current);
    const owners = count?.owners.map((colour) => [0, 1, -1][colour]) ?? [];
    this.#board.show(position, { last: last?.action, dead: count?.dead }, () => this.#board.ownership(owners));
    showSides(byId("play-sides"), [game.about.black, game.about.white], position);
    showModel(byId("play-model"), this.#models[game.about.size]);
    let status = "Keima is thinking…";
    if (game.about.result) {
      status = `${describe(game.about.result)}.`;
    } else if (count) {
      status = `${describe(count.result)}. Click a group to mark it dead or alive.`;
    } else if (position.to_move === this.#human) {
      const news = last?.action === game.pass ? "Keima passed." : last && `Keima played ${game.vertex(last.action)}.`;
      status = `${news ?? ""} Your move.`;
    }
    byId("status").textContent = status.trim();
  }
}

function describe(result) {
  if (result === "0") return "A draw";
  const [winner, margin] = [COLOUR_NAMES[result[0] === "B" ? BLACK : WHITE], result.slice(2)];
  return `${winner} wins by ${margin === "R" ? "resignation" : `${margin} point${margin === "1" ? "" : "s"}`}`;
}
