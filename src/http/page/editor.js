// The SQL box: runs the address's query, says what is wrong with it, and runs it again for new generations.

import { goTo, linkTo, wanted } from "./address.js";
import { Follower, query } from "./api.js";
import { byId, html, show } from "./dom.js";
import * as format from "./format.js";
import * as keep from "./keep.js";
import * as names from "./names.js";
import * as result from "./result.js";
import { ofQuery, select } from "./selection.js";
import { rowsOf } from "./sql.js";

/** How many characters are shown on either side of a mistake. */
const CONTEXT = 60;

const box = byId("sql");
const answer = new Follower(answered, result.REST);
/** The address's query, and how often Run has asked for the same again. */
let [sql, runs] = [null, 0];
/** The jobs' generations when it was last asked for, and how often that was. */
let [seen, version] = [null, 0];
let isStopped = false;
/** Whether the user is waiting for the answer, who may otherwise be typing the next query. */
let isAwaited = false;

export const interrupt = () => answer.interrupt();

/** The user has gone to a job. */
export function leave() {
  answer.interrupt();
  sql = null;
}

export function follow(overview) {
  names.follow(overview);
  if (wanted().sql !== sql) {
    [sql, isStopped, seen] = [wanted().sql, false, null];
    if (sql) box.value = sql;
  }
  if (!sql.trim() || isStopped) return answer.interrupt();
  if (!seen || (byId("follow").checked && hasNews(overview.jobs))) {
    seen = new Map(overview.jobs.map((job) => [job.name, job.generation]));
    version += 1;
  }
  const [text, stamp] = [sql, version];
  answer.want(`${runs} ${sql}`, stamp, async (signal) => ofQuery(text, await query(text, signal), stamp));
  if (answer.answer) result.follow(answer.answer);
}

/** Whether a job that it names has published since. Files have no generations, so a table or a view goes by all jobs. */
function hasNews(jobs) {
  const named = names.mentionedIn(sql);
  const counts = (job) =>
    named.some((it) => it.name === job.name || it.kind === "table" || it.kind === "view");
  return jobs.some((job) => job.generation !== seen.get(job.name) && counts(job));
}

function answered() {
  if (sql == null) return;
  const span = spanOf(answer.last.error);
  if (span && isAwaited && box.value === sql) {
    box.focus();
    box.setSelectionRange(...span);
  }
  isAwaited = false;
  if (answer.answer) result.follow(answer.answer);
  draw();
}

export function draw() {
  const isAsked = Boolean(sql.trim()) && !isStopped;
  const { answer: source, error, seconds } = isAsked && answer.isSettled ? answer.last : {};
  const isRunning = isAsked && !answer.isSettled;
  byId("stop").hidden = !isRunning;
  byId("answer").hidden = !source;
  show("mistake", error && mistake(error));
  show("account", isRunning ? "Running…" : isStopped ? "Stopped" : source && account(source.known, seconds));
  names.draw();
  keep.draw(source && rowsOf(select(source)));
  if (source) result.draw();
}

function account({ generations, rejected }, seconds) {
  const read = Object.entries(generations).map(([job, generation]) => `${job} at generation ${generation}`);
  const lost = rejected > 0 ? [`${format.exactly(Number(rejected), "record")} rejected`] : [];
  return [format.duration(seconds), ...read.slice(0, 3), ...lost].join(" · ");
}

/** The daemon counts characters, and a string counts some of them twice. */
const spanOf = (error) =>
  error?.span && [error.span.start, error.span.end].map((at) => [...sql].slice(0, at).join("").length);

function mistake(error) {
  const [start, end] = spanOf(error) ?? [];
  const message = html("b", {}, format.sentence(error.message));
  if (start == null) return html("div", { class: "notice bad" }, message);
  const lines = sql.slice(0, start).split("\n");
  const [before, after] = [lines.at(-1).slice(-CONTEXT), sql.slice(end).split("\n")[0].slice(0, CONTEXT)];
  const place = html("small", {}, `Line ${lines.length}, column ${lines.at(-1).length + 1}`);
  const excerpt = html("pre", {}, before, html("mark", {}, sql.slice(start, end) || " "), after);
  return html("div", { class: "notice bad" }, message, " ", place, excerpt);
}

byId("editor").addEventListener("submit", (event) => {
  event.preventDefault();
  [runs, isStopped, isAwaited, seen] = [runs + 1, false, true, null];
  const address = { sql: box.value };
  // The same address again is no change of it.
  if (linkTo(address) === linkTo(wanted())) dispatchEvent(new Event("hashchange"));
  else goTo(address);
});

byId("stop").addEventListener("click", () => {
  isStopped = true;
  answer.interrupt();
  box.focus();
  draw();
});

box.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) byId("editor").requestSubmit();
});
