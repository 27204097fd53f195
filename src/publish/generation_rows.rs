//! A generation's rows, for the jobs that read them and for the change log.

use std::sync::Arc;

use twox_hash::XxHash3_64;

use super::marker::Marker;
use crate::catalog::{ChangeLog, Committed, Lineage, LogEntry, RowSorter};
use crate::error::Kind;
use crate::exec::StageRows;
use crate::format::Encoder;
use crate::plan::{Job, ReduceOutput};
use crate::shuffle::{Delta, KeyRange, RunDir, View};
use crate::{Error, Result};

/// For the reducer that serves the change log.
const BUFFER_BYTES: usize = 64 << 10;

pub(crate) struct GenerationRows {
    job: Arc<Job>,
    views: Vec<View>,
    parts: Vec<KeyRange>,
    /// The same text means the same rows.
    pub made_from: String,
    /// What the generation before was made from, and how the records differ from its.
    earlier: Option<(String, Delta)>,
    /// Whether its round has just made it.
    pub is_new: bool,
}

impl GenerationRows {
    /// Of the generation that is made from `store`, before that is pinned.
    pub fn new(committed: &Committed, marker: &Marker) -> Result<Self> {
        let (job, Lineage { id, revision, .. }) = (committed.job.clone(), committed.lineage());
        let logic = format!("{} {} {:?}", job.meaning(), job.program.presentation(), job.output.encoder);
        let made_from = |revision| format!("{id} {revision} {:016x}", XxHash3_64::oneshot(logic.as_bytes()));
        let earlier = committed.delta()?.filter(|_| StageRows::can_differ(&*job.program));
        let (made_from, before) = match &earlier {
            _ if job.is_node() => (committed.basis()?, committed.pinned_basis()?),
            Some((before, _)) => (made_from(revision), made_from(*before)),
            None => (made_from(revision), String::new()),
        };
        Ok(Self {
            views: committed.views(),
            parts: marker.keys(&job.output_keys()),
            made_from,
            earlier: earlier.map(|(_, delta)| (before, delta)),
            is_new: marker.generation > committed.generation() && !committed.is_pinned(),
            job,
        })
    }

    /// Lets go of the generation before, once its round has ended.
    pub fn age(&mut self) {
        (self.earlier, self.is_new) = (None, false);
    }

    /// Whether rows that were `made_from` something are those of the generation before.
    pub fn follows(&self, made_from: Option<&str>) -> bool {
        self.earlier.as_ref().is_some_and(|(earlier, _)| Some(&**earlier) == made_from)
    }

    /// The rows by which it differs from that, if any.
    pub fn difference(&self) -> Result<Option<StageRows>> {
        let (_, delta) = self.earlier.as_ref().expect("it follows one");
        StageRows::difference(&self.job.program, self.job.output_stage(), delta)
    }

    pub fn whole(&self) -> StageRows {
        StageRows::whole(&self.job.program, self.job.output_stage(), &self.views).in_parts(self.parts.clone())
    }

    /// Adds the generation to the log, unless it is there. Damage to the log is mended here, so that any which is
    /// returned is the state's.
    pub fn log(&self, log: &mut ChangeLog, generation: u64) -> Result<()> {
        let (name, columns) = (&self.job.name, self.job.program.columns());
        match log.takes(&columns) {
            Ok(true) if log.last_generation() == Some(generation) => return Ok(()),
            Ok(true) => {}
            Ok(false) => log.start_again(name, "its columns have changed"),
            Err(error) if error.kind() == Kind::Damaged => log.start_again(name, error),
            Err(error) => return Err(error),
        }
        let entry = match log.made_from() {
            Some(made_from) if made_from == self.made_from => LogEntry::Difference(Vec::new()),
            made_from if self.follows(made_from) => LogEntry::Difference(
                self.difference()?.map_or(Ok(Vec::new()), |rows| sorted(&rows, &log.dir))?,
            ),
            _ => LogEntry::Whole(sorted(&self.whole(), &log.dir)?),
        };
        let is_first = log.last_generation().is_none();
        match log.append(generation, self.made_from.clone(), &columns, entry, self.job.output.changes) {
            Err(error) if error.kind() == Kind::Damaged && is_first => Err(Error::failed(error)),
            Err(error) if error.kind() == Kind::Damaged => {
                log.start_again(name, error);
                self.log(log, generation)
            }
            appended => appended,
        }
    }
}

/// The rows in JSON with their counts, as runs in `dir`.
fn sorted(rows: &StageRows, dir: &RunDir) -> Result<Vec<View>> {
    let mut sorter = RowSorter::new(dir, rows.program.columns());
    let mut sink = |tuples: &mut Vec<u8>| sorter.take(tuples).map(|()| tuples.clear());
    let new = ReduceOutput::new(&Encoder::Tuples, BUFFER_BYTES, &mut sink);
    let mut out = ReduceOutput { memory: 16 * BUFFER_BYTES, scratch: &dir.path, ..new };
    rows.ranges(1)?.iter().try_for_each(|range| rows.give(range, &mut out))?;
    sorter.finish()
}
