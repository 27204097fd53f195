// The page's words and tables. Each function turns part of a report into elements.

import { miniature } from "./chain.js";
import { html, meter } from "./dom.js";
import * as format from "./format.js";

/** A job may have 10,000 parts. */
const MAX_PARTS = 100;

const TONES = {
  starting: "work",
  ingesting: "work",
  publishing: "work",
  waiting: "work",
  current: "good",
  failed: "bad",
};

export const linkTo = (job, part = 0) => `#${new URLSearchParams(part ? { job, part } : { job })}`;

export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

export const notice = (title, text) =>
  html("div", { class: "notice", role: "alert" }, html("b", {}, title), html("pre", {}, text));

/** The one thing to know, as `[tone, text]`. */
export function verdict(jobs) {
  const those = (tone) => jobs.filter((job) => TONES[job.state] === tone).length;
  const all = format.count(jobs.length, "job");
  if (those("bad")) return ["bad", `${those("bad")} of ${all} failed`];
  if (those("work")) return ["work", `${those("work")} of ${all} at work`];
  return ["good", "Every output is current"];
}

export function memory({ memory_reserved_bytes: reserved, memory_budget_bytes: budget }) {
  const text = `${format.bytes(reserved)} of ${format.bytes(budget)}`;
  return [html("span", {}, `Memory ${text}`), meter(`${text} reserved`, ["fill", reserved / budget])];
}

export function entry(job, activity, selected) {
  const progress = job.lag_seconds >= 1 && `${format.duration(job.lag_seconds)} behind`;
  return html(
    "a",
    { href: linkTo(job.name), "aria-current": selected ? "page" : null },
    html("b", { title: job.name }, job.name),
    badge(TONES[job.state], job.state),
    html(
      "small",
      {},
      progress || format.count(job.output_rows, "row"),
      job.rejected > 0 && html("span", { class: "warn" }, ` · ${format.short(job.rejected)} rejected`),
    ),
    miniature(activity),
  );
}

export function heading(job, now) {
  const fact = (name, value) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  const published = job.published_at == null ? "not yet" : format.ago(now - job.published_at);
  const noLag = job.state === "current" ? "nothing" : "–";
  const lag = job.lag_seconds > 0 ? format.duration(job.lag_seconds) : noLag;
  return [
    html(
      "div",
      {},
      html("h2", {}, job.name),
      badge(TONES[job.state], job.state),
      html("code", {}, job.output),
    ),
    html(
      "dl",
      {},
      fact("Generation", format.number(job.generation)),
      fact("Published", published),
      fact("Behind by", lag),
      fact("Input", `${format.count(job.input_files, "file")}, ${format.bytes(job.input_bytes)}`),
      fact("State", `${format.count(job.runs, "run")}, ${format.bytes(job.run_bytes)}`),
    ),
  ];
}

export function failure(job) {
  const restarts = job.restarts > 0 ? `, and has been restarted ${format.count(job.restarts, "time")}` : "";
  if (job.error != null) return notice(`The job has failed${restarts}`, job.error);
  return job.waiting_for != null && notice("The job is waiting", `It waits for ${job.waiting_for}.`);
}

const title = (name, remark) => html("header", {}, html("h3", {}, name), html("small", {}, remark));
const nothing = (text) => html("p", { class: "nothing" }, text);
const table = (rows) =>
  html("div", { class: "scroll", tabindex: 0 }, html("table", {}, html("tbody", {}, rows)));
const cell = (kind, ...content) => html("td", { class: kind }, content);
const someOf = (shown, all, noun) => `${shown < all ? `first ${shown} of ` : ""}${format.count(all, noun)}`;

export function rejects(job) {
  const row = ({ file, line, cause, text }) =>
    html("tr", {}, cell("place", line ? `${file}:${line}` : file), cell("cause", cause), cell("text", text));
  if (job.rejected === 0) return [];
  return [title("Rejected", someOf(job.rejects.length, job.rejected, "record")), table(job.rejects.map(row))];
}

export function preview(job, part, { lines, more, error }) {
  const head = title(
    "Output",
    part > 0 ? `from ${job.parts[part].name}` : format.count(job.output_rows, "row"),
  );
  if (error) return [head, nothing(error)];
  if (!lines) return [head, nothing("Loading…")];
  if (!lines.length) return [head, nothing(job.generation ? "No rows." : "Nothing is published yet.")];
  const row = (line, index) =>
    html(
      "tr",
      {},
      cell("index", index + 1),
      line.split("\t").map((value) => cell("value", value)),
    );
  return [head, table(lines.map(row)), more && nothing("The rest is not shown; mrstream cat prints it all.")];
}

export function parts(job, selected) {
  const largest = job.parts.reduce((most, part) => Math.max(most, part.bytes), 0);
  const skew = (largest * job.parts.length) / job.output_bytes;
  const remark = job.parts.length > 1 && largest > 0 && `the largest is ${skew.toFixed(1)}× the mean`;
  // Of very many parts, the largest are those that show skew.
  const shown = job.parts.map((part, index) => ({ ...part, index }));
  if (shown.length > MAX_PARTS) shown.sort((a, b) => b.bytes - a.bytes).length = MAX_PARTS;
  const row = ({ name, rows, bytes, index }) =>
    html(
      "tr",
      {},
      cell("name", html("a", { href: linkTo(job.name, index), "aria-current": index === selected }, name)),
      cell("bar", meter(format.bytes(bytes), ["fill", bytes / (largest || 1)])),
      cell("number", format.count(rows, "row")),
      cell("number quiet", format.bytes(bytes)),
    );
  const name = shown.length < job.parts.length ? `Largest ${MAX_PARTS} parts` : "Parts";
  return [title(name, remark), shown.length ? table(shown.map(row)) : nothing("None yet.")];
}

export function counters(job) {
  const rows = (totals, kind) =>
    Object.entries(totals).map(([name, total]) =>
      html("tr", { class: kind }, cell("counter", name), cell("number", format.number(total))),
    );
  const all = [...rows(job.counters, "own"), ...rows(job.built_in_counters, "built-in")];
  return [title("Counters"), all.length ? table(all) : nothing("None yet.")];
}
