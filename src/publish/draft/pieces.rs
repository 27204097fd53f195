//! A draft whose ranges other processes reduce, each into a file of its own, which are then joined into parts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Draft, MergeSizes, Range, Source};
use crate::cancel::KillSwitch;
use crate::plan::{Job, Tally};
use crate::publish::Turn;
use crate::publish::marker::Part;
use crate::publish::part::PartFile;
use crate::shuffle::{KeyRange, View};
use crate::{Result, storage};

/// All that reducing one range takes, beside the job and its runs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Piece {
    /// Its place among the draft's ranges.
    index: usize,
    part: usize,
    keys: Option<KeyRange>,
    before: Option<Tally>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WrittenPiece {
    index: usize,
    /// As if it were a whole part. It has no file if it has no rows.
    rows: Part,
}

impl Piece {
    pub fn count(self, job: &Job, views: &[View], sizes: MergeSizes, scratch: &Path) -> Result<Tally> {
        let draft = self.draft(job, views, sizes, scratch.to_owned());
        let (_, tally, _) =
            draft.reduce(&draft.ranges[0], Vec::new(), None, &mut |_| KillSwitch::check_current())?;
        Ok(tally)
    }

    /// Leaves its rows, synced, below `task_dir`.
    pub fn write(
        self,
        job: &Job,
        views: &[View],
        sizes: MergeSizes,
        task_dir: &Path,
    ) -> Result<WrittenPiece> {
        let index = self.index;
        let draft = self.draft(job, views, sizes, piece_dir(task_dir, index));
        storage::create_dir(&draft.dir)?;
        draft.write(0, &mut Vec::new(), &|turn| Ok(*turn.wait()))?;
        Ok(WrittenPiece { index, rows: draft.part_file(&draft.ranges[0]).part() })
    }

    /// A draft with this piece as its only range.
    fn draft(self, job: &Job, views: &[View], sizes: MergeSizes, dir: PathBuf) -> Draft {
        let Self { index, part, keys, before } = self;
        let mut job = job.clone();
        job.output.header.take_if(|_| index > 0);
        job.output.omit_empty_parts = true;
        let mut parts: Vec<_> = (0..part).map(|_| Source::Linked(Part::default())).collect();
        parts.push(Source::Written(PartFile::new(&dir, &job.output, part, None, 1)));
        Draft {
            job: Arc::new(job),
            dir,
            views: views.to_vec(),
            sizes,
            presentation: String::new(),
            parts,
            ranges: vec![Range { part, keys, turn: Turn::from(0), counted: Default::default(), before }],
        }
    }
}

fn piece_dir(task_dir: &Path, index: usize) -> PathBuf {
    task_dir.join(index.to_string())
}

impl Draft {
    pub fn pieces(&self) -> Vec<Piece> {
        let piece = |(index, range): (usize, &Range)| Piece {
            index,
            part: range.part,
            keys: range.keys.clone(),
            before: range.before,
        };
        self.ranges.iter().enumerate().map(piece).collect()
    }

    /// Ends a counting pass with what the pieces have counted, in order.
    pub fn add_up_pieces(&mut self, tallies: impl Iterator<Item = Tally>) {
        self.ranges.iter_mut().zip(tallies).for_each(|(range, tally)| range.counted = tally.into());
        self.add_up();
    }

    /// Makes the parts of all `pieces`, in order, each with the directory of the task that wrote it.
    pub fn join<'a>(&self, pieces: impl Iterator<Item = (&'a Path, &'a WrittenPiece)>) -> Result<()> {
        let mut ends = vec![0; self.parts.len()];
        for (task_dir, WrittenPiece { index, rows }) in pieces {
            KillSwitch::check_current()?;
            let range = &self.ranges[*index];
            if let Some(file) = &rows.file {
                self.part_file(range).append_file(&piece_dir(task_dir, *index).join(&file.name))?;
                ends[range.part] += file.bytes;
            }
            self.part_file(range).end_range(ends[range.part], rows.tally, &rows.counters)?;
        }
        Ok(())
    }

    fn part_file(&self, range: &Range) -> &PartFile {
        match &self.parts[range.part] {
            Source::Written(file) => file,
            Source::Linked(_) => unreachable!("it would have no ranges"),
        }
    }
}
