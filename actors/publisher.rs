//! Has reducers write the next generation of an output, and switches to it in one step.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, Context, Handler};
use parking_lot::Mutex;

use super::context::JobContext;
use super::executor::Executor;
use super::messages::{Publish, replies};
use super::runtime::{Worker, guarded, reply};
use super::status::{JobState, Role};
use crate::Result;
use crate::catalog::Snapshot;
use crate::publish::{Layout, Marker, OutputDir};

struct Publisher {
    worker: Worker,
    context: Arc<JobContext>,
    executor: Arc<dyn Executor>,
    output: Arc<Mutex<OutputDir>>,
}

pub(super) struct Published {
    pub marker: Marker,
    /// `None` if the output was already right.
    pub took: Option<Duration>,
}
replies!(Publish => Result<Published>);

impl Actor for Publisher {
    type Context = Context<Self>;
}

impl Handler<Publish> for Publisher {
    type Result = Result<Published>;

    fn handle(&mut self, Publish(snapshot): Publish, _: &mut Self::Context) -> Self::Result {
        self.worker.answer(|| self.publish(&snapshot, &mut self.output.lock()))
    }
}

/// Has a publisher make the output show `snapshot`.
pub(super) fn publish(
    context: &Arc<JobContext>,
    executor: &Arc<dyn Executor>,
    output: &Arc<Mutex<OutputDir>>,
    snapshot: Arc<Snapshot>,
) -> Result<Published> {
    let mut scope = context.scope();
    let (context, executor, output) = (context.clone(), executor.clone(), output.clone());
    let publisher = scope.start(Role::Publisher, |worker| Publisher { worker, context, executor, output })?;
    reply(publisher.send(Publish(snapshot)))?
}

impl Publisher {
    fn publish(&self, snapshot: &Snapshot, output: &mut OutputDir) -> Result<Published> {
        let (start, mut old) = (Instant::now(), output.marker()?);
        if let Some(marker) =
            old.take_if(|old| Layout::is_current(&self.context.job, snapshot, old, output.path()))
        {
            return output.sync().map(|()| Published { marker, took: None });
        }
        self.context.status().begin(JobState::Publishing);
        let staging = output.stage()?;
        let marker = guarded(|| self.write(snapshot, old.as_ref(), output.path(), &staging))
            .and_then(|marker| output.switch(&staging).map(|()| marker))
            .inspect_err(|_| output.discard(staging))?;
        let (rows, files) =
            (marker.parts.iter().map(|it| it.tally.rows), marker.parts.iter().flat_map(|it| &it.file));
        self.worker.meter.count(rows.sum(), files.map(|file| file.bytes as usize).sum());
        self.context.metrics.publish_time.record(start.elapsed());
        Ok(Published { marker, took: Some(start.elapsed()) })
    }

    fn write(
        &self,
        snapshot: &Snapshot,
        old: Option<&Marker>,
        output: &Path,
        staging: &Path,
    ) -> Result<Marker> {
        let layout = Layout::new(&self.context.job, snapshot, old, output)?;
        let draft = self.worker.wait(|| self.executor.write(&self.context, snapshot, layout, staging))?;
        // The count goes on should the output be deleted.
        let last = self.context.status().generation.max(old.map_or(0, |old| old.generation));
        draft.finish(snapshot, last + 1)
    }
}
