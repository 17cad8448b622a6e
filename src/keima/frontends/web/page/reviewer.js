// Keeping the review of the open game up to date. It goes on while another view is shown.

import { Latest, ask, watch } from "./api.js";
import { saveReview, savedReview } from "./storage.js";

/** @import { Study } from "./study.js" */

export class Reviewer {
  /** @type {Review | null} The review so far. */
  review = null;
  /** The study that the review is of. */
  studyId = "";
  model = { name: "", digest: "" };
  /** @type {Promise<Review | null>} The finished review, or null for a game with no moves. */
  finished = Promise.resolve(null);
  #work = new Latest();
  /** What is being reviewed: the study, the length of its main line, and the player's digest. */
  #subject = "";
  #study;
  #onChange;

  /**
   * @param {Study} study
   * @param {() => void} onChange
   */
  constructor(study, onChange) {
    this.#study = study;
    this.#onChange = onChange;
  }

  /**
   * Ask which model a player loads now, since a pipeline may have trained it again.
   * @param {string} player
   */
  async checkModel(player) {
    const size = String(this.#study.game.size);
    this.model = await ask(`model?${new URLSearchParams({ player, size })}`);
  }

  /**
   * Start a review of the study's main line, unless that one is under way or done.
   * @param {string} player
   */
  update(player) {
    const { saved, game } = this.#study;
    const subject = `${saved.id} ${game.moveCount} ${this.model.digest}`;
    if (subject === this.#subject) return;
    this.#subject = subject;
    this.review = null;
    this.studyId = saved.id;
    this.finished = this.#run(player, subject, this.#work.restart()).catch((error) => {
      if (this.#subject === subject && error.name === "AbortError") this.#subject = "";
      throw error;
    });
  }

  /**
   * @param {string} player
   * @param {string} subject
   * @param {AbortSignal} signal
   */
  async #run(player, subject, signal) {
    const { saved, game } = this.#study;
    if (!game.moveCount) return null;
    const stored = await savedReview(saved.id, subject);
    signal.throwIfAborted();
    const review = stored ?? { points: [], mistakes: [], caveats: [], progress: 0 };
    const show = () => {
      this.review = review;
      this.#onChange();
    };
    if (!stored) {
      await watch("review", { ...game.request(game.end), player }, signal, (report) => {
        const { points, mistakes, caveats, progress } = /** @type {Review} */ (report);
        for (const point of points) review.points[point.turn] = point;
        Object.assign(review, { mistakes, caveats, progress });
        show();
      });
      await saveReview(saved.id, subject, review);
      signal.throwIfAborted();
    }
    show();
    return review;
  }
}
