// A Go board in SVG, in units of the distance between two lines.

import { svg } from "./dom.js";
import { BLACK, COLUMNS, WHITE, opponent, range } from "./game.js";

/** @type {Record<Colour, string>} */
const NAMES = { [BLACK]: "black", [WHITE]: "white" };
/** @type {Record<string, [number, number] | undefined>} */
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const MARGIN = 1.15;
const FINGER_PIXELS = 28;

/**
 * Return a text. Browsers misplace a font smaller than a pixel, so it is drawn large and shrunk.
 * @param {number} x
 * @param {number} y
 * @param {string} kind
 * @param {string | number} text
 */
const textAt = (x, y, kind, text) =>
  svg("text", { class: kind, transform: `translate(${x} ${y}) scale(0.01)` }, String(text));

export class Board {
  /** Whether a click plays a stone. The point is then previewed, and on a phone must be aimed at. */
  takesMoves = true;
  #size = 0;
  /** @type {Position} */
  #position = { stones: [], illegal: {}, to_move: BLACK, is_over: false, captures: {} };
  /** @type {Action | null} */
  #aim = null;
  #layers = { grid: svg("g"), stones: svg("g"), marks: svg("g"), aim: svg("g") };
  #onPoint;

  /**
   * @param {Element} parent
   * @param {(point: Action) => unknown} onPoint
   */
  constructor(parent, onPoint, label = "The board. Arrows choose a point, and Enter plays it.") {
    this.#onPoint = onPoint;
    const attributes = { class: "board", tabindex: 0, role: "application", "aria-label": label };
    const element = (this.element = svg("svg", attributes, ...Object.values(this.#layers)));
    parent.prepend(element);
    // After a click, the keys belong to the game again. Only Tab gives them to the board.
    element.addEventListener("mousedown", (event) => event.preventDefault());
    element.addEventListener("pointerdown", () => {
      const focused = /** @type {HTMLElement | null} */ (document.activeElement);
      focused?.blur();
    });
    element.addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse") this.#aimAt(this.#under(event));
    });
    element.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") this.#aimAt(null);
    });
    element.addEventListener("pointerup", (event) => event.button === 0 && this.#press(event));
    element.addEventListener("keydown", (event) => this.#type(event));
    element.addEventListener("focus", () => this.#aimAt(this.#aim ?? this.#centre));
    element.addEventListener("blur", () => this.#aimAt(null));
  }

  /**
   * Draw a position, with no marks.
   * @param {Position} position
   * @param {Action} [last] The move that led to it.
   * @param {Action[]} dead
   */
  show(position, last, dead = []) {
    const size = Math.sqrt(position.stones.length);
    if (size !== this.#size) this.#drawGrid(size);
    this.#position = position;
    const stones = position.stones.flatMap((colour, point) => {
      if (!colour) return [];
      if (dead.includes(point)) return [this.disc(point, `stone dead faint ${NAMES[colour]}`)];
      const shadow = this.disc(point, "shadow", 0.48, { transform: "translate(0.04 0.06)" });
      return [shadow, this.disc(point, `stone ${NAMES[colour]}`)];
    });
    if (last !== undefined && position.stones[last]) {
      stones.push(this.disc(last, this.inkAt(last), 0.13));
    }
    this.#layers.stones.replaceChildren(...stones);
    this.mark([]);
    this.#aimAt(this.#aim);
  }

  /** Scroll the page, if that is needed to have the whole board in sight. */
  reveal() {
    this.element.scrollIntoView({ block: "nearest" });
  }

  /**
   * Return whether an action is a point, and not a pass.
   * @param {Action} action
   */
  has(action) {
    return action < this.#size ** 2;
  }

  /**
   * Return the class of a mark that can be seen on what a point holds.
   * @param {Action} point
   */
  inkAt(point) {
    return this.#position.stones[point] === BLACK ? "on-black" : "on-white";
  }

  /** @param {SVGElement[]} shapes The marks to draw in place of the earlier ones. */
  mark(shapes) {
    this.#layers.marks.replaceChildren(...shapes);
  }

  /**
   * @param {Action} point
   * @param {string} kind
   * @param {import("./dom.js").Attributes} more
   */
  disc(point, kind, r = 0.48, more = {}) {
    const [cx, cy] = this.#place(point);
    return svg("circle", { class: kind, cx, cy, r, ...more });
  }

  /**
   * @param {Action} point
   * @param {string} kind
   * @param {number} side
   */
  square(point, kind, side, opacity = 1) {
    const [x, y] = this.#place(point).map((centre) => centre - side / 2);
    return svg("rect", { class: kind, x, y, width: side, height: side, opacity });
  }

  /**
   * @param {Action} point
   * @param {string} kind
   * @param {string} d An SVG path around the origin.
   */
  shape(point, kind, d) {
    return svg("path", { class: kind, d, transform: `translate(${this.#place(point)})` });
  }

  /**
   * @param {Action} point
   * @param {string | number} text
   */
  label(point, text, kind = "on-white", dy = 0) {
    const [x, y] = this.#place(point);
    return textAt(x, y + dy, kind, text);
  }

  /** @param {number[]} owners The owner of each point, from 1 for Black to -1 for White. */
  ownership(owners) {
    return owners.flatMap((owner, point) => {
      const [colour, sureness] = [owner > 0 ? BLACK : WHITE, Math.abs(owner)];
      if (sureness < 0.1 || this.#position.stones[point] === colour) return [];
      const kind = `owner on-${NAMES[opponent(colour)]}`;
      return [this.square(point, kind, 0.42 * Math.sqrt(sureness), 0.8)];
    });
  }

  /**
   * Return a line of play as numbered stones. As in Go books, captured ones stay on the board.
   * @param {Action[]} line
   */
  variation(line) {
    const { stones, to_move } = this.#position;
    return line.flatMap((point, number) => {
      if (stones[point] !== 0 || line.indexOf(point) < number) return [];
      const name = NAMES[number % 2 ? opponent(to_move) : to_move];
      const stone = this.disc(point, `imagined ${name}`, 0.45);
      return [stone, this.label(point, number + 1, `on-${name}`)];
    });
  }

  /**
   * Return a search's moves as discs, each with its chance of winning above its lead.
   * @param {SearchReport["moves"]} moves
   */
  candidates(moves) {
    return moves.flatMap(({ line: [point], win_rate, lead, visits }, order) => {
      if (!this.has(point) || visits < moves[0].visits / 30) return [];
      const points = Math.round(lead);
      return [
        this.disc(point, order ? "candidate" : "best", 0.47),
        this.label(point, Math.round(win_rate * 100), "on-white", -0.12),
        this.label(point, points > 0 ? `+${points}` : points, "on-white small", 0.2),
      ];
    });
  }

  get #centre() {
    return Math.floor(this.#size / 2) * (this.#size + 1);
  }

  /** @param {Action} point */
  #place(point) {
    return [point % this.#size, Math.floor(point / this.#size)];
  }

  /** @param {number} size */
  #drawGrid(size) {
    this.#size = size;
    this.#aim = null;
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
    const near = size < 12 ? 2 : 3;
    const starLines = size < 8 ? [] : [near, last - near];
    if (size % 2 && size > 13) starLines.push(last / 2);
    const stars = starLines.flatMap((row) => starLines.map((column) => row * size + column));
    if (size % 2) stars.push(this.#centre);
    const dots = stars.map((point) => this.disc(point, "star", 0.09));
    this.#layers.grid.replaceChildren(svg("path", { class: "grid", d }), ...dots, ...coordinates);
  }

  /** @param {PointerEvent} event */
  #under({ clientX, clientY }) {
    const toBoard = this.element.getScreenCTM()?.inverse();
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toBoard);
    const [column, row] = [Math.round(x), Math.round(y)];
    const isOnBoard = Math.min(row, column) >= 0 && Math.max(row, column) < this.#size;
    return isOnBoard ? row * this.#size + column : null;
  }

  /**
   * Act on a click or a tap. Where the points are smaller than a finger, a move takes two taps.
   * @param {PointerEvent} event
   */
  #press(event) {
    const point = this.#under(event);
    const isFine = this.element.clientWidth / this.#size < FINGER_PIXELS;
    const mustAim = this.takesMoves && isFine && event.pointerType === "touch";
    if (mustAim && point !== this.#aim) this.#aimAt(point);
    else if (point !== null) this.#onPoint(point);
  }

  /** @param {KeyboardEvent} event */
  #type(event) {
    const step = STEPS[event.key];
    if (!step && !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    const point = this.#aim ?? this.#centre;
    if (!step) {
      this.#onPoint(point);
      return;
    }
    const [column, row] = this.#place(point).map((line, axis) =>
      Math.min(Math.max(line + step[axis], 0), this.#size - 1),
    );
    this.#aimAt(row * this.#size + column);
  }

  /** @param {Action | null} point */
  #aimAt(point) {
    this.#aim = point;
    const shapes = [];
    if (point !== null) {
      const { stones, illegal, to_move } = this.#position;
      const isPlayable = this.takesMoves && stones[point] === 0 && !illegal[point];
      if (isPlayable) shapes.push(this.disc(point, `faint ${NAMES[to_move]}`));
      if (document.activeElement === this.element) shapes.push(this.square(point, "cursor", 1));
    }
    this.#layers.aim.replaceChildren(...shapes);
  }
}
