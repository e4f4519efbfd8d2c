// Sketch search: ranked albums and photos for what is on the pad, and confirming one.

import { address, get, inTurn, post, save } from "./api.js";
import { byId, counted, html, strokesPath, svg, toast } from "./dom.js";
import { Pad } from "./pad.js";

const PAUSE = 300; // milliseconds after a stroke before searching, in case another follows
const FRAME = "-800 -600 1600 1200"; // round a library's sketch, which is 1024 across and centred

const pad = new Pad(byId("sketch-pad"), searchSoon);
let timer;
let opened; // the match that the dialog shows
let latest = 0; // the number of the search that is awaited

function searchSoon() {
  const [number, strokes] = [++latest, structuredClone(pad.strokes)];
  clearTimeout(timer);
  if (strokes.some((stroke) => stroke.length > 1)) {
    byId("matches").ariaBusy = "true";
    timer = setTimeout(() => search(number, strokes), PAUSE);
  } else present({}, []);
}

async function search(number, strokes) {
  const found = await post("sketch", { strokes }).catch((error) => (toast(error.message, true), {}));
  if (number === latest) present(found, strokes);
}

const pictureOf = (strokes) => svg("svg", { class: "sketch", viewBox: FRAME }, svg("path", { d: strokesPath(strokes) }));

/** Show a match with the sketches that are filed under it. Nothing changes until a button says so. */
async function open(match) {
  const { kind, name, files = [] } = (opened = match);
  const examples = await get("sketch/examples", { kind, name });
  const tile = (strokes, at) => html("figure", {}, pictureOf(strokes), html("button", { class: "quiet", onclick: () => remove(at + 1) }, "Remove"));
  byId("match-name").textContent = kind === "photo" ? fileName(name) : name;
  byId("match-files").textContent = kind === "photo" ? name : files.join(", ");
  byId("match-examples").replaceChildren(...(kind === "photo" ? [html("img", { src: address("indexed.jpg", { name }), alt: "" })] : []), ...examples.map(tile));
  byId("remove-album").hidden = kind !== "album";
  byId("match").showModal();
  document.activeElement.blur();
}

function remove(example) {
  const { kind, name } = opened;
  if (!confirm(`Remove ${example ? "this sketch from " : "the album "}${name}? This cannot be undone.`)) return;
  byId("match").close();
  inTurn(async () => {
    await save("sketch/remove", { kind, name, example });
    toast("Removed.");
    searchSoon();
  });
}

function confirmOpened() {
  const { kind, name, strokes } = opened;
  byId("match").close();
  inTurn(() => learn(kind, name, strokes));
}

async function learn(kind, name, strokes) {
  await save("sketch/confirm", { kind, name, strokes });
  toast(`Learned that this sketch means ${kind === "photo" ? fileName(name) : name}.`);
  pad.set([]);
}

const fileName = (path) => path.split(/[\\/]/).at(-1);

function present({ albums = [], confirmed = [], photos = [] }, strokes) {
  const match = (kind, { name, score, files }, picture, title, ...more) => {
    const caption = html("span", {}, title, html("small", {}, score.toFixed(2)));
    const onclick = () => inTurn(() => open({ kind, name, files, strokes }));
    return html("button", { title: `Open ${name}`, onclick }, picture, caption, more);
  };
  const album = (one) => {
    const picture = pictureOf(one.strokes);
    const files = one.files.length > 2 ? [counted(one.files.length, "file")] : one.files;
    return match("album", one, picture, one.name, html("span", { class: "remark" }, [counted(one.examples, "example"), ...files].join(", ")));
  };
  const photo = (one) => match("photo", one, html("img", { src: address("indexed.jpg", { name: one.name }), alt: "" }), fileName(one.name));
  const group = (id, title, matches) => (matches.length ? [html("h3", {}, title), html("div", { id, class: "gallery" }, matches)] : []);
  byId("matches").replaceChildren(
    html("p", {}, strokes.length ? "Open a match. If you confirm it, the search learns from your sketch." : "Draw on the pad, and matches appear here."),
    ...group("albums", "Albums", albums.map(album)),
    ...group("confirmed", "Photos that you have confirmed, the closest sketch first", confirmed.map(photo)),
    ...group("indexed", "Photos", photos.map(photo)),
  );
  byId("matches").ariaBusy = "false";
}

/** Move the focus through the matches. Enter then opens one, as on any button. */
function focusNext(step) {
  const buttons = [...byId("matches").querySelectorAll("button")];
  buttons[Math.max(0, buttons.indexOf(document.activeElement) + step)]?.focus();
}

byId("new-album").addEventListener("submit", (event) => {
  const [field, strokes] = [byId("album-name"), pad.strokes];
  const name = field.value.trim();
  event.preventDefault();
  if (!name || !strokes.length) return toast("Draw the sketch and name its album first.");
  field.value = "";
  field.blur();
  inTurn(() => learn("album", name, strokes));
});

byId("remove-album").addEventListener("click", () => remove());

export async function enter() {
  const { library, index } = await get("sketch");
  byId("no-sketching").hidden = library || index;
  byId("sketching").hidden = !(library || index);
  byId("new-album").hidden = !library;
  if (!pad.strokes.length) present({}, []);
}

export const keys = () =>
  byId("match").open
    ? [
        [["a"], "Confirm that this is what the sketch meant", confirmOpened],
        [["Escape"], "Close it", () => byId("match").close()],
      ]
    : [
        ...pad.keys,
        [["ArrowRight", "j"], "Next match, which Enter opens", () => focusNext(1), "repeats"],
        [["ArrowLeft", "k"], "Previous match", () => focusNext(-1), "repeats"],
      ];
