// Photos: the queue, the photo in hand, and what the person says of it.

import { address, atOnce, get, inTurn, post, save } from "./api.js";
import { Asking } from "./asking.js";
import { byId, counted, html, recalled, remember, shortened, toast } from "./dom.js";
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

const list = new PhotoList((image) => leave(() => show(image)));
const editor = new Editor(byId("photo-stage"), byId("tools"), {
  edit: change,
  named: (label) => run.named[label] ?? [],
  rendered,
});
const { stage, hand } = editor;
const measuring = new Asking(stage, "measuring");

/** Do something that ends the work on this photo, unless an edit is in hand. */
const leave = (task) => atOnce(() => (hand.requireFree(), inTurn(task)));

/** The decoded picture, or null if the photo cannot be read. */
function fetchPicture(image, side) {
  const picture = Object.assign(new Image(), { src: address("photo.jpg", { image, side }), alt: image });
  return picture.decode().then(() => picture, () => null);
}

function rendered() {
  byId("object-class").value = hand.label;
  byId("hide-point").hidden = !hand.mark;
  measuring.place();
  sharpen();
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
  sharpened = false;
  remember("image", image);
  list.select(image);
  stage.show(picture, next ? [next.result.width, next.result.height] : undefined);
  hand.turnTo(editable(next), object);
  view = next;
  stage.fit();
  describe();
  if (picture && run.clicks) post("photo/opened", image).catch(() => {}); // a click tells what is wrong
  const wanted = [image, ...Array.from({ length: AHEAD }, (_, step) => list.neighbour(step + 1))].filter(Boolean);
  pictures = new Map(wanted.map((name) => [name, pictures.get(name) ?? fetchPicture(name, SIDE)]));
}

/** A rejected photo's objects can still be mended. */
const editable = (shown) => (shown?.verdict === "rejected" ? shown.turned_down : (shown?.result.instances ?? []));

/** The server leaves out the objects that are as in the view that is shown. */
function completed({ replaces, ...next }) {
  if (!replaces) return next;
  const [start, stop] = replaces;
  return { ...next, result: { ...next.result, instances: view.result.instances.toSpliced(start, stop - start, ...next.result.instances) } };
}

/** Show a newer view of the same photo. The zoom and the edit in hand stay. */
function present(next) {
  view = next;
  hand.renew(editable(view), view.edited);
  describe();
}

function describe() {
  const { result, turned_down, verdict, candidates } = view ?? {};
  byId("photo-name").replaceChildren(shortened("span", result?.image ?? ""));
  byId("photo-facts").textContent = result ? factsOf(result) : "";
  byId("photo-notice").textContent = noticeOf(stage.picture);
  Object.assign(byId("verdict"), { textContent: verdict ?? "", className: `chip ${verdict ?? ""}` });
  editor.present(verdict, verdict === "absent" ? turned_down : [], candidates);
}

function factsOf({ instances, score, width, height }) {
  const objects = Object.entries(Object.groupBy(instances, ({ label }) => label));
  const listed = objects.map(([label, own]) => `${own.length} ${label}`).join(", ") || "no object";
  return `${listed} · score ${score.toFixed(2)} · ${width} × ${height}`;
}

function noticeOf(picture) {
  if (!view) return byId("filter").value === "open" && !byId("find").value ? (run.complete ? "Every photo is reviewed." : "Results will appear here.") : "No photo fits.";
  if (view.result.error) return `Unreadable: ${view.result.error}`;
  if (!picture) return "The photo can no longer be read. Has its folder moved?";
  if (view.outdated) return "Your earlier correction does not apply, as the photo or the model is another now.";
  if (view.verdict === "absent") return "This photo counts as background: nothing is in it. R rejects it instead, and U undoes.";
  if (view.verdict === "rejected") return "Relearning takes the dashed objects as mistakes. If only an outline is poor, mend it.";
  if (view.verdict) return "";
  if (view.candidates.length) return `${counted(view.candidates.length, "doubtful candidate")}, dotted. Click one to take it.`;
  return view.result.instances.length ? "" : `Nothing found. Press A if that is right, or ${run.clicks ? "S" : "N"} to outline it.`;
}

