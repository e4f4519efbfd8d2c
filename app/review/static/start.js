// Start: marking examples on photos of which nothing is known yet, and the first learning.

import { address, atOnce, get, inTurn, post, put, save } from "./api.js";
import { Asking } from "./asking.js";
import { byId, counted, html, recalled, remember, shortened, toast } from "./dom.js";
import { Editor } from "./editor.js";
import { POLL, showProgress } from "./relearn.js";
import { zoomKeys } from "./stage.js";

const THUMBNAIL = 160; // pixels

let project = { offered: [], examples: [], points: [] };
let photo = null;
let learning = false;

const editor = new Editor(byId("start-stage"), byId("start-tools"), { edit, named: () => project.points, rendered: () => naming.place() });
const { stage, hand } = editor;
const naming = new Asking(stage, "start-naming");

const leave = (task) => atOnce(() => (hand.requireFree(), inTurn(task)));

function entryOf(image) {
  const picture = html("img", { src: address("start/photo.jpg", { image, side: THUMBNAIL }), alt: "", loading: "lazy", fetchpriority: "low" });
  const text = html("div", { class: "grow" }, shortened("b", image), html("span", { class: "chip corrected" }));
  return html("div", { class: "entry", role: "option", title: image, onclick: () => leave(() => show(image)) }, picture, text);
}

function chipOf(name) {
  const onclick = () => inTurn(async () => (await save("start/drawing/remove", name), describe()));
  return html("span", { class: "chip" }, name, html("button", { "aria-label": `Remove ${name}`, onclick }, "×"));
}

async function describe() {
  project = (await get("start")) ?? project;
  const { examples, drawings, points, offered, photos } = project;
  for (const entry of byId("start-list").children) {
    entry.ariaSelected = String(entry.title === photo?.image);
    entry.querySelector(".chip").textContent = examples.includes(entry.title) ? "example" : "";
  }
  const listed = offered.length < photos ? ` ${offered.length} are listed.` : "";
  byId("start-tally").textContent = `${counted(examples.length, "example")} among ${counted(photos, "photo")}.${listed}`;
  byId("dropped").replaceChildren(...drawings.map(chipOf));
  byId("start-names").replaceChildren(...points.map((value) => html("option", { value })));
  byId("start-notice").textContent = !photo ? "" : !hand.chosen ? "Outline one object on this photo." : missing().length ? `Still to place: ${missing().join(", ")}.` : "";
  editor.present("corrected");
}

const missing = () => project.points.filter((name) => !hand.chosen.landmarks.some((mark) => mark.name === name));

const outlining = () => (project.clicks ? "click" : "new");

async function show(image) {
  const picture = Object.assign(new Image(), { src: address("start/photo.jpg", { image }), alt: image });
  const next = await Promise.all([get("start/photo", { image }), picture.decode().catch(() => {})]).then(([result]) => result, (error) => toast(error.message, true));
  photo = next ?? { image, width: 1, height: 1, instances: [] }; // one that is unreadable can be stepped past
  remember("image", image);
  naming.stop();
  stage.show(next && picture, [photo.width, photo.height]);
  hand.turnTo(photo.instances, 0);
  hand.take(hand.chosen ? "name" : outlining());
  stage.fit();
  await describe();
  byId("start-list").querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
}

function edit({ of, ...change }) {
  const { image } = photo;
  if (change.type === "name") return of ? askName(change.point) : toast("Outline the object first.", true);
  const saving = (drawn) => inTurn(async () => image === photo.image && (await drawn, send(change)));
  if (change.type === "click") editor.outlines.preview(post("start/preview", { image, point: change.point, corner: change.corner }), saving);
  else saving();
}

async function send(change) {
  try {
    photo = await save("start/photo", { image: photo.image, edit: { ...change, object: 0, label: "" } });
  } finally {
    hand.renew(photo.instances);
    await describe();
  }
}

function askName([x, y]) {
  inTurn(() => naming.ask([x, y], (name) => edit({ type: "landmark", name, x, y }), missing()[0]));
}

