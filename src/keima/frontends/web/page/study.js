// The game that Review and Inside the search both show, and the ways to move through it.

import { ask } from "./api.js";
import { html, recall, remember } from "./dom.js";
import { Game } from "./game.js";

export class Study {
  // The view that is open sets it.
  onChange = () => {};

  static async restored() {
    const empty = { size: 19, komi: 7.5, handicap: 0, rules: "chinese" };
    return new Study(recall("study") ?? { game: await ask("new", empty) });
  }

  constructor({ game, review = null }) {
    Object.assign(this, { game: new Game(game), review });
    const step = (text, label, onclick) => html("button", { "aria-label": label, title: label, onclick }, text);
    for (const steps of document.querySelectorAll(".steps")) {
      const oninput = ({ target }) => this.goTo(this.game.wholeLine()[target.value]);
      steps.append(
        step("«", "First move (Home)", () => this.onKey("Home")),
        step("‹", "Back (←)", () => this.onKey("ArrowLeft")),
        html("input", { type: "range", min: 0, "aria-label": "Move", oninput }),
        html("output"),
        step("›", "Forward (→)", () => this.onKey("ArrowRight")),
        step("»", "Last move (End)", () => this.onKey("End")),
      );
    }
  }

  open(game) {
    Object.assign(this, { game: new Game(game), review: null });
    this.game.about.is_record = this.game.nodes.length > 1;
    this.goTo(this.game.current);
  }

  save() {
    remember("study", { game: this.game, review: this.review?.progress === 1 ? this.review : null });
  }

  goTo(node) {
    if (!(node >= 0)) return;
    this.game.current = node;
    this.save();
    this.onChange();
  }

  // A move in the position that is shown.
  play(point) {
    const { game, position } = this;
    if (position?.node !== game.current || !(point === game.pass || position.legal[point])) return;
    if (game.current === game.wholeLine(0).at(-1)) {
      if (game.about.is_record) game.branch();
      else this.review = null;
    }
    game.play(position.to_move, point);
    this.goTo(game.current);
  }

  onKey(key) {
    const { game } = this;
    const { parent } = game.nodes[game.current];
    const siblings = game.children[parent] ?? [];
    const targets = {
      Home: 0,
      End: game.wholeLine().at(-1),
      ArrowLeft: parent,
      ArrowRight: game.children[game.current][0],
      ArrowUp: siblings[siblings.indexOf(game.current) - 1],
      ArrowDown: siblings[siblings.indexOf(game.current) + 1],
    };
    if (key === "p") this.play(game.pass);
    this.goTo(targets[key]);
    return key in targets && (siblings.length > 1 || !["ArrowUp", "ArrowDown"].includes(key));
  }

  async fetchPosition(signal) {
    const { game } = this;
    for (const steps of document.querySelectorAll(".steps")) {
      Object.assign(steps.querySelector("input"), { max: game.wholeLine().length - 1, value: game.path().length - 1 });
      steps.querySelector("output").value = game.turn();
    }
    this.position = null;
    const node = game.current;
    this.position = { ...(await ask("position", game.request(), signal)), node };
    return this.position;
  }
}

// So that stepping quickly through a game starts no search for each position.
export async function settle(signal) {
  await new Promise((resolve) => setTimeout(resolve, 200));
  signal.throwIfAborted();
}
