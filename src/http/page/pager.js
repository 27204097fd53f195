// The ways to other pages of a result.

import { goTo, wanted } from "./address.js";
import { byId, show } from "./dom.js";
import * as format from "./format.js";
import { PAGE } from "./selection.js";

/** Where each button leads, if anywhere: to the page with an `offset`, or with an `end`. */
let places = {};

/** `page` is the one that the view asks for, once that has come. Until then an earlier one may be `shown`. */
export function draw(view, page, shown, total) {
  // Pages can be turned faster than they come.
  const offset = page?.offset ?? (view.end == null ? view.offset : Math.max(view.end - PAGE, 0));
  const [end, more] = page ? [offset + page.rows.length, page.more] : [offset + PAGE, offset + PAGE < total];
  places = {
    first: offset > 0 && {},
    previous: offset > 0 && { end: offset },
    next: more && { offset: end },
    last: more && total != null && { end: total },
  };
  for (const [id, place] of Object.entries(places)) byId(id).ariaDisabled = String(!place);
  byId("result").classList.toggle("single", offset === 0 && !shown?.more);
  show("range", shown?.rows.length > 0 && range(shown, total));
}

function range({ offset, rows, more }, total) {
  if (offset === 0 && !more) return format.exactly(rows.length, "row");
  const ofAll = total == null ? "" : ` of ${format.number(total)}`;
  return `${format.number(offset + 1)}–${format.number(offset + rows.length)}${ofAll}`;
}

const turn = (place) => goTo({ ...wanted(), offset: null, end: null, ...place });

for (const id of ["first", "previous", "next", "last"]) {
  byId(id).addEventListener("click", () => places[id] && turn(places[id]));
}

byId("jump").addEventListener("submit", (event) => {
  event.preventDefault();
  turn({ offset: Math.max(Math.min(byId("row").valueAsNumber, 1e14) - 1, 0) || null });
  event.target.reset();
});
