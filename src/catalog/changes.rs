//! Compares a job's input with its state: which files are gone, which were renamed, which must be read.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::division::Stretch;
use super::source::{Source, SourceId};
use super::stamp::{Census, Stamp};
use super::{Change, Store, source_file};
use crate::format::Codec;
use crate::plan::{Job, OnDelete};
use crate::shuffle::Version;
use crate::source::Found;
use crate::{Error, Result};

/// Where to look for changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Hints {
    Paths(BTreeSet<PathBuf>),
    Everywhere,
}

/// A file to read, or to check.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(super) id: SourceId,
    pub input: usize,
    pub name: Vec<u8>,
    #[serde(with = "crate::storage::any_path")]
    pub path: PathBuf,
    pub(super) stamp: Stamp,
    /// What the state holds of it.
    pub(super) prior: Option<Box<Source>>,
    /// Unused versions, for its body and its tail.
    pub(super) fresh: [Version; 2],
    /// Set where several tasks share the file.
    pub(super) stretch: Option<Box<Stretch>>,
}

impl Task {
    /// How many rejects `version` had before, if this is an append to it.
    pub fn rejects_in(&self, version: Version) -> usize {
        let body = self.prior.as_ref().map(|prior| &prior.body).filter(|body| body.version == version);
        body.map_or(0, |body| body.totals.rejected as usize)
    }

    /// About how many bytes will have to be computed.
    pub fn bytes(&self) -> u64 {
        if let Some(stretch) = &self.stretch {
            return stretch.end - stretch.start();
        }
        let prior = self.prior.as_ref().filter(|prior| prior.stamp.identity == self.stamp.identity);
        let known = prior.map_or(0, |prior| prior.stamp.size);
        if self.stamp.size > known { self.stamp.size - known } else { self.stamp.size }
    }
}

pub(crate) struct Changes {
    /// Renames and deletions, to commit before the tasks.
    pub edits: Change,
    pub tasks: Vec<Task>,
}

/// A file that is not what the state holds under its name.
struct Sighting {
    input: usize,
    name: Vec<u8>,
    path: PathBuf,
    stamp: Stamp,
    named: Option<SourceId>,
}

impl Sighting {
    /// Moving the input to another disk gives every file a new identity, and must not count its rows again.
    fn is_copy_of(&self, source: &Source) -> Result<bool> {
        // A file that was rejected whole has no hash.
        Ok(self.stamp.may_copy(&source.stamp)
            && (source.hash.is_none() || source_file::continues(&self.path, source)?))
    }
}

/// A file, and what the state will hold of it once the edits are committed.
type ToRead = (Sighting, Option<Box<Source>>);

struct Survey<'a> {
    job: &'a Job,
    store: &'a Store,
    window: usize,
    sightings: Vec<Sighting>,
    /// The sources whose files are no longer under their names.
    departed: BTreeSet<SourceId>,
}

impl Changes {
    /// `window` is the memory that a decompressor may take.
    pub fn find(job: &Job, store: &mut Store, hints: &Hints, window: usize) -> Result<Self> {
        let mounts = check_mounts(job, store)?;
        let new = || Survey { job, store, window, sightings: Vec::new(), departed: BTreeSet::new() };
        let mut survey = new();
        let is_enough = match hints {
            Hints::Paths(paths) => survey.look_at(paths)?,
            Hints::Everywhere => survey.is_unchanged()?,
        };
        if !is_enough {
            survey = new();
            survey.scan()?;
        }
        let (mut edits, files) = survey.conclude()?;
        edits.mounts = mounts;
        let task = |(Sighting { input, name, path, stamp, named }, prior): ToRead| {
            let id = named.unwrap_or_else(|| SourceId(store.next_number()));
            let fresh = [(); 2].map(|()| Version(store.next_number()));
            Task { id, input, name, path, stamp, prior, fresh, stretch: None }
        };
        Ok(Self { edits, tasks: files.into_iter().map(task).collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty() && self.edits.sources.is_empty()
    }
}

/// A share that is unmounted leaves an empty directory, which must not pass for a deletion of every file.
/// Returns the inputs that are mount points, if they are not those on record.
fn check_mounts(job: &Job, store: &Store) -> Result<Option<Vec<Vec<u8>>>> {
    let bytes = |root: &PathBuf| root.as_os_str().as_bytes().to_vec();
    let mounted = job.inputs.iter().flat_map(|input| input.files.mounted_roots());
    let mounts: Vec<_> = mounted.map(|root| bytes(&root)).collect();
    for root in job.inputs.iter().flat_map(|input| input.files.roots()) {
        let is_lost = store.head.mounts.contains(&bytes(&root)) && !mounts.contains(&bytes(&root));
        if is_lost && root.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            let root = root.display();
            return Err(Error::failed(format!("the input {root} is no longer mounted; mount it again")));
        }
    }
    Ok((mounts != store.head.mounts).then_some(mounts))
}

impl Survey<'_> {
    /// Whether the input has just the names and stamps on record. Most scans find that it has, and comparing sums
    /// of hashes costs them far less than looking up each file.
    fn is_unchanged(&self) -> Result<bool> {
        let (sources, mut found) = (&self.store.sources, Census::default());
        if sources.iter().len() == 0 || !sources.doubtful().all(|source| self.trusts(source)) {
            return Ok(false);
        }
        for (index, input) in self.job.inputs.iter().enumerate() {
            input.files.scan(&mut |file| found.add(index, &file.name, Stamp::of(&file.metadata)))?;
        }
        Ok(found == *sources.census())
    }

