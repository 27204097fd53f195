//! Keeps a share that was unmounted from passing for a deletion of all its files.

use std::path::Path;

use super::index::FileIndex;
use crate::plan::{Job, OnDelete};
use crate::source::{FileSet, Mount};
use crate::{Error, Result};

/// Fails if the files of a mount that is gone went with it. They did not if some of them are still there, as
/// after a move to another disk, and it is meant if the way to them has been removed too.
pub(super) fn check(job: &Job, index: &FileIndex, mount: &Mount) -> Result<()> {
    if mount.entrance.symlink_metadata().is_err() {
        return Ok(());
    }
    for (input, files) in job.inputs.iter().map(|input| &input.files).enumerate() {
        if !files.concerns(&mount.entrance) || !has_lost_files(index, input, files, &mount.entrance)? {
            continue;
        }
        // A reset would give up the rows that are kept, and going on loses none.
        let keeps = job.on_delete == OnDelete::Keep;
        if keeps && mount.entrance.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            continue;
        }
        let (point, entrance) = (mount.point.display(), mount.entrance.display());
        let cure = match files.has_root_at(&mount.entrance) {
            false => format!("remove {entrance}"),
            true if keeps => format!("put a file in {entrance}"),
            true => format!("run `mrstream reset {}`", job.name),
        };
        return Err(Error::missing(format!(
            "{point} is no longer mounted, and the input had files there; mount it again, or if they are gone for \
             good, {cure}"
        )));
    }
    Ok(())
}

/// Whether there were files at or below `entrance`, and none of them is there now.
fn has_lost_files(index: &FileIndex, input: usize, files: &FileSet, entrance: &Path) -> Result<bool> {
    let mut had_files = false;
    for row in index.at(input, files, entrance)? {
        if files.look(&files.path(&row?.0))?.is_some() {
            return Ok(false);
        }
        had_files = true;
    }
    Ok(had_files)
}
