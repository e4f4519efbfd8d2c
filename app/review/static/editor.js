// The outlines and landmarks on one photo, and the gestures that change them.

import { isBusy } from "./api.js";
import { classes, distance, landmarkColour, ringsPath, svg, toast } from "./dom.js";
import { Hand } from "./hand.js";
import { Loupe } from "./loupe.js";
import { Outlines } from "./outlines.js";
import { Stage, follow } from "./stage.js";

const SURE = 0.3; // a landmark of lower confidence is drawn faint
const HIDDEN = -1; // the confidence of a landmark that was marked hidden
const REACH = 45; // screen pixels along an outline that follow a drag, so zooming in makes it finer
const SMALLEST = 48; // screen pixels that an object spans, under which its landmarks would hide it and its neighbours
const STEP = 4; // screen pixels between the points of what is drawn or dragged
const CLOSING = 9; // screen pixels from a loop's first corner within which a click closes it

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
  hand = new Hand();
  #verdict = null;
  #candidates = [];
  #pointer = null;

  /** `edit` saves a change of the object `of`. `named` gives a label's named landmarks; `rendered` hears of each view. */
  constructor(element, toolbar, { edit, named, rendered }) {
    Object.assign(this, { toolbar, edit, named });
    this.stage = new Stage(element, {
      draw: () => (rendered(), this.#draw()),
      pressed: (event) => this.#pressed(event),
      clicked: (event, target) => this.#clicked(this.stage.pointOf(event), target),
    });
    this.outlines = new Outlines(this.stage.world);
    this.loupe = new Loupe(this.stage);
    element.addEventListener("dblclick", () => this.closeLoop());
    element.addEventListener("pointerleave", () => (this.#pointer = null));
    element.addEventListener("pointermove", (event) => {
      this.#pointer = this.stage.pointOf(event);
      if (this.hand.isDrawing || ["points", "name", "ruler"].includes(this.hand.tool)) this.stage.render();
    });
  }

  /** Show the objects in hand. `ghosts` are shown too, but cannot be edited, and a click takes one of the `candidates`. */
  present(verdict, ghosts = [], candidates = []) {
    [this.#verdict, this.#candidates] = [verdict, candidates];
    this.outlines.show(this.hand.instances, verdict === "rejected", ghosts, candidates);
    if (this.hand.tool === "points" && !this.hand.mark) this.chooseLandmark(1);
    this.stage.render();
  }

  setTool(tool) {
    this.hand.take(tool);
    if (tool === "points" && !this.hand.mark) this.chooseLandmark(1);
    this.stage.render();
  }

  /** Drop the open loop, or else the tool. A drag that is under way goes on. */
  cancel() {
    if (this.hand.pressed) return;
    this.setTool(this.hand.release().length ? this.hand.tool : "move");
  }

  chooseObject(place) {
    this.hand.choose(place);
    if (this.hand.tool === "points") this.hand.landmark = this.#landmarkOrder()[0];
    this.stage.render();
  }

  chooseLandmark(step) {
    const { hand, stage } = this;
    const names = this.#landmarkOrder();
    const place = names.indexOf(hand.landmark);
    hand.landmark = names.at((place < 0 && step < 0 ? -1 : place + step) % names.length) ?? null;
    if (hand.mark) stage.reveal([hand.mark.x, hand.mark.y]);
    stage.render();
  }

  /** The edit that moves the chosen landmark one step, if one is chosen. */
  nudged(across, down) {
    const [{ mark }, step] = [this.hand, STEP / this.stage.zoom];
    return mark && this.#placing({ name: mark.name, x: mark.x + across * step, y: mark.y + down * step });
  }

  toggleHidden() {
    const { mark, tool } = this.hand;
    if (!mark) return toast("Choose a landmark first.");
    this.edit({ ...this.#placing(mark), hidden: mark.confidence !== HIDDEN });
    if (tool === "points") this.chooseLandmark(1);
  }

  dropCorner() {
    this.hand.loop.pop();
    this.stage.render();
  }

  closeLoop() {
    const { hand, stage } = this;
    const { tool, chosen: of, label } = hand;
    if (hand.loop.length < 3 || hand.pressed) return;
    const ring = hand.release();
    const speck = ring.every((point) => distance(point, ring[0]) * stage.zoom < CLOSING);
    this.setTool(hand.kind.once && !speck ? "move" : tool);
    if (speck) toast("That loop is too small. Zoom in to draw it.", true);
    else if (tool === "new" || (!of && tool !== "cut")) this.edit({ type: "add", label, outline: [ring] });
    else if (!of) toast("There is no object to cut from.", true);
    else if (tool === "redraw") this.edit({ type: "outline", of, outline: [ring] });
    else this.edit({ type: "lasso", of, ring, add: tool === "add" });
  }

  /** The named landmarks come first. The tool for points takes only those, if there are any. */
  #landmarkOrder() {
    const { chosen, tool } = this.hand;
    const all = chosen?.landmarks.map(({ name }) => name) ?? [];
    const named = this.named(chosen?.label).filter((name) => all.includes(name));
    return tool === "points" && named.length ? named : [...new Set([...named, ...all])];
  }

  #placing = ({ name, x, y }, of = this.hand.chosen) => ({ type: "landmark", of, name, x, y });

  #clicked(point, { dataset: { object, candidate } }) {
    const { tool, chosen: of, label } = this.hand;
    if (isBusy() && tool === "mend") return; // the second half of a double click would undo the first
    if (tool === "name") this.edit({ type: "name", of, point });
    else if (tool === "ruler") this.#measure(point);
    else if (tool === "mend" && of && [undefined, String(this.hand.object)].includes(object)) this.edit({ type: "mend", of, point });
    else if (candidate !== undefined && tool !== "mend") this.#take(this.#candidates[candidate]);
    else if (tool === "click" && (object === undefined || this.#verdict === "rejected")) this.edit({ type: "click", label, point });
    else if (object !== undefined) this.chooseObject(Number(object));
  }

  #take({ label, box }) {
    this.edit({ type: "take", label, box });
  }

  /** The two ends are the loop in hand, until the length is given or they are dropped. */
  #measure(point) {
    const { loop } = this.hand;
    loop.splice(Math.min(loop.length, 1), 1, point);
    this.stage.render();
    if (loop.length === 2) this.edit({ type: "ruler", ends: [...loop] });
  }

  #pressed(event) {
    const { tool, kind, mark } = this.hand;
    if (kind.loops) this.#drawLoop(event);
    else if (tool === "points" && mark) this.#placeLandmark(event);
    else if (tool === "click") this.#dragBox(event);
    else if (tool !== "move") return false;
    else if (isBusy()) return true; // what is drawn is about to be replaced
    else if ("name" in event.target.dataset) this.#dragLandmark(event);
    else if (event.target.matches(".grip")) this.#dragOutline(event);
    else return false;
    return true;
  }

  #drag(pressed, moved, released) {
    const { hand, stage } = this;
    const end = () => ((hand.pressed = false), stage.render());
    [hand.pressed, this.#pointer] = [true, stage.pointOf(pressed)];
    const move = (event) => (moved(stage.pointOf(event)), stage.render());
    follow(stage.element, pressed, move, (event, dragged) => (end(), released(dragged, stage.pointOf(event)))).then(end);
    stage.render();
  }

  #dragLandmark(event) {
    this.hand.landmark = event.target.dataset.name;
    this.hand.detach();
    const { mark, chosen } = this.hand;
    this.#drag(event, ([x, y]) => Object.assign(mark, { x, y }), (dragged) => dragged && this.edit(this.#placing(mark, chosen)));
  }

  /** The point is where the pointer is let go, so that a finger can be steered by the magnifier. */
  #placeLandmark(event) {
    const { landmark: name, chosen } = this.hand;
    this.#drag(event, () => {}, (_, [x, y]) => (this.edit(this.#placing({ name, x, y }, chosen)), this.chooseLandmark(1)));
  }

  #dragBox(event) {
    const [{ hand }, point, { target }] = [this, this.stage.pointOf(event), event];
    const span = ([x, y]) => (hand.loop = [point, [x, point[1]], [x, y], [point[0], y]]);
    this.#drag(event, span, (dragged, corner) => {
      hand.release();
      this.stage.render();
      if (dragged) this.edit({ type: "click", label: hand.label, point, corner });
      else this.#clicked(point, target);
    });
  }

  #dragOutline(event) {
    const [of, { stage }] = [this.hand.detach(), this];
    const held = stage.pointOf(event);
    const rings = gripped(of.outline, held, REACH / stage.zoom, STEP / stage.zoom);
    const pull = (to) => (point) => to.map((value, axis) => point[axis] + point[2] * (value - held[axis]));
    this.#drag(
      event,
      (to) => (of.outline = rings.map((ring) => ring.map(pull(to)))),
      (dragged) => dragged && this.edit({ type: "outline", of, outline: of.outline }),
    );
  }

  /** One drag is a whole loop. Clicks are corners, and may be mixed with drags until the loop is closed. */
  #drawLoop(event) {
    const { loop } = this.hand;
    const [point, fresh] = [this.stage.pointOf(event), !loop.length];
    const apart = (one, other) => distance(one, other) * this.stage.zoom;
    if (loop.length > 2 && apart(point, loop[0]) < CLOSING) return this.closeLoop();
    const extend = (to) => (loop.length && apart(to, loop.at(-1)) < STEP) || loop.push(to);
    extend(point);
    this.#drag(event, extend, (dragged) => dragged && fresh && this.closeLoop());
  }

  #draw() {
    const { chosen, loop, tool, kind, mark, pressed, object } = this.hand;
    const path = (rings, attributes) => svg("path", { d: ringsPath(rings.map((ring) => ring.map(this.stage.toScreen))), ...attributes });
    const aiming = mark && (tool === "points" || (pressed && tool === "move"));
    this.loupe.show(aiming ? (this.#pointer ?? [mark.x, mark.y]) : ["name", "ruler"].includes(tool) && this.#pointer);
    this.stage.element.classList.toggle("drawing", tool !== "move");
    this.stage.element.querySelector(".hint").textContent = tool === "points" && mark ? `${mark.name}: ${kind.hint}` : kind.hint;
    for (const button of this.toolbar.children) button.ariaPressed = String(button.dataset.tool === tool);
    const handles = chosen && (mark || Math.max(...chosen.box.slice(2)) * this.stage.zoom >= SMALLEST);
    const outline = chosen && this.#verdict !== "rejected" && path(chosen.outline, { class: "outline chosen", "data-object": object });
    return [
      ...(outline ? [outline] : []),
      ...(handles ? [path(chosen.outline, { class: "grip" }), ...this.#drawLandmarks(chosen)] : []),
      ...(loop.length ? [path([[...loop, ((kind.loops || loop.length < 2) && this.#pointer) || loop[0]]], { class: "loop" })] : []),
    ];
  }

  /** Named landmarks lie on top, so that a press takes them. */
  #drawLandmarks({ label, landmarks }) {
    const drawn = landmarks.map(({ name, x, y, confidence }, place) => {
      const [cx, cy] = this.stage.toScreen([x, y]);
      const [named, chosen, hidden] = [this.named(label).includes(name), name === this.hand.landmark, confidence === HIDDEN];
      const kind = classes({ landmark: true, chosen, unseen: hidden, doubtful: confidence < SURE, placed: confidence === 1 && this.#verdict === "corrected" });
      const fill = landmarkColour(place, landmarks.length);
      const dot = svg("circle", { cx, cy, r: named || chosen ? 7 : 4.5, fill, class: kind, "data-name": name }, svg("title", {}, name));
      return { named, parts: named || chosen ? [dot, svg("text", { x: cx + 11, y: cy + 5 }, hidden ? `${name} (hidden)` : name)] : [dot] };
    });
    return drawn.sort((one, other) => one.named - other.named).flatMap(({ parts }) => parts);
  }
}
