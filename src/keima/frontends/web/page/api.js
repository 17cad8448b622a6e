// Requests to the server.

async function request(path, body, signal) {
  const isFile = body instanceof Blob;
  const options = body && {
    method: "POST",
    body: isFile ? body : JSON.stringify(body),
    headers: isFile ? {} : { "Content-Type": "application/json" },
  };
  const response = await fetch(`api/${path}`, { ...options, signal }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("No answer. Is `keima web` running?");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The server failed, with status ${response.status}.`);
}

export const ask = async (...asked) => (await request(...asked)).json();
export const askText = async (...asked) => (await request(...asked)).text();

// Calls back with each report of a search. Aborting the signal stops the search.
export async function watch(path, body, signal, onReport) {
  const response = await request(path, body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    signal.throwIfAborted();
    if (!lines.length) continue;
    const report = JSON.parse(lines.at(-1));
    if (report.error) throw new Error(report.error);
    onReport(report);
  }
}

// Work of which only the latest matters.
export class Latest {
  #controller = new AbortController();

  // Stops the earlier work, and returns the signal for the next.
  restart() {
    this.#controller.abort();
    this.#controller = new AbortController();
    return this.#controller.signal;
  }
}
