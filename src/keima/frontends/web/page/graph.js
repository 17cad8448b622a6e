// A graph of one figure after each move of a game.

import { svg } from "./dom.js";

export class Graph {
  #moves = 1;
  #element;

  /**
   * @param {HTMLElement} element An empty SVG element.
   * @param {(turn: number) => unknown} onTurn
   */
  constructor(element, onTurn) {
    this.#element = element;
    element.setAttribute("preserveAspectRatio", "none");
    /** @param {MouseEvent} event */
    const choose = ({ clientX }) => {
      const { left, width } = element.getBoundingClientRect();
      onTurn(Math.max(Math.round(((clientX - left) / width) * this.#moves), 0));
    };
    // A finger chooses a move only by a tap, so that a swipe scrolls the page and does no more.
    element.addEventListener("click", choose);
    element.addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse" && event.buttons === 1) choose(event);
    });
  }

  /**
   * @param {number[]} heights The figures, from -1 to 1.
   * @param {object} game
   * @param {number} game.moves
   * @param {number} game.searched How many of the figures come from a search.
   * @param {number} game.turn The turn that is shown on the board.
   * @param {number[]} game.marked The turns that follow a mistake.
   */
  show(heights, { moves, searched, turn, marked }) {
    this.#moves = Math.max(moves, 1);
    this.#element.setAttribute("viewBox", `0 -1.1 ${this.#moves} 2.2`);
    const points = heights.map((height, x) => `${x} ${(-height).toFixed(3)}`);
    /** @type {(kind: string, through: string[]) => SVGElement} */
    const path = (kind, through) =>
      svg("path", { class: kind, d: through.length ? `M${through.join("L")}` : "" });
    this.#element.replaceChildren(
      path("level", ["0 0", `${this.#moves} 0`]),
      path("area", ["0 0", ...points, `${points.length - 1} 0`]),
      path("unsearched", points.slice(Math.max(searched - 1, 0))),
      path("searched", points.slice(0, searched)),
      ...marked.map((x) => path("mistake", [points[x], points[x]])),
      path("here", [`${turn} -1.1`, `${turn} 1.1`]),
    );
  }
}
