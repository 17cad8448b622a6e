// How the page writes figures and results.

import { BLACK, COLOUR_NAMES, WHITE } from "./game.js";

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @param {number} points */
export const signed = (points) => (points < -0.05 ? "−" : "+") + Math.abs(points).toFixed(1);

/** @param {number} blackLead */
export const leadText = (blackLead) =>
  `${blackLead < 0 ? "W" : "B"}+${Math.abs(blackLead).toFixed(1)}`;

/** @param {Figures} figures */
export const figuresText = ({ black_win_rate, black_lead }) =>
  `Black wins ${percent(black_win_rate)} · ${leadText(black_lead)}`;

/** @param {Mistake} mistake */
export const lossText = ({ played, best }) => (best.lead - played.lead).toFixed(1);

/**
 * Return a result such as B+R or W+3.5 as a sentence.
 * @param {string} result
 */
export function resultText(result) {
  if (result === "0") return "A draw.";
  const winner = COLOUR_NAMES[result[0] === "B" ? BLACK : WHITE];
  const margin = result.slice(2);
  if (margin === "R") return `${winner} wins by resignation.`;
  return `${winner} wins by ${margin} ${margin === "1" ? "point" : "points"}.`;
}

/**
 * Return the note for a list that shows only its first items, or "" if it shows them all.
 * @param {number} shown
 * @param {number} total
 */
export const cutText = (shown, total) =>
  total > shown
    ? `Only the first ${shown.toLocaleString("en")} of ${total.toLocaleString("en")} games are listed.`
    : "";
