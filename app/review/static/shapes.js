// Shapes: the mean, its main modes, and a scatter plot whose points open their photos.

import { address, get } from "./api.js";
import { byId, clamp, counted, distance, html, landmarkColour, ringsPath, svg } from "./dom.js";
import * as photos from "./photos.js";

const DEVIATIONS = 2; // how far each mode is shown
const ODD = 4; // standard deviations beyond which a point is marked, so that it shows in a crowd
const PICK = 14; // pixels from a point within which the pointer is on it
const EDGE = { left: 48, right: 12, top: 10, bottom: 42 };

const canvas = byId("scatter");
let shapes = null;
let dots = []; // each object's place on the canvas
let picked = null;
let order = []; // the objects' keys, from the oddest
let stepped = null; // the key that stepping has reached, which outlasts a visit to the photo

const moved = (mode, amount) => shapes.mean.map(([x, y], at) => [x + amount * mode[at][0], y + amount * mode[at][1]]);

const contour = (points, kind) => svg("path", { class: kind, d: ringsPath([points.filter((_, at) => shapes.on_contour[at])]) });

function presentCards() {
  const { mean, modes, shares, names, named, objects } = shapes;
  const all = [mean, ...modes.flatMap((mode) => [moved(mode, DEVIATIONS), moved(mode, -DEVIATIONS)])].flat();
  const [across, down] = [0, 1].map((axis) => 1.08 * Math.max(...all.map((point) => Math.abs(point[axis]))));
  const card = (title, remark, ...parts) => {
    const picture = svg("svg", { viewBox: `${-across} ${-down} ${2 * across} ${2 * down}` }, contour(mean, "mean"), parts.flat());
    return html("figure", { class: "card" }, html("h3", {}, title), html("small", {}, remark), picture);
  };
  const dot = ([cx, cy], at) => {
    const r = Math.max(across, down) / (named[at] ? 22 : 42);
    return svg("circle", { cx, cy, r, class: "landmark", fill: landmarkColour(at, mean.length) }, svg("title", {}, names[at]));
  };
  const modeCard = (mode, at) => {
    const ends = [contour(moved(mode, -DEVIATIONS), "less"), contour(moved(mode, DEVIATIONS), "more")];
    const remark = [`${Math.round(100 * shares[at])}% of variance · `, html("b", { class: "less" }, `−${DEVIATIONS}`), " ", html("b", { class: "more" }, `+${DEVIATIONS}`), " SD"];
    return card(`Mode ${at + 1}`, remark, ends);
  };
  byId("shape-cards").replaceChildren(card("Mean shape", `of ${counted(objects.length, "object")}`, mean.map(dot)), ...modes.map(modeCard));
}

function plot() {
  const { clientWidth: width, clientHeight: height } = canvas;
  if (!shapes || !width) return;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const axes = [Number(byId("across").value), Number(byId("up").value)];
  const values = shapes.objects.map(([, , scores]) => axes.map((axis) => scores[axis] ?? 0));
  const limits = [0, 1].map((axis) => 1.08 * values.reduce((most, pair) => Math.max(most, Math.abs(pair[axis])), 2));
  const x = (value) => EDGE.left + ((width - EDGE.left - EDGE.right) * (1 + value / limits[0])) / 2;
  const y = (value) => EDGE.top + ((height - EDGE.top - EDGE.bottom) * (1 - value / limits[1])) / 2;
  dots = values.map(([first, second]) => [x(first), y(second)]);

  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  limits.forEach((limit, axis) => {
    const gap = Math.ceil(limit / 5);
    for (let tick = -gap * Math.floor(limit / gap); tick <= limit; tick += gap) {
      pen.fillStyle = tick ? "#262a33" : "#4a5060";
      if (axis) pen.fillRect(EDGE.left, y(tick), width - EDGE.left - EDGE.right, 1);
      else pen.fillRect(x(tick), EDGE.top, 1, height - EDGE.top - EDGE.bottom);
      pen.fillStyle = "#9aa2b1";
      pen.fillText(tick, ...(axis ? [EDGE.left - 14, y(tick)] : [x(tick), height - EDGE.bottom + 13]));
    }
  });
  pen.fillText(`Mode ${axes[0] + 1}, in standard deviations`, x(0), height - 8);
  pen.rotate(-Math.PI / 2);
  pen.fillText(`Mode ${axes[1] + 1}`, -y(0), 8);
  pen.rotate(Math.PI / 2);
  const radius = clamp(60 / Math.sqrt(dots.length), 1.8, 6);
  dots.forEach((dot, place) => {
    const odd = Math.hypot(...values[place]) > ODD;
    pen.fillStyle = odd ? "#ff8787" : `rgb(255 212 59 / ${dots.length > 1000 ? 0.45 : 0.8})`;
    pen.beginPath();
    pen.arc(...dot, odd ? Math.max(radius, 4) : radius, 0, 2 * Math.PI);
    pen.fill();
  });
}

