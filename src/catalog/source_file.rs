//! Reads an input file's bytes, finding out by their hash how many of them are known already.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use super::Task;
use super::source::{Portion, Source, Tail, Totals};
use super::stamp::Stamp;
use crate::Result;
use crate::cancel::KillSwitch;
use crate::error::At;
use crate::format::Resume;
use crate::shuffle::Version;

const HASH_BLOCK: u64 = 128 << 10;

/// How a task ended.
#[derive(Serialize, Deserialize)]
pub(crate) enum Reading {
    /// The file is no longer where it was found.
    Moved,
    /// Its bytes are those that the state holds.
    Same(Box<Source>),
    /// The totals of the new records are yet to be added.
    Read(Box<Source>),
    /// It was rewritten while it was read.
    Torn(Box<Source>),
}

pub(crate) enum Opened<'a> {
    Done(Reading),
    /// There are bytes to compute: all of them, or those from the given place on.
    New(Box<SourceFile<'a>>, Option<Resume>),
}

/// Gives the bytes that the file had when it was opened.
pub(crate) struct SourceFile<'a> {
    task: &'a Task,
    file: File,
    stamp: Stamp,
    suspect: bool,
    position: u64,
    /// Has seen the bytes before `hashed`, which may lie past `position`.
    hasher: XxHash3_128,
    hashed: u64,
    body: Portion,
}

impl<'a> SourceFile<'a> {
    pub fn open(task: &'a Task) -> Result<Opened<'a>> {
        let Some(file) = open(&task.path)? else { return Ok(Opened::Done(Reading::Moved)) };
        let stamp = Stamp::of(&file.metadata().at(&task.path)?);
        if stamp.identity != task.stamp.identity {
            return Ok(Opened::Done(Reading::Moved));
        }
        let suspect = !stamp.outwait();
        let body = Portion { version: task.fresh[0], totals: Totals::default() };
        let mut this =
            Self { task, file, stamp, suspect, position: 0, hasher: XxHash3_128::new(), hashed: 0, body };

        if let Some(stretch) = &task.stretch {
            (this.position, this.hashed, this.stamp.size) = (stretch.start(), stretch.start(), stretch.end);
            return Ok(Opened::New(Box::new(this), stretch.resume.clone()));
        }
        let may_go_on = |prior: &&Source| {
            prior.hash.is_some()
                && (stamp.size == prior.stamp.size || stamp.size > prior.stamp.size && prior.resume.is_some())
        };
        if let Some(prior) = task.prior.as_deref().filter(may_go_on)
            && let Some(hasher) = hash_start(&this.file, &task.path, prior.stamp.size)?
            && prior.hash == Some(hasher.finish_128())
        {
            let Some(resume) = prior.resume.clone().filter(|_| stamp.size > prior.stamp.size) else {
                return Ok(Opened::Done(Reading::Same(Box::new(Source { stamp, suspect, ..prior.clone() }))));
            };
            (this.position, this.body) = (resume.offset, prior.body.clone());
            (this.hasher, this.hashed) = (hasher, prior.stamp.size);
            return Ok(Opened::New(Box::new(this), Some(resume)));
        }
        Ok(Opened::New(Box::new(this), None))
    }

    /// The versions of the terminated rows, and of an unterminated one.
    pub fn versions(&self) -> [Version; 2] {
        [self.body.version, self.task.fresh[1]]
    }

    pub fn finish(self, resume: Option<Resume>, has_tail: bool) -> Result<Reading> {
        let portion = Portion { version: self.task.fresh[1], totals: Totals::default() };
        let tail = has_tail.then(|| Box::new(Tail { portion, settled: false }));
        let (hash, path) = (self.hasher.finish_128(), &self.task.path);
        // A divided file is checked once, when all of its stretches have been read.
        let is_whole = self.task.stretch.is_some()
            || Stamp::of(&self.file.metadata().at(path)?) == self.stamp
            || hash_start(&self.file, path, self.hashed)?.is_some_and(|again| again.finish_128() == hash);
        let hash = (is_whole && self.hashed == self.stamp.size).then_some(hash);
        let source = Box::new(Source { hash, resume, tail, ..self.source() });
        Ok(if is_whole { Reading::Read(source) } else { Reading::Torn(source) })
    }

    /// Gives up the rows read so far. Returns the version that the reject must be given to.
    pub fn reject(self, window: usize) -> (Version, Reading) {
        let body = Portion { version: self.task.fresh[1], totals: Totals::default() };
        (body.version, Reading::Read(Box::new(Source { body, window: Some(window), ..self.source() })))
    }

    fn source(self) -> Source {
        Source {
            input: self.task.input,
            name: self.task.name.clone(),
            present: true,
            stamp: self.stamp,
            suspect: self.suspect,
            hash: None,
            resume: None,
            window: None,
            body: self.body,
            tail: None,
        }
    }
}

impl Read for SourceFile<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.stamp.size - self.position).min(into.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let len = self.file.read_at(&mut into[..wanted], self.position)?;
        let known = (self.hashed - self.position).min(len as u64) as usize;
        self.hasher.write(&into[known..len]);
        self.position += len as u64;
        self.hashed = self.hashed.max(self.position);
        Ok(len)
    }
}

/// Whether the file at `path` starts with the bytes of `source`.
pub(super) fn continues(path: &Path, source: &Source) -> Result<bool> {
    let Some(file) = open(path)? else { return Ok(false) };
    let hasher = hash_start(&file, path, source.stamp.size)?;
    Ok(hasher.is_some_and(|hasher| source.hash == Some(hasher.finish_128())))
}

/// Does not wait, should a FIFO have taken the file's place.
fn open(path: &Path) -> Result<Option<File>> {
    match File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        opened => opened.map(Some).at(path),
    }
}

/// Hashes the first `len` bytes, if there are so many.
fn hash_start(file: &File, path: &Path, len: u64) -> Result<Option<XxHash3_128>> {
    let (mut hasher, mut block) = (XxHash3_128::new(), vec![0; len.min(HASH_BLOCK) as usize]);
    for offset in (0..len).step_by(HASH_BLOCK as usize) {
        KillSwitch::check_current()?;
        let block = &mut block[..(len - offset).min(HASH_BLOCK) as usize];
        match file.read_exact_at(block, offset) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            read => read.at(path)?,
        }
        hasher.write(block);
    }
    Ok(Some(hasher))
}
