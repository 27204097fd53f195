//! A job's committed state: the catalog, and a copy of it in memory.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::runs::{Runs, Versions};
use super::source::{Source, SourceId, Totals};
use super::sources::Sources;
use super::stamp::Stamp;
use super::tables::{Catalog, Head, Rows};
use crate::Result;
use crate::error::At;
use crate::plan::{Job, Parts, Reject};
use crate::shuffle::{Run, RunDir, Version, View};
use crate::storage;
use crate::storage::Spool;

/// Says which state an output was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lineage {
    /// Drawn at random when the state is first built.
    pub id: u64,
    /// Counts the commits that can change the output.
    pub revision: u64,
    /// Whether the state may hold the only copy of some rows.
    pub keeps: bool,
}

/// What one commit does.
#[derive(Default)]
pub(crate) struct Change {
    /// `None` drops a source.
    pub(super) sources: Vec<(SourceId, Option<Source>)>,
    /// Synced runs of new records.
    pub(super) runs: Vec<Arc<Run>>,
    pub(super) rejects: Option<Spool>,
    /// Versions that got rejects and were then given up.
    pub(super) abandoned: Vec<Version>,
    pub(super) mounts: Option<Vec<Vec<u8>>>,
    /// Whether the output can differ afterwards.
    pub(super) visible: bool,
}

/// After any error it must be dropped and opened again.
pub(crate) struct Store {
    pub(super) catalog: Arc<Catalog>,
    pub(super) head: Head,
    pub(super) sources: Sources,
    pub(super) versions: Versions,
    pub(super) runs: Runs,
    pub(super) run_dir: Arc<RunDir>,
    /// The revision that `runs.unpublished` starts from.
    pub(super) published: u64,
}

impl Store {
    pub fn run_dir(&self) -> &Arc<RunDir> {
        &self.run_dir
    }

    pub fn meaning(&self) -> &str {
        &self.head.meaning
    }

    /// How many runs there are, and their size.
    pub fn run_sizes(&self) -> (u64, u64) {
        let stored = self.runs.stored.values();
        (stored.len() as u64, stored.map(|stored| stored.live.run.bytes()).sum())
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.head.next_number += 1;
        self.head.next_number - 1
    }

    pub fn commit(&mut self, change: Change) -> Result<()> {
        if change.sources.is_empty() && change.mounts.is_none() {
            return Ok(());
        }
        let (mut touched, mut forgotten) = (HashSet::new(), change.abandoned);
        for (id, new) in &change.sources {
            let old = self.sources.remove(*id);
            for (portion, _) in old.iter().flat_map(Source::portions) {
                let counted = self.versions.remove(&portion.version);
                let kept =
                    new.iter().flat_map(Source::portions).find(|(it, _)| it.version == portion.version);
                if counted != kept.map(|(_, counts)| counts) {
                    touched.insert(portion.version);
                }
                if kept.is_none() && portion.totals.rejected > 0 {
                    forgotten.push(portion.version);
                }
            }
            new.iter().for_each(|source| self.hold(*id, source.clone()));
        }
        let emptied = self.runs.revise(&touched, &self.versions);
        change.runs.iter().for_each(|run| self.runs.add(run, &self.versions));

        self.head.lineage.revision += u64::from(change.visible);
        if let Some(mounts) = change.mounts {
            self.head.mounts = mounts;
        }
        let rejects = change.rejects.as_ref();
        let rows = Rows { sources: &change.sources, rejects, forgotten, ..Rows::default() };
        self.write(rows, &change.runs, &emptied)
    }

    pub(super) fn hold(&mut self, id: SourceId, source: Source) {
        self.versions.extend(source.portions().map(|(portion, counts)| (portion.version, counts)));
        self.sources.insert(id, source);
    }

