//! The files that a round has yet to read.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::queue::{Drain, Queue};
use super::state::{FileId, FileState};
use crate::Result;
use crate::format::Resume;
use crate::plan::Job;
use crate::shuffle::Version;
use crate::source::Stamp;

/// A file to read, or to check.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ReadTask {
    pub(super) id: FileId,
    pub input: usize,
    pub name: Vec<u8>,
    #[serde(with = "crate::storage::any_path")]
    pub path: PathBuf,
    /// As the scan saw it.
    pub(super) stamp: Stamp,
    /// What the state holds of it.
    pub(super) prior: Option<Box<FileState>>,
    /// How many of its bytes are likely to need only a check.
    pub(super) known: u64,
    /// Unused versions, for its body and its tail.
    pub(super) fresh: [Version; 2],
    /// Set where several tasks share the file.
    pub(super) stretch: Option<Box<FileSplit>>,
}

/// Whole rows of a file, up to the byte before `end`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FileSplit {
    /// `None` at the start of the file.
    pub resume: Option<Resume>,
    pub end: u64,
}

impl FileSplit {
    pub fn start(&self) -> u64 {
        self.resume.as_ref().map_or(0, |resume| resume.offset)
    }
}

impl ReadTask {
    /// How many rejects `version` had before, if this is an append to it.
    pub fn rejects_in(&self, version: Version) -> usize {
        let body = self.prior.as_ref().map(|prior| &prior.body).filter(|body| body.version == version);
        body.map_or(0, |body| body.totals.rejected as usize)
    }

    /// About how many bytes will have to be computed.
    pub fn bytes(&self) -> u64 {
        self.stretch.as_ref().map_or(self.stamp.size - self.known, |stretch| stretch.end - stretch.start())
    }

    /// Whether this process still finds the file where the scan did.
    pub fn is_in_place(&self, job: &Job) -> bool {
        job.inputs[self.input].files.open(&self.path, &self.stamp).is_ok_and(|file| file.is_some())
    }

    pub(in crate::catalog) fn id(&self) -> FileId {
        self.id
    }

    pub(in crate::catalog) fn is_fresh(&self, version: Version) -> bool {
        self.fresh.contains(&version)
    }

    /// The version for a last row without an ending, or for the reject of a file that is rejected whole.
    pub fn spare_version(&self) -> Version {
        self.fresh[1]
    }
}

/// Tasks that wait on disk.
pub(crate) struct Backlog {
    tasks: Drain<ReadTask>,
    files: u64,
    bytes: u64,
}

impl Backlog {
    /// How many are left.
    pub fn files(&self) -> u64 {
        self.files
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The tasks of the next commit: about `bytes`, at most `files`, and at least one if any is left.
    pub fn next_group(&mut self, bytes: u64, files: usize) -> Result<Vec<ReadTask>> {
        let (mut group, mut taken) = (Vec::with_capacity(files.min(self.files as usize)), 0);
        while taken < bytes
            && group.len() < files
            && let Some(task) = self.tasks.next().transpose()?
        {
            taken += task.bytes();
            group.push(task);
        }
        (self.files, self.bytes) = (self.files - group.len() as u64, self.bytes - taken);
        Ok(group)
    }
}

pub(super) struct BacklogBuilder {
    tasks: Queue<ReadTask>,
    files: u64,
    bytes: u64,
}

impl BacklogBuilder {
    pub fn new(scratch: &Path) -> Self {
        Self { tasks: Queue::new(scratch), files: 0, bytes: 0 }
    }

    pub fn push(&mut self, task: &ReadTask) -> Result<()> {
        (self.files, self.bytes) = (self.files + 1, self.bytes + task.bytes());
        self.tasks.push(task)
    }

    pub fn finish(self) -> Result<Backlog> {
        Ok(Backlog { tasks: self.tasks.drain()?, files: self.files, bytes: self.bytes })
    }
}
