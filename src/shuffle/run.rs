//! Runs: immutable files of sorted records.
//!
//! ```text
//! "MRSTRUN" 01    frames of records …    a frame holding the footer    the footer's offset: u64
//! ```
//!
//! In a run with several owners, each record's value ends in its owner's place in the footer's list.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use bytes::BytesMut;
use serde::{Deserialize, Serialize};
use tokio_util::codec::Decoder;

use super::frame::FrameCodec;
use super::{Cursor, KeyRange};
use crate::error::At;
use crate::{Error, Result, storage};

pub(super) const MAGIC: &[u8; 8] = b"MRSTRUN\x01";

/// One version of one input file. Every stored record belongs to one, and goes when it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Version(pub u64);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Owner {
    pub version: Version,
    pub records: u64,
}

/// How many bytes name a record's owner.
pub(super) fn tag_width(owners: usize) -> usize {
    (usize::BITS - owners.saturating_sub(1).leading_zeros()).div_ceil(8) as usize
}

/// An entry of the sparse index.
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
}

/// Whether a key that starts with `shortened` is sure to sort before `bound`.
pub(super) fn is_before(shortened: &[u8], bound: &[u8]) -> bool {
    shortened < bound && !(shortened.len() == Mark::KEY_BYTES && bound.starts_with(shortened))
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Footer {
    pub owners: Vec<Owner>,
    pub marks: Vec<Mark>,
    /// Cut like a mark's.
    pub last_key: Vec<u8>,
    pub records: u64,
    /// Where the frames of records end.
    pub end: u64,
    pub longest_frame: u64,
}

/// The directory of a job's runs, and the source of their numbers.
#[derive(Debug)]
pub(crate) struct RunDir {
    pub path: PathBuf,
    next: AtomicU64,
}

impl RunDir {
    pub fn new(path: PathBuf, next: u64) -> Self {
        Self { path, next: next.into() }
    }

    pub fn next_id(&self) -> u64 {
        self.next.fetch_add(1, Ordering::Relaxed)
    }

    pub fn file(&self, id: u64) -> PathBuf {
        self.path.join(format!("{id:010}.run"))
    }
}

/// Deletes a file when dropped, unless it is kept.
#[derive(Debug)]
pub(super) struct Lease {
    pub path: PathBuf,
    pub kept: AtomicBool,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !*self.kept.get_mut() {
            // A file that stays is swept up at the next start.
            let _ = storage::remove(&self.path);
        }
    }
}

/// A run holds no descriptor: each read opens the file, which costs little beside the read, and so no
/// number of runs can exhaust the limit on open files.
#[derive(Debug)]
pub(crate) struct Run {
    pub id: u64,
    pub(super) file: Lease,
    pub(super) footer: Footer,
}

impl Run {
    /// Opens a run that stays on disk until it is retired.
    pub fn open(dir: &RunDir, id: u64) -> Result<Self> {
        let path = dir.file(id);
        let footer = read_footer(&path)?;
        Ok(Self { id, file: Lease { path, kept: true.into() }, footer })
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    pub fn owners(&self) -> &[Owner] {
        &self.footer.owners
    }

    pub fn bytes(&self) -> u64 {
        self.footer.end
    }

    pub fn records(&self) -> u64 {
        self.footer.records
    }

    /// The memory that a cursor needs beside its read buffer.
    pub fn longest_frame(&self) -> usize {
        self.footer.longest_frame as usize
    }

    /// Keeps the file of a new run, which is otherwise deleted on drop.
    pub fn keep(&self) {
        self.file.kept.store(true, Ordering::Relaxed);
    }

    /// Deletes the file once nothing reads it any more.
    pub fn retire(&self) {
        self.file.kept.store(false, Ordering::Relaxed);
    }

    /// Reads every frame, to check it.
    pub fn verify(self: &Arc<Self>) -> Result<()> {
        let mut cursor = Cursor::open(&View::whole(self.clone()), &KeyRange::default(), 1 << 16)?;
        while cursor.advance()? {}
        Ok(())
    }
}

/// A run, and which of its owners count.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub run: Arc<Run>,
    /// `None` when all do.
    pub(super) shown: Option<Arc<[bool]>>,
}

impl View {
    pub fn whole(run: Arc<Run>) -> Self {
        Self { run, shown: None }
    }

    /// The records of the versions that pass `show`, if there are any.
    pub fn of(run: &Arc<Run>, show: impl Fn(Version) -> bool) -> Option<Self> {
        let shown: Arc<[bool]> = run.owners().iter().map(|owner| show(owner.version)).collect();
        let view = Self { run: run.clone(), shown: shown.contains(&false).then_some(shown) };
        (view.records() > 0).then_some(view)
    }

    pub fn is_whole(&self) -> bool {
        self.shown.is_none()
    }

    pub fn shows(&self, place: usize) -> bool {
        self.shown.as_ref().is_none_or(|shown| shown[place])
    }

    pub fn owners(&self) -> impl Iterator<Item = &Owner> {
        self.run.owners().iter().enumerate().filter(|(place, _)| self.shows(*place)).map(|(_, owner)| owner)
    }

    pub fn records(&self) -> u64 {
        if self.is_whole() { self.run.records() } else { self.owners().map(|owner| owner.records).sum() }
    }

    /// An estimate, when some owners are hidden.
    pub fn bytes(&self) -> u64 {
        (u128::from(self.run.bytes()) * u128::from(self.records()) / u128::from(self.run.records())) as u64
    }
}

/// Fills `buffer` from a run's file. A file that is missing or too short is damaged state.
pub(super) fn read_at(path: &Path, buffer: &mut [u8], offset: u64) -> Result<()> {
    match File::open(path).and_then(|file| file.read_exact_at(buffer, offset)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::damaged(path, "it is missing")),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Err(Error::damaged(path, "it is cut short"))
        }
        read => read.at(path),
    }
}

fn read_footer(path: &Path) -> Result<Footer> {
    let mut word = [0; 8];
    read_at(path, &mut word, 0)?;
    if word != *MAGIC {
        return Err(Error::damaged(path, "it does not start as a run does"));
    }
    let trailer = std::fs::metadata(path).at(path)?.len().saturating_sub(8);
    read_at(path, &mut word, trailer)?;
    let (start, no_footer) = (u64::from_le_bytes(word), || Error::damaged(path, "its footer is unreadable"));
    read_at(path, &mut word, start.min(trailer))?;
    let len = FrameCodec::frame_len(&word).filter(|&len| start.checked_add(len as u64) == Some(trailer));
    let mut bytes = BytesMut::zeroed(len.ok_or_else(no_footer)?);
    read_at(path, &mut bytes, start)?;
    let frame =
        FrameCodec { longest: bytes.len() }.decode(&mut bytes).ok().flatten().ok_or_else(no_footer)?;
    let footer = postcard::from_bytes::<Footer>(&frame).ok();
    footer.filter(|footer| footer.end == start && !footer.marks.is_empty()).ok_or_else(no_footer)
}
