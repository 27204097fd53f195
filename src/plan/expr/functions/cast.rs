//! Converts values between types.

pub(in crate::plan::expr) mod nested;
mod relaxed;

use std::cell::RefCell;

use bumpalo::Bump;

use super::{interval, number};
use crate::format::plain_value;
use crate::plan::expr::{Evaluated, Fault, quoted};
use crate::value::{Timestamp, Type, Value, float};

pub(crate) fn exists(from: Type, to: Type) -> bool {
    let is_number = |kind| matches!(kind, Type::Int | Type::Decimal | Type::Float | Type::Bool);
    let is_time = |kind| matches!(kind, Type::Date | Type::Timestamp);
    [from, to].contains(&Type::Text)
        || nested::exists(from, to)
        || is_number(from) && is_number(to)
        || is_time(from) && is_time(to)
}

/// The value of this type that `text` spells, read as a field is by default.
pub(crate) fn read(text: &[u8], kind: Type) -> Option<Value<'_>> {
    match kind {
        Type::Text => Some(Value::Text(text)),
        Type::Interval if text.trim_ascii().is_empty() => Some(Value::Null),
        Type::Interval => interval::read(text).map(Value::Interval),
        _ => plain_value(text, kind),
    }
}

/// Reads the usual int in place.
#[inline(always)]
pub(crate) fn cast<'a>(value: Value<'a>, to: Type, or_null: bool, arena: &'a Bump) -> Evaluated<'a> {
    if let (Value::Text(digits), Type::Int) = (value, to)
        && (1..=18).contains(&digits.len())
        && digits.iter().all(u8::is_ascii_digit)
    {
        return Ok(Value::Int(digits.iter().fold(0, |int, digit| int * 10 + i64::from(digit - b'0'))));
    }
    cast_any(value, to, or_null, arena)
}

#[inline(never)]
fn cast_any<'a>(value: Value<'a>, to: Type, or_null: bool, arena: &'a Bump) -> Evaluated<'a> {
    let converted = match to {
        Type::Nested(to) => nested::convert(value, to, or_null, arena),
        _ => convert(value, to, arena),
    };
    converted.or(or_null.then_some(Value::Null)).ok_or_else(|| {
        let text = quoted(printed(value, arena));
        Fault::new(format!("cannot CAST {text} to {to}; TRY_CAST gives NULL instead"))
    })
}

fn convert<'a>(value: Value<'a>, to: Type, arena: &'a Bump) -> Option<Value<'a>> {
    match (value, to) {
        (Value::Null, _) => Some(Value::Null),
        (_, Type::Text) => Some(Value::Text(printed(value, arena))),
        (Value::Text(text), _) if let Some(value) = read(text, to) => Some(value),
        (Value::Text(text), Type::Int) => convert(read(text, Type::Decimal)?, to, arena),
        (Value::Text(text), Type::Date) => convert(read(text, Type::Timestamp)?, to, arena),
        (Value::Text(_), _) => None,
        (Value::Bool(truth), Type::Int) => Some(Value::Int(truth.into())),
        (Value::Bool(truth), _) => convert(Value::Int(truth.into()), to, arena),
        (Value::Int(int), Type::Decimal) => Some(Value::Decimal(int.into())),
        (Value::Int(int), Type::Float) => Some(Value::Float(int as f64)),
        (Value::Int(int), Type::Bool) => Some(Value::Bool(int != 0)),
        (Value::Decimal(decimal), Type::Int) => number::to_int(decimal).map(Value::Int),
        (Value::Decimal(decimal), Type::Float) => Some(Value::Float(float::of_decimal(decimal))),
        (Value::Decimal(decimal), Type::Bool) => Some(Value::Bool(!decimal.is_zero())),
        (Value::Float(float), Type::Int) => number::whole(float.round_ties_even()).map(Value::Int),
        (Value::Float(float), Type::Decimal) => number::from_float(float).map(Value::Decimal),
        (Value::Float(float), Type::Bool) => Some(Value::Bool(float != 0.0)),
        (Value::Date(date), Type::Timestamp) => Timestamp::midnight(date).map(Value::Timestamp),
        (Value::Timestamp(timestamp), Type::Date) => Some(Value::Date(timestamp.civil().date())),
        _ => unreachable!("types are checked"),
    }
}

pub(crate) fn printed<'a>(value: Value<'a>, arena: &'a Bump) -> &'a [u8] {
    thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    if let Value::Text(text) = value {
        return text;
    }
    BUFFER.with_borrow_mut(|buffer| {
        buffer.clear();
        value.print_as_text(buffer);
        &*arena.alloc_slice_copy(buffer)
    })
}

/// Rounds a decimal to `scale` places, and checks that it then has at most `precision` digits.
pub(crate) fn rescale(value: Value, precision: u8, scale: u8, or_null: bool) -> Evaluated<'static> {
    let Value::Decimal(decimal) = value else { return Ok(Value::Null) };
    let rounded = number::round(decimal, scale.into())?;
    match rounded.trunc().mantissa().abs() < 10i128.pow((precision - scale).into()) {
        true => Ok(Value::Decimal(rounded)),
        false if or_null => Ok(Value::Null),
        false => Err(Fault::new(format!(
            "cannot CAST {} to DECIMAL({precision}, {scale}); TRY_CAST gives NULL instead",
            decimal.normalize()
        ))),
    }
}

/// What SQL calls a type, in `typeof` and `DESCRIBE`.
pub(crate) fn sql_name(kind: Type) -> String {
    kind.in_sql(|scalar| match scalar {
        Type::Text => "VARCHAR".into(),
        Type::Int => "BIGINT".into(),
        Type::Float => "DOUBLE".into(),
        _ => scalar.in_cast(),
    })
}