/** Save an edit. Its object is looked up only now, as relearning may have changed their order. */
async function send({ of, ...edit }) {
  const { image } = view.result;
  const object = of && hand.indexOf(of);
  try {
    if (object < 0) throw new Error("That object is no longer there.");
    present(completed(await save("photo", { image, seen: view.digest, edit: { ...edit, object } })));
  } catch (error) {
    present(error.status === 409 ? await get("photo", { image }) : { ...view, edited: null });
    throw error;
  } finally {
    list.update(image, view.verdict);
  }
}

/** Run a task in its turn, if the photo that is shown now is still shown then. */
function onThisPhoto(task) {
  const image = view?.result.image;
  return inTurn(() => view && view.result.image === image && task());
}

/** What an earlier click has added meanwhile, as in a double click, is not added again. */
function change(edit) {
  const { type, point, corner } = edit;
  if (type === "ruler") return measuring.ask(edit.ends[1], (text) => setScale(edit.ends, Number(text)));
  if (type === "take") return onThisPhoto(() => view.candidates.some(({ box }) => `${box}` === `${edit.box}`) && send(edit));
  if (type !== "click") return onThisPhoto(() => send(edit));
  if (!view) return;
  const saving = (drawn) => onThisPhoto(() => drawn.then(() => (!corner && editor.outlines.cover(point)) || send(edit)));
  return editor.outlines.preview(post("photo/preview", { image: view.result.image, point, corner }), saving);
}

function setScale(ends, length) {
  editor.cancel();
  editor.setTool("move");
  onThisPhoto(async () => {
    const scale = await save("scale", { image: view.result.image, bar: { ends, length } });
    toast(`A pixel of this photo is ${scale.toPrecision(4)} long. Export uses that.`);
  });
}

async function step(by) {
  if (list.neighbour(by) !== undefined) await show(list.neighbour(by));
}

function judge(verdict) {
  hand.requireFree();
  onThisPhoto(async () => {
    await send({ type: "judge", verdict });
    if (verdict && list.neighbour(1) === undefined) toast("That was the last in this list. Press 3 to relearn.");
    if (verdict) await step(1);
  });
}

/** What a step did to a photo, from its views before and after. */
function stepBetween(before, after) {
  if (after.verdict !== "corrected") return after.verdict ? `the verdict "${after.verdict}"` : "clearing the verdict";
  const [old, now] = [before, after].map(editable);
  const differ = (field) => now.some((one, at) => one !== old[at] && JSON.stringify(one[field]) !== JSON.stringify(old[at][field]));
  if (old.length !== now.length) return now.length > old.length ? "adding an object" : "removing an object";
  return differ("label") ? "the change of class" : differ("outline") ? "the change to an outline" : "the change to a landmark";
}

async function undo(which) {
  const { image, view: sent } = await save(`photo/${which}`, { shown: view && { image: view.result.image, seen: view.digest } });
  const restored = sent && completed(sent);
  const did = which === "undo" ? "Undid" : "Redid";
  if (!restored) return toast(image ? `${did} a change to ${image}, which is not in this run.` : `Nothing to ${which}.`);
  const here = image === view?.result.image;
  const [earlier, shown] = [list.verdictOf(image), view];
  const verdict = which === "undo" ? earlier : restored.verdict;
  const views = which === "undo" ? [restored, shown] : [shown, restored];
  const what = here || verdict !== "corrected" ? stepBetween(...(here ? views : [null, { verdict }])) : "a correction";
  toast(`${did} ${what} on ${image}.`);
  list.update(image, restored.verdict);
  if (here) present(restored);
  else await show(image);
}

function zoomToObject() {
  if (!hand.chosen) return;
  const [x, y, width, height] = hand.chosen.box;
  stage.fit([x - 0.08 * width, y - 0.08 * height, 1.16 * width, 1.16 * height]);
}

function refilter() {
  inTurn(() => (list.filter(), hand.isDrawing || show(list.shown[0]?.image)));
}

/** Read the run again, as after relearning. A photo that the person is working on stays, with all that is in hand. */
export async function reload() {
  run = await get("photos");
  list.load(run);
  byId("object-class").replaceChildren(...run.labels.map((label) => html("option", { value: label }, label)));
  byId("object-class").hidden = run.labels.length < 2;
  for (const button of document.querySelectorAll("[data-clicks]")) button.hidden = !run.clicks;
  if (!run.labels.includes(hand.label)) hand.label = run.labels.find((label) => label === recalled("label")) ?? run.labels[0];
  const image = view?.result.image ?? recalled("image");
  const wanted = (!view || !byId("photos").hidden || hand.isDrawing) && image;
  const kept = wanted && (await get("photo", { image }).catch(() => null));
  if (kept && view) (list.select(image), present(kept));
  else await show(kept ? image : list.shown[0]?.image);
  byId("unfinished").textContent = run.complete ? "" : `The run has not finished. It has ${counted(run.total, "photo")} so far.`;
  return run;
}

