//! Has reducers write the next generation of an output, and switches to it in one step.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, Context, Handler};
use parking_lot::Mutex;

use super::context::JobContext;
use super::executor::Executor;
use super::messages::replies;
use super::runtime::{Worker, reply};
use super::status::{JobState, Role};
use crate::Result;
use crate::catalog::Snapshot;
use crate::publish::{Destination, Layout, Manifest, Publication};

struct Publisher {
    worker: Worker,
    context: Arc<JobContext>,
    executor: Arc<dyn Executor>,
    output: Arc<Mutex<Destination>>,
    staged: Option<Staged>,
    prepared: Option<Arc<Publication>>,
}

pub(super) struct Published {
    pub publication: Arc<Publication>,
    /// `None` if the output was already right.
    pub took: Option<Duration>,
}

/// Asks for a snapshot to be written as the generation with this number, unless the output shows it already.
struct Prepare(Arc<Snapshot>, u64);
/// Asks for the output to show what was prepared. Returns how long all of it took, if there was anything to do.
struct Switch;
replies!(Prepare => Result<Arc<Publication>>, Switch => Result<Option<Duration>>);

/// A generation that is written, but not yet shown.
struct Staged {
    dir: PathBuf,
    start: Instant,
}

impl Actor for Publisher {
    type Context = Context<Self>;
}

impl Handler<Prepare> for Publisher {
    type Result = Result<Arc<Publication>>;

    fn handle(&mut self, Prepare(snapshot, generation): Prepare, _: &mut Self::Context) -> Self::Result {
        let Self { worker, context, executor, output, staged, prepared } = self;
        worker.answer(|| {
            let (job, start, mut old) = (context.planned(), Instant::now(), output.lock().marker()?);
            let known = context.publication.lock().as_ref().map(|last| last.manifest.clone());
            let manifest = known.map_or_else(|| snapshot.manifest().map(Manifest::from_rows), Ok)?;
            if let Some(marker) = old.take_if(|old| Layout::is_current(&job, &snapshot, old)) {
                return Ok(Arc::new(Publication::new(job, &snapshot, marker, manifest)));
            }
            context.status().begin(JobState::Publishing);
            let dir = &staged.insert(Staged { dir: output.lock().stage()?, start }).dir;
            let stages = job.query_stages();
            let update = (!stages.is_empty()).then(|| context.metrics.update_stage(job.output_stage()));
            let layout = Layout::new(&job, &snapshot, old, manifest)?;
            let written = worker.wait(|| executor.write(context, &snapshot, layout, dir, generation));
            context.status().merging = None;
            let written = written?;
            if let Some(update) = update {
                update.finish(written.marker.parts.iter().map(|part| part.tally.rows).sum());
            }
            worker.wait(|| output.lock().prepare(dir, &written.marker))?;
            Ok(prepared.insert(Arc::new(written)).clone())
        })
    }
}

impl Handler<Switch> for Publisher {
    type Result = Result<Option<Duration>>;

    fn handle(&mut self, _: Switch, _: &mut Self::Context) -> Self::Result {
        let Self { worker, context, output, staged, prepared, .. } = self;
        worker.answer(|| {
            let (Some(Staged { dir, start }), Some(publication)) = (&*staged, prepared) else {
                return output.lock().sync().map(|()| None);
            };
            output.lock().switch(dir, &publication.marker)?;
            let took = start.elapsed();
            *staged = None;
            let files = publication.marker.parts.iter().flat_map(|part| part.files_with_rows());
            files.for_each(|(file, rows)| worker.meter.count(rows, file.bytes as usize));
            context.metrics.publish_time.record(took);
            Ok(Some(took))
        })
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        if let Some(Staged { dir, .. }) = self.staged.take() {
            self.output.lock().discard(dir);
        }
    }
}

/// Has a publisher make the output show `snapshot`, as `generation` if that takes a new one. `commit` is called once
/// it is written, and before it can be seen.
pub(super) fn publish<T>(
    context: &Arc<JobContext>,
    executor: &Arc<dyn Executor>,
    output: &Arc<Mutex<Destination>>,
    snapshot: &Arc<Snapshot>,
    generation: u64,
    commit: impl FnOnce(&Publication) -> Result<T>,
) -> Result<(Published, T)> {
    let mut scope = context.scope();
    let (context, executor, output) = (context.clone(), executor.clone(), output.clone());
    let publisher = |worker| Publisher { worker, context, executor, output, staged: None, prepared: None };
    let publisher = scope.start(Role::Publisher, publisher)?;
    let publication = reply(publisher.send(Prepare(snapshot.clone(), generation)))??;
    let committed = commit(&publication)?;
    Ok((Published { publication, took: reply(publisher.send(Switch))?? }, committed))
}
