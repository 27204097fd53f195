// Which columns tell a result's rows apart, and which are measures of them.

import { isNumeric } from "./grid.js";

const NAMED_AS_LABEL = /(^|[_ ])(id|key|code|zip|rank|year|quarter|month|week|day|hour|minute)$/i;
const TIME = /^\d{4}-\d\d(-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?Z?)?)?$/;

/** The places of the `labels`, and of the `values` that could be drawn. */
export function rolesOf(columns) {
  const places = [...columns.keys()];
  const numbers = places.filter((at) => isNumeric(columns[at]));
  if (columns.some((it) => it.is_aggregate)) {
    const isAggregate = (at) => columns[at].is_aggregate;
    return { labels: places.filter((at) => !isAggregate(at)), values: numbers.filter(isAggregate) };
  }
  // Without a grouping there are only the names to go by, and that a table of numbers starts with its key.
  const measures = numbers.filter((at) => !NAMED_AS_LABEL.test(columns[at].name));
  const values = measures.length === columns.length && columns.length > 1 ? measures.slice(1) : measures;
  return { labels: places.filter((at) => !values.includes(at)), values };
}

/** Times are printed in UTC. */
const instant = (text) => Date.parse(text?.length > 10 ? text.replace(" ", "T").replace(/Z?$/, "Z") : text);

/** The labels that lie along a line, if any do: their `places`, and each row's position `at` it and `name` for that. */
function axisOf({ columns, rows }, labels) {
  const spellsTimes = (at) =>
    rows.some((row) => row[at]) && rows.every((row) => row[at] == null || TIME.test(row[at]));
  const time = labels.find((at) => ["date", "timestamp"].includes(columns[at].type) || spellsTimes(at));
  if (time != null)
    return {
      places: [time],
      at: (row) => instant(row[time]),
      name: (row) => row[time].replace(/ 00:00:00$/, ""),
    };

  const named = (pattern) =>
    labels.find((at) => columns[at].type === "int" && pattern.test(columns[at].name));
  const [year, month, day] = [/(^|_)year$/i, /(^|_)month$/i, /(^|_)day$/i].map(named);
  if (year != null && month != null) {
    const places = day == null ? [year, month] : [year, month, day];
    const at = (row) =>
      Date.UTC(row[year] ?? NaN, (row[month] ?? NaN) - 1, day == null ? 1 : (row[day] ?? NaN));
    return { places, at, name: (row) => places.map((place) => row[place].padStart(2, "0")).join("-") };
  }
  const step = named(/(^|_)(year|quarter|month|week|day|hour|minute)$/i);
  return step != null && { places: [step], at: (row) => Number(row[step] ?? NaN), name: (row) => row[step] };
}

/** What a chart of the table shows. Its `value` is the one that is `picked` by name, or else sorted by, or the first. */
export function sketchOf(table, picked, { sort }) {
  const { columns } = table;
  const { labels, values } = rolesOf(columns);
  const named = (name) => values.find((at) => columns[at].name === name);
  const axis = axisOf(table, labels);
  const isSeries = axis && (columns.some((it) => it.is_aggregate) || recur(table.rows, labels, axis));
  return {
    columns,
    labels,
    values,
    value: named(picked) ?? named(sort) ?? values[0],
    axis: isSeries && axis,
  };
}

/** Whether the other labels come again along the axis. In a list of records each has its own, and makes no line. */
function recur(rows, labels, { places }) {
  const others = labels.filter((at) => !places.includes(at));
  const series = new Set(rows.map((row) => JSON.stringify(others.map((at) => row[at]))));
  return series.size <= Math.max(1, rows.length / 3);
}
