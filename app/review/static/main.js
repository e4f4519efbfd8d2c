// The frame: which part is open, and the keyboard. A part exports `enter` and `keys`.

import { get, inTurn, isBusy } from "./api.js";
import * as crops from "./crops.js";
import { byId, html, recalled, remember } from "./dom.js";
import * as drawings from "./drawings.js";
import * as exporting from "./exporting.js";
import * as photos from "./photos.js";
import * as relearn from "./relearn.js";
import * as shapes from "./shapes.js";
import * as sketch from "./sketch.js";
import * as start from "./start.js";

const starting = Boolean(await get("start").catch(() => null)); // a project without results has only one part
const PARTS = new Map(Object.entries(starting ? { start } : { drawings, photos, relearn, shapes, sketch, crops, export: exporting }));
const SYMBOLS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc", Delete: "Del", Enter: "↵" };

const opened = () => (PARTS.has(location.hash.slice(1)) ? location.hash.slice(1) : starting ? "start" : "photos");

/** Each is [its keys, what it does, the action, and whether holding the key repeats it]. */
const bindings = () => [
  ...PARTS.get(opened()).keys(),
  ...(starting || document.querySelector("dialog[open]") ? [] : [...PARTS.keys()]).map((name, place) => [
    [String(place + 1)],
    "Open a part",
    () => (location.hash = name),
  ]),
  [["?"], "Show these keys", showKeys],
];

function keyCap(key) {
  const written = key.replace(/[A-Za-z]+$/, (last) => SYMBOLS[last] ?? (last.length > 1 ? last : last.toUpperCase()));
  return html("kbd", {}, written);
}

function showKeys() {
  const rows = Object.entries(Object.groupBy(bindings(), ([, meaning]) => meaning)).flatMap(([meaning, alike]) => [
    html("dt", {}, alike.flatMap(([keys]) => keys).map(keyCap)),
    html("dd", {}, meaning),
  ]);
  byId("keys").querySelector("dl").replaceChildren(...rows);
  byId("keys").showModal();
}

const bindingOf = (key) => bindings().find(([keys]) => keys.includes(key));

function nameOf({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  if (key.length > 1) return `${ctrlKey || metaKey || altKey ? "Other+" : ""}${shiftKey ? "Shift+" : ""}${key}`;
  if (!/[a-z0-9]/i.test(key)) return metaKey || (ctrlKey && !altKey) ? "" : key; // many layouts need Alt for a bracket
  return altKey ? "" : `${ctrlKey || metaKey ? `Ctrl+${shiftKey ? "Shift+" : ""}` : ""}${key.toLowerCase()}`;
}

document.addEventListener("keydown", (event) => {
  if (document.activeElement.matches("input")) {
    if (event.key === "Escape" || (event.key === "Enter" && !event.target.form)) event.target.blur();
    return;
  }
  const taken = event.target.matches("select") || (event.key === "Enter" && event.target.matches("button, a"));
  const [, , action, repeats] = bindingOf(nameOf(event)) ?? [];
  if (taken || !action || byId("keys").open) return;
  event.preventDefault();
  if (!event.repeat || (repeats && !isBusy())) action();
});

// After a click or a choice, the keys belong to the part again.
document.addEventListener("change", ({ target }) => target.matches("select") && target.blur());
document.addEventListener("click", ({ target, detail }) => detail && target.closest("button, a")?.blur());
byId("keys").addEventListener("click", () => byId("keys").close());

for (const button of document.querySelectorAll("button[data-key]")) {
  button.append(keyCap(button.dataset.key));
  // The second half of a double click on a verdict would fall on what comes next, unseen.
  button.addEventListener("click", ({ detail }) => (detail > 1 && "once" in button.dataset) || bindingOf(button.dataset.key)?.[2]());
}

function openPart() {
  for (const name of PARTS.keys()) byId(name).hidden = name !== opened();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = String(link.hash === `#${opened()}`);
  byId("label").classList.toggle("idle", !["drawings", "shapes"].includes(opened()));
  for (const dialog of document.querySelectorAll("main[hidden] dialog")) dialog.close();
  inTurn(PARTS.get(opened()).enter);
}

async function loadRun() {
  const { folder, labels } = await photos.reload();
  const chosen = Math.max(0, labels.indexOf(recalled("label")));
  byId("folder").textContent = folder;
  document.title = `${folder} · toonfit review`;
  byId("label").replaceChildren(...labels.map((label) => html("option", { value: label }, label)));
  Object.assign(byId("label"), { selectedIndex: chosen, hidden: labels.length < 2 });
}

addEventListener("hashchange", openPart);
byId("label").addEventListener("change", () => (remember("label", byId("label").value), openPart()));
document.addEventListener("relearned", () => (inTurn(loadRun), opened() === "relearn" || openPart()));
document.querySelector("nav").hidden = starting;
if (!starting) inTurn(loadRun);
openPart();
if (!starting) inTurn(relearn.resume);