    /// Whether the source is current for as long as its file's stamp stays.
    fn trusts(&self, source: &Source) -> bool {
        !source.suspect && source.window.is_none_or(|it| it == self.window)
    }

    fn scan(&mut self) -> Result<()> {
        let mut seen = Vec::new();
        for (index, input) in self.job.inputs.iter().enumerate() {
            input.files.scan(&mut |found| seen.extend(self.see(index, found)))?;
        }
        self.sightings.sort_by(|a, b| (a.input, &a.name).cmp(&(b.input, &b.name)));
        seen.sort_unstable();
        let present = self.store.sources.iter().filter(|(_, source)| source.present).map(|(id, _)| id);
        self.departed.extend(present.filter(|id| seen.binary_search(id).is_err()));
        Ok(())
    }

    /// Returns false if only a full scan can tell what has happened.
    fn look_at(&mut self, paths: &BTreeSet<PathBuf>) -> Result<bool> {
        for (index, input) in self.job.inputs.iter().enumerate() {
            for path in paths.iter().filter(|path| input.files.concerns(path)) {
                let known = input.files.name_of(path).and_then(|name| self.store.sources.named(index, &name));
                match (input.files.look(path)?, known) {
                    (Some(found), _) => drop(self.see(index, found)),
                    // This may be half of a rename, or stand for all that a directory holds.
                    (None, known) if known.is_some() || !path.is_file() => return Ok(false),
                    (None, _) => {}
                }
            }
        }
        let is_known_elsewhere = |file: &Sighting| {
            self.store.sources.with_identity(file.input, file.stamp.identity).any(|id| Some(id) != file.named)
        };
        Ok(!self.sightings.iter().any(is_known_elsewhere))
    }

    /// Returns the source of the same name.
    fn see(&mut self, input: usize, found: Found) -> Option<SourceId> {
        let (stamp, named) = (Stamp::of(&found.metadata), self.store.sources.named(input, &found.name));
        if let Some((id, source)) = named.map(|id| (id, self.store.sources.get(id))) {
            if source.stamp == stamp && self.trusts(source) {
                return named;
            }
            if source.stamp.identity != stamp.identity {
                self.departed.insert(id);
            }
        }
        self.sightings.push(Sighting { input, name: found.name, path: found.path, stamp, named });
        named
    }

    fn conclude(mut self) -> Result<(Change, Vec<ToRead>)> {
        let (sources, keeps) = (&self.store.sources, self.job.on_delete == OnDelete::Keep);
        let (mut edits, mut files, mut claimed) = (Change::default(), Vec::new(), HashSet::new());
        for mut file in std::mem::take(&mut self.sightings) {
            let prior = match file.named.filter(|id| !self.departed.contains(id)) {
                Some(id) => Some(sources.get(id).clone()),
                None => self.former_self(&file, &claimed)?.map(|id| {
                    let renamed = self.renamed(sources.get(id), &file.name);
                    edits.sources.push((id, Some(renamed.clone())));
                    claimed.insert(id);
                    file.named = Some(id);
                    renamed
                }),
            };
            files.push((file, prior.map(Box::new)));
        }
        // A file that takes another's place may well hold the same bytes, or more of them.
        for (file, prior) in files.iter_mut().filter(|(_, prior)| prior.is_none()) {
            file.named = match file.named.filter(|id| !claimed.contains(id)) {
                Some(id) if !keeps || file.is_copy_of(sources.get(id))? => Some(id),
                _ => None,
            };
            claimed.extend(file.named);
            *prior = file.named.map(|id| Box::new(sources.get(id).clone()));
        }
        let mut dropped = HashSet::new();
        for &id in self.departed.iter().filter(|id| !claimed.contains(id)) {
            let source = sources.get(id);
            // A file can be seen under both names while it is renamed, and must still count once.
            let mut twins = sources.with_identity(source.input, source.stamp.identity);
            let has_twin =
                source.stamp.identity.is_unique() && twins.any(|twin| twin != id && !dropped.contains(&twin));
            let kept = (keeps && !has_twin).then(|| Source { present: false, ..source.clone().settled() });
            edits.visible |= kept.is_none() || !source.is_settled();
            dropped.extend(kept.is_none().then_some(id));
            edits.sources.push((id, kept));
        }
        // Rejects are listed under their files' names.
        let has_rejects = |source: &Source| source.counted().any(|portion| portion.totals.rejected > 0);
        edits.visible |= claimed.iter().any(|&id| has_rejects(sources.get(id)));
        Ok((edits, files))
    }

    /// The source that a file was under another name, or before it was moved away.
    fn former_self(&self, file: &Sighting, claimed: &HashSet<SourceId>) -> Result<Option<SourceId>> {
        for id in self.store.sources.with_identity(file.input, file.stamp.identity) {
            let source = self.store.sources.get(id);
            let is_free = !claimed.contains(&id) && (!source.present || self.departed.contains(&id));
            if is_free && (file.stamp.identity.is_unique() || source_file::continues(&file.path, source)?) {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    fn renamed(&self, source: &Source, name: &[u8]) -> Source {
        let reads_alike = source.name == name
            || !self.job.program.shape().uses_file_name && Codec::of(&source.name) == Codec::of(name);
        let hash = source.hash.filter(|_| reads_alike);
        Source { name: name.to_vec(), present: true, suspect: true, hash, ..source.clone() }
    }
}
