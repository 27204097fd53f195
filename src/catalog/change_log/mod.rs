//! The rows that each of a job's last generations removed and added.
//!
//! The log also has the rows of the generation before those, its base. So it knows the last generation's rows by
//! itself, and can tell what a rebuild has changed. Its files never change, but for the index, which is replaced
//! in one step, so that any process may read it at any time.

mod counted;

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::counted::{RowSorter, for_each_net};
use crate::error::{At, Kind};
use crate::shuffle::{Run, RunDir, View, frame};
use crate::{Error, Result, storage};

const FORMAT: u32 = 1;
const DIR: &str = "changes";
const INDEX: &str = "index";

/// One frame. Every later format starts with its number too.
#[derive(Default, Serialize, Deserialize)]
struct Index {
    format: u32,
    /// Says what the last generation was made from, if that is known.
    made_from: Option<String>,
    /// No run has this number or a higher one, so a reader never mistakes a new run for an old one.
    next_run: u64,
    base_generation: u64,
    base: Vec<u64>,
    /// Each with the run of its changes, if it has any.
    generations: Vec<(u64, Option<u64>)>,
}

impl Index {
    fn runs(&self) -> impl Iterator<Item = &u64> {
        self.base.iter().chain(self.generations.iter().flat_map(|(_, run)| run))
    }
}

/// What a new generation's rows are given as.
pub(crate) enum Entry {
    Difference(Vec<View>),
    Whole(Vec<View>),
}

pub(crate) struct ChangeLog {
    pub dir: Arc<RunDir>,
    /// `None` until it has a generation. Runs are opened only when they are needed, as there may be very many.
    index: Option<Index>,
}

