// Spells a selection of rows as a live query. Users' text only ever becomes a quoted name or a literal.

import { isNested, isNumeric, pieceOf } from "./grid.js";

export const quoted = (name) => `"${name.replaceAll('"', '""')}"`;

const literal = (text) => `'${text.replaceAll("'", "''")}'`;

const isNumber = (text) => /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text);

/** How a filter may test a column, with the words for it. Those about NULL take no value. */
export const TESTS = {
  has: "contains",
  "=": "is",
  "<>": "is not",
  "<": "<",
  "<=": "≤",
  ">": ">",
  ">=": "≥",
  null: "is NULL",
  "not null": "is not NULL",
};

export const takesValue = (test) => !test.endsWith("null");

/** A column's `value`, its `text` as the table shows it, and what it is as a `number` if it may be one. */
function termOf({ columns }, name) {
  const [column, value] = [columns.find((it) => it.name === name), quoted(name)];
  if (!column && pieceOf(name)) {
    const text = `split_part("line", '\t', ${pieceOf(name)})`;
    return { value: text, text, number: `TRY_CAST(${text} AS DOUBLE)` };
  }
  if (!column || column.type === "text") return { value, text: value };
  if (isNested(column)) return { value, text: `to_json(${value})`, comparesAsText: true };
  const comparesAsText = ["boolean", "interval"].includes(column.type);
  return { value, text: `CAST(${value} AS TEXT)`, number: isNumeric(column) ? value : null, comparesAsText };
}

const has = ({ text }, sought) => `contains(lower(${text}), lower(${literal(sought)}))`;

function condition(source, [name, test, given]) {
  const term = termOf(source, name);
  if (test === "has") return has(term, given);
  if (!takesValue(test)) return `${term.value} IS ${test.toUpperCase()}`;
  const operator = test === "<>" ? "IS DISTINCT FROM" : test;
  if (term.number && isNumber(given.trim())) return `${term.number} ${operator} ${given.trim()}`;
  return `${term.comparesAsText ? term.text : term.value} ${operator} ${literal(given)}`;
}

function where({ source, contains, filters }) {
  const anywhere = () =>
    source.columns.map(({ name }) => has(termOf(source, name), contains)).join("\n  OR ");
  const all = [...filters.map((it) => condition(source, it)), ...(contains ? [`(${anywhere()})`] : [])];
  return all.length ? `\nWHERE ${all.join("\n  AND ")}` : "";
}

function orderBy({ source, sort, isDescending }) {
  const keys = [sort ?? []].flat().flatMap((name) => {
    const { number, value } = termOf(source, name);
    return [...new Set([number ?? value, value])];
  });
  return keys.length ? `\nORDER BY ${keys.map((it) => (isDescending ? `${it} DESC` : it)).join(", ")}` : "";
}

/** `sort` may also be a list of names. */
export function rowsOf(view) {
  const clauses = where(view) + orderBy(view);
  return (!clauses && view.source.sql) || `SELECT * FROM ${view.source.from}${clauses}`;
}

export const pageOf = (view, offset, limit) =>
  `SELECT * FROM ${view.source.from}${where(view)}${orderBy(view)}\nLIMIT ${limit} OFFSET ${offset}`;

export const countOf = (view) => `SELECT count(*) FROM ${view.source.from}${where(view)}`;

/** A query as something to select from, with the names that its answer has given to its columns. */
export function subquery(sql, columns) {
  const names = columns.map(({ name }) => quoted(name)).join(", ");
  return `(\n${sql.replace(/;\s*(--.*\s*)*$/, "")}\n) AS result (${names})`;
}
