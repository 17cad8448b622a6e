// The games that the browser keeps, which all of its tabs share.
//
// A game is saved only over the revision that it was read from, so a stale tab can never replace a
// newer game. Each save is announced to the other tabs.

/** How many games are kept that the user has only opened. An edited game is never dropped. */
const MOST_UNEDITED = 20;

const channel = new BroadcastChannel("keima");
const database = (() => {
  const opening = indexedDB.open("keima", 1);
  opening.onupgradeneeded = () => {
    opening.result.createObjectStore("games", { keyPath: "id" });
    opening.result.createObjectStore("reviews");
  };
  return resultOf(opening);
})();

/**
 * Return a new game, which has not been saved yet.
 * @param {SavedGame["kind"]} kind
 * @param {GameData} game
 * @param {Partial<SavedGame>} more
 * @returns {SavedGame}
 */
export function unsaved(kind, game, more = {}) {
  const blank = { settings: {}, toggled: [], isEdited: false, revision: 0, savedAt: 0 };
  return { id: crypto.randomUUID(), kind, game, ...blank, ...more };
}

/**
 * Return the saved games, the latest first.
 * @returns {Promise<SavedGame[]>}
 */
export async function recentGames() {
  return latestFirst(await resultOf((await storeOf("games")).getAll()));
}

/**
 * Save a game and return it, unless another tab has saved it since. Then return that tab's game.
 * @param {SavedGame} saved
 * @returns {Promise<SavedGame>}
 */
export async function save(saved) {
  const games = await storeOf("games", "readwrite");
  const stored = await resultOf(games.get(saved.id));
  if (stored && stored.revision !== saved.revision) return stored;
  if (!stored) dropUnedited(games, await resultOf(games.getAll()), saved);
  const next = { ...saved, revision: saved.revision + 1, savedAt: Date.now() };
  games.put(next);
  await new Promise((resolve, reject) => {
    games.transaction.oncomplete = resolve;
    games.transaction.onabort = () =>
      reject(new Error("The browser has no room for this game. Delete some under Recent."));
  });
  channel.postMessage(next);
  return next;
}

/**
 * Call back with each game that another tab saves.
 * @param {(saved: SavedGame) => unknown} listener
 */
export function onSavedElsewhere(listener) {
  channel.addEventListener("message", ({ data }) => listener(data));
}

/** @param {string} id */
export async function deleteGame(id) {
  remove(await storeOf("games", "readwrite"), id);
}

/**
 * Return a game's review, if it was saved with this key, which says what was reviewed and by whom.
 * @param {string} id
 * @param {string} key
 * @returns {Promise<Review | null>}
 */
export async function savedReview(id, key) {
  const stored = await resultOf((await storeOf("reviews")).get(id));
  return stored?.key === key ? stored.review : null;
}

/**
 * @param {string} id
 * @param {string} key
 * @param {Review} review
 */
export async function saveReview(id, key, review) {
  (await storeOf("reviews", "readwrite")).put({ key, review }, id);
}

/** Move the two games that were kept in `localStorage`, in the page's first format, to the list. */
export async function migrate() {
  for (const kind of /** @type {const} */ (["study", "play"])) {
    const old = JSON.parse(localStorage.getItem(`keima.1.${kind}`) ?? "null");
    if (!old) continue;
    const { game, settings = {}, toggled = [] } = old;
    const isEdited = game.nodes.length > 1;
    await save(unsaved(kind, game, { id: `first-${kind}`, settings, toggled, isEdited }));
    localStorage.removeItem(`keima.1.${kind}`);
  }
}

/**
 * Make room for a new game, by dropping the unedited games that are old or the same as it.
 * Of the games against Keima, those with no move of the user all go.
 * @param {IDBObjectStore} games
 * @param {SavedGame[]} all
 * @param {SavedGame} added
 */
function dropUnedited(games, all, added) {
  const unedited = latestFirst(all).filter((each) => each.kind === added.kind && !each.isEdited);
  unedited.forEach(({ id, game }, age) => {
    const isSame = JSON.stringify(game) === JSON.stringify(added.game);
    if (age >= MOST_UNEDITED || isSame || added.kind === "play") remove(games, id);
  });
}

/**
 * @param {IDBObjectStore} games
 * @param {string} id
 */
function remove(games, id) {
  games.delete(id);
  games.transaction.objectStore("reviews").delete(id);
}

/** @param {SavedGame[]} games */
const latestFirst = (games) => games.toSorted((a, b) => b.savedAt - a.savedAt);

/**
 * @param {string} name
 * @param {IDBTransactionMode} mode
 */
async function storeOf(name, mode = "readonly") {
  return (await database).transaction(["games", "reviews"], mode).objectStore(name);
}

/**
 * @template Result
 * @param {IDBRequest<Result>} request
 * @returns {Promise<Result>}
 */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
