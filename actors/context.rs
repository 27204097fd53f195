//! What actors share: all those of a job, and those of one pipeline.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use actix::Recipient;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Semaphore;

use super::messages::{Flush, Wake};
use super::runtime::threads::block_on;
use super::runtime::{Budget, BufferPool, Load, Metrics, PipelineSizes, Scope, Share, Worker};
use super::status::{JobState, JobStatus};
use super::table_handle::TableHandle;
use crate::cancel::KillSwitch;
use crate::catalog::{Hints, PendingCommit};
use crate::exec::StageRows;
use crate::exec::relational::Lookups;
use crate::plan::{Job, LookupPolicy, Settings, Sharing};
use crate::publish::Publication;
use crate::shuffle::RunDir;
use crate::value::Timestamp;
use crate::{Error, Result};

/// With more paths than this, a scan is as quick.
const MOST_HINTS: usize = 4096;
/// Most changes are looked at sooner than this, and many prove to be none, so a job does not yet count as behind.
const UNNOTICED_LAG: Duration = Duration::from_millis(100);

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
    pub(super) first_readers_metrics: OnceLock<Arc<Metrics>>,
    pub state_dir: PathBuf,
    pub(super) mode: Mode,
    pub(super) rescan: Duration,
    pub(super) settle: Duration,
    pub(super) lookups: LookupPolicy,
    pub(super) now: Option<Timestamp>,
    pub(super) kill: KillSwitch,
    /// The outputs of the jobs that it reads. They change only in the rounds that it takes part in.
    pub(super) upstream_dirs: Vec<PathBuf>,
    /// The jobs that it reads, itself or through others.
    pub(super) sources: Vec<Arc<JobContext>>,
    /// The job that its round is working on. Connected jobs share this.
    pub(super) at_work: Arc<Mutex<Option<String>>>,
    pub(super) supervisor: OnceLock<Recipient<Wake>>,
    /// Set if its output is a PostgreSQL table.
    pub(super) table: OnceLock<Arc<TableHandle>>,
    status: Mutex<JobStatus>,
    pub(super) publication: Mutex<Option<Arc<Publication>>>,
    /// Those of all connected jobs, when none of them was halfway through a round.
    pub(super) settled: Mutex<Arc<Publications>>,
    /// The rows that a live query takes from jobs which have no part in its round.
    pub(super) borrowed: Vec<Borrowed>,
    /// The share that it waits for.
    wanted: Mutex<Option<Load>>,
    notice: Mutex<Option<Notice>>,
    unread: Mutex<Unread>,
    /// Set from when a reader finds the change log damaged until a round has checked it.
    pub(super) is_log_doubted: AtomicBool,
}

/// Jobs' generations, by their names.
pub(crate) type Publications = BTreeMap<String, Arc<Publication>>;

pub(super) struct Borrowed {
    pub input: usize,
    pub sender: Arc<Job>,
    pub rows: Arc<StageRows>,
}

/// When the first change to its files was noticed that it has not looked at.
#[derive(Default)]
struct Unread {
    for_next_round: Option<SystemTime>,
    for_this_round: Option<SystemTime>,
}

/// Where to look in the next round, and when the first and the last change were noticed.
pub(super) struct Notice {
    pub hints: Hints,
    pub first: Instant,
    pub last: Instant,
}

/// A job for which a pipeline makes runs.
#[derive(Clone)]
pub(crate) struct Consumer {
    pub context: Arc<JobContext>,
    pub run_dir: Arc<RunDir>,
    /// For the one input that the pipeline reads.
    pub lookups: Option<Arc<Lookups>>,
}

impl Consumer {
    pub fn new(context: &Arc<JobContext>, run_dir: &Arc<RunDir>) -> Self {
        Self { context: context.clone(), run_dir: run_dir.clone(), lookups: None }
    }

    /// Waits for the smallest kind of share that `fits` the work of them all, which the first one holds.
    pub fn least_share(all: &[Self], has_scripts: bool, fits: impl Fn(Load) -> bool) -> Result<Share> {
        all[0].context.least_share(&Self::kill(all), has_scripts, fits)
    }

    /// Is thrown when any of them is stopped.
    pub fn kill(all: &[Self]) -> KillSwitch {
        KillSwitch::below(all.iter().map(|consumer| &consumer.context.kill))
    }
}

/// What a pipeline's actors share.
pub(super) struct PipelineContext {
    /// Every row goes to each of them. Messages name one by its place here.
    pub consumers: Vec<Consumer>,
    /// One for each consumer.
    pub pending: Vec<Mutex<PendingCommit>>,
    pub sizes: PipelineSizes,
    pub chunk_buffers: BufferPool,
    pub batch_buffers: BufferPool,
    /// Lets one unusually long row at a time through. A mailbox admits a message larger than itself, so such rows
    /// would otherwise wait at every actor of every lane.
    pub long_row: Arc<Semaphore>,
}

impl PipelineContext {
    /// Waits until the last long row is stored. Send the result after the next.
    pub fn admit_long_row(&self, worker: &Worker) -> Flush {
        let turn = worker.wait(|| block_on(self.long_row.clone().acquire_owned()));
        Flush { _turn: Arc::new(turn.expect("it stays open")) }
    }
}

