// Photos: the queue, the photo in hand, and what the person says of it.

import { address, get, inTurn, save } from "./api.js";
import { byId, counted, toast } from "./dom.js";
import { Editor } from "./editor.js";
import { PhotoList } from "./photo-list.js";
import { zoomKeys } from "./stage.js";

const SIDE = 1600; // of the picture that is shown first
const SHARP_SIDE = 4096; // and of the one that zooming in brings
const AHEAD = 2; // photos that are fetched before they are asked for

let run = { named: {} };
let view = null;
let sharpened = false;
let pictures = new Map();

const list = new PhotoList((image) => inTurn(() => show(image)));
const editor = new Editor({ edit: change, named: (label) => run.named[label] ?? [], rendered: sharpen });
const { stage } = editor;

/** The decoded picture, or null if the photo cannot be read. */
function fetchPicture(image, side) {
  const picture = Object.assign(new Image(), { src: address("photo.jpg", { image, side }), alt: image });
  return picture.decode().then(() => picture, () => null);
}

async function sharpen() {
  if (!view || sharpened) return;
  const { image, width, height } = view.result;
  const longest = Math.max(width, height);
  if (longest <= SIDE || longest * stage.zoom * devicePixelRatio < 1.3 * SIDE) return;
  sharpened = true;
  const picture = await fetchPicture(image, SHARP_SIDE);
  if (picture && view?.result.image === image) stage.show(picture);
}

async function show(image, object = 0) {
  let [picture, next] = [null, null];
  if (image !== undefined) {
    pictures.set(image, pictures.get(image) ?? fetchPicture(image, SIDE));
    [picture, next] = await Promise.all([pictures.get(image), get("photo", { image })]);
  }
  [view, sharpened] = [null, false];
  list.select(image);
  stage.show(picture, next ? [next.result.width, next.result.height] : undefined);
  editor.setTool("move");
  stage.fit();
  present(next, picture);
  editor.chooseObject(object);
  const wanted = [image, ...Array.from({ length: AHEAD }, (_, step) => list.neighbour(step + 1))].filter(Boolean);
  pictures = new Map(wanted.map((name) => [name, pictures.get(name) ?? fetchPicture(name, SIDE)]));
}

function present(next, picture = true) {
  view = next;
  const { result, found = [], verdict } = view ?? {};
  editor.instances = structuredClone(result?.instances ?? []); // a drag changes them before it is saved
  editor.ghosts = verdict === "rejected" || verdict === "absent" ? found : [];
  editor.corrected = verdict === "corrected";
  editor.object = Math.max(0, Math.min(editor.object, editor.instances.length - 1));
  byId("photo-name").textContent = result?.image ?? "";
  byId("photo-facts").textContent = result ? factsOf(result) : "";
  byId("photo-notice").textContent = noticeOf(picture);
  Object.assign(byId("verdict"), { textContent: verdict ?? "", className: `chip ${verdict ?? ""}` });
  stage.render();
}

function factsOf({ instances, score, width, height }) {
  const objects = Object.entries(Object.groupBy(instances, ({ label }) => label));
  const listed = objects.map(([label, own]) => `${own.length} ${label}`).join(", ") || "no object";
  return `${listed} · score ${score.toFixed(2)} · ${width} × ${height}`;
}

function noticeOf(picture) {
  if (!view) return byId("filter").value === "open" && !byId("find").value ? "Every photo is reviewed." : "No photo fits.";
  if (view.result.error) return `Unreadable: ${view.result.error}`;
  if (!picture) return "The photo can no longer be read. Has its folder moved?";
  if (view.outdated) return "Your earlier correction does not apply, as the photo or the model is another now.";
  return view.verdict || view.result.instances.length ? "" : "Nothing found. Press A if that is right, or N to outline it.";
}

async function send(edit) {
  const { image } = view.result;
  try {
    present(await save("photo", { image, seen: view.digest, edit }));
  } catch (error) {
    present(error.status === 409 ? await get("photo", { image }) : view);
    throw error;
  } finally {
    list.update(image, view.verdict);
  }
}

/** A gesture is on the photo that was shown while it was made. */
function change(edit) {
  const image = view?.result.image;
  return inTurn(async () => {
    if (!view || view.result.image !== image) return;
    await send(edit.type === "add" ? { ...edit, label: byId("label").value } : edit);
    if (edit.type === "add") editor.chooseObject(editor.instances.length - 1);
  });
}

