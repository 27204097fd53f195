// The page's smaller panels. Each function turns part of a report into elements.

import { linkTo } from "./address.js";
import { html, meter } from "./dom.js";
import * as format from "./format.js";
import { shareDone } from "./progress.js";
import { badge, notice, stateOf, toneOf } from "./state.js";

/** A job may have 10,000 parts. */
const MAX_PARTS = 100;

export const title = (name, remark) => html("header", {}, html("h3", {}, name), html("small", {}, remark));
export const nothing = (text) => html("p", { class: "nothing" }, text);
export const name = (text) => html("h2", { id: "name" }, text);

const table = (label, rows) =>
  html(
    "div",
    { class: "scroll", tabindex: 0, role: "region", "aria-label": label },
    html("table", {}, html("tbody", {}, rows)),
  );
const cell = (kind, ...content) => html("td", { class: kind }, content);

export function memory({ memory_reserved_bytes: reserved, memory_budget_bytes: budget }) {
  const text = `${format.bytes(reserved)} of ${format.bytes(budget)}`;
  return [html("span", {}, `Memory ${text}`), meter(`${text} reserved`, ["fill", reserved / budget])];
}

export function heading(job) {
  const fact = (name, value) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  const published = job.published_at == null ? "not yet" : format.ago(job.time - job.published_at);
  const progress = shareDone(job) == null ? "" : ` ${format.percent(shareDone(job))}`;
  return [
    name(job.name),
    badge(toneOf(job), stateOf(job) + progress),
    html(
      "dl",
      {},
      job.lag_seconds >= 1 && fact("Behind by", format.duration(job.lag_seconds)),
      fact("Generation", format.number(job.generation)),
      fact("Published", published),
      job.as_of != null && fact("As of", format.clock(new Date(job.as_of * 1000))),
      job.input_files > 0 &&
        fact("Input", `${format.count(job.input_files, "file")}, ${format.bytes(job.input_bytes)}`),
      fact("State", format.bytes(job.run_bytes)),
    ),
  ];
}

export function failure(job) {
  // An alert is read out whenever it changes, so it leaves the restarts to the history.
  if (job.error != null) return notice("bad", "The job has failed, and is tried again", job.error);
  if (job.test?.failing)
    return notice("bad", "The test fails", "It should give no rows, and gives those below.");
  if (job.waiting_for == null) return null;
  // The daemon puts a job's name between backticks.
  const cause = job.waiting_for
    .split("`")
    .map((it, at) => (at % 2 ? html("a", { href: linkTo({ job: it }) }, it) : it));
  return notice("work", "The job is waiting", ["It waits for ", cause, "."]);
}

export function outages(job) {
  const row = ({ failed_at: since, recovered_at: until, error, restarts }) => {
    const took = format.duration((until ?? job.time) - since);
    return html(
      "tr",
      {},
      cell("when", format.clock(new Date(since * 1000))),
      cell(
        "when",
        until == null ? badge("bad", `failing for ${took}`) : badge("good", `recovered after ${took}`),
      ),
      cell("when quiet", format.count(restarts, "restart")),
      cell("cause", error),
    );
  };
  return (
    job.outages.length > 0 && [
      title("Failures", "newest first"),
      table("Failures", job.outages.toReversed().map(row)),
    ]
  );
}

export function parts(job, chosen) {
  const largest = job.parts.reduce((most, part) => Math.max(most, part.bytes), 0);
  const skew = (largest * job.parts.length) / job.output_bytes;
  const remark = job.parts.length > 1 && largest > 0 && `the largest is ${skew.toFixed(1)}× the mean`;
  // Of very many parts, the largest are those that show skew.
  const shown = job.parts.map((part, index) => ({ ...part, index }));
  if (shown.length > MAX_PARTS) shown.sort((a, b) => b.bytes - a.bytes).length = MAX_PARTS;
  // The rows of a file in a folder are no stretch of the output.
  const link = (name, part) =>
    name.includes("/")
      ? name
      : html("a", { href: linkTo({ job: job.name, part }), "aria-current": `${part}` === chosen }, name);
  const row = ({ name, rows, bytes, index }) =>
    html(
      "tr",
      {},
      cell("name", link(name, index)),
      cell("bar", meter(format.bytes(bytes), ["fill", bytes / (largest || 1)])),
      cell("number", format.count(rows, "row")),
      cell("number quiet", format.bytes(bytes)),
    );
  const heading = shown.length < job.parts.length ? `Largest ${MAX_PARTS} parts` : "Parts";
  return [title(heading, remark), shown.length ? table("Parts", shown.map(row)) : nothing("None yet.")];
}

export function counters(job) {
  const rows = (totals, kind) =>
    Object.entries(totals).map(([name, total]) =>
      html("tr", { class: kind }, cell("counter", name), cell("number", format.number(total))),
    );
  const all = [...rows(job.counters, "own"), ...rows(job.built_in_counters, "built-in")];
  return [title("Counters"), all.length ? table("Counters", all) : nothing("None yet.")];
}
