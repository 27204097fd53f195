//! One reducer's work on a generation: the next ranges of a part, reduced or copied. Another process can do it.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use serde::{Deserialize, Serialize};

use super::manifest::{Index, PublishedRange};
use super::part::{Insert, PartFile, Written};
use super::splice::Splice;
use super::writer::{MergeSizes, PieceWriter, Turn, Wait};
use crate::Result;
use crate::cancel::KillSwitch;
use crate::error::Kind;
use crate::plan::{Job, ReduceOutput, Tally};
use crate::shuffle::{Cut, KeyRange, Merge, View};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Piece {
    /// Its place among the draft's pieces.
    pub(super) place: usize,
    pub(super) part: usize,
    pub(super) starts_part: bool,
    pub(super) steps: Vec<Splice>,
    pub(super) range_records: u64,
    pub(super) no_input: bool,
    /// The rows before it, if they were counted.
    pub(super) before: Option<Tally>,
}

/// A piece in a file of its own.
#[derive(Serialize, Deserialize)]
pub(crate) struct WrittenPiece {
    pub(super) place: usize,
    len: u64,
    ranges: Index,
    /// Only the owner of the output need see its files, so it is left to add these.
    pub(super) copies: Vec<Insert>,
}

/// What a reducer works with.
#[derive(Clone, Copy)]
pub(crate) struct Tools<'a> {
    pub(super) job: &'a Job,
    pub(super) views: &'a [View],
    pub(super) sizes: MergeSizes,
    pub(super) scratch: &'a Path,
    /// Counts the records that all reducers have merged.
    pub(super) merged: Option<&'a Arc<AtomicU64>>,
    /// Takes what is to be copied, in place of the part.
    pub(super) copies: Option<&'a RefCell<Vec<Insert>>>,
}

impl<'a> Tools<'a> {
    pub fn new(job: &'a Job, views: &'a [View], sizes: MergeSizes, scratch: &'a Path) -> Self {
        Self { job, views, sizes, scratch, merged: None, copies: None }
    }
}

impl Piece {
    pub fn count(&self, tools @ Tools { job, views, sizes, .. }: Tools) -> Result<Tally> {
        let mut check = |_: &mut Vec<u8>| KillSwitch::check_current();
        let mut out = ReduceOutput { counting: true, ..self.output(tools, &mut check) };
        for step in &self.steps {
            match step {
                Splice::Copy { ranges, .. } => out.tally = out.tally + ranges.total().tally,
                Splice::Reduce { keys, .. } => {
                    job.program.reduce(&mut Merge::open(views, keys, sizes.read)?, &mut out)?
                }
            }
        }
        Ok(out.tally)
    }

    /// Leaves its rows, synced, in the scratch directory.
    pub fn write(&self, tools: Tools) -> Result<WrittenPiece> {
        let (file, turn) = (PartFile::new(path_in(tools.scratch, self.place), 1), Turn::from(0));
        let copies = RefCell::default();
        let tools = Tools { copies: Some(&copies), ..tools };
        self.write_in_turn(tools, (&file, &turn, None), &mut Vec::new(), &|turn| Ok(*turn.wait()))?;
        let Written { path, len, index } = file.finish();
        crate::disk::sync_all(&[path])?;
        Ok(WrittenPiece { place: self.place, len, ranges: index, copies: copies.take() })
    }

    /// The piece after this one in its part has the `next` turn.
    pub(super) fn write_in_turn(
        &self,
        tools: Tools,
        (part, turn, next): (&PartFile, &Turn, Option<&Turn>),
        spare: &mut Vec<Vec<u8>>,
        wait: Wait,
    ) -> Result<()> {
        let Tools { job, sizes, scratch, .. } = tools;
        let compression = job.output.compression.filter(|_| job.output.is_lines());
        let writer = RefCell::new(PieceWriter::new(part, turn, compression, sizes, scratch, spare));
        let mut retries = 0..job.program.shape().reduce_retries;
        let (rows, ranges) = loop {
            match self.attempt(tools, &writer, retries.start) {
                Err(error) if error.kind() == Kind::Failed && retries.next().is_some() => {
                    KillSwitch::check_current()?;
                    tracing::warn!(job = job.name, "{}: {error}; trying again", job.name);
                    if let Some(copies) = tools.copies {
                        copies.borrow_mut().clear();
                    }
                    writer.borrow_mut().rewind()?;
                }
                reduced => break reduced?,
            }
        };
        part.end_piece(self.place, writer.into_inner().finish(rows, wait, next)?, ranges)
    }

