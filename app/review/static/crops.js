// Crops: the objects of several unreviewed photos in a grid, to confirm or reject together.

import { address, get, inTurn, save } from "./api.js";
import { byId, counted, html, ringsPath, shortened, svg, toast } from "./dom.js";
import * as photos from "./photos.js";

const FULL = 24; // crops, after which no further photo is added to the grid
const MARGIN = 0.12; // round an object, as a share of its size
const TILE = 256; // pixels of the photo's picture that a crop should span

let batch = []; // each photo's view, with the indices of the objects that are marked wrong

function tilesOf({ view: { result }, wrong }) {
  const { image, width, height, instances } = result;
  const smallest = Math.min(...instances.map(({ box }) => Math.max(box[2], box[3], 1)));
  const href = address("photo.jpg", { image, side: Math.ceil((TILE * Math.max(width, height)) / smallest) });
  return instances.map(({ box: [x, y, across, down], outline, label }, index) => {
    const margin = MARGIN * Math.max(across, down);
    const viewBox = [x - margin, y - margin, across + 2 * margin, down + 2 * margin].join(" ");
    const picture = svg("svg", { viewBox }, svg("image", { href, width, height }), svg("path", { class: "outline", d: ringsPath(outline) }));
    const onclick = ({ currentTarget }) => {
      if (!wrong.delete(index)) wrong.add(index);
      currentTarget.ariaPressed = String(wrong.has(index));
    };
    return html("button", { title: image, "aria-pressed": String(wrong.has(index)), onclick }, picture, html("span", {}, shortened("b", image), html("small", {}, label)));
  });
}

export async function enter() {
  const marked = new Map(batch.map(({ view, wrong }) => [view.digest, wrong]));
  const next = [];
  let count = 0;
  for (const { image } of photos.waiting()) {
    if (count >= FULL) break;
    const view = await get("photo", { image });
    if (view.verdict) continue; // it is a copy of a photo that was just judged
    next.push({ view, wrong: marked.get(view.digest) ?? new Set() });
    count += view.result.instances.length;
  }
  batch = next;
  byId("crop-grid").replaceChildren(...batch.flatMap(tilesOf));
  byId("confirm-crops").disabled = !count;
  byId("crops-summary").textContent = count
    ? `${counted(count, "object")} in ${counted(batch.length, "photo")}. Click the wrong ones, and confirm the rest. Missed objects do not show here.`
    : "No unreviewed photo has an object.";
}

function confirm() {
  const seen = batch;
  inTurn(async () => {
    if (seen !== batch || !seen.length) return; // a second press, on a grid that is gone
    const copies = new Set();
    try {
      for (const { view, wrong } of seen) {
        const { image, content } = view.result;
        if (content && copies.has(content)) continue;
        copies.add(content);
        await save("photo", { image, seen: view.digest, edit: { type: "objects", wrong: [...wrong] } });
      }
      toast(`Saved ${counted(seen.length, "photo")}.`);
    } finally {
      await photos.reload();
      await enter();
    }
  });
}

export const keys = () => [[["a"], "Confirm all but those marked wrong", confirm]];
