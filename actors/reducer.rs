//! Stores sorted slices as runs, and k-way merges runs: into fewer, or into a generation's rows.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use actix::{Actor, Context, Handler};

use super::crew::Desk;
use super::messages::{End, Flush, Seal, Sorted, replies};
use super::pipeline::Work;
use crate::Result;
use crate::publish::Draft;
use crate::shuffle;
use crate::shuffle::{KeyRange, Provenance, Run, RunWriter, View, Written};

/// A run is synced only when this many newer ones are written, by when there is nothing left to wait for.
const UNSYNCED_RUNS: usize = 1;

/// A reducer in a pipeline.
pub(super) struct Reducer {
    desk: Desk,
    runs: Runs,
}

struct Runs {
    work: Arc<Work>,
    /// By the lane that they come from.
    open: HashMap<usize, RunWriter>,
    unsynced: Vec<Written>,
    synced: Vec<Arc<Run>>,
}

impl Actor for Reducer {
    type Context = Context<Self>;
}

impl Handler<Sorted> for Reducer {
    type Result = ();

    fn handle(&mut self, Sorted { lane, slice, permit: _permit, .. }: Sorted, _: &mut Self::Context) {
        self.desk.work(|| {
            self.desk.meter.count(slice.records, slice.frames.len());
            match self.runs.open.entry(lane) {
                Entry::Occupied(writer) => writer.into_mut().append(slice),
                Entry::Vacant(place) => {
                    place.insert(RunWriter::create(&self.runs.work.run_dir)?).append(slice)
                }
            }
        });
    }
}

impl Handler<Seal> for Reducer {
    type Result = ();

    fn handle(&mut self, Seal { lane, owners }: Seal, _: &mut Self::Context) {
        let Some(writer) = self.runs.open.remove(&lane) else { return };
        self.desk.work(|| {
            self.runs.unsynced.push(writer.finish(&owners)?);
            self.runs.sync(UNSYNCED_RUNS)?;
            self.runs.narrow()
        });
    }
}

impl Handler<Flush> for Reducer {
    type Result = ();

    fn handle(&mut self, _: Flush, _: &mut Self::Context) {}
}

impl Handler<End> for Reducer {
    type Result = ();

    fn handle(&mut self, end: End, _: &mut Self::Context) {
        self.desk.work(|| {
            self.runs.sync(0)?;
            self.runs.work.ledger.lock().add_runs(self.runs.synced.drain(..));
            let _ = end.stored.send(());
            Ok(())
        });
    }
}

impl Reducer {
    pub fn new(desk: Desk, work: Arc<Work>) -> Self {
        Self { desk, runs: Runs { work, open: HashMap::new(), unsynced: Vec::new(), synced: Vec::new() } }
    }
}

impl Runs {
    /// Syncs all but the `latest` runs.
    fn sync(&mut self, latest: usize) -> Result<()> {
        for written in self.unsynced.drain(..self.unsynced.len().saturating_sub(latest)) {
            self.synced.push(written.sync()?);
        }
        Ok(())
    }

    /// Every run's index is in memory, so even one huge file may not leave any number of them.
    fn narrow(&mut self) -> Result<()> {
        let (program, sizes) = (&*self.work.site.job.program, self.work.sizes);
        // Runs with long rows are left to the compactors, which have the memory for them.
        let fitting = self.synced.iter().filter(|run| 4 * run.longest_frame() <= sizes.merge);
        for views in shuffle::narrow(fitting.cloned().map(View::whole).collect(), sizes.merge) {
            let merged = shuffle::remerge(
                &views,
                &KeyRange::default(),
                Provenance::Kept,
                program,
                &self.work.run_dir,
                sizes.sorted,
            )?;
            self.synced.retain(|run| views.iter().all(|view| view.run.id != run.id));
            self.synced.push(merged.sync()?);
        }
        Ok(())
    }
}

/// A reducer at work on a generation.
pub(super) struct Merger {
    pub desk: Desk,
}

/// Asks for ranges to be counted, or written, until none is left.
pub(super) struct Count(pub Arc<Draft>);
pub(super) struct Write(pub Arc<Draft>);
replies!(Count => (), Write => ());

impl Actor for Merger {
    type Context = Context<Self>;
}

impl Handler<Count> for Merger {
    type Result = ();

    fn handle(&mut self, Count(draft): Count, _: &mut Self::Context) {
        self.desk.work(|| draft.count());
    }
}

impl Handler<Write> for Merger {
    type Result = ();

    fn handle(&mut self, Write(draft): Write, _: &mut Self::Context) {
        let desk = &self.desk;
        desk.work(|| {
            draft.write(&|turn| {
                let start = *turn.get().unwrap_or_else(|| desk.wait(|| turn.wait()));
                desk.kill.check().map(|()| start)
            })
        });
        if desk.kill.check().is_err() {
            draft.abandon();
        }
    }
}
