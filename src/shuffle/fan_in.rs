//! How many runs one merge can take, and what to do when there are more.

use super::{Merge, View};

/// The runs' indexes stay in memory, and all merges share them. So they may take several times what one merge has.
const INDEX_FACTOR: usize = 4;
const LEAST_INDEX_BYTES: usize = 4 << 20;

/// The least memory that a merge of these runs needs: for each, a frame and the start of the next.
pub(crate) fn merge_bytes(views: &[View]) -> usize {
    views.iter().map(|view| 2 * view.run.longest_frame()).sum()
}

/// How many of the first `views` can be merged in `memory`. Two always can.
pub(crate) fn fan_in(views: &[View], memory: usize) -> usize {
    let (mut bytes, mut indexes) = (0, 0);
    let fitting = views.iter().take(Merge::MAX_RUNS).take_while(|view| {
        bytes += merge_bytes(std::slice::from_ref(view));
        indexes += view.run.index_bytes();
        bytes <= memory && indexes <= (INDEX_FACTOR * memory).max(LEAST_INDEX_BYTES)
    });
    fitting.count().max(views.len().min(2))
}

/// Groups of the smallest runs to merge, so that the rest come closer to fitting in `memory`. None if all fit.
pub(crate) fn narrow(mut views: Vec<View>, memory: usize) -> Vec<Vec<View>> {
    views.sort_by_key(View::bytes);
    let fitting = fan_in(&views, memory);
    if fitting == views.len() {
        return Vec::new();
    }
    // Leaving room saves another pass as soon as one more run arrives.
    let (mut excess, mut groups) = (views.len() - (fitting - fitting / 4), Vec::new());
    while excess > 0 && views.len() > 1 {
        let len = fan_in(&views, memory).min(excess + 1);
        groups.push(views.drain(..len).collect());
        excess -= len - 1;
    }
    groups
}
