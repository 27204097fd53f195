//! The engine's status in the form that the JSON API promises. Times are Unix times, in seconds.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::actors::{
    ActorStatus, FileRejects, JobState, JobStatus, Outage, PartStatus, RejectStatus, Role, StageStatus,
    Status,
};
use crate::publish::Progress;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Report<Job = JobReport> {
    pub version: String,
    pub time: f64,
    pub memory_budget_bytes: u64,
    pub memory_reserved_bytes: u64,
    /// Why the last SIGHUP changed nothing.
    pub reload_error: Option<String>,
    pub jobs: Vec<Job>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JobReport {
    pub name: String,
    pub output: String,
    pub state: JobState,
    pub ready: bool,
    pub error: Option<String>,
    pub waiting_for: Option<String>,
    pub input_missing: bool,
    pub restarts: u64,
    #[serde(default)]
    pub outages: Vec<OutageReport>,
    pub generation: u64,
    pub published_at: Option<f64>,
    pub publish_seconds: f64,
    pub publish_progress: Option<f64>,
    /// The age of the oldest change that the output lacks; 0 if there is none.
    pub lag_seconds: f64,
    pub pending_files: u64,
    pub pending_bytes: u64,
    pub input_files: u64,
    pub input_bytes: u64,
    pub output_rows: u64,
    pub output_bytes: u64,
    pub runs: u64,
    pub run_bytes: u64,
    pub compactions: u64,
    pub counters: BTreeMap<String, i64>,
    pub built_in_counters: BTreeMap<String, i64>,
    pub rejected: u64,
    pub rejects: Vec<RejectStatus>,
    #[serde(default)]
    pub rejects_by_file: Vec<FileRejects>,
    pub parts: Vec<PartStatus>,
    #[serde(default)]
    pub stages: Vec<StageStatus>,
    pub actors: Vec<ActorReport>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct OutageReport {
    pub failed_at: f64,
    pub recovered_at: Option<f64>,
    pub error: String,
    pub restarts: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ActorReport {
    pub actor: Role,
    pub index: usize,
    pub records: u64,
    pub bytes: u64,
    pub busy_seconds: f64,
    pub blocked_seconds: f64,
    pub queued_bytes: u64,
    pub queue_capacity_bytes: u64,
}

impl From<&Status> for Report {
    fn from(status: &Status) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            time: unix(SystemTime::now()),
            memory_budget_bytes: status.memory_budget,
            memory_reserved_bytes: status.memory_reserved,
            reload_error: None,
            jobs: status.jobs.iter().map(JobReport::from).collect(),
        }
    }
}

impl From<&JobStatus> for JobReport {
    fn from(job: &JobStatus) -> Self {
        Self {
            name: job.name.clone(),
            output: job.output.display().to_string(),
            state: job.state,
            ready: job.ready,
            error: job.error.clone(),
            waiting_for: job.waiting_for.clone(),
            input_missing: job.input_missing,
            restarts: job.restarts,
            outages: job.outages.iter().map(OutageReport::from).collect(),
            generation: job.generation,
            published_at: job.published_at.map(unix),
            publish_seconds: job.publish_duration.as_secs_f64(),
            publish_progress: job.merging.as_ref().map(Progress::share),
            lag_seconds: job.stale_since.and_then(|it| it.elapsed().ok()).unwrap_or_default().as_secs_f64(),
            pending_files: job.pending_files,
            pending_bytes: job.pending_bytes,
            input_files: job.files,
            input_bytes: job.input_bytes,
            output_rows: job.rows,
            output_bytes: job.parts.iter().map(|part| part.bytes).sum(),
            runs: job.runs,
            run_bytes: job.run_bytes,
            compactions: job.compactions,
            counters: job.counters.clone(),
            built_in_counters: job.built_in_counters.clone(),
            rejected: job.rejected,
            rejects: job.rejects.clone(),
            rejects_by_file: job.rejects_by_file.clone(),
            parts: job.parts.clone(),
            stages: job.stages.clone(),
            actors: job.actors.iter().map(ActorReport::from).collect(),
        }
    }
}

impl From<&Outage> for OutageReport {
    fn from(Outage { since, until, error, restarts }: &Outage) -> Self {
        Self {
            failed_at: unix(*since),
            recovered_at: until.map(unix),
            error: error.clone(),
            restarts: *restarts,
        }
    }
}

impl From<&ActorStatus> for ActorReport {
    fn from(actor: &ActorStatus) -> Self {
        Self {
            actor: actor.role,
            index: actor.index,
            records: actor.records,
            bytes: actor.bytes,
            busy_seconds: actor.busy.as_secs_f64(),
            blocked_seconds: actor.blocked.as_secs_f64(),
            queued_bytes: actor.queued_bytes,
            queue_capacity_bytes: actor.queue_capacity,
        }
    }
}

pub(super) fn unix(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}
