// The rows that the last generations removed and added.

import { askText, Follower, parseExactly, routeOf } from "./api.js";
import { html, show } from "./dom.js";
import * as format from "./format.js";
import { head, liner, parted } from "./grid.js";
import { nothing, title } from "./panels.js";

const GENERATIONS = 5;
/** Of each sign, in each generation. */
const ROWS = 20;

const feed = new Follower(draw);
let job;

export const interrupt = () => feed.interrupt();

export function follow(latest) {
  job = latest;
  if (job.changes > 0)
    feed.want(job.name, `${job.generation} ${job.changes}`, (signal) => load(latest, signal));
}

async function load({ name, generation }, signal) {
  // The first generation only adds the rows that are shown anyway.
  const last = Math.min(GENERATIONS, Math.max(generation - 1, 0));
  const text = await askText(routeOf(name, "changes", { last, limit: ROWS + 1 }), { signal });
  return text.split("\n").filter(Boolean).map(parseExactly);
}

export function draw() {
  const { answer, error } = feed.isSettled ? feed.last : {};
  if (job.changes === 0) {
    const cure = [
      "With ",
      html("code", {}, "changes = 10"),
      " in its config, the job keeps what each generation adds and removes.",
    ];
    return show("changes", title("Changes"), nothing(cure));
  }
  const empty = error ? format.sentence(error.message) : answer ? "No row has changed lately." : "Loading…";
  show("changes", title("Changes", "newest first"), answer?.length ? table(answer) : nothing(empty));
}

function table(changes) {
  const cells = changes.map(({ row }) => job.columns.map(({ name }) => row[name]));
  const { columns, rows } = parted({ columns: job.columns, rows: cells });
  const all = changes.map(({ generation, diff }, at) => ({ generation, diff: Number(diff), row: rows[at] }));
  const line = liner(columns, rows);
  const generation = ([number, changed]) => {
    const [removed, added] = [changed.filter((it) => it.diff < 0), changed.filter((it) => it.diff > 0)];
    const count = (some) =>
      some.length > ROWS ? `over ${ROWS}` : some.reduce((n, it) => n + Math.abs(it.diff), 0);
    const row = ({ diff, row }) => {
      const sign = `${diff < 0 ? "−" : "+"}${Math.abs(diff) > 1 ? Math.abs(diff) : ""}`;
      return line(row, sign, diff < 0 ? "removed" : "added");
    };
    const caption = html(
      "th",
      { colspan: columns.length + 2, scope: "rowgroup" },
      `Generation ${format.number(number)} `,
      html("small", {}, `${count(removed)} removed, ${count(added)} added`),
    );
    const listed = [...removed.slice(0, ROWS), ...added.slice(0, ROWS)];
    return html("tbody", {}, html("tr", { class: "caption" }, caption), listed.map(row));
  };
  const generations = [...Map.groupBy(all, (it) => it.generation)].reverse();
  return html(
    "div",
    { class: "grid", tabindex: 0, role: "region", "aria-label": "Changed rows" },
    html("table", {}, head(columns, "±"), generations.map(generation)),
  );
}
