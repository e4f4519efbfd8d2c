// A field beside a point of a stage, which asks for its name or a length.

import { byId } from "./dom.js";

export class Asking {
  point = null;
  #answered;

  /** The form lies in the stage's element, and has one input. */
  constructor(stage, id) {
    const form = byId(id);
    Object.assign(this, { stage, form, field: form.querySelector("input") });
    form.addEventListener("submit", (event) => {
      const [text, answered] = [this.field.value.trim(), this.#answered];
      event.preventDefault();
      this.stop();
      if (text) answered(text);
    });
    document.addEventListener("keydown", (event) => this.#type(event), { capture: true });
  }

  /** Ask at a point. Without a `suggestion`, what is typed so far stays. */
  ask(point, answered, suggestion) {
    [this.point, this.#answered, this.form.hidden] = [point, answered, false];
    this.field.value = suggestion ?? this.field.value;
    this.stage.render();
    this.field.focus();
    if (suggestion) this.field.select();
  }

  stop() {
    this.field.blur();
    [this.point, this.form.hidden, this.field.value] = [null, true, ""];
    this.stage.render();
  }

  /** Keep the form beside its point. The stage's `draw` calls this. */
  place() {
    if (!this.point) return;
    const [x, y] = this.stage.toScreen(this.point);
    Object.assign(this.form.style, { left: `${Math.min(x, this.stage.element.clientWidth - this.form.offsetWidth - 20)}px`, top: `${y}px` });
  }

  /** While it asks, every key is text, also after a pan has taken the focus away. */
  #type({ key, target }) {
    if (!this.point || this.form.closest("main").hidden || document.querySelector("dialog[open]")) return;
    if (key === "Escape") this.stop();
    else if (!target.matches("input") && !this.form.contains(target)) this.field.focus();
  }
}
