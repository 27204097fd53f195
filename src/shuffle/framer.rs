//! Packs sorted records into frames, and frames into slices.

use bytes::Bytes;

use super::frame;
use super::index::{Mark, Posting};
use super::run::tag_width;
use super::{Owner, Version};
use crate::Result;
use crate::value::{Extent, RecordDraft, Short};

/// How large the pieces of sorted data are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub frame: usize,
    pub slice: usize,
    /// What a cursor reads at once.
    pub read: usize,
}

/// Consecutive frames of a sorted batch. Slices taken in order, with or without gaps, make a run.
pub(crate) struct Slice {
    pub frames: Bytes,
    /// One for each frame, counting from the start of this slice.
    pub(super) marks: Vec<Mark>,
    pub(super) postings: Vec<Posting>,
    pub records: u64,
    pub(super) last_key: Vec<u8>,
}

impl Slice {
    /// The start of the first key.
    pub fn first_key(&self) -> &[u8] {
        &self.marks[0].key
    }
}

pub(crate) struct Framer<'a> {
    sizes: Sizes,
    emit: &'a mut dyn FnMut(Slice) -> Result<()>,
    pub(super) owners: Vec<Owner>,
    tag_width: usize,
    bytes: Vec<u8>,
    marks: Vec<Mark>,
    postings: Vec<Posting>,
    /// Which owners have a record in the open frame.
    posted: Vec<bool>,
    records: u64,
    /// Where the open frame and its latest record start, and how many records came before the frame.
    frame_start: usize,
    record_start: usize,
    frame_records: u64,
}

impl<'a> Framer<'a> {
    pub fn new(owners: &[Version], sizes: Sizes, emit: &'a mut dyn FnMut(Slice) -> Result<()>) -> Self {
        let mut bytes = Vec::with_capacity(sizes.slice + 2 * sizes.frame);
        let frame_start = frame::begin(&mut bytes);
        Self {
            sizes,
            emit,
            owners: owners.iter().map(|&version| Owner { version, records: 0 }).collect(),
            tag_width: tag_width(owners.len()),
            bytes,
            marks: Vec::new(),
            postings: Vec::new(),
            posted: vec![false; owners.len()],
            records: 0,
            frame_start,
            record_start: 0,
            frame_records: 0,
        }
    }

    /// `padded` starts with the key and the value.
    #[inline(always)]
    pub fn push(&mut self, padded: &[u8], key_len: usize, value_len: usize, owner: usize) -> Result<()> {
        self.record_start = self.bytes.len();
        let (tag, tag_width) = ((owner as u32).to_le_bytes(), self.tag_width);
        let is_short = Short::append_record(
            &mut self.bytes,
            #[inline(always)]
            |short| {
                short.copy(padded, key_len + value_len)?;
                short.put(&tag, tag_width).map(|()| value_len + tag_width)
            },
        );
        if !is_short {
            self.put_long(&padded[..key_len + value_len], value_len, &tag[..tag_width]);
        }
        if tag_width > 0 && !std::mem::replace(&mut self.posted[owner], true) {
            self.postings.push((owner as u32, self.frame_start as u64));
        }
        self.owners[owner].records += 1;
        self.records += 1;
        if self.bytes.len() - self.frame_start >= self.sizes.frame { self.next_frame() } else { Ok(()) }
    }

    #[inline(never)]
    fn put_long(&mut self, record: &[u8], value_len: usize, tag: &[u8]) {
        let draft = RecordDraft::begin(&mut self.bytes);
        self.bytes.extend_from_slice(record);
        self.bytes.extend_from_slice(tag);
        draft.end(&mut self.bytes, value_len + tag.len());
    }

    #[cold]
    fn next_frame(&mut self) -> Result<()> {
        self.end_frame();
        if self.bytes.len() >= self.sizes.slice {
            let fresh = Vec::with_capacity(self.sizes.slice + 2 * self.sizes.frame);
            self.end_slice(fresh)?;
        }
        (self.frame_start, self.frame_records) = (frame::begin(&mut self.bytes), self.records);
        Ok(())
    }

    fn end_frame(&mut self) {
        let key = Mark::shorten(self.key_at(self.frame_start + frame::HEADER));
        self.marks.push(Mark { key, offset: self.frame_start as u64, records: self.frame_records });
        let posted = self.postings.iter().rev().take_while(|(_, offset)| *offset == self.frame_start as u64);
        posted.for_each(|&(owner, _)| self.posted[owner as usize] = false);
        frame::end(&mut self.bytes, self.frame_start);
    }

    fn end_slice(&mut self, fresh: Vec<u8>) -> Result<()> {
        let last_key = Mark::shorten(self.key_at(self.record_start));
        let frames = std::mem::replace(&mut self.bytes, fresh).into();
        let (marks, records) = (std::mem::take(&mut self.marks), std::mem::take(&mut self.records));
        (self.emit)(Slice { frames, marks, postings: std::mem::take(&mut self.postings), records, last_key })
    }

    fn key_at(&self, start: usize) -> &[u8] {
        Extent::at(&self.bytes, start).of(&self.bytes).key
    }

    /// Returns the owners, with how many records each has.
    pub fn finish(mut self) -> Result<Vec<Owner>> {
        if self.records > self.frame_records {
            self.end_frame();
        } else {
            self.bytes.truncate(self.frame_start);
        }
        if self.records > 0 {
            self.end_slice(Vec::new())?;
        }
        Ok(self.owners)
    }
}
