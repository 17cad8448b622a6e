// Requests to the server, and what the page does while the server is away.

import { byId, pause, whenVisible } from "./dom.js";

const RETRY_MILLISECONDS = 1000;

/** The source of the event "back", which tells that the server answers again after an outage. */
export const connection = new EventTarget();

/**
 * Send a request, which is a POST if it has a body, and return the content of the answer.
 *
 * If the server is away, the request is dropped as if it had been cancelled, and a notice is shown.
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 */
export async function askForFile(path, body, signal) {
  const isFile = body instanceof Blob;
  const options = body && {
    method: "POST",
    body: isFile ? body : JSON.stringify(body),
    headers: { "Content-Type": isFile ? "application/octet-stream" : "application/json" },
  };
  let response, content;
  try {
    response = await fetch(`api/${path}`, { ...options, signal });
    content = await response.blob();
  } catch (cause) {
    signal?.throwIfAborted();
    waitForServer();
    throw Object.assign(new Error("The server is away.", { cause }), { name: "AbortError" });
  }
  if (response.ok) return content;
  const refusal = await new Response(content).json().catch(() => ({}));
  throw new Error(refusal.error ?? `The server failed, with status ${response.status}.`);
}

/**
 * Send a request, and return the JSON of its answer.
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 */
export async function ask(path, body, signal) {
  const text = await (await askForFile(path, body, signal)).text();
  signal?.throwIfAborted();
  return JSON.parse(text);
}

/**
 * Run a search, call back with each of its reports, and return the last.
 *
 * Aborting the signal stops the search. In a hidden tab, only a review goes on.
 * @param {"search" | "review" | "attempt"} kind
 * @param {object} body
 * @param {AbortSignal} signal
 * @param {(report: any) => void} [onReport]
 */
export async function watch(kind, body, signal, onReport) {
  let key = "";
  for (;;) {
    if (kind !== "review") await whenVisible();
    key ||= await ask(kind, body, signal);
    const { report, is_lost } = await ask(`reports/${key}?hidden=${document.hidden}`, {}, signal);
    if (is_lost) key = "";
    if (report) onReport?.(report);
    if (report?.is_done) return report;
  }
}

/** Work of which only the latest matters. */
export class Latest {
  #controller = new AbortController();

  /** Stop the earlier work, and return the signal for the next. */
  restart() {
    this.#controller.abort();
    this.#controller = new AbortController();
    return this.#controller.signal;
  }
}

/**
 * Wait a moment before a search, so that stepping quickly through a game starts none.
 * @param {AbortSignal} signal
 */
export async function settle(signal) {
  await pause(200);
  signal.throwIfAborted();
}

async function waitForServer() {
  const notice = byId("offline");
  if (!notice.hidden) return;
  notice.hidden = false;
  do await pause(RETRY_MILLISECONDS);
  while (!(await fetch("icon.svg", { cache: "no-store" }).catch(() => null)));
  notice.hidden = true;
  connection.dispatchEvent(new Event("back"));
}
