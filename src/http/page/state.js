// How a job's state is told, wherever it appears.

import { linkTo } from "./address.js";
import { html } from "./dom.js";
import * as format from "./format.js";

const MOST_CULPRITS = 3;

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

const isFailingTest = (job) => job.state === "current" && job.test?.failing;

export const toneOf = (job) => (isFailingTest(job) ? "bad" : isFlawed(job) ? "warn" : TONES[job.state]);

export function stateOf(job) {
  if (isFailingTest(job)) return "failing";
  const state = job.test && job.state === "current" ? "passing" : job.state;
  return isFlawed(job) ? `${state}, ${format.short(job.rejected)} rejected` : state;
}

/** Links to the first jobs that have failed. */
export function culprits(jobs) {
  const failed = jobs.filter((it) => toneOf(it) === "bad");
  const link = ({ name }) => html("a", { href: linkTo({ job: name }), class: "bad" }, name);
  return [failed.slice(0, MOST_CULPRITS).map(link), failed.length > MOST_CULPRITS && "…"];
}

/** The one thing to know, as `[tone, text]`. */
export function verdict(jobs) {
  const those = (has) => jobs.filter(has).length;
  const ofAll = (some) => `${some} of ${format.count(jobs.length, "job")}`;
  const [failed, working, flawed] = ["bad", "work", "warn"].map((tone) => those((it) => toneOf(it) === tone));
  const tests = those(isFailingTest);
  const troubles = [
    failed > tests && `${ofAll(failed - tests)} failed`,
    tests && `${format.count(tests, "test")} failing`,
  ];
  if (failed) return ["bad", troubles.filter(Boolean).join(", ")];
  if (working) return ["work", `${ofAll(working)} at work`];
  if (flawed) return ["warn", `Current, with rejects in ${format.count(flawed, "job")}`];
  return ["good", "Every output is current"];
}
