// Small plots of the time for which the page has been open.

import { SPAN } from "./activity.js";
import { html, svg } from "./dom.js";
import * as format from "./format.js";

const HEIGHT = 40;

export const plots = ({ points }) => [
  plot(points, "rate", "Lines read", "reader", (value) => `${format.short(value)}/s`),
  plot(points, "pending", "Waiting input", "router", format.bytes),
  plot(points, "rows", "Output rows", "output", format.short),
];

function plot(points, key, title, hue, spell) {
  const last = points.at(-1);
  const peak = Math.max(...points.map((point) => point[key]));
  const x = (point) => (SPAN - (last.time - point.time)).toFixed(2);
  const y = (point) => (HEIGHT - 1 - ((HEIGHT - 4) * point[key]) / (peak || 1)).toFixed(2);
  const stretches = [];
  for (const point of points) {
    if (point.followsGap || !stretches.length) stretches.push([]);
    stretches.at(-1).push(point);
  }
  const line = (stretch) => `M${stretch.map((point) => `${x(point)} ${y(point)}`).join("L")}`;
  const area = (stretch) => `${line(stretch)}V${HEIGHT}H${x(stretch[0])}Z`;
  return html(
    "figure",
    { class: `card plot ${hue}` },
    html("figcaption", {}, html("h3", {}, title), html("b", {}, spell(last[key]))),
    svg(
      "svg",
      { viewBox: `0 0 ${SPAN} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true },
      svg("path", { class: "area", d: stretches.map(area).join("") }),
      svg("path", { class: "line", d: stretches.map(line).join("") }),
    ),
    html("p", {}, html("span", {}, `last ${SPAN / 60} min`), html("span", {}, `peak ${spell(peak)}`)),
  );
}
