// What a review says of the whole game: its two graphs, and its list of mistakes.

import { byId, enable, haveSameChildren, html, selectById, setText } from "./dom.js";
import { Graph } from "./graph.js";
import { stoneIcon } from "./players.js";
import { leadText, lossText, percent } from "./text.js";

/** @import { Study } from "./study.js" */

export class Summary {
  /** @type {Mistake[]} The mistakes of the side that the user has chosen. */
  mistakes = [];
  #study;
  #graphs;
  #onMistake;

  /**
   * @param {Study} study
   * @param {(mistake: Mistake) => unknown} onMistake
   */
  constructor(study, onMistake) {
    this.#study = study;
    this.#onMistake = onMistake;
    /** @param {number} turn */
    const goToTurn = (turn) => study.goTo(study.game.nodeAt(turn));
    this.#graphs = ["win-graph", "lead-graph"].map((id) => new Graph(byId(id), goToTurn));
  }

  /** @param {Review | null} review */
  show(review) {
    byId("graphs").hidden = byId("mistakes-section").hidden = !review;
    if (!review) return;
    const whose = Number(selectById("whose").value);
    this.mistakes = review.mistakes.filter(({ colour }) => !whose || colour === whose);
    const { game, node } = this.#study;
    const turn = game.turn(game.fork(node));
    this.#drawGraphs(review, turn);
    this.#drawMistakes(review, turn);
  }

  /**
   * @param {Review} review
   * @param {number} turn
   */
  #drawGraphs({ points, progress, caveats }, turn) {
    const shared = {
      moves: this.#study.game.moveCount,
      searched: points.filter(({ visits }) => visits > 1).length,
      marked: this.mistakes.map((mistake) => mistake.turn + 1),
      turn,
    };
    const widest = Math.max(10, ...points.map((point) => Math.abs(point.black_lead)));
    const winRates = points.map((point) => 2 * point.black_win_rate - 1);
    const leads = points.map((point) => point.black_lead / widest);
    this.#graphs[0].show(winRates, shared);
    this.#graphs[1].show(leads, shared);
    setText("win-rate", points[turn] ? percent(points[turn].black_win_rate) : "");
    setText("lead", points[turn] ? leadText(points[turn].black_lead) : "");
    byId("progress").setAttribute("value", String(progress));
    setText("caveats", caveats.join(" "));
  }

  /**
   * @param {Review} review
   * @param {number} turn
   */
  #drawMistakes({ progress }, turn) {
    const { game } = this.#study;
    const items = this.mistakes.map((mistake) => {
      const [played, best] = [mistake.played, mistake.best].map(({ line }) => game.vertex(line[0]));
      const attributes = {
        id: `mistake-${mistake.turn}`,
        "aria-current": mistake.turn === turn,
        onclick: () =>
          this.#onMistake(this.mistakes.find((m) => m.turn === mistake.turn) ?? mistake),
      };
      const text = `${mistake.turn + 1}. ${played}, better ${best}`;
      const loss = html("b", {}, `−${lossText(mistake)} points`);
      return html("li", {}, html("button", attributes, stoneIcon(mistake.colour), text, loss));
    });
    const none = progress < 1 ? "The search is under way." : "The engine found no clear mistake.";
    if (!items.length) items.push(html("li", { class: "soft" }, none));
    enable("practise", this.mistakes.length > 0);
    if (haveSameChildren(byId("mistakes"), items)) return;
    const focused = document.activeElement?.id;
    byId("mistakes").replaceChildren(...items);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
}
