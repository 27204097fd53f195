// Rows as a table. Cells are strings, booleans or null.

import { html } from "./dom.js";

/** Past this a cell is cut, even when it may wrap. */
const MOST_CHARACTERS = 4000;
/** A cell with more may not fit its column. */
const LONG = 24;
/** The last of these takes the rest of a line. */
const MOST_PIECES = 40;

export const isNumeric = ({ type }) => ["int", "decimal", "float"].includes(type);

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

export const head = (columns, corner) =>
  html(
    "thead",
    {},
    html(
      "tr",
      {},
      html("th", { class: "index", scope: "col" }, corner),
      columns.map((column) =>
        html(
          "th",
          { scope: "col", class: isNumeric(column) ? "number" : null },
          html("span", { title: column.name }, column.name),
          !column.isGuessed && html("small", {}, column.type),
        ),
      ),
      html("td", { class: "rest" }),
    ),
  );

/** How many characters a plain number has from its point on. */
const fraction = (value) => /\.\d{1,10}$/.exec(value)?.[0].length ?? 0;

/** Gives what draws one of these `rows`, with the points of a column's numbers in line. */
export function liner(columns, rows) {
  const fractions = columns.map((it, at) =>
    isNumeric(it) ? Math.max(0, ...rows.map((row) => fraction(row[at]))) : 0,
  );
  return (row, label, kind) =>
    html(
      "tr",
      { class: kind },
      html("th", { class: "index", scope: "row" }, label),
      columns.map((column, at) => cell(column, row[at], fractions[at])),
      html("td", { class: "rest" }),
    );
}

function cell(column, value = "", longestFraction) {
  const kind = isNumeric(column) ? "number" : "value";
  if (value === null) return html("td", { class: `${kind} null` }, "NULL");
  const whole = String(value);
  const cut = whole.length > MOST_CHARACTERS ? `${whole.slice(0, MOST_CHARACTERS).toWellFormed()}…` : whole;
  const isShort = longestFraction > 0 && /^-?\d+(\.\d{1,10})?$/.test(whole);
  const style = isShort ? { "margin-right": `${longestFraction - fraction(whole)}ch` } : {};
  const text = html("span", { title: isLong(cut) ? cut : null, style }, cut.replace(/\r?\n/g, "↵"));
  return html("td", { class: kind }, text);
}
