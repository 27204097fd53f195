//! Supervises one job: starts a round when its input may have changed, and again, later, when one has failed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use actix::{Actor, Addr, AsyncContext, Context, Handler, MessageResult, Recipient, SpawnHandle};
use parking_lot::{Mutex, RwLock};

use super::budget::Budget;
use super::crew::{Crew, guarded, reply};
use super::messages::replies;
use super::publisher::Publisher;
use super::round::{Ending, Rounds};
use super::telemetry::Telemetry;
use super::watcher::{Rewatch, Watcher};
use super::{Cluster, Mode, Outcome};
use crate::cancel::KillSwitch;
use crate::catalog::Hints;
use crate::error::Kind;
use crate::plan::{Job, Settings};
use crate::publish::OutputDir;
use crate::{Error, Result};

/// Events come in bursts: a file is made, written and closed.
const DEBOUNCE: Duration = Duration::from_millis(5);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A change of the input may be the cure, so it cuts a backoff down to this.
const HINTED_BACKOFF: Duration = Duration::from_secs(1);
/// With more paths than this, a scan is as quick.
const MOST_HINTS: usize = 4096;

/// What all of a job's actors know.
pub(super) struct Site {
    pub job: Arc<Job>,
    pub state_dir: PathBuf,
    pub mode: Mode,
    pub rescan: Duration,
    pub settle: Duration,
    pub budget: Arc<Budget>,
    pub kill: KillSwitch,
    pub telemetry: Telemetry,
    /// Jobs that read the output hold this, so that they read one whole generation.
    pub output_lock: RwLock<()>,
    /// The jobs whose output this one reads, in the one order in which their locks are taken.
    pub upstream: Vec<Arc<Site>>,
    /// Where to look in the next round, and since when.
    pub hints: Mutex<Option<(Hints, SystemTime)>>,
    /// Where the heavy work is done, if not in this process.
    pub cluster: Option<Arc<dyn Cluster>>,
}

impl Site {
    /// For a job that reads no other's output, and works in this process.
    pub fn new(settings: &Settings, job: Job, mode: Mode, budget: Arc<Budget>, kill: KillSwitch) -> Self {
        Self {
            state_dir: super::engine::state_dir(settings, &job),
            mode,
            rescan: settings.rescan,
            settle: settings.settle,
            budget,
            kill,
            telemetry: Telemetry::new(&job, settings.threads),
            output_lock: Default::default(),
            upstream: Vec::new(),
            hints: Default::default(),
            cluster: None,
            job: Arc::new(job),
        }
    }

    pub fn hint(&self, hints: Hints, job: &Recipient<Wake>) {
        match (&mut *self.hints.lock(), hints) {
            (Some((Hints::Paths(paths), _)), Hints::Paths(more)) if paths.len() < MOST_HINTS => {
                paths.extend(more)
            }
            (Some((hints, _)), _) => *hints = Hints::Everywhere,
            (none, hints) => {
                *none = Some((hints, SystemTime::now()));
                job.do_send(Wake);
            }
        }
    }
}

pub(super) struct Supervisor {
    site: Arc<Site>,
    rounds: Rounds,
    downstream: Vec<(Arc<Site>, Recipient<Wake>)>,
    watcher: Option<Addr<Watcher>>,
    /// Rounds that have failed in a row.
    failures: u32,
    next_round: Option<(Instant, SpawnHandle)>,
    /// A round that succeeds ends a backoff, so a compaction that keeps failing needs a pause of its own.
    failed_compaction: Option<Instant>,
    crew: Crew,
}

/// There are hints.
pub(super) struct Wake;
/// Asks for a round that looks everywhere and waits for no last line. `None` means that the engine stopped.
pub(super) struct Sync;
/// A background compaction is done.
pub(super) struct Tidy;
replies!(Wake => (), Sync => Option<Outcome>, Tidy => ());

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        if self.site.mode == Mode::Watch {
            let (site, job) = (self.site.clone(), context.address().recipient());
            self.site.hint(Hints::Everywhere, &job);
            let watcher = self.crew.hire("watcher", || Watcher::new(site, job));
            self.watcher =
                watcher.inspect_err(|error| tracing::error!("{}: {error}", self.site.job.name)).ok();
        }
    }
}

impl Handler<Wake> for Supervisor {
    type Result = ();

