//! Sends each slice to the reducer that stores its key range, or its partition.

use std::sync::Arc;

use actix::{Actor, Context, Handler, Message};

use super::context::Consumer;
use super::messages::SortedSlice;
use super::reducer::{Reducer, Runs};
use super::runtime::{Inlet, Worker};
use crate::plan::Parts;
use crate::value::key;

/// Each reducer that gets some of a sort makes a run of it.
const MOST_RANGES: usize = 4;

pub(super) struct Router {
    worker: Worker,
    /// For each consumer.
    ranges: Vec<KeyDivider>,
    reducers: Vec<Arc<Inlet<Reducer<Runs>>>>,
}

/// Divides the keys. Runs may overlap, so how well it does only decides how evenly reducers are loaded.
struct KeyDivider {
    /// The first key of each range but the first.
    cuts: Vec<Vec<u8>>,
    count: usize,
}

impl Actor for Router {
    type Context = Context<Self>;
}

impl Handler<SortedSlice> for Router {
    type Result = ();

    fn handle(&mut self, sorted: SortedSlice, _: &mut Self::Context) {
        self.worker.work(|| {
            // A small sort stays one run.
            let find = |progress| self.ranges[sorted.consumer].find(sorted.slice.first_key(), progress);
            let range = sorted.progress.map_or(0, find);
            // Each lane starts at another reducer, so that they share the load however skewed the keys are.
            let reducer = &self.reducers[(sorted.lane + range) % self.reducers.len()];
            let permit = reducer.reserve(sorted.slice.frames.len(), &self.worker);
            self.worker.meter.count(sorted.slice.records, sorted.slice.frames.len());
            reducer.send(SortedSlice { permit, ..sorted });
            Ok(())
        });
    }
}

/// A `Seal`, a `Flush` or an `End` goes to every reducer.
impl<M: Message<Result = ()> + Clone + Send + 'static> Handler<M> for Router
where
    Reducer<Runs>: Handler<M> + Actor<Context = Context<Reducer<Runs>>>,
{
    type Result = ();

    fn handle(&mut self, message: M, _: &mut Self::Context) {
        self.reducers.iter().for_each(|reducer| reducer.send(message.clone()));
    }
}

impl Router {
    pub fn new(worker: Worker, consumers: &[Consumer], reducers: Vec<Arc<Inlet<Reducer<Runs>>>>) -> Self {
        let count = reducers.len().min(MOST_RANGES);
        let ranges = |consumer: &Consumer| match consumer.context.job.output.parts {
            Parts::Numbered(parts) => KeyDivider::of_partitions(parts, count),
            _ => KeyDivider { cuts: Vec::new(), count },
        };
        Self { worker, ranges: consumers.iter().map(ranges).collect(), reducers }
    }
}

impl KeyDivider {
    /// At most `count` ranges, of whole partitions.
    fn of_partitions(parts: usize, count: usize) -> Self {
        let count = count.min(parts);
        let cut = |range| {
            let mut key = Vec::new();
            key::put_part(&mut key, range * parts / count);
            key
        };
        Self { cuts: (1..count).map(cut).collect(), count }
    }

    /// The range of a `key` that comes so far into its sort. Cuts that are still lacking are taken from that sort.
    fn find(&mut self, key: &[u8], progress: f64) -> usize {
        let next = self.cuts.len() + 1;
        let is_due = next < self.count && progress * self.count as f64 >= next as f64;
        if is_due && self.cuts.last().is_none_or(|last| last[..] < *key) {
            self.cuts.push(key.to_vec());
        }
        self.cuts.partition_point(|cut| cut[..] <= *key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_sort_cuts_the_keys_for_those_after_it() {
        let mut ranges = KeyDivider { cuts: Vec::new(), count: 3 };
        let first: Vec<_> = (0..9).map(|at| ranges.find(&[b'a' + at], f64::from(at) / 8.0)).collect();
        assert_eq!(first, [0, 0, 0, 1, 1, 1, 2, 2, 2]);
        assert_eq!([b"c", b"d", b"z"].map(|key| ranges.find(key, 0.9)), [0, 1, 2]);
    }

    #[test]
    fn a_partition_is_never_cut() {
        let mut ranges = KeyDivider::of_partitions(5, 2);
        assert_eq!([0, 1, 2, 4].map(|part| ranges.find(&[0, part, b'k'], 0.9)), [0, 0, 1, 1]);
    }
}
