// Relearn: what there is to learn from, the progress, and what changed.

import { address, get, inTurn, post } from "./api.js";
import { byId, counted, html, shortened, toast } from "./dom.js";
import * as photos from "./photos.js";

export const POLL = 250; // milliseconds
const GROWTH = 1.25; // by which a first run's results grow before the queue is read again, which takes as long as they are
const KEPT = "The model and its results are as they were.";
const VERDICTS = { accepted: "accepted", corrected: "corrected", absent: "marked absent", rejected: "rejected as mistakes" };
const CHANGES = { found: "with more objects", lost: "with fewer objects", moved: "with another outline" };

let running = false;

const figure = (value, meaning, tone) => html("div", { class: tone }, html("dt", {}, meaning), html("dd", {}, value));

const figuresOf = (meanings, counts) =>
  Object.entries(meanings).map(([kind, meaning]) => figure((counts[kind] ?? 0).toLocaleString("en"), meaning, kind));

/** A photo's overlay before and after. An `early` result is not among the folder's yet, so it does not open. */
function pairOf({ image, change, overlap }, early) {
  const picture = (alt, path, of) => html("img", { src: address(path, { image, of, at: Date.now() }), alt, loading: "lazy" });
  const before = picture("before", "thumbnail.jpg", early ? "after" : "before");
  const after = picture("after", early ? "relearn/early.jpg" : "thumbnail.jpg", "after");
  const what = change === "moved" ? `overlap ${overlap.toFixed(2)}` : (CHANGES[change] ?? "as before");
  const caption = html("span", {}, shortened("b", image), html("small", {}, what));
  return early ? html("figure", {}, before, after, caption) : html("button", { onclick: () => photos.open(image) }, before, after, caption);
}

function presentEarly(early) {
  const pairs = byId("early-pairs");
  byId("early").hidden = !early.length;
  if (early.length) pairs.append(...early.slice(pairs.children.length).map(([image, change]) => pairOf({ image, ...change }, true)));
  else pairs.replaceChildren();
}

function presentChanges({ photos: total, counts, most_changed, agreement, new_landmarks, notes }) {
  const changed = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const shown = changed ? " Before is on the left." : "";
  const agreed = agreement?.map((value) => value.toFixed(2)).join(" → ");
  byId("changes-summary").textContent = `The model's result changed in ${changed.toLocaleString("en")} of ${counted(total, "photo")}. Your corrections stay.${shown}`;
  byId("changed").replaceChildren(...figuresOf(CHANGES, counts), ...(agreed ? [figure(agreed, "overlap with your corrections", "corrected")] : []));
  const lines = [...(new_landmarks.length ? [`New landmarks: ${new_landmarks.join(", ")}.`] : []), ...notes];
  byId("notes").replaceChildren(...lines.map((line) => html("li", {}, line)));
  byId("pairs").replaceChildren(...most_changed.map((photo) => pairOf(photo, false)));
}

export function showProgress({ stage, done, total }, bar, caption) {
  caption.textContent = total ? `${stage}: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}` : stage;
  if (total) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
}

function presentStatus(status) {
  const { state, error, notes = [], early = [] } = status;
  running = state === "running";
  byId("working").hidden = byId("stop").hidden = !running;
  byId("relearn-start").disabled = byId("go-back").disabled = running;
  showProgress(status, byId("progress"), byId("stage"));
  presentEarly(running ? early : []);
  if (running) byId("changes").hidden = true;
  byId("first-notes").replaceChildren(...notes.map((line) => html("li", {}, line)));
  byId("outcome").textContent = { failed: `${error} ${KEPT}`, stopped: `Stopped. ${KEPT}` }[state] ?? "";
  if (running) byId("relearn-badge").textContent = "…";
}

export async function enter() {
  const { verdicts, new_verdicts, new_drawings, changes } = await get("feedback");
  const pending = [...(new_verdicts ? ["your review of the photos"] : []), ...new_drawings.map((label) => `your changes to the drawings of ${label}`)];
  const settled = changes || Object.keys(verdicts).length ? "The model has learned all that you have said." : "Accept or correct a few photos first. Five are a good start.";
  byId("pending").textContent = pending.length ? `Not learned yet: ${pending.join(", and ")}.` : settled;
  if (!running) byId("relearn-badge").textContent = pending.length ? "●" : "";
  byId("said").replaceChildren(...figuresOf(VERDICTS, verdicts));
  byId("changes").hidden = !changes || running;
  if (changes) presentChanges(changes);
}

/** Follow a relearning to its end, whichever part is open. */
async function watch(status) {
  presentStatus(status);
  if (!running) return;
  for (let listed = 0; running; ) {
    await new Promise((resolve) => setTimeout(resolve, POLL));
    status = await get("relearn").catch((error) => ({ state: "failed", error: error.message }));
    presentStatus(status);
    if (running && status.first && status.done > GROWTH * listed) {
      listed = status.done;
      await inTurn(photos.reload);
    }
  }
  if (status.first && status.state !== "done") return location.reload(); // back to the examples, which say why
  if (status.state === "done") document.dispatchEvent(new Event("relearned"));
  inTurn(enter);
  if (location.hash !== "#relearn") toast(`${status.first ? "Learning" : "Relearning"} ${status.state === "done" ? "is done" : status.state}. Press 3 to see.`);
}

export async function resume() {
  const status = await get("relearn");
  if (status.first && status.state === "done") await photos.reload(); // it may have ended since the queue was read
  await enter();
  watch(status);
}

async function goBack() {
  presentStatus(await post("relearn/back"));
  document.dispatchEvent(new Event("relearned"));
  await enter();
  toast("The previous model and its results are back. All that you said in review is kept.");
}

const GO_BACK = "Go back to the previous model and its results? Your corrections stay. To get this model again, relearn.";

byId("go-back").addEventListener("click", () => confirm(GO_BACK) && inTurn(goBack));
document.addEventListener("saved", ({ detail }) => running || !/^(photo|drawings)/.test(detail) || (byId("relearn-badge").textContent = "●"));

export const keys = () => [
  [["l"], "Relearn", () => inTurn(async () => void (running || watch(await post("relearn"))))],
  [["Escape"], "Stop relearning", () => running && inTurn(() => post("relearn/stop"))],
];
