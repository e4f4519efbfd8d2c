// The outlines on a photo, in its own pixels. Only those that changed are built again, so a tray stays quick.

import { ringsPath, svg } from "./dom.js";

const pathOf = ({ outline }, attributes, ...children) => svg("path", { d: ringsPath(outline), ...attributes }, children);

export class Outlines {
  #others = svg("g");
  #objects = svg("g");
  #previews = svg("g");
  #paths = new Map(); // of each object that is shown

  constructor(world) {
    world.append(this.#others, this.#objects, this.#previews);
  }

  show(instances, rejected, ghosts, candidates) {
    const paths = new Map(instances.map((one) => [one, this.#paths.get(one) ?? this.#objects.appendChild(pathOf(one, { class: "outline" }))]));
    for (const [one, path] of this.#paths) if (!paths.has(one)) path.remove();
    [...paths.values()].forEach((path, place) => {
      if (path.dataset.object !== String(place)) path.dataset.object = place;
      path.classList.toggle("ghost", rejected);
    });
    this.#paths = paths;
    const doubtful = (one, place) => pathOf(one, { class: "outline candidate", "data-candidate": place }, svg("title", {}, `${one.label}? ${one.score.toFixed(2)}`));
    this.#others.replaceChildren(...ghosts.map((one) => pathOf(one, { class: "outline ghost" })), ...candidates.map(doubtful).reverse()); // the best on top
  }

  /** Whether an object that counts lies at a point. */
  cover([x, y]) {
    return [...this.#objects.querySelectorAll(":not(.ghost)")].some((path) => path.isPointInFill(new DOMPoint(x, y)));
  }

  /** Draw a promised outline as soon as it comes, until `saving` has ended. That gets a promise to wait for. */
  preview(promised, saving) {
    const path = this.#previews.appendChild(svg("path", { class: "outline preview" }));
    const drawn = promised.then((outline) => path.setAttribute("d", ringsPath(outline)), () => {}); // saving tells what is wrong
    return saving(drawn).finally(() => path.remove());
  }
}
