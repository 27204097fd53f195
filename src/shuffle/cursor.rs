//! Reads the records of one run that lie in a key range.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use tokio_util::codec::Decoder;

use super::frame::FrameCodec;
use super::run::{Mark, is_before, read_at, tag_width};
use super::{KeyRange, Run, View, prefix};
use crate::cancel::KillSwitch;
use crate::value::{Extent, Record, SLACK};
use crate::{Error, Result};

pub(crate) struct Cursor {
    /// The current frame's records and padding.
    pub(super) frame: Bytes,
    /// Where the current record and the next start, and where those in range end.
    pub(super) start: usize,
    next: usize,
    end: usize,
    tag_width: usize,
    /// How many of the run's records, shown or not, come before the range.
    pub(super) skipped: u64,
    file: Option<Box<Frames>>,
}

/// The frames that a cursor has yet to read.
struct Frames {
    view: View,
    buffer: BytesMut,
    read_bytes: usize,
    /// Where the next frame starts, and where reading stops.
    offset: u64,
    stop: u64,
    /// The end of the range, and the offset from which frames may reach past it.
    bound: Option<(Vec<u8>, u64)>,
}

impl Cursor {
    /// A cursor just before the first record in `range`.
    pub fn open(view: &View, range: &KeyRange, read_bytes: usize) -> Result<Self> {
        let footer = &view.run.footer;
        let last_before =
            |key| footer.marks.partition_point(|mark| is_before(&mark.key, key)).saturating_sub(1);
        let mut cursor = Self::over(Bytes::from_static(&[0; SLACK]));
        if is_before(&footer.last_key, &range.start) {
            cursor.skipped = footer.records;
            return Ok(cursor);
        }
        let first = &footer.marks[last_before(&range.start)];
        let past = |end: &Vec<u8>| footer.marks.get(footer.marks.partition_point(|mark| mark.key < *end));
        cursor.file = Some(Box::new(Frames {
            view: view.clone(),
            buffer: BytesMut::new(),
            read_bytes,
            offset: first.offset,
            stop: range.end.as_ref().and_then(past).map_or(footer.end, |mark| mark.offset),
            bound: range.end.as_ref().map(|end| (end.clone(), footer.marks[last_before(end)].offset)),
        }));
        (cursor.skipped, cursor.tag_width) = (first.records, tag_width(footer.owners.len()));
        while cursor.next < cursor.end || cursor.load()? {
            let extent = Extent::at(&cursor.frame, cursor.next);
            if extent.of(&cursor.frame).key >= &range.start[..] {
                break;
            }
            (cursor.next, cursor.skipped) = (extent.end, cursor.skipped + 1);
        }
        Ok(cursor)
    }

    /// A cursor on a marked record.
    pub(super) fn at_mark(run: &Arc<Run>, mark: &Mark) -> Result<Self> {
        let (view, buffer) = (View::whole(run.clone()), BytesMut::new());
        let frames =
            Frames { view, buffer, read_bytes: 4096, offset: mark.offset, stop: run.bytes(), bound: None };
        let mut cursor = Self { file: Some(Box::new(frames)), ..Self::over(Bytes::from_static(&[0; SLACK])) };
        cursor.advance()?;
        Ok(cursor)
    }

    /// A cursor over untagged records in memory, followed by padding.
    pub(super) fn over(frame: Bytes) -> Self {
        let end = frame.len() - SLACK;
        Self { frame, start: 0, next: 0, end, tag_width: 0, skipped: 0, file: None }
    }

    pub fn record(&self) -> Record<'_> {
        self.extent(self.start).of(&self.frame)
    }

    /// The record at `start` in the current frame, without its tag.
    #[inline(always)]
    pub(super) fn extent(&self, start: usize) -> Extent {
        let tagged = Extent::at(&self.frame, start);
        Extent { end: tagged.end - self.tag_width, ..tagged }
    }

    /// The owner of the record whose value ends at `end`, as a place in the run's list.
    #[inline(always)]
    pub(super) fn owner(&self, end: usize) -> usize {
        let tag = self.frame[end..].first_chunk().expect("frames are padded");
        u32::from_le_bytes(*tag) as usize & ((1 << (8 * self.tag_width)) - 1)
    }

    /// Moves to the next record that is shown, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        while self.advance_in_frame().is_none() {
            if !self.load()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The same, without letting go of the current frame.
    #[inline(always)]
    pub(super) fn advance_in_frame(&mut self) -> Option<Extent> {
        while self.next < self.end {
            let extent = self.extent(self.next);
            (self.start, self.next) = (self.next, extent.end + self.tag_width);
            if self.tag_width == 0
                || self.file.as_ref().is_none_or(|file| file.view.shows(self.owner(extent.end)))
            {
                return Some(extent);
            }
        }
        None
    }

    /// How many leading bytes every later key in range shares with the current one.
    pub(super) fn shared_to_end(&self) -> usize {
        let Some(file) = &self.file else { return 0 };
        let with = |later: &[u8]| prefix::shared(self.record().key, later);
        with(&file.view.run.footer.last_key).max(file.bound.as_ref().map_or(0, |(end, _)| with(end)))
    }

    #[cold]
    fn load(&mut self) -> Result<bool> {
        let Some(file) = self.file.as_mut().filter(|file| file.offset < file.stop) else { return Ok(false) };
        KillSwitch::check_current()?;
        let start = file.offset;
        // Letting go of the old frame first lets the buffer be used again.
        self.frame = Bytes::new();
        self.frame = file.next()?;
        (self.next, self.end) = (0, self.frame.len() - SLACK);
        if let Some((bound, _)) = file.bound.as_ref().filter(|(_, from)| start >= *from) {
            let mut end = 0;
            while end < self.end {
                let extent = Extent::at(&self.frame, end);
                if extent.of(&self.frame).key >= &bound[..] {
                    (self.end, file.stop) = (end, 0);
                    break;
                }
                end = extent.end;
            }
        }
        Ok(self.end > 0)
    }
}

impl Frames {
    fn next(&mut self) -> Result<Bytes> {
        let run = &self.view.run;
        let mut codec = FrameCodec { longest: run.longest_frame() };
        loop {
            let held = self.buffer.len();
            if let Some(frame) =
                codec.decode(&mut self.buffer).map_err(|cause| Error::damaged(run.path(), cause))?
            {
                self.offset += (held - self.buffer.len()) as u64;
                return Ok(frame);
            }
            let wanted = FrameCodec::frame_len(&self.buffer).unwrap_or(0).max(self.read_bytes);
            let len = (self.stop - self.offset).min(wanted as u64) as usize;
            if len <= held {
                return Err(Error::damaged(run.path(), "a frame has a wrong length"));
            }
            self.buffer.resize(len, 0);
            read_at(run.path(), &mut self.buffer[held..], self.offset + held as u64)?;
        }
    }
}
