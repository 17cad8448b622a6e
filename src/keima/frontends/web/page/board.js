// A Go board in SVG, in units of the distance between two lines.

import { range, svg } from "./dom.js";
import { BLACK, COLUMNS, WHITE } from "./game.js";

const NAMES = { [BLACK]: "black", [WHITE]: "white" };
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const MARGIN = 1.15;

// Browsers misplace text whose font is smaller than a pixel, so it is drawn large and shrunk.
const textAt = (x, y, kind, text) =>
  svg("text", { class: kind, transform: `translate(${x} ${y}) scale(0.01)` }, text);

export class Board {
  #size = 0;
  #position = null;
  #aim = null;
  #layers = { grid: svg("g"), stones: svg("g"), marks: svg("g"), aim: svg("g") };

  constructor(parent, onPoint, label = "The board. Arrow keys choose a point, and Enter plays it.") {
    this.onPoint = onPoint;
    this.takesMoves = true;
    const attributes = { class: "board", tabindex: 0, role: "application", "aria-label": label };
    this.element = svg("svg", attributes, ...Object.values(this.#layers));
    parent.prepend(this.element);
    const on = (name, listener) => this.element.addEventListener(name, listener);
    on("mousedown", (event) => event.preventDefault()); // only Tab gives the arrow keys to the board
    on("pointermove", (event) => event.pointerType === "mouse" && this.#aimAt(this.#under(event)));
    on("pointerleave", (event) => event.pointerType === "mouse" && this.#aimAt(null));
    on("pointerup", (event) => event.button === 0 && this.#press(event));
    on("keydown", (event) => this.#type(event));
    on("blur", () => this.#aimAt(null));
  }

  // `marks` are from the methods below.
  show(position, { last, dead = [] } = {}, marks = () => []) {
    const size = Math.sqrt(position.stones.length);
    if (size !== this.#size) this.#drawGrid(size);
    this.#position = position;
    const stones = position.stones.flatMap((colour, point) => {
      if (!colour) return [];
      if (dead.includes(point)) return [this.disc(point, `stone dead faint ${NAMES[colour]}`)];
      const shadow = this.disc(point, "shadow", 0.48, { transform: "translate(0.04 0.06)" });
      return [shadow, this.disc(point, `stone ${NAMES[colour]}`)];
    });
    const lastColour = position.stones[last];
    if (lastColour) stones.push(this.disc(last, `on-${NAMES[lastColour]}`, 0.13));
    this.#layers.stones.replaceChildren(...stones);
    this.mark(marks());
    this.#aimAt(this.#aim);
  }

  // Pass is no point.
  has(action) {
    return action < this.#size ** 2;
  }

  mark(shapes) {
    this.#layers.marks.replaceChildren(...shapes);
  }

  disc(point, kind, r = 0.48, more = {}) {
    const [cx, cy] = this.#place(point);
    return svg("circle", { class: kind, cx, cy, r, ...more });
  }

  square(point, kind, side, opacity = 1) {
    const [x, y] = this.#place(point).map((centre) => centre - side / 2);
    return svg("rect", { class: kind, x, y, width: side, height: side, opacity });
  }

  label(point, text, kind = "on-white", dy = 0) {
    const [x, y] = this.#place(point);
    return textAt(x, y + dy, kind, text);
  }

  // From 1 for Black to -1 for White.
  ownership(owners) {
    return owners.flatMap((owner, point) => {
      const [colour, sureness] = [owner > 0 ? BLACK : WHITE, Math.abs(owner)];
      if (sureness < 0.1 || this.#position.stones[point] === colour) return [];
      return [this.square(point, `owner on-${NAMES[3 - colour]}`, 0.42 * Math.sqrt(sureness), 0.8)];
    });
  }

  // Numbered stones. As in Go books, captured ones stay on the board.
  variation(line) {
    return line.flatMap((point, number) => {
      if (this.#position.stones[point] !== 0 || line.indexOf(point) < number) return [];
      const name = NAMES[number % 2 ? 3 - this.#position.to_move : this.#position.to_move];
      return [this.disc(point, `imagined ${name}`, 0.45), this.label(point, number + 1, `on-${name}`)];
    });
  }

  // Each with its chance of winning, over its lead.
  candidates(moves) {
    return moves.flatMap(({ line: [point], win_rate, lead, visits }, order) => {
      if (!this.has(point) || visits < moves[0].visits / 30) return [];
      return [
        this.disc(point, order ? "candidate" : "best", 0.47),
        this.label(point, Math.round(win_rate * 100), "on-white", -0.12),
        this.label(point, (lead > 0 ? "+" : "") + lead.toFixed(0), "on-white small", 0.2),
      ];
    });
  }

  #place(point) {
    return [point % this.#size, Math.floor(point / this.#size)];
  }

  #drawGrid(size) {
    [this.#size, this.#aim] = [size, null];
    const [last, side] = [size - 1, size - 1 + 2 * MARGIN];
    this.element.setAttribute("viewBox", `${-MARGIN} ${-MARGIN} ${side} ${side}`);
    const lines = range(0, last);
    const d = lines.map((n) => `M0 ${n}H${last}M${n} 0V${last}`).join("");
    const coordinates = lines.flatMap((n) =>
      [-0.8, last + 0.8].flatMap((edge) => [
        textAt(n, edge, "coordinate", COLUMNS[n]),
        textAt(edge, n, "coordinate", size - n),
      ]),
    );
    const [near, middle] = [size < 12 ? 2 : 3, last / 2];
    const starLines = size < 8 ? [] : [near, last - near, ...(size % 2 && size > 13 ? [middle] : [])];
    const stars = starLines.flatMap((row) => starLines.map((column) => row * size + column));
    if (size % 2) stars.push(middle * size + middle);
    const dots = stars.map((point) => this.disc(point, "star", 0.09));
    this.#layers.grid.replaceChildren(svg("path", { class: "grid", d }), ...dots, ...coordinates);
  }

  #under({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.element.getScreenCTM().inverse());
    const [column, row] = [Math.round(x), Math.round(y)];
    const isOnBoard = Math.min(row, column) >= 0 && Math.max(row, column) < this.#size;
    return isOnBoard ? row * this.#size + column : null;
  }

  // Where the points are smaller than a finger, the first touch only aims.
  #press(event) {
    const point = this.#under(event);
    const isFine = this.element.clientWidth / this.#size < 28 && event.pointerType === "touch";
    if (isFine && point !== this.#aim) this.#aimAt(point);
    else if (point !== null) this.onPoint(point);
  }

  #type(event) {
    if (event.key in STEPS) {
      const from = this.#aim === null ? [this.#size >> 1, this.#size >> 1] : this.#place(this.#aim);
      const [column, row] = from.map((n, axis) =>
        Math.min(Math.max(n + STEPS[event.key][axis], 0), this.#size - 1),
      );
      this.#aimAt(row * this.#size + column);
    } else if (["Enter", " "].includes(event.key) && this.#aim !== null) {
      this.onPoint(this.#aim);
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  }

  #aimAt(point) {
    this.#aim = point;
    const shapes = [];
    if (this.takesMoves && this.#position?.legal[point]) {
      shapes.push(this.disc(point, `faint ${NAMES[this.#position.to_move]}`));
    }
    if (point !== null && document.activeElement === this.element) {
      shapes.push(this.square(point, "cursor", 1));
    }
    this.#layers.aim.replaceChildren(...shapes);
  }
}
