// A small chart of one column: lines where the rows have times, and otherwise bars.

import { sum } from "./activity.js";
import { goTo, wanted } from "./address.js";
import { byId, html, show, svg } from "./dom.js";
import * as format from "./format.js";
import { nothing, title } from "./panels.js";

export const MOST_POINTS = 2000;
const MOST_BARS = 14;
const MOST_LINES = 5;

/** The points of the lines, each with its place in the picture, from 0 to 100. */
let plotted = [];
/** Where the pointer is in the picture, while it is there. */
let pointer = null;
let redraw = () => {};

/** Which of very many rows the chart is of: the latest, or those at the end of the order that the user has chosen. */
export function needs({ columns, value, axis }, view) {
  if (axis)
    return { sort: axis.places.map((at) => columns[at].name), isDescending: true, limit: MOST_POINTS };
  const sort = columns[value]?.name;
  return { sort, isDescending: view.sort !== sort || view.isDescending, limit: MOST_BARS };
}

/** `scope` has the `total` of rows, and says whether these are just a page of them, and which end is wanted. */
export function draw(rows, sketch, scope) {
  redraw = () => show("chart", chart(rows, sketch, scope));
  redraw();
}

function chart(rows, { columns, labels, values, value, axis }, { total, isPage, isSmallest }) {
  if (value == null) return nothing("There is no chart, since no column is a number to draw.");
  if (!labels.length && rows.length === 1)
    return nothing("There is no chart of a single row without a label.");
  const nameOf = (row, places) => places.map((at) => row[at] ?? "NULL").join(" · ");
  const points = rows
    .map((row, at) => ({
      row,
      spelled: row[value],
      y: Number(row[value] ?? NaN),
      name: nameOf(row, labels) || `#${at + 1}`,
    }))
    .filter((it) => Number.isFinite(it.y));

  const timed = axis
    ? points.map((it) => ({ ...it, x: axis.at(it.row) })).filter((it) => !Number.isNaN(it.x))
    : [];
  timed.sort((a, b) => a.x - b.x).forEach((it) => (it.when = axis.name(it.row)));
  const isLines = timed.length === 1 || timed[0]?.x < timed.at(-1)?.x;
  const others = labels.filter((at) => !axis?.places?.includes(at));
  const series = [...Map.groupBy(timed, (it) => nameOf(it.row, others))];
  const weight = ([, points]) => sum(points, (it) => Math.abs(it.y));
  if (series.length > MOST_LINES) series.sort((a, b) => weight(b) - weight(a));

  const all = isPage ? rows.length : (total ?? rows.length);
  const amount = `${format.count(all, "row")}${isPage ? " of this page" : ""}`;
  const [end, drawn] = isLines ? ["latest", rows.length] : [isSmallest ? "smallest" : "largest", MOST_BARS];
  const remark = [
    isLines &&
      series.length > MOST_LINES &&
      `largest ${MOST_LINES} of ${format.number(series.length)} series; `,
    drawn < all && `${end} ${format.number(drawn)} of `,
    amount,
  ];
  const pick = (at) => {
    const { name } = columns[at];
    return html("button", { type: "button", value: name, "aria-pressed": at === value }, name);
  };
  const ranked = () => points.toSorted((a, b) => (isSmallest ? a.y - b.y : b.y - a.y)).slice(0, MOST_BARS);
  return [
    title(columns[value].name, remark),
    values.length > 1 && html("div", { class: "picks" }, values.map(pick)),
    !points.length && nothing("This column has only NULLs here."),
    isLines ? lines(series.slice(0, MOST_LINES)) : bars(points.length > MOST_BARS ? ranked() : points),
  ];
}

/** From the least to the most, with 0 in between. */
function scale(points) {
  const ys = points.map((it) => it.y);
  const [low, high] = [Math.min(0, ...ys), Math.max(0, ...ys)];
  return { low, high, share: (y) => (y - low) / (high - low || 1) };
}

