// The result of a job or a query: a page of its rows, their count, and their chart.

import { goTo, linkTo, reselected, wanted } from "./address.js";
import { Follower } from "./api.js";
import * as chart from "./chart.js";
import { byId, html, show } from "./dom.js";
import * as download from "./download.js";
import * as filters from "./filters.js";
import * as format from "./format.js";
import { head, isLong, isNumeric, liner } from "./grid.js";
import * as pager from "./pager.js";
import { nothing } from "./panels.js";
import { sketchOf } from "./roles.js";
import { loadCount, loadPage, loadPreview, loadRows, select } from "./selection.js";

/** A look at a larger result starts no query of its own accord, so its chart is of the page. */
const MOST_CHARTED = 1_000_000;
/** A query that follows the generations takes at most a third of the time. */
export const REST = 2;

const page = new Follower(() => (followPage(), draw()));
const count = new Follower(draw, REST);
const charted = new Follower(draw, REST);
/** What the address asks for. */
let view;
/** The answer in the table, which may be too large to draw every second. */
let drawn;

export const interrupt = () => [page, count, charted].forEach((it) => it.interrupt());

export function follow(source) {
  const asked = (view = select(source));
  page.rest = view.isAsPublished ? 0 : REST;
  page.want(view.key, source.version, (signal) => load(asked, signal));
  followPage();
}

async function load(view, signal) {
  const loaded = await loadPage(view, signal).catch((error) => {
    const isAtStart = view.source.job && view.isAsPublished && !view.offset && !view.end;
    return error.status === 503 && isAtStart ? loadPreview(view, signal) : Promise.reject(error);
  });
  const earlier = page.answer && new Set(page.answer.rows.map((row) => JSON.stringify(row)));
  return { ...loaded, view, earlier };
}

const isWhole = ({ offset, more }) => offset === 0 && !more;

/** How many rows are selected, if that is known yet. */
function total() {
  const { answer } = page;
  if (answer && !answer.more && (answer.rows.length || isWhole(answer)))
    return answer.offset + answer.rows.length;
  return view.total ?? (count.last.view === view.rowsKey ? count.answer : null);
}

/** Asks for what the page cannot tell. */
function followPage() {
  const [{ answer }, asked, { version }] = [page, view, view.source];
  if (!answer || isWhole(answer)) return;
  if (view.total == null) count.want(view.rowsKey, version, (signal) => loadCount(asked, signal));
  if (!answer.rows.length && total() != null) {
    return location.replace(linkTo({ ...wanted(), offset: null, end: total() || null }));
  }
  const sketch = sketchOf(answer, wanted().chart, view);
  if (sketch.value == null || view.part != null || (total() ?? 0) > MOST_CHARTED) return;
  const { limit, ...order } = chart.needs(sketch, view);
  const sorted = { ...view, ...order, isAsPublished: false };
  // Few rows are cheaper to fetch than to sort.
  const rows = (signal) =>
    asked.total != null && asked.total <= chart.MOST_POINTS
      ? loadRows(asked, 0, chart.MOST_POINTS, signal)
      : loadRows(sorted, 0, limit, signal);
  charted.want(chartKey(sketch), version, rows);
}

const chartKey = (sketch) => JSON.stringify([view.rowsKey, chart.needs(sketch, view), view.sort]);

export function draw() {
  const { error, answer } = page.last;
  // Other rows of the same source stay until the next have come.
  const shown = answer && linkTo(answer.view.source.address) === linkTo(view.source.address) ? answer : null;
  const scroller = byId("rows");
  scroller.ariaBusy = String(!page.isSettled);
  const failure = page.isSettled && error && nothing(format.sentence(error.message));
  if (failure || !shown || shown !== drawn)
    show("rows", failure || (shown ? table(shown) : nothing("Loading…")));
  drawn = shown;
  if (scroller.dataset.view !== page.last.view) scroller.scrollTop = 0;
  scroller.dataset.view = page.last.view;

  filters.draw(view, shown?.rows.length ? shown.columns : null, total(), shown?.isPreview);
  pager.draw(view, page.answer, shown, total());
  download.draw(view);
  byId("wrap").hidden = !shown?.rows.some((row) => row.some(isLong));
  drawChart(shown);
}

function drawChart(shown) {
  if (!shown?.rows.length || shown.isPreview) return show("chart");
  const sketch = sketchOf(shown, wanted().chart, view);
  const isAsked = !isWhole(shown) && sketch.value != null && charted.last.view === chartKey(sketch);
  const all = isAsked && charted.last.answer;
  const fits = all && all.columns.length === shown.columns.length;
  const scope = {
    total: total(),
    isPage: !fits && !isWhole(shown),
    isSmallest: !chart.needs(sketch, view).isDescending,
  };
  chart.draw(fits ? all.rows : shown.rows, sketch, scope);
}

function table({ columns, rows, view, offset, earlier, isPreview }) {
  const kind = (row) => (earlier && !earlier.has(JSON.stringify(row)) ? "fresh" : null);
  const line = liner(columns, rows);
  const body = rows.map((row, at) => line(row, format.number(offset + at + 1), kind(row)));
  return [
    html("table", {}, head(columns, "#", !isPreview && view), html("tbody", {}, body)),
    !rows.length && nothing(whyEmpty(view, offset)),
  ];
}

function whyEmpty({ source, isFiltered, part, file }, offset) {
  if (source.job?.generation === 0) return "Nothing is published yet.";
  if (part != null && !file) return "There is no such part.";
  if (offset > 0) return "Loading…";
  return isFiltered ? "No row matches." : part != null ? "This part has no rows." : "No rows.";
}

// Numbers are sorted from the largest first. The third click goes back to the order that the rows have.
byId("rows").addEventListener("click", ({ target }) => {
  const name = target.closest("thead button")?.value;
  if (name == null) return;
  const startsDescending = isNumeric(drawn.columns.find((it) => it.name === name));
  const isSecond = view.sort === name && view.isDescending === startsDescending;
  const sort = view.sort === name && !isSecond ? null : name;
  goTo(reselected({ sort, order: sort != null && startsDescending !== isSecond ? "desc" : null }));
});

byId("parts").addEventListener("click", ({ target }) => target.matches("a") && byId("rows").focus());
