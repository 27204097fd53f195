//! Ways to name some of the sorted keys.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::index::{Mark, is_before};
use super::{Run, View};

/// Cuts stay in memory and in the output's marker, so a longer key is not cut at.
pub(super) const LONGEST_CUT: usize = 4096;

/// The starts of keys, in order. None is the start of another.
pub(crate) type Groups = Arc<[Vec<u8>]>;

/// The keys from `start` up to, and not including, `end`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeyRange {
    pub start: Vec<u8>,
    pub end: Option<Vec<u8>>,
}

impl Run {
    /// A range that holds all its keys.
    pub fn keys(&self) -> KeyRange {
        let start = self.footer.marks.first().map(|mark| mark.key.clone()).unwrap_or_default();
        KeyRange { start, ..KeyRange::starting_with(&self.footer.last_key) }
    }
}

impl KeyRange {
    /// The keys that start with `prefix`.
    pub fn starting_with(prefix: &[u8]) -> Self {
        let last = prefix.iter().rposition(|&byte| byte < u8::MAX);
        Self { start: prefix.to_vec(), end: last.map(|last| [&prefix[..last], &[prefix[last] + 1]].concat()) }
    }

    pub fn is_empty(&self) -> bool {
        self.end.as_ref().is_some_and(|end| *end <= self.start)
    }

    /// The same keys, in ranges that are in order and apart.
    pub fn union(mut ranges: Vec<Self>) -> Vec<Self> {
        ranges.sort_by(|one, other| one.start.cmp(&other.start));
        ranges.dedup_by(|next, last| {
            let meets = last.end.as_ref().is_none_or(|end| next.start <= *end);
            if meets {
                last.end = last.end.take().zip(next.end.take()).map(|(one, other)| one.max(other));
            }
            meets
        });
        ranges
    }

    /// Those of `views` that may have records in it.
    pub fn overlapping(&self, views: &[View]) -> Vec<View> {
        let overlaps = |view: &&View| {
            let (first, last) = (view.run.footer.marks.first(), &view.run.footer.last_key);
            !is_before(last, &self.start)
                && first.is_some_and(|it| self.end.as_ref().is_none_or(|end| it.key < *end))
        };
        views.iter().filter(overlaps).cloned().collect()
    }

    /// The last key that `views` have in it, if their indexes tell that there is one, and which.
    pub fn last_in(&self, views: &[View]) -> Option<Vec<u8>> {
        let last = self.overlapping(views).iter().map(|view| &view.run.footer.last_key).max()?.clone();
        (last.len() < Mark::KEY_BYTES && self.end.as_ref().is_none_or(|end| last < *end)).then_some(last)
    }

    /// The ranges that `cuts`, which are sorted and inside this one, divide it into.
    pub fn divide(&self, cuts: &[Vec<u8>]) -> Vec<Self> {
        let starts = [&self.start].into_iter().chain(cuts).cloned();
        let ends = cuts.iter().cloned().map(Some).chain([self.end.clone()]);
        starts.zip(ends).map(|(start, end)| Self { start, end }).collect()
    }

    pub(super) fn has_inside(&self, key: &[u8]) -> bool {
        *key > *self.start && self.end.as_ref().is_none_or(|end| *key < **end)
    }
}
