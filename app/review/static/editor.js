// The outlines and landmarks on one photo, and the gestures that change them.

import { isBusy } from "./api.js";
import { byId, classes, distance, landmarkColour, ringsPath, svg } from "./dom.js";
import { Stage, follow } from "./stage.js";

const SURE = 0.3; // a landmark of lower confidence is drawn faint
const REACH = 45; // screen pixels along an outline that follow a drag, so zooming in makes it finer
const STEP = 4; // screen pixels between the points of what is drawn or dragged
const CLOSING = 9; // screen pixels from a loop's first corner within which a click closes it

const HINTS = {
  move: "Drag a landmark or the outline. Scroll to zoom.",
  add: "Draw a loop round what the outline missed.",
  cut: "Draw a loop round what does not belong.",
  redraw: "Trace the object, or click its corners and press Enter.",
  new: "Trace the missed object, or click its corners and press Enter.",
};

/** The rings with points added near `held`, each as [x, y, the share of a drag that it takes]. */
function gripped(rings, held, reach, step) {
  const dense = rings.map((ring) =>
    ring.flatMap((start, place) => {
      const end = ring[(place + 1) % ring.length];
      const count = Math.max(1, Math.ceil(distance(start, end) / step));
      const between = (part) => start.map((value, axis) => value + ((end[axis] - value) * part) / count);
      return Array.from({ length: count }, (_, part) => ({ point: between(part), own: part === 0, share: 0 }));
    }),
  );
  const nearest = dense.flat().reduce((a, b) => (distance(b.point, held) < distance(a.point, held) ? b : a));
  const ring = dense.find((one) => one.includes(nearest));
  const middle = ring.indexOf(nearest);
  for (const way of [1, -1]) {
    const at = (count) => ring.at((middle + way * count) % ring.length);
    for (let count = 0, gone = 0; gone < reach && count <= ring.length / 2; count++) {
      at(count).share = (1 + Math.cos((Math.PI * gone) / reach)) / 2;
      gone += distance(at(count).point, at(count + 1).point);
    }
  }
  return dense.map((one) => one.filter(({ own, share }) => own || share).map(({ point, share }) => [...point, share]));
}

export class Editor {
  instances = [];
  ghosts = []; // the model's objects, where the person has turned them down
  corrected = false;
  object = 0;
  tool = "move";
  #landmark = null;
  #loop = [];
  #pointer = null;

