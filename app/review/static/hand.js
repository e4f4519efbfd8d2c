// The editor's whole state: the tool, the loop that is being drawn, and the chosen object, landmark and class.

const TOOLS = {
  move: { hint: "Drag a landmark or the outline. Scroll to zoom." },
  click: { makes: true, hint: "Click an object to outline it, or drag a box round it." },
  mend: { hint: "Click a part that the outline missed, or one inside it that does not belong." },
  points: { hint: "Click where it is. ] skips it, and I marks it hidden." },
  name: { hint: "Click a point and name it. Name the same points on each example." },
  ruler: { hint: "Click two marks on a ruler, and type the length between them." },
  add: { loops: true, hint: "Draw a loop round what the outline missed." },
  cut: { loops: true, hint: "Draw a loop round what does not belong." },
  redraw: { loops: true, once: true, hint: "Trace the object, or click its corners and press Enter." },
  new: { loops: true, once: true, makes: true, hint: "Trace the object, or click its corners and press Enter." },
};

function boxOverlap([x, y, width, height], [left, top, across, down]) {
  const side = (start, length, other, its) => Math.max(0, Math.min(start + length, other + its) - Math.max(start, other));
  const shared = side(x, width, left, across) * side(y, height, top, down);
  return shared && shared / (width * height + across * down - shared);
}

export class Hand {
  tool = "move";
  loop = [];
  pressed = false; // a gesture is under way
  instances = [];
  object = 0;
  landmark = null;
  #label = null;

  get kind() {
    return TOOLS[this.tool];
  }

  get chosen() {
    return this.instances[this.object];
  }

  get mark() {
    return this.chosen?.landmarks.find(({ name }) => name === this.landmark);
  }

  /** Whether the class is that of the next object to be made, and not the chosen one's. */
  get labelsNext() {
    return Boolean(this.kind.makes) || !this.chosen;
  }

  get label() {
    return this.labelsNext ? this.#label : this.chosen.label;
  }

  set label(label) {
    this.#label = label;
  }

  get isDrawing() {
    return this.loop.length > 0;
  }

  /** Refuse what would drop the edit in hand. */
  requireFree() {
    if (this.isDrawing) throw new Error(this.kind.loops ? "Close the loop with Enter first, or drop it with Esc." : "Finish this first, or drop it with Esc.");
    if (this.pressed) throw new Error("Finish the drag first.");
  }

  /** An open loop passes to another tool that draws loops. */
  take(tool) {
    if (this.pressed || !(TOOLS[tool].loops && this.kind.loops)) this.requireFree();
    [this.#label, this.tool] = [this.label, tool];
  }

  /** Let a drag change the chosen object. It gets a copy, as the saved one must come back if saving fails. */
  detach() {
    return (this.instances[this.object] = structuredClone(this.chosen));
  }

  /** Give up the loop, to save or to drop it. */
  release() {
    return this.loop.splice(0);
  }

  choose(object) {
    this.object = object % (this.instances.length || 1);
    if (this.tool !== "points") this.landmark = null;
    if (!this.kind.makes) this.#label = this.label;
  }

  /** The index of the object that an earlier view showed as `instance`, or -1 if it is gone. */
  indexOf(instance) {
    const overlaps = this.instances.map((one) => boxOverlap(one.box, instance.box) * (one.label === instance.label ? 1 : 0.5));
    const best = overlaps.reduce((most, one) => Math.max(most, one), 0);
    return !best ? -1 : overlaps[this.object] === best ? this.object : overlaps.indexOf(best);
  }

  /** Take a newer view of the same photo. All that is in hand stays. */
  renew(instances, object) {
    const earlier = this.chosen;
    [this.#label, this.instances] = [this.label, [...instances]];
    this.object = object ?? Math.max(0, earlier ? this.indexOf(earlier) : 0);
  }

  /** Turn to another photo. Only the tool stays. */
  turnTo(instances, object) {
    [this.instances, this.loop, this.landmark] = [[...instances], [], null];
    this.choose(object);
  }
}
