// A magnifier over a stage, in the corner away from what it shows.

import { html } from "./dom.js";

const SIDE = 180; // screen pixels, as in style.css
const POWER = 4; // times the stage's zoom

export class Loupe {
  #canvas = html("canvas", { class: "loupe", width: SIDE, height: SIDE, hidden: "" });

  constructor(stage) {
    this.stage = stage;
    stage.element.append(this.#canvas);
  }

  /** Magnify a point of the picture, or nothing. */
  show(point) {
    const { picture, size, zoom, toScreen } = this.stage;
    this.#canvas.hidden = !(point && picture);
    if (this.#canvas.hidden) return;
    const [pen, power] = [this.#canvas.getContext("2d"), POWER * zoom];
    this.#canvas.classList.toggle("right", toScreen(point).every((value) => value < 1.5 * SIDE));
    pen.clearRect(0, 0, SIDE, SIDE);
    pen.drawImage(picture, ...point.map((value) => SIDE / 2 - value * power), ...size.map((side) => side * power));
    for (const [colour, width] of [["black", 3], ["white", 1]]) {
      pen.fillStyle = colour;
      for (const start of [SIDE / 2 - 24, SIDE / 2 + 4]) {
        pen.fillRect(start, (SIDE - width) / 2, 20, width);
        pen.fillRect((SIDE - width) / 2, start, width, 20);
      }
    }
  }
}