impl JobContext {
    pub fn new(settings: &Settings, job: Job, mode: Mode, budget: Arc<Budget>, kill: KillSwitch) -> Self {
        let job = Arc::new(job);
        let output = job.output.shown();
        let status = JobStatus { name: job.name.clone(), output, ..JobStatus::default() };
        Self {
            budget,
            metrics: Arc::new(Metrics::new(&job.name)),
            first_readers_metrics: OnceLock::new(),
            state_dir: settings.state_of(&job.name),
            mode,
            rescan: settings.rescan,
            settle: settings.settle,
            lookups: settings.lookups,
            now: settings.now,
            kill,
            upstream_dirs: Vec::new(),
            sources: Vec::new(),
            at_work: Arc::default(),
            supervisor: OnceLock::new(),
            table: OnceLock::new(),
            status: Mutex::new(status),
            publication: Mutex::new(None),
            settled: Mutex::default(),
            borrowed: Vec::new(),
            wanted: Mutex::new(None),
            notice: Mutex::new(None),
            unread: Mutex::default(),
            is_log_doubted: AtomicBool::new(false),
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
        Scope::new(&self.kill, self.actor_metrics(), self.budget.cores)
    }

    /// Waits for the job's turn at a share of the memory.
    pub fn share(&self, load: Load, kill: &KillSwitch) -> Result<Share> {
        *self.wanted.lock() = Some(load);
        let share = self.budget.take(load, &self.job.name, kill);
        *self.wanted.lock() = None;
        share
    }

    /// The memory for lookups while so many `bytes` are read. A daemon's small update goes without rather than wait.
    pub(super) fn lookup_share(&self, bytes: u64) -> Option<Share> {
        match self.mode == Mode::Watch && self.budget.pipeline_fits(Load::Light, bytes) {
            true => self.budget.try_take(Load::Lookups, &self.job.name),
            false => self.share(Load::Lookups, &self.kill).ok(),
        }
    }

    /// Waits for the smallest kind of share that `fits` the work.
    pub fn least_share(
        &self,
        kill: &KillSwitch,
        has_scripts: bool,
        fits: impl Fn(Load) -> bool,
    ) -> Result<Share> {
        let share = |load| self.share(load, kill);
        match has_scripts {
            _ if !fits(Load::Light) => share(Load::Heavy),
            false => share(Load::Light),
            true if fits(Load::Script) => share(Load::Script),
            true => share(Load::Pass).and_then(|pass| Ok(share(Load::Light)?.under(pass))),
        }
    }

    /// Has the next round read the change log in full, and start it again if it is damaged.
    pub fn doubt_log(&self) {
        self.is_log_doubted.store(true, Ordering::Relaxed);
        self.hint(Hints::Paths(Default::default()));
    }

    pub fn is_log_doubted(&self) -> bool {
        self.is_log_doubted.load(Ordering::Relaxed)
    }

    pub(super) fn status(&self) -> MutexGuard<'_, JobStatus> {
        self.status.lock()
    }

    /// The last generation, unless there is none.
    pub fn publication(&self) -> Result<Option<Arc<Publication>>> {
        let publication = self.publication.lock().clone();
        if publication.is_none() && self.generation() > 0 {
            let name = &self.job.name;
            return Err(Error::failed(format!(
                "the rows of `{name}` can be looked up once it is up to date"
            )));
        }
        Ok(publication)
    }

    pub fn report(&self) -> JobStatus {
        let mut status = JobStatus { actors: self.metrics.actors(), ..self.status().clone() };
        self.report_stages(&self.job.alone().inputs, &mut status.stages);
        self.report_nodes(&mut status);
        let wanted = *self.wanted.lock();
        let holder = wanted.and_then(|load| self.budget.holder(load));
        if let Some(other) = holder.filter(|it| *it != self.job.name) {
            status.waiting_for.get_or_insert_with(|| format!("its turn after {}", Sharing::called(&other)));
            status.begin(JobState::Waiting);
        }
        let noticed = self.sources.iter().map(|source| source.behind_since()).chain([self.behind_since()]);
        let is_noticeable = |since: &SystemTime| since.elapsed().is_ok_and(|lag| lag >= UNNOTICED_LAG);
        let noticed = noticed.flatten().min().filter(is_noticeable);
        status.stale_since = status.stale_since.into_iter().chain(noticed).min();
        status.lag_seconds =
            status.stale_since.and_then(|it| it.elapsed().ok()).unwrap_or_default().as_secs_f64();
        status.publish_progress = status.merging.as_ref().map(|merging| merging.share());
        if status.state == JobState::Current && status.stale_since.is_some() {
            let is_own = |job: &str| job == self.job.name || self.nodes().iter().any(|it| it.job.name == job);
            (status.state, status.waiting_for) = match &*self.at_work.lock() {
                Some(job) if is_own(job) => (JobState::Ingesting, None),
                Some(job) => {
                    (JobState::Waiting, Some(format!("{}, which shares its rounds", Sharing::called(job))))
                }
                None => (JobState::Waiting, Some("its next round".to_owned())),
            };
        }
        if let Some(table) = self.table.get() {
            table.report(&mut status);
        }
        status
    }

    /// When it noticed the oldest change that its output may lack.
    fn behind_since(&self) -> Option<SystemTime> {
        let Unread { for_next_round, for_this_round } = *self.unread.lock();
        [for_this_round, for_next_round, self.status().stale_since].into_iter().flatten().min()
    }

    /// It has looked at the changes that this round was told of.
    pub(super) fn has_looked(&self) {
        self.unread.lock().for_this_round = None;
    }

    /// Has the next round look where `hints` say.
    pub(super) fn hint(&self, hints: Hints) {
        let (mut notice, now) = (self.notice.lock(), Instant::now());
        if matches!(&hints, Hints::Paths(paths) if !paths.is_empty()) {
            self.unread.lock().for_next_round.get_or_insert_with(SystemTime::now);
        }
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
        let (mut notice, mut unread) = (self.notice.lock(), self.unread.lock());
        unread.for_this_round = unread.for_next_round.take();
        notice.take()
    }

    pub(super) fn wake(&self) {
        self.supervisor.get().inspect(|supervisor| supervisor.do_send(Wake));
    }
}
