//! Keeps a bucket's prefix that has lost all of its objects from passing for an empty folder.

use super::index::FileIndex;
use crate::plan::{Job, OnDelete};
use crate::{Error, Result};

/// Fails as for a missing folder, if the state has files there. Rows that are kept are in no danger.
pub(super) fn check(job: &Job, index: &FileIndex) -> Result<()> {
    if job.on_delete == OnDelete::Keep {
        return Ok(());
    }
    for (input, files) in job.inputs.iter().map(|input| &input.files).enumerate() {
        for root in files.urls() {
            if files.is_vacant(root)? && index.at(input, files, root)?.next().transpose()?.is_some() {
                return Err(Error::missing(format!(
                    "the input {0} is missing: it had objects, and now has none; put them back, or if it is meant \
                     to be empty, put an object at {0}/_EMPTY",
                    root.display()
                )));
            }
        }
    }
    Ok(())
}
