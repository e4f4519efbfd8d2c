// Crops: the objects of several unreviewed photos in a grid, to confirm or reject together.

import { address, get, inTurn, save } from "./api.js";
import { byId, classes, counted, html, ringsPath, shortened, svg, toast } from "./dom.js";
import * as photos from "./photos.js";

const FULL = 24; // crops, after which no further photo is added to the grid
const MARGIN = 0.12; // round an object, as a share of its size
const TILE = 256; // pixels of the photo's picture that a crop should span

let batch = []; // each photo's view, with the indices of the crops that are marked wrong

/** A photo's doubtful candidates follow its objects. They are marked wrong until a click takes them. */
const cropsOf = ({ result, candidates }) => [...result.instances, ...candidates];

const doubtsOf = ({ result, candidates }) => new Set(candidates.map((_, at) => result.instances.length + at));

function tilesOf({ view, wrong }) {
  const { image, width, height, instances } = view.result;
  const smallest = cropsOf(view).reduce((least, { box }) => Math.min(least, Math.max(box[2], box[3], 1)), Infinity);
  const href = address("photo.jpg", { image, side: Math.ceil((TILE * Math.max(width, height)) / smallest) });
  return cropsOf(view).map(({ box: [x, y, across, down], outline, label }, index) => {
    const [margin, doubtful] = [MARGIN * Math.max(across, down), index >= instances.length];
    const viewBox = [x - margin, y - margin, across + 2 * margin, down + 2 * margin].join(" ");
    const picture = svg("svg", { viewBox }, svg("image", { href, width, height }), svg("path", { class: "outline", d: ringsPath(outline) }));
    const onclick = ({ currentTarget }) => {
      if (!wrong.delete(index)) wrong.add(index);
      currentTarget.ariaPressed = String(wrong.has(index));
    };
    const attributes = { title: image, class: classes({ doubtful }), "aria-pressed": String(wrong.has(index)), onclick };
    return html("button", attributes, picture, html("span", {}, shortened("b", image), html("small", {}, doubtful ? `${label}?` : label)));
  });
}

function verdictOn({ result: { instances }, candidates }, wrong) {
  const taken = candidates.filter((_, at) => !wrong.has(instances.length + at)).map(({ label, box }) => ({ type: "take", label, box }));
  return { type: "objects", wrong: [...wrong].filter((index) => index < instances.length), taken };
}

export async function enter() {
  const marked = new Map(batch.map(({ view, wrong }) => [view.digest, wrong]));
  const next = [];
  let count = 0;
  for (const { image } of photos.waiting()) {
    if (count >= FULL) break;
    const view = await get("photo", { image });
    if (view.verdict) continue; // it is a copy of a photo that was just judged
    next.push({ view, wrong: marked.get(view.digest) ?? doubtsOf(view) });
    count += cropsOf(view).length;
  }
  batch = next;
  byId("crop-grid").replaceChildren(...batch.flatMap(tilesOf));
  const doubts = batch.some(({ view }) => view.candidates.length) ? " The faint ones are doubtful: click those that are right." : "";
  byId("confirm-crops").disabled = !count;
  byId("crops-summary").textContent = count
    ? `${counted(count, "crop")} of ${counted(batch.length, "photo")}. Click those that are not the thing, and confirm the rest.${doubts}`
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
        await save("photo", { image, seen: view.digest, edit: verdictOn(view, wrong) });
      }
      toast(`Saved ${counted(seen.length, "photo")}.`);
    } finally {
      await photos.reload();
      await enter();
    }
  });
}

export const keys = () => [[["a"], "Confirm all but those marked wrong", confirm]];
