//! Carries what has changed in a job's records through its stages, up to the last.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::OpenState;
use crate::Result;
use crate::actors::messages::{Origin, Split};
use crate::catalog::Sender;
use crate::exec::StageRows;
use crate::plan::Program;

impl OpenState {
    /// Each stage sends the rows by which it differs from the last generation's, or all if there is none.
    pub(super) fn propagate(&mut self) -> Result<()> {
        let program = self.committed.job.program.clone();
        let (stages, mut stage) = (program.stages(), 0);
        if stages.len() == 1 || self.committed.is_pinned() {
            return Ok(());
        }
        let is_afresh = self.committed.delta()?.is_none() || self.has_long_rows();
        if is_afresh {
            self.committed.forget(|sender| matches!(sender, Sender::Stage(_)));
        }
        while stage + 1 < stages.len() {
            let starts_here =
                |last: usize| Some((last, stages[last].recursion.filter(|it| it.first == stage)?));
            let recursion = (stage..stages.len()).find_map(starts_here);
            match recursion {
                Some((last, recursion)) if is_afresh || self.is_touched(&program, stage..=last)? => {
                    self.recurse(last, recursion, is_afresh)?;
                }
                Some(_) => {}
                None if is_afresh => {
                    _ = self.send(StageRows::whole(&program, stage, &self.committed.views()))?
                }
                None => _ = self.changes_of(&program, stage)?.map(|rows| self.send(rows)).transpose()?,
            }
            stage = recursion.map_or(stage, |(last, _)| last) + 1;
        }
        Ok(())
    }

    /// Comparing two states holds several times as many copies of a row as going through one does.
    fn has_long_rows(&self) -> bool {
        self.committed.views().iter().any(|view| view.run.longest_frame() > self.context.budget.memory / 16)
    }

    pub(super) fn changes_of(&self, program: &Arc<dyn Program>, stage: usize) -> Result<Option<StageRows>> {
        self.committed.delta()?.map_or(Ok(None), |(_, delta)| StageRows::difference(program, stage, &delta))
    }

    fn is_touched(&self, program: &Arc<dyn Program>, mut stages: RangeInclusive<usize>) -> Result<bool> {
        stages
            .try_fold(false, |is_touched, stage| Ok(is_touched || self.changes_of(program, stage)?.is_some()))
    }

    /// Returns how many rows they were.
    pub(super) fn send(&mut self, rows: StageRows) -> Result<u64> {
        let (stage, rows, metrics) = (rows.stage, Arc::new(rows), self.context.metrics.clone());
        let update = metrics.update_stage(stage);
        let sender = Sender::Stage(stage);
        let split = Split { version: self.committed.version_of(&sender), origin: Origin::Stage(stage) };
        let sent = self.executor.send(self.consumer(), rows.clone(), split)?;
        self.committed.receive(&sender, Some(sent), String::new());
        update.finish(rows.given());
        self.narrow().map(|()| rows.given())
    }
}
