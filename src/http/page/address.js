// What is shown is in the address, so that it can be bookmarked, sent on and gone back to.

/** `job`, and perhaps `part`, `offset`, and `key` or `contains`. */
export const wanted = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (view) =>
  `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value != null))}`;

export function goTo(view) {
  location.hash = linkTo(view);
}
