// The dialog that lists the games and studies that the browser keeps.

import { byId, html } from "./dom.js";
import { Game } from "./game.js";
import { deleteGame, recentGames } from "./storage.js";

/**
 * Show the dialog, and call back with the game that the user chooses.
 * @param {(saved: SavedGame) => unknown} onChosen
 */
export async function showRecent(onChosen) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("recent"));
  const games = (await recentGames()).filter((each) => each.isEdited || each.game.about.is_record);
  const items = games.map((saved) => {
    const open = () => {
      dialog.close();
      return onChosen(saved);
    };
    const drop = async () => {
      if (saved.isEdited && !confirm(`Delete ${title(saved)}? This cannot be undone.`)) return;
      await deleteGame(saved.id);
      item.remove();
    };
    const lines = [html("b", {}, title(saved)), html("span", { class: "soft" }, details(saved))];
    const item = html(
      "li",
      {},
      html("button", { class: "reopen", onclick: open }, ...lines),
      html("button", { class: "quiet", onclick: drop }, "Delete"),
    );
    return item;
  });
  byId("recent-games").replaceChildren(...items);
  byId("no-recent").hidden = items.length > 0;
  dialog.showModal();
}

/** @param {SavedGame} saved */
function title({ kind, game: { about } }) {
  const players = `${about.black || "Black"} v ${about.white || "White"}`;
  return kind === "play" ? players : `${about.name}: ${players}`;
}

/** @param {SavedGame} saved */
function details(saved) {
  const game = new Game(saved.game);
  const study = saved.isEdited ? "Study with your moves" : "Study";
  return [
    saved.kind === "play" ? "Game" : study,
    `${game.size}×${game.size}`,
    `${game.moveCount} moves`,
    game.about.result,
    new Date(saved.savedAt).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  ]
    .filter(Boolean)
    .join(" · ");
}
