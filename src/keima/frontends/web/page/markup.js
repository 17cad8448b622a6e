// The labels, marks and territory that an SGF node draws on the board.

/** @import { Board } from "./board.js" */
/** @import { Game } from "./game.js" */

/** The path of each of SGF's marks: a triangle, a square, a circle and a cross. */
const SHAPES = {
  TR: "M0 -0.3L0.26 0.15H-0.26Z",
  SQ: "M-0.22 -0.22H0.22V0.22H-0.22Z",
  CR: "M-0.25 0a0.25 0.25 0 1 0 0.5 0a0.25 0.25 0 1 0 -0.5 0",
  MA: "M-0.22 -0.22L0.22 0.22M-0.22 0.22L0.22 -0.22",
};
const LONGEST_LABEL = 3;

/**
 * Return the shapes of a node's marks.
 * @param {Board} board
 * @param {Game} game
 * @param {number} node
 * @param {Position} position
 */
export function markup(board, game, node, position) {
  const { properties } = game.nodes[node];
  const owners = position.stones.map(() => 0);
  for (const point of pointsOf(game, properties.TB)) owners[point] = 1;
  for (const point of pointsOf(game, properties.TW)) owners[point] = -1;
  const shapes = Object.entries(SHAPES).flatMap(([name, path]) =>
    pointsOf(game, properties[name]).map((point) =>
      board.shape(point, `markup ${name} ${board.inkAt(point)}`, path),
    ),
  );
  const labels = (properties.LB ?? []).flatMap((value) => {
    const [point] = game.points(value.slice(0, 2));
    if (point === undefined) return [];
    const text = [...value.slice(3)].slice(0, LONGEST_LABEL).join("");
    const label = board.label(point, text, `lettered ${board.inkAt(point)}`);
    return position.stones[point] ? [label] : [board.disc(point, "clearing", 0.36), label];
  });
  return [...board.ownership(owners), ...shapes, ...labels];
}

/**
 * Return the points that a node counts as territory. A stone on one of them is dead.
 * @param {Game} game
 * @param {number} node
 */
export function territory(game, node) {
  const { TB = [], TW = [] } = game.nodes[node].properties;
  return pointsOf(game, [...TB, ...TW]);
}

/**
 * @param {Game} game
 * @param {string[]} values
 */
const pointsOf = (game, values = []) => [...new Set(values.flatMap((each) => game.points(each)))];
