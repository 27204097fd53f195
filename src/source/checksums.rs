//! Hashes by which the bytes that were read of a file are known again.

use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};
use twox_hash::{XxHash3_64, XxHash3_128};

use super::object::Object;
use crate::Result;
use crate::cancel::KillSwitch;
use crate::error::At;

const BLOCK_BYTES: u64 = 128 << 10;
const END_BYTES: usize = 16 << 10;
/// Fewer bytes than this are quickly hashed whole, so their ends get no hash.
const FEW_BYTES: u64 = 256 << 10;

/// Of a file's first so many bytes. With neither, a file that may have changed is read afresh.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checksums {
    pub whole: Option<u128>,
    /// Of their two ends, which is enough to tell most rewrites from an append.
    pub ends: Option<u64>,
}

impl Checksums {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Of a file that only grows, the ends are enough.
    pub fn needed(self, append_only: bool) -> Self {
        Self { whole: self.whole.filter(|_| !append_only || self.ends.is_none()), ..self }
    }

    /// Whether the file starts with the `len` bytes that these are of, by the best of them.
    pub fn match_start(&self, file: &dyn Object, path: &Path, len: u64) -> Result<bool> {
        if self.ends.is_some() && self.ends != hash_ends(file, path, len)? {
            return Ok(false);
        }
        Ok(match self.whole {
            Some(whole) => hash_start(file, path, len)?.is_some_and(|hasher| hasher.finish_128() == whole),
            None => self.ends.is_some(),
        })
    }
}

/// The length and the hash of all that a compressed file holds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Decoded {
    pub len: u64,
    pub whole: u128,
}

/// Gives the checksums that a file would have if it ended with the bytes written so far.
#[derive(Default)]
pub(crate) struct RunningChecksums {
    whole: XxHash3_128,
    len: u64,
    first: Vec<u8>,
    last: Vec<u8>,
}

impl RunningChecksums {
    pub fn write(&mut self, bytes: &[u8]) {
        self.whole.write(bytes);
        self.len += bytes.len() as u64;
        self.first.extend_from_slice(&bytes[..bytes.len().min(END_BYTES - self.first.len())]);
        self.last.extend_from_slice(&bytes[bytes.len().saturating_sub(END_BYTES)..]);
        self.last.drain(..self.last.len().saturating_sub(END_BYTES));
    }

    pub fn bytes(&self) -> u64 {
        self.len
    }

    pub fn whole(&self) -> u128 {
        self.whole.finish_128()
    }

    pub fn ends(&self) -> Option<u64> {
        (self.len >= FEW_BYTES).then(|| XxHash3_64::oneshot(&[&self.first[..], &self.last].concat()))
    }
}

/// Hashes the first `len` bytes, if there are so many.
pub(crate) fn hash_start(file: &dyn Object, path: &Path, len: u64) -> Result<Option<XxHash3_128>> {
    let (mut hasher, mut block) = (XxHash3_128::new(), vec![0; len.min(BLOCK_BYTES) as usize]);
    let mut offset = 0;
    while offset < len {
        KillSwitch::check_current()?;
        let block = &mut block[..(len - offset).min(BLOCK_BYTES) as usize];
        let Some(read @ 1..) = unless_gone(file.read_on(block, offset, len)).at(path)? else {
            return Ok(None);
        };
        hasher.write(&block[..read]);
        offset += read as u64;
    }
    Ok(Some(hasher))
}

/// Hashes the two ends of the first `len` bytes, if there are so many and that can save reading them.
pub(crate) fn hash_ends(file: &dyn Object, path: &Path, len: u64) -> Result<Option<u64>> {
    if len < FEW_BYTES || file.is_immutable() {
        return Ok(None);
    }
    let mut ends = vec![0; 2 * END_BYTES];
    let (first, last) = ends.split_at_mut(END_BYTES);
    let read = file.read_exact_at(first, 0).and_then(|()| file.read_exact_at(last, len - END_BYTES as u64));
    Ok(unless_gone(read).at(path)?.map(|()| XxHash3_64::oneshot(&ends)))
}

/// `None` if the file ends too soon, or has been replaced.
fn unless_gone<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    match read.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::UnexpectedEof | ErrorKind::StaleNetworkFileHandle) => Ok(None),
        _ => read.map(Some),
    }
}
