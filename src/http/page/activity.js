// Turns the API's totals into rates, by remembering the last reports.

/** How far back the plots go, in seconds. */
export const SPAN = 120;

/** Rates are taken over this many reports, since an actor counts only at the end of a batch. */
const SMOOTHING = 3;

const ROLES = ["reader", "mapper", "combiner", "router", "reducer"];

export const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);

/** What one job has been doing. */
export class Activity {
  /** For the plots: `{ time, rate, pending, rows, followsGap }`, oldest first. */
  points = [];
  /** For each role, its actors with their present rates. */
  roles = [];
  /** Whether work is under way. */
  live = false;
  /** A role, `"output"`, or null before any work. */
  bottleneck = null;
  #recent = [];

  /** No report will come for a while, and nothing is known of that time. */
  interrupt() {
    this.#recent = [];
  }

  add(job) {
    const [{ time }, followsGap] = [job, this.#recent.length === 0];
    this.#recent = [...this.#recent.filter((it) => it.time > time - SPAN), { time, actors: job.actors }];
    this.#recent = this.#recent.slice(-SMOOTHING - 1);
    const actors = job.actors.map((actor, index) => withRates(actor, time, this.#recent[0], index));
    this.roles = ROLES.map((role) => groupOf(role, actors));
    this.live = job.state === "ingesting" || job.state === "publishing";

    const point = {
      time,
      rate: this.roles[0].rate,
      pending: job.pending_bytes,
      rows: job.output_rows,
      followsGap,
    };
    this.points = [...this.points.filter((it) => it.time >= time - SPAN), point];
    this.bottleneck = this.#busiest();
    if (job.state === "publishing") this.bottleneck = job.publish_progress == null ? "output" : "reducer";
  }

  /** The role of the busiest actor; at rest, the role that has worked the longest. */
  #busiest() {
    const load = (it) => (this.live ? it.peak : it.busySeconds);
    const busiest = this.roles.reduce((best, it) => (load(it) > load(best) ? it : best));
    return load(busiest) > 0 ? busiest.role : null;
  }
}

function withRates(actor, time, earlier, index) {
  const before = earlier.actors[index];
  const comparable = time > earlier.time && before?.actor === actor.actor && before.index === actor.index;
  // Totals fall when the daemon restarts.
  const rate = (key) => (comparable ? Math.max(actor[key] - before[key], 0) / (time - earlier.time) : 0);
  const busy = Math.min(rate("busy_seconds"), 1);
  return { ...actor, rate: rate("records"), busy, blocked: Math.min(rate("blocked_seconds"), 1 - busy) };
}

function groupOf(role, all) {
  const actors = all.filter((it) => it.actor === role);
  const total = (key) => sum(actors, (it) => it[key]);
  return {
    role,
    actors,
    records: total("records"),
    rate: total("rate"),
    busy: total("busy") / (actors.length || 1),
    blocked: total("blocked") / (actors.length || 1),
    // A mean would hide the one reader that a single large file keeps busy.
    peak: Math.max(0, ...actors.map((it) => it.busy)),
    busySeconds: total("busy_seconds"),
    queued: total("queued_bytes"),
    fill: Math.min(total("queued_bytes") / (total("queue_capacity_bytes") || 1), 1),
  };
}
