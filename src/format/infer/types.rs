//! Gives each column the narrowest type that all of its sampled values have, and finds how they are written.

use super::proposal::Proposal;
use super::table::{Column, Manner, Spelt, Table};
use crate::format::notation::{Notation, PLAIN};
use crate::format::reading::Field;
use crate::value::{Type, Value};

/// Whether the decimal mark is a comma, and the mark between thousands. The plainer comes first.
const NUMBER_STYLES: [(bool, Option<char>); 7] = [
    (false, None),
    (true, None),
    (false, Some(',')),
    (true, Some('.')),
    (false, Some('\'')),
    (false, Some(' ')),
    (true, Some(' ')),
];
const DAYS: [&str; 10] = [
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%m.%d.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%b %d, %Y",
    "%d/%b/%Y",
];
const TIMES: [&str; 5] = [" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ":%H:%M:%S %z"];
/// What databases write for NULL, and nobody for anything else.
const SURE_NULLS: [&str; 2] = ["\\N", "NULL"];

pub(super) fn fields(table: &Table, proposal: &mut Proposal) -> Vec<Field> {
    let notation = number_style(table, &mut proposal.notes);
    (proposal.keys.decimal_comma, proposal.keys.thousands) = (notation.decimal_comma, notation.thousands);
    let mut kinds: Vec<_> = table.columns.iter().map(|column| kind(column, &notation)).collect();
    let (has_dates, has_times) = (kinds.contains(&Type::Date), kinds.contains(&Type::Timestamp));
    for (column, kind) in table.columns.iter().zip(&mut kinds) {
        if *kind == Type::Text {
            *kind = patterned_kind(column, (has_dates, has_times), proposal).unwrap_or(Type::Text);
        }
        let is_null = |it: &&Spelt| match *kind {
            Type::Text => it.manner == Manner::Bare && SURE_NULLS.contains(&&*it.text),
            kind => Notation::suggests_null(&it.text) && PLAIN.value(it.text.as_bytes(), kind).is_none(),
        };
        for null in column.values.iter().filter(is_null) {
            proposal.keys.null.extend((!proposal.keys.null.contains(&null.text)).then(|| null.text.clone()));
        }
    }
    for (column, _) in table.columns.iter().zip(&kinds).filter(|(_, kind)| **kind == Type::Text) {
        let is_lost = |it: &&Spelt| proposal.keys.null.contains(&it.text) && !SURE_NULLS.contains(&&*it.text);
        if let Some(Spelt { text, .. }) =
            column.values.iter().filter(|it| it.manner == Manner::Bare).find(is_lost)
        {
            let (name, cure) =
                (&column.name, "take it out of `null`, and declare the other fields that have it as text");
            proposal
                .notes
                .push(format!("{text} is read as NULL in {name} too; if it is a value there, {cure}"));
        }
    }
    table.columns.iter().zip(kinds).map(|(column, kind)| table.field(column, kind)).collect()
}

/// For values that no key may be set for.
pub(super) fn plain_kind(column: &Column) -> Type {
    if given(column).count() < column.values.len() { Type::Text } else { kind(column, &PLAIN) }
}

/// Whether a column has a type that `text`, above it, has not.
pub(super) fn stands_out(text: &str, column: &Column) -> bool {
    let values = [Spelt::quoted(text.as_bytes())].into_iter().chain(column.values.iter().cloned()).collect();
    let with_text = Column { values, name: String::new(), files: 0 };
    let is_typed = |it| styles().any(|style| kind(it, &style) != Type::Text) || !patterns(it).is_empty();
    is_typed(column) && !is_typed(&with_text)
}

/// The fields of files that declare them: each of a type that holds all its values, and optional if a file lacks it.
/// One that a file declares as optional has only NULLs there, which any type holds.
pub(super) fn union<'a>(files: impl Iterator<Item = &'a [Field]>) -> Vec<Field> {
    let (mut table, mut kinds) = (Table::default(), std::collections::HashMap::new());
    for fields in files {
        table.add_file(fields.iter().map(|it| Column {
            name: it.name.clone(),
            values: Vec::new(),
            files: 0,
        }));
        for field in fields.iter().filter(|field| !field.optional) {
            let known = kinds.entry(field.name.to_lowercase()).or_insert(field.kind);
            *known = match (*known, field.kind) {
                (one, other) if one == other => one,
                (Type::Int, Type::Decimal) | (Type::Decimal, Type::Int) => Type::Decimal,
                (Type::Int | Type::Decimal | Type::Float, Type::Int | Type::Decimal | Type::Float) => {
                    Type::Float
                }
                (Type::Date | Type::Timestamp, Type::Date | Type::Timestamp) => Type::Timestamp,
                _ => Type::Text,
            };
        }
    }
    let kind = |column: &Column| kinds.get(&column.name.to_lowercase()).copied().unwrap_or(Type::Text);
    table.columns.iter().map(|column| table.field(column, kind(column))).collect()
}

/// The values that do not look like a missing one.
fn given(column: &Column) -> impl Iterator<Item = &Spelt> + Clone {
    column
        .values
        .iter()
        .filter(|value| !Notation::suggests_null(&value.text) && !value.text.trim().is_empty())
}

