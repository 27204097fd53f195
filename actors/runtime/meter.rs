//! What a job's actors and stages record, through the `metrics` crate.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use metrics::{Counter, Gauge, Histogram, Key, Label, Unit, counter, gauge, histogram};
use metrics::{describe_counter, describe_gauge, describe_histogram};
use parking_lot::Mutex;

use super::registry::{MetricSample, Registry};
use crate::actors::status::{ActorStatus, Role, StageStatus};
use crate::plan::Stage;

const RECORDS: &str = "mrstream_actor_records_total";
const BYTES: &str = "mrstream_actor_bytes_total";
const BUSY: &str = "mrstream_actor_busy_seconds_total";
const BLOCKED: &str = "mrstream_actor_blocked_seconds_total";
const QUEUED: &str = "mrstream_actor_queued_bytes";
const CAPACITY: &str = "mrstream_actor_queue_capacity_bytes";
const LATENCY: &str = "mrstream_job_latency_seconds";
const PUBLISH_TIME: &str = "mrstream_job_publish_duration_seconds";
const STAGE_UPDATES: &str = "mrstream_stage_updates_total";
const STAGE_ROWS: &str = "mrstream_stage_rows_total";
const STAGE_TIME: &str = "mrstream_stage_seconds_total";

fn describe() {
    describe_counter!(RECORDS, "Records that the actor has passed on.");
    describe_counter!(BYTES, "Bytes that the actor has passed on.");
    describe_counter!(BUSY, Unit::Nanoseconds, "Time at work.");
    describe_counter!(BLOCKED, Unit::Nanoseconds, "Time waiting for room.");
    describe_gauge!(QUEUED, "Bytes sent to it and not yet done.");
    describe_gauge!(CAPACITY, "The queue's limit.");
    describe_histogram!(LATENCY, "Time from noticing a change to publishing it.");
    describe_histogram!(PUBLISH_TIME, "Time to write a generation and switch to it.");
    describe_counter!(STAGE_UPDATES, "How often a change has reached the stage.");
    describe_counter!(STAGE_ROWS, "Rows, added or removed, that the stage has sent on.");
    describe_counter!(STAGE_TIME, Unit::Nanoseconds, "Time spent on the stage's updates.");
}

/// One job's series.
pub struct Metrics {
    registry: Registry,
    job: Label,
    /// They outlast the actors, so that totals go on from one pipeline to the next.
    meters: Mutex<BTreeMap<Role, Vec<Arc<Meter>>>>,
    /// The stage that is being updated, and up to when its time is counted.
    updating: Mutex<Option<(Vec<Label>, Instant)>>,
    /// The stage whose last update was not finished.
    failed: Mutex<Option<Vec<Label>>>,
    pub latency: Histogram,
    pub publish_time: Histogram,
}

impl Metrics {
    pub fn new(job: &str) -> Self {
        let (registry, job) = (Registry::default(), Label::new("job_name", Arc::<str>::from(job)));
        registry.record(describe);
        let [latency, publish_time] =
            [LATENCY, PUBLISH_TIME].map(|name| registry.record(|| histogram!(name, vec![job.clone()])));
        let (meters, updating, failed) = Default::default();
        let this = Self { registry, job, meters, updating, failed, latency, publish_time };
        Role::ALL.into_iter().for_each(|role| drop(this.meter(role)));
        this
    }

    /// The first meter of the role that no actor has now.
    pub fn meter(&self, role: Role) -> Arc<Meter> {
        let mut meters = self.meters.lock();
        let meters = meters.entry(role).or_default();
        let index = meters.iter().position(|meter| Arc::strong_count(meter) == 1).unwrap_or(meters.len());
        if index == meters.len() {
            meters.push(Arc::new(self.registry.record(|| Meter::new(role, &self.labels(role, index)))));
        }
        meters[index].clone()
    }

    fn labels(&self, role: Role, index: usize) -> Vec<Label> {
        vec![self.job.clone(), Label::new("actor", role.name()), Label::new("index", index.to_string())]
    }

    /// Anyone may read them, so they lack the stage's title, which quotes its query.
    fn stage_labels(&self, stage: usize) -> Vec<Label> {
        vec![self.job.clone(), Label::new("stage", (stage + 1).to_string())]
    }

