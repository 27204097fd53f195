//! Compares a job's input with its state: which files are new or changed, and which are no longer where they were.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::digest::{Buckets, ListingDigest};
use super::hints::{Hints, Reach};
use super::index::Index;
use super::moment::Moment;
use super::queue::SortingQueue;
use super::registry::FileRegistry;
use super::state::FileId;
use super::{emptied, lost_mounts};
use crate::Result;
use crate::cancel::KillSwitch;
use crate::catalog::database::Catalog;
use crate::catalog::id_set::IdSet;
use crate::plan::Job;
use crate::source::{FileSet, Found, Mount, Mounts, Scope, Stamp};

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
    pub(super) files: &'a FileRegistry,
    pub(super) index: Index,
    pub(super) scratch: &'a Path,
    reach: Reach,
    moment: &'a Moment,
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
        files: &'a FileRegistry,
        catalog: &'a Catalog,
        hints: &Hints,
        reach: Reach,
        moment: &'a Moment,
    ) -> Result<Self> {
        let (index, scratch) = (Index::open(&catalog.read()?)?, catalog.dir());
        let (sightings, departed, seen, mounts) =
            (SortingQueue::new(scratch), IdSet::default(), <_>::default(), Vec::new());
        let mut survey =
            Self { job, files, index, scratch, reach, moment, sightings, departed, seen, mounts };
        let mut met = Mounts::default();
        if reach == Reach::Parts {
            for (input, files) in survey.inputs() {
                files.outputs().iter().try_for_each(|output| survey.look_at(input, output, &mut met))?;
            }
            survey.mounts.clone_from(&files.mounts);
            return Ok(survey);
        }
        let places = match hints {
            Hints::Paths(paths) if files.mounts.iter().all(Mount::is_mounted) => survey.places(paths),
            _ => None,
        };
        let is_partial = places.is_some();
        match places {
            Some(places) => {
                places.into_iter().try_for_each(|(input, path)| survey.look_at(input, path, &mut met))?
            }
            None => survey.scan(&mut met)?,
        }
        if survey.departed.iter().next().is_some() {
            emptied::check(job, &survey.index)?;
        }
        let (mounted, lost): (Vec<_>, Vec<_>) = files.mounts.iter().partition(|mount| mount.is_mounted());
        lost.into_iter().try_for_each(|mount| lost_mounts::check(job, &survey.index, mount))?;
        let known: Vec<_> = mounted.into_iter().filter(|_| is_partial).cloned().collect();
        survey.mounts = met.into_list().filter(|new| known.iter().all(|it| it.point != new.point)).collect();
        survey.mounts.extend(known);
        survey.mounts.sort();
        Ok(survey)
    }

    fn inputs(&self) -> impl Iterator<Item = (usize, &'a FileSet)> + use<'a> {
        self.job.inputs.iter().map(|input| &input.files).enumerate()
    }

    fn scope(&self) -> Scope<'static> {
        if self.reach == Reach::Plain { Scope::Plain } else { Scope::All }
    }

    /// Visits the known files that are out of reach.
    fn passed_over(&self, mut visit: impl FnMut(FileId) -> Result<()>) -> Result<()> {
        let mut visited = IdSet::default();
        for (input, files) in self.inputs().filter(|_| self.reach == Reach::Plain) {
            for output in files.outputs() {
                for row in self.index.at(input, files, output)? {
                    let (_, id) = row?;
                    if visited.insert(id.0) {
                        visit(id)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn scan(&mut self, mounts: &mut Mounts) -> Result<()> {
        let (buckets, scope) = (self.changed_buckets(mounts)?, self.scope());
        if buckets.is_empty() {
            return Ok(());
        }
        for (input, files) in self.inputs() {
            let mut see =
                |found: Found| if buckets.have(input, &found.name) { self.see(input, found) } else { Ok(()) };
            files.scan_in(scope, mounts, &mut see)?;
        }
        let (mut seen, count) = std::mem::take(&mut self.seen);
        if count == self.files.digest.files_in(&buckets) {
            return Ok(());
        }
        self.passed_over(|id| {
            seen.insert(id.0);
            Ok(())
        })?;
        for (input, _) in self.inputs() {
            for row in self.index.names(input, &[])? {
                let (name, id) = row?;
                if buckets.have(input, &name) && !seen.contains(id.0) {
                    self.departed.insert(id.0);
                }
            }
        }
        Ok(())
    }

    /// Those in which the input may not have just the names and stamps on record.
    fn changed_buckets(&self, mounts: &mut Mounts) -> Result<Buckets> {
        // A digest saves look-ups at the price of a second listing, which in a store costs far more.
        let is_in_stores = self.inputs().all(|(_, files)| files.roots().is_empty());
        if self.files.count() == 0 || is_in_stores {
            return Ok(Buckets::ALL);
        }
        let mut digest = ListingDigest::default();
        for (input, files) in self.inputs() {
            files.scan_in(self.scope(), mounts, &mut |found| {
                digest.add(input, &found.name, self.moment.stamp(&found.path, found.stamp), false, 1);
                KillSwitch::check_current()
            })?;
        }
        self.passed_over(|id| {
            self.index.get(id).map(|it| digest.add(it.input, &it.name, it.stamp, it.suspect, 1))
        })?;
        Ok(digest.differences(&self.files.digest))
    }

    /// The hinted paths of each input, none inside another. `None` if a root may have changed.
    fn places<'p>(&self, paths: &'p BTreeSet<PathBuf>) -> Option<Vec<(usize, &'p Path)>> {
        let mut places: Vec<(usize, &Path)> = Vec::new();
        for (input, files) in self.inputs() {
            let is_in_reach = |path: &&PathBuf| self.reach == Reach::All || !files.is_part(path);
            for path in paths.iter().filter(|path| files.concerns(path)).filter(is_in_reach) {
                if files.has_root_at(path) || files.outputs().iter().any(|output| output.starts_with(path)) {
                    return None;
                }
                // A folder sorts just before all that it holds.
                if !places.last().is_some_and(|&(of, folder)| of == input && path.starts_with(folder)) {
                    places.push((input, path));
                }
            }
            // A file has taken the place of a folder, of which there are still events.
            if places.last().is_some_and(|&(of, _)| of == input) && files.one_file().is_some() {
                return None;
            }
        }
        Some(places)
    }

    fn look_at(&mut self, input: usize, path: &Path, mounts: &mut Mounts) -> Result<()> {
        let files = &self.job.inputs[input].files;
        files.scan_in(Scope::At(path), mounts, &mut |found| self.see(input, found))?;
        for row in self.index.at(input, files, path)? {
            let (_, FileId(id)) = row?;
            if !self.seen.0.contains(id) {
                self.departed.insert(id);
            }
        }
        Ok(())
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
            if state.stamp == stamp && !state.suspect {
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
