//! Compares a job's input with its state: which files are new or changed, and which are no longer where they were.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::census::{Buckets, Census};
use super::index::Index;
use super::lost_mounts;
use super::moment::Moment;
use super::queue::SortingQueue;
use super::registry::Files;
use super::state::FileId;
use crate::Result;
use crate::cancel::KillSwitch;
use crate::catalog::database::Catalog;
use crate::catalog::id_set::IdSet;
use crate::plan::Job;
use crate::source::{Found, Mount, Mounts, Scope, Stamp};

/// Where to look for changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Hints {
    /// Files or folders, which may be gone.
    Paths(BTreeSet<PathBuf>),
    Everywhere,
}

/// A file that is not what the state holds under its name. Sightings sort by input and name.
#[derive(Serialize, Deserialize)]
pub(super) struct Sighting {
    pub input: usize,
    pub name: Vec<u8>,
    #[serde(with = "crate::storage::any_path")]
    pub path: PathBuf,
    pub stamp: Stamp,
    /// The file that the state has under this name.
    pub named: Option<FileId>,
}

impl Ord for Sighting {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.input, &self.name).cmp(&(other.input, &other.name))
    }
}

impl PartialOrd for Sighting {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Sighting {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Sighting {}

pub(in crate::catalog) struct Survey<'a> {
    pub(super) job: &'a Job,
    pub(super) files: &'a Files,
    pub(super) index: Index,
    pub(super) scratch: &'a Path,
    moment: &'a Moment,
    /// The memory that a decompressor may take.
    pub(super) window: usize,
    pub(super) sightings: SortingQueue<Sighting>,
    /// The files that are no longer under their names.
    pub(super) departed: IdSet,
    /// The files whose names were found, and how many they are.
    seen: (IdSet, u64),
    /// In order.
    pub(super) mounts: Vec<Mount>,
}

impl<'a> Survey<'a> {
    pub fn take(
        job: &'a Job,
        files: &'a Files,
        catalog: &'a Catalog,
        hints: &Hints,
        moment: &'a Moment,
        window: usize,
    ) -> Result<Self> {
        let (index, scratch) = (Index::open(&catalog.read()?)?, catalog.dir());
        let (sightings, departed, seen, mounts) =
            (SortingQueue::new(scratch), IdSet::default(), <_>::default(), Vec::new());
        let mut survey =
            Self { job, files, index, scratch, moment, window, sightings, departed, seen, mounts };
        let mut met = Mounts::default();
        let is_partial = match hints {
            Hints::Paths(paths) if files.mounts.iter().all(Mount::is_mounted) => {
                survey.look_at(paths, &mut met)?
            }
            _ => false,
        };
        if !is_partial {
            survey.scan(&mut met)?;
        }
        let (mounted, lost): (Vec<_>, Vec<_>) = files.mounts.iter().partition(|mount| mount.is_mounted());
        lost.into_iter().try_for_each(|mount| lost_mounts::check(job, &survey.index, mount))?;
        let known: Vec<_> = mounted.into_iter().filter(|_| is_partial).cloned().collect();
        survey.mounts = met.into_list().filter(|new| known.iter().all(|it| it.point != new.point)).collect();
        survey.mounts.extend(known);
        survey.mounts.sort();
        Ok(survey)
    }

    fn scan(&mut self, mounts: &mut Mounts) -> Result<()> {
        let buckets = self.changed_buckets(mounts)?;
        if buckets.is_empty() {
            return Ok(());
        }
        let inputs = self.job.inputs.iter().enumerate();
        for (input, files) in inputs.clone().map(|(place, input)| (place, &input.files)) {
            let mut see =
                |found: Found| if buckets.have(input, &found.name) { self.see(input, found) } else { Ok(()) };
            files.scan_in(Scope::All, mounts, &mut see)?;
        }
        if self.seen.1 == self.files.census.files_in(&buckets) {
            return Ok(());
        }
        for (input, _) in inputs {
            for row in self.index.names(input, &[])? {
                let (name, id) = row?;
                if buckets.have(input, &name) && !self.seen.0.contains(id.0) {
                    self.departed.insert(id.0);
                }
            }
        }
        Ok(())
    }

    /// Those in which the input may not have just the names and stamps on record.
    fn changed_buckets(&self, mounts: &mut Mounts) -> Result<Buckets> {
        let has_other_window =
            self.files.windows.iter().any(|(&window, &files)| files > 0 && window != self.window);
        if self.files.count() == 0 || has_other_window {
            return Ok(Buckets::ALL);
        }
        let mut census = Census::default();
        for (place, input) in self.job.inputs.iter().enumerate() {
            input.files.scan_in(Scope::All, mounts, &mut |found| {
                census.add(place, &found.name, self.moment.stamp(&found.path, found.stamp), false, 1);
                KillSwitch::check_current()
            })?;
        }
        Ok(census.differences(&self.files.census))
    }

    /// Returns false, having done nothing, if only a full scan can tell what has happened.
    fn look_at(&mut self, paths: &BTreeSet<PathBuf>, mounts: &mut Mounts) -> Result<bool> {
        let mut scopes = Vec::new();
        for (input, files) in self.job.inputs.iter().map(|input| &input.files).enumerate() {
            for path in paths.iter().filter(|path| files.concerns(path)) {
                if matches!(files.scope_of(path), Scope::All) {
                    return Ok(false);
                }
                // A folder sorts just before all that it holds.
                if !scopes.last().is_some_and(|&(of, _, folder)| of == input && path.starts_with(folder)) {
                    scopes.push((input, files, path));
                }
            }
        }
        for (input, files, path) in scopes {
            files.scan_in(Scope::At(path), mounts, &mut |found| self.see(input, found))?;
            let name = files.name(path);
            let inside =
                self.index.names(input, &[&name[..], b"/"].concat())?.map(|row| row.map(|(_, id)| id));
            for id in self.index.named(input, &name)?.map(Ok).into_iter().chain(inside) {
                let FileId(id) = id?;
                if !self.seen.0.contains(id) {
                    self.departed.insert(id);
                }
            }
        }
        Ok(true)
    }

    fn see(&mut self, input: usize, Found { path, name, stamp }: Found) -> Result<()> {
        KillSwitch::check_current()?;
        let stamp = self.moment.stamp(&path, stamp);
        let named = if self.files.count() == 0 { None } else { self.index.named(input, &name)? };
        if let Some(id) = named {
            if !self.seen.0.insert(id.0) {
                return Ok(());
            }
            self.seen.1 += 1;
            let state = self.index.get(id)?;
            if state.stamp == stamp && state.is_trusted(self.window) {
                return Ok(());
            }
            if state.stamp.identity != stamp.identity {
                self.departed.insert(id.0);
            }
        }
        self.moment.pin(&path, stamp);
        self.sightings.push(Sighting { input, name, path, stamp, named })
    }
}
