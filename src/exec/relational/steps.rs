//! Takes one row through its steps.

use std::cell::Cell;
use std::cmp::Ordering;

use bumpalo::Bump;
use memchr::memmem;

use super::subject::{Columns, Subject};
use super::{message, weights};
use crate::Result;
use crate::format::Padded;
use crate::plan::expr::TOO_MUCH_TEXT;
use crate::plan::relational::fault::Message;
use crate::plan::relational::{Step, Steps};
use crate::plan::unnest::Splitter;
use crate::value::Value;

const SPARE_BYTES: usize = 64 << 10;

thread_local! {
    /// For what is computed from the items of a list. A row has too few to be worth a fresh one.
    static SPARE: Cell<Bump> = Cell::default();
}

/// Visits what comes out, each with how many times it does. Where there are counters, a row that is dropped comes out
/// 0 times.
#[inline]
pub(super) fn run<'a>(
    steps: &'a Steps,
    columns: Columns<'a>,
    doubt: Option<&'a Message>,
    arena: &'a Bump,
    visit: &mut impl FnMut(&Subject, i64) -> Result<()>,
) -> Result<()> {
    let made = arena.alloc_slice_fill_copy(steps.made, Value::Null);
    let subject = Subject {
        made,
        doubt,
        is_strict: steps.is_strict,
        ..Subject::new(columns, steps.reads.len(), arena)
    };
    go_on(steps, Position { step: 0, made: 0, times: 1 }, subject, visit)
}

/// How far a row has come.
#[derive(Clone, Copy)]
struct Position {
    step: usize,
    made: usize,
    times: i64,
}

/// A row that a failed step might drop or multiply goes on once, in doubt. Under strict steps it comes out at once.
#[inline(always)]
fn go_on<'a>(
    steps: &'a Steps,
    mut at: Position,
    mut subject: Subject<'a>,
    visit: &mut impl FnMut(&Subject, i64) -> Result<()>,
) -> Result<()> {
    for step in &steps.steps[at.step..] {
        at.step += 1;
        let message = match step {
            Step::Filter(condition) => match subject.holds(condition) {
                Ok(true) => continue,
                Ok(false) if steps.counters.is_empty() => return Ok(()),
                Ok(false) => {
                    at.times = 0;
                    break;
                }
                Err(message) => message,
            },
            Step::Compute(scalar) => match subject.eval(scalar) {
                Err(message) if steps.is_strict => message,
                // The rest of such a row is too large to be carried on.
                Err(message) if memmem::find(message, TOO_MUCH_TEXT.as_bytes()).is_some() => {
                    return Err(message::error(message));
                }
                value => {
                    subject.make(at.made, value);
                    at.made += 1;
                    continue;
                }
            },
            Step::Require(scalar) => {
                subject.eval(scalar).map_err(message::error)?;
                continue;
            }
            Step::Repeat(slot) => match subject.sound_value(*slot) {
                Ok(Value::Int(count @ 1..)) => {
                    at.times = at.times.checked_mul(count).ok_or_else(weights::too_many)?;
                    continue;
                }
                Ok(_) => return Ok(()),
                Err(message) => message,
            },
            Step::Unnest(list, splitter) => {
                let message = match subject.eval(list) {
                    Err(message) => message,
                    Ok(Value::Text(text)) if let Err(cause) = splitter.check(text) => {
                        subject.blame(list, &cause)
                    }
                    Ok(Value::Null) => return Ok(()),
                    Ok(whole) => return unnest(steps, at, &subject, splitter, whole, list.slot, visit),
                };
                subject.make(at.made, Err(message));
                at.made += 1;
                message
            }
        };
        subject.doubt = subject.doubt.or(Some(message));
        if steps.is_strict {
            break;
        }
    }
    visit(&subject, at.times)
}

/// Goes on once for each item of the `whole`, which may be the value of a `slot`.
#[inline(never)]
fn unnest<'a>(
    steps: &'a Steps,
    at: Position,
    subject: &Subject<'a>,
    splitter: &Splitter,
    whole: Value<'a>,
    slot: Option<usize>,
    visit: &mut impl FnMut(&Subject, i64) -> Result<()>,
) -> Result<()> {
    let (mut arena, plain) =
        (SPARE.take(), slot.and_then(|slot| subject.plain_text(slot)).filter(|_| splitter.is_plain()));
    let mut take = |value: Value<'a>, item: Option<Padded>| {
        arena.reset();
        let made = arena.alloc_slice_fill_with(steps.made, |index| match index.cmp(&at.made) {
            Ordering::Less => subject.made[index],
            Ordering::Equal => value,
            Ordering::Greater => Value::Null,
        });
        let Subject { columns, width, faults, doubt, is_strict, .. } = *subject;
        let item = plain.and(item).map(|item| (width + at.made, item));
        let subject = Subject { columns, width, made, faults, doubt, is_strict, item, arena: &arena };
        go_on(steps, Position { made: at.made + 1, ..at }, subject, visit)
    };
    let take: &mut dyn FnMut(Value<'a>, Option<Padded>) -> Result<()> = &mut take;
    match whole {
        Value::Nested(list) => list.parts().try_for_each(|item| take(item.value(subject.arena), None))?,
        Value::Text(text) => splitter.cut(plain.unwrap_or(Padded::bare(text)), subject.arena, |piece| {
            take(piece.map_or(Value::Null, |piece| Value::Text(piece.bytes())), piece)
        })?,
        _ => unreachable!("types are checked"),
    }
    if arena.allocated_bytes() <= SPARE_BYTES {
        SPARE.set(arena);
    }
    Ok(())
}
