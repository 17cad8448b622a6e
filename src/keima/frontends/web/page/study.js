// The game that Review and Inside the search both show, and the ways to move through it.
//
// A step or a move takes effect only once the server has sent its position, so the page never
// holds anything that the user has not seen.

import { Latest, ask } from "./api.js";
import { html } from "./dom.js";
import { Game, checkLegal, opponent } from "./game.js";
import { onSavedElsewhere, recentGames, save, unsaved } from "./storage.js";

/** The key under which a tab remembers its own study and its place in it. */
const PLACE = "keima.place";

export class Study {
  /** @type {() => void} The open view's callback for a new position. */
  onChange = () => {};
  #work = new Latest();
  /** The node that is being fetched, from which a further key steps on. */
  #target;
  /** @type {Map<number, number>} The child that was visited last, for each fork. */
  #followed = new Map();

  /** Return this tab's study, or else the latest of any tab, or else an empty board. */
  static async restored(size = 19) {
    const place = JSON.parse(sessionStorage.getItem(PLACE) ?? "{}");
    const studies = (await recentGames()).filter(({ kind }) => kind === "study");
    const own = studies.find(({ id }) => id === place.id);
    const blank = { size, komi: 7.5, handicap: 0, rules: "chinese" };
    const saved = own ?? studies[0] ?? unsaved("study", await ask("new", blank));
    const node = own && place.node < own.game.nodes.length ? place.node : 0;
    return new Study(saved, node, await ask("position", new Game(saved.game).request(node)));
  }

  /**
   * @param {SavedGame} saved
   * @param {number} node
   * @param {Position} position
   */
  constructor(saved, node, position) {
    this.saved = saved;
    this.game = new Game(saved.game);
    this.node = this.#target = node;
    this.position = position;
    this.steps = [...document.querySelectorAll(".steps")].map((each) => this.#addSteps(each));
    this.#drawSteps();
    onSavedElsewhere((other) => other.id === this.saved.id && this.#show(other, this.#target));
  }

  /**
   * Start a new study of a game. The earlier one stays in the list of recent games.
   * @param {GameData} game
   */
  open(game, node = 0) {
    game.about.is_record = game.nodes.length > 1;
    return this.#show(unsaved("study", game), node, true);
  }

  /** @param {SavedGame} saved */
  reopen(saved) {
    return this.#show(saved, 0, true);
  }

  /** @param {number} node */
  goTo(node) {
    return this.#show(this.saved, node);
  }

  /** Return to the main line, at the node where the variation left it. */
  backToGame() {
    this.#followed.clear();
    return this.goTo(this.game.fork(this.node));
  }

  /**
   * Play a move in the position that is shown.
   * @param {Action} action
   */
  async play(action) {
    if (this.#target !== this.node) return;
    checkLegal(this.game, this.position, action);
    const saved = structuredClone(this.saved);
    const game = new Game(saved.game);
    const node = game.play(this.node, this.position.to_move, action);
    if (node < this.game.nodes.length) return this.goTo(node);
    for (const each of game.path(node)) delete game.nodes[each].isEngines;
    return this.#show({ ...saved, isEdited: true }, node, true);
  }

  /**
   * Go to the position before a mistake, from which the next steps follow the better line.
   * @param {Mistake} mistake
   */
  async showBetterLine({ turn, colour, best }) {
    const saved = structuredClone(this.saved);
    const game = new Game(saved.game);
    const before = game.nodeAt(turn);
    let node = before;
    best.line.forEach((action, number) => {
      const child = game.play(node, number % 2 ? opponent(colour) : colour, action);
      if (child >= this.game.nodes.length) game.nodes[child].isEngines = true;
      this.#followed.set(node, child);
      node = child;
    });
    return this.#show(saved, before, game.nodes.length > this.game.nodes.length);
  }

  /**
   * Return the node to which a step forward leads, or undefined at the end of a line.
   * @param {number} node
   */
  next(node) {
    const followed = this.#followed.get(node);
    const isThere = followed !== undefined && this.game.nodes[followed]?.parent === node;
    return isThere ? followed : this.game.next(node);
  }

  /** @param {string} key */
  onKey(key) {
    const from = this.#target < this.game.nodes.length ? this.#target : this.node;
    const { parent } = this.game.nodes[from];
    const siblings = parent < 0 ? [] : this.game.children(parent);
    /** @type {Record<string, number | undefined>} */
    const targets = {
      Home: 0,
      End: this.#wholeLine(from).at(-1),
      ArrowLeft: Math.max(parent, 0),
      ArrowRight: this.next(from) ?? from,
    };
    if (siblings.length > 1) {
      targets.ArrowUp = siblings[siblings.indexOf(from) - 1] ?? from;
      targets.ArrowDown = siblings[siblings.indexOf(from) + 1] ?? from;
    }
    const target = targets[key];
    if (key === "p") this.play(this.game.pass);
    else if (key === "Escape") this.backToGame();
    else if (target !== undefined && target !== from) this.goTo(target);
    return target !== undefined;
  }

  /**
   * Fetch the position at a node of a study, save the study if it has changed, and show it.
   * @param {SavedGame} saved
   * @param {number} node
   * @returns {Promise<void>}
   */
  async #show(saved, node, hasChanged = false) {
    const signal = this.#work.restart();
    const game = saved === this.saved ? this.game : new Game(saved.game);
    if (node >= game.nodes.length) node = this.node;
    this.#target = node;
    try {
      const position = await ask("position", game.request(node), signal);
      const stored = hasChanged ? await save(saved) : saved;
      if (stored.game !== saved.game) {
        await this.#show(stored, stored.id === this.saved.id ? this.node : 0);
        throw new Error("This study has changed in another tab. It is now up to date here.");
      }
      if (stored.id !== this.saved.id) this.#followed.clear();
      Object.assign(this, { saved: stored, game, node, position });
    } finally {
      if (!signal.aborted) this.#target = this.node;
    }
    for (const each of game.path(node)) this.#followed.set(game.nodes[each].parent, each);
    sessionStorage.setItem(PLACE, JSON.stringify({ id: saved.id, node }));
    this.#drawSteps();
    this.onChange();
  }

  /**
   * Return the nodes from the root through a node, and on to the end of the line that is followed.
   * @param {number} node
   */
  #wholeLine(node) {
    for (let next; (next = this.next(node)) !== undefined;) node = next;
    return this.game.path(node);
  }

  /** @param {Element} parent */
  #addSteps(parent) {
    /** @type {(text: string, label: string, key: string) => HTMLElement} */
    const step = (text, label, key) =>
      html("button", { "aria-label": label, title: label, onclick: () => this.onKey(key) }, text);
    const oninput = () => this.goTo(this.#wholeLine(this.node)[slider.valueAsNumber]);
    /** @type {HTMLInputElement} */
    const slider = html("input", { type: "range", min: 0, "aria-label": "Move", oninput });
    const turn = html("output");
    parent.append(
      step("«", "First move (Home)", "Home"),
      step("‹", "Back (←)", "ArrowLeft"),
      slider,
      turn,
      step("›", "Forward (→)", "ArrowRight"),
      step("»", "Last move (End)", "End"),
    );
    return { slider, turn };
  }

  #drawSteps() {
    for (const { slider, turn } of this.steps) {
      slider.max = String(this.#wholeLine(this.node).length - 1);
      slider.valueAsNumber = this.game.path(this.node).length - 1;
      turn.value = String(this.game.turn(this.node));
    }
  }
}
