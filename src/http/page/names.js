// What a query may name. A click puts a name in the box, and Tab completes one.

import { ask, Follower } from "./api.js";
import { byId, html, show } from "./dom.js";
import { quoted } from "./sql.js";

const MOST_LISTED = 60;
/** Those that a table or a column is likely to be called. */
const KEYWORDS =
  /^(all|at|by|case|cast|check|column|default|desc|end|from|group|in|limit|offset|on|order|select|table|to|user|values|where|window)$/i;
/** A reload may change a view or a table and no job, so they are asked for again after so many seconds. */
const FRESH = 30;

const box = byId("sql");
const relations = new Follower(draw);

export const all = () => relations.answer?.relations ?? [];

export function follow({ jobs, time }) {
  const version = `${Math.floor(time / FRESH)} ${jobs.map((it) => it.name)}`;
  relations.want("relations", version, (signal) => ask("relations", { signal }));
}

export function mentionedIn(sql) {
  const text = sql.toLowerCase();
  const pieces = (name) => text.split(name.toLowerCase());
  const isWhole = (before, at, all) => at + 1 < all.length && !/\w$/.test(before) && !/^\w/.test(all[at + 1]);
  return all().filter(({ name }) => pieces(name).some(isWhole));
}

const spelt = (name) => (/^[a-z_]\w*$/i.test(name) && !KEYWORDS.test(name) ? name : quoted(name));

/** The start of a name that the caret follows, and the first name that goes on from it. */
function completion() {
  const isTyping = document.activeElement === box && box.selectionStart === box.selectionEnd;
  const typed =
    isTyping && /\w{2,}$/.exec(box.value.slice(0, box.selectionStart).slice(-100))?.[0].toLowerCase();
  if (!typed || /^\w/.test(box.value.slice(box.selectionStart))) return null;
  const known = [...mentionedIn(box.value).flatMap((it) => it.columns), ...all()].map((it) => it.name);
  const begun = known.filter((name) => name.toLowerCase().startsWith(typed));
  return begun.length && begun.every((name) => name.length > typed.length) ? { typed, name: begun[0] } : null;
}

export function draw() {
  const [mentioned, { name: meant } = {}] = [mentionedIn(box.value), completion() ?? undefined];
  const button = (name, remark, kind) =>
    html(
      "button",
      { type: "button", value: name, class: kind, title: remark },
      html("span", {}, name),
      html("small", {}, remark),
    );
  const entry = (relation) =>
    html(
      "li",
      {},
      button(relation.name, relation.kind, "relation"),
      mentioned.includes(relation) && relation.columns.map(({ name, type }) => button(name, type, "field")),
    );
  const others = all().filter((it) => !mentioned.includes(it));
  const unlisted = others.length - MOST_LISTED;
  const rest = unlisted > 0 && html("li", { class: "nothing" }, `and ${unlisted} more, which Tab completes`);
  show("names", [...mentioned, ...others.slice(0, MOST_LISTED)].map(entry), rest);
  show("hint", meant != null ? ["Tab: ", html("code", {}, meant)] : "Ctrl+Enter runs it");
}

/** In place of the selection, and of so many characters before it. */
function insert(text, typed = 0) {
  box.focus();
  box.setRangeText(text, box.selectionStart - typed, box.selectionEnd, "end");
  draw();
}

byId("names").addEventListener("click", ({ target }) => {
  const name = target.closest("button")?.value;
  if (name == null) return;
  const gap = /[^\s.(]$/.test(box.value.slice(0, box.selectionStart)) ? " " : "";
  insert(box.value.trim() ? gap + spelt(name) : `SELECT * FROM ${spelt(name)}`);
});

box.addEventListener("keydown", (event) => {
  const found = event.key === "Tab" && !event.shiftKey && completion();
  if (!found) return;
  event.preventDefault();
  insert(spelt(found.name), found.typed.length);
});

box.addEventListener("input", draw);
