//! Sorted keys with their weights, whether or not their records have any.

use std::cmp::Ordering;

use super::cell::pad;
use crate::Result;
use crate::shuffle::Merge;
use crate::value::{Previous, SLACK, record};

/// So many records are passed more quickly than the index is asked.
const PASSED_WITHOUT_SEEKING: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    /// The key, and at least [`SLACK`] more bytes.
    pub padded: &'a [u8],
    pub len: usize,
    pub weight: i64,
}

impl<'a> Entry<'a> {
    #[inline(always)]
    pub fn key(self) -> &'a [u8] {
        &self.padded[..self.len]
    }
}

pub(crate) trait Entries {
    fn entry(&self) -> Option<Entry<'_>>;

    /// Passes the current entry, of which there must be one.
    fn pass(&mut self) -> Result<()>;

    /// Passes every entry that starts with `prefix`, as the current one does, by the index.
    fn leap(&mut self, prefix: &[u8]) -> Result<()>;

    /// The current entry, if it starts as `previous` did.
    #[inline(always)]
    fn entry_in(&self, previous: &Previous) -> Option<Entry<'_>> {
        self.entry().filter(|entry| previous.starts(entry.padded))
    }

    /// Passes what is left of a group, whose name has `len` bytes.
    #[inline]
    fn pass_group(&mut self, group: &Previous, len: usize) -> Result<()> {
        for _ in 0..PASSED_WITHOUT_SEEKING {
            if self.entry_in(group).is_none() {
                return Ok(());
            }
            self.pass()?;
        }
        let name = self.entry_in(group).map(|entry| entry.padded[..len].to_vec());
        name.map_or(Ok(()), |name| self.leap(&name))
    }
}

/// Unsigned records, each of which weighs 1.
impl Entries for Merge {
    #[inline(always)]
    fn entry(&self) -> Option<Entry<'_>> {
        self.current().map(|record| Entry { padded: self.padded_key(), len: record.key.len(), weight: 1 })
    }

    #[inline(always)]
    fn pass(&mut self) -> Result<()> {
        self.advance()
    }

    fn leap(&mut self, prefix: &[u8]) -> Result<()> {
        self.seek_past(prefix)
    }
}

/// Each key once, with the weights of its records added up, and none whose weights cancel.
pub(crate) struct Netted<'m> {
    records: &'m mut Merge,
    /// Padded.
    key: Vec<u8>,
    /// Zero at the end.
    weight: i64,
}

impl<'m> Netted<'m> {
    pub fn new(records: &'m mut Merge) -> Result<Self> {
        let mut netted = Self { records, key: Vec::new(), weight: 0 };
        netted.pass().map(|()| netted)
    }

    /// Passes every entry before `key`.
    fn seek(&mut self, key: &[u8]) -> Result<()> {
        if self.entry().is_none_or(|entry| entry.key() >= key) {
            return Ok(());
        }
        self.records.seek(key)?;
        self.pass()
    }

    #[inline]
    fn key_in(&self, prefix: &[u8]) -> Option<&[u8]> {
        self.entry().map(Entry::key).filter(|key| key.starts_with(prefix))
    }
}

impl Entries for Netted<'_> {
    #[inline(always)]
    fn entry(&self) -> Option<Entry<'_>> {
        (self.weight != 0).then(|| Entry {
            padded: &self.key,
            len: self.key.len() - SLACK,
            weight: self.weight,
        })
    }

    #[inline]
    fn pass(&mut self) -> Result<()> {
        self.weight = 0;
        while self.weight == 0
            && let Some(first) = self.records.current()
        {
            let len = first.key.len();
            self.key.clear();
            record::append(&mut self.key, self.records.padded_key(), len);
            pad(&mut self.key);
            while let Some(record) = self.records.current().filter(|record| *record.key == self.key[..len]) {
                self.weight += record.value.first_chunk().map_or(1, |weight| i64::from_le_bytes(*weight));
                self.records.advance()?;
            }
        }
        Ok(())
    }

    fn leap(&mut self, prefix: &[u8]) -> Result<()> {
        self.records.seek_past(prefix)?;
        self.pass()
    }
}

/// The entries of two states side by side.
pub(super) struct Compared<'m>([Netted<'m>; 2]);

impl<'m> Compared<'m> {
    pub fn new([before, after]: &'m mut [Merge; 2]) -> Result<Self> {
        Ok(Self([Netted::new(before)?, Netted::new(after)?]))
    }

    /// Goes on to the keys that start with `prefix`, and tells whether each state has any.
    pub fn seek(&mut self, prefix: &[u8]) -> Result<[bool; 2]> {
        self.0.iter_mut().try_for_each(|state| state.seek(prefix))?;
        Ok(self.0.each_ref().map(|state| state.key_in(prefix).is_some()))
    }

    /// Visits and passes the next keys that start with `prefix`, each with its weight in both states.
    pub fn for_each(
        &mut self,
        prefix: &[u8],
        mut visit: impl FnMut(Entry, [i64; 2]) -> Result<()>,
    ) -> Result<()> {
        loop {
            let order = match self.0.each_ref().map(|state| state.key_in(prefix)) {
                [None, None] => return Ok(()),
                [Some(before), Some(after)] => before.cmp(after),
                [Some(_), None] => Ordering::Less,
                [None, Some(_)] => Ordering::Greater,
            };
            let has_it = [order.is_le(), order.is_ge()];
            let entry = self.0[usize::from(has_it[1])].entry().expect("it has the key");
            visit(entry, [0, 1].map(|state| if has_it[state] { self.0[state].weight } else { 0 }))?;
            self.0.iter_mut().zip(has_it).filter(|it| it.1).try_for_each(|(state, _)| state.pass())?;
        }
    }
}
