//! The rows that each of a job's last generations removed and added.
//!
//! The log also has the rows of the generation before those, its base. So it knows the last generation's rows by
//! itself, and can tell what a rebuild has changed. Its files never change, but for the index, which is replaced
//! in one step, so that any process may read it at any time.

mod counted;
mod cursor;

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

pub(crate) use self::counted::{RowSorter, for_each_net, narrowed};
pub(crate) use self::cursor::{Cursor, LogId, Start};
use crate::error::{At, Kind};
use crate::shuffle::{Run, RunDir, View, frame};
use crate::value::Column;
use crate::{Error, Result, disk};

const FORMAT: u32 = 2;
const DIR: &str = "changes";
const INDEX: &str = "index";

/// One frame. Every later format starts with its number too.
#[derive(Default, Serialize, Deserialize)]
struct LogIndex {
    format: u32,
    /// Says what the last generation was made from, if that is known.
    made_from: Option<String>,
    /// No run has this number or a higher one, so a reader never mistakes a new run for an old one.
    next_run: u64,
    base_generation: u64,
    base: Vec<u64>,
    generations: Vec<Changed>,
    /// Format 1 ends before these two, where its frame's padding reads as `None`.
    id: Option<LogId>,
    /// The names and types of the rows' columns.
    columns: Option<Vec<(String, String)>>,
}

/// A generation, with the run of its changes if it has any.
type Changed = (u64, Option<u64>);

impl LogIndex {
    fn runs(&self) -> impl Iterator<Item = &u64> {
        self.base.iter().chain(self.generations.iter().flat_map(|(_, run)| run))
    }
}

/// What a new generation's rows are given as.
pub(crate) enum LogEntry {
    Difference(Vec<View>),
    Whole(Vec<View>),
}

pub(crate) struct ChangeLog {
    pub dir: Arc<RunDir>,
    /// `None` until it has a generation. Runs are opened only when they are needed, as there may be very many.
    index: Option<LogIndex>,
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

    /// For the process that holds the state. What a crash has left is removed, and a damaged log starts again.
    /// Unless it `is_doubted`, only the runs that were touched after its index are read in full.
    pub fn resume(state_dir: &Path, job: &str, is_doubted: bool) -> Result<Self> {
        let empty = || Self { dir: Arc::new(RunDir::new(state_dir.join(DIR), 0)), index: None };
        let opened = Self::open(state_dir);
        let checked = opened.as_ref().map_err(Error::clone).and_then(|log| log.check(is_doubted));
        let mut log = opened.unwrap_or_else(|_| empty());
        match checked {
            Err(error) if error.kind() == Kind::Damaged => log.start_again(job, error),
            checked => checked?,
        }
        disk::create_dirs(&log.dir.path)?;
        log.sweep().map(|()| log)
    }

    fn check(&self, is_doubted: bool) -> Result<()> {
        let (Some(index), path) = (&self.index, self.dir.path.join(INDEX)) else { return Ok(()) };
        let written = path.metadata().map(|it| (it.mtime(), it.mtime_nsec())).at(&path)?;
        index.runs().try_for_each(|&id| {
            let run = self.view(id)?.run;
            let touched = run.path().metadata().map(|it| (it.ctime(), it.ctime_nsec())).at(run.path())?;
            if is_doubted || touched >= written { run.verify() } else { Ok(()) }
        })
    }

    /// Reads these runs in full, and says what is wrong with them. It is an error if the log has just dropped one.
    pub fn damage(&self, runs: impl IntoIterator<Item = u64>) -> Result<Option<Error>> {
        for id in runs {
            let Err(error) = self.view(id).and_then(|view| view.run.verify()) else { continue };
            let now = Self::open(self.dir.path.parent().expect("it is in a state"))?;
            let is_listed = now.index.iter().flat_map(LogIndex::runs).any(|listed| *listed == id);
            return if error.kind() == Kind::Damaged && is_listed { Ok(Some(error)) } else { Err(error) };
        }
        Ok(None)
    }

    /// Makes the next generation the first of a log with another id, so that every follower starts again too.
    pub fn start_again(&mut self, job: &str, why: impl Display) {
        tracing::warn!(job, "{job}: {why}; the change log starts again, and so must its followers");
        self.index = None;
    }

    /// Removes all that the index does not name.
    fn sweep(&self) -> Result<()> {
        let runs = self.index.iter().flat_map(LogIndex::runs).map(|&id| self.dir.file(id));
        let known: HashSet<PathBuf> = runs.chain([self.dir.path.join(INDEX)]).collect();
        let found = disk::list(&self.dir.path)?.into_iter().map(|name| self.dir.path.join(name));
        found.filter(|path| !known.contains(path)).try_for_each(|path| disk::remove(&path))
    }

    pub fn remove(state_dir: &Path) -> Result<()> {
        let dir = state_dir.join(DIR);
        if dir.exists() {
            disk::remove(&dir.join(INDEX))?;
            disk::remove(&dir)?;
        }
        Ok(())
    }

