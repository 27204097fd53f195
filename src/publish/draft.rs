//! The next generation, while reducers write it range by range.

mod pieces;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) use self::pieces::{Piece, WrittenPiece};
use super::marker::{Marker, Part};
use super::part::PartFile;
use super::range::RangeWriter;
use super::{Layout, Turn, reports};
use crate::cancel::KillSwitch;
use crate::catalog::Snapshot;
use crate::error::Kind;
use crate::plan::{Job, Numbering, ReduceOutput, Tally};
use crate::shuffle;
use crate::shuffle::{KeyRange, Merge, View};
use crate::value::Counters;
use crate::{Result, storage};

/// How one reducer spends its memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MergeSizes {
    /// The records to merge in one go.
    pub range: u64,
    /// What is read from a run at once.
    pub read: usize,
    /// What is written to a part at once, and how much of that may wait for its turn.
    pub block: usize,
    pub held: usize,
    /// For the program's own buffers.
    pub program: usize,
}

pub(crate) struct Draft {
    job: Arc<Job>,
    dir: PathBuf,
    views: Vec<View>,
    sizes: MergeSizes,
    presentation: String,
    parts: Vec<Source>,
    ranges: Vec<Range>,
}

/// Where a part of the new generation comes from.
enum Source {
    Linked(Part),
    Written(PartFile),
}

struct Range {
    part: usize,
    /// `None` in a spare part.
    keys: Option<KeyRange>,
    turn: Turn,
    /// What the counting pass found in it, and then what comes before it.
    counted: OnceLock<Tally>,
    before: Option<Tally>,
}

impl Draft {
    /// Links the parts that stay into `dir`, and divides the others into ranges.
    pub fn new(
        job: Arc<Job>,
        dir: PathBuf,
        views: Vec<View>,
        layout: Layout,
        sizes: MergeSizes,
    ) -> Result<Self> {
        let (mut parts, mut ranges) = (Vec::new(), Vec::new());
        let link = |name: &String| storage::link(&job.output.dir.join(name), &dir.join(name));
        for (number, slot) in layout.slots.into_iter().enumerate() {
            // A file system without hard links gets the part written again.
            let is_linked = |part: &Part| part.file.as_ref().is_none_or(|file| link(&file.name).is_ok());
            if let Some(part) = slot.kept.filter(is_linked) {
                parts.push(Source::Linked(part));
                continue;
            }
            let pieces: Vec<_> = match &slot.keys {
                Some(keys) => {
                    shuffle::split(&views, keys, sizes.range, job.program.shape().cut, &*job.program)?
                        .into_iter()
                        .map(Some)
                        .collect()
                }
                None => vec![None],
            };
            let start = slot.keys.as_ref().map(|keys| &keys.start[..]);
            parts.push(Source::Written(PartFile::new(&dir, &job.output, number, start, pieces.len())));
            ranges.extend(pieces.into_iter().enumerate().map(|(place, keys)| {
                let turn = if place == 0 { Turn::from(0) } else { Turn::new() };
                Range { part: number, keys, turn, counted: OnceLock::new(), before: None }
            }));
        }
        let presentation = layout.presentation;
        Ok(Self { job, dir, views, sizes, presentation, parts, ranges })
    }

    pub fn ranges(&self) -> usize {
        self.ranges.len()
    }

    /// Whether the rows before each range must be counted first, since the runs' indexes do not tell.
    pub fn needs_counting(&self) -> bool {
        match self.job.program.shape().numbering {
            Numbering::None => false,
            Numbering::Records => !self.views.iter().all(View::is_whole),
            Numbering::Counted => true,
        }
    }

    pub fn count(&self, index: usize) -> Result<()> {
        let range = &self.ranges[index];
        let (_, tally, _) = self.reduce(range, Vec::new(), None, &mut |_| KillSwitch::check_current())?;
        range.counted.get_or_init(|| tally);
        Ok(())
    }

