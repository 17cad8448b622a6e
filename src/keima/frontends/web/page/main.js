// The page: its three views, its keys, and files that are dropped on it.

import { ask } from "./api.js";
import { byId, recall, remember, showError } from "./dom.js";
import { Inside } from "./inside.js";
import { Play } from "./play.js";
import { Review } from "./review.js";
import { Study } from "./study.js";

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showError(event.reason);
});
addEventListener("error", (event) => showError(event.error ?? event));
byId("error").onclick = () => (byId("error").hidden = true);

const root = document.documentElement;
root.dataset.theme = recall("theme") ?? "";
byId("theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  remember("theme", (root.dataset.theme = isDark ? "light" : "dark"));
};

const server = await ask("about");
const study = await Study.restored();
const views = {
  play: new Play(server, (game) => {
    study.open(game);
    location.hash = "review";
  }),
  review: new Review(server, study),
  inside: new Inside(server, study),
};
let view;

function showView() {
  const first = server.collections.length ? "review" : "play";
  const name = Object.keys(views).find((each) => `#${each}` === location.hash) ?? first;
  for (const each of Object.keys(views)) {
    byId(each).hidden = each !== name;
    document.querySelector(`nav a[href="#${each}"]`).ariaCurrent = each === name ? "page" : null;
  }
  view?.leave();
  view = views[name];
  view.enter();
}

addEventListener("hashchange", showView);
addEventListener("keydown", (event) => {
  const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, input:not([type=checkbox])");
  if (!isTaken && view?.onKey(event.key)) event.preventDefault();
});
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", async (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  await views.review.openFile(event.dataTransfer.files[0]);
  if (view === views.play) location.hash = "review";
});

// The file that the command named is opened once, so that a reload keeps the variations tried since.
if (server.opened && server.opened !== recall("opened")) {
  await views.review.openStored(0, 0).then(() => remember("opened", server.opened), showError);
}
showView();
