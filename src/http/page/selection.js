// Which rows the address selects from a source, and how they are loaded.
//
// A source is a job or the answer to a query. It has `columns`, what SQL calls it in `from`, a `version` that changes
// with its rows, and their `total` if that is known. A query's has the rows that are `known` from its answer.

import { sum } from "./activity.js";
import { wanted } from "./address.js";
import { ask, askText, parseExactly, query, routeOf } from "./api.js";
import { parted } from "./grid.js";
import { countOf, pageOf, quoted, subquery, takesValue, TESTS } from "./sql.js";

export const PAGE = 100;

export const ofJob = (job) => ({
  job,
  address: { job: job.name },
  columns: job.columns,
  from: quoted(job.name),
  version: `${job.generation} ${job.published_at} ${job.ready}`,
  total: job.output_rows,
});

export const ofQuery = (sql, known, version) => ({
  sql,
  known,
  address: { sql },
  columns: known.columns,
  from: subquery(sql, known.columns),
  version,
  total: known.more ? null : known.rows.length,
});

const count = (text) => (/^\d{1,15}$/.test(text) ? Number(text) : null);

/** Each is a column, a test and perhaps a value. An address may have been typed, so others are left out. */
function filtersIn(text = "[]") {
  const isSound = ([name, test, value]) =>
    typeof name === "string" &&
    Object.hasOwn(TESTS, test) &&
    (!takesValue(test) || typeof value === "string");
  try {
    return JSON.parse(text).filter(isSound);
  } catch {
    return [];
  }
}

/** Its `total` is null unless the source knows it. `rowsKey` stands for its rows in any order, and `key` for its page. */
export function select(source) {
  const { part, contains, sort, order, ...address } = wanted();
  const [filters, offset, end] = [filtersIn(address.filters), count(address.offset) ?? 0, count(address.end)];
  const isFiltered = Boolean(contains) || filters.length > 0;
  const rowsKey = JSON.stringify([source.address, part, contains, filters]);
  const key = JSON.stringify([rowsKey, sort, order, offset, end]);
  const view = {
    source,
    contains,
    filters,
    sort,
    isDescending: order === "desc",
    offset,
    end,
    isFiltered,
    rowsKey,
    key,
  };
  const isAsPublished = !isFiltered && sort == null;
  if (part == null || !source.job || !isAsPublished)
    return { ...view, isAsPublished, start: 0, total: isFiltered ? null : source.total };
  const file = source.job.parts[count(part)];
  const start = sum(source.job.parts.slice(0, count(part)), (it) => it.rows);
  return { ...view, isAsPublished, part, file, start, total: file?.rows ?? 0 };
}

/** Up to `limit` of its rows, which may be fewer though there are `more`. */
export async function loadRows(view, offset, limit, signal) {
  const { known, job, columns } = view.source;
  let found;
  if (view.isAsPublished && job) {
    const route = routeOf(job.name, "rows", { offset: view.start + offset, limit });
    found = parseExactly(await askText(route, { signal }), 3);
    found.columns = found.columns.map((name) => ({ name, type: "text" }));
  } else if (view.isAsPublished && (!known.more || offset + limit <= known.rows.length)) {
    found = { ...known, rows: known.rows.slice(offset, offset + limit + 1) };
  } else {
    found = await query(pageOf(view, offset, limit + 1), signal);
  }
  const typed = found.columns.map((column) => columns.find((it) => it.name === column.name) ?? column);
  const more = found.more || found.rows.length > limit;
  return { ...parted({ columns: typed, rows: found.rows.slice(0, limit) }), offset, more };
}

/** A page of long rows is a short one. So one that is reached from behind is known by its end, and skips no row. */
export async function loadPage(view, signal) {
  const { end, part, total } = view;
  let offset = end == null ? view.offset : Math.max(end - PAGE, 0);
  for (;;) {
    const limit = Math.max(
      Math.min(PAGE, (end ?? Infinity) - offset, (part == null ? Infinity : total) - offset),
      0,
    );
    const page = await loadRows(view, offset, limit, signal);
    const reached = offset + page.rows.length;
    if (end == null || !page.more || page.rows.length === limit)
      return { ...page, more: page.more && (part == null || reached < total) };
    offset = end - page.rows.length;
  }
}

/** Until a restarted job is up to date, there are only the lines of its files. */
export async function loadPreview({ source, part }, signal) {
  const { lines } = await ask(routeOf(source.job.name, "preview", { lines: PAGE, part: part ?? 0 }), {
    signal,
  });
  const table = parted({ columns: [{ name: "line", type: "text" }], rows: lines.map((it) => [it]) });
  return { ...table, offset: 0, more: false, isPreview: true };
}

export const loadCount = async (view, signal) => Number((await query(countOf(view), signal)).rows[0][0]);
