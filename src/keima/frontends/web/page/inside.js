// The views of Figure 5 of the AlphaGo paper, for two players at once.

import { Latest, watch } from "./api.js";
import { Board } from "./board.js";
import { byId, html, leadText, percent, setOptions } from "./dom.js";
import { settle } from "./study.js";

const VISITS = 3200;
const MOVES_LABELLED = 8;

const VIEWS = {
  "Policy network": (board, report) => heat(board, report.policy, true),
  "Value network, after each move": (board, report) => heat(board, report.values, false),
  "Rollouts won, after each move": (board, report) => heat(board, report.rollouts, false),
  Visits: (board, { visit_counts, visits }) => heat(board, visit_counts, true, visits - 1),
  "Principal variation": (board, report) => board.variation(report.moves[0]?.line ?? []),
};

// Shares of a whole are shaded from zero, and chances of winning from the lowest.
function heat(board, figures, areShares, whole = 1) {
  const points = Object.entries(figures)
    .map(([point, figure]) => [Number(point), figure / whole])
    .filter(([point, figure]) => board.has(point) && (!areShares || figure >= 0.005))
    .sort((a, b) => b[1] - a[1]);
  const [most, least] = [points[0]?.[1], areShares ? 0 : points.at(-1)?.[1]];
  return points.flatMap(([point, figure], order) => {
    const strength = ((figure - least) / (most - least || 1)) ** (areShares ? 0.5 : 3);
    if (order >= MOVES_LABELLED) return [board.disc(point, "heat", 0.45, { opacity: 0.8 * strength })];
    const disc = board.disc(point, order ? "heat" : "best", 0.5, { opacity: 0.55 + 0.45 * strength });
    return [disc, board.label(point, Math.round(figure * 100))];
  });
}

class Row {
  #searching = new Latest();

  constructor(server, study, name) {
    Object.assign(this, { server, study });
    this.select = html("select", { "aria-label": name, onchange: () => study.onChange() });
    this.summary = html("output");
    this.caveats = html("p", { class: "soft" });
    const figures = Object.keys(VIEWS).map((view) => html("figure", {}, html("figcaption", {}, view)));
    this.boards = figures.map((figure) => new Board(figure, (point) => study.play(point), figure.textContent));
    this.views = html("div", { class: "views" }, ...figures);
    byId("rows").append(html("section", {}, html("h2", {}, this.select, this.summary), this.views, this.caveats));
  }

  stop() {
    return this.#searching.restart();
  }

  // It offers the players that suit the board, and keeps its choice if that does.
  offer(others) {
    const { size } = this.study.game;
    const suitable = [...this.server.players.entries()].filter(([, { sizes }]) => !sizes.length || sizes.includes(size));
    const options = [...others, ...suitable.map(([number, { name }]) => [String(number), name])];
    const chosen = this.select.value;
    setOptions(this.select, options);
    if (options.some(([value]) => value === chosen)) this.select.value = chosen;
  }

  async show(position) {
    const { game } = this.study;
    const signal = this.stop();
    this.summary.value = this.caveats.textContent = "";
    this.views.hidden = this.select.value === "";
    if (this.views.hidden) return;
    for (const board of this.boards) board.show(position, { last: game.move(game.current)?.action });
    await settle(signal);
    const request = { ...game.request(), player: this.select.value, visits: VISITS, inside: true };
    await watch("search", request, signal, (report) => {
      Object.values(VIEWS).forEach((draw, n) => this.boards[n].mark(draw(this.boards[n], report)));
      const { black_win_rate, black_lead, visits } = report;
      this.summary.value = `Black wins ${percent(black_win_rate)} · ${leadText(black_lead)} · ${visits} visits`;
      this.caveats.textContent = report.caveats.join(" ");
    });
  }
}

export class Inside {
  #fetching = new Latest();

  constructor(server, study) {
    this.study = study;
    this.rows = ["The first player", "The second player"].map((name) => new Row(server, study, name));
  }

  enter() {
    this.study.onChange = () => this.#update();
    return this.#update();
  }

  leave() {
    this.study.onChange = () => {};
    this.#fetching.restart();
    for (const row of this.rows) row.stop();
  }

  onKey(key) {
    return this.study.onKey(key);
  }

  async #update() {
    for (const row of this.rows) row.stop();
    this.rows[0].offer([]);
    this.rows[1].offer([["", "Compare with…"]]);
    const position = await this.study.fetchPosition(this.#fetching.restart());
    await Promise.all(this.rows.map((row) => row.show(position)));
  }
}
