//! Finds the ranges of the published parts that a change touches. Only those are reduced again.

use serde::{Deserialize, Serialize};

use super::manifest::{Index, Manifest, PublishedRange};
use super::marker::{Marker, Part};
use crate::Result;
use crate::plan::{Job, Numbering};
use crate::shuffle::{KeyRange, Merge, View};

/// For a look at a few records of each run.
pub(super) const PEEK_BYTES: usize = 4096;
/// The most to read at once of a run whose records lie close together.
const SCAN_BYTES: usize = 64 << 10;

/// How a part of the next generation is made.
pub(super) enum Slot {
    Kept(Part),
    /// A spare part has no steps.
    Written(Vec<Splice>),
}

/// Where the next rows of a part come from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Splice {
    /// Ranges that start at this offset of a published file.
    Copy { file: String, offset: u64, ranges: Index },
    /// Keys, which have about this many bytes of records.
    Reduce { keys: KeyRange, bytes: u64 },
}

impl Splice {
    /// The runs' indexes are too coarse for a few keys, which are known to have had `at_least` so many bytes.
    pub fn reduce(keys: KeyRange, views: &[View], at_least: u64) -> Self {
        Self::Reduce { bytes: keys.bytes_in(views).max(at_least), keys }
    }
}

pub(super) struct Touched<'a>(Vec<Published<'a>>);

struct Published<'a> {
    part: &'a Part,
    keys: KeyRange,
    /// `None` if the part can only be written whole.
    index: Option<&'a Index>,
    /// Each with whether it is touched. Empty until one may be.
    ranges: Vec<(PublishedRange<'a>, bool)>,
    is_touched: bool,
}

impl<'a> Touched<'a> {
    pub fn find(job: &Job, marker: &'a Marker, manifest: &'a Manifest, changed: &[View]) -> Result<Self> {
        let all = job.output_keys();
        let published = |(part, keys): (&'a Part, KeyRange)| {
            let is_intact = part.files.iter().all(|file| file.is_intact(&job.output.dir));
            let index = manifest.index(part).filter(|_| is_intact && job.output.is_lines()).map(|it| &**it);
            Published { part, keys, index, ranges: Vec::new(), is_touched: !is_intact }
        };
        let mut parts: Vec<_> = marker.parts.iter().zip(marker.keys(&all)).map(published).collect();
        for view in changed.chunks(1) {
            let mut records = Merge::open(view, &all, SCAN_BYTES)?;
            parts.iter_mut().try_for_each(|part| part.touch(&mut records))?;
        }
        if job.program.shape().numbering != Numbering::None
            && let Some(first) = parts.iter().position(|part| part.is_touched)
        {
            // All later rows may get other numbers.
            let ranges = parts[first].ranges.iter_mut().skip_while(|(_, is_touched)| !is_touched);
            ranges.for_each(|(_, is_touched)| *is_touched = true);
            parts[first + 1..].iter_mut().for_each(|part| (part.index, part.is_touched) = (None, true));
        }
        Ok(Self(parts))
    }

    /// Has a part of under `bytes` written together with its neighbour, so that the two can be joined.
    pub fn spread_to_small_parts(&mut self, bytes: u64) {
        let is_due = |pair: &[Published]| {
            pair.iter().any(|it| it.is_touched) && pair.iter().any(|it| it.part.bytes() < bytes)
        };
        for second in Vec::from_iter((1..self.0.len()).filter(|&at| is_due(&self.0[at - 1..=at]))) {
            (self.0[second - 1].is_touched, self.0[second].is_touched) = (true, true);
        }
    }

    /// How to make the part with this number, unless it had other keys.
    pub fn slot(&self, number: usize, keys: &KeyRange, views: &[View], range_bytes: u64) -> Option<Slot> {
        let published = self.0.get(number).filter(|published| published.keys == *keys)?;
        Some(match published.is_touched {
            true => Slot::Written(published.steps(views, range_bytes)),
            false => Slot::Kept(published.part.clone()),
        })
    }
}

impl Published<'_> {
    /// Marks what `records` reach into. They are passed only as far as it takes to tell.
    fn touch(&mut self, records: &mut Merge) -> Result<()> {
        let mut reaches = |start: &[u8], end: Option<&[u8]>| {
            if records.current().is_some_and(|record| record.key < start) {
                records.seek(start)?;
            }
            Result::<bool>::Ok(records.current().is_some_and(|record| end.is_none_or(|end| record.key < end)))
        };
        if !reaches(&self.keys.start, self.keys.end.as_deref())? {
            return Ok(());
        }
        self.is_touched = true;
        if let (Some(index), []) = (self.index, &self.ranges[..]) {
            self.ranges = index.ranges().map(|range| (range, false)).collect();
        }
        for place in 0..self.ranges.len() {
            let end = self.ranges.get(place + 1).map(|(next, _)| next.start).or(self.keys.end.as_deref());
            let (range, is_touched) = &mut self.ranges[place];
            *is_touched = *is_touched || reaches(range.start, end)?;
        }
        Ok(())
    }

    fn steps(&self, views: &[View], range_bytes: u64) -> Vec<Splice> {
        let (Some(index), [file]) = (self.index, &self.part.files[..]) else {
            return vec![Splice::reduce(self.keys.clone(), views, 0)];
        };
        let mut offset = file.bytes - index.total().bytes;
        if self.ranges.is_empty() {
            return vec![Splice::Copy { file: file.name.clone(), offset, ranges: index.clone() }];
        }
        let (mut stretches, mut steps) =
            (self.ranges.chunk_by(|one, next| one.1 == next.1).peekable(), Vec::new());
        while let Some(stretch @ [(first, is_touched), ..]) = stretches.next() {
            if *is_touched {
                let end =
                    stretches.peek().map(|next| next[0].0.start.to_vec()).or_else(|| self.keys.end.clone());
                let keys = KeyRange { start: first.start.to_vec(), end };
                steps.push(Splice::reduce(keys, views, stretch.len() as u64 * range_bytes));
            } else {
                let mut ranges = Index::default();
                stretch.iter().for_each(|(range, _)| ranges.push(range));
                steps.push(Splice::Copy { file: file.name.clone(), offset, ranges });
            }
            offset += stretch.iter().map(|(range, _)| range.bytes).sum::<u64>();
        }
        steps
    }
}
