// The form that narrows a result, and the line that says how it is narrowed.

import { goTo, linkTo, reselected } from "./address.js";
import { byId, html, show } from "./dom.js";
import * as format from "./format.js";
import { rowsOf, takesValue, TESTS } from "./sql.js";

let view;
/** The names in the list of columns, after its first entry, which is any column. */
let names = [];

/** `columns` are those of the table, unless it is empty, and so cannot tell how a script's lines are parted. */
export function draw(latest, columns, total, isPreview) {
  if (linkTo(latest.source.address) !== linkTo(view?.source.address ?? {})) {
    byId("search").reset();
    names = latest.source.columns.map((it) => it.name);
  }
  [view, names] = [latest, columns?.map((it) => it.name) ?? names];
  show(
    "column",
    ["Any column", ...names].map((it) => html("option", {}, it)),
  );
  fitForm();
  const preview =
    "These are the first lines of the last output. Paging and search return once the job is up to date.";
  show("scope", isPreview ? preview : scope(total));
}

function fitForm() {
  const isAny = byId("column").selectedIndex === 0;
  byId("test").hidden = isAny;
  byId("sought").hidden = !isAny && !takesValue(byId("test").value);
}

const spelt = (filters) => (filters.length ? JSON.stringify(filters) : null);

function chip(without, ...words) {
  const remove = html(
    "a",
    { href: linkTo(reselected(without)), title: "Remove", "aria-label": "Remove" },
    "×",
  );
  return html("span", { class: "chip" }, html("span", {}, words), remove);
}

function scope(total) {
  const { source, contains, filters, isFiltered, sort, part, file } = view;
  const code = (text) => html("code", {}, text);
  if (part != null) return chip({}, file ? "Rows of " : "There is no part ", code(file?.name ?? part));
  if (!isFiltered && sort == null) return null;
  const filter = ([name, test, value], at) =>
    chip(
      { filters: spelt(filters.toSpliced(at, 1)) },
      `${name} ${TESTS[test]} `,
      takesValue(test) && code(value),
    );
  const ofAll = source.total == null ? "" : ` of ${format.number(source.total)}`;
  return [
    contains && chip({ contains: null }, "Any column contains ", code(contains)),
    filters.map(filter),
    sort != null &&
      chip({ sort: null, order: null }, `By ${sort}, ${view.isDescending ? "descending" : "ascending"}`),
    isFiltered && html("b", {}, total == null ? "Counting…" : `${format.exactly(total, "row")}${ofAll}`),
    html("a", { href: linkTo({ sql: rowsOf(view) }), class: "aside" }, "Open as SQL"),
  ];
}

show(
  "test",
  Object.entries(TESTS).map(([value, words]) => html("option", { value }, words)),
);

byId("search").addEventListener("change", fitForm);

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  const [name, test, value] = [
    names[byId("column").selectedIndex - 1],
    byId("test").value,
    byId("sought").value,
  ];
  if (name == null) return goTo(reselected({ contains: value || null }));
  // It takes the place of one that tests the column in the same way.
  const others = view.filters.filter((it) => it[0] !== name || it[1] !== test);
  goTo(reselected({ filters: spelt([...others, takesValue(test) ? [name, test, value] : [name, test]]) }));
});