    /// Ends the counting pass.
    pub fn add_up(&mut self) {
        let (mut before, mut ranges) = (Tally::default(), self.ranges.iter_mut().peekable());
        for (number, part) in self.parts.iter().enumerate() {
            if let Source::Linked(part) = part {
                before = before + part.tally;
            }
            while let Some(range) = ranges.next_if(|range| range.part == number) {
                range.before = Some(before);
                before = before + range.counted.take().unwrap_or_default();
            }
        }
    }

    /// Ranges must be begun in order. `wait` blocks until a turn has come.
    pub fn write(
        &self,
        index: usize,
        spare: &mut Vec<Vec<u8>>,
        wait: &dyn Fn(&Turn) -> Result<u64>,
    ) -> Result<()> {
        let output = &self.job.output;
        let range = &self.ranges[index];
        let Source::Written(part) = &self.parts[range.part] else { unreachable!("it would have no ranges") };
        let mut writer = RangeWriter::new((part, &range.turn), output.gzip, self.sizes, &self.dir, spare);
        let mut retries = 0..self.job.program.shape().reduce_retries;
        let (rows, tally, counters) = loop {
            let mut rows = writer.block();
            rows.extend(output.header.iter().flatten().filter(|_| range.part == 0 && index == 0));
            match self.reduce(range, rows, Some(retries.start), &mut |rows| writer.take(rows)) {
                Err(error) if error.kind() == Kind::Failed && retries.next().is_some() => {
                    KillSwitch::check_current()?;
                    tracing::warn!(job = self.job.name, "{}: {error}; trying again", self.job.name);
                    writer.rewind()?;
                }
                reduced => break reduced?,
            }
        };
        let next = self.ranges.get(index + 1).filter(|next| next.part == range.part);
        part.end_range(writer.finish(rows, wait, next.map(|next| &next.turn))?, tally, &counters)
    }

    /// Wakes every reducer that waits for a turn. The kill switch must be thrown first.
    pub fn abandon(&self) {
        for range in &self.ranges {
            range.turn.get_or_init(|| 0);
        }
    }

    /// Returns the rows that `sink` has not taken, and what the range as a whole has counted. The counting
    /// pass has no `attempt`.
    fn reduce(
        &self,
        range: &Range,
        bytes: Vec<u8>,
        attempt: Option<u32>,
        sink: &mut dyn FnMut(&mut Vec<u8>) -> Result<()>,
    ) -> Result<(Vec<u8>, Tally, Counters)> {
        let Some(keys) = &range.keys else { return Ok((bytes, Tally::default(), Counters::default())) };
        let mut records = Merge::open(&self.views, keys, self.sizes.read)?;
        let before = range.before.unwrap_or(Tally { rows: records.skipped(), ranks: 0 });
        let mut out = ReduceOutput {
            bytes,
            tally: before,
            part: range.part,
            attempt: attempt.unwrap_or(0),
            counting: attempt.is_none(),
            no_input: self.views.is_empty() && range.part == 0,
            memory: self.sizes.program,
            scratch: &self.dir,
            ..ReduceOutput::new(&self.job.output.encoder, self.sizes.block, sink)
        };
        self.job.program.reduce(&mut records, &mut out)?;
        Ok((out.bytes, out.tally - before, out.counters))
    }

    /// Adds the reports and the marker, and makes the directory durable.
    pub fn finish(self, snapshot: &Snapshot, generation: u64) -> Result<Marker> {
        let part = |source| match source {
            Source::Linked(part) => part,
            Source::Written(file) => PartFile::part(&file),
        };
        let mut marker = Marker {
            generation,
            published: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_millis() as u64),
            state: snapshot.lineage,
            presentation: self.presentation,
            no_input: self.views.is_empty(),
            parts: self.parts.into_iter().map(part).collect(),
            reports: Vec::new(),
        };
        let mut files = reports::write(&self.dir, &self.job, snapshot, &mut marker)?;
        files.push(storage::write(&self.dir.join(Marker::FILE), &marker.to_bytes())?);
        files.iter().try_for_each(storage::WriteFile::sync)?;
        storage::sync_dir(&self.dir)?;
        Ok(marker)
    }
}
