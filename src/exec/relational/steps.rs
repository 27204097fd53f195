//! Takes one row through its steps.

use bumpalo::Bump;

use super::subject::{Columns, Subject};
use super::weights::TOO_MANY;
use crate::Error;
use crate::format::Padded;
use crate::plan::relational::{Step, Steps};
use crate::value::Value;

/// Why a row did not get through.
pub(super) enum Halt {
    /// One of its values cannot be computed.
    Fault(String),
    Failed(Error),
}

impl From<String> for Halt {
    fn from(cause: String) -> Self {
        Self::Fault(cause)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Visits what comes out, each with how many times it does.
#[inline]
pub(super) fn run<'a>(
    steps: &'a Steps,
    columns: Columns<'a>,
    arena: &'a Bump,
    visit: &mut impl FnMut(&Subject, i64) -> Result<(), Halt>,
) -> Result<(), Halt> {
    let made = arena.alloc_slice_fill_copy(steps.made, Value::Null);
    go_on(&steps.steps, Subject { columns, width: steps.reads.len(), made, arena }, 0, 1, visit)
}

fn go_on<'a>(
    steps: &'a [Step],
    subject: Subject<'a>,
    mut filled: usize,
    mut times: i64,
    visit: &mut impl FnMut(&Subject, i64) -> Result<(), Halt>,
) -> Result<(), Halt> {
    for (place, step) in steps.iter().enumerate() {
        match step {
            Step::Filter(condition) if subject.holds(condition)? => {}
            Step::Filter(_) => return Ok(()),
            Step::Compute(scalar) => {
                subject.made[filled] = subject.eval(scalar)?;
                filled += 1;
            }
            Step::Repeat(slot) => {
                let Value::Int(count @ 1..) = subject.value(*slot) else { return Ok(()) };
                times = times.checked_mul(count).ok_or_else(|| TOO_MANY.to_owned())?;
            }
            Step::Unnest(text, cutter) => {
                let Value::Text(text) = subject.eval(text)? else { return Ok(()) };
                cutter.check(text)?;
                let (mut arena, Subject { columns, width, .. }) = (Bump::new(), &subject);
                return cutter.cut(Padded::bare(text), subject.arena, |item| {
                    arena.reset();
                    let made = arena.alloc_slice_copy(&*subject.made);
                    made[filled] = item.map_or(Value::Null, |item| Value::Text(item.bytes()));
                    let subject = Subject { columns: *columns, width: *width, made, arena: &arena };
                    go_on(&steps[place + 1..], subject, filled + 1, times, visit)
                });
            }
        }
    }
    visit(&subject, times)
}