function bars(points) {
  const { share } = scale(points);
  const bar = ({ name, y, spelled }) => {
    const [from, to] = [share(Math.min(y, 0)), share(Math.max(y, 0))];
    const style = {
      "margin-left": `${(from * 100).toFixed(1)}%`,
      width: `${((to - from) * 100).toFixed(1)}%`,
    };
    return html(
      "li",
      {},
      html("span", { title: name.slice(0, 400) }, name.slice(0, 400)),
      html("span", {}, html("i", { style })),
      html("span", { title: spelled }, format.brief(y)),
    );
  };
  return html("ol", { class: "bars" }, points.map(bar));
}

function lines(series) {
  const all = series.flatMap(([, points]) => points).sort((a, b) => a.x - b.x);
  const [first, last, { low, high, share }] = [all[0], all.at(-1), scale(all)];
  const left = ({ x }) => (last.x > first.x ? (100 * (x - first.x)) / (last.x - first.x) : 50);
  plotted = series.flatMap(([label, points], number) =>
    points.map((it) => ({ ...it, label, number, left: left(it), top: 100 - 100 * share(it.y) })),
  );
  const place = ({ left, top }) => `${left.toFixed(2)} ${top.toFixed(2)}`;
  const path = (points) =>
    points[0].x < points.at(-1).x
      ? svg("path", { class: `line series-${points[0].number}`, d: `M${points.map(place).join("L")}` })
      : points.map(spot);
  const spot = (point) => svg("path", { class: `spot series-${point.number}`, d: `M${place(point)}h0` });
  const pointed = pointer && nearest();
  const label = `From ${first.when} to ${last.when}, between ${format.brief(low)} and ${format.brief(high)}`;
  const ends = (kind, ...texts) =>
    html(
      "p",
      { class: kind },
      texts.map((it) => html("span", {}, it)),
    );
  const key = ([name], at) => html("span", {}, html("i", { class: `dot series-${at}` }), name.slice(0, 40));
  return [
    html(
      "div",
      { class: "lines" },
      ends("y", ...[high, (high + low) / 2, low].map(format.brief)),
      svg(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
        svg("path", { class: "rule", d: "M0 0H100M0 50H100M0 100H100" }),
        [...Map.groupBy(plotted, (it) => it.number).values()].map(path),
        pointed && spot(pointed),
      ),
      ends("x", ...new Set([first.when, last.when])),
      pointed && tip(pointed),
    ),
    series.length > 1 && html("p", { class: "legend" }, series.map(key)),
  ];
}

/** The pointer picks a time, and among that time's points the closest. */
function nearest() {
  const distance = ({ left, top }) => 20 * Math.abs(left - pointer.left) + Math.abs(top - pointer.top);
  return plotted.reduce((best, it) => (distance(it) < distance(best) ? it : best));
}

function tip({ left, top, when, label, spelled }) {
  const aside = (share) => (share < 50 ? "8px" : "calc(-100% - 8px)");
  const style = { left: `${left}%`, top: `${top}%`, translate: `${aside(left)} ${aside(top)}` };
  return html(
    "output",
    { style },
    [when, label.slice(0, 80)].filter(Boolean).join(" · "),
    html("b", {}, spelled),
  );
}

for (const kind of ["pointermove", "pointerdown"]) {
  byId("chart").addEventListener(kind, ({ target, clientX, clientY }) => {
    const box = target.closest(".lines")?.querySelector("svg").getBoundingClientRect();
    if (!box && !pointer) return;
    pointer = box && {
      left: (100 * (clientX - box.x)) / box.width,
      top: (100 * (clientY - box.y)) / box.height,
    };
    redraw();
  });
}

// A finger leaves as soon as it is lifted, and its value should stay.
byId("chart").addEventListener("pointerleave", ({ pointerType }) => {
  if (!pointer || pointerType === "touch") return;
  pointer = null;
  redraw();
});

byId("chart").addEventListener("click", ({ target }) => {
  if (target.matches("button")) goTo({ ...wanted(), chart: target.value });
});
