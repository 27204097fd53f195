//! Random rows, and random expressions over them that mean the same to mrstream and to SQLite.
//!
//! Decimals are small multiples of a quarter, on which SQLite's floating point is exact. Letters with a case are
//! ASCII, the only ones whose case SQLite changes. A field is written `@name`, for the caller to qualify.

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Int,
    Decimal,
    Date,
}
use Kind::*;

pub const DECLARATION: &str = r#"["tag", "n int", "price decimal", "words", "date date"]"#;

/// In the order in which they break ties.
pub const FIELDS: [(&str, Kind); 6] =
    [("tag", Text), ("n", Int), ("price", Decimal), ("words", Text), ("date", Date), ("file", Text)];

const TEXTS: [&str; 8] = ["a", "A", "ab", "a b", "b", "b%", "日本", "a日"];
const DATES: [&str; 4] = ["1999-12-31", "2000-01-01", "2000-02-29", "2024-10-05"];

/// The values of the declared fields. The first is never empty, since a line of separators alone is skipped.
pub fn row(random: &mut Rng) -> [String; 5] {
    let mut row = [Text, Int, Decimal, Text, Date].map(|kind| value(kind, random));
    row[1..].iter_mut().filter(|_| random.u8(..7) == 0).for_each(String::clear);
    row
}

fn value(kind: Kind, random: &mut Rng) -> String {
    match kind {
        Text => random.choice(TEXTS).unwrap().into(),
        Int => random.choice([-300, -2, -1, 0, 1, 2, 3, 10, 256]).unwrap().to_string(),
        Decimal => format!("{:.2}", f64::from(random.i8(-9..=12)) / 4.0),
        Date => random.choice(DATES).unwrap().into(),
    }
}

pub fn kind(random: &mut Rng) -> Kind {
    random.choice([Text, Text, Int, Int, Decimal, Date]).unwrap()
}

/// In a form, `T`, `I`, `D` and `A` in braces stand for an expression of text, int, decimal or date, and `X` for
/// one of the form's own kind. The same in lower case is a literal, and `{C}` is a condition.
const ANY_KIND: [&str; 4] = [
    "coalesce({X}, {x})",
    "nullif({X}, {x})",
    "CASE WHEN {C} THEN {X} ELSE {x} END",
    "CASE {I} WHEN {i} THEN {X} WHEN {I} THEN {x} END",
];
const TEXT_FORMS: [&str; 10] = [
    "lower({T})",
    "upper({T})",
    "trim({T} || ' ')",
    "trim({T}, {t})",
    "({T} || {I} || {A})",
    "substr({T}, {i})",
    "substr({T}, {I}, {i})",
    "replace({T}, {t}, {T})",
    "CAST({I} AS TEXT)",
    "({t} || {T})",
];
const INT_FORMS: [&str; 8] = [
    "({I} + {I} * {i})",
    "({i} - {I} - {I})",
    "({I} % 3)",
    "(- {I})",
    "abs({I})",
    "length({T})",
    "CAST(round({D}) AS INT)",
    "CAST({C} AS INT)",
];
const DECIMAL_FORMS: [&str; 6] =
    ["({D} + {I})", "({D} - {D})", "({D} * {d})", "({I} / 4.0)", "abs({D})", "round({D})"];
const CONDITIONS: [&str; 12] = [
    "({X} = {X})",
    "({X} <> {x})",
    "({X} < {X})",
    "({X} >= {x})",
    "({I} <= {D})",
    "({I} > {i})",
    "({X} IS NULL)",
    "({X} IS NOT NULL)",
    "({X} IN ({x}, {x}, {X}))",
    "({X} NOT BETWEEN {x} AND {X})",
    "({T} LIKE '%a_' OR {T} LIKE {t})",
    "({T} NOT LIKE '%!%' ESCAPE '!')",
];
const CONNECTIVES: [&str; 3] = ["({C} OR {C} AND {C})", "(NOT {C} OR {C})", "({C} AND {C})"];

/// An expression that reads at least one field.
pub fn expression(kind: Kind, depth: u8, random: &mut Rng) -> String {
    if depth == 0 || random.u8(..3) == 0 {
        let fields: Vec<_> = FIELDS.iter().filter(|field| field.1 == kind).collect();
        return format!("@{}", random.choice(fields).unwrap().0);
    }
    let own: &[&str] = match kind {
        Text => &TEXT_FORMS,
        Int => &INT_FORMS,
        Decimal => &DECIMAL_FORMS,
        Date => &[],
    };
    fill(random.choice([own, &ANY_KIND].concat()).unwrap(), kind, depth - 1, random)
}

pub fn condition(depth: u8, random: &mut Rng) -> String {
    let forms: &[&str] = if depth > 0 && random.bool() { &CONNECTIVES } else { &CONDITIONS };
    fill(random.choice(forms).unwrap(), kind(random), depth.saturating_sub(1), random)
}

pub fn literal(kind: Kind, random: &mut Rng) -> String {
    let value = value(kind, random);
    if matches!(kind, Text | Date) { format!("'{value}'") } else { value }
}

fn fill(form: &str, own: Kind, depth: u8, random: &mut Rng) -> String {
    let pieces = form.split(['{', '}']).enumerate().map(|(at, piece)| {
        let kind = match &*piece.to_uppercase() {
            _ if at % 2 == 0 => return piece.into(),
            "C" => return condition(depth, random),
            "T" => Text,
            "I" => Int,
            "D" => Decimal,
            "A" => Date,
            _ => own,
        };
        if piece == piece.to_lowercase() { literal(kind, random) } else { expression(kind, depth, random) }
    });
    pieces.collect()
}
