//! Knows a file that has gone again in a copy with another compression or none, so that a job that keeps its rows counts them once.
//!
//! A copy is decompressed, and compared with the checksums of the files that it may stand for. It stands for one.
//! Where files have no ids, a log that has both grown and been renamed is known in the same way.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use super::index::FileIndex;
use super::state::{FileId, FileState};
use crate::Result;
use crate::cancel::KillSwitch;
use crate::catalog::database::{ReadTable, Reader, TableName, Transaction, WriteTable};
use crate::catalog::id_set::IdSet;
use crate::error::At;
use crate::format::{Codec, ReadError, decompress};
use crate::source::{Checksums, Decoded, Found, Object, RunningChecksums};

/// When each kept file that is not compressed was seen to go, and its number. The latest comes first.
const GONE: TableName = TableName::new("gone");
/// The numbers of the files that stand for another.
const COPIES: TableName = TableName::new("copies");
/// Among originals with the same bytes, so many are looked at.
const MOST_ALIKE: usize = 64;
const SECOND: i64 = 1_000_000_000;

pub(super) fn is_compressed(name: &[u8]) -> bool {
    Codec::of(name).is_some()
}

pub(super) struct CopiesMut<'a> {
    gone: WriteTable<'a>,
    copies: WriteTable<'a>,
}

impl<'a> CopiesMut<'a> {
    pub fn open(transaction: &'a Transaction) -> Result<Self> {
        Ok(Self { gone: transaction.table(GONE)?, copies: transaction.table(COPIES)? })
    }

    pub fn add(&mut self, copy: FileId) -> Result<()> {
        self.copies.put(&copy.0.to_be_bytes(), &())
    }

    /// Follows a change of a file's state.
    pub fn note(&mut self, id: FileId, old: Option<&FileState>, new: Option<&FileState>) -> Result<()> {
        let is_kept = |new: &FileState| !new.present && !is_compressed(&new.name);
        if old.is_some_and(|old| old.present) && new.is_some_and(is_kept) {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64);
            self.gone.put([!now, id.0].map(u64::to_be_bytes).as_flattened(), &(now.cast_signed(), id))?;
        }
        Ok(())
    }
}

/// What is known of a file that may be a copy.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// Whether the state has nothing of it.
    pub is_new: bool,
    /// Whether the state holds it as it is. Then it was there before those that went earlier did.
    pub is_known: bool,
    /// Whether it may be any plain file: it is compressed, or is new where files have no ids.
    pub is_unbound: bool,
}

/// The files of one input that a copy may stand for.
pub(super) struct Originals {
    input: usize,
    gone: ReadTable,
    copies: ReadTable,
    files: BTreeSet<Twin>,
    /// How many rows those have that have gone now.
    rows: BTreeSet<u64>,
    /// Whether any is known only by its ends.
    has_ends: bool,
    has_plain: bool,
    /// Of those that are compressed, hashes of their names without the suffix, and when they were last written.
    stems: BTreeSet<u32>,
    times: BTreeSet<i64>,
}

/// A file's length, checksum and number, and when it was seen to go, which is `NOW` for those of this survey.
type Twin = (u64, u128, FileId, i64);
const NOW: i64 = i64::MAX;