function remove() {
  if (hand.isDrawing) editor.dropCorner();
  else if (hand.mark) edit({ type: "landmark", ...hand.mark, hidden: true });
  else if (hand.chosen) edit({ type: "remove" });
}

async function undo(which) {
  const image = await save(`start/${which}`);
  toast(image ? `${which === "undo" ? "Undid" : "Redid"} a change to ${image}.` : `Nothing to ${which}.`);
  if (image) await show(image);
}

function addDrawings(files) {
  for (const file of [...files]) inTurn(async () => (await put("start/drawing", { name: file.name }, file), describe()));
}

/** Follow the learning until there are results to review. */
async function watch(status) {
  learning = true;
  document.body.classList.add("learning");
  for (; status.state === "running" && (await get("start")); status = await get("relearn")) {
    showProgress(status, byId("start-progress"), byId("start-stage-name"));
    await new Promise((resolve) => setTimeout(resolve, POLL));
  }
  if (!(await get("start"))) return (remember("image", null), location.reload());
  learning = false;
  document.body.classList.remove("learning");
  byId("start-outcome").textContent = status.state === "stopped" ? "Stopped. Your examples are kept." : status.error;
}

const follow = (status) => void watch(status).catch((error) => toast(error.message, true));

async function learn() {
  const name = byId("class-name").value.trim();
  if (!name) return (byId("class-name").focus(), toast("Say what the thing is called first.", true));
  byId("start-outcome").textContent = "";
  follow(await post("start/learn", name));
}

export async function enter() {
  project = await get("start");
  byId("folder").textContent = project.folder;
  byId("class-name").value = recalled("label") ?? "";
  for (const button of document.querySelectorAll("[data-clicks]")) button.hidden = !project.clicks;
  byId("start-list").replaceChildren(...project.offered.map(entryOf));
  await show(project.offered.find((image) => image === recalled("image")) ?? project.offered[0]);
  follow(await get("relearn"));
}

byId("class-name").addEventListener("input", ({ target }) => remember("label", target.value));
byId("drawing-files").addEventListener("change", ({ target }) => (addDrawings(target.files), (target.value = ""), target.blur()));
byId("start").addEventListener("dragover", (event) => event.preventDefault());
byId("start").addEventListener("drop", (event) => (event.preventDefault(), addDrawings(event.dataTransfer.files)));

const tool = (name) => () => atOnce(() => editor.setTool(name));
const step = (by) => () => leave(() => show(project.offered.at((project.offered.indexOf(photo.image) + by) % project.offered.length)));

export const keys = () =>
  learning
    ? [[["Escape"], "Stop learning", () => inTurn(() => post("relearn/stop"))]]
    : [
        ...(project.clicks ? [[["s"], "Outline the object with a click", tool("click")], [["m"], "Mend the outline with clicks", tool("mend")]] : []),
        [["n"], "Trace the object", tool("new")],
        [["b"], "Add a loop to the outline", tool("add")],
        [["e"], "Cut a loop from the outline", tool("cut")],
        [["p"], "Name a point", tool("name")],
        [["v"], "Move points and the outline", tool("move")],
        [["Enter"], "Close a loop of clicked corners", () => editor.closeLoop()],
        [["Escape"], "Drop the loop, or put the tool down", () => editor.cancel()],
        [["Delete", "Backspace"], "Remove the chosen point, or else the example", remove],
        [["u", "Ctrl+z"], "Undo", () => (hand.isDrawing ? editor.cancel() : leave(() => undo("undo")))],
        [["y", "Ctrl+y", "Ctrl+Shift+z"], "Redo", () => leave(() => undo("redo"))],
        [["ArrowRight", "ArrowDown", "j"], "Next photo", step(1), "repeats"],
        [["ArrowLeft", "ArrowUp", "k"], "Previous photo", step(-1), "repeats"],
        [["l"], "Learn", () => leave(learn)],
        ...zoomKeys(stage),
      ];
