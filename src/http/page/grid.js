// Rows as a table. Cells are strings, booleans or null, and a nested value is its JSON.

import { html } from "./dom.js";

/** Past this a cell is cut, even when it may wrap. */
const MOST_CHARACTERS = 4000;
/** A cell with more may not fit its column. */
const LONG = 24;
/** The last of these takes the rest of a line. */
const MOST_PIECES = 40;

export const isNumeric = ({ type }) => ["int", "decimal", "float"].includes(type);

export const isNested = ({ type }) => /^(list|struct|map)\(/.test(type);

/** Which piece of a line a column is, counted from 1, if `parted` has named it. */
export const pieceOf = (name) => /^column ([1-9]\d?)$/.exec(name)?.[1];

export const isLong = (value) => typeof value === "string" && value.length > LONG;

function pieces(line) {
  const first = line.split("\t", MOST_PIECES).slice(0, -1);
  return [...first, line.slice(first.reduce((length, it) => length + it.length + 1, 0))];
}

/** A script's row is one `line`. Its tabs part it into columns, so that each is shortened by itself. */
export function parted({ columns, rows }) {
  if (columns.length > 1 || columns[0].name !== "line") return { columns, rows };
  const cells = rows.map(([line]) => (line == null ? [null] : pieces(line)));
  const width = Math.max(...cells.map((row) => row.length));
  if (width <= 1) return { columns, rows };
  const column = (_, at) => {
    const isNumber = cells.every((row) => /^-?\d+(\.\d+)?$/.test(row[at]));
    return { name: `column ${at + 1}`, type: isNumber ? "decimal" : "text", isGuessed: true };
  };
  return { columns: Array.from({ length: width }, column), rows: cells };
}

/** With a `view` of the rows, each name is a button that sorts them. */
export function head(columns, corner, view) {
  const heading = (column) => {
    const { name, type, isGuessed } = column;
    const words = [html("span", { title: name }, name), !isGuessed && html("small", { title: type }, type)];
    const order = view?.sort === name ? (view.isDescending ? "descending" : "ascending") : null;
    return html(
      "th",
      { scope: "col", class: isNumeric(column) ? "number" : null, "aria-sort": order },
      view ? html("button", { type: "button", value: name }, words) : words,
    );
  };
  const index = html("th", { class: "index", scope: "col" }, corner);
  return html("thead", {}, html("tr", {}, index, columns.map(heading), html("td", { class: "rest" })));
}

/** How many characters a plain number has from its point on. */
const fraction = (value) => /\.\d{1,10}$/.exec(value)?.[0].length ?? 0;

/** Gives what draws one of these `rows`, with the points of a column's numbers in line, and perhaps what it was `before`. */
export function liner(columns, rows) {
  const fractions = columns.map((it, at) =>
    isNumeric(it) ? Math.max(0, ...rows.map((row) => fraction(row[at]))) : 0,
  );
  const cell = (column, at, row, before = row) => {
    const [old, value] = [before, row].map((it) => spelling(it[at], fractions[at]));
    const content = before[at] === row[at] ? value : [html("del", {}, old), html("ins", {}, value)];
    return html("td", { class: isNumeric(column) ? "number" : "value" }, content);
  };
  return (row, label, kind, before) =>
    html(
      "tr",
      { class: kind },
      html("th", { class: "index", scope: "row" }, label),
      columns.map((column, at) => cell(column, at, row, before)),
      html("td", { class: "rest" }),
    );
}

function spelling(value = "", longestFraction) {
  if (value === null) return html("span", { class: "null" }, "NULL");
  const whole = String(value);
  const cut = whole.length > MOST_CHARACTERS ? `${whole.slice(0, MOST_CHARACTERS).toWellFormed()}…` : whole;
  const isShort = longestFraction > 0 && /^-?\d+(\.\d{1,10})?$/.test(whole);
  const style = isShort ? { "margin-right": `${longestFraction - fraction(whole)}ch` } : {};
  return html("span", { title: isLong(cut) ? cut : null, style }, cut.replace(/\r?\n/g, "↵"));
}
