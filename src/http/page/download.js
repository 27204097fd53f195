// Saves the selected rows: a whole output as it is published, and any others as CSV.

import { post, request, routeOf, token, urlOf } from "./api.js";
import { byId, html, show } from "./dom.js";
import { rowsOf } from "./sql.js";

const FORMATS = {
  text: "text",
  csv: "CSV",
  excel: "CSV",
  jsonl: "JSON lines",
  parquet: "Parquet",
  delta: "Parquet",
};

const link = byId("download");
let view;

const isWholeOutput = () => view.source.job && view.isAsPublished;

export function draw(latest) {
  if (latest.key !== view?.key) show("mishap");
  view = latest;
  const { job } = view.source;
  link.hidden = job?.generation === 0;
  link.href = isWholeOutput() ? urlOf(routeOf(job.name, "download")) : location.hash;
  const what = isWholeOutput() ? `${view.part == null ? "" : "all as "}${FORMATS[job.output_format]}` : "CSV";
  show("download", `Download ${what}`);
}

/** A link can send neither a token nor a query, so the browser gathers such a file before it saves it. */
export async function save(response, name) {
  const href = URL.createObjectURL(await response.blob());
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function fetchAndSave({ source }) {
  if (!isWholeOutput()) return save(await post(rowsOf(view), "csv"), `${source.job?.name ?? "result"}.csv`);
  const response = await request(routeOf(source.job.name, "download"));
  return save(response, decodeURIComponent(response.headers.get("Content-Disposition").split("''").at(-1)));
}

link.addEventListener("click", async (event) => {
  const isBusy = link.ariaDisabled === "true" || document.body.className === "lost";
  if (!isBusy && isWholeOutput() && !token.get()) return;
  event.preventDefault();
  if (isBusy) return;
  link.ariaDisabled = "true";
  show("mishap");
  await fetchAndSave(view).catch((error) => show("mishap", `The download failed: ${error.message}`));
  link.ariaDisabled = null;
});
