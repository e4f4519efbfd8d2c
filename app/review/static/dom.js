// Building elements. Text is always set as text, never parsed as markup.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** An element for a name. A long one loses its start, since the end tells names apart. */
export const shortened = (tag, name) => html(tag, { class: "shortened", title: name }, html("bdi", {}, name));

/** What a reload must keep lives in the address. */
export const recalled = (key) => new URLSearchParams(location.search).get(key);

export function remember(key, value) {
  const url = new URL(location);
  if (value) url.searchParams.set(key, value);
  else url.searchParams.delete(key);
  history.replaceState(null, "", url);
}

export const classes = (flags) => Object.keys(flags).filter((name) => flags[name]).join(" ");

export const ringsPath = (rings) => rings.map((ring) => `M${ring.join("L")}Z`).join("");

// The repeated first point makes a stroke of one point a dot.
export const strokesPath = (strokes) => strokes.map((stroke) => `M${stroke[0]}L${stroke.join("L")}`).join("");

// As on the thumbnails: each landmark has its own colour, the same on every photo.
export const landmarkColour = (place, count) => `hsl(${(306 * place) / count} 100% 57%)`;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);

let toastTimer;

export function toast(message, failed = false) {
  Object.assign(byId("toast"), { textContent: message, className: failed ? "rejected" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), failed ? 8000 : 4000);
}