async function step(by) {
  if (list.neighbour(by) !== undefined) await show(list.neighbour(by));
}

async function judge(verdict) {
  if (!view) return;
  await send({ type: "judge", verdict });
  if (verdict && list.neighbour(1) === undefined) toast("That was the last in this list. Press 3 to relearn.");
  if (verdict) await step(1);
}

async function undo() {
  const { image, view: restored } = await save("photo/undo");
  if (!restored) return toast(image ? `Took back a change to ${image}, which is not in this run.` : "Nothing to undo.");
  list.update(image, restored.verdict);
  if (image === view?.result.image) present(restored);
  else await show(image);
}

function zoomToObject() {
  if (!editor.chosen) return;
  const [x, y, width, height] = editor.chosen.box;
  stage.fit([x - 0.08 * width, y - 0.08 * height, 1.16 * width, 1.16 * height]);
}

function refilter() {
  inTurn(() => (list.filter(), show(list.shown[0]?.image)));
}

/** Read the run again, as after relearning. A photo that the person is looking at stays. */
export async function reload() {
  run = await get("photos");
  pictures.clear();
  list.load(run);
  await show(view && !byId("photos").hidden ? view.result.image : list.shown[0]?.image);
  if (!run.complete) toast(`This run has not finished. It has ${counted(run.total, "photo")} so far.`);
  return run;
}

export function open(image, object) {
  location.hash = "photos";
  inTurn(() => show(image, object));
}

byId("filter").addEventListener("change", refilter);
byId("find").addEventListener("input", refilter);

const later = (task, ...values) => () => inTurn(() => task(...values));
const tool = (name) => later(() => editor.setTool(name));
const nudge = (across, down) => later(() => editor.nudged(across, down) && send(editor.nudged(across, down)));
const remove = later(() => editor.chosen && send({ type: "remove", object: editor.object }));
const hide = () => (byId("hide").ariaPressed = String(stage.element.classList.toggle("bare")));
const NUDGE = "Nudge that landmark";

export const keys = () => [
  [["a"], "Accept, and go on", later(judge, "accepted")],
  [["r"], "Reject: the result is wrong", later(judge, "rejected")],
  [["x"], "Absent: the thing is not there", later(judge, "absent")],
  [["c"], "Clear the verdict, and leave the photo to the model", later(judge, null)],
  [["u", "Ctrl+z"], "Undo", () => (editor.isDrawing ? editor.setTool(editor.tool) : inTurn(undo))],
  [["ArrowRight", "ArrowDown", "j"], "Next photo", later(step, 1), "repeats"],
  [["ArrowLeft", "ArrowUp", "k"], "Previous photo", later(step, -1), "repeats"],
  [["/"], "Find a photo by name", () => byId("find").select()],
  [["v", "Escape"], "Move landmarks and the outline", tool("move")],
  [["b"], "Add a loop to the outline", tool("add")],
  [["e"], "Cut a loop from the outline", tool("cut")],
  [["o"], "Redraw the outline", tool("redraw")],
  [["n"], "Outline a new object", tool("new")],
  [["Enter"], "Close a loop of clicked corners", () => editor.closeLoop()],
  [["Delete", "Backspace"], "Remove the object, or the last corner", () => (editor.isDrawing ? editor.dropCorner() : remove())],
  [["."], "Next object", later(() => editor.chooseObject(editor.object + 1))],
  [["]"], "Next landmark", later(() => editor.chooseLandmark(1)), "repeats"],
  [["["], "Previous landmark", later(() => editor.chooseLandmark(-1)), "repeats"],
  [["Shift+ArrowLeft"], NUDGE, nudge(-1, 0), "repeats"],
  [["Shift+ArrowRight"], NUDGE, nudge(1, 0), "repeats"],
  [["Shift+ArrowUp"], NUDGE, nudge(0, -1), "repeats"],
  [["Shift+ArrowDown"], NUDGE, nudge(0, 1), "repeats"],
  [["f"], "Zoom to the object", later(zoomToObject)],
  ...zoomKeys(stage),
  [["h"], "Hide or show the outlines", hide],
];

export const enter = () => {};
