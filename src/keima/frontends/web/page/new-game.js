// The form with which a game against the engine is started.

import { byId, setOptions } from "./dom.js";
import { range } from "./game.js";
import { offerPlayers } from "./players.js";

export class NewGameForm {
  #form = /** @type {HTMLFormElement} */ (byId("new-game"));
  #server;

  /**
   * @param {About} server
   * @param {() => unknown} onStart
   */
  constructor(server, onStart) {
    this.#server = server;
    const { sizes } = server.players[0];
    /** @type {Record<number, string | undefined>} */
    const notes = { 1: " (beginner)", [server.levels]: " (full strength)" };
    /** @type {(name: string, values: number[], text: (value: number) => string) => void} */
    const offer = (name, values, text) =>
      setOptions(
        this.#field(name),
        values.map((value) => [value, text(value)]),
      );
    offer("size", sizes.length ? sizes : range(5, 19), (size) => `${size}×${size}`);
    offer("level", range(1, server.levels), (level) => level + (notes[level] ?? ""));
    offer("handicap", [0, ...range(2, 9)], (stones) => (stones ? `${stones} stones` : "None"));
    this.refresh({ size: "9", level: "4" });
    this.#field("size").onchange = () => this.refresh();
    this.#field("handicap").onchange = () => {
      this.#field("komi").value = this.settings.handicap === "0" ? "7.5" : "0.5";
    };
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      onStart();
    };
  }

  get settings() {
    return /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(this.#form)));
  }

  /**
   * Return the form's settings for another board, with an opponent that can play on it.
   * @param {number} size
   */
  settingsFor(size) {
    this.#set("size", String(size));
    this.refresh();
    return this.settings;
  }

  /**
   * Return whether a game with these settings has another board or opponent than the form.
   * @param {Record<string, string>} [settings]
   */
  differsFrom(settings) {
    return ["size", "player"].some((name) => settings?.[name] !== this.settings[name]);
  }

  /**
   * Offer the server's current players. If settings are given, fill those in first, but for the
   * board size of a workspace.
   * @param {Record<string, string>} [settings]
   */
  refresh(settings) {
    for (const [name, value] of Object.entries(settings ?? {})) this.#set(name, value);
    if (settings && this.#server.size) this.#set("size", String(this.#server.size));
    offerPlayers(this.#field("player"), this.#server, Number(this.settings.size));
    if (settings?.player) this.#set("player", settings.player);
  }

  /**
   * Set a field, unless it is a list that lacks the value.
   * @param {string} name
   * @param {string} value
   */
  #set(name, value) {
    const field = this.#field(name);
    const earlier = field.value;
    field.value = value;
    if (field.value !== value) field.value = earlier;
  }

  /** @param {string} name */
  #field(name) {
    return /** @type {HTMLSelectElement} */ (this.#form.elements.namedItem(name));
  }
}