/** The unreviewed photos in which something was found, the least certain first. */
export const waiting = () => list.rows.filter(({ verdict, objects }) => objects && !verdict);

export function open(image, object) {
  location.hash = "photos";
  leave(() => show(image, object));
}

byId("filter").addEventListener("change", refilter);
byId("find").addEventListener("input", refilter);
byId("object-class").addEventListener("change", ({ target: { value: label } }) => {
  if (hand.labelsNext) hand.label = label;
  else change({ type: "label", of: hand.chosen, label });
});

const later = (task, ...values) => () => inTurn(() => task(...values));
const now = (task, ...values) => () => atOnce(() => task(...values));
const away = (task, ...values) => () => leave(() => task(...values));
const tool = (name) => now(() => editor.setTool(name));
const nudge = (across, down) => later(() => editor.nudged(across, down) && send(editor.nudged(across, down)));
const remove = () => onThisPhoto(() => hand.chosen && send({ type: "remove", of: hand.chosen }));
const hide = () => (byId("hide").ariaPressed = String(stage.element.classList.toggle("bare")));
const NUDGE = "Nudge that landmark";

export const keys = () => [
  [["a"], "Accept, and go on", now(judge, "accepted")],
  [["r"], "Reject: what is outlined is not the thing", now(judge, "rejected")],
  [["x"], "Absent: the thing is not there", now(judge, "absent")],
  [["c"], "Clear the verdict, and leave the photo to the model", now(judge, null)],
  [["u", "Ctrl+z"], "Undo", () => (hand.isDrawing ? editor.cancel() : away(undo, "undo")())],
  [["y", "Ctrl+y", "Ctrl+Shift+z"], "Redo", away(undo, "redo")],
  [["ArrowRight", "ArrowDown", "j"], "Next photo", away(step, 1), "repeats"],
  [["ArrowLeft", "ArrowUp", "k"], "Previous photo", away(step, -1), "repeats"],
  [["/"], "Find a photo by name", () => byId("find").select()],
  [["v"], "Move landmarks and the outline", tool("move")],
  ...(run.clicks ? [[["s"], "Outline an object with a click", tool("click")], [["m"], "Mend the outline with clicks", tool("mend")]] : []),
  [["p"], "Place the named points in turn", tool("points")],
  [["b"], "Add a loop to the outline", tool("add")],
  [["e"], "Cut a loop from the outline", tool("cut")],
  [["o"], "Redraw the outline", tool("redraw")],
  [["n"], "Trace a new object", tool("new")],
  [["t"], "Set the scale with two clicks on a ruler", tool("ruler")],
  [["Enter"], "Close a loop of clicked corners", () => editor.closeLoop()],
  [["Escape"], "Drop the loop, or put the tool down", () => editor.cancel()],
  [["Delete", "Backspace"], "Remove the object, or the last corner", () => (hand.isDrawing ? editor.dropCorner() : remove())],
  [["."], "Next object", later(() => editor.chooseObject(hand.object + 1))],
  [["]"], "Next landmark", () => editor.chooseLandmark(1), "repeats"],
  [["["], "Previous landmark", () => editor.chooseLandmark(-1), "repeats"],
  [["i"], "Mark that landmark hidden, or seen again", () => editor.toggleHidden()],
  [["Shift+ArrowLeft"], NUDGE, nudge(-1, 0), "repeats"],
  [["Shift+ArrowRight"], NUDGE, nudge(1, 0), "repeats"],
  [["Shift+ArrowUp"], NUDGE, nudge(0, -1), "repeats"],
  [["Shift+ArrowDown"], NUDGE, nudge(0, 1), "repeats"],
  [["f"], "Zoom to the object", later(zoomToObject)],
  ...zoomKeys(stage),
  [["h"], "Hide or show the outlines", hide],
];

export const enter = () => {};
