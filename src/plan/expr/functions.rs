//! The table of functions and arithmetic operators that give NULL when any argument is NULL.

use jiff::Span;
use jiff::civil::Date;

use super::text::{self, Room};
use super::{Fault, Outcome, excerpt, number};
use crate::suggest;
use crate::value::{Type, Value};

pub(super) const MAX_PARAMETERS: usize = 3;

/// One function for one list of argument types.
pub(super) struct Function {
    name: &'static str,
    pub parameters: &'static [Type],
    pub result: Type,
    pub apply: for<'a> fn(&[Value<'a>], Room<'a>) -> Outcome<'a>,
}

/// Writes each row's types once, for both the type checker and the unpacking of values.
macro_rules! functions {
    ($($name:literal ($($argument:ident: $kind:ident),* $(; $room:ident)?) -> $result:ident = $body:expr;)*) => {
        &[$(Function {
            name: $name,
            parameters: &[$(Type::$kind),*],
            result: Type::$result,
            apply: |values, _room| {
                let &[$(Value::$kind($argument)),*] = values else { unreachable!("types are checked") };
                $(let $room = _room;)?
                Ok(Value::$result($body))
            },
        }),*]
    };
}

/// The first row that fits is used, so ints come before the decimals that they can stand in for.
static FUNCTIONS: &[Function] = functions! {
    "+"(a: Int, b: Int) -> Int = number::int(a.checked_add(b))?;
    "-"(a: Int, b: Int) -> Int = number::int(a.checked_sub(b))?;
    "*"(a: Int, b: Int) -> Int = number::int(a.checked_mul(b))?;
    "%"(a: Int, b: Int) -> Int = a.wrapping_rem(number::divisor(b)?);
    "-"(a: Int) -> Int = number::int(a.checked_neg())?;
    "abs"(a: Int) -> Int = number::int(a.checked_abs())?;
    "round"(a: Int) -> Int = a;
    "round"(a: Int, places: Int) -> Int = number::int(number::to_int(number::round(a.into(), places)?))?;

    "+"(a: Decimal, b: Decimal) -> Decimal = number::add(a, b)?;
    "-"(a: Decimal, b: Decimal) -> Decimal = number::add(a, -b)?;
    "*"(a: Decimal, b: Decimal) -> Decimal = number::multiply(a, b)?;
    "/"(a: Decimal, b: Decimal) -> Decimal = number::divide(a, b)?;
    "%"(a: Decimal, b: Decimal) -> Decimal = number::remainder(a, b)?;
    "-"(a: Decimal) -> Decimal = number::add(0.into(), -a)?;
    "abs"(a: Decimal) -> Decimal = a.abs();
    "round"(a: Decimal) -> Decimal = number::round(a, 0)?;
    "round"(a: Decimal, places: Int) -> Decimal = number::round(a, places)?;

    "+"(date: Date, days: Int) -> Date = days_after(date, days)?;
    "-"(date: Date, days: Int) -> Date = days_after(date, days.saturating_neg())?;
    "-"(a: Date, b: Date) -> Int = (a - b).get_days().into();
    "year"(date: Date) -> Int = date.year().into();
    "month"(date: Date) -> Int = date.month().into();
    "day"(date: Date) -> Int = date.day().into();

    "lower"(text: Text; room) -> Text = text::recase(text, room, <[u8]>::make_ascii_lowercase, char::to_lowercase)?;
    "upper"(text: Text; room) -> Text = text::recase(text, room, <[u8]>::make_ascii_uppercase, char::to_uppercase)?;
    "trim"(text: Text) -> Text = text::trim_space(text);
    "trim"(text: Text, unwanted: Text) -> Text = text::trim(text, unwanted);
    "length"(text: Text) -> Int = text::length(text) as i64;
    "substr"(text: Text, start: Int) -> Text = text::substr(text, start, i64::MAX);
    "substr"(text: Text, start: Int, count: Int) -> Text = text::substr(text, start, count);
    "split_part"(text: Text, separator: Text, n: Int) -> Text = text::split_part(text, separator, n);
    "replace"(text: Text, from: Text, to: Text; room) -> Text = text::replace(text, from, to, room)?;
};

/// Functions that the compiler builds itself, and how they are called.
const SPECIAL: [(&str, &str); 4] = [
    ("coalesce", "coalesce(a, b, ...)"),
    ("nullif", "nullif(a, b)"),
    ("regexp_matches", "regexp_matches(text, pattern)"),
    ("regexp_extract", "regexp_extract(text, pattern) or regexp_extract(text, pattern, group)"),
];

/// Functions that only some scopes give a value.
const SCOPED: [&str; 11] =
    ["count", "sum", "min", "max", "avg", "string_agg", "row_number", "rank", "dense_rank", "words", "split"];

/// What other SQL engines call our functions.
const ELSEWHERE: [(&str, &str); 6] = [
    ("substring", "substr"),
    ("len", "length"),
    ("ifnull", "coalesce"),
    ("nvl", "coalesce"),
    ("concat", "||"),
    ("group_concat", "string_agg"),
];

pub(super) fn named(name: &str) -> impl Iterator<Item = &'static Function> {
    FUNCTIONS.iter().filter(move |function| function.name == name)
}

pub(super) fn check_name(name: &str) -> Result<(), String> {
    let names = FUNCTIONS.iter().map(|function| function.name).filter(|name| name.len() > 1);
    let names = names.chain(SPECIAL.map(|(name, _)| name));
    if names.clone().any(|known| known == name) {
        return Ok(());
    }
    if SCOPED.contains(&name) {
        return Err(format!("{name}() cannot be used here"));
    }
    let name = excerpt(name);
    let ours = ELSEWHERE.iter().find(|(theirs, _)| *theirs == name).map(|(_, ours)| *ours);
    Err(match ours.or_else(|| suggest::nearest(&name, names.chain(SCOPED))) {
        Some(nearest) => format!("unknown function `{name}`; did you mean `{nearest}`?"),
        None => format!("unknown function `{name}`"),
    })
}

/// Every way to call a function.
pub(super) fn usage(name: &str) -> String {
    let rows = named(name).map(|function| {
        format!("{name}({})", function.parameters.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
    });
    let special = SPECIAL.iter().filter(|(special, _)| *special == name).map(|(_, usage)| usage.to_string());
    rows.chain(special).collect::<Vec<_>>().join(" or ")
}

fn days_after(date: Date, days: i64) -> Result<Date, Fault> {
    let later = Span::new().try_days(days).and_then(|span| date.checked_add(span));
    later
        .ok()
        .filter(|date| date.year() >= 0)
        .ok_or_else(|| Fault::new("overflow: a year must be from 0 to 9999"))
}