function pick(place) {
  const peek = byId("peek");
  if (place === picked) return;
  picked = place;
  peek.hidden = byId("ring").hidden = place === null;
  canvas.style.cursor = place === null ? "" : "pointer";
  if (place === null) return;
  const [[image], [x, y]] = [shapes.objects[place], dots[place]];
  peek.replaceChildren(html("img", { src: address("thumbnail.jpg", { image }), alt: "" }), html("figcaption", {}, image, html("small", {}, `Procrustes distance ${shapes.distances[place].toFixed(3)}`)));
  Object.assign(byId("ring").style, { left: `${x}px`, top: `${y}px` });
  peek.style.left = `${x > canvas.clientWidth / 2 ? x - peek.offsetWidth - PICK : x + PICK}px`;
  peek.style.top = `${clamp(y - peek.offsetHeight / 2, 0, canvas.clientHeight - peek.offsetHeight)}px`;
}

function pickAt({ offsetX, offsetY }) {
  const away = dots.map((dot) => distance(dot, [offsetX, offsetY]));
  const nearest = away.reduce((best, far, place) => (far < away[best] ? place : best), 0);
  pick(away[nearest] < PICK ? nearest : null);
}

const keyOf = (place) => JSON.stringify([byId("label").value, ...shapes.objects[place].slice(0, 2)]);

const placeOf = (key) => shapes.objects.findIndex((_, place) => keyOf(place) === key);

/** Step through the objects from the oddest shape, which is the likeliest mistake. */
function pickNext(step) {
  if (!shapes?.modes.length) return;
  const present = new Set(shapes.objects.map((_, place) => keyOf(place)));
  const at = order.indexOf(stepped);
  const onward = step > 0 ? order.slice(at + 1) : order.slice(0, Math.max(at, 0)).reverse();
  stepped = onward.find((key) => present.has(key)) ?? stepped;
  if (placeOf(stepped) >= 0) pick(placeOf(stepped));
}

document.addEventListener("relearned", () => (order = []));

const openPicked = () => picked !== null && photos.open(...shapes.objects[picked].slice(0, 2));

export async function enter() {
  const label = byId("label").value;
  shapes = await get("shapes", { label });
  // A correction changes a shape's distance. The list keeps its order, so that stepping on skips nothing.
  const known = new Set(order);
  const ranked = [...shapes.distances.keys()].sort((one, other) => shapes.distances[other] - shapes.distances[one]).map(keyOf);
  order = ranked.some((key) => !known.has(key)) ? ranked : order;
  const { objects, modes, sampled } = shapes;
  pick(null);
  byId("no-shapes").hidden = modes.length > 0;
  byId("no-shapes").textContent = `The photos show ${counted(objects.length, "object")} of ${label}. Modes need at least two of different shapes.`;
  byId("scatter-card").hidden = !modes.length;
  byId("shape-cards").hidden = !objects.length;
  if (objects.length) presentCards();
  ["across", "up"].forEach((id, usual) => {
    const chosen = byId(id).selectedIndex < 0 || byId(id).length !== modes.length ? usual : byId(id).selectedIndex;
    byId(id).replaceChildren(...modes.map((_, value) => html("option", { value }, `Mode ${value + 1}`)));
    byId(id).selectedIndex = Math.min(chosen, modes.length - 1);
  });
  byId("scatter-summary").textContent = `${sampled ? "A sample of the photos. " : ""}Click a point to open its photo. → steps through them from the oddest, by Procrustes distance.`;
  plot();
  if (modes.length && placeOf(stepped) >= 0) pick(placeOf(stepped));
}

new ResizeObserver(plot).observe(canvas);
for (const id of ["across", "up"]) byId(id).addEventListener("change", plot);
canvas.addEventListener("pointermove", pickAt);
canvas.addEventListener("pointerleave", () => pick(null));
canvas.addEventListener("click", (event) => (pickAt(event), openPicked()));

export const keys = () => [
  [["ArrowRight", "j"], "Next object, from the oddest", () => pickNext(1), "repeats"],
  [["ArrowLeft", "k"], "Previous object", () => pickNext(-1), "repeats"],
  [["Enter"], "Open its photo", openPicked],
];
