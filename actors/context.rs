//! What actors share: all those of a job, and those of one pipeline.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use actix::Recipient;
use parking_lot::{Mutex, MutexGuard};

use super::messages::Wake;
use super::runtime::{Budget, BufferPool, Load, Metrics, PipelineSizes, Scope, Share};
use super::status::{JobState, JobStatus};
use crate::cancel::KillSwitch;
use crate::catalog::{Hints, PendingCommit};
use crate::plan::{Job, Settings};
use crate::publish::Publication;
use crate::shuffle::RunDir;
use crate::{Error, Result};

/// With more paths than this, a scan is as quick.
const MOST_HINTS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Jobs work only when asked to sync.
    Once,
    /// Jobs watch their inputs, and restart when they fail.
    Watch,
}

pub(crate) struct JobContext {
    /// As it is configured. What makes or reads records goes by [`Self::planned`].
    pub job: Arc<Job>,
    pub(super) planned: Mutex<Arc<Job>>,
    pub budget: Arc<Budget>,
    pub metrics: Arc<Metrics>,
    pub state_dir: PathBuf,
    pub(super) mode: Mode,
    pub(super) rescan: Duration,
    pub(super) settle: Duration,
    pub(super) kill: KillSwitch,
    /// The outputs of the jobs that it reads. They change only in the rounds that it takes part in.
    pub(super) upstream_dirs: Vec<PathBuf>,
    pub(super) supervisor: OnceLock<Recipient<Wake>>,
    status: Mutex<JobStatus>,
    pub(super) publication: Mutex<Option<Arc<Publication>>>,
    /// The share that it waits for.
    wanted: Mutex<Option<Load>>,
    notice: Mutex<Option<Notice>>,
}

/// Where to look in the next round, and when the first and the last change were noticed.
pub(super) struct Notice {
    pub hints: Hints,
    pub first: Instant,
    pub last: Instant,
}

/// What a pipeline's actors share.
pub(super) struct PipelineContext {
    pub context: Arc<JobContext>,
    pub sizes: PipelineSizes,
    pub run_dir: Arc<RunDir>,
    pub pending: Mutex<PendingCommit>,
    pub chunk_buffers: BufferPool,
    pub batch_buffers: BufferPool,
}

pub(crate) fn state_dir(settings: &Settings, job: &Job) -> PathBuf {
    settings.state.join("jobs").join(&job.name)
}

impl JobContext {
    pub fn new(settings: &Settings, job: Job, mode: Mode, budget: Arc<Budget>, kill: KillSwitch) -> Self {
        let job = Arc::new(job);
        let status = JobStatus {
            name: job.name.clone(),
            output: job.output.shown().to_owned(),
            ..JobStatus::default()
        };
        Self {
            budget,
            metrics: Arc::new(Metrics::new(&job.name)),
            state_dir: state_dir(settings, &job),
            mode,
            rescan: settings.rescan,
            settle: settings.settle,
            kill,
            upstream_dirs: Vec::new(),
            supervisor: OnceLock::new(),
            status: Mutex::new(status),
            publication: Mutex::new(None),
            wanted: Mutex::new(None),
            notice: Mutex::new(None),
            planned: Mutex::new(job.clone()),
            job,
        }
    }

    /// The job as its state has it planned.
    pub fn planned(&self) -> Arc<Job> {
        self.planned.lock().clone()
    }

    /// The generation that it has published, or 0.
    pub fn generation(&self) -> u64 {
        self.status().generation
    }

    /// For actors that work side by side, on as many cores as `threads` allows.
    pub(super) fn scope(&self) -> Scope {
        Scope::new(&self.kill, self.metrics.clone(), self.budget.cores)
    }

    /// Waits for the job's turn at a share of the memory.
    pub fn share(&self, load: Load) -> Result<Share> {
        *self.wanted.lock() = Some(load);
        let share = self.budget.take(load, &self.job.name, &self.kill);
        *self.wanted.lock() = None;
        share
    }

    pub(super) fn status(&self) -> MutexGuard<'_, JobStatus> {
        self.status.lock()
    }

    /// The last generation, unless there is none.
    pub fn publication(&self) -> Result<Option<Arc<Publication>>> {
        let publication = self.publication.lock().clone();
        match publication {
            None if self.status().generation > 0 => Err(Error::failed(format!(
                "the rows of `{}` can be looked up once it is up to date",
                self.job.name
            ))),
            publication => Ok(publication),
        }
    }

    pub fn report(&self) -> JobStatus {
        let stages = self.metrics.stages(self.planned().program.stages());
        let mut status = JobStatus { actors: self.metrics.actors(), stages, ..self.status().clone() };
        let wanted = *self.wanted.lock();
        if let Some(other) =
            wanted.and_then(|load| self.budget.holder(load)).filter(|it| *it != self.job.name)
        {
            status.waiting_for.get_or_insert_with(|| format!("its turn after job `{other}`"));
            status.begin(JobState::Waiting);
        }
        status
    }

    /// Has the next round look where `hints` say.
    pub(super) fn hint(&self, hints: Hints) {
        let (mut notice, now) = (self.notice.lock(), Instant::now());
        let Some(Notice { hints: known, last, .. }) = &mut *notice else {
            *notice = Some(Notice { hints, first: now, last: now });
            return self.wake();
        };
        *last = now;
        match (known, hints) {
            (Hints::Paths(paths), Hints::Paths(more)) if paths.len() < MOST_HINTS => paths.extend(more),
            (known, _) => *known = Hints::Everywhere,
        }
    }

    /// When the first of the hints that no round has taken was given.
    pub(super) fn hinted_at(&self) -> Option<Instant> {
        self.notice.lock().as_ref().map(|notice| notice.first)
    }

    pub(super) fn take_notice(&self) -> Option<Notice> {
        self.notice.lock().take()
    }

    pub(super) fn wake(&self) {
        self.supervisor.get().inspect(|supervisor| supervisor.do_send(Wake));
    }
}
