// Asks the user for the token.

import { token } from "./api.js";
import { byId, show } from "./dom.js";
import { badge } from "./state.js";

/** How many tokens have been typed since one was last accepted. */
let tries = 0;

/** Ends when a token has been typed. */
export async function askForToken() {
  const form = byId("login");
  // The board shows only once a token has been accepted.
  if (!byId("board").hidden) tries = 0;
  byId("board").hidden = byId("sync").hidden = true;
  form.hidden = false;
  document.body.className = "";
  document.title = "Locked · mrstream";
  show("summary", badge("warn", "Locked"));
  ["notices", "memory", "synced"].forEach((id) => show(id));
  show("refusal", refusal());
  byId("token").focus();

  const submitted = await new Promise((resolve) => form.addEventListener("submit", resolve, { once: true }));
  token.try(byId("token").value.trim());
  submitted.target.reset();
  form.hidden = true;
  tries += 1;
}

function refusal() {
  if (tries > 0) return `That is not the token${tries > 1 ? ` (try ${tries})` : ""}.`;
  return (
    token.get() &&
    "The token that this tab had is no longer accepted. A daemon makes a new one at each start."
  );
}

byId("login").addEventListener("submit", (event) => event.preventDefault());
