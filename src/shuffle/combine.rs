//! Combines sorted records. Those of different owners stay apart, so that each can be dropped alone.

use super::{Combiner, Framer, Keys};
use crate::Result;
use crate::value::{Previous, SLACK, record};

/// Adds one list of little-endian `u64`s to another.
#[inline(always)]
pub(super) fn add(totals: &mut [u8], values: &[u8]) {
    for (total, value) in totals.as_chunks_mut().0.iter_mut().zip(values.as_chunks().0) {
        *total = (u64::from_le_bytes(*total) + u64::from_le_bytes(*value)).to_le_bytes();
    }
}

/// What one owner has contributed to the current key or group.
#[derive(Clone, Default)]
struct Share {
    records: u64,
    total: Vec<u8>,
}

pub(super) struct Combining<'a> {
    program: &'a dyn Keys,
    combiner: Combiner,
    framer: Framer<'a>,
    /// The current key or, under a limit, group.
    current: Previous,
    /// Where keys have totals: the current one's first record, and the length of that key.
    first: Vec<u8>,
    key_len: usize,
    /// That record's owner, until another comes. Most keys have just one, which then needs no share.
    alone: Option<usize>,
    shares: Vec<Share>,
    /// The owners whose shares are in use.
    sharing: Vec<usize>,
}

impl<'a> Combining<'a> {
    pub fn new(program: &'a dyn Keys, framer: Framer<'a>) -> Self {
        let shares = vec![Share::default(); framer.owners.len()];
        let (current, first, key_len, alone, sharing) = Default::default();
        Self {
            program,
            combiner: program.combiner(),
            framer,
            current,
            first,
            key_len,
            alone,
            shares,
            sharing,
        }
    }

    /// `padded` starts with the key and the value.
    #[inline(always)]
    pub fn push(&mut self, padded: &[u8], key_len: usize, value_len: usize, owner: usize) -> Result<()> {
        match self.combiner {
            Combiner::None | Combiner::Rewrite(_) => self.framer.push(padded, key_len, value_len, owner),
            Combiner::Distinct if self.shares.len() == 1 => {
                if self.current.starts(padded) {
                    return Ok(());
                }
                self.current.set(padded, key_len);
                self.framer.push(padded, key_len, value_len, owner)
            }
            Combiner::Distinct | Combiner::Limit(_) => self.keep_first(padded, key_len, value_len, owner),
            _ if self.current.starts(padded) => {
                self.add_up(&padded[key_len..][..value_len], owner);
                Ok(())
            }
            _ => self.begin(padded, key_len, value_len, owner),
        }
    }

    #[inline]
    fn keep_first(&mut self, padded: &[u8], key_len: usize, value_len: usize, owner: usize) -> Result<()> {
        let limit = if let Combiner::Limit(limit) = self.combiner { Some(limit) } else { None };
        if !self.current.starts(padded) {
            self.sharing.drain(..).for_each(|owner| self.shares[owner].records = 0);
            self.current.set(padded, limit.map_or(key_len, |_| self.program.group_len(&padded[..key_len])));
        }
        match self.count(owner) <= limit.unwrap_or(1)
            || limit.is_some() && self.program.outlasts_limit(&padded[..key_len])
        {
            true => self.framer.push(padded, key_len, value_len, owner),
            false => Ok(()),
        }
    }

    /// Tells how many records the owner now has.
    #[inline(always)]
    fn count(&mut self, owner: usize) -> u64 {
        let records = &mut self.shares[owner].records;
        *records += 1;
        if *records == 1 {
            self.sharing.push(owner);
        }
        *records
    }

    #[inline(always)]
    fn begin(&mut self, padded: &[u8], key_len: usize, value_len: usize, owner: usize) -> Result<()> {
        self.close()?;
        self.current.set(padded, key_len);
        self.first.clear();
        record::append(&mut self.first, padded, key_len + value_len);
        self.first.extend_from_slice(&[0; SLACK]);
        (self.key_len, self.alone) = (key_len, Some(owner));
        Ok(())
    }

    /// Takes another value of the current key.
    #[inline]
    fn add_up(&mut self, value: &[u8], owner: usize) {
        if let Some(first_owner) = self.alone.take() {
            self.count(first_owner);
            let value_len = self.first.len() - SLACK - self.key_len;
            record::append(&mut self.shares[first_owner].total, &self.first[self.key_len..], value_len);
        }
        let is_first = self.count(owner) == 1;
        let total = &mut self.shares[owner].total;
        match &self.combiner {
            _ if is_first => record::append_bare(total, value),
            Combiner::Fold(fold) | Combiner::Signed(fold) => {
                fold.fold(&self.first[..self.key_len], total, value)
            }
            _ => add(total, value),
        }
    }

    /// Ends the current key, writing its totals.
    #[inline(always)]
    fn close(&mut self) -> Result<()> {
        if let Some(owner) = self.alone.take() {
            return self.write(owner);
        }
        while let Some(owner) = self.sharing.pop() {
            let share = &mut self.shares[owner];
            self.first.truncate(self.key_len);
            record::append_bare(&mut self.first, &share.total);
            self.first.extend_from_slice(&[0; SLACK]);
            share.total.clear();
            share.records = 0;
            self.write(owner)?;
        }
        Ok(())
    }

    /// Writes the record in `first`, unless its value has cancelled.
    #[inline(always)]
    fn write(&mut self, owner: usize) -> Result<()> {
        let value = &self.first[self.key_len..self.first.len() - SLACK];
        if matches!(self.combiner, Combiner::Signed(_)) && value.iter().all(|&byte| byte == 0) {
            return Ok(());
        }
        self.framer.push(&self.first, self.key_len, value.len(), owner)
    }

    pub fn finish(mut self) -> Result<Vec<super::Owner>> {
        if let Combiner::Sum | Combiner::Fold(_) | Combiner::Signed(_) = self.combiner {
            self.close()?;
        }
        self.framer.finish()
    }
}
