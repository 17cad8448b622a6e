// The Play view, a game against the engine.
//
// A change to the game is saved only once the server has sent its position, so the page never holds
// a move that the user has not seen. All tabs show the game that was saved last.

import { Latest, ask, askForFile } from "./api.js";
import { Board } from "./board.js";
import { byId, download, enable, html, onPress, setText, whenVisible } from "./dom.js";
import { BLACK, Game, WHITE, checkLegal } from "./game.js";
import { NewGameForm } from "./new-game.js";
import { modelText, showSides } from "./players.js";
import { onSavedElsewhere, recentGames, save, unsaved } from "./storage.js";
import { resultText } from "./text.js";

/** @typedef {{saved: SavedGame, game: Game, position: Position, count: Count | null}} Shown */

/** @type {Record<string, string | undefined>} The button that each key presses. */
const KEYS = { p: "pass", u: "undo", h: "hint" };

/** @implements {View} */
export class PlayView {
  #work = new Latest();
  #board = new Board(byId("play-board"), (point) => this.#choose(point));
  #form;
  /** @type {Shown | null} */
  #shown = null;
  /** @type {"move" | "count" | ""} What a click on the board means now. */
  #awaits = "";
  #isOpen = false;

  /**
   * @param {About} server
   * @param {(game: GameData) => unknown} onReview
   */
  constructor(server, onReview) {
    this.#form = new NewGameForm(server, async () => {
      await this.#start();
      this.#board.reveal();
    });
    onPress("pass", () => this.#choose(this.#now.game.pass));
    onPress("hint", () => this.#hint());
    onPress("resign", () => this.#end(this.#human === BLACK ? "W+R" : "B+R"));
    onPress("accept", () => this.#end(this.#now.count?.result ?? ""));
    onPress("play-on", () => this.#undo());
    byId("undo").onclick = () => byId("undo").ariaDisabled !== "true" && this.#undo();
    onPress("review-this", () => onReview(this.#record()));
    onPress("save", async () => {
      const { nodes, about } = this.#record();
      download("keima.sgf", await askForFile("sgf", { nodes, size: about.size }));
    });
    onSavedElsewhere((saved) => saved.kind === "play" && this.#isOpen && this.#show(saved));
  }

  async enter() {
    this.#isOpen = true;
    const latest = (await recentGames()).find(({ kind }) => kind === "play");
    this.#form.refresh(this.#shown ? undefined : latest?.settings);
    const isOutdated =
      !this.#shown && !latest?.isEdited && this.#form.differsFrom(latest?.settings);
    await (latest && !isOutdated ? this.#show(latest) : this.#start());
  }

  leave() {
    this.#isOpen = false;
    this.#work.restart();
  }

  /** @param {string} key */
  onKey(key) {
    const button = KEYS[key];
    if (button) byId(button).click();
    return Boolean(button);
  }

  /**
   * Return a new game in which the user plays on from a node of a study, as the side to move.
   * @param {Game} source
   * @param {number} node
   * @param {Colour} colour
   */
  gameFrom(source, node, colour) {
    const nodes = source.request(node).line.map((properties, n) => ({ parent: n - 1, properties }));
    const about = { ...source.about, result: "", guess: "", name: "keima.sgf", is_record: false };
    const settings = { ...this.#form.settingsFor(source.size), colour: String(colour) };
    return { ...newGame({ nodes, about }, settings), isEdited: true };
  }

  get #now() {
    if (!this.#shown) throw new Error("The game has not been loaded yet.");
    return this.#shown;
  }

  get #human() {
    return Number(this.#now.saved.settings.colour);
  }

  /** Return a copy of the game. If it is at the count, the copy has its result and its territory. */
  #record() {
    const { saved, count } = this.#now;
    const game = new Game(structuredClone(saved.game));
    if (count && !game.about.result.endsWith("R")) {
      setResult(game, count.result);
      /** @param {Colour} colour */
      const owned = (colour) =>
        count.owners.flatMap((owner, point) => (owner === colour ? [game.sgfPoint(point)] : []));
      Object.assign(game.nodes[game.end].properties, { TB: owned(BLACK), TW: owned(WHITE) });
    }
    return { nodes: game.nodes, about: game.about };
  }

  async #start() {
    const { settings } = this.#form;
    await this.#show(newGame(await ask("new", settings), settings), true);
  }

  /** @param {Action} action */
  async #choose(action) {
    const { game, position } = this.#now;
    if (this.#awaits === "count" && position.stones[action]) {
      await this.#change((_, saved) => saved.toggled.push(action));
    } else if (this.#awaits === "move") {
      checkLegal(game, position, action);
      await this.#change((changed, saved) => {
        changed.play(changed.end, this.#human, action);
        saved.isEdited = true;
      });
    }
  }

  /** Take back the user's resignation if there is one, and otherwise the user's last move. */
  #undo() {
    const resignation = this.#human === BLACK ? "W+R" : "B+R";
    return this.#change((game, saved) => {
      const own = this.#lastOwnMove(game);
      if (own && game.about.result !== resignation) game.takeBack(own);
      saved.toggled = [];
      setResult(game, "");
    });
  }

  /** @param {Game} game */
  #lastOwnMove(game) {
    return game.path(game.end).findLast((node) => game.move(node)?.colour === this.#human);
  }

  /** @param {string} result */
  #end(result) {
    return this.#change((game) => setResult(game, result));
  }

  async #hint() {
    const { game, saved } = this.#now;
    const request = { ...game.request(game.end), player: saved.settings.player };
    const { action } = await ask("move", request, this.#work.restart());
    const board = this.#board;
    board.mark(board.has(action) ? [board.disc(action, "best", 0.4)] : []);
    const move = board.has(action) ? `play ${game.vertex(action)}` : "pass";
    setText("status", `The engine would ${move}.`);
  }

  /**
   * Change a copy of the game, and show that.
   * @param {(game: Game, saved: SavedGame) => unknown} edit
   */
  #change(edit) {
    const saved = structuredClone(this.#now.saved);
    edit(new Game(saved.game), saved);
    return this.#show(saved, true);
  }

  /**
   * Fetch a game's last position, save the game if it has changed, and show it.
   * @param {SavedGame} saved
   * @returns {Promise<void>}
   */
  async #show(saved, hasChanged = false) {
    const signal = this.#work.restart();
    const game = new Game(saved.game);
    const request = game.request(game.end);
    this.#await("");
    try {
      const position = await ask("position", request, signal);
      const { toggled } = saved;
      const count = position.is_over ? await ask("count", { ...request, toggled }, signal) : null;
      const stored = hasChanged ? await save(saved) : saved;
      if (stored.game !== saved.game) return await this.#show(stored);
      this.#shown = { saved: stored, game, position, count };
    } finally {
      if (this.#shown && !signal.aborted) this.#draw();
    }
    signal.throwIfAborted();
    this.#showModel();
    if (!game.about.result && !this.#awaits) this.#reply(signal);
  }

  /**
   * Play Keima's move. A hidden tab leaves that to one that is in sight.
   * @param {AbortSignal} signal
   */
  async #reply(signal) {
    const { game, position, saved } = this.#now;
    const { level, player } = saved.settings;
    await whenVisible();
    const reply = await ask("move", { ...game.request(game.end), level, player }, signal);
    if (reply.resigns) await this.#end(position.to_move === WHITE ? "B+R" : "W+R");
    else await this.#change((changed) => changed.play(changed.end, position.to_move, reply.action));
  }

  async #showModel() {
    const { game, saved } = this.#now;
    if (byId("play-model").dataset.game === saved.id) return;
    byId("play-model").dataset.game = saved.id;
    const query = { size: String(game.size), player: saved.settings.player ?? "" };
    setText("play-model", modelText(await ask(`model?${new URLSearchParams(query)}`)));
  }

  /** @param {"move" | "count" | ""} what */
  #await(what) {
    this.#awaits = byId("play").dataset.awaits = what;
    this.#board.takesMoves = what === "move";
    for (const button of ["pass", "hint"]) enable(button, what === "move");
    for (const button of ["accept", "play-on"]) enable(button, what === "count");
  }

  #draw() {
    const { game, position, count } = this.#now;
    const { result } = game.about;
    const board = this.#board;
    if (!result && count) this.#await("count");
    else if (!result && position.to_move === this.#human) this.#await("move");
    enable("resign", !result);
    enable("undo", Boolean(result || this.#lastOwnMove(game)));
    board.show(position, game.move(game.end)?.action, count?.dead);
    showSides(byId("play-sides"), game.about, position);
    setText("status", this.#status());
    byId("count").hidden = !count;
    if (!count) return;
    const open = count.open.map((point) => board.square(point, "open", 0.3));
    board.mark([...board.ownership(count.owners.map((colour) => [0, 1, -1][colour])), ...open]);
    const rows = count.rows.map(([name, ...points]) =>
      html("tr", {}, html("th", {}, name), ...points.map((each) => html("td", {}, String(each)))),
    );
    byId("count-rows").replaceChildren(...rows);
    byId("open-border").hidden = !count.open.length;
  }

  #status() {
    const { game, count } = this.#now;
    if (game.about.result) return resultText(game.about.result);
    if (count) return `${resultText(count.result)} Click a group to mark it dead or alive.`;
    if (this.#awaits !== "move") return "Keima is thinking…";
    const last = game.move(game.end);
    if (!last) return "Your move.";
    const news = last.action === game.pass ? "passed" : `played ${game.vertex(last.action)}`;
    return `Keima ${news}. Your move.`;
  }
}

/**
 * Return a game against Keima, with its players and today's date.
 * @param {GameData} game
 * @param {Record<string, string>} settings
 */
function newGame(game, settings) {
  const names = ["You", `Keima, level ${settings.level}`];
  const [black, white] = Number(settings.colour) === BLACK ? names : names.reverse();
  const date = new Date().toLocaleDateString("sv"); // Sweden writes dates as SGF does
  Object.assign(game.about, { black, white, date, black_rank: "", white_rank: "" });
  Object.assign(game.nodes[0].properties, { PB: [black], PW: [white], DT: [date] });
  return unsaved("play", game, { settings });
}

/**
 * @param {Game} game
 * @param {string} result
 */
function setResult(game, result) {
  game.about.result = result;
  game.nodes[0].properties.RE = result ? [result] : [];
}
