// Making elements. Text only ever becomes a text node, so nothing from a file is read as markup.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// From pairs of a value and its text.
export function setOptions(select, options) {
  select.replaceChildren(...options.map(([value, text]) => html("option", { value }, text)));
}

export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => first + n);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const signed = (points) => (points < -0.05 ? "−" : "+") + Math.abs(points).toFixed(1);
export const leadText = (lead) => `${lead < 0 ? "W" : "B"}+${Math.abs(lead).toFixed(1)}`;

let hiding;

export function showError(error) {
  if (error.name === "AbortError") return;
  Object.assign(byId("error"), { textContent: error.message, hidden: false });
  clearTimeout(hiding);
  hiding = setTimeout(() => (byId("error").hidden = true), 10000);
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/x-go-sgf" }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}

// A tab keeps its own games, and a new tab starts from the latest of any.
const STORES = [sessionStorage, localStorage];

export const recall = (key) => JSON.parse(STORES.map((store) => store.getItem(`keima.1.${key}`)).find(Boolean) ?? null);

export function remember(key, value) {
  try {
    for (const store of STORES) store.setItem(`keima.1.${key}`, JSON.stringify(value));
  } catch {
    showError(new Error("The browser has no room for this game, so a reload would lose it."));
  }
}

// Says which model the server loads for this board, if it loads one.
export function showModel(element, name) {
  element.textContent = name ? `Model: ${name}` : "";
}

// The two players, with what they have captured.
export function showSides(element, names, position) {
  const sides = ["black", "white"].map((colour, index) =>
    html(
      "div",
      { class: position.to_move === index + 1 ? "side to-move" : "side" },
      html("b", { title: names[index] }, html("span", { class: `dot ${colour}` }), names[index]),
      html("span", { class: "soft" }, `${position.captures[colour]} captured`),
    ),
  );
  element.replaceChildren(...sides);
}
