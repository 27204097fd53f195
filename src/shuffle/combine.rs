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
    /// The current key, where it has totals.
    key: Vec<u8>,
    shares: Vec<Share>,
    /// The owners whose shares are in use.
    sharing: Vec<usize>,
}

impl<'a> Combining<'a> {
    pub fn new(program: &'a dyn Keys, framer: Framer<'a>) -> Self {
        let shares = vec![Share::default(); framer.owners.len()];
        let (current, key, sharing) = Default::default();
        Self { program, combiner: program.combiner(), framer, current, key, shares, sharing }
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
            _ => self.combine(padded, key_len, value_len, owner),
        }
    }

    #[inline]
    fn combine(&mut self, padded: &[u8], key_len: usize, value_len: usize, owner: usize) -> Result<()> {
        let (key, value) = padded[..key_len + value_len].split_at(key_len);
        if !self.current.starts(padded) {
            self.close()?;
            let len =
                if let Combiner::Limit(_) = self.combiner { self.program.group_len(key) } else { key_len };
            self.current.set(padded, len);
            if let Combiner::Sum | Combiner::Fold(_) | Combiner::Signed(_) = self.combiner {
                record::append(&mut self.key, padded, len);
            }
        }
        let share = &mut self.shares[owner];
        share.records += 1;
        if share.records == 1 {
            self.sharing.push(owner);
        }
        match (&self.combiner, share.records) {
            (Combiner::Distinct, 1) => self.framer.push(padded, key_len, value_len, owner)?,
            (Combiner::Limit(limit), n) if n <= *limit => {
                self.framer.push(padded, key_len, value_len, owner)?
            }
            (Combiner::Sum | Combiner::Fold(_) | Combiner::Signed(_), 1) => {
                record::append(&mut share.total, &padded[key_len..], value_len)
            }
            (Combiner::Sum, _) => add(&mut share.total, value),
            (Combiner::Fold(fold) | Combiner::Signed(fold), _) => fold.fold(key, &mut share.total, value),
            _ => {}
        }
        Ok(())
    }

    /// Ends the current key, writing its totals.
    #[inline(always)]
    fn close(&mut self) -> Result<()> {
        let key_len = self.key.len();
        while let Some(owner) = self.sharing.pop() {
            let share = &mut self.shares[owner];
            share.records = 0;
            if matches!(self.combiner, Combiner::Signed(_)) && share.total.iter().all(|&byte| byte == 0) {
                share.total.clear();
            } else if let Combiner::Sum | Combiner::Fold(_) | Combiner::Signed(_) = self.combiner {
                self.key.truncate(key_len);
                self.key.extend_from_slice(&share.total);
                self.key.extend_from_slice(&[0; SLACK]);
                self.framer.push(&self.key, key_len, share.total.len(), owner)?;
                share.total.clear();
            }
        }
        self.key.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<super::Owner>> {
        self.close()?;
        self.framer.finish()
    }
}
