// Drawings: the outline taken from each, leaving one out, drawing a new one, and naming points.

import { address, get, inTurn, save } from "./api.js";
import { Asking } from "./asking.js";
import { byId, clamp, classes, html, landmarkColour, remember, ringsPath, shortened, svg, toast } from "./dom.js";
import { Pad } from "./pad.js";
import { Stage, follow, zoomKeys } from "./stage.js";

let model = { label: null, drawings: [], stranded: [] };
let current = null;
let renamed = null; // the name of the point that was clicked, if it is not new

const stage = new Stage(byId("drawing-stage"), { draw, pressed: dragPoint, clicked: (event) => current && askName(onDrawing(stage.pointOf(event))) });
const naming = new Asking(stage, "naming");
const pad = new Pad(byId("drawing-pad"));

// A name on the pad is used again after an undo, so the outline is part of the address.
const pictureOf = ({ name, outline }) => address("drawing.jpg", { label: model.label, name, at: outline[0] });

function draw() {
  if (!current) return [];
  const dot = (point, attributes) => {
    const [cx, cy] = stage.toScreen(point);
    return svg("circle", { cx, cy, class: "landmark", ...attributes });
  };
  const named = Object.entries(current.points).flatMap(([name, point]) => {
    const [x, y] = stage.toScreen(point);
    return [dot(point, { r: 8, fill: "#ffd43b", "data-name": name }), svg("text", { x: x + 13, y: y + 5 }, name)];
  });
  naming.place();
  return [
    svg("path", { d: ringsPath([current.outline.map(stage.toScreen)]), class: "outline" }),
    ...current.landmarks.map((point, place, all) => dot(point, { r: 3.5, fill: landmarkColour(place, all.length) })),
    ...named,
    ...(naming.point ? [dot(naming.point, { r: 8, fill: "white" })] : []),
  ];
}

function tileOf(drawing) {
  const { name, width, height, outline, left_out } = drawing;
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}` },
    svg("image", { href: pictureOf(drawing), width, height }),
    svg("path", { d: ringsPath([outline]), class: "outline" }),
  );
  const attributes = { role: "option", title: name, class: classes({ "left-out": left_out }), onclick: () => choose(name) };
  return html("figure", attributes, picture, shortened("figcaption", name));
}

function chipOf(name) {
  const stranded = model.stranded.includes(name);
  const remove = html("button", { "aria-label": `Remove ${name}`, onclick: () => edit({ type: "remove point", name }) }, "×");
  const title = stranded ? "It is only on drawings that are left out." : undefined;
  return html("span", { class: classes({ chip: true, rejected: stranded }), title }, name, remove);
}

function present(next, name = current?.name) {
  if (next.label !== model.label) current = null;
  model = next;
  const names = [...new Set(model.drawings.flatMap(({ points }) => Object.keys(points)))];
  byId("drawing-list").replaceChildren(...model.drawings.map(tileOf));
  byId("points").replaceChildren(...names.map(chipOf));
  byId("point-names").replaceChildren(...names.map((value) => html("option", { value })));
  choose(name);
}

function choose(name) {
  const [earlier, place] = [current, Math.max(0, model.drawings.findIndex((drawing) => drawing.name === name))];
  current = model.drawings[place];
  if (!current) return;
  const tiles = [...byId("drawing-list").children];
  tiles.forEach((tile, at) => (tile.ariaSelected = String(at === place)));
  tiles[place].scrollIntoView({ block: "nearest" });
  const unlearned = current.landmarks.length ? "The model learned from it." : "The model has not learned from it.";
  byId("drawing-name").textContent = current.name;
  byId("drawing-note").textContent = current.left_out ? "Left out." : current.note || unlearned;
  byId("leave-out").firstChild.textContent = current.left_out ? "Take back in" : "Leave out";
  stage.element.classList.toggle("left-out", current.left_out);
  if (!earlier || pictureOf(earlier) !== pictureOf(current)) {
    stage.show(html("img", { src: pictureOf(current), alt: current.name }), [current.width, current.height]);
    stage.fit();
    naming.stop();
  }
  stage.render();
}

function step(by) {
  choose(model.drawings[clamp(model.drawings.indexOf(current) + by, 0, model.drawings.length - 1)]?.name);
}

const send = (change) => save("drawings", { label: model.label, edit: change });

const edit = (change) => inTurn(async () => present(await send(change)));

const placePoint = (name, [x, y], drawing = current.name) => edit({ type: "point", drawing, name, x, y });

const onDrawing = ([x, y]) => [clamp(x, 0, current.width), clamp(y, 0, current.height)];

function dragPoint(pressed) {
  const { name } = pressed.target.dataset;
  if (name === undefined) return false;
  const { name: drawing } = current;
  let point = current.points[name];
  const move = (event) => {
    point = onDrawing(stage.pointOf(event));
    current.points = { ...current.points, [name]: point };
    stage.render();
  };
  follow(stage.element, pressed, move, (_, dragged) => (dragged ? placePoint(name, point, drawing) : askName(point, name)));
  return true;
}

function askName(point, name = null) {
  const answered = (text) => (name === null ? placePoint(text, point) : text !== name && edit({ type: "rename point", name, to: text }));
  byId("remove-point").hidden = name === null;
  naming.ask(point, answered, name ?? (renamed === null ? undefined : ""));
  renamed = name;
}

byId("remove-point").addEventListener("click", () => {
  edit({ type: "remove point", name: renamed, drawing: current.name });
  naming.stop();
});

async function addDrawing() {
  if (!pad.strokes.length) return;
  const next = await send({ type: "draw", strokes: pad.strokes }).finally(() => byId("pad-dialog").close());
  pad.set([]);
  present(next, next.drawings.at(-1).name);
}

async function undo(which) {
  const { label, what } = await save(`drawings/${which}`);
  if (label === null) return toast(`Nothing to ${which}.`);
  toast(`${which === "undo" ? "Undid" : "Redid"} ${what}.`);
  remember("label", (byId("label").value = label));
  await enter();
}

export async function enter() {
  present(await get("drawings", { label: byId("label").value }));
}

const toggle = async () => present(await send({ type: "leave out", drawing: current.name, left_out: !current.left_out }));

export const keys = () =>
  byId("pad-dialog").open
    ? [
        [["Enter"], "Add the drawing", () => inTurn(addDrawing)],
        [["Escape"], "Close the pad", () => byId("pad-dialog").close()],
        ...pad.keys,
      ]
    : [
        [["ArrowRight", "ArrowDown", "j"], "Next drawing", () => inTurn(() => step(1)), "repeats"],
        [["ArrowLeft", "ArrowUp", "k"], "Previous drawing", () => inTurn(() => step(-1)), "repeats"],
        [["x"], "Leave it out, or take it back in", () => inTurn(toggle)],
        [["n"], "Draw a new one", () => (byId("pad-dialog").showModal(), document.activeElement.blur())],
        [["u", "Ctrl+z"], "Undo", () => inTurn(() => undo("undo"))],
        [["y", "Ctrl+y", "Ctrl+Shift+z"], "Redo", () => inTurn(() => undo("redo"))],
        ...zoomKeys(stage),
      ];
