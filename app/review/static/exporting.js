// Export: the format, the unit, and the files to download.

import { address, get, inTurn, post, save } from "./api.js";
import { byId, counted, html } from "./dom.js";

const MEASURED = ["tps", "csv"]; // the formats that take a scale

const option = (value, text = value) => html("option", { value }, text);

function refill(id, options, usual) {
  const chosen = byId(id).value;
  byId(id).replaceChildren(...options);
  byId(id).value = byId(id).dataset.chosen && options.some(({ value }) => value === chosen) ? chosen : usual;
}

function chipOf([image, scale]) {
  const onclick = () => inTurn(async () => (await save("scale", { image, bar: null }), enter()));
  return html("span", { class: "chip" }, `${image}: ${scale.toPrecision(4)} a pixel`, html("button", { "aria-label": `Forget the scale of ${image}`, onclick }, "×"));
}

export async function enter() {
  const { formats, scales, named, one_size } = await get("export");
  const measured = Object.entries(scales);
  const shared = measured.length === 1 ? measured.map(([image, scale]) => option(scale, `The scale of ${image}, for every photo`)) : [];
  const units = [...shared, ...(measured.length ? [option("own", "Each photo's own scale")] : []), option("", "Pixels")];
  refill("format", formats.map((name) => option(name)), "tps");
  refill("unit", units, shared.length && !one_size ? "own" : units[0].value); // photos of other sizes hardly share a scale
  byId("named-only").disabled = !named;
  if (!byId("named-only").dataset.chosen) byId("named-only").checked = named;
  byId("scales").replaceChildren(...measured.map(chipOf));
  byId("exported").hidden = true;
}

async function write() {
  const format = byId("format").value;
  const unit = MEASURED.includes(format) ? byId("unit").value : "";
  byId("exported").hidden = true;
  const done = await post("export", { format, named_only: byId("named-only").checked, scale: Number(unit) || null, own_scales: unit === "own" });
  const partly = done.partly_labelled && `${done.partly_labelled.toLocaleString("en")} of them may hold unlabelled objects: review them to bring them in.`;
  const remarks = [done.left_out && `Left out ${counted(done.left_out, "photo")}.`, partly, !done.complete && "The run has not finished, so photos are missing."];
  byId("exported-summary").textContent = [`${counted(done.objects, "object")} in ${counted(done.photos, "photo")}, in ${done.folder}.`, ...remarks].filter(Boolean).join(" ");
  byId("downloads").replaceChildren(...done.files.map((name) => html("a", { href: address("export/file", { name }), download: name }, name)));
  byId("exported").hidden = false;
}

byId("export").addEventListener("change", ({ target }) => {
  target.dataset.chosen = "true";
  byId("unit").disabled = !MEASURED.includes(byId("format").value);
});

export const keys = () => [[["e"], "Export", () => inTurn(write)]];
