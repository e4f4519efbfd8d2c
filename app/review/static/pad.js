// A pad to draw strokes on with a mouse, a pen or a finger.

import { clamp, strokesPath, svg } from "./dom.js";
import { follow } from "./stage.js";

const SIZE = [800, 600];

export class Pad {
  strokes = [];
  #path = svg("path");

  constructor(element, changed = () => {}) {
    this.changed = changed;
    element.setAttribute("viewBox", `0 0 ${SIZE.join(" ")}`);
    element.append(this.#path);
    element.addEventListener("pointerdown", (pressed) => {
      if (pressed.button !== 0) return;
      const stroke = [];
      const extend = ({ clientX, clientY }) => {
        const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(element.getScreenCTM().inverse());
        stroke.push([x, y].map((value, axis) => Math.round(clamp(value, 0, SIZE[axis]))));
        this.#render();
      };
      this.strokes.push(stroke);
      extend(pressed);
      follow(element, pressed, extend, () => this.changed());
    });
  }

  get keys() {
    return [
      [["u", "Ctrl+z"], "Take back the last stroke", () => this.set(this.strokes.slice(0, -1))],
      [["c"], "Clear the pad", () => this.set([])],
    ];
  }

  set(strokes) {
    this.strokes = strokes;
    this.#render();
    this.changed();
  }

  #render() {
    this.#path.setAttribute("d", strokesPath(this.strokes));
  }
}
