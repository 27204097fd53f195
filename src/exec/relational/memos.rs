//! What a stage notes about a large group as it goes through it, so that the next change need not read all of it.
//!
//! A memo leaves the stage among its rows, and is stored as a record of its last side. So it is committed with those
//! rows, and taken back by its weight like them. The memos that a change finds describe the state before it.
//!
//! ```text
//! stage  key  side  label  body  →  weight
//! ```

use bumpalo::Bump;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::changes;
use super::layout::StoredSide;
use super::operator::RowVisitor;
use super::records::{KeyGroup, Records};
use super::weights::{self, Weights};
use crate::plan::MapOutput;
use crate::plan::relational::fault;
use crate::shuffle::Merge;
use crate::value::RecordDraft;
use crate::value::key::{self, Order};
use crate::{Error, Result};

#[derive(PartialEq, Eq)]
pub(super) struct Memo {
    /// A group's memos are sorted by this, and no two have the same.
    pub label: Vec<u8>,
    pub body: Vec<u8>,
}

impl Memo {
    pub fn new(label: Vec<u8>, body: &impl Serialize) -> Self {
        Self { label, body: postcard::to_allocvec(body).expect("a memo can be encoded") }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        postcard::from_bytes(&self.body)
            .map_err(|_| Error::failed("a stage's memo is unreadable; reset the job"))
    }
}

pub(super) struct Memos<'a> {
    side: &'a StoredSide,
    /// Opened when it is first needed.
    stored: Option<Merge>,
    arena: Bump,
}

impl<'a> Memos<'a> {
    pub fn new(side: &'a StoredSide) -> Self {
        Self { side, stored: None, arena: Bump::new() }
    }

    /// The group's next stored memo whose label is not before `label`. It passes that one, and never goes back.
    pub fn next(&mut self, group: KeyGroup, records: &Records, label: &[u8]) -> Result<Option<Memo>> {
        let mut sought = self.start(group);
        let start = sought.clone();
        key::put_text(&mut sought, label, Order::Ascending);
        let stored = match &mut self.stored {
            Some(stored) => stored,
            none => none.insert(records.open(self.side, &sought)?),
        };
        changes::reach(stored, &sought)?;
        while let Some(record) = stored.current().filter(|record| record.key.starts_with(&start)) {
            let record = record.key.to_vec();
            if changes::take_weight(stored, &record)? > 0 {
                self.arena.reset();
                let mut rest = &record[start.len()..];
                let mut take = || key::take_text(&mut rest, Order::Ascending, &self.arena).to_vec();
                return Ok(Some(Memo { label: take(), body: take() }));
            }
        }
        Ok(None)
    }

    /// Has a memo stored, or taken back, as the weights say.
    pub fn give(&self, group: KeyGroup, memo: &Memo, weights: Weights, visit: RowVisitor) -> Result<()> {
        let mut row = [&fault::MEMO[..], &self.start(group)].concat();
        key::put_text(&mut row, &memo.label, Order::Ascending);
        key::put_text(&mut row, &memo.body, Order::Ascending);
        visit(&row, weights)
    }

    fn start(&self, group: KeyGroup) -> Vec<u8> {
        [group.prefix, self.side.tag.as_slice()].concat()
    }
}

/// Makes the record of a memo that its stage has given.
pub(super) fn store(key: &[u8], weight: i64, out: &mut MapOutput) -> Result<()> {
    let draft = RecordDraft::begin(&mut out.bytes);
    out.bytes.extend_from_slice(key);
    let value_len = weights::put(&mut out.bytes, weight);
    draft.end(&mut out.bytes, value_len);
    out.wrote(1)
}
