//! Prints a record in one pass over its bytes, for jobs that emit its columns in their stored order.

use super::cell::{self, Stops};
use super::digits;
use crate::plan::ReduceOutput;
use crate::plan::keyed::{Number, Operand, Projection, Side, Stored};
use crate::value::key::{self, Order};
use crate::value::{Short, Type};

pub(super) struct OnePass {
    /// Where the first column starts.
    start: usize,
    /// Each with the byte that follows it.
    steps: Box<[(PrintStep, u8)]>,
}

#[derive(Clone, Copy)]
enum PrintStep {
    Text(Stops),
    Int(Order),
    RowNumber,
}

impl OnePass {
    /// `None` if the rows need more than that.
    pub fn new(projection: &Projection, out: &ReduceOutput) -> Option<Self> {
        let format = cell::quick_format(projection, out.encoder).filter(|_| !out.counting)?;
        let separator = format.only_byte()?;
        if projection.having.is_some()
            || projection.limit.is_some()
            || projection.ties.is_some()
            || format.may_quote_ints()
        {
            return None;
        }
        let (mut columns, mut steps) = (projection.columns[Side::This].iter().enumerate(), Vec::new());
        for emit in &projection.emit {
            let step = match emit.operand {
                Operand::Number(Number::Row) => PrintStep::RowNumber,
                Operand::Column(Side::This, index) => match *columns.next().filter(|it| it.0 == index)?.1 {
                    Stored { kind: Type::Int, order } => PrintStep::Int(order),
                    stored => PrintStep::Text(Stops::new(
                        stored,
                        cell::may_be_quoted(emit, format).then_some(format),
                    )?),
                },
                _ => return None,
            };
            steps.push((step, separator));
        }
        steps.last_mut()?.1 = b'\n';
        Some(Self { start: projection.grouping.start, steps: steps.into() })
    }

    /// Gives up on a long row, or one with NULL or with text that needs decoding or quotes.
    #[inline(always)]
    pub fn print(&self, padded: &[u8], row_number: u64, line: &mut Short) -> Option<()> {
        let mut rest = padded.get(self.start..)?;
        for (step, after) in &self.steps {
            match *step {
                PrintStep::Text(stops) => {
                    let len = stops.plain_len(rest)?;
                    line.copy(rest, len - 1)?;
                    rest = rest.get(len..)?;
                }
                PrintStep::Int(_) if *rest.first()? == key::NULL => return None,
                PrintStep::Int(order) => digits::put_int(line, key::take_int(&mut rest, order))?,
                PrintStep::RowNumber => digits::put(line, row_number)?,
            }
            line.push(*after)?;
        }
        Some(())
    }
}
