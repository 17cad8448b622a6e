// The view Inside the search, which shows Figure 5 of the AlphaGo paper for two players at once.

import { Latest, settle, watch } from "./api.js";
import { Board } from "./board.js";
import { byId, html } from "./dom.js";
import { COLOUR_NAMES } from "./game.js";
import { offerPlayers } from "./players.js";
import { figuresText, percent } from "./text.js";

/** @import { Study } from "./study.js" */

const VISITS = 3200;
const MOVES_LABELLED = 8;
const LEAST_SHARE = 0.005;

/**
 * The five boards. Each has a figure for some moves: a share of a whole, or a chance of winning.
 * @type {{title: string, kind: "shares" | "chances" | "line", of(report: InsideReport): ByAction}[]}
 */
const PANELS = [
  { title: "Policy network", kind: "shares", of: (report) => report.policy },
  { title: "Value network, after each move", kind: "chances", of: (report) => report.values },
  { title: "Rollouts won, after each move", kind: "chances", of: (report) => report.rollouts },
  { title: "Visits", kind: "shares", of: visitShares },
  { title: "Principal variation", kind: "line", of: winRates },
];

/** @param {InsideReport} report */
function visitShares({ visit_counts, visits }) {
  const counts = Object.entries(visit_counts);
  return Object.fromEntries(counts.map(([action, count]) => [action, count / (visits - 1)]));
}

/** @param {InsideReport} report */
function winRates({ moves }) {
  return Object.fromEntries(moves.map(({ line, win_rate }) => [line[0], win_rate]));
}

/**
 * Return the marks of a heat map. Shares are shaded from zero, and chances from the lowest.
 * @param {Board} board
 * @param {ByAction} figures
 * @param {boolean} areShares
 * @param {Action} chosen The search's move, which is always labelled, and ringed.
 */
function heat(board, figures, areShares, chosen) {
  const points = Object.entries(figures)
    .map(([point, figure]) => [Number(point), figure])
    .filter(([point, figure]) => !areShares || figure >= LEAST_SHARE || point === chosen)
    .filter(([point]) => board.has(point))
    .sort((a, b) => b[1] - a[1]);
  const most = points[0]?.[1];
  const least = areShares ? 0 : points[points.length - 1]?.[1];
  return points.flatMap(([point, figure], order) => {
    const strength = ((figure - least) / (most - least || 1)) ** (areShares ? 0.5 : 3);
    if (order >= MOVES_LABELLED && point !== chosen) {
      return [board.disc(point, "heat", 0.45, { opacity: 0.8 * strength })];
    }
    const disc = board.disc(point, "heat", 0.5, { opacity: 0.55 + 0.45 * strength });
    const ring = point === chosen ? [board.disc(point, "ring chosen", 0.5)] : [];
    return [disc, ...ring, board.label(point, Math.round(figure * 100))];
  });
}

/** The boards of one player. */
class Row {
  #searching = new Latest();
  #study;
  #summary = html("output");
  #caveats = html("p", { class: "soft" });
  #views = html("div", { class: "views" });
  #panels;

  /**
   * @param {Study} study
   * @param {string} name
   */
  constructor(study, name) {
    this.#study = study;
    this.select = html("select", { "aria-label": name, onchange: () => this.show() });
    this.#panels = PANELS.map((panel) => {
      const note = html("span", { class: "figures" });
      const figure = html("figure", {}, html("figcaption", {}, html("b", {}, panel.title), note));
      this.#views.append(figure);
      return {
        ...panel,
        note,
        board: new Board(figure, (point) => study.play(point), panel.title),
      };
    });
    const heading = html("h2", {}, this.select, this.#summary);
    byId("rows").append(html("section", {}, heading, this.#views, this.#caveats));
  }

  stop() {
    return this.#searching.restart();
  }

  async show() {
    const { game, node, position } = this.#study;
    const signal = this.stop();
    this.#summary.value = this.#caveats.textContent = "";
    this.#views.hidden = this.select.value === "";
    if (this.#views.hidden) return;
    for (const { board, note } of this.#panels) {
      board.show(position, game.move(node)?.action);
      note.textContent = `${COLOUR_NAMES[position.to_move]} to play`;
    }
    await settle(signal);
    const request = { player: this.select.value, visits: VISITS, inside: true };
    await watch("search", { ...game.request(node), ...request }, signal, (r) => this.#draw(r));
  }

  /** @param {InsideReport} report */
  #draw(report) {
    const { game, position } = this.#study;
    const line = report.moves[0]?.line ?? [game.pass];
    for (const { board, note, kind, of } of this.#panels) {
      const figures = of(report);
      const areShares = kind === "shares";
      board.mark(
        kind === "line" ? board.variation(line) : heat(board, figures, areShares, line[0]),
      );
      const moves = [...new Set([line[0], game.pass])].map((action) => {
        const figure = figures[action] ?? (areShares ? 0 : undefined);
        return `${game.vertex(action)} ${figure === undefined ? "–" : percent(figure)}`;
      });
      note.textContent = [`${COLOUR_NAMES[position.to_move]} to play`, ...moves].join(" · ");
    }
    this.#summary.value = `${figuresText(report)} · ${report.visits} visits`;
    this.#caveats.textContent = report.caveats.join(" ");
  }
}

/** @implements {View} */
export class InsideView {
  #server;
  #study;
  #rows;

  /**
   * @param {About} server
   * @param {Study} study
   */
  constructor(server, study) {
    this.#server = server;
    this.#study = study;
    this.#rows = ["The first player", "The second player"].map((name) => new Row(study, name));
  }

  enter() {
    this.#study.onChange = () => this.#update();
    return this.#update();
  }

  leave() {
    this.#study.onChange = () => {};
    for (const row of this.#rows) row.stop();
  }

  /** @param {string} key */
  onKey(key) {
    return this.#study.onKey(key);
  }

  #update() {
    const [first, second] = this.#rows;
    const { size } = this.#study.game;
    offerPlayers(first.select, this.#server, size);
    offerPlayers(second.select, this.#server, size, [["", "Compare with…"]]);
    return Promise.all(this.#rows.map((row) => row.show()));
  }
}
