// The tree of a game's variations, around the position that is shown.

import { svg } from "./dom.js";
import { BLACK } from "./game.js";

/** @import { Game } from "./game.js" */

const [COLUMNS, ROWS] = [13, 4];

/**
 * Draw the part of the tree that is near a node.
 * @param {HTMLElement} element An SVG element.
 * @param {Game} game
 * @param {number} current
 * @param {(node: number) => unknown} onNode
 */
export function drawTree(element, game, current, onNode) {
  const places = layOut(game);
  const [column, row] = places.get(current) ?? [0, 0];
  const left = Math.max(column - Math.floor(COLUMNS / 2), 0);
  const top = Math.max(row - ROWS + 2, 0);
  element.setAttribute("viewBox", `${left - 0.5} ${top - 0.5} ${COLUMNS} ${ROWS}`);
  const [branches, discs] = [svg("g"), svg("g")];
  for (const [node, [x, y]] of places) {
    if (x < left || x > left + COLUMNS) continue;
    const above = places.get(game.nodes[node].parent)?.[1];
    if (above !== undefined) {
      const d = `M${x - 1} ${above}V${Math.max(y - 1, above)}L${x} ${y}`;
      branches.append(svg("path", { class: "branch", d }));
    }
    if (y < top || y >= top + ROWS) continue;
    const move = game.move(node);
    const classes = ["node", move ? (move.colour === BLACK ? "black" : "white") : "setup"];
    if (node === current) classes.push("current");
    if (game.nodes[node].isEngines) classes.push("engines");
    const title = svg("title", {}, move ? game.vertex(move.action) : "No move");
    const attributes = { class: classes.join(" "), cx: x, cy: y, r: 0.36 };
    discs.append(svg("circle", { ...attributes, onclick: () => onNode(node) }, title));
  }
  element.replaceChildren(branches, discs);
}

/**
 * Return the column and row of each node. Each line takes the first row that is free along all of
 * it, below its parent's. Later forks are placed first, so that no two branches cross.
 * @param {Game} game
 */
function layOut(game) {
  /** @type {Map<number, [column: number, row: number]>} */
  const places = new Map();
  /** @type {number[]} The first free row of each column. */
  const free = [];
  const waiting = [{ first: 0, column: 0, leastRow: 0 }];
  for (let start; (start = waiting.pop());) {
    const { column } = start;
    const line = [start.first];
    for (let next; (next = game.next(line[line.length - 1])) !== undefined;) line.push(next);
    const row = line.reduce(
      (least, _, n) => Math.max(least, free[column + n] ?? 0),
      start.leastRow,
    );
    if (column) free[column - 1] = Math.max(free[column - 1], row);
    line.forEach((node, n) => {
      places.set(node, [column + n, row]);
      free[column + n] = row + 1;
      for (const first of game.children(node).toReversed()) {
        if (first !== line[n + 1])
          waiting.push({ first, column: column + n + 1, leastRow: row + 1 });
      }
    });
  }
  return places;
}
