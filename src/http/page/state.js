// How a job's state is told, wherever it appears.

import { html } from "./dom.js";
import * as format from "./format.js";

const TONES = {
  starting: "work",
  ingesting: "work",
  publishing: "work",
  waiting: "work",
  current: "good",
  failed: "bad",
};

export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

export const notice = (tone, title, text) =>
  html("div", { class: `notice ${tone}`, role: "alert" }, html("b", {}, title), html("pre", {}, text));

const isFlawed = (job) => job.state === "current" && job.rejected > 0;

export const toneOf = (job) => (isFlawed(job) ? "warn" : TONES[job.state]);

export const stateOf = (job) =>
  isFlawed(job) ? `current, ${format.short(job.rejected)} rejected` : job.state;

/** The one thing to know, as `[tone, text]`. */
export function verdict(jobs) {
  const those = (has) => jobs.filter(has).length;
  const ofAll = (some) => `${some} of ${format.count(jobs.length, "job")}`;
  const [failed, working, flawed] = ["bad", "work", "warn"].map((tone) => those((it) => toneOf(it) === tone));
  if (failed) return ["bad", `${ofAll(failed)} failed`];
  if (working) return ["work", `${ofAll(working)} at work`];
  if (flawed) return ["warn", `Current, with rejects in ${format.count(flawed, "job")}`];
  return ["good", "Every output is current"];
}
