//! Tells a file that changed just as it was opened from one that never opens as it is listed.

use std::collections::HashMap;
use std::path::PathBuf;

use super::task::ReadTask;
use crate::source::Stamp;
use crate::stores::Url;
use crate::{Error, Result};

const MOST_MISSES: u32 = 3;
/// Where more are missed, some of these are too.
const MOST_FILES: usize = 4096;

/// For each input's file that one round could not read, its last stamp and how often it has been tried.
#[derive(Default)]
pub(crate) struct Misses(HashMap<(usize, PathBuf), (Stamp, u32)>);

impl Misses {
    /// Fails once it is clear that looking again does not help.
    pub fn note(&mut self, task: &ReadTask) -> Result<()> {
        let file = (task.input, task.path.clone());
        if self.0.len() == MOST_FILES && !self.0.contains_key(&file) {
            return Ok(());
        }
        let (stamp, misses) = self.0.entry(file).or_insert((task.stamp, 0));
        // One that keeps changing can wait for the next round, unless a store has never given any version of it.
        let is_in_store = Url::of(&task.path).is_some();
        let is_stuck = *stamp == task.stamp || is_in_store && task.prior.is_none();
        (*stamp, *misses) = (task.stamp, if is_stuck { *misses + 1 } else { 1 });
        if *misses < MOST_MISSES {
            return Ok(());
        }
        let cure = match is_in_store {
            true => "see whether a proxy or a cache on the way alters ETags or holds an old listing",
            false => "see whether its file system gives it another inode each time",
        };
        Err(Error::failed(format!(
            "{} is listed, but each time it was opened it was missing or another version; {cure}, or `exclude` it",
            task.path.display()
        )))
    }
}
