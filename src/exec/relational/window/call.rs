//! One window function, going through a partition.

use bumpalo::Bump;

use super::cursor::{Current, Cursor, Partition};
use super::frame::Edges;
use super::sliding::Sliding;
use crate::exec::aggregate::Aggregates;
use crate::plan::relational::{Bound, Frame, WindowCall, WindowFunction};
use crate::value::Value;
use crate::value::key::{self, Order};
use crate::{Error, Result};

pub(super) struct Call<'a> {
    plan: &'a WindowCall,
    edges: Edges,
    /// For a value from another row.
    cursor: Cursor,
    sliding: Option<Sliding<'a>>,
    /// How many sets of peers have begun.
    ranks: i64,
    arena: Bump,
}

impl<'a> Call<'a> {
    pub fn new(plan: &'a WindowCall, aggregates: &'a Option<Aggregates>, memory: usize) -> Self {
        use WindowFunction::{CumeDist, DenseRank, PercentRank, Rank};
        let frame = match plan.function {
            Rank | DenseRank | PercentRank => Frame { start: Bound::Peers, end: Bound::Unbounded },
            CumeDist => Frame { start: Bound::Unbounded, end: Bound::Peers },
            _ => plan.frame,
        };
        let sliding = aggregates.as_ref().map(|aggregates| Sliding::new(aggregates, &plan.arguments, memory));
        Self {
            plan,
            edges: Edges::new(frame),
            cursor: Cursor::default(),
            sliding,
            ranks: 0,
            arena: Bump::new(),
        }
    }

    pub fn begin(&mut self, partition: Partition) -> Result<()> {
        self.ranks = 0;
        self.edges.begin(partition)?;
        self.cursor.rewind(partition)?;
        self.sliding.iter_mut().try_for_each(|sliding| sliding.begin(partition))
    }

    /// Appends the current row's result.
    pub fn put<'r>(&mut self, partition: Partition, current: &Current<'r>, out: &mut Vec<u8>) -> Result<()>
    where
        'a: 'r,
    {
        let (plan, position, len) = (self.plan, current.position, partition.len());
        let frame = self.edges.find(partition, current)?;
        let argument = |index: usize, absent| match plan.arguments.get(index) {
            Some(argument) => current.subject.eval(argument).map_err(Error::failed),
            None => Ok(absent),
        };
        let result = match plan.function {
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
                    return Err(Error::failed(format!("ntile needs 1 or more tiles, not {tiles}")));
                }
                _ => Value::Null,
            },
            WindowFunction::Lag | WindowFunction::Lead => match argument(1, Value::Int(1))? {
                Value::Int(distance) => {
                    let is_lag = matches!(plan.function, WindowFunction::Lag);
                    let other =
                        position.saturating_add(if is_lag { distance.saturating_neg() } else { distance });
                    if (0..len).contains(&other) {
                        return self.put_value_at(partition, other, out);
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
                    return self.put_value_at(partition, other, out);
                }
                Value::Null
            }
            WindowFunction::Aggregate(_) => {
                return self.sliding.as_mut().expect("an aggregate slides").put(partition, frame, out);
            }
        };
        key::put(out, result, Order::Ascending);
        Ok(())
    }

    /// Appends the first argument, as another row has it.
    fn put_value_at(&mut self, partition: Partition, position: i64, out: &mut Vec<u8>) -> Result<()> {
        self.arena.reset();
        let (row, _) = self.cursor.at(partition, position)?;
        let value =
            partition.subject(row, &self.arena).eval(&self.plan.arguments[0]).map_err(Error::failed)?;
        key::put(out, value, Order::Ascending);
        Ok(())
    }
}

/// The first tiles have one row more than the others.
fn tile(position: i64, len: i64, tiles: i64) -> i64 {
    let (size, larger) = (len / tiles, len % tiles);
    match position - larger * (size + 1) {
        ..0 => position / (size + 1) + 1,
        rest => larger + rest / size + 1,
    }
}
