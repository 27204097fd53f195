//! What the engine tells the terminal, the JSON API and Prometheus about itself.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// How a sync ended. Of several jobs' outcomes the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Done,
    /// Published, but some input stands rejected.
    Rejects,
    Failed,
    /// A job was refused, and only a change of config or a `reset` can help.
    Refused,
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Refused => 2,
            Self::Rejects => 3,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Status {
    pub memory_budget: u64,
    /// The part of the budget that jobs at work have taken.
    pub memory_reserved: u64,
    pub jobs: Vec<JobStatus>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JobState {
    /// Has not yet compared its state with its input.
    #[default]
    Starting,
    Current,
    Ingesting,
    Publishing,
    Failed,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct JobStatus {
    pub name: String,
    pub output: PathBuf,
    pub state: JobState,
    /// Whether the output has been up to date at least once since the start.
    pub ready: bool,
    /// Why the job is failed; cleared when it recovers.
    pub error: Option<String>,
    pub input_missing: bool,
    pub restarts: u64,
    /// Counts publications; 0 before the first.
    pub generation: u64,
    pub published_at: Option<SystemTime>,
    pub publish_duration: Duration,
    /// When the oldest change that the output lacks was noticed.
    pub stale_since: Option<SystemTime>,
    pub pending_files: u64,
    pub pending_bytes: u64,
    /// The files that the state holds, and their size.
    pub files: u64,
    pub input_bytes: u64,
    pub runs: u64,
    pub run_bytes: u64,
    pub compactions: u64,
    /// The published `_COUNTERS`, in two groups: the job's own and the built-in ones.
    pub counters: BTreeMap<String, i64>,
    pub built_in_counters: BTreeMap<String, i64>,
    pub rejected: u64,
    /// The first hundred published rejects.
    pub rejects: Vec<RejectStatus>,
    pub parts: Vec<PartStatus>,
    pub actors: Vec<ActorStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RejectStatus {
    pub file: String,
    pub line: u64,
    pub cause: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PartStatus {
    pub name: String,
    pub rows: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Reader,
    Mapper,
    Combiner,
    Router,
    Reducer,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Mapper => "mapper",
            Self::Combiner => "combiner",
            Self::Router => "router",
            Self::Reducer => "reducer",
        }
    }
}

/// One actor's totals since the start.
#[derive(Clone, Debug)]
pub(crate) struct ActorStatus {
    pub role: Role,
    pub index: usize,
    /// What it has passed on: lines for a reader, records stored for a reducer, else records sent.
    pub records: u64,
    pub bytes: u64,
    pub busy: Duration,
    /// Time spent waiting for room downstream.
    pub blocked: Duration,
    /// Bytes sent to it that it has not finished with, and how many there may be.
    pub queued_bytes: u64,
    pub queue_capacity: u64,
}
