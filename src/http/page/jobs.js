// The list of jobs. It is one stop for Tab, and the arrow keys move within it.

import { linkTo } from "./address.js";
import { byId, html, show } from "./dom.js";
import * as format from "./format.js";
import { stateOf, toneOf } from "./state.js";

/** Fewer jobs than this need no filter. */
const MANY = 8;

let drawn = {};

const links = () => [...byId("jobs").querySelectorAll("a")];

export function draw(jobs, chosen) {
  const isNewChoice = chosen !== drawn.chosen;
  drawn = { jobs, chosen };
  byId("filter").hidden = jobs.length < MANY;
  const words = byId("filter").hidden ? [] : byId("filter").value.toLowerCase().split(/\s+/);
  const listed = jobs
    .filter((job) => words.every((word) => `${job.name} ${stateOf(job)}`.toLowerCase().includes(word)))
    .sort((a, b) => (toneOf(b) === "bad") - (toneOf(a) === "bad"));
  const stop = listed.find((job) => job.name === chosen) ?? listed[0];

  // Entries are rewritten in place, so the focus has to follow a job that moves.
  const focused = links().find((link) => link === document.activeElement)?.hash;
  const entries = listed.map((job) => entry(job, job.name === chosen, job === stop));
  show("jobs", entries.length ? entries : html("p", { class: "nothing" }, "No job matches."));
  if (focused)
    links()
      .find((link) => link.hash === focused)
      ?.focus({ preventScroll: true });
  if (isNewChoice) byId("jobs").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  byId("to-sql").ariaCurrent = chosen == null ? "page" : null;
  show("menu", `Jobs (${format.number(jobs.length)})`);
}

function entry(job, isChosen, isStop) {
  const lag = job.lag_seconds >= 1 && `${format.duration(job.lag_seconds)} behind`;
  const tone = toneOf(job);
  return html(
    "a",
    { href: linkTo({ job: job.name }), "aria-current": isChosen ? "page" : null, tabindex: isStop ? 0 : -1 },
    html("i", { class: `dot ${tone}` }),
    html("b", {}, job.name),
    html(
      "small",
      {},
      job.test && "test · ",
      lag || format.count(job.output_rows, "row"),
      tone !== "good" && [" · ", html("span", { class: tone }, stateOf(job).replace("current, ", ""))],
    ),
  );
}

/** Leaves the list for the chosen job's details. */
export function enter() {
  byId("menu").ariaExpanded = "false";
  byId("main").focus({ preventScroll: true });
  scrollTo(0, 0);
}

byId("filter").addEventListener("input", () => draw(drawn.jobs, drawn.chosen));

byId("menu").addEventListener("click", ({ currentTarget: menu }) => {
  menu.ariaExpanded = String(menu.ariaExpanded !== "true");
});

// The chosen job's own link changes no address.
byId("jobs").addEventListener("click", ({ target }) => target.closest("[aria-current]") && enter());

byId("picker").addEventListener("keydown", (event) => {
  const all = links();
  const at = all.indexOf(event.target);
  if (at < 0 && event.key === "Enter") return all[0]?.click();
  const ends = at < 0 ? {} : { Home: all[0], End: all.at(-1) };
  const next = { ArrowDown: all[at + 1], ArrowUp: all[at - 1] ?? byId("filter"), ...ends }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select, textarea") || byId("board").hidden) return;
  event.preventDefault();
  byId("menu").ariaExpanded = "true";
  (byId("filter").hidden ? byId("jobs").querySelector("[tabindex='0']") : byId("filter")).focus();
});
