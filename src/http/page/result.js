// The result: a page of rows, and the ways to other rows.

import { sum } from "./activity.js";
import { goTo, linkTo, wanted } from "./address.js";
import { ask, askText, Follower, parseExactly, request, routeOf, token, urlOf } from "./api.js";
import { chart, isChartable } from "./chart.js";
import { byId, html, show } from "./dom.js";
import * as format from "./format.js";
import { head, isLong, liner, parted } from "./grid.js";
import { nothing } from "./panels.js";

const PAGE = 100;
/** The chart is of a whole output up to this size, and otherwise of the page. */
const CHARTED = 2000;

const FORMATS = {
  text: "text",
  csv: "CSV",
  excel: "CSV",
  jsonl: "JSON lines",
  parquet: "Parquet",
  delta: "Parquet",
};

const page = new Follower(draw);
const whole = new Follower(draw);
let job;
/** What the address asks for. */
let view;
/** Why the last download failed. */
let mishap;
/** The answer in the table, which may be too large to draw every second. */
let drawn;
/** The name of the column that the user has picked for the chart. */
let charted;

export const interrupt = () => [page, whole].forEach((it) => it.interrupt());

/** Which rows the address selects: where they `start` in the output, and their `total` if that is known. */
function selection() {
  const { part, key, contains, offset } = wanted();
  const common = { job: job.name, offset: /^\d{1,15}$/.test(offset) ? Number(offset) : 0, start: 0 };
  if (key != null) return { ...common, search: { key } };
  if (contains != null) return { ...common, search: { contains } };
  if (part == null) return { ...common, total: job.output_rows };
  const file = /^\d+$/.test(part) ? job.parts[Number(part)] : null;
  const start = sum(job.parts.slice(0, Number(part)), (it) => it.rows);
  return { ...common, part, file, start, total: file?.rows ?? 0 };
}

const addressOf = ({ job, part, search }, offset) => ({ job, part, ...search, offset: offset || null });
const keyOf = (view) => linkTo(addressOf(view, view.offset));

export function follow(latest) {
  const before = view;
  job = latest;
  view = selection();
  if (!before || keyOf(before) !== keyOf(view)) {
    const [match, sought] = Object.entries(view.search ?? {})[0] ?? [byId("match").value, ""];
    [byId("match").value, byId("sought").value, mishap] = [match, sought, null];
  }
  const version = `${job.generation} ${job.published_at} ${job.ready}`;
  const [asked, of] = [view, job];
  page.want(keyOf(view), version, (signal) => loadPage(of, asked, signal));
  if (chartsWhole()) whole.want(job.name, version, (signal) => loadRows(of, { limit: CHARTED }, signal));
}

const chartsWhole = () =>
  !view.search &&
  !view.part &&
  job.output_rows > PAGE &&
  job.output_rows <= CHARTED &&
  isChartable(job.columns);

async function loadRows(job, parameters, signal) {
  const { rows, more, columns } = parseExactly(
    await askText(routeOf(job.name, "rows", parameters), { signal }),
  );
  const typed = columns.map((name) => job.columns.find((it) => it.name === name) ?? { name, type: "text" });
  return { ...parted({ columns: typed, rows }), more };
}

async function loadPage(job, view, signal) {
  const { start, offset, total, search, part } = view;
  const limit = part == null ? PAGE : Math.max(Math.min(PAGE, total - offset), 0);
  const loaded = await loadRows(job, { ...search, offset: start + offset, limit }, signal).catch(
    async (error) => {
      if (error.status !== 503 || search || offset > 0) throw error;
      // Until a restarted job is up to date, there are only the lines of its files.
      const { lines } = await ask(routeOf(job.name, "preview", { lines: limit, part: part ?? 0 }), {
        signal,
      });
      const rows = lines.map((it) => [it]);
      return { ...parted({ columns: [{ name: "line", type: "text" }], rows }), more: false, isPreview: true };
    },
  );
  const more = loaded.more && (part == null || offset + loaded.rows.length < total);
  const earlier = page.isSettled && page.last.answer?.rows.map((row) => JSON.stringify(row));
  return { ...loaded, view, more, earlier: earlier && new Set(earlier) };
}

export function draw() {
  const { error, answer } = page.last;
  // Another page of the same job stays until the next has come.
  const shown = answer?.view.job === job.name ? answer : null;
  const scroller = byId("rows");
  scroller.ariaBusy = String(!page.isSettled);
  const failure = page.isSettled && error && nothing([format.sentence(error.message), otherSearch(view)]);
  if (failure || !shown || shown !== drawn)
    show("rows", failure || (shown ? table(shown) : nothing("Loading…")));
  drawn = shown;
  if (scroller.dataset.view !== page.last.view) scroller.scrollTo(0, 0);
  scroller.dataset.view = page.last.view;

  show("scope", mishap ? html("span", { class: "bad" }, mishap) : scope(shown));
  drawPager(shown);
  byId("wrap").hidden = !shown?.rows.some((row) => row.some(isLong));
  byId("download").hidden = job.generation === 0;
  byId("download").href = urlOf(routeOf(job.name, "download"));
  show("download", `Download ${FORMATS[job.output_format]}`);

  const all = chartsWhole() && whole.isSettled && whole.last.answer;
  const isAll = shown && !shown.view.search && shown.rows.length === job.output_rows;
  show("chart", shown && !shown.isPreview && chart(all || shown, all ? !all.more : isAll, charted));
}

