//! Tuples to go through many times, kept on disk if there are many.

use super::weighted::{Entries, Entry};
use crate::Result;
use crate::plan::ReduceOutput;
use crate::storage::Spool;
use crate::value::{Draft, Extent, Previous, SLACK, record};

/// Each is a record whose value is its padding, which starts with its weight.
pub(super) struct Held(Spool);

impl Held {
    /// A reducer may have two, since each may take twice its share.
    pub fn new(out: &ReduceOutput) -> Self {
        Self(Spool::new(out.scratch, out.memory / 4))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, entry: Entry) -> Result<()> {
        self.0.push(
            #[inline(always)]
            |bytes| {
                let draft = Draft::begin(bytes);
                record::append(bytes, entry.padded, entry.len);
                bytes.extend_from_slice(&entry.weight.to_le_bytes());
                bytes.extend_from_slice(&[0; SLACK - size_of::<i64>()]);
                draft.end(bytes, SLACK);
            },
        )
    }

    /// Replaces them by the next entries, for as long as their keys have that `start` and are `wanted`.
    #[inline(always)]
    pub fn refill(
        &mut self,
        entries: &mut impl Entries,
        start: &Previous,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        self.clear();
        while let Some(entry) = entries.entry_in(start)
            && wanted(entry.padded)
        {
            self.push(entry)?;
            entries.pass()?;
        }
        Ok(())
    }

    /// Visits each padded tuple with its weight.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], i64) -> Result<()>) -> Result<()> {
        self.0.replay(
            #[inline(always)]
            |stretch| {
                let mut start = 0;
                while start < stretch.len() {
                    let extent = Extent::at(stretch, start);
                    let weight = stretch[extent.value..].first_chunk().expect("a tuple is padded");
                    visit(&stretch[extent.key..], i64::from_le_bytes(*weight))?;
                    start = extent.end;
                }
                Ok(())
            },
        )
    }
}
