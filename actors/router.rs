//! Sends each slice to the reducer that stores its partition's records.

use std::sync::Arc;

use actix::{Actor, Context, Handler};

use super::credit::Inlet;
use super::crew::Desk;
use super::messages::{End, Flush, Seal, Sorted};
use super::pipeline::Work;
use super::reducer::Reducer;
use crate::plan::Parts;
use crate::value::key;

pub(super) struct Router {
    desk: Desk,
    /// How many parts the keys name. Ranges are cut only when publishing, so until then there is one.
    parts: usize,
    reducers: Vec<Arc<Inlet<Reducer>>>,
}

impl Actor for Router {
    type Context = Context<Self>;
}

impl Handler<Sorted> for Router {
    type Result = ();

    fn handle(&mut self, sorted: Sorted, _: &mut Self::Context) {
        self.desk.work(|| {
            let (reducer, bytes) = (self.choose(&sorted), sorted.slice.frames.len());
            let permit = reducer.reserve(bytes, &self.desk);
            self.desk.meter.count(sorted.slice.records, bytes);
            reducer.send(Sorted { permit, ..sorted });
            Ok(())
        });
    }
}

impl Handler<Seal> for Router {
    type Result = ();

    fn handle(&mut self, seal: Seal, _: &mut Self::Context) {
        self.reducers.iter().for_each(|reducer| reducer.send(seal.clone()));
    }
}

impl Handler<Flush> for Router {
    type Result = ();

    fn handle(&mut self, flush: Flush, _: &mut Self::Context) {
        self.reducers.iter().for_each(|reducer| reducer.send(flush.clone()));
    }
}

impl Handler<End> for Router {
    type Result = ();

    fn handle(&mut self, end: End, _: &mut Self::Context) {
        self.reducers.iter().for_each(|reducer| reducer.send(end.clone()));
    }
}

impl Router {
    pub fn new(desk: Desk, work: Arc<Work>, reducers: Vec<Arc<Inlet<Reducer>>>) -> Self {
        let parts = if let Parts::Numbered(parts) = work.site.job.output.parts { parts } else { 1 };
        Self { desk, parts, reducers }
    }

    /// Each lane starts at another reducer, so that they share the load however skewed the parts are.
    fn choose(&self, sorted: &Sorted) -> &Inlet<Reducer> {
        // Each reducer that gets some of a sort makes a run of it.
        const MOST_RUNS: usize = 4;
        let spread = self.parts.min(self.reducers.len()).min(MOST_RUNS);
        let part = if sorted.divisible && spread > 1 { key::part(sorted.slice.first_key()) } else { 0 };
        &self.reducers[(sorted.lane + part * spread / self.parts) % self.reducers.len()]
    }
}
