// A small chart of rows that are a label or a time with a number: bars for labels, and lines for times.

import { html, svg } from "./dom.js";
import * as format from "./format.js";
import { isNumeric } from "./grid.js";

/** A wider table is a list of records, and no summary. */
const MOST_COLUMNS = 6;
const MOST_BARS = 14;
const MOST_LINES = 5;

const isTime = ({ type }) => type === "date" || type === "timestamp";

/** The places of the columns that tell rows apart, and of those that could be drawn. */
function rolesOf(columns) {
  const places = [...columns.keys()];
  // A number in front, such as a year or a rank, is a label.
  const isValue = (at) => isNumeric(columns[at]) && at > 0;
  if (columns.length === 2 && isNumeric(columns[0]) && !isNumeric(columns[1]))
    return { labels: [1], values: [0] };
  const firstValues = places.filter(isValue);
  const lastLabel = places.findLast((at) => !isValue(at));
  const values = firstValues.some((at) => at > lastLabel)
    ? firstValues.filter((at) => at > lastLabel)
    : firstValues;
  return { labels: places.filter((at) => !values.includes(at)), values };
}

export const isChartable = (columns) => columns.length <= MOST_COLUMNS && rolesOf(columns).values.length > 0;

/** `isWhole` says whether these are all rows of the output. `picked` names the column to draw. */
export function chart({ columns, rows }, isWhole, picked) {
  if (!isChartable(columns)) return null;
  const { labels, values } = rolesOf(columns);
  const value = values.find((at) => columns[at].name === picked) ?? values[0];
  const time = labels.find((at) => isTime(columns[at]));
  const nameOf = (row, places) => places.map((at) => row[at] ?? "NULL").join(" · ");
  const points = rows
    .filter((row) => row[value] != null && Number.isFinite(Number(row[value])))
    .map((row) => ({ row, spelled: row[value], y: Number(row[value]), name: nameOf(row, labels) }));
  if (points.length < 2) return null;

  const timed = points.map((it) => ({ ...it, x: instant(it.row[time]), when: it.row[time] }));
  const others = labels.filter((at) => at !== time);
  const series = Map.groupBy(
    timed.filter((it) => !Number.isNaN(it.x)).sort((a, b) => a.x - b.x),
    (it) => nameOf(it.row, others),
  );
  const isLines = series.size <= MOST_LINES && [...series.values()].some((it) => it[0].x < it.at(-1).x);
  const amount = `${format.count(points.length, "row")}${isWhole ? "" : " of this page"}`;
  const remark = isLines || points.length <= MOST_BARS ? amount : `largest ${MOST_BARS} of ${amount}`;

  const pick = (at) => {
    const { name } = columns[at];
    return html("button", { type: "button", value: name, "aria-pressed": at === value }, name);
  };
  return [
    html("header", {}, html("h3", {}, columns[value].name), html("small", {}, remark)),
    values.length > 1 && html("div", { class: "picks" }, values.map(pick)),
    isLines ? lines(series) : bars(points),
  ];
}

/** Times are printed in UTC. */
const instant = (text) => Date.parse(text?.length > 10 ? `${text.replace(" ", "T")}Z` : text);

/** From the least to the most, with 0 in between. */
function scale(points) {
  const ys = points.map((it) => it.y);
  const [low, high] = [Math.min(0, ...ys), Math.max(0, ...ys)];
  return { low, high, share: (y) => (y - low) / (high - low || 1) };
}

function bars(all) {
  const points = all.length > MOST_BARS ? all.toSorted((a, b) => b.y - a.y).slice(0, MOST_BARS) : all;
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
  const all = [...series.values()].flat().sort((a, b) => a.x - b.x);
  const [first, last, { low, high, share }] = [all[0], all.at(-1), scale(all)];
  const place = ({ x, y }) =>
    `${((100 * (x - first.x)) / (last.x - first.x)).toFixed(2)} ${(100 - 100 * share(y)).toFixed(2)}`;
  const path = (points, at) =>
    svg("path", { class: `line series-${at}`, d: `M${points.map(place).join("L")}` });
  const label = `From ${first.when} to ${last.when}, between ${format.brief(low)} and ${format.brief(high)}`;
  const ends = (kind, ...texts) =>
    html(
      "p",
      { class: kind },
      texts.map((it) => html("span", {}, it)),
    );
  const key = (name, at) => html("span", {}, html("i", { class: `dot series-${at}` }), name.slice(0, 40));
  return [
    html(
      "div",
      { class: "lines" },
      ends("y", ...[high, (high + low) / 2, low].map(format.brief)),
      svg(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
        svg("path", { class: "rule", d: "M0 0H100M0 50H100M0 100H100" }),
        [...series.values()].map(path),
      ),
      ends("x", ...[first, last].map((it) => it.when.replace(" 00:00:00", ""))),
    ),
    series.size > 1 && html("p", { class: "legend" }, [...series.keys()].map(key)),
  ];
}
