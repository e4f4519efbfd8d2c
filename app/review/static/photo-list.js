// The queue of photos. Only the rows in view exist as elements, so its length costs nothing.

import { address } from "./api.js";
import { byId, counted, html, shortened } from "./dom.js";

const ROW = 68; // pixels, as in style.css
const SPARE = 3; // rows beyond each edge
const SETTLE = 120; // milliseconds without scrolling before thumbnails are asked for

export class PhotoList {
  rows = [];
  shown = [];
  #current = null;
  #total = 0;
  #element = byId("photo-list");
  #filler = html("div");
  #entries = new Map();
  #timer;

  constructor(choose) {
    this.choose = choose;
    this.#element.append(this.#filler);
    this.#element.addEventListener("scroll", () => this.#render());
    new ResizeObserver(() => this.#render()).observe(this.#element);
  }

  load({ rows, total }) {
    this.rows = rows.map(([image, certainty, objects, verdict, doubtful]) => ({ image, certainty, objects, verdict, doubtful }));
    this.#total = total;
    this.filter();
  }

  /** A row stays in place when it gets a verdict, until the filter is applied again. */
  filter() {
    const wanted = byId("filter").value;
    const text = byId("find").value.trim().toLowerCase();
    const everywhere = wanted === "all" || (wanted === "open" && text); // a name is found whatever was said of it
    const passes = ({ verdict, certainty }) => everywhere || (verdict ?? (certainty === null ? "unreadable" : "open")) === wanted;
    this.shown = this.rows.filter((row) => passes(row) && row.image.toLowerCase().includes(text));
    this.#filler.style.height = `${this.shown.length * ROW}px`;
    this.#element.scrollTop = 0;
    this.#forget([...this.#entries.keys()]);
    this.#render();
    this.#tally();
  }

  /** The photo so many rows from the current one, or from the top if that is not listed. */
  neighbour(step) {
    return this.shown[this.shown.findIndex((row) => row.image === this.#current) + step]?.image;
  }

  select(image) {
    this.#current = image;
    const top = this.shown.findIndex((row) => row.image === image) * ROW;
    const { scrollTop, clientHeight } = this.#element;
    if (top >= 0) this.#element.scrollTop = Math.min(top, Math.max(scrollTop, top + 2 * ROW - clientHeight));
    this.#render();
  }

  verdictOf(image) {
    return this.rows.find((row) => row.image === image)?.verdict;
  }

  update(image, verdict) {
    const row = this.rows.find((one) => one.image === image);
    if (!row) return;
    row.verdict = verdict;
    this.#forget([row]);
    this.#render();
    this.#tally();
  }

  #forget(rows) {
    for (const row of rows) {
      this.#entries.get(row)?.remove();
      this.#entries.delete(row);
    }
  }

  #render() {
    const { scrollTop, clientHeight } = this.#element;
    const first = Math.max(0, Math.floor(scrollTop / ROW) - SPARE);
    const inView = this.shown.slice(first, Math.ceil((scrollTop + clientHeight) / ROW) + SPARE);
    this.#forget([...this.#entries.keys()].filter((row) => !inView.includes(row)));
    inView.forEach((row, place) => {
      if (!this.#entries.has(row)) this.#entries.set(row, this.#filler.appendChild(this.#entry(row)));
      this.#entries.get(row).style.top = `${(first + place) * ROW}px`;
      this.#entries.get(row).ariaSelected = String(row.image === this.#current);
    });
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#loadThumbnails(), SETTLE);
  }

  #loadThumbnails() {
    for (const [row, entry] of this.#entries) {
      const picture = entry.querySelector("img");
      // The time keeps the browser from reusing a picture from before a correction.
      if (row.certainty !== null) picture.src ||= address("thumbnail.jpg", { image: row.image, at: Date.now() });
    }
  }

  #entry({ image, certainty, objects, verdict, doubtful }) {
    const doubt = doubtful ? `${doubtful.toLocaleString("en")} doubtful` : `${Math.round(100 * certainty)}% sure`;
    const found = `${objects ? counted(objects, "object") : "nothing found"} · ${doubt}`;
    const state = verdict
      ? html("span", { class: `chip ${verdict}` }, verdict)
      : html("small", {}, certainty === null ? "unreadable" : found);
    return html(
      "div",
      { class: "entry", role: "option", title: image, onclick: () => this.choose(image) },
      html("img", { alt: "", fetchpriority: "low" }),
      html("div", { class: "grow" }, shortened("b", image), state),
    );
  }

  #tally() {
    const done = this.rows.filter((row) => row.verdict).length;
    const unreadable = this.rows.filter((row) => row.certainty === null).length;
    const skipped = unreadable ? ` ${unreadable.toLocaleString("en")} unreadable.` : "";
    const listed = this.rows.length < this.#total ? ` The ${counted(this.rows.length - done, "least certain other")} are listed.` : "";
    Object.assign(byId("reviewed"), { max: this.#total - unreadable || 1, value: done });
    byId("tally").textContent = `${done.toLocaleString("en")} of ${counted(this.#total - unreadable, "photo")} reviewed.${skipped}${listed}`;
  }
}
