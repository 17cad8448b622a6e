// The review of a game: its graphs and mistakes, and a search of the position that is shown.

import { Latest, ask, askText, watch } from "./api.js";
import { Board } from "./board.js";
import { byId, download, html, leadText, percent, range, setOptions, showModel, showSides, signed } from "./dom.js";
import { BLACK } from "./game.js";
import { Graph } from "./graph.js";
import { settle } from "./study.js";

const MOVES_LISTED = 5;

export class Review {
  #searching = new Latest();
  #reviewing = new Latest();
  // The last node of the main line that was sent for review.
  #reviewed = null;
  #report = null;
  #preview = null;

  constructor(server, study) {
    Object.assign(this, { server, study });
    this.board = new Board(byId("review-board"), (point) => study.play(point));
    const goToTurn = (turn) => study.goTo(study.game.nodeAt(turn));
    this.graphs = ["win-graph", "lead-graph"].map((id) => new Graph(byId(id), goToTurn));
    byId("open").onclick = () => byId("file").click();
    byId("file").onchange = async ({ target }) => {
      await this.openFile(target.files[0]).finally(() => (target.value = ""));
    };
    byId("export").onclick = () => this.#export();
    byId("whose").onchange = () => this.#drawReview();
    byId("show-moves").onchange = byId("show-owners").onchange = () => this.#drawMarks();
    byId("region").onchange = () => this.#update();
    byId("collection").onchange = () => this.#listGames();
    byId("stored-game").onchange = ({ target }) => this.openStored(byId("collection").value, target.value);
    setOptions(byId("collection"), [...server.collections.entries()]);
    byId("library").hidden = !server.collections.length || Boolean(server.opened);
    if (!byId("library").hidden) this.#listGames();
  }

  enter() {
    this.study.onChange = () => this.#update();
    return this.#update();
  }

  // The review goes on meanwhile.
  leave() {
    this.study.onChange = () => {};
    this.#searching.restart();
  }

  onKey(key) {
    return this.study.onKey(key);
  }

  async openFile(file) {
    if (!file) return;
    if (file.size > this.server.most_bytes) {
      throw new Error(`${file.name} is too large. A file can have ${this.server.most_bytes >> 20} MB.`);
    }
    this.study.open(await ask(`open?name=${encodeURIComponent(file.name)}`, file));
  }

  async openStored(collection, number) {
    if (number !== "") this.study.open(await ask(`collections/${collection}/${number}`));
  }

