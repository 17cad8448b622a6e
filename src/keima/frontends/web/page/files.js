// Opening games for review: from the user's files, and from the folders that the server lists.

import { ask, askForFile } from "./api.js";
import { byId, inputById, onPress, selectById, setOptions, setText } from "./dom.js";
import { cutText } from "./text.js";

/** @import { Study } from "./study.js" */
/** @typedef {(number: number) => Promise<OpenedFile>} Source A file, which opens any of its games. */

export class Files {
  #server;
  #study;
  /** @type {Source | null} */
  #source = null;

  /**
   * @param {About} server
   * @param {Study} study
   */
  constructor(server, study) {
    this.#server = server;
    this.#study = study;
    const [chooser, stored] = [inputById("file"), selectById("stored-game")];
    onPress("open", () => chooser.click());
    chooser.onchange = () => this.openFile(chooser.files?.[0]).finally(() => (chooser.value = ""));
    byId("collection").onchange = () => {
      stored.value = "";
      return this.refresh();
    };
    stored.onchange = () => this.#openStored(selectById("collection").value, stored.value);
    byId("file-game").onchange = () => this.#openGame(Number(selectById("file-game").value));
    byId("encoding").onchange = () => this.#readAgain();
  }

  /** List the server's folders, and the games of the one that is chosen. */
  async refresh() {
    const { collections, opened } = this.#server;
    const select = selectById("collection");
    byId("library").hidden = !collections.length || Boolean(opened);
    if (byId("library").hidden) return;
    setOptions(
      select,
      collections.map((name) => [name, name]),
    );
    const { titles, total } = await ask(
      `games?${new URLSearchParams({ collection: select.value })}`,
    );
    setOptions(selectById("stored-game"), [["", "Choose a game"], ...Object.entries(titles)]);
    setText("library-cut", cutText(Object.keys(titles).length, total));
  }

  /** Open the file that the server's command named, but only once for each start of the server. */
  async openNamed() {
    const { opened, collections } = this.#server;
    if (!opened || opened === localStorage.getItem("keima.opened")) return;
    await this.#openStored(collections[0], collections[0]);
    localStorage.setItem("keima.opened", opened);
  }

  /** @param {File} [file] */
  async openFile(file, encoding = "") {
    if (!file) return;
    const most = this.#server.most_bytes;
    if (file.size > most) {
      throw new Error(`${file.name} is too large. A file can have ${most >> 20} MB.`);
    }
    const content = new Blob([await file.arrayBuffer()]);
    const query = new URLSearchParams({ name: file.name, encoding });
    await this.#openGame(0, (number) => ask(`open?${query}&number=${number}`, content));
  }

  /**
   * @param {string} collection
   * @param {string} name
   */
  async #openStored(collection, name) {
    const query = new URLSearchParams({ collection, name });
    if (name) await this.#openGame(0, (number) => ask(`open?${query}&number=${number}`));
  }

  /**
   * Open one game of a file, and offer the file's others.
   * @param {number} number
   */
  async #openGame(number, source = this.#source) {
    if (!source) return;
    const { titles, total, game, fault } = await source(number);
    this.#source = source;
    const select = selectById("file-game");
    setOptions(
      select,
      titles.map((title, n) => [n, `${n + 1}. ${title}`]),
    );
    select.value = String(number);
    byId("file-games").hidden = total < 2;
    setText("file-count", cutText(titles.length, total) || `The file has ${total} games.`);
    if (!game) throw new Error(fault);
    await this.#study.open(game);
  }

  /** Read the open game again in the encoding that the user has named, with its variations. */
  async #readAgain() {
    const { game } = this.#study;
    const { name, guess, size } = game.about;
    const select = selectById("encoding");
    const encoding = select.value;
    select.value = "";
    const content = await askForFile("sgf", { nodes: game.ownNodes(), size, guess });
    /** @type {{game: GameData}} */
    const opened = await ask(`open?${new URLSearchParams({ name, encoding })}`, content);
    if (opened.game.about.guess) throw new Error(`The game's text is not in ${encoding}.`);
    await this.#study.open(opened.game);
  }
}
