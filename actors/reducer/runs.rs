//! A reducer at the end of a pipeline, which writes the slices of each sort as a run.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use actix::Handler;

use super::Reducer;
use crate::Result;
use crate::actors::context::{Consumer, PipelineContext};
use crate::actors::messages::{End, Flush, Seal, SortedSlice};
use crate::disk::WriteFile;
use crate::shuffle::{self, KeyRange, Provenance, Run, RunWriter, View};

/// When a pipeline's runs are synced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::actors) enum Durability {
    /// Before it ends.
    Synced,
    /// By whoever commits them.
    Deferred,
}

pub(in crate::actors) struct Runs {
    pipeline: Arc<PipelineContext>,
    durability: Durability,
    /// By the lane that they come from.
    open: HashMap<usize, RunWriter>,
    /// For each consumer.
    written: Vec<Vec<Arc<Run>>>,
    /// The newest run's file. It is synced only when another is written, by when there is nothing left to wait for.
    unsynced: Option<WriteFile>,
}

impl Handler<SortedSlice> for Reducer<Runs> {
    type Result = ();

    fn handle(&mut self, sorted: SortedSlice, _: &mut Self::Context) {
        let SortedSlice { lane, consumer, slice, permit: _permit, .. } = sorted;
        let Self { worker, work: Runs { pipeline, open, .. } } = self;
        worker.work(|| {
            worker.meter.count(slice.records, slice.frames.len());
            match open.entry(lane) {
                Entry::Occupied(writer) => writer.into_mut().append(slice),
                Entry::Vacant(place) => {
                    place.insert(RunWriter::create(&pipeline.consumers[consumer].run_dir)?).append(slice)
                }
            }
        });
    }
}

impl Handler<Seal> for Reducer<Runs> {
    type Result = ();

    fn handle(&mut self, Seal { lane, consumer, owners, origins }: Seal, _: &mut Self::Context) {
        let Some(writer) = self.work.open.remove(&lane) else { return };
        self.worker.work(|| {
            self.work.add(consumer, writer.coming_from(origins).finish(&owners)?)?;
            self.work.narrow(consumer)
        });
    }
}

impl Handler<Flush> for Reducer<Runs> {
    type Result = ();

    fn handle(&mut self, _: Flush, _: &mut Self::Context) {}
}

impl Handler<End> for Reducer<Runs> {
    type Result = ();

    fn handle(&mut self, end: End, _: &mut Self::Context) {
        let Self { worker, work: Runs { pipeline, written, unsynced, .. } } = self;
        worker.work(|| {
            unsynced.take().map_or(Ok(()), |file| file.sync())?;
            for (pending, runs) in pipeline.pending.iter().zip(written) {
                pending.lock().add_runs(runs.drain(..));
            }
            let _ = end.stored.send(());
            Ok(())
        });
    }
}

impl Runs {
    pub fn new(pipeline: Arc<PipelineContext>, durability: Durability) -> Self {
        let written = vec![Vec::new(); pipeline.consumers.len()];
        Self { pipeline, durability, open: HashMap::new(), written, unsynced: None }
    }

    fn add(&mut self, consumer: usize, shuffle::WrittenRun { run, file }: shuffle::WrittenRun) -> Result<()> {
        self.written[consumer].push(run);
        match self.durability {
            Durability::Synced => self.unsynced.replace(file).map_or(Ok(()), |earlier| earlier.sync()),
            Durability::Deferred => Ok(()),
        }
    }

    /// Every run's index is in memory, so even one huge file may not leave any number of them.
    fn narrow(&mut self, consumer: usize) -> Result<()> {
        let pipeline = self.pipeline.clone();
        let (Consumer { context, run_dir, .. }, sizes) = (&pipeline.consumers[consumer], pipeline.sizes);
        // Runs with long rows are left to the compactors, which have the memory for them.
        let fitting = self.written[consumer].iter().filter(|run| 4 * run.longest_frame() <= sizes.merge);
        for views in shuffle::narrow(fitting.cloned().map(View::whole).collect(), sizes.merge) {
            let (keys, program) = (KeyRange::default(), context.planned().program.clone());
            let merged =
                shuffle::remerge(&views, &[keys], Provenance::Kept, &*program, run_dir, sizes.sorted)?;
            self.written[consumer].retain(|run| views.iter().all(|view| view.run.id != run.id));
            self.add(consumer, merged)?;
        }
        Ok(())
    }
}