  async #listGames() {
    const titles = await ask(`collections/${byId("collection").value}`);
    setOptions(byId("stored-game"), [["", "Choose a game"], ...titles.entries()]);
  }

  async #export() {
    const { game, review } = this.study;
    const text = await askText("sgf", { nodes: game.nodes, size: game.size, review });
    download(`${game.about.name.replace(/\.sgf$/i, "")}.annotated.sgf`, text);
  }

  async #review() {
    const { study } = this;
    const { game } = study;
    const signal = this.#reviewing.restart();
    const end = game.wholeLine(0).at(-1);
    this.#reviewed = game.nodes[end];
    if (study.review?.progress === 1 || !game.turn(end)) return;
    await watch("review", game.request(end), signal, (review) => {
      if (study.game !== game) return this.#reviewing.restart(); // another was opened in another view
      study.review = review;
      this.#drawReview();
      if (review.progress === 1) study.save();
    });
  }

  async #update() {
    const { game } = this.study;
    const signal = this.#searching.restart();
    if (this.#reviewed !== game.nodes[game.wholeLine(0).at(-1)]) this.#review();
    this.#report = this.#preview = null;
    this.#drawReview();
    this.#drawNode();
    const position = await this.study.fetchPosition(signal);
    const { black, black_rank, white, white_rank } = game.about;
    const names = [`${black || "Black"} ${black_rank}`, `${white || "White"} ${white_rank}`];
    showSides(byId("review-sides"), names, position);
    this.board.show(position, { last: game.move(game.current)?.action });
    this.#drawSearch();
    await settle(signal);
    await watch("search", { ...game.request(), region: this.#region() }, signal, (report) => {
      this.#report = report;
      this.#drawSearch();
    });
  }

  // A corner's points, or none for the whole board.
  #region() {
    const { size } = this.study.game;
    const halves = [...byId("region").value];
    const isIn = (line, half) => (half === "0" ? line <= size / 2 : line >= size / 2 - 1);
    const points = halves.length ? range(0, size ** 2 - 1) : [];
    return points.filter((point) => isIn(Math.floor(point / size), halves[0]) && isIn(point % size, halves[1]));
  }

  // The mistake that the game's next move is, if any.
  #mistakeHere() {
    const { game, review } = this.study;
    return review?.mistakes.find(({ turn }) => game.nodeAt(turn) === game.current);
  }

  #drawNode() {
    const { game } = this.study;
    const { size, komi, rules, result, date } = game.about;
    const facts = [`${size}×${size}`, `komi ${komi}`, rules.replace(/\b./g, (letter) => letter.toUpperCase()), result, date];
    byId("game-facts").textContent = facts.filter(Boolean).join(" · ");
    showModel(byId("review-model"), this.server.models[size]);
    byId("comment").textContent = game.nodes[game.current].properties.C?.join("\n") ?? "";
    const button = (text, node) => html("button", { onclick: () => this.study.goTo(node) }, text);
    const next = game.children[game.current];
    const name = (node) => (game.move(node) ? game.vertex(game.move(node).action) : "setup");
    const buttons = next.length > 1 ? next.map((node) => button(`Go on with ${name(node)}`, node)) : [];
    const fork = this.#lastOnMainLine();
    if (fork !== game.current) buttons.push(button("Back to the game", fork));
    byId("variations").replaceChildren(...buttons);
  }

  #lastOnMainLine() {
    const main = this.study.game.wholeLine(0);
    return this.study.game.path().findLast((node, depth) => node === main[depth]);
  }

  #drawReview() {
    const { game, review } = this.study;
    byId("graphs").hidden = byId("mistakes-section").hidden = !review;
    if (!review) return;
    const { points, progress } = review;
    const whose = Number(byId("whose").value);
    const mistakes = review.mistakes.filter(({ colour }) => !whose || colour === whose);
    const turn = game.turn(this.#lastOnMainLine());
    const shared = {
      moves: game.turn(game.wholeLine(0).at(-1)),
      searched: points.filter(({ visits }) => visits > 1).length,
      marked: mistakes.map((mistake) => mistake.turn + 1),
      turn,
    };
    const widest = Math.max(10, ...points.map((point) => Math.abs(point.black_lead)));
    this.graphs[0].show(points.map((point) => 2 * point.black_win_rate - 1), shared);
    this.graphs[1].show(points.map((point) => point.black_lead / widest), shared);
    byId("win-rate").value = points[turn] ? percent(points[turn].black_win_rate) : "";
    byId("lead").value = points[turn] ? leadText(points[turn].black_lead) : "";
    byId("progress").value = progress;
    byId("caveats").textContent = review.caveats.join(" ");

    const here = this.#mistakeHere();
    const items = mistakes.map((mistake) => {
      const { played, best, colour } = mistake;
      const onclick = () => this.study.goTo(game.nodeAt(mistake.turn));
      const button = html(
        "button",
        { onclick, "aria-current": mistake === here },
        html("span", { class: colour === BLACK ? "dot black" : "dot white" }),
        `${mistake.turn + 1}. ${game.vertex(played.line[0])}, better ${game.vertex(best.line[0])}`,
        html("b", {}, `${signed(played.lead - best.lead)} points`),
      );
      return html("li", {}, button);
    });
    const none = progress < 1 ? "The search is under way." : "The engine found no clear mistake.";
    replaceIfChanged(byId("mistakes"), items.length ? items : [html("li", { class: "soft" }, none)]);
  }

  #drawSearch() {
    const report = this.#report;
    const summary = report && `${leadText(report.black_lead)} · ${report.visits} visits`;
    byId("visits").value = summary ?? "";
    const rows = byId("candidates").rows;
    const moves = report?.moves.slice(0, MOVES_LISTED) ?? [];
    while (rows.length > moves.length) byId("candidates").deleteRow(-1);
    // The rows stay while their figures change, or a click on one could be lost.
    moves.forEach(({ line, win_rate, lead, visits, prior }, order) => {
      const row = rows[order] ?? byId("candidates").appendChild(html("tr", {}, ...range(1, 5).map(() => html("td"))));
      const cells = [this.study.game.vertex(line[0]), percent(win_rate), signed(lead), visits, percent(prior)];
      cells.forEach((text, column) => (row.cells[column].textContent = text));
      row.onclick = () => this.study.play(line[0]);
      row.onmouseenter = () => this.#showLine(line);
      row.onmouseleave = () => this.#showLine(null);
    });
    this.#drawMarks();
  }

  #showLine(line) {
    this.#preview = line;
    this.#drawMarks();
  }

  #drawMarks() {
    const { board, study } = this;
    if (!study.position) return;
    const [region, mistake, report] = [this.#region(), this.#mistakeHere(), this.#report];
    const outside = region.length ? range(0, study.game.pass - 1).filter((point) => !region.includes(point)) : [];
    const line = this.#preview ?? (region.length ? null : mistake?.best.line);
    const [next] = study.game.children[study.game.current];
    const played = next && study.game.move(next)?.action;
    board.mark([
      ...outside.map((point) => board.square(point, "outside", 1)),
      ...(report && byId("show-owners").checked ? board.ownership(report.black_ownership) : []),
      ...(line ? board.variation(line) : []),
      ...(report && !line && byId("show-moves").checked ? board.candidates(report.moves) : []),
      ...(played < study.game.pass ? [board.disc(played, "ring", 0.45)] : []),
    ]);
  }
}

function replaceIfChanged(list, items) {
  const isSame = items.length === list.children.length && items.every((item, n) => item.isEqualNode(list.children[n]));
  if (!isSame) list.replaceChildren(...items);
}
