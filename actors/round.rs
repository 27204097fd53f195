//! One round of a job: find what has changed, ingest and commit it, and publish.
//!
//! A round takes in all that its scan found, and only then publishes. So every generation shows a whole scan,
//! and under steady arrivals neither ingesting nor publishing starves.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use actix::{Addr, Recipient};

use super::budget::Load;
use super::cluster::Remote;
use super::compactor::Compactors;
use super::crew::reply;
use super::job::{Site, Tidy};
use super::publisher::{Inspect, Publish, Publisher};
use super::{JobState, Mode, Outcome, announce, pipeline};
use crate::catalog::{Changes, Compacted, Compaction, Hints, Moment, Store};
use crate::error::Kind;
use crate::plan::OnBadRecord;
use crate::{Error, Result};

/// A crash costs at most one commit's work: for each process, this many files or this many times the memory.
const COMMIT_FILES: usize = 10_000;
const COMMIT_MEMORIES: u64 = 16;
/// How often a round looks again for files that moved or changed as they were read.
const PASSES: u32 = 3;

/// What lasts from one round to the next.
pub(super) struct Rounds {
    site: Arc<Site>,
    publisher: Addr<Publisher>,
    /// Dropped before the store, whose runs it reads.
    background: Option<Compactors>,
    store: Option<Store>,
    /// Found while the store was last open.
    damage: Option<Error>,
    last_ingest: Instant,
}

pub(super) struct Ending {
    pub outcome: Outcome,
    /// False if some file would not hold still, and must be looked for again.
    pub is_complete: bool,
    /// When an unterminated last line is due to count.
    pub again: Option<Duration>,
}

impl Rounds {
    pub fn new(site: Arc<Site>, publisher: Addr<Publisher>) -> Self {
        Self { site, publisher, background: None, store: None, damage: None, last_ingest: Instant::now() }
    }

    /// An unterminated last line counts once its file has been `quiet`. `rewatch` is called before each scan.
    pub fn run(
        &mut self,
        hints: Hints,
        since: SystemTime,
        quiet: Duration,
        rewatch: &dyn Fn() -> Result<()>,
    ) -> Result<Ending> {
        match self.attempt(hints, since, quiet, rewatch) {
            Err(error) if error.kind() == Kind::Damaged => {
                self.close(&error);
                self.attempt(Hints::Everywhere, since, quiet, rewatch)
            }
            ending => ending,
        }
    }

    /// After an error, the next round starts from the last commit.
    pub fn close(&mut self, error: &Error) {
        (self.background, self.store) = (None, None);
        if error.kind() == Kind::Damaged {
            self.damage = Some(error.clone());
        }
    }

    fn attempt(
        &mut self,
        mut hints: Hints,
        since: SystemTime,
        quiet: Duration,
        rewatch: &dyn Fn() -> Result<()>,
    ) -> Result<Ending> {
        let site = self.site.clone();
        site.kill.check()?;
        if self.store.as_ref().is_some_and(|store| store.meaning() != site.job.program.meaning()) {
            (self.background, self.store) = (None, None);
        }
        let store = match &mut self.store {
            Some(store) => store,
            closed => {
                let published = reply(self.publisher.send(Inspect))??.map(|marker| marker.state);
                let store = Store::open(&site.state_dir, &site.job, published, self.damage.clone())?;
                (hints, self.damage) = (Hints::Everywhere, None);
                closed.insert(store)
            }
        };
        if hints != Hints::Paths([].into()) {
            rewatch()?;
        }
        let mut round = Round { site: &site, store, since, attempts: HashMap::new(), ingested: false };
        let is_complete = round.catch_up(hints, quiet)?;
        if round.ingested {
            self.last_ingest = Instant::now();
        }
        let again = round.store.settle(quiet, self.last_ingest)?;
        let outcome = round.publish(&self.publisher)?;
        Ok(Ending { outcome, is_complete, again })
    }

    /// Takes in a finished background compaction, and starts the next if one is due.
    pub fn tidy(&mut self, job: Recipient<Tidy>) -> Result<()> {
        let (site, Some(store)) = (&self.site, &mut self.store) else { return Ok(()) };
        if let Some(background) = &self.background {
            let Ok(compacted) = background.done.try_recv() else { return Ok(()) };
            self.background = None;
            adopt(site, store, compacted?)?;
        }
        let memory = site.budget.size(Load::Background) / 2;
        let due = store.due_compaction(memory).or_else(|| store.begin_summary(&*site.job.program, memory));
        self.background = due.map(|due| Compactors::in_background(site, due, job)).transpose()?;
        Ok(())
    }
}

struct Round<'a> {
    site: &'a Arc<Site>,
    store: &'a mut Store,
    /// When the changes were first noticed.
    since: SystemTime,
    /// How often each file's mapper has failed.
    attempts: HashMap<PathBuf, u32>,
    ingested: bool,
}

