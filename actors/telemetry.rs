//! What each actor counts, and the status that a job keeps for others to read at any moment.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::{ActorStatus, JobStatus, Role};
use crate::plan::Job;

const ROLES: [Role; 5] = [Role::Reader, Role::Mapper, Role::Combiner, Role::Router, Role::Reducer];

pub(super) struct Telemetry {
    status: Mutex<JobStatus>,
    /// They outlast the actors, so that totals go on from one pipeline to the next.
    meters: BTreeMap<(Role, usize), Arc<Meter>>,
}

impl Telemetry {
    pub fn new(job: &Job, threads: usize) -> Self {
        let count = |role| match role {
            Role::Router => 1,
            Role::Reducer => super::budget::reducers(threads),
            _ => threads,
        };
        let actors = ROLES.into_iter().flat_map(|role| (0..count(role)).map(move |index| (role, index)));
        let status =
            JobStatus { name: job.name.clone(), output: job.output.dir.clone(), ..JobStatus::default() };
        Self { status: Mutex::new(status), meters: actors.map(|actor| (actor, Arc::default())).collect() }
    }

    pub fn meter(&self, role: Role, index: usize) -> Arc<Meter> {
        self.meters[&(role, index)].clone()
    }

    pub fn status(&self) -> MutexGuard<'_, JobStatus> {
        self.status.lock()
    }

    pub fn report(&self) -> JobStatus {
        let actors = self.meters.iter().map(|(&(role, index), meter)| meter.report(role, index));
        JobStatus { actors: actors.collect(), ..self.status().clone() }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) enum Activity {
    #[default]
    Idle,
    Busy,
    Blocked,
}

#[derive(Default)]
pub(super) struct Meter {
    records: AtomicU64,
    bytes: AtomicU64,
    pub queued: AtomicU64,
    pub capacity: AtomicU64,
    clock: Mutex<Clock>,
}

#[derive(Default)]
struct Clock {
    doing: Activity,
    since: Option<Instant>,
    /// The time spent on each activity.
    spent: [Duration; 3],
}

impl Clock {
    fn lap(&mut self) {
        let now = Instant::now();
        self.spent[self.doing as usize] +=
            self.since.replace(now).map_or(Duration::ZERO, |since| now - since);
    }
}

impl Meter {
    pub fn count(&self, records: u64, bytes: usize) {
        self.records.fetch_add(records, Relaxed);
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub fn begin(&self, activity: Activity) {
        let mut clock = self.clock.lock();
        clock.lap();
        clock.doing = activity;
    }

    fn report(&self, role: Role, index: usize) -> ActorStatus {
        let mut clock = self.clock.lock();
        clock.lap();
        ActorStatus {
            role,
            index,
            records: self.records.load(Relaxed),
            bytes: self.bytes.load(Relaxed),
            busy: clock.spent[Activity::Busy as usize],
            blocked: clock.spent[Activity::Blocked as usize],
            queued_bytes: self.queued.load(Relaxed),
            queue_capacity: self.capacity.load(Relaxed),
        }
    }
}