    /// Commits `rows` together with a change of runs, which is already made in memory.
    pub(super) fn write(&self, mut rows: Rows, added: &[Arc<Run>], removed: &[Arc<Run>]) -> Result<()> {
        for run in added.iter().filter(|run| self.runs.stored.contains_key(&run.id)) {
            // A commit that reports failure may still have happened.
            run.keep();
            rows.runs.push((run.id, Some(ctime(run)?)));
        }
        if !rows.runs.is_empty() {
            storage::sync_dir(&self.run_dir.path)?;
        }
        rows.runs.extend(removed.iter().map(|run| (run.id, None)));
        self.catalog.write(&self.head, rows)?;
        removed.iter().for_each(|run| run.retire());
        Ok(())
    }

    /// Lets the unterminated last rows count whose files have been quiet for `quiet`. `since` is when they
    /// were read, at the latest. Returns how long the next one has yet to wait.
    pub fn settle(&mut self, quiet: Duration, since: Instant) -> Result<Option<Duration>> {
        let (mut change, mut waits) = (Change { visible: true, ..Change::default() }, Vec::new());
        for id in self.sources.unsettled() {
            let source = self.sources.get(id);
            // A file server's clock may be ahead of ours.
            match quiet.saturating_sub(source.stamp.age().max(since.elapsed())) {
                Duration::ZERO => change.sources.push((id, Some(source.clone().settled()))),
                wait => waits.push(wait),
            }
        }
        self.commit(change)?;
        Ok(waits.into_iter().min())
    }

    pub fn snapshot(&self, job: &Job) -> Snapshot {
        let mut snapshot = Snapshot {
            lineage: self.head.lineage,
            views: self.runs.summary.views.clone().unwrap_or_else(|| self.runs.counted()),
            run_dir: self.run_dir.clone(),
            changed: self.runs.unpublished.clone().map(|views| (self.published, views)),
            totals: Totals::default(),
            files: self.sources.iter().len() as u64,
            input_bytes: 0,
            names: Vec::new(),
            rejecting: Vec::new(),
            catalog: self.catalog.clone(),
        };
        snapshot.lineage.keeps &= snapshot.files > 0;
        for (_, source) in self.sources.iter() {
            snapshot.input_bytes += source.stamp.size;
            source.counted().for_each(|portion| snapshot.totals.add(&portion.totals));
            if source.counted().any(|portion| portion.totals.rejected > 0) {
                let file = job.inputs[source.input].files.display(&source.name);
                snapshot.rejecting.push((file, source.counted().map(|portion| portion.version).collect()));
            }
            if job.output.parts == Parts::PerSource {
                snapshot.names.push(source.name.clone());
            }
        }
        snapshot.rejecting.sort();
        snapshot.names.sort();
        snapshot.names.dedup();
        snapshot
    }

    /// Notes that the output is left behind, so that the runs by which it differs need not be kept.
    pub fn mark_withheld(&mut self) {
        self.runs.unpublished = None;
    }

    /// Notes that the output shows the state as it is now.
    pub fn mark_published(&mut self) {
        (self.published, self.runs.unpublished) = (self.head.lineage.revision, Some(Vec::new()));
    }
}

pub(super) fn ctime(run: &Run) -> Result<i64> {
    Ok(Stamp::of(&run.path().metadata().at(run.path())?).changed)
}

/// All that an output is made from.
pub(crate) struct Snapshot {
    pub lineage: Lineage,
    pub views: Vec<View>,
    pub run_dir: Arc<RunDir>,
    /// An earlier revision, and the records by which this one differs from it.
    pub changed: Option<(u64, Vec<View>)>,
    pub totals: Totals,
    pub files: u64,
    pub input_bytes: u64,
    /// The sources' names in order, for a job with a part for each.
    pub names: Vec<Vec<u8>>,
    rejecting: Vec<(String, Vec<Version>)>,
    catalog: Arc<Catalog>,
}

impl Snapshot {
    /// The rejects that are listed, by file and line.
    pub fn rejects(&self) -> impl Iterator<Item = Result<(&str, Vec<Reject>)>> {
        self.rejecting.iter().map(|(file, versions)| {
            let mut rejects = Vec::new();
            for &version in versions {
                rejects.extend(self.catalog.rejects(version, Reject::MAX_PER_FILE - rejects.len())?);
            }
            Ok((&file[..], rejects))
        })
    }
}
