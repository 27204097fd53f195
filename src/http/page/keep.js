// Shows the config that would keep a query as a job.

import { byId, show } from "./dom.js";
import * as names from "./names.js";

let query;

/** `sql` is a query that has run, if there is one. */
export function draw(sql) {
  query = sql;
  byId("keep").hidden = !sql;
  byId("keeping").hidden = !sql || byId("keep").ariaExpanded !== "true";
  if (byId("keeping").hidden) return;
  const name = byId("job-name").value.trim() || "result";
  const isTaken = names.all().some((it) => it.name.toLowerCase() === name.toLowerCase());
  const isSound = /^(?![.-])[\p{L}\p{N}_.-]{1,100}$/u.test(name);
  show(
    "objection",
    isTaken ? "That name is taken." : !isSound && "A name has letters, digits, _, - and dots.",
  );
  const key = /^[\w-]+$/.test(name) ? name : basic(name);
  show(
    "config",
    `[jobs.${key}]\noutput = ${basic(`out/${name}`)}\nchanges = 10\nsql = ${lines(sql.trim())}\n`,
  );
}

/** TOML's strings have JSON's escapes, and need one for DEL too. */
const basic = (text) => JSON.stringify(text.toWellFormed()).replaceAll("\x7f", "\\u007f");

const lines = (text) => (/'''|[\0-\x08\x0b-\x1f\x7f]/.test(text) ? basic(text) : `'''\n${text}\n'''`);

byId("keep").addEventListener("click", ({ target }) => {
  target.ariaExpanded = String(target.ariaExpanded !== "true");
  draw(query);
});

byId("job-name").addEventListener("input", () => draw(query));

// Only a page on loopback or behind TLS has a clipboard. Any other leaves the text selected.
byId("copy").addEventListener("click", () => {
  getSelection().selectAllChildren(byId("config"));
  navigator.clipboard?.writeText(byId("config").textContent).catch(() => {});
});
