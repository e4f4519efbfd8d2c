// A picture that zooms and pans, under an overlay that is drawn in the screen's pixels.

import { clamp, distance, svg } from "./dom.js";

const MARGIN = 0.94; // the share of the stage that a fitted box takes
const CLOSEST = 40; // times the fitted size
const CLICK = 4; // pixels that a pointer may move and still have clicked

/** Follow a pressed pointer. `moved` and `released` get each event; `released` also gets whether it was a drag.
 * The promise is settled when the pointer is gone, however that came about. */
export function follow(element, pressed, moved, released = () => {}) {
  const listening = new AbortController();
  const on = (type, listener) =>
    element.addEventListener(type, (event) => event.pointerId === pressed.pointerId && listener(event), listening);
  let dragged = false;
  element.setPointerCapture(pressed.pointerId);
  on("pointermove", (event) => {
    dragged ||= distance([event.clientX, event.clientY], [pressed.clientX, pressed.clientY]) > CLICK;
    if (dragged) moved(event);
  });
  on("pointerup", (event) => released(event, dragged));
  return new Promise((resolve) => on("lostpointercapture", () => resolve(listening.abort())));
}

export class Stage {
  zoom = 1;
  #corner = [0, 0];
  size = [1, 1];
  picture = null;
  world = svg("g"); // under the overlay and in the picture's pixels, so that moving the view need not build it again
  #box = null; // what is fitted, until the person zooms or pans
  #overlay = svg("g");
  #fingers = new Set(); // the pointers that pan, each with the point of the picture that it holds

  /** `draw` gives the overlay's elements. `pressed` returns true if it takes a press, which otherwise pans. */
  constructor(element, { draw, pressed, clicked = () => {} }) {
    Object.assign(this, { element, draw });
    element.prepend(svg("svg", {}, this.world, this.#overlay));
    new ResizeObserver(() => (this.#box ? this.fit(this.#box) : this.render())).observe(element);
    element.addEventListener("contextmenu", (event) => event.preventDefault());
    element.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -120, 120) / 400), this.#onScreen(event));
    });
    element.addEventListener("pointerdown", (event) => {
      if (event.target.closest("form, button")) return;
      if (event.isPrimary ? event.button !== 0 || !pressed(event) : this.#fingers.size === 1) this.#pan(event, clicked);
    });
  }

  /** The picture follows one pointer. With a second finger it zooms too. */
  #pan(pressed, clicked) {
    const finger = { held: this.pointOf(pressed), at: this.#onScreen(pressed) };
    const mean = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
    const moved = (event) => {
      finger.at = this.#onScreen(event);
      const [held, at] = ["held", "at"].map((field) => [...this.#fingers].map((one) => one[field]));
      if (held.length === 2) this.#setZoom(distance(...at) / (distance(...held) || 1));
      this.#pin(mean(held), mean(at));
    };
    this.#fingers.add(finger);
    for (const one of this.#fingers) one.pinched = this.#fingers.size > 1;
    const released = (event, dragged) => dragged || finger.pinched || pressed.button !== 0 || clicked(event, pressed.target);
    follow(this.element, pressed, moved, released).then(() => this.#fingers.delete(finger));
  }

  /** Show another picture of `size`, or none. The view stays as it is. */
  show(picture, size = this.size) {
    this.picture?.remove();
    [this.picture, this.size] = [picture, size];
    if (!picture) return;
    Object.assign(picture.style, { width: `${size[0]}px`, height: `${size[1]}px` });
    this.element.prepend(picture);
    this.#place();
  }

  fit(box = [0, 0, ...this.size]) {
    const [x, y, width, height] = box;
    this.zoom = this.#zoomFor(width, height);
    this.#pin([x + width / 2, y + height / 2], this.#middle());
    this.#box = box;
  }

  zoomBy(factor, about = this.#middle()) {
    const held = this.#toPicture(about);
    this.#setZoom(this.zoom * factor);
    this.#pin(held, about);
  }

  /** Bring a point into view, if it is not. */
  reveal(point) {
    const middle = this.#middle();
    if (this.toScreen(point).some((value, axis) => Math.abs(value - middle[axis]) > MARGIN * middle[axis])) this.#pin(point, middle);
  }

  pointOf = (event) => this.#toPicture(this.#onScreen(event));

  toScreen = ([x, y]) => [x * this.zoom + this.#corner[0], y * this.zoom + this.#corner[1]];

  render() {
    this.#place();
    this.#overlay.replaceChildren(...this.draw());
  }

  #place() {
    const matrix = `matrix(${this.zoom}, 0, 0, ${this.zoom}, ${this.#corner})`;
    if (this.picture) this.picture.style.transform = matrix;
    if (this.world.getAttribute("transform") !== matrix) this.world.setAttribute("transform", matrix);
  }

  #pin(point, onScreen) {
    this.#corner = [onScreen[0] - point[0] * this.zoom, onScreen[1] - point[1] * this.zoom];
    this.#box = null;
    this.render();
  }

  #setZoom(zoom) {
    const fitted = this.#zoomFor(...this.size);
    this.zoom = clamp(zoom, fitted / 2, fitted * CLOSEST);
  }

  #zoomFor(width, height) {
    const { clientWidth, clientHeight } = this.element;
    return MARGIN * Math.min((clientWidth || 1) / Math.max(width, 1), (clientHeight || 1) / Math.max(height, 1));
  }

  #middle = () => [this.element.clientWidth / 2, this.element.clientHeight / 2];

  #toPicture = ([x, y]) => [(x - this.#corner[0]) / this.zoom, (y - this.#corner[1]) / this.zoom];

  #onScreen(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }
}

export const zoomKeys = (stage) => [
  [["+", "="], "Zoom in, as does the wheel", () => stage.zoomBy(1.5)],
  [["-"], "Zoom out", () => stage.zoomBy(1 / 1.5)],
  [["0"], "Show the whole picture", () => stage.fit()],
];
