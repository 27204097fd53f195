//! `GROUP BY` and `DISTINCT`: one row for each key, from partial results.

use super::grouped::read_faults;
use super::layout::{StageLayout, StoredSide};
use super::memos::{Memo, Memos};
use super::message;
use super::operator::{Incremental, RowVisitor};
use super::records::{Age, KeyGroup, Need, Records};
use super::weights::Weights;
use crate::Result;
use crate::exec::aggregate::{self, Aggregates, Stretch};
use crate::plan::relational::fault;

pub(super) struct Aggregator<'a> {
    side: &'a StoredSide,
    aggregates: &'a Aggregates,
    layout: &'a StageLayout,
    reader: aggregate::Group<'a>,
    /// One for each stretch of a long list.
    memos: Option<Memos<'a>>,
    /// The group's row before the change, and after it.
    rows: [Vec<u8>; 2],
}

impl<'a> Aggregator<'a> {
    pub fn new(side: &'a StoredSide, memos: Option<Memos<'a>>, layout: &'a StageLayout) -> Self {
        let aggregates = side.aggregates.as_ref().expect("an aggregate's side has a grouping");
        let reader = aggregate::Group::new(aggregates);
        Self { side, aggregates, layout, reader, memos, rows: Default::default() }
    }

    /// Tells the reader of the group's stretches, and which of them have changed.
    #[inline]
    fn recall(&mut self, group: KeyGroup, records: &mut Records) -> Result<()> {
        let (Some(memos), stretches) = (&mut self.memos, &mut self.reader.stretches) else { return Ok(()) };
        stretches.stored.clear();
        stretches.made = Some(Vec::new());
        while records.has_past()
            && let Some(memo) = memos.next(group, records, &[])?
        {
            let mut stretch = Stretch { summary: memo.read()?, end: memo.label, is_stale: false };
            let start = stretches.stored.last().map_or(&[][..], |before| &before.end).max(stretch.tag());
            stretch.is_stale = records.next_change(start)?.is_some_and(|change| *change < *stretch.end);
            stretches.stored.push(stretch);
        }
        Ok(())
    }

    /// Puts the stretches that the reader has made in the place of the stale ones, which still hold for the old rows.
    #[inline]
    fn note(&mut self, group: KeyGroup, visit: RowVisitor) -> Result<()> {
        let (Some(memos), stretches) = (&self.memos, &mut self.reader.stretches) else { return Ok(()) };
        let mut give = |stretch: &Stretch, change| {
            memos.give(
                group,
                &Memo::new(stretch.end.clone(), &stretch.summary),
                Weights::of_change(change),
                visit,
            )
        };
        for stretch in stretches.stored.iter_mut().filter(|stretch| stretch.is_stale) {
            stretch.is_stale = false;
            give(stretch, -1)?;
        }
        stretches.made.take().iter().flatten().try_for_each(|stretch| give(stretch, 1))
    }

    /// Reads the side's records into the row of this age, and tells whether there is one.
    #[inline(always)]
    fn read(&mut self, group: KeyGroup, records: &mut Records, age: Age) -> Result<bool> {
        let (mut is_sure, mut faults) = (false, Vec::new());
        if let Some((records, key_len)) = records.first(age)? {
            is_sure = self.reader.read(records, key_len)?;
            if self.side.can_fail {
                faults = read_faults(records, self.reader.key())?;
            }
        }
        let fault = |number| faults.iter().find(|it| it.0 == number).map(|it| &it.1[..]);
        let row = &mut self.rows[age as usize];
        row.clear();
        if !is_sure {
            match fault(0) {
                _ if self.layout.key.is_empty() => {}
                None => return Ok(false),
                doubt => fault::put_doubt(row, doubt),
            }
            self.reader.read_none();
        }
        let start = row.len();
        if faults.is_empty() && self.reader.put_results(row).is_ok() {
            return Ok(true);
        }
        row.truncate(start);
        for (place, aggregate) in self.aggregates.iter().enumerate() {
            if let Some(message) = fault(1 + place) {
                fault::put(row, message);
            } else if let Err(cause) = self.reader.put_result(place, row) {
                let key = message::of_key(&self.layout.key_names, &self.layout.key, group.key);
                fault::put(row, &fault::message(&aggregate.spelling, &cause, &key));
            }
        }
        Ok(true)
    }
}

impl Incremental for Aggregator<'_> {
    fn rows(&mut self, group: KeyGroup, records: &mut Records, need: Need, visit: RowVisitor) -> Result<()> {
        let is_changed = group.changed & self.side.bit() != 0;
        if !is_changed && need == Need::Changes {
            return Ok(());
        }
        records.turn_to(group, self.side);
        self.recall(group, records)?;
        let is_there = self.read(group, records, Age::New)?;
        self.note(group, visit)?;
        let mut weights = Weights { old: 0, new: is_there.into() };
        match records.has_past() {
            false => {}
            true if !is_changed => weights.old = weights.new,
            true if !self.read(group, records, Age::Old)? => {}
            true if is_there && self.rows[0] == self.rows[1] => weights.old = 1,
            true => visit(&self.rows[Age::Old as usize], Weights { old: 1, new: 0 })?,
        }
        if is_there { visit(&self.rows[Age::New as usize], weights) } else { Ok(()) }
    }
}
