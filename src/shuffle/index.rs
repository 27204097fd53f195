//! What follows a run's records, so that a few of them can be found without reading the others.
//!
//! The footer stays in memory, so it marks only so many frames. A **page** on disk marks every frame from one of
//! those to the next. **Postings** say which frames hold each owner's records.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::frame;
use crate::Result;
use crate::disk::{Spool, WriteFile};

/// The footer's marks take one part in so many of the run's size, within these bounds. Past that, every second is
/// dropped.
const FOOTER_SHARE: u64 = 128;
const FOOTER_MARK_BYTES: (u64, u64) = (8 << 10, 96 << 10);
const SPOOL_BYTES: usize = 64 << 10;
/// Postings are sorted by owner this many at a time, and read in lists of about that many.
const SORTED_POSTINGS: usize = 1 << 16;
const LISTED_POSTINGS: usize = 1 << 12;

/// An entry of the index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mark {
    /// The first key of the frame at `offset`, cut to [`Mark::KEY_BYTES`].
    pub key: Vec<u8>,
    pub offset: u64,
    /// How many records come before.
    pub records: u64,
}

impl Mark {
    pub const KEY_BYTES: usize = 256;

    pub fn shorten(key: &[u8]) -> Vec<u8> {
        key[..key.len().min(Self::KEY_BYTES)].to_vec()
    }

    /// The place of the last of `marks` whose frame is sure to start before `key`, or else of the first.
    pub fn last_before(marks: &[Self], key: &[u8]) -> usize {
        marks.partition_point(|mark| is_before(&mark.key, key)).saturating_sub(1)
    }
}

/// Whether a key that starts with `shortened` is sure to sort before `bound`.
pub(super) fn is_before(shortened: &[u8], bound: &[u8]) -> bool {
    shortened < bound && !(shortened.len() == Mark::KEY_BYTES && bound.starts_with(shortened))
}

/// An owner's place in the run's list, and the offset of a frame that has records of it.
pub(super) type Posting = (u32, u64);

/// A frame of postings, in the order of their owners.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PostingList {
    pub first_owner: u32,
    pub last_owner: u32,
    pub offset: u64,
}

/// Where the frames of the index are. Both are empty in a run of format 1.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Index {
    /// One for each of the footer's marks, unless those mark every frame.
    pub pages: Vec<u64>,
    /// None in a run with one owner.
    pub postings: Vec<PostingList>,
}

#[derive(Default)]
pub(super) struct IndexWriter {
    /// One frame in `stride` is marked here, and all in `all_marks`.
    marks: Vec<Mark>,
    mark_bytes: usize,
    stride: u64,
    frames: u64,
    all_marks: Spool,
    postings: Vec<Posting>,
    /// Finished frames of postings, whose offsets count from the first.
    lists: Vec<PostingList>,
    list_frames: Spool,
    list_bytes: u64,
}

impl IndexWriter {
    pub fn new(scratch: &Path) -> Self {
        let spool = || Spool::new(scratch, SPOOL_BYTES);
        Self { stride: 1, all_marks: spool(), list_frames: spool(), ..Self::default() }
    }

    /// Takes the mark of the next frame.
    pub fn mark(&mut self, mark: Mark) -> Result<()> {
        self.all_marks.push(|bytes| _ = postcard::to_io(&mark, bytes).expect("a mark can be encoded"))?;
        let room = (mark.offset / FOOTER_SHARE).clamp(FOOTER_MARK_BYTES.0, FOOTER_MARK_BYTES.1) as usize;
        let size = |mark: &Mark| size_of::<Mark>() + mark.key.len();
        if self.frames.is_multiple_of(self.stride) {
            self.mark_bytes += size(&mark);
            self.marks.push(mark);
        }
        self.frames += 1;
        if self.mark_bytes > room {
            self.marks = self.marks.drain(..).step_by(2).collect();
            self.mark_bytes = self.marks.iter().map(size).sum();
            self.stride *= 2;
        }
        Ok(())
    }

    pub fn post(&mut self, posting: Posting) -> Result<()> {
        self.postings.push(posting);
        if self.postings.len() == SORTED_POSTINGS { self.list_postings() } else { Ok(()) }
    }

    fn list_postings(&mut self) -> Result<()> {
        self.postings.sort_unstable();
        for list in self.postings.chunks(LISTED_POSTINGS) {
            let (first_owner, last_owner) = (list[0].0, list[list.len() - 1].0);
            self.lists.push(PostingList { first_owner, last_owner, offset: self.list_bytes });
            let framed = frame::of(&list);
            self.list_bytes += framed.len() as u64;
            self.list_frames.push(|bytes| bytes.extend_from_slice(&framed))?;
        }
        self.postings.clear();
        Ok(())
    }

    /// Writes the index at `end`, which it moves on. Returns what the footer must hold.
    pub fn finish(mut self, file: &WriteFile, end: &mut u64) -> Result<(Vec<Mark>, Index)> {
        self.list_postings()?;
        self.lists.iter_mut().for_each(|list| list.offset += *end);
        let mut write = |bytes: &mut Vec<u8>| {
            if !bytes.is_empty() {
                file.write_at(bytes, *end)?;
                *end += bytes.len() as u64;
                bytes.clear();
            }
            Result::<u64>::Ok(*end)
        };
        self.list_frames.replay(|frames| write(&mut frames.to_vec()).map(drop))?;

        let (mut pages, mut page, mut bytes) = (Vec::new(), Vec::<Mark>::new(), Vec::new());
        let (mut start, mut left) = (write(&mut bytes)?, self.frames);
        if self.stride > 1 {
            self.all_marks.replay(|mut spooled| {
                while !spooled.is_empty() {
                    let mark;
                    (mark, spooled) = postcard::take_from_bytes(spooled).expect("it was just encoded");
                    page.push(mark);
                    left -= 1;
                    if page.len() as u64 == self.stride || left == 0 {
                        pages.push(start + bytes.len() as u64);
                        bytes.extend(frame::of(&std::mem::take(&mut page)));
                    }
                }
                write(&mut bytes).map(|end| start = end)
            })?;
        }
        Ok((self.marks, Index { pages, postings: self.lists }))
    }
}
