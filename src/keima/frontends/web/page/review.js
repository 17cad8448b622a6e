// The Review view, which shows a game with its review and a search of the position on the board.

import { Analysis } from "./analysis.js";
import { askForFile } from "./api.js";
import { Board } from "./board.js";
import { byId, download, enable, onPress, selectById, setText } from "./dom.js";
import { Files } from "./files.js";
import { COLOUR_NAMES } from "./game.js";
import { markup, territory } from "./markup.js";
import { modelText, offerPlayers, showSides } from "./players.js";
import { Practice } from "./practice.js";
import { Reviewer } from "./reviewer.js";
import { Summary } from "./summary.js";
import { figuresText, lossText } from "./text.js";
import { drawTree } from "./tree.js";

/** @import { Study } from "./study.js" */

/** @implements {View} */
export class ReviewView {
  #server;
  #study;
  #board = new Board(byId("review-board"), (point) => this.#choose(point));
  #reviewer;
  #analysis;
  #practice;
  #summary;
  /** The study for which the player's model was last asked. */
  #checkedFor = "";

  /**
   * @param {About} server
   * @param {Study} study
   * @param {() => unknown} onPlayOn A callback for playing on against Keima from the position.
   */
  constructor(server, study, onPlayOn) {
    this.#server = server;
    this.#study = study;
    this.files = new Files(server, study);
    this.#reviewer = new Reviewer(study, () => this.#drawReview());
    this.#analysis = new Analysis(study, () => this.#drawFindings());
    this.#practice = new Practice(study, () => this.#drawFindings());
    this.#summary = new Summary(study, async (mistake) => {
      await study.showBetterLine(mistake);
      this.#board.reveal();
    });
    onPress("export", () => this.#export());
    onPress("back", () => study.backToGame());
    onPress("play-on-from-here", onPlayOn);
    onPress("practise", async () => {
      await this.#practice.start(this.#summary.mistakes);
      this.#board.reveal();
    });
    byId("whose").onchange = () => this.#drawReview();
    byId("region").onchange = () => this.#update();
    byId("reviewer").onchange = () => this.enter();
  }

  enter() {
    this.#checkedFor = "";
    this.#study.onChange = () => this.#update();
    return Promise.all([this.#update(), this.files.refresh()]);
  }

  leave() {
    this.#study.onChange = () => {};
    this.#analysis.stop();
  }

  /** @param {string} key */
  onKey(key) {
    if (key !== "p") return this.#study.onKey(key);
    this.#choose(this.#study.game.pass);
    return true;
  }

  get #player() {
    return selectById("reviewer").value;
  }

  /** @param {Action} action */
  #choose(action) {
    if (this.#practice.isOn) return this.#practice.judge(action, this.#player);
    return this.#study.play(action);
  }

  /** Download the game with its review, once that has finished. */
  async #export() {
    const { saved, game } = this.#study;
    enable("export", false);
    setText("exporting", "The export will follow when the review has finished.");
    try {
      await this.#reviewer.checkModel(this.#player);
      this.#reviewer.update(this.#player);
      const review = await this.#reviewer.finished.catch((error) => {
        if (error.name !== "AbortError") return null; // the player cannot review this game
        throw new Error("The review was interrupted, so nothing was exported. Export it again.");
      });
      const latest = this.#study.saved.id === saved.id ? this.#study.game : game;
      const { name, size, guess } = latest.about;
      const file = await askForFile("sgf", { nodes: latest.ownNodes(), size, guess, review });
      download(`${name.replace(/(\.annotated)?\.\w+$/, "")}.annotated.sgf`, file);
    } finally {
      enable("export", true);
      setText("exporting", "");
    }
  }

  async #update() {
    const { saved, game } = this.#study;
    const signal = this.#analysis.stop();
    this.#practice.update();
    offerPlayers(selectById("reviewer"), this.#server, game.size);
    const isChecked = this.#checkedFor === saved.id;
    if (isChecked) this.#reviewer.update(this.#player);
    this.#drawPosition();
    if (!isChecked) {
      await this.#reviewer.checkModel(this.#player);
      signal.throwIfAborted();
      this.#checkedFor = saved.id;
      this.#reviewer.update(this.#player);
      this.#drawReview();
    }
    if (!this.#practice.isOn) await this.#analysis.start(this.#player);
  }

  #drawPosition() {
    const { game, node, position } = this.#study;
    const { size, komi, handicap, rules, result, date, guess } = game.about;
    const facts = [`${size}×${size}`, `komi ${komi}`, handicap && `handicap ${handicap}`];
    setText("game-facts", [...facts, rules, result, date].filter(Boolean).join(" · "));
    const { GN = [], EV = [], GC = [] } = game.nodes[0].properties;
    setText("game-comment", [...GN, ...EV, ...GC].join("\n"));
    byId("guessed").hidden = !guess;
    showSides(byId("review-sides"), game.about, position);
    const { N = [], C = [] } = game.nodes[node].properties;
    setText("node-name", N.join(" "));
    setText("comment", C.join("\n"));
    this.#board.show(position, game.move(node)?.action, territory(game, node));
    drawTree(byId("tree"), game, node, (chosen) => this.#study.goTo(chosen));
    this.#drawReview();
  }

  #drawReview() {
    setText("review-model", modelText(this.#reviewer.model));
    this.#summary.show(this.#review);
    this.#drawFindings();
  }

  /** The review so far, unless it is still that of another study. */
  get #review() {
    return this.#reviewer.studyId === this.#study.saved.id ? this.#reviewer.review : null;
  }

  /** Draw what the review and the search have found out about the position on the board. */
  #drawFindings() {
    const { game, node, position } = this.#study;
    const [board, review, turn] = [this.#board, this.#review, game.turn(node)];
    if (this.#practice.isOn) {
      board.mark(board.variation(this.#practice.line));
      return;
    }
    const fork = game.fork(node);
    const isOnMainLine = fork === node;
    const mover = `${COLOUR_NAMES[position.to_move]} to play`;
    const place = isOnMainLine ? `Move ${turn}` : `Variation from move ${game.turn(fork)}`;
    setText("where", `${place} · ${mover}`);
    byId("review").classList.toggle("off-the-game", !isOnMainLine);
    enable("back", !isOnMainLine);
    const figures = (isOnMainLine && review?.points[turn]) || this.#analysis.report;
    setText("figures", figures ? figuresText(figures) : "");

    const mistake = review?.mistakes.find((each) => game.nodeAt(each.turn) === node);
    setText("finding", mistake ? this.#findingText(mistake) : "");
    const marks = this.#analysis.marks(board, mistake?.best.line);
    const played = game.move(game.next(node))?.action;
    if (played !== undefined && board.has(played)) marks.push(board.disc(played, "ring", 0.45));
    board.mark([...marks, ...markup(board, game, node, position)]);
  }

  /** @param {Mistake} mistake */
  #findingText(mistake) {
    const { game, node } = this.#study;
    const [played, best] = [mistake.played, mistake.best].map(({ line }) => game.vertex(line[0]));
    const text = `The next move, ${played}, lost ${lossText(mistake)} points. ${best} is better.`;
    const followsBetter = game.move(this.#study.next(node))?.action === mistake.best.line[0];
    return followsBetter ? `${text} Step forward to follow its line.` : text;
  }
}
