// Where a job's rows come from and go to: tables, other jobs and its own stages, one to a line, joined at the left.

import { linkTo } from "./address.js";
import { byId, html, meter, show, svg } from "./dom.js";
import * as format from "./format.js";
import { nameOf } from "./progress.js";
import { badge, stateOf, toneOf } from "./state.js";

/** In pixels. Many lanes are narrower, so that they leave room for the words. */
const LANE = 16;
const ALL_LANES = 64;
const BEND = 28;
const MOST_READERS = 12;

export function draw(job, jobs) {
  const nodes = nodesOf(job, new Map(jobs.map((it) => [it.name, it])));
  const lanes = placeInLanes(nodes);
  const [lane, marked] = [Math.min(LANE, ALL_LANES / lanes), nodes.find((it) => it.mark)];
  const totals = job.stages.length > 1 && `${job.stages.length} stages; totals since the start`;
  show("graph-remark", [marked && `${marked.mark}: ${marked.name}`, totals].filter(Boolean).join(" · "));
  byId("edges").setAttribute("width", lanes * lane + LANE);
  show(
    "nodes",
    nodes.map((it) => html("li", { class: it.kind }, it.content)),
  );
  // Words wrap, so only the list knows where its lines are.
  const { top } = byId("nodes").getBoundingClientRect();
  [...byId("nodes").children].forEach((item, at) => {
    const box = item.getBoundingClientRect();
    [nodes[at].x, nodes[at].y] = [nodes[at].lane * lane + LANE, Math.round(box.top - top + box.height / 2)];
  });
  const edges = nodes.flatMap((to) => to.from.map((from) => edge(from, to)));
  show(
    "edges",
    edges,
    nodes.map(({ kind, x, y }) => svg("circle", { class: kind, cx: x, cy: y, r: 5 })),
  );
}

/** The input or stage to look at, and why: it has failed, it is at work, or else, at rest, it has taken longest. */
function markOf(job, longest) {
  const steps = [...job.inputs, ...job.stages];
  if (job.state === "failed") return [steps.find((it) => it.failed), "failed"];
  if (job.state !== "current") return [steps.find((it) => it.at_work), "at work"];
  return [job.stages.length > 1 && longest > 0 && steps.find((it) => it.seconds === longest), "bottleneck"];
}

/** In order, each with the nodes that it takes rows `from`. A source comes just before its first stage. */
function nodesOf(job, jobs) {
  const [nodes, known] = [[], new Map()];
  const add = (kind, content, from = []) =>
    nodes[nodes.push({ kind, content, from, line: nodes.length }) - 1];
  const longest = Math.max(...[...job.inputs, ...job.stages].map((it) => it.seconds));
  const [marked, why] = markOf(job, longest);
  const addTimed = (step, kind, name, [words, figure], from) => {
    const mark = step === marked && why;
    const tone = mark === "failed" ? " failed" : mark ? " holds-up" : "";
    const content = [
      words,
      mark && html("span", { class: "mark" }, mark),
      time(step.seconds, longest),
      figure,
    ];
    return Object.assign(add(kind + tone, content, from), { mark, name });
  };
  const once = (key, make) => known.get(key) ?? known.set(key, make()).get(key);
  const addJob = (other, remark, from) =>
    add(other.state === "failed" ? "job failed" : "job", otherJob(other, remark), from);
  const sources = (input) => [
    ...input.upstream.map((name) => once(name, () => addJob(jobs.get(name) ?? { name }, "job"))),
    ...(input.paths.length ? [once(input, () => addTimed(input, "table", nameOf(input), files(input)))] : []),
  ];

  const stages = job.stages.map((it, at) => {
    const from = it.from_inputs.flatMap((input) => sources(job.inputs[input]));
    return addTimed(it, "stage", `stage ${at + 1}`, stage(it, at), from);
  });
  job.stages.forEach((it, at) => stages[at].from.push(...it.from_stages.map((number) => stages[number])));

  const own = add(
    job.state === "failed" ? "output failed" : "output",
    output(job),
    stages.length ? stages.slice(-1) : job.inputs.flatMap(sources),
  );
  const readers = [...jobs.values()].filter((it) => it.upstream.includes(job.name));
  readers.slice(0, MOST_READERS).forEach((it) => addJob(it, "reads this job", [own]));
  const unlisted = readers.length - MOST_READERS;
  if (unlisted > 0) add("job", words(`and ${format.count(unlisted, "more job")}`), [own]);
  return nodes;
}

const words = (name, remark) =>
  html("div", { class: "words" }, html("b", {}, name), html("small", {}, remark));

const figure = (text) => html("span", { class: "figure" }, text);

const files = ({ table, paths, pending_bytes: pending }) => [
  words(table ?? "Input", `${table ? "table · " : ""}${paths.join(", ")}`),
  figure(pending > 0 && `${format.bytes(pending)} left`),
];

const output = (job) => [
  words(job.name, `output · ${job.output}`),
  job.state === "failed" && badge("bad", "failed"),
  figure(format.count(job.output_rows, "row")),
];

const otherJob = (job, remark) => [
  words(html("a", { href: linkTo({ job: job.name }) }, job.name), remark),
  job.state && [
    job.state !== "current" && badge(toneOf(job), stateOf(job)),
    figure(format.count(job.output_rows, "row")),
  ],
];

const stage = ({ title, rows, updates }, number) => [
  words(title, `stage ${number + 1} · ${format.count(updates, "update")}`),
  figure(format.count(rows, "row")),
];

const time = (seconds, longest) =>
  html(
    "span",
    { class: "time" },
    format.duration(seconds),
    meter("Share of the longest time", ["fill", seconds / (longest || 1)]),
  );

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

function edge(from, to) {
  const [start, end] = [`M${from.x} ${from.y}`, `${to.x} ${to.y}`];
  // Only a recursion leads back up.
  if (from.line >= to.line)
    return svg("path", { class: "back", d: `${start}C-4 ${from.y} -4 ${to.y} ${end}` });
  const turn = to.y - BEND;
  return svg("path", {
    d: `${start}V${turn}C${from.x} ${turn + BEND / 2} ${to.x} ${turn + BEND / 3} ${end}`,
  });
}
