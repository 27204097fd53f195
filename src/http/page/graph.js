// Where a job's rows come from and go to: tables, other jobs and its own stages, one to a line, joined at the left.

import { linkTo } from "./address.js";
import { html, meter, svg } from "./dom.js";
import * as format from "./format.js";
import { title } from "./panels.js";
import { badge, stateOf, toneOf } from "./state.js";

/** In pixels. */
const LINE = 46;
const LANE = 16;
const BEND = 28;
const MOST_READERS = 12;

export function graph(job, jobs) {
  const nodes = nodesOf(job, new Map(jobs.map((it) => [it.name, it])));
  const lanes = placeInLanes(nodes);
  const edges = nodes.flatMap((to) => to.from.map((from) => edge(from, to)));
  const dots = nodes.map((it) => svg("circle", { class: it.kind, cx: x(it), cy: y(it), r: 5 }));
  const size = { width: (lanes + 1) * LANE, height: nodes.length * LINE };
  const remark = job.stages.length > 1 && `${job.stages.length} stages; totals since the start`;
  return [
    title("Graph", remark),
    html(
      "div",
      { class: "graph" },
      svg("svg", { ...size, "aria-hidden": true }, edges, dots),
      html(
        "ol",
        {},
        nodes.map((it) => html("li", { class: it.kind }, it.content)),
      ),
    ),
  ];
}

/** In order, each with the nodes that it takes rows `from`. A source comes just before its first stage. */
function nodesOf(job, jobs) {
  const [nodes, known] = [[], new Map()];
  const add = (kind, content, from = []) =>
    nodes[nodes.push({ kind, content, from, line: nodes.length }) - 1];
  const once = (key, make) => known.get(key) ?? known.set(key, make()).get(key);
  const sources = ({ table, paths, upstream }) => [
    ...upstream.map((name) => once(`job ${name}`, () => add("job", otherJob(jobs.get(name) ?? { name })))),
    ...(paths.length ? [once(`files ${table} ${paths}`, () => add("table", files(table, paths)))] : []),
  ];

  const longest = Math.max(...job.stages.map((it) => it.seconds));
  const atWork = job.stages.find((it) => it.at_work);
  const slowest = job.stages.length > 1 && longest > 0 && job.stages.find((it) => it.seconds === longest);
  const stages = job.stages.map((it, at) => {
    const mark = it === atWork ? "at work" : it === slowest && "bottleneck";
    const from = it.from_inputs.flatMap((input) => sources(job.inputs[input]));
    return add(`stage${mark ? " holds-up" : ""}`, stage(it, at, longest, mark), from);
  });
  job.stages.forEach((it, at) => stages[at].from.push(...it.from_stages.map((number) => stages[number])));

  const own = add("output", output(job), stages.length ? stages.slice(-1) : job.inputs.flatMap(sources));
  const readers = [...jobs.values()].filter((it) => it.upstream.includes(job.name));
  readers.slice(0, MOST_READERS).forEach((it) => add("job", otherJob(it, "reads this job"), [own]));
  const unlisted = readers.length - MOST_READERS;
  if (unlisted > 0) add("job", words(`and ${format.count(unlisted, "more job")}`), [own]);
  return nodes;
}

const words = (name, remark) =>
  html(
    "div",
    { class: "words" },
    html("b", { title: typeof name === "string" ? name : null }, name),
    html("small", { title: remark }, remark),
  );

const figure = (text) => html("span", { class: "figure" }, text);

const files = (table, paths) => words(table ?? "Input", `${table ? "table · " : ""}${paths.join(", ")}`);

const output = (job) => [
  words(job.name, `output · ${job.output}`),
  figure(format.count(job.output_rows, "row")),
];

const otherJob = (job, remark = "job") => [
  words(html("a", { href: linkTo({ job: job.name }) }, job.name), remark),
  job.state && [
    job.state !== "current" && badge(toneOf(job), stateOf(job)),
    figure(format.count(job.output_rows, "row")),
  ],
];

function stage({ title, rows, seconds, updates }, number, longest, mark) {
  return [
    words(title, `stage ${number + 1} · ${format.count(updates, "update")}`),
    mark && html("span", { class: "mark" }, mark),
    html(
      "span",
      { class: "time" },
      format.duration(seconds),
      meter("Share of the longest time", ["fill", seconds / (longest || 1)]),
    ),
    figure(format.count(rows, "row")),
  ];
}

/** Gives each node the first lane that no edge runs through at its line. Returns how many lanes there are. */
function placeInLanes(nodes) {
  for (const to of nodes) for (const from of to.from) from.until = Math.max(from.until ?? 0, to.line);
  const takenUntil = [];
  for (const node of nodes) {
    const free = takenUntil.findIndex((line) => line <= node.line);
    node.lane = free < 0 ? takenUntil.length : free;
    takenUntil[node.lane] = node.until ?? node.line;
  }
  return takenUntil.length;
}

const x = (node) => (node.lane + 1) * LANE;
const y = (node) => (node.line + 0.5) * LINE;

function edge(from, to) {
  const [start, end] = [`M${x(from)} ${y(from)}`, `${x(to)} ${y(to)}`];
  // Only a recursion leads back up.
  if (from.line >= to.line)
    return svg("path", { class: "back", d: `${start}C-4 ${y(from)} -4 ${y(to)} ${end}` });
  const turn = y(to) - BEND;
  return svg("path", {
    d: `${start}V${turn}C${x(from)} ${turn + BEND / 2} ${x(to)} ${turn + BEND / 3} ${end}`,
  });
}
