//! Brings connected jobs to the same version of every file that several of their inputs take.
//!
//! Inputs that were read as one agree already. Others may have met a file before and after a change. They all read
//! that file again as it is at one moment, and look at no other, so what they agree on stays so. The moment holds only
//! the file's stamp, which is enough if the file only grows. If they still disagree, it holds a copy.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::member::Member;
use crate::actors::runtime::guarded;
use crate::catalog::{Committed, Disagreement, Hints};
use crate::source::Moment;
use crate::{Error, Result};

/// Each takes a descriptor.
const MOST_COPIES: usize = 64;

pub(super) fn on_shared_files(members: &mut [Member]) {
    let (mut stamped, mut copied) = (BTreeSet::new(), BTreeSet::new());
    loop {
        let Disagreement { files, tails } = match guarded(|| disagreement(members, &copied)) {
            Ok(Some(disagreement)) => disagreement,
            Ok(None) => return,
            Err(error) => {
                return members.iter_mut().for_each(|member| member.attempt(|_| Err(error.clone())));
            }
        };
        copied = files.intersection(&stamped).take(MOST_COPIES).cloned().collect();
        if !copied.is_empty() {
            ingest_at_one_moment(members, &copied, true);
        } else if !files.is_empty() {
            stamped = files;
            ingest_at_one_moment(members, &stamped, false);
        } else {
            for member in &mut *members {
                member.attempt(|member| member.driver.settle_at(&tails).and_then(|()| member.settle()));
            }
        }
    }
}

fn disagreement(members: &[Member], copied: &BTreeSet<PathBuf>) -> Result<Option<Disagreement>> {
    let active = members.iter().filter(|member| member.is_active);
    let hints = active.clone().find_map(|member| member.hints.as_ref()).unwrap_or(&Hints::Everywhere);
    let found =
        Committed::disagreement(active.filter_map(|member| member.driver.committed()).collect(), hints)?;
    // No change of the file can cause this, but a round must end.
    let Some(path) = found.as_ref().and_then(|found| found.files.intersection(copied).next()) else {
        return Ok(found);
    };
    Err(Error::failed(format!("the inputs that take {} do not read one copy alike", path.display())))
}

fn ingest_at_one_moment(members: &mut [Member], paths: &BTreeSet<PathBuf>, copies: bool) {
    let (mut moment, mut unheld, mut readers) = (Moment::default(), paths.clone(), Vec::new());
    for member in members {
        let context = member.driver.context.clone();
        let files_with = |path: &PathBuf| {
            context.job.inputs.iter().map(|input| &input.files).find(|files| files.name_of(path).is_some())
        };
        member.attempt(|_| {
            for (path, files) in paths.iter().filter_map(|path| Some((path, files_with(path)?))) {
                if unheld.contains(path) {
                    files.hold(path, copies.then_some(&context.state_dir), &mut moment)?;
                    unheld.remove(path);
                }
            }
            Ok(())
        });
        if paths.iter().any(|path| files_with(path).is_some()) {
            readers.push(member);
        }
    }
    let moment = Arc::new(moment);
    for reader in readers {
        reader
            .attempt(|member| member.driver.ingest_at(&moment, member.timing).and_then(|()| member.settle()));
    }
}