impl Originals {
    pub fn new(catalog: &Reader, input: usize) -> Result<Self> {
        let (gone, copies) = (catalog.table(GONE)?, catalog.table(COPIES)?);
        let (files, rows, stems, times) = Default::default();
        Ok(Self { input, gone, copies, files, rows, has_ends: false, has_plain: false, stems, times })
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Adds a file that this survey has found gone.
    pub fn add_departed(&mut self, id: FileId, state: &FileState) {
        if self.add(id, state, NOW) {
            self.rows.insert(rows(state));
        }
    }

    /// Adds those that went before, but after `time`: one that is rotated to a name that the input does not take
    /// comes back compressed, with the time when it was last written.
    pub fn add_gone_since(&mut self, time: i64, index: &FileIndex, claimed: &IdSet) -> Result<()> {
        for row in self.gone.starting::<(i64, FileId)>(&[])? {
            let (_, (gone_at, id)) = row?;
            if gone_at < time {
                break;
            }
            if let Some(state) = index.find(id)?.filter(|state| !state.present && !claimed.contains(id.0)) {
                self.add(id, &state, gone_at);
            }
        }
        Ok(())
    }

    fn add(&mut self, id: FileId, state: &FileState, gone_at: i64) -> bool {
        let (len, Checksums { whole, ends }) = match state.decoded {
            _ if !is_compressed(&state.name) => (state.stamp.size, state.checksums),
            Some(Decoded { len, whole }) if !state.checksums.is_empty() => {
                (len, Checksums { whole: Some(whole), ends: None })
            }
            _ => return false,
        };
        let is_wanted = state.input == self.input && len > 0;
        let Some(checksum) = whole.or(ends.map(u128::from)).filter(|_| is_wanted) else { return false };
        self.has_ends |= whole.is_none();
        if is_compressed(&state.name) {
            self.stems.insert(stem_hash(&state.name));
            self.times.insert(state.stamp.modified);
        } else {
            self.has_plain = true;
        }
        self.files.insert((len, checksum, id, gone_at))
    }

    /// Whether a file is worth reading, going by its name and, if it is new, by when it was `written`.
    pub fn may_be_copied_to(&self, name: &[u8], is_unbound: bool, written: Option<i64>) -> bool {
        !self.is_empty()
            && (is_unbound && self.has_plain
                || self.stems.contains(&stem_hash(name))
                || written.is_some_and(|time| self.times.contains(&time)))
    }

    /// Whether a file that the state holds as it is now is worth reading, going by its rows.
    pub fn may_include(&self, id: FileId, copy: &FileState) -> Result<bool> {
        Ok(self.rows.first().is_some_and(|&fewest| fewest <= rows(copy))
            && self.copies.get::<()>(&id.0.to_be_bytes())?.is_none())
    }

    /// Takes out the longest file whose bytes a sound `copy` starts with.
    pub fn take(
        &mut self,
        (copy, object): (&Found, &dyn Object),
        Standing { is_new, is_known, is_unbound }: Standing,
        index: &FileIndex,
        window: usize,
    ) -> Result<Option<(FileId, FileState)>> {
        let Some((matches, len)) = self.matches(copy, object, window)? else { return Ok(None) };
        let mut best: Option<(_, Twin, FileState)> = None;
        for entry @ (size, _, id, gone_at) in matches {
            let state = index.get(id)?;
            let has_its_name = file_name(Codec::stem(&copy.name)) == file_name(Codec::stem(&state.name));
            let is_related = file_name(&copy.name).starts_with(family(&state.name));
            let (original, copied) = (state.stamp, copy.stamp);
            let is_in_time = match gone_at {
                // Old archives are deleted all the time, and a newer log may well have the same bytes. So it takes
                // the name or the mtime, both of which `gunzip` and its like pass on.
                _ if is_compressed(&state.name) => {
                    let is_in_place = Codec::stem(&copy.name) == Codec::stem(&state.name);
                    let is_copy = match size == len {
                        true => is_in_place || is_new && copied.modified == original.modified,
                        false => is_in_place && (is_new || !was_made_before(copy, &state, object)),
                    };
                    is_copy && Codec::of(&copy.name) != Codec::of(&state.name)
                }
                _ if !is_compressed(&copy.name) => is_unbound && gone_at == NOW && size < len,
                NOW => !is_known || has_its_name || !was_made_before(copy, &state, object),
                _ => {
                    let is_later = copied.modified > original.modified.saturating_sub(SECOND);
                    let is_between = is_later && copied.modified <= gone_at;
                    !is_known && is_related && !object.is_immutable() && is_between
                }
            };
            // A log may have grown after it was last read. To start alike is too little where the names differ.
            let rank = (size, has_its_name, is_related, gone_at);
            let is_better = best.as_ref().is_none_or(|(best, ..)| rank > *best);
            if is_in_time && (size == len || is_related) && is_better {
                best = Some((rank, entry, state));
            }
        }
        Ok(best.map(|(_, entry, state)| {
            self.files.remove(&entry);
            (entry.2, state)
        }))
    }

    /// The files that a copy starts with, and its whole length. `None` if there are none, or it is not sound.
    fn matches(&self, copy: &Found, object: &dyn Object, window: usize) -> Result<Option<(Vec<Twin>, u64)>> {
        let (mut sums, mut matches) = (RunningChecksums::default(), Vec::new());
        let next_len =
            |after: u64| self.files.range((after + 1, 0, FileId(0), i64::MIN)..).next().map(|it| it.0);
        let mut wanted = next_len(0);
        let mut take = |mut bytes: &[u8]| {
            while let Some(len) = wanted.filter(|len| len - sums.bytes() <= bytes.len() as u64) {
                let (now, later) = bytes.split_at((len - sums.bytes()) as usize);
                sums.write(now);
                let ends = self.has_ends.then(|| sums.ends()).flatten();
                for checksum in [sums.whole()].into_iter().chain(ends.map(u128::from)) {
                    let alike = (len, checksum, FileId(0), i64::MIN)..=(len, checksum, FileId(u64::MAX), NOW);
                    matches.extend(self.files.range(alike).take(MOST_ALIKE));
                }
                (bytes, wanted) = (later, next_len(len));
            }
            sums.write(bytes);
            (wanted.is_some() || !matches.is_empty()) && KillSwitch::check_current().is_ok()
        };
        let read = decompress(&mut Whole { object, offset: 0 }, &copy.name, window, &mut take);
        KillSwitch::check_current()?;
        Ok((is_sound(read, &copy.path)? && !matches.is_empty()).then_some((matches, sums.bytes())))
    }
}

/// Whatever else is wrong with a file is told when it is read for its rows.
fn is_sound(read: Result<(), ReadError>, path: &Path) -> Result<bool> {
    match read {
        Err(ReadError::Io(error)) if error.kind() != ErrorKind::StaleNetworkFileHandle => Err(error).at(path),
        read => Ok(read.is_ok()),
    }
}

/// Then it is no copy, whatever it holds.
fn was_made_before(copy: &Found, original: &FileState, object: &dyn Object) -> bool {
    let (copy, original) = (copy.stamp, original.stamp);
    match object.is_immutable() {
        true => copy.changed < original.changed,
        false => copy.identity.born.unwrap_or(copy.changed) < original.modified.min(original.changed),
    }
}

fn rows(state: &FileState) -> u64 {
    state.portions().map(|(portion, _)| portion.totals.map_input).sum()
}

fn stem_hash(name: &[u8]) -> u32 {
    crc32fast::hash(Codec::stem(name))
}

fn file_name(name: &[u8]) -> &[u8] {
    name.rsplit(|&byte| byte == b'/').next().unwrap_or(name)
}

/// What rotation leaves of a name: `app` of `logs/app.log.1`.
fn family(name: &[u8]) -> &[u8] {
    file_name(name).split(|&byte| byte == b'.').next().unwrap_or_default()
}

/// The bytes that a file had when it was opened.
struct Whole<'a> {
    object: &'a dyn Object,
    offset: u64,
}

impl Read for Whole<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let end = self.object.stamp().size;
        let len = match (end - self.offset).min(into.len() as u64) as usize {
            0 => 0,
            wanted => self.object.read_on(&mut into[..wanted], self.offset, end)?,
        };
        self.offset += len as u64;
        Ok(len)
    }
}
