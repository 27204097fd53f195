// What is shown is in the address, so that it can be bookmarked, sent on and gone back to.

/**
 * A `job` or some `sql`. Then perhaps which rows: `part`, `contains`, `filters`, `sort` and `order`; which page of them,
 * by its `offset` or its `end`; and the column to `chart`.
 */
export const wanted = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (view) =>
  `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value != null))}`;

export function goTo(view) {
  location.hash = linkTo(view);
}

/** The present address with other rows, from their start. */
export const reselected = (changes) => ({ ...wanted(), part: null, offset: null, end: null, ...changes });
