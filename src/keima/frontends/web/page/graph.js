// A figure after each move of a game.

import { svg } from "./dom.js";

export class Graph {
  #moves = 1;

  constructor(element, onTurn) {
    this.element = element;
    element.setAttribute("preserveAspectRatio", "none");
    const choose = (event) => {
      const { left, width } = element.getBoundingClientRect();
      if (event.buttons === 1) onTurn(Math.max(Math.round(((event.clientX - left) / width) * this.#moves), 0));
    };
    element.addEventListener("pointerdown", choose);
    element.addEventListener("pointermove", choose);
  }

  // `heights` are from -1 to 1, and the first `searched` of them are from a search.
  show(heights, { moves, searched, turn, marked }) {
    this.#moves = Math.max(moves, 1);
    this.element.setAttribute("viewBox", `0 -1.1 ${this.#moves} 2.2`);
    const points = heights.map((height, x) => `${x} ${-height.toFixed(3)}`);
    const path = (kind, through) => svg("path", { class: kind, d: through.length ? `M${through.join("L")}` : "" });
    this.element.replaceChildren(
      path("level", ["0 0", `${this.#moves} 0`]),
      path("area", ["0 0", ...points, `${points.length - 1} 0`]),
      path("unsearched", points.slice(Math.max(searched - 1, 0))),
      path("searched", points.slice(0, searched)),
      ...marked.map((x) => path("mistake", [points[x], points[x]])),
      path("here", [`${turn} -1.1`, `${turn} 1.1`]),
    );
  }
}