impl ChangeLog {
    /// Only reads.
    pub fn open(state_dir: &Path) -> Result<Self> {
        let path = state_dir.join(DIR).join(INDEX);
        let index = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            bytes => Some(parse(&bytes.at(&path)?, &path)?),
        };
        let next = index.as_ref().map_or(0, |index| index.next_run);
        Ok(Self { dir: Arc::new(RunDir::new(state_dir.join(DIR), next)), index })
    }

    /// For the process that holds the state. What a crash has left is removed.
    pub fn resume(state_dir: &Path, job: &str) -> Result<Self> {
        let verify = |log: Self| {
            log.index.iter().flat_map(Index::runs).try_for_each(|&id| log.view(id).map(drop))?;
            Ok(log)
        };
        let log = match Self::open(state_dir).and_then(verify) {
            Err(error) if error.kind() == Kind::Damaged => {
                tracing::warn!(job, "{job}: {error}; the changes before the next generation are lost");
                Self::remove(state_dir).and_then(|()| Self::open(state_dir))?
            }
            log => log?,
        };
        storage::create_dirs(&log.dir.path)?;
        let runs = log.index.iter().flat_map(Index::runs).map(|&id| log.dir.file(id));
        let known: HashSet<PathBuf> = runs.chain([log.dir.path.join(INDEX)]).collect();
        let found = storage::list(&log.dir.path)?.into_iter().map(|name| log.dir.path.join(name));
        found.filter(|path| !known.contains(path)).try_for_each(|path| storage::remove(&path))?;
        Ok(log)
    }

    pub fn remove(state_dir: &Path) -> Result<()> {
        let dir = state_dir.join(DIR);
        if dir.exists() {
            storage::remove(&dir.join(INDEX)).and_then(|()| storage::remove(&dir))
        } else {
            Ok(())
        }
    }

    pub fn last_generation(&self) -> Option<u64> {
        self.index.as_ref().map(|index| index.generations.last().map_or(index.base_generation, |it| it.0))
    }

    pub fn made_from(&self) -> Option<&str> {
        self.index.as_ref()?.made_from.as_deref()
    }

    /// Forgets the generations after `published`, which a crash has kept from ever being shown.
    pub fn forget_after(&mut self, published: u64) {
        if self.last_generation() > Some(published) {
            self.index.take_if(|index| index.base_generation > published);
            if let Some(index) = &mut self.index {
                index.generations.retain(|(number, _)| *number <= published);
                index.made_from = None;
            }
        }
    }

    pub fn view(&self, id: u64) -> Result<View> {
        Ok(View::whole(Arc::new(Run::open(&self.dir, id)?)))
    }

    /// Adds a generation durably, and keeps the changes of the `kept` before it. A difference needs a last
    /// generation to follow.
    pub fn append(&mut self, generation: u64, made_from: String, entry: Entry, kept: usize) -> Result<()> {
        let is_first = self.index.is_none();
        let mut index =
            self.index.take().unwrap_or(Index { base_generation: generation, ..Index::default() });
        let before: Vec<u64> = index.runs().copied().collect();
        let (plus, minus) = match entry {
            Entry::Difference(rows) => (rows, Vec::new()),
            Entry::Whole(rows) => (rows, before.iter().map(|&id| self.view(id)).collect::<Result<_>>()?),
        };
        let run = self.write(&plus, &counted::narrowed(minus, &self.dir)?)?;
        if is_first {
            index.base.extend(run)
        } else {
            index.generations.push((generation, run))
        }

        let expired = index.generations.len().saturating_sub(kept + 1);
        for (number, run) in index.generations.drain(..expired) {
            index.base_generation = number;
            index.base.extend(run);
        }
        self.merge_base(&mut index.base)?;
        (index.format, index.made_from, index.next_run) = (FORMAT, Some(made_from), self.dir.next_id());

        let (draft, text) = (self.dir.path.join("index.new"), frame::of(&index));
        storage::write(&draft, &text)?.sync()?;
        storage::sync_dir(&self.dir.path)?;
        storage::rename(&draft, &self.dir.path.join(INDEX))?;
        storage::sync_dir(&self.dir.path)?;
        let after: HashSet<_> = index.runs().copied().collect();
        self.index = Some(index);
        let mut dropped = before.into_iter().filter(|id| !after.contains(id));
        dropped.try_for_each(|id| storage::remove(&self.dir.file(id)))
    }

    fn write(&self, plus: &[View], minus: &[View]) -> Result<Option<u64>> {
        let written = counted::write_net(plus, minus, &self.dir)?;
        Ok(written.inspect(|view| view.run.keep()).map(|view| view.run.id))
    }

    /// Merges the newest runs for as long as the one before them is not much larger, so that each row is
    /// rewritten only a few times.
    fn merge_base(&self, base: &mut Vec<u64>) -> Result<()> {
        let (mut newest, mut bytes) = (Vec::new(), 0);
        for &id in base.iter().rev() {
            let view = self.view(id)?;
            if bytes > 0 && view.bytes() > 2 * bytes {
                break;
            }
            bytes += view.bytes();
            newest.push(view);
        }
        if newest.len() > 1 {
            base.truncate(base.len() - newest.len());
            base.extend(self.write(&counted::narrowed(newest, &self.dir)?, &[])?);
        }
        Ok(())
    }

    /// All rows of a generation, if the log has it. What has to be merged first is written to `scratch`.
    pub fn rows_of(&self, generation: u64, scratch: &RunDir) -> Result<Option<Vec<View>>> {
        let Some(index) = &self.index else { return Ok(None) };
        let Some(later) = self.between(index.base_generation, generation, usize::MAX) else {
            return Ok(None);
        };
        let ids = index.base.iter().copied().chain(later.into_iter().flat_map(|(_, run)| run));
        counted::narrowed(ids.map(|id| self.view(id)).collect::<Result<_>>()?, scratch).map(Some)
    }

    /// The generations after `since` and up to `last`, if they are among the last `kept`.
    pub fn between(&self, since: u64, last: u64, kept: usize) -> Option<Vec<(u64, Option<u64>)>> {
        let index = self.index.as_ref()?;
        let has =
            |number| index.base_generation == number || index.generations.iter().any(|it| it.0 == number);
        let between = index.generations.iter().filter(|(number, _)| (since + 1..=last).contains(number));
        Some(between.copied().collect::<Vec<_>>()).filter(|it| has(since) && has(last) && it.len() <= kept)
    }
}

fn parse(bytes: &[u8], path: &Path) -> Result<Index> {
    match frame::value(bytes.into()) {
        Some(format @ 2u32..) => {
            Err(Error::usage(format!("{} has format {format}, which needs a newer mrstream", path.display())))
        }
        _ => frame::value(bytes.into()).ok_or_else(|| Error::damaged(path, "it is unreadable")),
    }
}