fn kind(column: &Column, notation: &Notation) -> Type {
    let has_nan = column.values.iter().any(|value| value.text == "NaN");
    let kinds = [Type::Bool, Type::Int, Type::Decimal, Type::Float, Type::Date, Type::Timestamp];
    let mut kinds = kinds.into_iter().filter(|kind| !has_nan || !matches!(kind, Type::Int | Type::Decimal));
    let fitting = kinds.find(|&kind| given(column).all(|value| read(value, kind, notation).is_some()));
    fitting.filter(|_| given(column).next().is_some()).unwrap_or(Type::Text)
}

/// Stricter than a field of the type is, so that a code such as `007` or `+47` stays as it is written.
fn read(value: &Spelt, kind: Type, notation: &Notation) -> Option<Value<'static>> {
    let (text, notation) =
        (value.text.trim(), if value.manner == Manner::JsonOther { &PLAIN } else { notation });
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let is_number =
        value.manner != Manner::JsonString && !matches!(digits, [b'+', ..] | [b'0', b'0'..=b'9', ..]);
    let is_whole = || digits.iter().all(u8::is_ascii_digit);
    let is_apt = match kind {
        Type::Bool => is_number && ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text)),
        Type::Int => is_number && !text.contains(if notation.decimal_comma { ',' } else { '.' }),
        Type::Decimal => is_number && !text.contains(['e', 'E']),
        Type::Float => is_number && (!is_whole() || digits.len() < 16),
        _ => !is_whole(),
    };
    is_apt.then(|| notation.value(text.as_bytes(), kind)).flatten()
}

fn styles() -> impl Iterator<Item = Notation> {
    NUMBER_STYLES.into_iter().map(|(decimal_comma, thousands)| Notation {
        decimal_comma,
        thousands,
        ..PLAIN.clone()
    })
}

/// The style in which most columns are numbers, unless another that does as well reads other numbers.
fn number_style(table: &Table, notes: &mut Vec<String>) -> Notation {
    let number = |value, style: &Notation| {
        read(value, Type::Float, style).or_else(|| read(value, Type::Decimal, style))
    };
    let is_numeric = |column, style: &Notation| given(column).all(|value| number(value, style).is_some());
    if table.columns.iter().all(|it| is_numeric(it, &PLAIN) || !styles().any(|style| is_numeric(it, &style)))
    {
        return PLAIN.clone();
    }
    let scored: Vec<_> = styles()
        .map(|style| (table.columns.iter().filter(|it| is_numeric(it, &style)).count(), style))
        .collect();
    let most = scored.iter().map(|(count, _)| *count).max();
    let mut best = scored.iter().filter(|(count, _)| Some(*count) == most).map(|(_, style)| style);
    let first = best.next().expect("there are styles");
    let values = || {
        table
            .columns
            .iter()
            .filter(|it| is_numeric(it, first))
            .flat_map(|it| given(it).map(move |value| (it, value)))
    };
    let Some((column, value)) =
        best.find_map(|other| values().find(|(_, it)| number(it, first) != number(it, other)))
    else {
        // Nothing in such a column itself shows that its points part thousands.
        let differs = |it| number(it, first) != number(it, &PLAIN);
        if let Some((column, value)) = values().find(|(column, it)| differs(it) && is_numeric(column, &PLAIN))
        {
            let (name, text) = (&column.name, &value.text);
            notes.push(format!(
                "{name} has {text}, whose point is taken to part thousands, as other columns have decimal commas; if \
                 it is a fraction, declare {name} as text, and cast it"
            ));
        }
        return first.clone();
    };
    notes.push(format!(
        "{} has {}, which can be read two ways; set thousands or decimal_comma, and declare the numbers as decimal",
        column.name, value.text
    ));
    PLAIN.clone()
}

/// The strftime patterns that read all of a column, each with the type that it gives.
fn patterns(column: &Column) -> Vec<(Type, String)> {
    let times = DAYS.iter().flat_map(|day| TIMES.map(|time| (Type::Timestamp, format!("{day}{time}"))));
    let fits = |(kind, pattern): &(Type, String)| {
        let (date_format, timestamp_format) = (Some(pattern.clone()), Some(pattern.clone()));
        let notation = Notation { date_format, timestamp_format, ..PLAIN.clone() };
        given(column).next().is_some() && given(column).all(|value| read(value, *kind, &notation).is_some())
    };
    DAYS.iter().map(|&day| (Type::Date, day.into())).chain(times).filter(fits).collect()
}

/// An input has one pattern for its dates and one for its timestamps, unless ISO 8601 has taken their place.
fn patterned_kind(
    column: &Column,
    (has_dates, has_times): (bool, bool),
    proposal: &mut Proposal,
) -> Option<Type> {
    let patterns = patterns(column);
    let (name, (kind, pattern)) = (&column.name, patterns.first()?);
    let (set, is_iso) = match kind {
        Type::Date => (&mut proposal.keys.date_format, has_dates),
        _ => (&mut proposal.keys.timestamp_format, has_times),
    };
    if let Some((_, other)) = patterns.get(1) {
        proposal.notes.push(format!(
            "in {name} day and month could be either way round, so it is left as text; declare it as {kind}, with \
             {kind}_format = {pattern:?} or {other:?}"
        ));
    } else if is_iso || set.get_or_insert_with(|| pattern.clone()) != pattern {
        let cure = format!("strptime({name}, '{pattern}') reads it");
        proposal
            .notes
            .push(format!("{name} is written unlike the other {kind}s, so it is left as text; {cure}"));
    } else {
        return Some(*kind);
    }
    None
}
