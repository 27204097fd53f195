//! `range` and `generate_series`, as lists.

use std::cmp::Ordering;

use super::Maker;
use crate::plan::expr::functions::calendar;
use crate::plan::expr::{Evaluated, Fault};
use crate::value::Value;

/// `values` are the start, the end and the step. Each item is one step after the last, so a series of months stays at
/// the 28th once it has passed a February.
pub(crate) fn series<'a>(values: &[Value<'a>], has_end: bool, maker: Maker<'a>) -> Evaluated<'a> {
    let (&[start, end, step], false) = (values, values.contains(&Value::Null)) else {
        return Ok(Value::Null);
    };
    let sign = match step {
        Value::Interval(span) => span.months().signum() + span.micros().signum(),
        Value::Int(step) => step,
        _ => unreachable!("types are checked"),
    };
    let direction = match sign {
        1.. => Ordering::Less,
        ..=-1 => Ordering::Greater,
        _ => return Err(Fault::new("the step of a series must go one way, and cannot be 0")),
    };
    let next = |item: &Value<'a>| match (*item, step) {
        (Value::Int(int), Value::Int(step)) => int.checked_add(step).map(Value::Int),
        (Value::Timestamp(time), Value::Interval(span)) => {
            calendar::after(time, span).ok().map(Value::Timestamp)
        }
        _ => unreachable!("types are checked"),
    };
    let is_within = |item: &Value<'a>| item.compare(end) == Some(direction) || has_end && *item == end;
    let mut list = maker.draft();
    std::iter::successors(Some(start), next)
        .take_while(is_within)
        .try_for_each(|item| list.more().value(item))?;
    list.finish()
}
