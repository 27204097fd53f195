// Builds elements. A string only ever becomes a text node, so users' text stays text.

function fill(element, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) element.setAttribute(name, value);
  }
  // The content security policy allows no style attribute.
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  element.append(...present(children));
  return element;
}

/** Flattens lists, and leaves out what a false condition gave. */
const present = (children) => [children].flat(Infinity).filter((child) => child != null && child !== false);

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const byId = (id) => document.getElementById(id);

/** Makes these the element's content, keeping what is unchanged so that focus, scrolling and selections last. */
export function show(id, ...children) {
  const draft = html("div", {}, children);
  patch(byId(id), draft);
}

function patch(parent, draft) {
  const wanted = [...draft.childNodes];
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old.nodeType === Node.TEXT_NODE) old.isEqualNode(node) || (old.data = node.data);
    else patchElement(old, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patchElement(old, node) {
  if (old.isEqualNode(node)) return;
  for (const { name } of [...old.attributes]) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  patch(old, node);
}

/** A bar filled by one or more shares of 1, each `[class, share]`. */
export function meter(title, ...shares) {
  const piece = ([name, share]) =>
    html("i", { class: name, style: { width: `${(share * 100).toFixed(1)}%` } });
  return html("span", { class: "meter", role: "img", title, "aria-label": title }, shares.map(piece));
}
