// A game's SGF tree, and a place in it. The server knows the rules.

export const BLACK = 1;
export const WHITE = 2;
export const COLOUR_NAMES = { [BLACK]: "Black", [WHITE]: "White" };
export const COLUMNS = "ABCDEFGHJKLMNOPQRST";

const LETTERS = "abcdefghijklmnopqrs";
const OF_THE_POSITION = ["SZ", "KM", "RU", "HA", "AB", "AW", "AE", "PL", "B", "W"];

export class Game {
  // A parent comes before its children, and the first child is the main line.
  constructor({ nodes, about, current = 0 }) {
    Object.assign(this, { nodes, about, current, size: about.size });
    this.children = nodes.map(() => []);
    nodes.forEach(({ parent }, node) => this.children[parent]?.push(node));
  }

  toJSON() {
    return { nodes: this.nodes, about: this.about, current: this.current };
  }

  get pass() {
    return this.size ** 2;
  }

  vertex(action) {
    if (action === this.pass) return "pass";
    return COLUMNS[action % this.size] + (this.size - Math.floor(action / this.size));
  }

  move(node) {
    const { B, W } = this.nodes[node].properties;
    if (!B && !W) return null;
    const [column, row] = [...(B ?? W)[0].trim().padEnd(2)].map((letter) => LETTERS.indexOf(letter));
    return { colour: B ? BLACK : WHITE, action: row < 0 ? this.pass : row * this.size + column };
  }

  // From the root to a node.
  path(node = this.current) {
    const path = [];
    for (; node >= 0; node = this.nodes[node].parent) path.push(node);
    return path.reverse();
  }

  // Through a node, and on to the end of its variation.
  wholeLine(node = this.current) {
    while (this.children[node].length) node = this.children[node][0];
    return this.path(node);
  }

  turn(node = this.current) {
    return this.path(node).filter((each) => this.move(each)).length;
  }

  // The last node of the main line that has so many moves.
  nodeAt(turn) {
    const line = this.wholeLine(0);
    const next = line.filter((node) => this.move(node))[turn];
    return next === undefined ? line.at(-1) : Math.max(this.nodes[next].parent, 0);
  }

  // A position, as the server takes it.
  request(node = this.current) {
    const line = this.path(node).map((each) => {
      const properties = Object.entries(this.nodes[each].properties);
      return Object.fromEntries(properties.filter(([name]) => OF_THE_POSITION.includes(name)));
    });
    const [next] = this.children[node];
    return { line, colour: next && this.move(next)?.colour };
  }

  // Goes on to a move, which becomes a variation unless the tree has it.
  play(colour, action) {
    const known = this.children[this.current].find((node) => {
      const move = this.move(node);
      return move?.colour === colour && move.action === action;
    });
    if (!known) {
      const [row, column] = [Math.floor(action / this.size), action % this.size];
      const point = action === this.pass ? "" : LETTERS[column] + LETTERS[row];
      this.#add(this.current, { [" BW"[colour]]: [point] });
    }
    this.current = known ?? this.nodes.length - 1;
  }

  // Goes on to a copy of the current node, so that moves after a game's end are a variation.
  branch() {
    this.#add(this.nodes[this.current].parent, this.request().line.at(-1));
    this.current = this.nodes.length - 1;
  }

  #add(parent, properties) {
    this.children[parent].push(this.nodes.length);
    this.children.push([]);
    this.nodes.push({ parent, properties });
  }

  // For a game with no variations.
  takeBack() {
    this.current = this.nodes.pop().parent;
    this.children.pop();
    this.children[this.current] = [];
  }
}
