// How far a job is with its present work, for the top of its page.

import { sum } from "./activity.js";
import { html, meter } from "./dom.js";
import * as format from "./format.js";

const shareRead = (inputs) =>
  1 - sum(inputs, (it) => it.pending_bytes) / (sum(inputs, (it) => it.noticed_bytes) || 1);

export const nameOf = ({ table, upstream }) => table ?? upstream[0] ?? "Input";

/** The share of its present step that is done, if that is known. A job that is only tried again shows none. */
export function shareDone(job) {
  const share = { publishing: job.publish_progress, ingesting: shareRead(job.inputs) }[job.state];
  return share > 0 && share < 1 ? Math.min(share, 0.99) : null;
}

export function progress(job) {
  // Most updates take less, and the page should not jump at each.
  if (job.lag_seconds < 1 || !["ingesting", "publishing"].includes(job.state)) return null;
  const step = (name, share, remark) =>
    html(
      "li",
      {},
      html("b", {}, name),
      share == null ? html("span", {}) : meter(format.percent(share), ["fill", share]),
      html("small", {}, share != null && `${format.percent(share)} `, remark),
    );
  const table = (it) => step(nameOf(it), shareRead([it]), `of ${format.bytes(it.noticed_bytes)} read`);
  const at = job.stages.findIndex((it) => it.at_work);
  const stage = job.stages.length > 1 && at >= 0 && `Stage ${at + 1} of ${job.stages.length}`;
  const steps = [
    ...job.inputs.filter((it) => it.noticed_bytes > 0).map(table),
    job.publish_progress != null
      ? step(stage || "Output", job.publish_progress, "written")
      : stage && step(stage, null, job.stages[at].title),
  ].filter(Boolean);
  return steps.length > 0 && html("ul", {}, steps);
}