    /// Counts the time as that of a stage, for as long as the result lives.
    pub fn update_stage(&self, stage: usize) -> StageUpdate<'_> {
        let labels = self.stage_labels(stage);
        *self.updating.lock() = Some((labels.clone(), Instant::now()));
        StageUpdate { metrics: self, labels, is_finished: false }
    }

    /// The job has published.
    pub fn forget_failure(&self) {
        *self.failed.lock() = None;
    }

    fn lap_stage(&self) {
        if let Some((labels, since)) = &mut *self.updating.lock() {
            let spent = std::mem::replace(since, Instant::now()).elapsed().as_nanos() as u64;
            self.registry.record(|| counter!(STAGE_TIME, labels.clone())).increment(spent);
        }
    }

    pub fn stages(&self, stages: &[Stage]) -> Vec<StageStatus> {
        self.lap_stage();
        let report = |(number, stage): (usize, &Stage)| {
            let labels = self.stage_labels(number);
            let value = |name| self.registry.value(&Key::from_parts(name, labels.clone()));
            StageStatus {
                title: stage.title.clone(),
                from_inputs: stage.inputs.clone(),
                from_stages: stage.stages.clone(),
                updates: value(STAGE_UPDATES),
                rows: value(STAGE_ROWS),
                seconds: Duration::from_nanos(value(STAGE_TIME)).as_secs_f64(),
                at_work: self.updating.lock().as_ref().is_some_and(|(updating, _)| *updating == labels),
                failed: self.failed.lock().as_ref() == Some(&labels),
            }
        };
        stages.iter().filter(|stage| !stage.title.is_empty()).enumerate().map(report).collect()
    }

    pub fn samples(&self) -> Vec<MetricSample> {
        self.lap_stage();
        self.meters.lock().values().flatten().for_each(|meter| meter.lap(None));
        self.registry.samples()
    }

    pub fn actors(&self) -> Vec<ActorStatus> {
        let report = |(index, meter): (usize, &Arc<Meter>)| {
            meter.lap(None);
            let labels = self.labels(meter.role, index);
            let value = |name| self.registry.value(&Key::from_parts(name, labels.clone()));
            ActorStatus {
                role: meter.role,
                index,
                records: value(RECORDS),
                bytes: value(BYTES),
                busy_seconds: Duration::from_nanos(value(BUSY)).as_secs_f64(),
                blocked_seconds: Duration::from_nanos(value(BLOCKED)).as_secs_f64(),
                queued_bytes: value(QUEUED),
                queue_capacity_bytes: value(CAPACITY),
            }
        };
        self.meters.lock().values().flat_map(|meters| meters.iter().enumerate()).map(report).collect()
    }
}

/// One update of a stage, while it lasts.
pub struct StageUpdate<'a> {
    metrics: &'a Metrics,
    labels: Vec<Label>,
    is_finished: bool,
}

impl StageUpdate<'_> {
    /// It has sent so many `rows` on.
    pub fn finish(mut self, rows: u64) {
        self.is_finished = true;
        for (name, more) in [(STAGE_UPDATES, 1), (STAGE_ROWS, rows)] {
            self.metrics.registry.record(|| counter!(name, self.labels.clone())).increment(more);
        }
    }
}

impl Drop for StageUpdate<'_> {
    fn drop(&mut self) {
        self.metrics.lap_stage();
        *self.metrics.updating.lock() = None;
        if !self.is_finished {
            *self.metrics.failed.lock() = Some(std::mem::take(&mut self.labels));
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Activity {
    Idle,
    Busy,
    Blocked,
}

/// One actor's series.
pub struct Meter {
    pub(super) role: Role,
    records: Counter,
    bytes: Counter,
    busy: Counter,
    blocked: Counter,
    pub(super) queued: Gauge,
    pub(super) capacity: Gauge,
    /// What it is doing, and up to when that is counted.
    clock: Mutex<(Activity, Instant)>,
}

impl Meter {
    fn new(role: Role, labels: &[Label]) -> Self {
        let [records, bytes, busy, blocked] =
            [RECORDS, BYTES, BUSY, BLOCKED].map(|name| counter!(name, labels.to_vec()));
        let [queued, capacity] = [QUEUED, CAPACITY].map(|name| gauge!(name, labels.to_vec()));
        let clock = Mutex::new((Activity::Idle, Instant::now()));
        Self { role, records, bytes, busy, blocked, queued, capacity, clock }
    }

    pub fn count(&self, records: u64, bytes: usize) {
        self.records.increment(records);
        self.bytes.increment(bytes as u64);
    }

    pub(super) fn begin(&self, activity: Activity) {
        self.lap(Some(activity));
    }

    /// Counts the time since the last lap.
    fn lap(&self, next: Option<Activity>) {
        let (doing, since) = &mut *self.clock.lock();
        let now = Instant::now();
        let spent = (now - std::mem::replace(since, now)).as_nanos() as u64;
        match doing {
            Activity::Idle => {}
            Activity::Busy => self.busy.increment(spent),
            Activity::Blocked => self.blocked.increment(spent),
        }
        *doing = next.unwrap_or(*doing);
    }
}
