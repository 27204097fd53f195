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
use crate::publish::{Layout, Manifest, Marker, OutputDir, Publication};

struct Publisher {
    worker: Worker,
    context: Arc<JobContext>,
    executor: Arc<dyn Executor>,
    output: Arc<Mutex<OutputDir>>,
}

pub(super) struct Published {
    pub publication: Arc<Publication>,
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
        let (job, start, mut old) = (&self.context.job, Instant::now(), output.marker()?);
        let known = self.context.publication.lock().as_ref().map(|last| last.manifest.clone());
        let manifest = known.map_or_else(|| snapshot.manifest().map(Manifest::from_rows), Ok)?;
        if let Some(marker) = old.take_if(|old| Layout::is_current(job, snapshot, old)) {
            let publication = Arc::new(Publication::new(job.clone(), snapshot, marker, manifest));
            return output.sync().map(|()| Published { publication, took: None });
        }
        self.context.status().begin(JobState::Publishing);
        let staging = output.stage()?;
        let publication = guarded(|| self.write(snapshot, old, manifest, &staging))
            .and_then(|publication| {
                output.switch(&staging, &publication.marker).map(|()| Arc::new(publication))
            })
            .inspect_err(|_| output.discard(staging))?;
        let files = publication.marker.parts.iter().flat_map(|part| part.files_with_rows());
        files.for_each(|(file, rows)| self.worker.meter.count(rows, file.bytes as usize));
        self.context.metrics.publish_time.record(start.elapsed());
        Ok(Published { publication, took: Some(start.elapsed()) })
    }

    fn write(
        &self,
        snapshot: &Snapshot,
        old: Option<Marker>,
        manifest: Manifest,
        staging: &Path,
    ) -> Result<Publication> {
        // The count goes on should the output be deleted.
        let last = self.context.status().generation.max(old.as_ref().map_or(0, |old| old.generation));
        let layout = Layout::new(&self.context.job, snapshot, old, manifest)?;
        self.worker.wait(|| self.executor.write(&self.context, snapshot, layout, staging, last + 1))
    }
}