    fn handle(&mut self, _: Wake, context: &mut Self::Context) {
        self.schedule(
            if self.failures == 0 { DEBOUNCE } else { self.backoff().min(HINTED_BACKOFF) },
            context,
        );
    }
}

impl Handler<Sync> for Supervisor {
    type Result = MessageResult<Sync>;

    fn handle(&mut self, _: Sync, context: &mut Self::Context) -> Self::Result {
        MessageResult(self.round(Some(Hints::Everywhere), Duration::ZERO, context))
    }
}

impl Handler<Tidy> for Supervisor {
    type Result = ();

    fn handle(&mut self, _: Tidy, context: &mut Self::Context) {
        if self.failed_compaction.is_some_and(|failed| failed.elapsed() < LONGEST_BACKOFF) {
            return;
        }
        if let Err(error) = guarded(|| self.rounds.tidy(context.address().recipient())) {
            self.failed_compaction = Some(Instant::now());
            self.fail(error, context);
        }
    }
}

impl Supervisor {
    pub fn new(
        site: Arc<Site>,
        output: OutputDir,
        downstream: Vec<(Arc<Site>, Recipient<Wake>)>,
    ) -> Result<Self> {
        let (mut crew, publisher) = (Crew::new(&site.kill), Publisher::new(site.clone(), output));
        let rounds = Rounds::new(site.clone(), crew.hire("publisher", || publisher)?);
        Ok(Self {
            site,
            rounds,
            downstream,
            watcher: None,
            failures: 0,
            next_round: None,
            failed_compaction: None,
            crew,
        })
    }

    fn backoff(&self) -> Duration {
        FIRST_BACKOFF.saturating_mul(1 << self.failures.saturating_sub(1).min(16)).min(LONGEST_BACKOFF)
    }

    /// Never puts a round off, or a steady stream of wakes would starve it.
    fn schedule(&mut self, delay: Duration, context: &mut Context<Self>) {
        let due = Instant::now() + delay;
        if self.site.mode == Mode::Once || self.next_round.is_some_and(|(sooner, _)| sooner <= due) {
            return;
        }
        let round = context.run_later(delay, |this, context| {
            this.next_round = None;
            // An upstream job that has yet to run wakes this one when it has.
            if this.site.upstream.iter().all(|site| site.telemetry.status().has_run()) {
                this.round(None, this.site.settle, context);
            }
        });
        self.next_round.replace((due, round)).map(|(_, later)| context.cancel_future(later));
    }

    fn round(
        &mut self,
        hints: Option<Hints>,
        quiet: Duration,
        context: &mut Context<Self>,
    ) -> Option<Outcome> {
        let hinted = self.site.hints.lock().take();
        let since = hinted.as_ref().map_or_else(SystemTime::now, |(_, since)| *since);
        let hints = hints.or(hinted.map(|(hints, _)| hints)).unwrap_or(Hints::Paths([].into()));
        let (had_run, generation) = {
            let status = self.site.telemetry.status();
            (status.has_run(), status.generation)
        };
        let rewatch = || self.watcher.iter().try_for_each(|watcher| reply(watcher.send(Rewatch)));
        let outcome = match guarded(|| self.rounds.run(hints, since, quiet, &rewatch)) {
            Ok(Ending { outcome, is_complete, again }) => {
                self.failures = 0;
                if !is_complete {
                    self.site.hint(Hints::Everywhere, &context.address().recipient());
                }
                again.inspect(|&delay| self.schedule(delay, context));
                if self.site.mode == Mode::Watch {
                    context.notify(Tidy);
                }
                Some(outcome)
            }
            Err(error) => self.fail(error, context),
        };
        if self.site.mode == Mode::Watch
            && (!had_run || self.site.telemetry.status().generation != generation)
        {
            for (site, job) in &self.downstream {
                site.hint(Hints::Everywhere, job);
                job.do_send(Wake);
            }
        }
        outcome
    }

    fn fail(&mut self, error: Error, context: &mut Context<Self>) -> Option<Outcome> {
        self.rounds.close(&error);
        self.site.kill.check().ok()?;
        self.failures += 1;
        let mut status = self.site.telemetry.status();
        status.restarts += u64::from(self.site.mode == Mode::Watch);
        status.fail(&error.to_string());
        drop(status);
        self.schedule(self.backoff(), context);
        Some(if error.kind() == Kind::Usage { Outcome::Refused } else { Outcome::Failed })
    }
}
