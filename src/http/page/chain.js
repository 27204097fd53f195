// Draws a job's actors: a band that widens with the records that each role passes on, and figures below it.

import { sum } from "./activity.js";
import { html, meter, svg } from "./dom.js";
import * as format from "./format.js";

const TASKS = {
  reader: "cuts files into lines",
  mapper: "makes keyed records",
  combiner: "sorts and folds",
  router: "deals records out",
  reducer: "stores and merges runs",
  output: "holds the parts",
};

/** The drawing's own units; it is stretched to fit. */
const COLUMN = 200;
const HEIGHT = 120;
const GATE = 12;
const THINNEST = 6;
/** More actors or parts than this are drawn as one. */
const MAX_PIECES = 16;

export function flow(job, activity) {
  const columns = [
    ...activity.roles.map(({ role, actors, rate }) => ({
      role,
      rate,
      sizes: actors.map((it) => it.records),
    })),
    { role: "output", sizes: job.parts.map((part) => part.rows) },
  ];
  const totals = columns.map((column) => sum(column.sizes, Number));
  const gates = columns.map((column, index) => ({
    ...column,
    x: (index + 0.5) * COLUMN,
    // A combiner may fold a thousandfold, and what is left should still show.
    height: THINNEST + (HEIGHT - THINNEST) * Math.sqrt(totals[index] / Math.max(...totals, 1)),
  }));
  const moves = (from) => from.rate > 0 || (from.role === "reducer" && job.state === "publishing");
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${gates.length * COLUMN} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true },
    gates.slice(1).map((to, index) => band(gates[index], to, moves(gates[index]))),
    gates.map((it) => gate(it, activity.live && activity.bottleneck === it.role)),
  );
  return [
    picture,
    html(
      "div",
      { class: "names", "aria-hidden": true },
      gates.map((it) => html("span", {}, it.role)),
    ),
  ];
}

function band(from, to, moving) {
  const [left, right, middle] = [from.x + GATE / 2, to.x - GATE / 2, (from.x + to.x) / 2];
  // `across` runs from -0.5 at the band's top to 0.5 at its bottom.
  const y = (end, across) => (HEIGHT / 2 + end.height * across).toFixed(1);
  const curve = (a, b, x, across) =>
    `C${middle} ${y(a, across)} ${middle} ${y(b, across)} ${x} ${y(b, across)}`;
  const line = (across) => `M${left} ${y(from, across)}${curve(from, to, right, across)}`;
  const outline = `${line(-0.5)}V${y(to, 0.5)}${curve(to, from, left, 0.5)}Z`;
  const threads = Math.min(from.height, to.height) < 20 ? [0] : [-0.36, -0.18, 0, 0.18, 0.36];
  return svg(
    "g",
    { class: `band ${from.role}${moving ? " moving" : ""}` },
    svg("path", { d: outline }),
    threads.map((across) => svg("path", { class: "thread", d: line(across) })),
  );
}

/** A role's bar, cut in proportion to each actor's or part's records. */
function gate({ role, x, height, sizes }, holdsUp) {
  const total = sum(sizes, Number);
  const shares =
    total > 0 && sizes.length <= MAX_PIECES ? sizes.filter(Boolean).map((it) => it / total) : [1];
  const gap = Math.min(2, height / shares.length / 4);
  let top = (HEIGHT - height) / 2;
  const pieces = shares.map((share) => {
    const size = share * (height - gap * (shares.length - 1));
    const piece = svg("rect", { x: x - GATE / 2, y: top, width: GATE, height: size, rx: 2 });
    top += size + gap;
    return piece;
  });
  return svg("g", { class: `gate ${role}${holdsUp ? " holds-up" : ""}` }, pieces);
}

export function roles(job, activity) {
  const card = (role, amount, unit, ...rows) => {
    const marked = activity.bottleneck === role;
    return html(
      "div",
      { class: `role ${role}${marked && activity.live ? " holds-up" : ""}` },
      html("h3", {}, role),
      html("p", { class: "task" }, TASKS[role]),
      html(
        "p",
        { class: "amount", title: format.number(amount) },
        format.short(amount),
        html("small", {}, unit),
      ),
      html("dl", {}, rows),
      marked && html("span", { class: "mark" }, activity.live ? "bottleneck" : "busiest so far"),
    );
  };
  const actors = (group) =>
    card(
      group.role,
      group.records,
      group.role === "reader" ? "lines" : "records",
      row("rate", `${format.short(group.rate)}/s`),
      row(
        "busy",
        activity.live ? format.percent(group.peak) : format.duration(group.busySeconds),
        lanes(group),
      ),
      group.role === "reducer" && job.publish_progress != null
        ? gauge("taken", format.percent(job.publish_progress), job.publish_progress)
        : gauge("queue", format.bytes(group.queued), group.fill),
    );
  const output = card(
    "output",
    job.output_rows,
    "rows",
    row("parts", format.number(job.parts.length)),
    row("size", format.bytes(job.output_bytes)),
    row("took", format.duration(job.publish_seconds)),
  );
  return [activity.roles.map(actors), output];
}

const row = (name, value, picture) =>
  html(
    "div",
    {},
    html("dt", {}, name),
    html("dd", {}, value),
    picture && html("dd", { class: "lanes" }, picture),
  );

const gauge = (name, value, share) => row(name, value, meter(format.percent(share), ["fill", share]));

/** A bar for each actor: solid while it works, hatched while it waits for room downstream. */
function lanes(group) {
  const lane = (name, { busy, blocked }) => {
    const title = `${name}: ${format.percent(busy)} busy, ${format.percent(blocked)} blocked`;
    return meter(title, ["fill", busy], ["blocked", blocked]);
  };
  if (group.actors.length > 4) return lane(`${group.actors.length} ${group.role}s`, group);
  return group.actors.map((actor) => lane(`${group.role} ${actor.index}`, actor));
}
