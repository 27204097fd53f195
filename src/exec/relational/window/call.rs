//! One window function, going through a partition.

use std::ops::Range;

use bumpalo::Bump;

use super::cursor::{Current, Partition, Walker};
use super::frame::Edges;
use super::sliding::Sliding;
use crate::Result;
use crate::exec::aggregate::Aggregates;
use crate::exec::relational::held::SpillRoom;
use crate::plan::relational::fault::{self, Message};
use crate::plan::relational::{Bound, Frame, WindowCall, WindowFunction};
use crate::value::Value;
use crate::value::key::{self, Order};

pub(super) struct RunningCall<'a> {
    plan: &'a WindowCall,
    edges: Edges,
    /// For a value from another row.
    cursor: Walker,
    sliding: Option<Sliding<'a>>,
    /// How many sets of peers have begun.
    ranks: i64,
    arena: Bump,
}

impl<'a> RunningCall<'a> {
    pub fn new(plan: &'a WindowCall, aggregates: &'a Option<Aggregates>, room: SpillRoom<'a>) -> Self {
        use WindowFunction::{CumeDist, DenseRank, PercentRank, Rank};
        let frame = match plan.function {
            Rank | DenseRank | PercentRank => Frame { start: Bound::Peers, end: Bound::Unbounded },
            CumeDist => Frame { start: Bound::Unbounded, end: Bound::Peers },
            _ => plan.frame,
        };
        let sliding = aggregates.as_ref().map(|aggregates| Sliding::new(aggregates, &plan.arguments, room));
        Self {
            plan,
            edges: Edges::new(frame),
            cursor: Walker::default(),
            sliding,
            ranks: 0,
            arena: Bump::new(),
        }
    }

    pub fn begin(&mut self) {
        self.ranks = 0;
        self.edges.begin();
        self.cursor.rewind();
        self.sliding.iter_mut().for_each(Sliding::begin);
    }

    /// Appends the current row's result.
    pub fn put<'r>(&mut self, partition: Partition, current: &Current<'r>, out: &mut Vec<u8>) -> Result<()>
    where
        'a: 'r,
    {
        let bounds = [self.plan.frame.start, self.plan.frame.end].into_iter();
        let mut slots =
            bounds.filter_map(|bound| if let Bound::Value(slot) = bound { Some(slot) } else { None });
        let found = match slots.find_map(|slot| current.subject.fault_at(slot)) {
            Some(message) => Err(message),
            None => {
                let frame = self.edges.find(partition, current)?;
                match &mut self.sliding {
                    Some(sliding) => return sliding.put(partition, frame, out),
                    None => self.find(partition, current, frame),
                }
            }
        };
        self.arena.reset();
        let result = match found {
            Ok(CallResult::Value(value)) => Ok(value),
            Ok(CallResult::At(position)) => {
                let (row, _) = self.cursor.at(partition, position)?;
                partition.subject(row, &self.arena).eval(&self.plan.arguments[0])
            }
            Err(message) => Err(message),
        };
        match result {
            Ok(value) => key::put(out, value, Order::Ascending),
            Err(message) => fault::put(out, message),
        }
        Ok(())
    }

    fn find<'r>(
        &mut self,
        partition: Partition,
        current: &Current<'r>,
        frame: Range<i64>,
    ) -> Result<CallResult<'r>, &'r Message>
    where
        'a: 'r,
    {
        let (plan, position, len) = (self.plan, current.position, partition.len());
        let argument = |index: usize, absent| {
            plan.arguments.get(index).map_or(Ok(absent), |it| current.subject.eval(it))
        };
        Ok(CallResult::Value(match plan.function {
            WindowFunction::RowNumber => Value::Int(position + 1),
            WindowFunction::Rank => Value::Int(frame.start + 1),
            WindowFunction::DenseRank => {
                self.ranks += i64::from(frame.start == position);
                Value::Int(self.ranks)
            }
            WindowFunction::PercentRank => Value::Float(frame.start as f64 / (len - 1).max(1) as f64),
            WindowFunction::CumeDist => Value::Float(frame.end as f64 / len as f64),
            WindowFunction::Ntile => match argument(0, Value::Null)? {
                Value::Int(tiles @ 1..) => Value::Int(tile(position, len, tiles)),
                Value::Int(tiles) => {
                    let cause = format!("it needs 1 or more tiles, not {tiles}");
                    return Err(current.subject.arena.alloc_slice_copy(&fault::message(
                        "ntile",
                        &cause,
                        &partition.name(),
                    )));
                }
                _ => Value::Null,
            },
            WindowFunction::Lag | WindowFunction::Lead => match argument(1, Value::Int(1))? {
                Value::Int(distance) => {
                    let is_lag = matches!(plan.function, WindowFunction::Lag);
                    let other =
                        position.saturating_add(if is_lag { distance.saturating_neg() } else { distance });
                    if (0..len).contains(&other) {
                        return Ok(CallResult::At(other));
                    }
                    argument(2, Value::Null)?
                }
                _ => Value::Null,
            },
            WindowFunction::FirstValue | WindowFunction::LastValue | WindowFunction::NthValue => {
                let other = match (&plan.function, argument(1, Value::Int(1))?) {
                    (WindowFunction::LastValue, _) => frame.end - 1,
                    (_, Value::Int(nth @ 1..)) => frame.start.saturating_add(nth - 1),
                    _ => frame.end,
                };
                if frame.contains(&other) {
                    return Ok(CallResult::At(other));
                }
                Value::Null
            }
            WindowFunction::Aggregate(_) => unreachable!("an aggregate slides"),
        }))
    }
}

enum CallResult<'r> {
    Value(Value<'r>),
    /// The first argument, as the row at this position has it.
    At(i64),
}

/// The first tiles have one row more than the others.
fn tile(position: i64, len: i64, tiles: i64) -> i64 {
    let (size, larger) = (len / tiles, len % tiles);
    match position - larger * (size + 1) {
        ..0 => position / (size + 1) + 1,
        rest => larger + rest / size + 1,
    }
}
