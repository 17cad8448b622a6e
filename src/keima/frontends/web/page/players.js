// The players: those of a game, and the engines that the server offers.

import { html, setOptions } from "./dom.js";
import { BLACK, WHITE } from "./game.js";

/**
 * Show a game's two players, with what they have captured and whose turn it is.
 * @param {HTMLElement} element
 * @param {GameData["about"]} about
 * @param {Position} position
 */
export function showSides(element, about, position) {
  /** @type {(colour: Colour, name: string) => HTMLElement} */
  const side = (colour, name) =>
    html(
      "div",
      { class: position.to_move === colour ? "side to-move" : "side" },
      html("b", { title: name }, stoneIcon(colour), name),
      html("span", { class: "soft" }, `${position.captures[colour]} captured`),
    );
  element.replaceChildren(
    side(BLACK, `${about.black || "Black"} ${about.black_rank}`.trim()),
    side(WHITE, `${about.white || "White"} ${about.white_rank}`.trim()),
  );
}

/** @param {Colour} colour */
export const stoneIcon = (colour) =>
  html("span", { class: colour === BLACK ? "dot black" : "dot white" });

/**
 * Fill a list with the server's players that suit a board, after any other options.
 * @param {HTMLSelectElement} select
 * @param {About} server
 * @param {number} size
 * @param {[string, string][]} others
 */
export function offerPlayers(select, server, size, others = []) {
  const suitable = server.players.filter(({ sizes }) => !sizes.length || sizes.includes(size));
  /** @type {[string, string][]} */
  const options = suitable.map(({ name }) => [name, name]);
  setOptions(select, [...others, ...options]);
}

/** @param {{name: string}} model */
export const modelText = ({ name }) => (name ? `Model: ${name}` : "");