  /** `edit` saves a change. `named` gives the labels' named landmarks, and `rendered` hears of each new view. */
  constructor({ edit, named, rendered }) {
    Object.assign(this, { edit, named });
    const element = byId("photo-stage");
    this.stage = new Stage(element, {
      draw: () => (rendered(), this.#draw()),
      pressed: (event) => this.#pressed(event),
      clicked: (_, target) => "object" in target.dataset && this.chooseObject(Number(target.dataset.object)),
    });
    element.addEventListener("dblclick", () => this.closeLoop());
    element.addEventListener("pointermove", (event) => {
      this.#pointer = this.stage.pointOf(event);
      if (this.#loop.length) this.stage.render();
    });
  }

  get chosen() {
    return this.instances[this.object];
  }

  get isDrawing() {
    return this.#loop.length > 0;
  }

  setTool(tool) {
    [this.tool, this.#loop] = [tool, []];
    for (const button of byId("tools").children) button.ariaPressed = String(button.dataset.tool === tool);
    byId("tool-hint").textContent = HINTS[tool];
    this.stage.element.classList.toggle("drawing", tool !== "move");
    this.stage.render();
  }

  chooseObject(place) {
    [this.object, this.#landmark] = [place % (this.instances.length || 1), null];
    this.stage.render();
  }

  /** Step through the landmarks. The named ones, which are last, come first. */
  chooseLandmark(step) {
    const names = this.chosen?.landmarks.map(({ name }) => name).reverse() ?? [];
    const place = names.indexOf(this.#landmark);
    this.#landmark = names.at((place < 0 && step < 0 ? -1 : place + step) % names.length) ?? null;
    this.stage.render();
  }

  /** The edit that moves the chosen landmark one step, if one is chosen. */
  nudged(across, down) {
    const mark = this.chosen?.landmarks.find(({ name }) => name === this.#landmark);
    const step = STEP / this.stage.zoom;
    return mark && this.#placing({ name: mark.name, x: mark.x + across * step, y: mark.y + down * step });
  }

  dropCorner() {
    this.#loop.pop();
    this.stage.render();
  }

  closeLoop() {
    const { tool, object, chosen } = this;
    const ring = this.#loop;
    if (ring.length < 3) return;
    this.setTool(tool === "add" || tool === "cut" ? tool : "move");
    if (tool === "new" || (!chosen && tool !== "cut")) this.edit({ type: "add", outline: [ring] });
    else if (tool === "redraw") this.edit({ type: "outline", object, outline: [ring] });
    else this.edit({ type: "lasso", object, ring, add: tool === "add" });
  }

  #placing = ({ name, x, y }) => ({ type: "landmark", object: this.object, name, x, y });

  #pressed(event) {
    if (this.tool !== "move") this.#drawLoop(event);
    else if (isBusy()) return true; // what is drawn is about to be replaced
    else if ("name" in event.target.dataset) this.#dragLandmark(event);
    else if (event.target.matches(".grip")) this.#dragOutline(event);
    else return false;
    return true;
  }

  #drag(pressed, moved, dropped) {
    const move = (event) => (moved(this.stage.pointOf(event)), this.stage.render());
    follow(this.stage.element, pressed, move, (_, dragged) => dragged && dropped());
    this.stage.render();
  }

  #dragLandmark(event) {
    const mark = this.chosen.landmarks.find(({ name }) => name === event.target.dataset.name);
    this.#landmark = mark.name;
    this.#drag(event, ([x, y]) => Object.assign(mark, { x, y }), () => this.edit(this.#placing(mark)));
  }

  #dragOutline(event) {
    const { chosen, object, stage } = this;
    const held = stage.pointOf(event);
    const rings = gripped(chosen.outline, held, REACH / stage.zoom, STEP / stage.zoom);
    const pull = (to) => (point) => to.map((value, axis) => point[axis] + point[2] * (value - held[axis]));
    this.#drag(
      event,
      (to) => (chosen.outline = rings.map((ring) => ring.map(pull(to)))),
      () => this.edit({ type: "outline", object, outline: chosen.outline }),
    );
  }

  /** One drag is a whole loop. Clicks are corners, and may be mixed with drags until the loop is closed. */
  #drawLoop(event) {
    const [point, fresh] = [this.stage.pointOf(event), !this.isDrawing];
    const apart = (one, other) => distance(one, other) * this.stage.zoom;
    if (this.#loop.length > 2 && apart(point, this.#loop[0]) < CLOSING) return this.closeLoop();
    const extend = (to) => (this.isDrawing && apart(to, this.#loop.at(-1)) < STEP) || this.#loop.push(to);
    extend(point);
    this.#drag(event, extend, () => fresh && this.closeLoop());
  }

  #draw() {
    const path = (rings, attributes) =>
      svg("path", { d: ringsPath(rings.map((ring) => ring.map(this.stage.toScreen))), ...attributes });
    const outline = (one, place) =>
      path(one.outline, { class: classes({ outline: true, chosen: one === this.chosen }), "data-object": place });
    return [
      ...this.ghosts.map((one) => path(one.outline, { class: "outline ghost" })),
      ...this.instances.map(outline),
      ...(this.chosen ? [path(this.chosen.outline, { class: "grip" }), ...this.#drawLandmarks(this.chosen)] : []),
      ...(this.isDrawing ? [path([[...this.#loop, this.#pointer ?? this.#loop[0]]], { class: "loop" })] : []),
    ];
  }

  #drawLandmarks({ label, landmarks }) {
    return landmarks.flatMap(({ name, x, y, confidence }, place) => {
      const [cx, cy] = this.stage.toScreen([x, y]);
      const [named, chosen] = [this.named(label).includes(name), name === this.#landmark];
      const kind = classes({ landmark: true, chosen, doubtful: confidence < SURE, placed: confidence === 1 && this.corrected });
      const fill = landmarkColour(place, landmarks.length);
      const dot = svg("circle", { cx, cy, r: named || chosen ? 7 : 4.5, fill, class: kind, "data-name": name }, svg("title", {}, name));
      return named || chosen ? [dot, svg("text", { x: cx + 11, y: cy + 5 }, name)] : [dot];
    });
  }
}
