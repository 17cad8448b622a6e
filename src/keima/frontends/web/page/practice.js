// Practice on a game's mistakes: the user tries a move, and is told how many points it loses.

import { Latest, watch } from "./api.js";
import { byId, enable, onPress, setText } from "./dom.js";
import { COLOUR_NAMES, checkLegal } from "./game.js";
import { lossText } from "./text.js";

/** @import { Study } from "./study.js" */

/** A move that loses fewer points than this is as good as the engine's, within its error. */
const GOOD_ENOUGH = 1;

export class Practice {
  /** @type {Action[]} The line of play to draw: the user's last try, or the answer. */
  line = [];
  /** @type {Mistake[]} */
  #mistakes = [];
  #number = 0;
  #studyId = "";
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
    onPress("answer", () => this.#showAnswer());
    onPress("next-problem", () => this.#pose(this.#number + 1));
    onPress("stop-practice", () => {
      this.#end();
      byId("practise").focus({ preventScroll: true });
      return study.goTo(study.node);
    });
  }

  /** Whether a problem is posed. Leaving its position ends the practice. */
  get isOn() {
    const { game, node, saved } = this.#study;
    const mistake = this.#mistakes[this.#number];
    return Boolean(mistake) && saved.id === this.#studyId && node === game.nodeAt(mistake.turn);
  }

  /** @param {Mistake[]} mistakes */
  async start(mistakes) {
    this.#mistakes = mistakes.toSorted((a, b) => a.turn - b.turn);
    this.#studyId = this.#study.saved.id;
    await this.#pose(0);
    byId("answer").focus({ preventScroll: true });
  }

  /** Show the practice's panel in place of all that would give the answer away, or end it. */
  update() {
    if (!this.isOn) this.#end();
    byId("review").classList.toggle("practising", this.isOn);
  }

  /**
   * Judge a move that the user tries.
   * @param {Action} tried
   * @param {string} player
   */
  async judge(tried, player) {
    const { game, node, position } = this.#study;
    const mistake = this.#mistakes[this.#number];
    const [best, vertex] = [mistake.best.line[0], game.vertex(tried)];
    checkLegal(game, position, tried);
    const signal = this.#work.restart();
    if (tried === best) {
      this.#say(`${vertex} is the engine's move, and loses nothing.`, mistake.best.line);
    } else if (tried === mistake.played.line[0]) {
      const verdict = `${vertex} is the move of the game, and loses ${lossText(mistake)} points.`;
      this.#say(verdict, mistake.played.line);
    } else {
      this.#say(`Searching ${vertex}…`, [tried]);
      const request = { ...game.request(node), player, tried, best };
      const { loss, line } = await watch("attempt", request, signal);
      const verdict = `${vertex} loses ${Math.max(loss, 0).toFixed(1)} points.`;
      this.#say(`${verdict} ${loss < GOOD_ENOUGH ? "Well played." : "Try again."}`, line);
    }
  }

  /** @param {number} number */
  async #pose(number) {
    this.#work.restart();
    this.#number = number;
    const { turn, colour } = this.#mistakes[number];
    setText("problem", `${number + 1} of ${this.#mistakes.length}`);
    enable("next-problem", number + 1 < this.#mistakes.length);
    setText("verdict", `Find a better move ${turn + 1} for ${COLOUR_NAMES[colour]}.`);
    this.line = [];
    await this.#study.goTo(this.#study.game.nodeAt(turn));
  }

  #showAnswer() {
    this.#work.restart();
    const mistake = this.#mistakes[this.#number];
    const [best, played] = [mistake.best, mistake.played].map(({ line }) =>
      this.#study.game.vertex(line[0]),
    );
    const verdict = `The engine plays ${best}. The game's ${played} lost ${lossText(mistake)} points.`;
    this.#say(verdict, mistake.best.line);
  }

  /**
   * @param {string} verdict
   * @param {Action[]} line
   */
  #say(verdict, line) {
    setText("verdict", verdict);
    this.line = line;
    this.#onChange();
  }

  #end() {
    this.#work.restart();
    this.#mistakes = [];
    byId("review").classList.remove("practising");
  }
}