    /// Returns the rows that `writer` has not taken, and all ranges.
    fn attempt(&self, tools: Tools, writer: &RefCell<PieceWriter>, attempt: u32) -> Result<(Vec<u8>, Index)> {
        if self.starts_part {
            writer.borrow_mut().put(&tools.job.output.preamble(self.part))?;
        }
        let (bytes, tally) = (writer.borrow_mut().block(), self.before.unwrap_or_default());
        let mut take = |rows: &mut Vec<u8>| writer.borrow_mut().take(rows);
        let (mut out, mut index) =
            (ReduceOutput { bytes, tally, attempt, ..self.output(tools, &mut take) }, Index::default());
        for step in &self.steps {
            match step {
                Splice::Copy { file, offset, ranges } => {
                    let PublishedRange { bytes, tally, .. } = ranges.total();
                    let (mut writer, stretch) = (writer.borrow_mut(), *offset..offset + bytes);
                    match tools.copies {
                        None => writer.copy(&out.bytes, tools.job.output.dir.join(file), stretch),
                        Some(copies) => {
                            let after = writer.end_range(&mut out.bytes)?;
                            copies.borrow_mut().push(Insert { after, file: file.clone(), stretch });
                        }
                    }
                    out.tally = out.tally + tally;
                    index.append(ranges);
                }
                Splice::Reduce { keys, .. } => self.reduce(tools, keys, writer, &mut out, &mut index)?,
            }
        }
        Ok((out.bytes, index))
    }

    /// Reduces `keys` in one pass, as many small ranges.
    fn reduce(
        &self,
        Tools { job, views, sizes, merged, .. }: Tools,
        keys: &KeyRange,
        writer: &RefCell<PieceWriter>,
        out: &mut ReduceOutput,
        index: &mut Index,
    ) -> Result<()> {
        let (mut records, cut) =
            (Merge::open(views, keys, sizes.read)?.tallying(merged.cloned()), job.program.shape().cut);
        if self.before.is_none() {
            out.tally = Tally { rows: records.skipped(), ranks: 0 };
        }
        if cut != Cut::Parts {
            records = records.pausing(self.range_records, cut, job.program.clone());
        }
        let mut next_range = |records: &mut Merge| {
            let (start, before) = (writer.borrow_mut().end_range(&mut out.bytes)?, out.tally);
            job.program.reduce(records, out)?;
            let (bytes, tally) = (writer.borrow_mut().end_range(&mut out.bytes)? - start, out.tally - before);
            out.no_input = false;
            let counters = std::mem::take(&mut out.counters);
            Result::<PublishedRange>::Ok(PublishedRange { start: &[], bytes, tally, counters })
        };
        let (mut start, mut range) = (keys.start.clone(), next_range(&mut records)?);
        while let Some(next_start) = records.resume() {
            // A short last range joins the one before, or every update would leave one more.
            match next_range(&mut records)? {
                last if records.has_ended_within(self.range_records / 2) => range.add(&last),
                next => {
                    index.push(&PublishedRange { start: &start, ..range });
                    (start, range) = (next_start, next);
                }
            }
        }
        index.push(&PublishedRange { start: &start, ..range });
        Ok(())
    }

    fn output<'a>(
        &self,
        tools: Tools<'a>,
        sink: &'a mut dyn FnMut(&mut Vec<u8>) -> Result<()>,
    ) -> ReduceOutput<'a> {
        ReduceOutput {
            stage: tools.job.output_stage(),
            part: self.part,
            no_input: self.no_input && self.place == 0,
            memory: tools.sizes.program,
            scratch: tools.scratch,
            ..ReduceOutput::new(tools.job.output.reducers_encoder(), tools.sizes.block, sink)
        }
    }
}

impl WrittenPiece {
    pub(super) fn in_dir(&self, task_dir: &Path) -> Written {
        Written { path: path_in(task_dir, self.place), len: self.len, index: self.ranges.clone() }
    }
}

fn path_in(task_dir: &Path, place: usize) -> PathBuf {
    task_dir.join(format!("piece-{place}"))
}
