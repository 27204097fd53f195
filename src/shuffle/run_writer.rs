//! Appends slices to a new run.

use std::sync::Arc;

use super::frame;
use super::run::{Footer, Lease, MAGIC, Mark};
use super::{Owner, Run, RunDir, Slice};
use crate::Result;
use crate::storage::WriteFile;

/// The index stays in memory, so past this size every second mark is dropped.
const INDEX_BYTES: usize = 96 << 10;

pub(crate) struct RunWriter {
    id: u64,
    file: WriteFile,
    lease: Lease,
    footer: Footer,
    frames: u64,
    /// One frame in this many is marked.
    stride: u64,
    index_bytes: usize,
}

/// A run whose bytes may not have reached the disk.
pub(crate) struct Written {
    pub run: Arc<Run>,
    file: WriteFile,
}

impl RunWriter {
    pub fn create(dir: &RunDir) -> Result<Self> {
        let id = dir.next_id();
        let path = dir.file(id);
        let file = WriteFile::create(&path)?;
        let lease = Lease { path, kept: false.into() };
        file.write_at(MAGIC, 0)?;
        let footer = Footer { end: MAGIC.len() as u64, ..Footer::default() };
        Ok(Self { id, file, lease, footer, frames: 0, stride: 1, index_bytes: 0 })
    }

    pub fn append(&mut self, slice: Slice) -> Result<()> {
        self.file.write_at(&slice.frames, self.footer.end)?;
        let ends = slice.marks.iter().skip(1).map(|mark| mark.offset).chain([slice.frames.len() as u64]);
        let longest = ends.zip(&slice.marks).map(|(end, mark)| end - mark.offset).max();
        self.footer.longest_frame = self.footer.longest_frame.max(longest.unwrap_or(0));
        for Mark { key, offset, records } in slice.marks {
            self.mark(Mark { key, offset: self.footer.end + offset, records: self.footer.records + records });
        }
        self.footer.end += slice.frames.len() as u64;
        self.footer.records += slice.records;
        self.footer.last_key = slice.last_key;
        Ok(())
    }

    fn mark(&mut self, mark: Mark) {
        let size = |mark: &Mark| size_of::<Mark>() + mark.key.len();
        if self.frames.is_multiple_of(self.stride) {
            self.index_bytes += size(&mark);
            self.footer.marks.push(mark);
        }
        self.frames += 1;
        if self.index_bytes > INDEX_BYTES {
            self.footer.marks = self.footer.marks.drain(..).step_by(2).collect();
            self.index_bytes = self.footer.marks.iter().map(size).sum();
            self.stride *= 2;
        }
    }

    /// `owners` are those of the sorted batch. Only a batch with one owner may be divided among runs.
    pub fn finish(mut self, owners: &[Owner]) -> Result<Written> {
        self.footer.owners = match *owners {
            [owner] => vec![Owner { records: self.footer.records, ..owner }],
            _ => owners.to_vec(),
        };
        let mut bytes = Vec::new();
        let start = frame::begin(&mut bytes);
        let mut bytes = postcard::to_extend(&self.footer, bytes).expect("a footer can be encoded");
        frame::end(&mut bytes, start);
        bytes.extend_from_slice(&self.footer.end.to_le_bytes());
        self.file.write_at(&bytes, self.footer.end)?;
        Ok(Written {
            run: Arc::new(Run { id: self.id, file: self.lease, footer: self.footer }),
            file: self.file,
        })
    }
}

impl Written {
    pub fn sync(self) -> Result<Arc<Run>> {
        self.file.sync()?;
        Ok(self.run)
    }
}
