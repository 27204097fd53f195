// Asks the JSON API for the status once a second, and shows the job that the address names.

import { Activity } from "./activity.js";
import { flow, stages } from "./chain.js";
import { byId, show } from "./dom.js";
import * as panels from "./panels.js";
import { plots } from "./plots.js";

const INTERVAL_MS = 1000;
const PATIENCE_MS = 10_000;
const PREVIEW_LINES = 50;

let report = null;
let activities = new Map();
/** The API's last preview, and the `key` that says of what. */
let preview = {};

async function ask(route, options = { signal: AbortSignal.timeout(PATIENCE_MS) }) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/v1/${route}`, { headers, ...options });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

async function refresh() {
  try {
    report = await ask("status");
  } catch (error) {
    return error.status === 401 ? askForToken() : showLost(error);
  }
  activities = new Map(report.jobs.map(({ name }) => [name, activities.get(name) ?? new Activity()]));
  for (const job of report.jobs) activities.get(job.name).add(report.time, job);
  setScene("board");
  draw();
}

function setScene(scene) {
  byId("login").hidden = scene !== "login";
  byId("board").hidden = byId("sync").hidden = scene === "login" || !report;
  document.body.className = scene;
}

function announce(tone, text) {
  show("summary", panels.badge(tone, text));
  document.title = `${text} · mrstream`;
}

function askForToken() {
  report = null;
  byId("refusal").hidden = sessionStorage.getItem("token") == null;
  setScene("login");
  announce("work", "Locked");
  show("notices");
}

/** The last figures stay, greyed, so that nobody takes them for current. */
function showLost(error) {
  setScene("lost");
  announce("bad", "No answer from the daemon");
  show("notices", error.status && panels.notice("The daemon refused", error.message));
}

function draw() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const job = report.jobs.find(({ name }) => name === wanted.get("job")) ?? report.jobs[0];
  const part = Math.max(
    job.parts.findIndex((_, index) => index === Number(wanted.get("part"))),
    0,
  );
  const activity = activities.get(job.name);
  const refused = report.reload_error;
  loadPreview(job, part);

  announce(...panels.verdict(report.jobs));
  show("memory", panels.memory(report));
  show("notices", refused && panels.notice("The config was not reloaded, so the running one stays", refused));
  show(
    "jobs",
    report.jobs.map((it) => panels.entry(it, activities.get(it.name), it === job)),
  );
  show("heading", panels.heading(job, report.time));
  show("failure", panels.failure(job));
  show("flow", flow(job, activity));
  show("stages", stages(job, activity));
  show("plots", plots(activity));
  show("rejects", panels.rejects(job));
  show("preview", panels.preview(job, part, preview));
  show("parts", panels.parts(job, part));
  show("counters", panels.counters(job));
  show("version", `mrstream ${report.version}`);
}

/** Fetches once per generation, and keeps showing the same job's older lines meanwhile. */
async function loadPreview(job, part) {
  const key = JSON.stringify([job.name, part, job.generation, job.published_at]);
  if (preview.key === key && !preview.error) return;
  preview = { ...(preview.job === job.name && preview), job: job.name, key };
  const route = `jobs/${encodeURIComponent(job.name)}/preview?part=${part}&lines=${PREVIEW_LINES}`;
  const answer = await ask(route).catch((error) => ({ error: error.message }));
  if (preview.key !== key) return;
  preview = { ...answer, job: job.name, key };
  show("preview", panels.preview(job, part, preview));
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  event.target.reset();
  refresh();
});

byId("sync").addEventListener("click", async ({ target }) => {
  target.disabled = true;
  // Whatever went wrong shows in the next status.
  await ask("sync", { method: "POST" }).catch(() => {});
  target.disabled = false;
});

addEventListener("hashchange", () => document.body.className === "board" && draw());

for (;;) {
  if (!document.hidden || !report) await refresh();
  await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
}
