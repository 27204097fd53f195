//! Gives connected jobs one tick, if any of them reads the clock.

use std::time::Duration;

use super::chain::JobGraph;
use crate::plan::{Job, clock};

/// `jobs` are those of `graph`, in its order. The tick is the shortest that any of them states.
pub(super) fn set(jobs: &mut [Job], graph: &JobGraph) {
    // Each job's group, by one of its members.
    let mut groups = Vec::from_iter(0..graph.jobs.len());
    for (reader, placed) in graph.jobs.iter().enumerate() {
        for upstream in placed.upstream() {
            let (merged, kept) = (groups[upstream], groups[reader]);
            groups.iter_mut().filter(|group| **group == merged).for_each(|group| *group = kept);
        }
    }
    let timed = graph.order.iter().zip(&*jobs).filter(|(_, job)| job.clock_input().is_some());
    let timed = Vec::from_iter(timed.map(|(&index, _)| groups[index]));
    let tick_of = |group: usize| -> Duration {
        let members = graph.jobs.iter().zip(&groups).filter(|(_, own)| **own == group);
        members.filter_map(|(placed, _)| placed.tick).min().unwrap_or(clock::USUAL_TICK)
    };
    for (&index, job) in graph.order.iter().zip(jobs) {
        job.tick = timed.contains(&groups[index]).then(|| tick_of(groups[index]));
    }
}
