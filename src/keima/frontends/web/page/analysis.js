// The search of the position that Review shows, with its table of moves and its marks.

import { Latest, settle, watch } from "./api.js";
import { byId, html, inputById, selectById, setText } from "./dom.js";
import { range } from "./game.js";
import { percent, signed } from "./text.js";

/** @import { Board } from "./board.js" */
/** @import { Study } from "./study.js" */

const MOVES_LISTED = 5;

export class Analysis {
  /** @type {SearchReport | null} */
  report = null;
  /** @type {Action[] | null} The line of the table's row that the mouse is over. */
  #preview = null;
  #work = new Latest();
  #study;
  #onChange;

  /**
   * @param {Study} study
   * @param {() => void} onChange
   */
  constructor(study, onChange) {
    this.#study = study;
    this.#onChange = onChange;
    byId("show-moves").onchange = byId("show-owners").onchange = onChange;
  }

  stop() {
    this.report = this.#preview = null;
    this.#drawTable();
    return this.#work.restart();
  }

  /** @param {string} player */
  async start(player) {
    const signal = this.stop();
    await settle(signal);
    const { game, node } = this.#study;
    const request = { ...game.request(node), player, region: this.#region() };
    await watch("search", request, signal, (report) => {
      this.report = report;
      this.#drawTable();
      this.#onChange();
    });
  }

  /**
   * Return what the search draws on the board.
   * @param {Board} board
   * @param {Action[]} [betterLine] A line to draw in place of the best moves.
   */
  marks(board, betterLine) {
    const { report } = this;
    const region = this.#region();
    const marks = [];
    if (region.length) {
      const outside = range(0, this.#study.game.pass - 1).filter((each) => !region.includes(each));
      marks.push(...outside.map((point) => board.square(point, "outside", 1)));
    }
    if (report && inputById("show-owners").checked) {
      marks.push(...board.ownership(report.black_ownership));
    }
    const line = this.#preview ?? (region.length ? null : betterLine);
    if (line) marks.push(...board.variation(line));
    else if (report && inputById("show-moves").checked)
      marks.push(...board.candidates(report.moves));
    return marks;
  }

  /** Return the points of the corner that the search is kept to, or none for the whole board. */
  #region() {
    const { size, pass } = this.#study.game;
    const [vertical, horizontal] = selectById("region").value;
    if (!vertical) return [];
    /** @type {(line: number, half: string) => boolean} */
    const isIn = (line, half) => (half === "0" ? line <= size / 2 : line >= size / 2 - 1);
    return range(0, pass - 1).filter(
      (point) => isIn(Math.floor(point / size), vertical) && isIn(point % size, horizontal),
    );
  }

  /** Draw the table. Its rows stay while their figures change, or a click on one could be lost. */
  #drawTable() {
    const table = /** @type {HTMLTableSectionElement} */ (byId("candidates"));
    const moves = this.report?.moves.slice(0, MOVES_LISTED) ?? [];
    setText("visits", this.report ? `${this.report.visits} visits` : "");
    while (table.rows.length > moves.length) table.deleteRow(-1);
    moves.forEach(({ line, win_rate, lead, visits, prior }, order) => {
      const vertex = this.#study.game.vertex(line[0]);
      const cells = [vertex, percent(win_rate), signed(lead), String(visits), percent(prior)];
      const row =
        table.rows[order] ?? table.appendChild(html("tr", {}, ...cells.map(() => html("td"))));
      cells.forEach((text, column) => (row.cells[column].textContent = text));
      row.onclick = () => this.#study.play(line[0]);
      row.onmouseenter = () => this.#showLine(line);
      row.onmouseleave = () => this.#showLine(null);
    });
  }

  /** @param {Action[] | null} line */
  #showLine(line) {
    this.#preview = line;
    this.#onChange();
  }
}
