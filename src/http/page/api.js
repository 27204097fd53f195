// Asks the JSON API. Its routes are relative, so that a proxy may put the page under any path.

/** A proxy may serve several daemons from one origin. */
const TOKEN_KEY = `token for ${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
};

export function routeOf(job, what = "", parameters = {}) {
  const query = String(new URLSearchParams(parameters));
  return `jobs/${encodeURIComponent(job)}${what && `/${what}`}${query && `?${query}`}`;
}

export const urlOf = (route) => `api/v1/${route}`;

/** A refusal is thrown with its `status`, unless it is a proxy's. */
export async function request(route, options = {}) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const response = await fetch(urlOf(route), { headers, ...options });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  if (!error) throw new Error(`the answer was ${response.status} ${response.statusText}`);
  throw Object.assign(new Error(error), { status: response.status });
}

export const askText = async (route, options) => (await request(route, options)).text();

/** Whole numbers that a double would round come as strings. */
export const ask = async (route, options) =>
  parse(await askText(route, options), (digits) => /^-?\d{16,}$/.test(digits));

/** For rows, whose numbers all stay as they were spelled. */
export const parseExactly = (text) => parse(text, () => true);

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

function parse(text, staysText) {
  return JSON.parse(
    text.replace(STRING_OR_NUMBER, (it) => (it[0] !== '"' && staysText(it) ? `"${it}"` : it)),
  );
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

  constructor(onAnswer) {
    this.onAnswer = onAnswer;
  }

  /** Whether `last` is of what was last wanted, in whichever version. */
  get isSettled() {
    return this.last.view === this.#view;
  }

  async want(view, version, load) {
    if (view !== this.#view) {
      this.#running?.abort();
      [this.#view, this.#version, this.#running] = [view, null, null];
    }
    if (this.#running || version === this.#version) return;
    const running = (this.#running = new AbortController());
    const outcome = await load(running.signal).then(
      (answer) => ({ answer }),
      (error) => ({ error }),
    );
    if (running.signal.aborted) return;
    this.#running = null;
    // Without the daemon's word, what is shown stays.
    if (outcome.error && !outcome.error.status && this.isSettled) return;
    // Only a mistake in the request would come again.
    if (!outcome.error || outcome.error.status === 400) this.#version = version;
    this.last = { view, ...outcome };
    this.onAnswer();
  }

  /** Gives up on a request that a lost connection may never end. */
  interrupt() {
    this.#running?.abort();
    this.#running = null;
  }
}
