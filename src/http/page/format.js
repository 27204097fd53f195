// How numbers and times are spelt.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const BRIEF = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

/** Exact, also for digits in a string. */
export const number = (value) => WHOLE.format(typeof value === "string" ? BigInt(value) : value);

/** Any number, in a few characters. */
export const brief = (value) => (Math.abs(value) < 10_000 ? BRIEF : SHORT).format(value);

/** 9,999, then 10K. */
export const short = (value) => (value < 10_000 ? number(Math.ceil(value)) : SHORT.format(value));

export const count = (value, noun) => `${short(value)} ${noun}${value === 1 ? "" : "s"}`;

/** The same with every digit. */
export const exactly = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (share) => `${Math.round(share * 100)}%`;

export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${units[power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds > 0 && seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

export const ago = (seconds) => (seconds < 2 ? "just now" : `${duration(seconds)} ago`);

/** The time of day, after the date unless that is today. */
export function clock(date) {
  const day = date.toDateString() === new Date().toDateString() ? "" : `${date.toLocaleDateString("en-CA")} `;
  return day + date.toLocaleTimeString("en-GB");
}

/** One of the daemon's messages, to stand by itself. */
export const sentence = (message) =>
  `${message[0].toUpperCase()}${message.slice(1)}${message.endsWith("?") ? "" : "."}`;
