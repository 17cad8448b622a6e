// A game's SGF tree. The server knows the rules.

export const BLACK = 1;
export const WHITE = 2;
/** @type {Record<Colour, string>} */
export const COLOUR_NAMES = { [BLACK]: "Black", [WHITE]: "White" };
export const COLUMNS = "ABCDEFGHJKLMNOPQRST";

const LETTERS = "abcdefghijklmnopqrs";
const OF_THE_POSITION = ["SZ", "KM", "RU", "HA", "AB", "AW", "AE", "PL", "B", "W"];

/** @param {Colour} colour */
export const opponent = (colour) => BLACK + WHITE - colour;

/**
 * Return the whole numbers from `first` to `last`, both included.
 * @param {number} first
 * @param {number} last
 */
export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => first + n);

/**
 * A game as a list of nodes, which are named by their index. A parent comes before its children,
 * and the first child is the main line.
 *
 * If the user plays on after the end of a record, an empty node is added first. That keeps the main
 * line as it was, here and in an exported file, and is never shown.
 */
export class Game {
  /** @type {number[][]} */
  #children;

  /** @param {GameData} data The game, which is changed in place. */
  constructor({ nodes, about }) {
    this.nodes = nodes;
    this.about = about;
    this.size = about.size;
    this.pass = about.size ** 2;
    this.#children = nodes.map(() => []);
    nodes.forEach(({ parent }, node) => this.#children[parent]?.push(node));
  }

  /** The last node of the main line. */
  get end() {
    let node = 0;
    for (let next; (next = this.next(node)) !== undefined;) node = next;
    return node;
  }

  /** The number of moves in the main line. */
  get moveCount() {
    return this.turn(this.end);
  }

  /** @param {number} node */
  children(node) {
    return this.#children[node].filter((child) => !this.#isEndMark(child));
  }

  /**
   * Return the node with which a line goes on, or undefined at its end.
   * @param {number} node
   * @returns {number | undefined}
   */
  next(node) {
    const [first] = this.#children[node];
    return first === undefined || this.#isEndMark(first) ? undefined : first;
  }

  /** @param {Action} action */
  vertex(action) {
    if (action === this.pass) return "pass";
    return COLUMNS[action % this.size] + (this.size - Math.floor(action / this.size));
  }

  /** @param {Action} action */
  sgfPoint(action) {
    if (action === this.pass) return "";
    return LETTERS[action % this.size] + LETTERS[Math.floor(action / this.size)];
  }

  /**
   * Return the points of the board that an SGF value names, such as `cc` or the rectangle `aa:cc`.
   * @param {string} value
   */
  points(value) {
    const [first, last = first] = value.trim().split(":");
    const [columns, rows] = [0, 1].map((axis) => {
      const ends = [first, last].map((corner) => LETTERS.indexOf(corner[axis] ?? "?"));
      const isOnBoard = ends.every((line) => line >= 0 && line < this.size);
      return isOnBoard ? range(Math.min(...ends), Math.max(...ends)) : [];
    });
    return rows.flatMap((row) => columns.map((column) => row * this.size + column));
  }

  /** @param {number | undefined} node */
  move(node) {
    const { B, W } = node === undefined ? {} : this.nodes[node].properties;
    const [value] = B ?? W ?? [];
    if (value === undefined) return null;
    return { colour: B ? BLACK : WHITE, action: this.points(value)[0] ?? this.pass };
  }

  /**
   * Return the nodes from the root to a node.
   * @param {number} node
   */
  path(node) {
    const path = [];
    for (; node >= 0; node = this.nodes[node].parent) path.push(node);
    return path.reverse();
  }

  /**
   * Return the number of moves up to a node.
   * @param {number} node
   */
  turn(node) {
    return this.path(node).filter((each) => this.move(each)).length;
  }

  /**
   * Return the last node of the main line that has so many moves.
   * @param {number} turn
   */
  nodeAt(turn) {
    const next = this.path(this.end).filter((node) => this.move(node))[turn];
    return next === undefined ? this.end : Math.max(this.nodes[next].parent, 0);
  }

  /**
   * Return the node at which the path to a node leaves the main line, or else that node itself.
   * @param {number} node
   */
  fork(node) {
    const main = this.path(this.end);
    return this.path(node).findLast((each, depth) => each === main[depth]) ?? 0;
  }

  /**
   * Return a node's position as the server takes it.
   * @param {number} node
   */
  request(node) {
    const line = this.path(node).map((each) => {
      const properties = Object.entries(this.nodes[each].properties);
      return Object.fromEntries(properties.filter(([name]) => OF_THE_POSITION.includes(name)));
    });
    return { line, colour: this.move(this.next(node))?.colour };
  }

  /**
   * Return the node of a move after `parent`, which is added unless the tree has it.
   * @param {number} parent
   * @param {Colour} colour
   * @param {Action} action
   */
  play(parent, colour, action) {
    const known = this.#children[parent].find((node) => {
      const move = this.move(node);
      return move?.colour === colour && move.action === action;
    });
    if (known !== undefined) return known;
    const endsRecord = this.about.is_record && !this.#children[parent].length;
    if (endsRecord && parent === this.end) this.#add(parent, {});
    return this.#add(parent, { [colour === BLACK ? "B" : "W"]: [this.sgfPoint(action)] });
  }

  /**
   * Remove a node and all later ones, from a game that has no variations.
   * @param {number} node
   */
  takeBack(node) {
    this.#children[this.nodes[node].parent] = [];
    this.nodes.length = this.#children.length = node;
  }

  /** Return the nodes to export: all but those that only show a review's better line. */
  ownNodes() {
    const kept = [...this.nodes.keys()].filter((node) => !this.nodes[node].isEngines);
    const places = new Map(kept.map((node, place) => [node, place]));
    return kept.map((node) => {
      const { parent, properties } = this.nodes[node];
      return { parent: places.get(parent) ?? -1, properties };
    });
  }

  /**
   * @param {number} parent
   * @param {Properties} properties
   */
  #add(parent, properties) {
    this.#children[parent].push(this.nodes.length);
    this.#children.push([]);
    return this.nodes.push({ parent, properties }) - 1;
  }

  /** @param {number} node */
  #isEndMark(node) {
    return !this.#children[node].length && !Object.keys(this.nodes[node].properties).length;
  }
}

/**
 * Throw an error that says why a move is illegal, if it is.
 * @param {Game} game
 * @param {Position} position
 * @param {Action} action
 */
export function checkLegal(game, position, action) {
  const reason = position.stones[action] ? "the point is occupied" : position.illegal[action];
  if (reason) throw new Error(`${game.vertex(action)} is illegal: ${reason}.`);
}
