//! Runs one stage of tasks, and keeps their files until the results have been taken.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::order::{self, Order, RECEIPT, Work};
use super::remote::Remote;
use crate::Result;
use crate::error::At;

/// Dropping it removes every attempt. One that is still running then fails, having nowhere to write.
pub(super) struct Stage {
    /// The directory of each task's chosen attempt.
    chosen: Vec<PathBuf>,
    _attempts: TempDir,
}

impl Stage {
    /// Each task's directory and result, in order.
    pub fn receipts<T: DeserializeOwned>(&self) -> impl Iterator<Item = Result<(&Path, T)>> {
        self.chosen.iter().map(|dir| Ok((dir.as_path(), order::load(&dir.join(RECEIPT))?)))
    }
}

impl Remote<'_> {
    /// The attempts work below `scratch`, which must be on the file system where their files will end up, and
    /// be swept after a crash. The orders are among the runs, so a task that finds its order finds those too.
    pub(super) fn stage(
        &self,
        title: &str,
        scratch: &Path,
        works: impl Iterator<Item = Work>,
    ) -> Result<Stage> {
        let make = |parent: &Path| tempfile::Builder::new().prefix("stage-").tempdir_in(parent).at(parent);
        let (orders, attempts) = (make(&self.run_dir.path)?, make(scratch)?);
        let (job, logic) = (&self.context.job.name, order::logic_of(&self.context.planned()));
        let save = |(number, work): (usize, Work)| {
            let (run_dir, attempts) = (self.run_dir.path.clone(), attempts.path().to_owned());
            let path = orders.path().join(number.to_string());
            order::save(&path, &Order { job: job.clone(), logic: logic.clone(), run_dir, attempts, work })?;
            Ok(path)
        };
        let paths: Vec<_> = works.enumerate().map(save).collect::<Result<_>>()?;
        let names = if paths.is_empty() {
            Vec::new()
        } else {
            self.cluster.run(&format!("{job}: {title}"), &paths)?
        };
        Ok(Stage {
            chosen: names.iter().map(|name| attempts.path().join(name)).collect(),
            _attempts: attempts,
        })
    }
}