impl Round<'_> {
    /// Commits every change. Returns false if it gave up on a file that would not hold still.
    fn catch_up(&mut self, mut hints: Hints, quiet: Duration) -> Result<bool> {
        let site = self.site;
        let _generations: Vec<_> = site.upstream.iter().map(|upstream| upstream.output_lock.read()).collect();
        for pass in 1.. {
            let found =
                Changes::find(&site.job, self.store, &hints, &Moment::default(), site.budget.window());
            site.telemetry.status().input_missing = found.is_err();
            let changes = found?;
            if !changes.is_empty() {
                self.begin(&changes)?;
            }
            self.store.commit(changes.edits)?;

            let (mut tasks, mut incomplete, mut retrying) = (changes.tasks, false, false);
            while tasks.files() > 0 {
                let remote = Remote::of(site, self.store.run_dir())?;
                let processes = remote.as_ref().map_or(1, |remote| remote.cores);
                let bytes = COMMIT_MEMORIES * (site.budget.memory * processes) as u64;
                let group = tasks.next_group(bytes, COMMIT_FILES * processes)?;
                let attempts =
                    group.iter().map(|task| self.attempts.get(&task.path).copied().unwrap_or(0)).collect();
                let (group, ledger) = match remote {
                    Some(remote) => remote.ingest(group, attempts)?,
                    None => pipeline::ingest(site, self.store.run_dir(), group, attempts)?,
                };
                let report = ledger.close(&group, quiet.is_zero(), pass >= PASSES)?;
                report
                    .failed
                    .iter()
                    .for_each(|&task| *self.attempts.entry(group[task].path.clone()).or_default() += 1);
                (incomplete, retrying) =
                    (incomplete || report.incomplete, retrying || !report.failed.is_empty());
                self.store.commit(report.change)?;
                self.narrow()?;
                self.ingested = true;
            }
            if !incomplete || pass >= PASSES && !retrying {
                return Ok(!incomplete);
            }
            hints = Hints::Everywhere;
        }
        unreachable!("retries are bounded")
    }

    fn begin(&mut self, changes: &Changes) -> Result<()> {
        let mut status = self.site.telemetry.status();
        status.begin(JobState::Ingesting);
        status.stale_since.get_or_insert(self.since);
        status.pending_files = changes.tasks.files();
        status.pending_bytes = changes.tasks.bytes();
        drop(status);
        // A single run has no background, so it tidies what earlier ones left.
        let memory = self.site.budget.size(Load::Heavy) / 2;
        while let Some(due) = self.store.due_compaction(memory).filter(|_| self.site.mode == Mode::Once) {
            self.compact(vec![due])?;
        }
        Ok(())
    }

    /// Merges runs until a reducer can merge them all at once.
    fn narrow(&mut self) -> Result<()> {
        loop {
            match self.store.narrowing(self.site.budget.cursor_bytes(Load::Heavy)) {
                compactions if compactions.is_empty() => return Ok(()),
                compactions => self.compact(compactions)?,
            }
        }
    }

    fn summarize(&mut self) -> Result<()> {
        let Site { job, budget, .. } = &**self.site;
        match self.store.begin_first_summary(
            &*job.program,
            budget.cursor_bytes(Load::Heavy),
            budget.threads,
        )? {
            pieces if pieces.is_empty() => Ok(()),
            pieces => self.compact(pieces),
        }
    }

    fn compact(&mut self, compactions: Vec<Compaction>) -> Result<()> {
        let compacted = match Remote::of(self.site, self.store.run_dir())? {
            Some(remote) => remote.compact(compactions)?,
            None => Compactors::run_all(self.site, compactions)?,
        };
        compacted.into_iter().try_for_each(|compacted| adopt(self.site, self.store, compacted))
    }

    fn publish(&mut self, publisher: &Addr<Publisher>) -> Result<Outcome> {
        self.narrow()?;
        if self.ingested && self.site.mode == Mode::Watch {
            self.summarize()?;
        }
        let (job, snapshot) = (&self.site.job, Arc::new(self.store.snapshot(&self.site.job)?));
        announce::stored(self.site, self.store, &snapshot)?;
        let has_rejects = snapshot.totals.rejected > 0;
        if has_rejects && job.on_bad_record == OnBadRecord::Fail {
            self.store.mark_withheld();
            announce::refused(self.site, &snapshot);
            return Ok(Outcome::Failed);
        }
        let published = reply(publisher.send(Publish(snapshot.clone())))??;
        self.store.mark_published();
        announce::published(self.site, &snapshot, &published);
        Ok(if has_rejects && job.on_bad_record == OnBadRecord::Report {
            Outcome::Rejects
        } else {
            Outcome::Done
        })
    }
}

fn adopt(site: &Site, store: &mut Store, compacted: Compacted) -> Result<()> {
    store.adopt(compacted)?;
    let mut status = site.telemetry.status();
    (status.runs, status.run_bytes) = store.run_sizes();
    status.compactions += 1;
    Ok(())
}
