//! Converts values between types.

use std::cell::RefCell;

use bumpalo::Bump;

use super::syntax::Literal;
use super::{Fault, Outcome, excerpt, number};
use crate::format::plain_value;
use crate::value::{Type, Value};

pub(super) fn exists(from: Type, to: Type) -> bool {
    use Type::*;
    matches!(
        (from, to),
        (_, Text) | (Text, Int | Decimal | Date) | (Int | Decimal, Int | Decimal) | (Bool, Int)
    )
}

/// Reads the usual int in place.
#[inline(always)]
pub(super) fn cast<'a>(value: Value<'a>, to: Type, or_null: bool, arena: &'a Bump) -> Outcome<'a> {
    if let (Value::Text(digits), Type::Int) = (value, to)
        && (1..=18).contains(&digits.len())
        && digits.iter().all(u8::is_ascii_digit)
    {
        return Ok(Value::Int(digits.iter().fold(0, |int, digit| int * 10 + i64::from(digit - b'0'))));
    }
    cast_any(value, to, or_null, arena)
}

#[inline(never)]
fn cast_any<'a>(value: Value<'a>, to: Type, or_null: bool, arena: &'a Bump) -> Outcome<'a> {
    convert(value, to, arena).or(or_null.then_some(Value::Null)).ok_or_else(|| {
        let text = excerpt(&String::from_utf8_lossy(printed(value, arena)));
        Fault::new(format!("cannot CAST {text:?} to {to}; TRY_CAST gives NULL instead"))
    })
}

fn convert<'a>(value: Value<'a>, to: Type, arena: &'a Bump) -> Option<Value<'a>> {
    match (value, to) {
        (Value::Null, _) => Some(Value::Null),
        (_, Type::Text) => Some(Value::Text(printed(value, arena))),
        (Value::Text(text), Type::Int) => {
            plain_value(text, to).or_else(|| convert(plain_value(text, Type::Decimal)?, to, arena))
        }
        (Value::Text(text), _) => plain_value(text, to),
        (Value::Decimal(decimal), Type::Int) => number::to_int(decimal).map(Value::Int),
        (Value::Bool(truth), Type::Int) => Some(Value::Int(truth.into())),
        (Value::Int(int), Type::Decimal) => Some(Value::Decimal(int.into())),
        _ => unreachable!("types are checked"),
    }
}

fn printed<'a>(value: Value<'a>, arena: &'a Bump) -> &'a [u8] {
    thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    if let Value::Text(text) = value {
        return text;
    }
    BUFFER.with_borrow_mut(|buffer| {
        buffer.clear();
        value.print(buffer);
        &*arena.alloc_slice_copy(buffer)
    })
}

pub(super) fn date_literal(text: &str) -> Result<Literal, String> {
    match plain_value(text.as_bytes(), Type::Date) {
        Some(Value::Date(date)) => Ok(Literal::Date(date)),
        _ => Err(format!("'{}' is not a date; write one as '2015-01-02'", excerpt(text))),
    }
}