function table({ columns, rows, view, earlier }) {
  const kind = (row) => (earlier && !earlier.has(JSON.stringify(row)) ? "fresh" : null);
  const line = liner(columns, rows);
  const body = rows.map((row, at) => line(row, format.number(view.offset + at + 1), kind(row)));
  return [
    html("table", {}, head(columns, "#"), html("tbody", {}, body)),
    !rows.length && nothing(whyEmpty(view)),
  ];
}

function whyEmpty({ search, offset, part, file }) {
  if (job.generation === 0) return "Nothing is published yet.";
  if (part != null && !file) return "There is no such part.";
  if (offset > 0) return `There are no rows from ${format.number(offset + 1)} on.`;
  if (search?.key != null) return ["No row has this key.", otherSearch({ search })];
  return search ? "No row contains this." : part != null ? "This part has no rows." : "No rows.";
}

const otherSearch = ({ search }) =>
  search?.key != null && [
    " The key is what the rows are sorted by first. ",
    html("a", { href: linkTo({ job: job.name, contains: search.key }) }, "Search every column instead"),
  ];

function scope(shown) {
  const back = html("a", { href: linkTo({ job: job.name }) }, "Show all rows");
  const { search, part, file } = view;
  if (search?.key != null) return [html("span", {}, "Rows of the key ", html("code", {}, search.key)), back];
  if (search) return [html("span", {}, "Rows that contain ", html("code", {}, search.contains)), back];
  if (part != null)
    return [
      html("span", {}, file ? "Rows of " : "There is no part ", html("code", {}, file?.name ?? part)),
      back,
    ];
  return (
    shown?.isPreview &&
    "These are the first lines of the last output. Paging and search return once the job is up to date."
  );
}

/** Where each of the pager's buttons leads, if anywhere. */
function offsets() {
  const { answer } = page.last;
  const back = view.offset > 0;
  const last = Math.floor((view.total - 1) / PAGE) * PAGE;
  // Pages can be turned faster than they come.
  const [step, more] = page.isSettled ? [answer?.rows.length, answer?.more] : [PAGE, view.offset < last];
  return {
    first: back ? 0 : null,
    previous: back ? Math.max(view.offset - PAGE, 0) : null,
    next: more ? view.offset + step : null,
    last: more && last > view.offset ? last : null,
  };
}

function drawPager(shown) {
  for (const [id, offset] of Object.entries(offsets())) byId(id).ariaDisabled = String(offset == null);
  byId("result").classList.toggle("single", view.offset === 0 && !shown?.more);
  if (!shown?.rows.length) return show("range");
  const { offset, total } = shown.view;
  const end = offset + shown.rows.length;
  const all = shown.more || shown.isPreview ? total : end;
  if (offset === 0 && all === end) return show("range", `${format.number(end)} row${end === 1 ? "" : "s"}`);
  show(
    "range",
    `${format.number(offset + 1)}–${format.number(end)}`,
    all != null && ` of ${format.number(all)}`,
  );
}

for (const id of ["first", "previous", "next", "last"]) {
  byId(id).addEventListener("click", () => offsets()[id] != null && goTo(addressOf(view, offsets()[id])));
}

byId("parts").addEventListener("click", ({ target }) => target.matches("a") && byId("rows").focus());

byId("chart").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  charted = target.value;
  draw();
});

byId("jump").addEventListener("submit", (event) => {
  event.preventDefault();
  goTo(addressOf(view, Math.max(byId("row").valueAsNumber - 1, 0)));
  event.target.reset();
});

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  goTo({ job: job.name, [byId("match").value]: byId("sought").value || null });
});

// A link cannot send the token, so with one the browser gathers the file before it saves it.
byId("download").addEventListener("click", async (event) => {
  const link = event.currentTarget;
  const isBusy = link.ariaDisabled === "true" || document.body.className === "lost";
  if (isBusy || token.get()) event.preventDefault();
  if (isBusy || !token.get()) return;
  [link.ariaDisabled, mishap] = ["true", null];
  try {
    const response = await request(routeOf(job.name, "download"));
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''").at(-1));
    const href = URL.createObjectURL(await response.blob());
    html("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    mishap = `The download failed: ${error.message}`;
  }
  link.ariaDisabled = null;
});
