// Asks the JSON API. Its routes are relative, so that a proxy may put the page under any path.

/** A proxy may serve several daemons from one origin. */
const TOKEN_KEY = `token for ${location.pathname}`;

/** A token is stored only once it has been accepted, so that a reload tells a stale one from a wrong one. */
let tried = null;

export const token = {
  get: () => tried ?? sessionStorage.getItem(TOKEN_KEY),
  try: (value) => (tried = value),
  accept: () => tried && sessionStorage.setItem(TOKEN_KEY, tried),
};

export function routeOf(job, what = "", parameters = {}) {
  const query = String(new URLSearchParams(parameters));
  return `jobs/${encodeURIComponent(job)}${what && `/${what}`}${query && `?${query}`}`;
}

export const urlOf = (route) => `api/v1/${route}`;

/** A refusal is thrown with its `status` and its other fields, unless it is a proxy's. */
export async function request(route, options = {}) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const response = await fetch(urlOf(route), { headers, ...options });
  if (response.ok) return response;
  const { error, ...rest } = await response.json().catch(() => ({}));
  if (!error) throw new Error(`the answer was ${response.status} ${response.statusText}`);
  throw Object.assign(new Error(error), rest, { status: response.status });
}

export const askText = async (route, options) => (await request(route, options)).text();

/** Whole numbers that a double would round come as strings. */
export const ask = async (route, options) =>
  parse(await askText(route, options), (digits) => /^-?\d{16,}$/.test(digits), Infinity);

/** For rows, whose cells lie within `depth` brackets. Numbers and nested values come as the text that they have. */
export const parseExactly = (text, depth) => parse(text, () => true, depth);

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*|[[\]{}]/g;

function parse(text, staysText, depth) {
  let [level, copied, result] = [0, 0, ""];
  const copyTo = (end) => text.slice(copied, (copied = end));
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    const end = index + token.length;
    if (token === "[" || token === "{") {
      if (level++ === depth) result += copyTo(index);
    } else if (token === "]" || token === "}") {
      if (--level === depth) result += JSON.stringify(copyTo(end));
    } else if (level <= depth && token[0] !== '"' && staysText(token)) {
      result += `${copyTo(index)}"${copyTo(end)}"`;
    }
  }
  return JSON.parse(result + copyTo(text.length));
}

export const post = (sql, format, signal) =>
  request("query", { method: "POST", body: JSON.stringify({ sql, format }), signal });

/** The `columns` and the first `rows` of a live query, and whether there are `more`. */
export async function query(sql, signal) {
  const { columns, types, aggregates, ...rest } = parseExactly(
    await (await post(sql, "json", signal)).text(),
    3,
  );
  const column = (name, at) => ({ name, type: types[at], is_aggregate: aggregates?.[at] });
  return { ...rest, columns: columns.map(column) };
}

/**
 * Keeps one answer up to date. A newer version waits for the request that is under way, so that on a slow link
 * the answers come late, and not never.
 */
export class Follower {
  /** The last answer or failure, and the view that it is of. */
  last = {};
  #view;
  #version;
  #running;
  #restsUntil = 0;

  /** Before it asks for a newer version, it rests `rest` times as long as the last answer took. */
  constructor(onAnswer, rest = 0) {
    [this.onAnswer, this.rest] = [onAnswer, rest];
  }

  /** The answer to what was last wanted, if that has come. */
  get answer() {
    return this.isSettled ? this.last.answer : undefined;
  }

  /** Whether `last` is of what was last wanted, in whichever version. */
  get isSettled() {
    return this.last.view === this.#view;
  }

  async want(view, version, load) {
    if (view !== this.#view) {
      this.#running?.abort();
      [this.#view, this.#version, this.#running, this.#restsUntil] = [view, null, null, 0];
    }
    if (this.#running || version === this.#version || performance.now() < this.#restsUntil) return;
    const [running, start] = [(this.#running = new AbortController()), performance.now()];
    const outcome = await load(running.signal).then(
      (answer) => ({ answer }),
      (error) => ({ error }),
    );
    if (running.signal.aborted) return;
    const took = performance.now() - start;
    [this.#running, this.#restsUntil] = [null, start + took * (1 + this.rest)];
    // Without the daemon's word, what is shown stays.
    if (outcome.error && !outcome.error.status && this.isSettled) return;
    // Only a mistake in the request or its rows would come again.
    if (!outcome.error || outcome.error.status < 500) this.#version = version;
    this.last = { view, seconds: took / 1000, ...outcome };
    this.onAnswer();
  }

  /** Gives up on a request that is no longer of use, or that a lost connection may never end. */
  interrupt() {
    this.#running?.abort();
    this.#running = null;
  }
}
