// What stands rejected, file by file.

import { sum } from "./activity.js";
import { html } from "./dom.js";
import * as format from "./format.js";
import { nothing, title } from "./panels.js";

export function rejects({ rejected, rejects_by_file: files }) {
  if (rejected === 0) return null;
  const elsewhere = rejected - sum(files, (it) => it.rejected);
  const rest = elsewhere > 0 ? `${format.number(elsewhere)} more are in other files. ` : "";
  return [
    title("Rejected", records(rejected)),
    html("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": "Rejects" }, files.map(file)),
    nothing([rest, html("code", {}, "mrstream rejects"), " prints up to 1,000 for each file."]),
  ];
}

const records = (count) => format.exactly(count, "record");

function file({ file, rejected, rejects }) {
  const example = ({ line, cause, text }) =>
    html(
      "li",
      {},
      html("small", {}, line ? `line ${format.number(line)}` : "whole file"),
      html("span", {}, cause),
      html("code", { title: text }, text),
    );
  return html(
    "article",
    {},
    html("h4", {}, html("code", {}, file), html("small", {}, records(rejected))),
    html("ul", {}, rejects.map(example)),
  );
}
