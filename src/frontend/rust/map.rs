//! Calls a user's mapper with each line, and turns what it emits into records.

use std::sync::Arc;

use bumpalo::Bump;

use super::datum::{self, Direction};
use super::{AsDatum, BoxError, Datum};
use crate::error::catch_panic;
use crate::format::{Chunk, Reading};
use crate::plan::{Map, MapOutput, Parts};
use crate::shuffle::Combiner;
use crate::value::{RecordDraft, key};
use crate::{Error, Result};

/// How much of a line's output is held back, so that it can be dropped if the line is rejected.
const HELD_BYTES: usize = 1 << 20;

type MapLine<K, V> = dyn Fn(&str, &mut Emitter<K, V>) -> Result<(), BoxError> + Send + Sync;
type Partition<K> = dyn Fn(&K) -> usize + Send + Sync;

/// All that decides which records a line gives.
pub(super) struct Mapping<K, V> {
    pub map: Box<MapLine<K, V>>,
    pub combiner: Combiner,
    pub partition: Option<Box<Partition<K>>>,
    pub reducers: usize,
}

impl<K: Datum, V: Datum> Mapping<K, V> {
    pub fn parts(&self) -> Parts {
        if self.partition.is_some() { Parts::Numbered(self.reducers) } else { Parts::Range(self.reducers) }
    }

    /// How many bytes stand before the user's key in a record's.
    pub fn part_len(&self) -> usize {
        if self.partition.is_some() { key::PART_LEN } else { 0 }
    }

    pub fn meaning(&self) -> String {
        let combiner = match self.combiner {
            Combiner::None => "all",
            Combiner::Distinct => "distinct",
            _ => "combined",
        };
        let numbered_parts = if self.partition.is_some() { self.reducers } else { 0 };
        format!("{combiner} {}; {numbered_parts} numbered parts", <(K, V)>::name())
    }
}

/// Takes what a mapper makes of one line.
pub struct Emitter<'a, 'out, K, V> {
    mapping: &'a Mapping<K, V>,
    file: &'a str,
    out: &'a mut MapOutput<'out>,
    held: PendingOutput,
    /// Whether the line has given more than can be held.
    overflowed: bool,
    failure: Option<Error>,
    /// The latest key, decoded for the partitioner.
    key: K,
    arena: Bump,
}

/// The current line's output that can still be dropped.
#[derive(Default)]
struct PendingOutput {
    /// Where its records start in the output's bytes.
    start: usize,
    records: u64,
    /// The counters' names, joined; and where each ends, with its amount.
    names: String,
    amounts: Vec<(usize, i64)>,
}

impl<'a, K: Datum, V: Datum> Emitter<'a, '_, K, V> {
    /// Sends a value to the reducer of a key. Either may be borrowed: see [`AsDatum`].
    #[inline]
    pub fn emit(&mut self, key: impl AsDatum<K>, value: impl AsDatum<V>) {
        let (bytes, part_len) = (&mut self.out.bytes, self.mapping.part_len());
        let draft = RecordDraft::begin(bytes);
        if part_len > 0 {
            key::put_part(bytes, 0);
        }
        key.write(bytes, Direction::UP);
        if let Some(partition) = &self.mapping.partition {
            let (part, key) = bytes[draft.key_start()..].split_at_mut(part_len);
            datum::read_into(&mut self.key, key, &mut self.arena);
            part.copy_from_slice(&((partition(&self.key) % self.mapping.reducers) as u16).to_be_bytes());
        }
        let key_end = bytes.len();
        value.write(bytes, Direction::UP);
        let is_folded = matches!(self.mapping.combiner, Combiner::Fold(_));
        draft.end(bytes, if is_folded { bytes.len() - key_end } else { 0 });
        self.held.records += 1;
        if self.out.bytes.len() - self.held.start > HELD_BYTES {
            self.overflow();
        }
    }

    /// Adds to a counter in `_COUNTERS`. What a line added is taken back when the line leaves the input.
    #[inline]
    pub fn count(&mut self, name: &str, amount: i64) {
        self.held.names.push_str(name);
        self.held.amounts.push((self.held.names.len(), amount));
        if self.held.names.len() > HELD_BYTES {
            self.overflow();
        }
    }

    /// The path of the line's file, below the input directory; or from the current directory, when the job
    /// has several inputs.
    pub fn file(&self) -> &'a str {
        self.file
    }

    #[cold]
    fn overflow(&mut self) {
        self.overflowed = true;
        if self.failure.is_none() {
            self.failure = self.release().err();
        }
        self.discard();
    }

    /// Makes what is held part of the output.
    #[inline(always)]
    fn release(&mut self) -> Result<()> {
        let mut start = 0;
        for (end, amount) in self.held.amounts.drain(..) {
            self.out.counters.add(&self.held.names[start..end], amount);
            start = end;
        }
        self.held.names.clear();
        let records = std::mem::take(&mut self.held.records);
        self.out.output_records += records;
        let sent = self.out.wrote(records);
        self.held.start = self.out.bytes.len();
        sent
    }

    fn discard(&mut self) {
        self.out.bytes.truncate(self.held.start);
        self.held = PendingOutput { start: self.held.start, ..PendingOutput::default() };
    }
}

pub(super) struct ClosureMapper<K, V> {
    pub mapping: Arc<Mapping<K, V>>,
    pub reading: Arc<Reading>,
    /// The source's name within the input.
    pub name: Vec<u8>,
}

impl<K: Datum, V: Datum> ClosureMapper<K, V> {
    #[inline(always)]
    fn map_line(&self, number: u64, line: &[u8], emitter: &mut Emitter<K, V>) -> Result<()> {
        let text = str::from_utf8(line).expect("lines that are not UTF-8 are rejected when read");
        emitter.overflowed = false;
        let mapped = (self.mapping.map)(text, emitter);
        if let Some(failure) = emitter.failure.take() {
            return Err(failure);
        }
        match mapped {
            Ok(()) => emitter.release(),
            Err(cause) if emitter.overflowed => {
                let advice = "a line cannot be rejected once it has emitted 1 MiB; check it before emitting";
                Err(Error::failed(format!("{cause}; {advice}")).at_line(number))
            }
            Err(cause) => {
                emitter.discard();
                emitter.out.reject(number, cause, line);
                Ok(())
            }
        }
    }
}

impl<K: Datum, V: Datum> Map for ClosureMapper<K, V> {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        let mut emitter = Emitter {
            mapping: &self.mapping,
            file: &String::from_utf8_lossy(&self.name),
            held: PendingOutput { start: out.bytes.len(), ..PendingOutput::default() },
            out,
            overflowed: false,
            failure: None,
            key: K::default(),
            arena: Bump::new(),
        };
        let mut number = chunk.first_line();
        let mapped = catch_panic(|| {
            self.reading.for_each_row(chunk, |row| {
                emitter.out.input_records += 1;
                match row {
                    Ok(row) => {
                        number = row.number;
                        self.map_line(number, row.line(), &mut emitter)
                    }
                    Err(bad) => {
                        emitter.out.reject(bad.number, bad.cause, bad.text);
                        Ok(())
                    }
                }
            })
        });
        mapped.unwrap_or_else(|panic| {
            Err(Error::failed(format!("the mapper panicked: {panic}")).at_line(number))
        })
    }
}
