//! What a task is told to do.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::catalog::{ReadTask, ViewName};
use crate::error::At;
use crate::plan::Job;
use crate::publish::Piece;
use crate::{Error, Result, storage};

/// The file in which an attempt leaves its result.
pub(super) const RECEIPT: &str = "receipt";

/// Written and read by one binary within one run, so its encoding needs no version.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub job: String,
    pub(super) logic: [String; 3],
    #[serde(with = "storage::any_path")]
    pub(super) run_dir: PathBuf,
    /// Where each attempt makes its directory.
    #[serde(with = "storage::any_path")]
    pub(super) attempts: PathBuf,
    pub(super) work: Work,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Work {
    /// Into stretches of so many bytes.
    Divide(ReadTask, u64),
    /// Each with how often its mapper has failed; and the memory that their runs may take in a later merge.
    Ingest(Vec<(ReadTask, u32)>, usize),
    Compact(Vec<ViewName>),
    Count(Vec<ViewName>, Vec<Piece>),
    Write(Vec<ViewName>, Vec<Piece>),
}

/// All that decides a job's rows, the contents of its scripts included.
pub(super) fn logic_of(job: &Job) -> [String; 3] {
    [job.meaning(), job.program.choices(), job.program.presentation()]
}

impl Order {
    pub fn read(path: &Path) -> Result<Self> {
        if path.metadata().is_err_and(|cause| cause.kind() == ErrorKind::NotFound) {
            return Err(unshared(path));
        }
        load(path)
    }

    /// The job as the order has it planned, if `job`, as this machine has built it, is the one that is meant.
    pub fn planned(&self, job: &Job) -> Option<Job> {
        let job = Arc::new(job.clone()).resumed(&self.logic[0], &self.logic[1])?;
        (self.logic == logic_of(&job)).then(|| Job::clone(&job))
    }
}

pub(super) fn unshared(path: &Path) -> Error {
    Error::failed(format!(
        "a node of the cluster cannot see {}; put input, state and output on a file system that every node \
         mounts at the same path",
        path.display()
    ))
}

/// A file server may report a failed write only at the sync.
pub(super) fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    storage::write(path, &postcard::to_stdvec(value).expect("orders and receipts can be encoded"))?.sync()
}

pub(super) fn load<T: DeserializeOwned>(path: &Path) -> Result<T> {
    postcard::from_bytes(&std::fs::read(path).at(path)?).map_err(std::io::Error::other).at(path)
}