    pub fn last_generation(&self) -> Option<u64> {
        self.index.as_ref().map(|index| index.generations.last().map_or(index.base_generation, |it| it.0))
    }

    /// The cursor of its last generation.
    pub fn end(&self) -> Option<Cursor> {
        Some(Cursor { log: self.index.as_ref()?.id.clone(), generation: self.last_generation()? })
    }

    /// Whether rows of these columns can follow those that it has.
    pub fn takes(&self, columns: &[Column]) -> Result<bool> {
        let (Some(index), columns) = (&self.index, described(columns)) else { return Ok(true) };
        if let Some(known) = &index.columns {
            return Ok(*known == columns);
        }
        // Format 1 has the names only in its rows. Those last removed may be of earlier columns than those added.
        let (Some(&newest), mut names) = (index.runs().last(), None) else { return Ok(true) };
        for_each_net(&[self.view(newest)?], &[], |row, count| {
            if count > 0 || names.is_none() {
                names = serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(row).ok();
            }
            Ok(count < 0)
        })?;
        Ok(names.is_none_or(|it| {
            it.len() == columns.len() && columns.iter().all(|(name, _)| it.contains_key(name))
        }))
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
    pub fn append(
        &mut self,
        generation: u64,
        made_from: String,
        columns: &[Column],
        entry: LogEntry,
        kept: usize,
    ) -> Result<()> {
        let is_first = self.index.is_none();
        let mut index = match self.index.take() {
            Some(index) => index,
            None => {
                LogIndex { base_generation: generation, id: Some(LogId::random()?), ..LogIndex::default() }
            }
        };
        index.columns = Some(described(columns));
        let before: Vec<u64> = index.runs().copied().collect();
        let (plus, minus) = match entry {
            LogEntry::Difference(rows) => (rows, Vec::new()),
            LogEntry::Whole(rows) => (rows, before.iter().map(|&id| self.view(id)).collect::<Result<_>>()?),
        };
        let run = self.write(&plus, &narrowed(minus, &self.dir)?)?;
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
        disk::write(&draft, &text)?.sync()?;
        disk::sync_dir(&self.dir.path)?;
        disk::rename(&draft, &self.dir.path.join(INDEX))?;
        disk::sync_dir(&self.dir.path)?;
        let after: HashSet<_> = index.runs().copied().collect();
        self.index = Some(index);
        if is_first {
            // The entry's own runs go first.
            drop(plus);
            return self.sweep();
        }
        let mut dropped = before.into_iter().filter(|id| !after.contains(id));
        dropped.try_for_each(|id| disk::remove(&self.dir.file(id)))
    }

    fn write(&self, plus: &[View], minus: &[View]) -> Result<Option<u64>> {
        let Some(view) = counted::write_net(plus, minus, &self.dir)? else { return Ok(None) };
        view.run.keep();
        Ok(Some(view.run.id))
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
            base.extend(self.write(&narrowed(newest, &self.dir)?, &[])?);
        }
        Ok(())
    }

    /// The runs that add up to all rows of a generation, if the log has it.
    pub fn runs_of(&self, generation: u64) -> Option<Vec<u64>> {
        let index = self.index.as_ref()?;
        let later = self.between(index.base_generation, generation, usize::MAX)?;
        Some(index.base.iter().copied().chain(later.into_iter().flat_map(|(_, run)| run)).collect())
    }

    /// The generations after `since` and up to `last`, if they are among the last `kept`.
    pub fn between(&self, since: u64, last: u64, kept: usize) -> Option<Vec<Changed>> {
        let index = self.index.as_ref()?;
        let has =
            |number| index.base_generation == number || index.generations.iter().any(|it| it.0 == number);
        let between = index.generations.iter().filter(|(number, _)| (since + 1..=last).contains(number));
        Some(between.copied().collect::<Vec<_>>()).filter(|it| has(since) && has(last) && it.len() <= kept)
    }

    /// Up to `count` generations that end with `last`. The very first has added all of its rows.
    pub fn latest(&self, last: u64, count: usize) -> Vec<Changed> {
        let Some(index) = &self.index else { return Vec::new() };
        let first = (index.base_generation == 1).then(|| (1, index.base.first().copied()));
        let mut all: Vec<_> =
            first.iter().chain(&index.generations).filter(|it| it.0 <= last).copied().collect();
        all.split_off(all.len().saturating_sub(count))
    }
}

fn described(columns: &[Column]) -> Vec<(String, String)> {
    Column::with_unique_names(columns.to_vec()).into_iter().map(|it| (it.name, it.kind.to_string())).collect()
}

fn parse(bytes: &[u8], path: &Path) -> Result<LogIndex> {
    match frame::value(bytes.into()) {
        Some(format) if FORMAT < format => {
            Err(Error::usage(format!("{} has format {format}, which needs a newer mrstream", path.display())))
        }
        _ => frame::value(bytes.into()).ok_or_else(|| Error::damaged(path, "it is unreadable")),
    }
}
