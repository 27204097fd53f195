//! Takes one row through its steps.

use bumpalo::Bump;
use memchr::memmem;

use super::subject::{Columns, Subject};
use super::{message, weights};
use crate::Result;
use crate::format::Padded;
use crate::plan::expr::TOO_MUCH_TEXT;
use crate::plan::relational::fault::Message;
use crate::plan::relational::{Step, Steps};
use crate::value::Value;

/// Visits what comes out, each with how many times it does.
#[inline]
pub(super) fn run<'a>(
    steps: &'a Steps,
    columns: Columns<'a>,
    doubt: Option<&'a Message>,
    arena: &'a Bump,
    visit: &mut impl FnMut(&Subject, i64) -> Result<()>,
) -> Result<()> {
    let made = arena.alloc_slice_fill_copy(steps.made, Value::Null);
    go_on(
        &steps.steps,
        Subject { made, doubt, ..Subject::new(columns, steps.reads.len(), arena) },
        0,
        1,
        visit,
    )
}

/// A row that a failed step might drop or multiply goes on once, in doubt.
fn go_on<'a>(
    steps: &'a [Step],
    mut subject: Subject<'a>,
    mut filled: usize,
    mut times: i64,
    visit: &mut impl FnMut(&Subject, i64) -> Result<()>,
) -> Result<()> {
    for (place, step) in steps.iter().enumerate() {
        match step {
            Step::Filter(condition) => match subject.holds(condition) {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(message) => subject.doubt = subject.doubt.or(Some(message)),
            },
            Step::Compute(scalar) => {
                match subject.eval(scalar) {
                    // The rest of such a row is too large to be carried on.
                    Err(message) if memmem::find(message, TOO_MUCH_TEXT.as_bytes()).is_some() => {
                        return Err(message::error(message));
                    }
                    value => subject.make(filled, value),
                }
                filled += 1;
            }
            Step::Require(scalar) => _ = subject.eval(scalar).map_err(message::error)?,
            Step::Repeat(slot) => match subject.sound_value(*slot) {
                Ok(Value::Int(count @ 1..)) => {
                    times = times.checked_mul(count).ok_or_else(weights::too_many)?
                }
                Ok(_) => return Ok(()),
                Err(message) => subject.doubt = subject.doubt.or(Some(message)),
            },
            Step::Unnest(list, splitter) => {
                let checked = |text| splitter.check(text).map_err(|cause| subject.blame(list, &cause));
                let message = match subject.eval(list) {
                    Err(message) => message,
                    Ok(Value::Text(text)) if let Err(message) = checked(text) => message,
                    Ok(Value::Text(text)) => {
                        let mut arena = Bump::new();
                        return splitter.cut(Padded::bare(text), subject.arena, |item| {
                            arena.reset();
                            let made = arena.alloc_slice_copy(&*subject.made);
                            made[filled] = item.map_or(Value::Null, |item| Value::Text(item.bytes()));
                            let Subject { columns, width, faults, doubt, .. } = subject;
                            let subject = Subject { columns, width, made, faults, doubt, arena: &arena };
                            go_on(&steps[place + 1..], subject, filled + 1, times, visit)
                        });
                    }
                    Ok(_) => return Ok(()),
                };
                subject.doubt = subject.doubt.or(Some(message));
                subject.make(filled, Err(message));
                filled += 1;
            }
        }
    }
    visit(&subject, times)
}
