// Asks for the list of jobs and for the job or the query that the address names, once a second, and has them drawn.

import { Activity } from "./activity.js";
import { wanted } from "./address.js";
import { ask, routeOf, token } from "./api.js";
import { flow, roles } from "./chain.js";
import * as changes from "./changes.js";
import { byId, html, show } from "./dom.js";
import * as editor from "./editor.js";
import * as format from "./format.js";
import * as graph from "./graph.js";
import * as jobs from "./jobs.js";
import { askForToken } from "./login.js";
import * as panels from "./panels.js";
import { plots } from "./plots.js";
import { progress } from "./progress.js";
import { rejects } from "./rejects.js";
import * as result from "./result.js";
import { ofJob } from "./selection.js";
import { badge, culprits, notice, verdict } from "./state.js";

const INTERVAL_MS = 1000;
const PATIENCE_MS = 20_000;

let overview = null;
/** The chosen job in full, once that has come. */
let job = null;
let activity = null;
let answeredAt = null;
/** Why the last request got no answer. */
let absence = null;
/** Cuts the pause before the next request short. */
let hurry = () => {};

const isQuery = () => wanted().sql != null;
const chosen = () => (isQuery() ? null : (wanted().job ?? overview?.jobs[0]?.name));
const exists = (name) => overview?.jobs.some((it) => it.name === name);

async function refresh() {
  const options = { signal: AbortSignal.timeout(PATIENCE_MS) };
  const askJob = (name) =>
    ask(routeOf(name), options).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  const early = exists(chosen()) && askJob(chosen());
  let answer;
  [overview, answer] = await Promise.all([ask("jobs", options), early]);
  if (!early && exists(chosen())) answer = await askJob(chosen());
  [answeredAt, absence] = [new Date(), null];
  token.accept();
  if (isQuery()) return editor.follow(overview);
  if (!answer || answer.name !== chosen()) return;
  if (answer.name !== job?.name) {
    activity = new Activity();
    byId("actors").open = answer.stages.length <= 1;
  }
  job = answer;
  activity.add(job);
  follow();
}

function follow() {
  result.follow(ofJob(job));
  changes.follow(job);
}

function draw() {
  const [tone, summary] = absence ? ["bad", "No answer from the daemon"] : verdict(overview.jobs);
  document.body.className = absence ? "lost" : "";
  document.title = [isQuery() ? "SQL" : chosen(), summary, "mrstream"].filter(Boolean).join(" · ");
  byId("board").hidden = byId("sync").hidden = !overview;
  for (const control of document.querySelectorAll("#sync, main :is(button, input, select)")) {
    control.disabled = absence != null;
  }
  show("summary", badge(tone, summary), absence ? since() : culprits(overview.jobs));
  show("notices", absence ? absenceNotice() : reloadNotice());
  if (!overview) return;
  show("memory", panels.memory(overview));
  show("version", `mrstream ${overview.version}`);
  jobs.draw(overview.jobs, chosen());
  byId("query").hidden = !isQuery();
  if (isQuery()) drawQuery();
  else drawJob(chosen());
}

const since = () => answeredAt && html("small", {}, `since ${format.clock(answeredAt)}`);

function drawQuery() {
  byId("details").hidden = true;
  show("heading", panels.name("SQL"));
  ["failure", "progress"].forEach((id) => show(id));
  editor.draw();
}

function absenceNotice() {
  if (absence.status) return notice("bad", "The daemon refused", absence.message);
  const last = answeredAt ? `The last answer came at ${format.clock(answeredAt)}. ` : "";
  return notice("bad", "The daemon is away", `${last}This page goes on asking.`);
}

const reloadNotice = ({ reload_error: error } = overview) =>
  error && notice("bad", "The config was not reloaded, so the running one stays", error);

function drawJob(name) {
  const isKnown = exists(name) && job?.name === name;
  byId("answer").hidden = byId("details").hidden = !isKnown;
  show("progress", isKnown && progress(job));
  if (!isKnown) {
    show("heading", panels.name(name));
    const missing = notice(
      "warn",
      "There is no such job",
      "It may have been renamed or removed. Pick one from the list.",
    );
    return show("failure", exists(name) ? panels.nothing("Loading…") : missing);
  }
  show("heading", panels.heading(job));
  show("failure", panels.failure(job));
  result.draw();
  changes.draw();
  show("rejects", rejects(job));
  graph.draw(job, overview.jobs);
  show("flow", flow(job, activity));
  show("roles", roles(job, activity));
  show("plots", plots(activity));
  show("outages", panels.outages(job));
  show("parts", panels.parts(job, wanted().part));
  show("counters", panels.counters(job));
}

byId("sync").addEventListener("click", async ({ target }) => {
  // A disabled button would lose the focus.
  if (target.ariaDisabled === "true") return;
  target.ariaDisabled = "true";
  show("synced", "Rescanning…");
  const said = await ask("sync", { method: "POST" }).then(
    // The summary beside it has the outcome, and unlike this it stays true.
    () => `Rescanned at ${format.clock(new Date())}`,
    (error) => `The rescan failed: ${error.message}`,
  );
  show("synced", said);
  target.ariaDisabled = null;
  hurry();
});

addEventListener("hashchange", () => {
  if (!overview) return;
  const isSame = isQuery() ? !byId("query").hidden : job?.name === chosen();
  if (!isSame) {
    job = null;
    [result, changes].forEach((it) => it.interrupt());
    editor.leave();
  }
  if (isQuery()) editor.follow(overview);
  else if (isSame) follow();
  draw();
  if (isSame) return;
  jobs.enter();
  if (isQuery()) byId("sql").focus();
  hurry();
});

for (;;) {
  const paused = new Promise((resolve) => {
    hurry = resolve;
    setTimeout(resolve, INTERVAL_MS);
  });
  try {
    if (document.hidden && overview) activity?.interrupt();
    else await refresh();
  } catch (error) {
    [activity, result, changes, editor].forEach((it) => it?.interrupt());
    if (error.status === 401) {
      overview = null;
      await askForToken();
      continue;
    }
    absence = error;
  }
  draw();
  await paused;
}
