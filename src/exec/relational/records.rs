//! A stage's records, read one side of one group at a time.

use std::ops::ControlFlow;

use super::changes::{self, Changes};
use super::weights::{self, Weights};
use crate::Result;
use crate::shuffle::Merge;

/// How much of a group's rows is asked for. More may be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// Those that came or went.
    Changes,
    /// Those, and enough others to show whether there was any row before, and is any now.
    Witness,
    All,
}

/// The rows of one key.
#[derive(Clone, Copy)]
pub(super) struct Group<'a> {
    /// What its records start with: the stage's number, and the key.
    pub prefix: &'a [u8],
    pub key: &'a [u8],
    /// A bit for each side that has changes.
    pub changed: u64,
}

pub(super) struct Records<'a> {
    pub new: &'a mut Merge,
    /// `None` in a first run, where all rows are new.
    pub past: Option<Past>,
    /// What the records of the side being read start with.
    pub start: Vec<u8>,
    key: Vec<u8>,
}

pub(super) struct Past {
    /// Has records only in stages with aggregates. A row's old weight follows from its change.
    pub old: Merge,
    pub changes: Changes,
}

impl<'a> Records<'a> {
    pub fn new(new: &'a mut Merge, past: Option<Past>) -> Self {
        Self { new, past, start: Vec::new(), key: Vec::new() }
    }

    /// Chooses the side to read next. It comes after all those read before.
    #[inline]
    pub fn turn_to(&mut self, group: Group, tag: Option<u8>) {
        self.start.clear();
        self.start.extend_from_slice(group.prefix);
        self.start.extend(tag);
    }

    /// Visits the side's rows in order, each once.
    #[inline]
    pub fn walk(
        &mut self,
        need: Need,
        mut visit: impl FnMut(&[u8], Weights) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let Self { new, past, start, key } = self;
        let Some(Past { changes, .. }) = past else {
            changes::reach(new, start)?;
            while let Some(record) = new.current().filter(|record| record.key.starts_with(start)) {
                key.clear();
                key.extend_from_slice(record.key);
                let first = weights::read(record.value);
                new.advance()?;
                let weights = Weights { old: 0, new: first.wrapping_add(changes::take_weight(new, key)?) };
                if weights.new != 0 && (visit(&key[start.len()..], weights)?.is_break() || need != Need::All)
                {
                    break;
                }
            }
            return Ok(());
        };
        changes.reach(start)?;
        let (mut reads_all, mut seen) = (need != Need::Changes, Weights::NONE);
        if reads_all {
            changes::reach(new, start)?;
        }
        loop {
            let stored = new.current().filter(|_| reads_all).map(|record| record.key);
            let next = stored.into_iter().chain(changes.key()).min();
            let Some(next) = next.filter(|next| next.starts_with(start)) else { return Ok(()) };
            key.clear();
            key.extend_from_slice(next);
            let change = changes.take(key)?;
            let weights = match reads_all {
                true => changes::take_weight(new, key).map(|new| Weights { old: new - change, new })?,
                false => Weights::of_change(change),
            };
            if weights != Weights::NONE && visit(&key[start.len()..], weights)?.is_break() {
                return Ok(());
            }
            seen += weights;
            reads_all &= need == Need::All || seen.old == 0 || seen.new == 0;
        }
    }
}
