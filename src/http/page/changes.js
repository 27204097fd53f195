// The rows that the last generations removed, added and changed.

import { ask, askText, Follower, parseExactly, request, routeOf } from "./api.js";
import { byId, html, show } from "./dom.js";
import { save } from "./download.js";
import * as format from "./format.js";
import { head, liner, parted } from "./grid.js";
import { nothing, title } from "./panels.js";
import { rolesOf } from "./roles.js";

const GENERATIONS = 5;
/** How many rows of each generation are listed at first, and on request. A file has the rest. */
const [FEW, MANY] = [20, 1000];

const feed = new Follower(draw);
let job;
let listed = FEW;
/** Why the last download failed. */
let mishap;
let drawn;

export const interrupt = () => feed.interrupt();

export function follow(latest) {
  if (latest.name !== job?.name) [listed, mishap] = [FEW, null];
  job = latest;
  const limit = listed;
  if (job.changes > 0)
    feed.want(job.name, `${job.generation} ${job.changes} ${limit}`, (signal) => load(latest, limit, signal));
}

/** The first generation only adds the rows that are shown anyway. */
const lastOf = ({ generation }) => Math.min(GENERATIONS, Math.max(generation - 1, 0));

async function load(job, limit, signal) {
  const last = lastOf(job);
  const [text, { generations }] = await Promise.all([
    // More than are listed, since a row's old and new forms may not be equally far down.
    askText(routeOf(job.name, "changes", { last, limit: limit + FEW }), { signal }),
    ask(routeOf(job.name, "generations", { last }), { signal }),
  ]);
  const changes = text
    .split("\n")
    .filter(Boolean)
    .map((line) => parseExactly(line, 2));
  return { changes, generations, limit };
}

export function draw() {
  const { answer, error } = feed.isSettled ? feed.last : {};
  const isDrawn = answer && answer === drawn && job.changes > 0;
  drawn = answer;
  if (isDrawn) return;
  if (job.changes === 0) {
    const cure = [
      "With ",
      html("code", {}, "changes = 10"),
      " in its config, the job keeps what each generation adds and removes.",
    ];
    return show("changes", title("Changes"), nothing(cure));
  }
  const empty = error ? format.sentence(error.message) : answer ? "No row has changed lately." : "Loading…";
  show(
    "changes",
    title("Changes", mishap ?? "newest first"),
    answer?.changes.length ? table(answer) : nothing(empty),
  );
}

/** Puts a removed row `before` the added one that has its labels, or else its first column, if no other has. */
function paired(changes, columns) {
  const { labels } = rolesOf(columns);
  const rest = new Set(changes);
  for (const places of [labels, ...(labels.length === columns.length && columns.length > 1 ? [[0]] : [])]) {
    const alike = Map.groupBy(rest, ({ row }) => JSON.stringify(places.map((at) => row[at])));
    for (const [old, now, third] of alike.values()) {
      if (third || old.diff !== -1 || now?.diff !== 1) continue;
      now.before = old.row;
      [old, now].forEach((it) => rest.delete(it));
    }
  }
  return [...changes.filter((it) => it.before), ...rest];
}

function table({ changes, generations, limit }) {
  const cells = changes.map(({ row }) => job.columns.map(({ name }) => row[name]));
  const { columns, rows } = parted({ columns: job.columns, rows: cells });
  const all = changes.map(({ generation, diff }, at) => ({ generation, diff: Number(diff), row: rows[at] }));
  const [byGeneration, line] = [Map.groupBy(all, (it) => Number(it.generation)), liner(columns, rows)];
  const across = (kind, ...content) =>
    html("tr", { class: kind }, html("th", { colspan: columns.length + 2, scope: "rowgroup" }, content));
  const row = ({ diff, row, before }) => {
    if (before) return line(row, "→", "changed", before);
    const sign = `${diff < 0 ? "−" : "+"}${Math.abs(diff) > 1 ? Math.abs(diff) : ""}`;
    return line(row, sign, diff < 0 ? "removed" : "added");
  };
  const generation = ({ generation, removed, added }) => {
    const lines = paired(byGeneration.get(generation), columns);
    const counts = html("small", {}, `${format.number(removed)} removed, ${format.number(added)} added`);
    const [value, words] = limit === FEW ? ["more", "Show the rest"] : ["save", "Download all as JSON lines"];
    return html(
      "tbody",
      {},
      across("caption", `Generation ${format.number(generation)} `, counts),
      lines.slice(0, limit).map(row),
      lines.length > limit && across("onward", html("button", { type: "button", value }, words)),
    );
  };
  const newestFirst = generations.filter((it) => byGeneration.has(it.generation)).toReversed();
  return html(
    "div",
    { class: "grid", tabindex: 0, role: "region", "aria-label": "Changed rows" },
    html("table", {}, head(columns, "±"), newestFirst.map(generation)),
  );
}

byId("changes").addEventListener("click", async ({ target }) => {
  if (target.value === "more") {
    listed = MANY;
    follow(job);
  } else if (target.value === "save") {
    const name = `${job.name}-changes.jsonl`;
    const saved = request(routeOf(job.name, "changes", { last: lastOf(job) })).then((it) => save(it, name));
    mishap = await saved.catch((error) => `The download failed: ${error.message}`);
    drawn = null;
  }
});
