// The page: its three views, its keys, and files that are dropped on it.

import { ask, connection } from "./api.js";
import { byId, onPress, showError } from "./dom.js";
import { InsideView } from "./inside.js";
import { PlayView } from "./play.js";
import { showRecent } from "./recent.js";
import { ReviewView } from "./review.js";
import { migrate, save } from "./storage.js";
import { Study } from "./study.js";

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showError(event.reason);
});
addEventListener("error", (event) => showError(event.error ?? event));
byId("error").onclick = () => (byId("error").hidden = true);

const root = document.documentElement;
root.dataset.theme = JSON.parse(localStorage.getItem("keima.1.theme") ?? '""');
byId("theme").onclick = () => {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || preferred) === "dark" ? "light" : "dark";
  localStorage.setItem("keima.1.theme", JSON.stringify(root.dataset.theme));
};

/** What to do when the server is back. Until the page has loaded, that is to load it again. */
let resume = async () => location.reload();
connection.addEventListener("back", () => resume());

await migrate();
/** @type {About} */
const server = await ask("about");
const study = await Study.restored(server.size ?? undefined);
const play = new PlayView(server, async (game) => {
  await study.open(game);
  location.hash = "review";
});
const review = new ReviewView(server, study, () =>
  openGame(play.gameFrom(study.game, study.node, study.position.to_move)),
);
/** @type {Record<string, View>} */
const views = { play, review, inside: new InsideView(server, study) };
/** @type {View | undefined} */
let view;

/** Show the view that the address names, with the players and games that the server has now. */
async function showView() {
  const name = Object.keys(views).find((each) => `#${each}` === location.hash) ?? server.first_view;
  for (const each of Object.keys(views)) {
    byId(each).hidden = each !== name;
    byId(`to-${each}`).ariaCurrent = each === name ? "page" : null;
  }
  view?.leave();
  const shown = (view = views[name]);
  Object.assign(server, await ask("about"));
  if (view === shown) await view.enter();
}

/** @param {string} name */
async function goTo(name) {
  if (location.hash === `#${name}`) await showView();
  else location.hash = name;
}

/** @param {SavedGame} saved */
async function openGame(saved) {
  await (saved.kind === "play" ? save(saved) : study.reopen(saved));
  await goTo(saved.kind === "play" ? "play" : "review");
}

/**
 * Return whether a key belongs to the field that has the focus, and not to the game.
 * @param {KeyboardEvent} event
 */
function isForField({ key, target }) {
  const field = /** @type {Element} */ (target);
  if (field.matches("select")) return !["ArrowLeft", "ArrowRight"].includes(key) || view === play;
  return field.matches("input[type=number], dialog, dialog *");
}

resume = showView;
addEventListener("hashchange", showView);
// The user may have rerun the workspace in another window.
addEventListener("focus", async () => {
  const earlier = JSON.stringify(server);
  Object.assign(server, await ask("about"));
  if (JSON.stringify(server) !== earlier || view === review) await view?.enter();
});
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || isForField(event)) return;
  if (event.key === "?") byId("show-keys").click();
  else if (view?.onKey(event.key)) event.preventDefault();
});
onPress("show-recent", () => showRecent(openGame));
onPress("show-keys", () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal());
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector(".close")?.addEventListener("click", () => dialog.close());
}

addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", async (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  if (view === play) location.hash = "review";
  await review.files.openFile(event.dataTransfer?.files[0]);
});

await review.files.openNamed().catch(showError);
await showView();
