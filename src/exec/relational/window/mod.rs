//! Window functions. A partition is held, and gone through as it was and as it is, side by side, so that only the
//! rows whose results differ are given as changes. A row in doubt might have any place, and so leaves its whole partition
//! unknown.

mod call;
mod cursor;
mod frame;
mod sliding;

use std::ops::ControlFlow;

use bumpalo::Bump;

use self::call::RunningCall;
use self::cursor::{Current, Partition, StateAge};
use super::doubts::Doubts;
use super::held::{HeldRows, SpillRoom};
use super::layout::StoredSide;
use super::operator::{Incremental, RowVisitor};
use super::records::{KeyGroup, Need, Records};
use super::weights::Weights;
use crate::Result;
use crate::disk::SpoolReader;
use crate::plan::relational::{self, Encoding};

/// How many readers a call may have, at each of the two times.
const READERS: usize = 5;

pub(super) struct Windower<'a> {
    plan: &'a relational::Window,
    side: &'a StoredSide,
    key_names: &'a [String],
    held: HeldRows,
    reader: SpoolReader,
    /// For the old rows, and the new.
    passes: [Pass<'a>; 2],
    peers: Vec<u8>,
    arena: Bump,
}

struct Pass<'a> {
    calls: Vec<RunningCall<'a>>,
    position: i64,
    /// The latest row, with its results.
    row: Vec<u8>,
}

impl<'a> Windower<'a> {
    pub fn new(
        plan: &'a relational::Window,
        side: &'a StoredSide,
        key_names: &'a [String],
        room: SpillRoom<'a>,
    ) -> Self {
        let count = plan.calls.len().max(1);
        let pass = || {
            let calls = plan.calls.iter().zip(&side.frames);
            let call = |(call, aggregates)| RunningCall::new(call, aggregates, room.share(4 * count));
            Pass { calls: calls.map(call).collect(), position: 0, row: Vec::new() }
        };
        let (held, reader) = (HeldRows::new(room.share(2), 2 * READERS * count), SpoolReader::default());
        Self {
            plan,
            side,
            key_names,
            held,
            reader,
            passes: [pass(), pass()],
            peers: Vec::new(),
            arena: Bump::new(),
        }
    }

    /// Holds the partition, or as much of its front as is of use.
    fn hold(&mut self, records: &mut Records) -> Result<Doubts> {
        let Self { plan, side, held, peers, .. } = self;
        let front = plan.front.map(|sets| i64::try_from(sets).unwrap_or(i64::MAX));
        // How many sets of peers have been met, and the rows of the latest.
        let mut sets = Weights { old: if records.has_past() { 0 } else { i64::MAX }, new: 0 };
        let mut latest = Weights::NONE;
        held.clear();
        records.walk_sure(side, |row, weights| {
            if let Some(front) = front {
                if held.is_empty() || !row.starts_with(peers) {
                    sets += Weights { old: 1, new: 1 }.during(std::mem::take(&mut latest));
                    if sets.old.min(sets.new) >= front {
                        return Ok(ControlFlow::Break(()));
                    }
                    peers.clear();
                    peers.extend_from_slice(
                        &row[..Encoding::measure(&plan.side.columns[..plan.ordered], row)],
                    );
                }
                latest += weights;
            }
            held.push(row, weights).map(ControlFlow::Continue)
        })
    }
}

impl Incremental for Windower<'_> {
    fn rows(&mut self, group: KeyGroup, records: &mut Records, need: Need, visit: RowVisitor) -> Result<()> {
        if need == Need::Changes && group.changed & self.side.bit() == 0 {
            return Ok(());
        }
        records.turn_to(group, self.side);
        let doubts = self.hold(records)?;
        doubts.give_unknown(self.side.plan.columns.len() + self.plan.calls.len(), &mut *visit)?;
        let Self { plan, key_names, held, reader, passes: [old, new], arena, .. } = self;
        let partition = |time| Partition { plan, held, key: group.key, key_names, time };
        old.begin(partition(StateAge::Old));
        new.begin(partition(StateAge::New));
        held.for_each(reader, |row, weights| {
            let weights = weights.without(doubts.times());
            for copy in 0..weights.old.max(weights.new) {
                let (was, is) = (copy < weights.old, copy < weights.new);
                if was {
                    old.next(partition(StateAge::Old), row, arena)?;
                }
                if is {
                    new.next(partition(StateAge::New), row, arena)?;
                }
                let stays = was && is && old.row == new.row;
                if was && !stays {
                    visit(&old.row, Weights { old: 1, new: 0 })?;
                }
                if is && !(stays && need == Need::Changes) {
                    visit(&new.row, Weights { old: stays.into(), new: 1 })?;
                }
            }
            Ok(())
        })
    }
}

impl Pass<'_> {
    fn begin(&mut self, partition: Partition) {
        self.position = 0;
        if partition.len() > 0 {
            self.calls.iter_mut().for_each(RunningCall::begin);
        }
    }

    /// Computes the results of the partition's next row.
    fn next(&mut self, partition: Partition, row: &[u8], arena: &mut Bump) -> Result<()> {
        arena.reset();
        let plan = partition.plan;
        let current = Current {
            subject: partition.subject(row, arena),
            peers: &row[..Encoding::measure(&plan.side.columns[..plan.ordered], row)],
            position: self.position,
        };
        self.position += 1;
        self.row.clear();
        self.row.extend_from_slice(row);
        self.calls.iter_mut().try_for_each(|call| call.put(partition, &current, &mut self.row))
    }
}
