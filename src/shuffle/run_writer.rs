//! Appends slices to a new run.

use std::sync::Arc;

use super::frame;
use super::index::{IndexWriter, Mark};
use super::run::{Footer, MAGIC, RunFile};
use super::{Origins, Owner, Run, RunDir, Slice};
use crate::Result;
use crate::disk::WriteFile;

pub(crate) struct RunWriter {
    id: u64,
    file: WriteFile,
    lease: RunFile,
    footer: Footer,
    index: IndexWriter,
}

/// A run whose bytes may not have reached the disk.
pub(crate) struct WrittenRun {
    pub run: Arc<Run>,
    pub file: WriteFile,
}

impl RunWriter {
    pub fn create(dir: &RunDir) -> Result<Self> {
        let id = dir.next_id();
        let path = dir.file(id);
        let file = WriteFile::create(&path)?;
        let lease = RunFile { path, kept: false.into(), supply: None, opener: Default::default() };
        file.write_at(MAGIC, 0)?;
        let footer = Footer { end: MAGIC.len() as u64, ..Footer::default() };
        Ok(Self { id, file, lease, footer, index: IndexWriter::new(&dir.path) })
    }

    pub fn append(&mut self, slice: Slice) -> Result<()> {
        self.file.write_at(&slice.frames, self.footer.end)?;
        let ends = slice.marks.iter().skip(1).map(|mark| mark.offset).chain([slice.frames.len() as u64]);
        let longest = ends.zip(&slice.marks).map(|(end, mark)| end - mark.offset).max();
        self.footer.longest_frame = self.footer.longest_frame.max(longest.unwrap_or(0));
        let Footer { end, records, .. } = self.footer;
        for mark in slice.marks {
            self.index.mark(Mark { offset: end + mark.offset, records: records + mark.records, ..mark })?;
        }
        for (owner, offset) in slice.postings {
            self.index.post((owner, end + offset))?;
        }
        self.footer.end += slice.frames.len() as u64;
        self.footer.records += slice.records;
        self.footer.last_key = slice.last_key;
        Ok(())
    }

    pub fn coming_from(mut self, origins: Origins) -> Self {
        self.footer.origins = origins;
        self
    }

    /// `owners` are those of the sorted batch. Only a batch with one owner may be divided among runs.
    pub fn finish(mut self, owners: &[Owner]) -> Result<WrittenRun> {
        self.footer.owners = match *owners {
            [owner] => vec![Owner { records: self.footer.records, ..owner }],
            _ => owners.to_vec(),
        };
        let mut end = self.footer.end;
        (self.footer.marks, self.footer.index) = self.index.finish(&self.file, &mut end)?;
        self.file.write_at(&[&frame::of(&self.footer)[..], &end.to_le_bytes()].concat(), end)?;
        let run = Arc::new(Run { id: self.id, file: self.lease, footer: self.footer });
        Ok(WrittenRun { run, file: self.file })
    }
}

impl WrittenRun {
    pub fn sync(self) -> Result<Arc<Run>> {
        self.file.sync()?;
        Ok(self.run)
    }
}
