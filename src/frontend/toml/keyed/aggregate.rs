//! Plans the calls of aggregate functions, and the records that they need.

use super::column::{Column, Term};
use super::names::Names;
use super::recipe::{Call, Payload, Recipe};
use crate::exec::reduce::{Aggregates, Function, Stored};
use crate::plan::expr::{Reference, Syntax};
use crate::value::Type;
use crate::value::key::Order;

pub(super) fn is_function(name: &str) -> bool {
    matches!(name, "count" | "sum" | "avg" | "min" | "max" | "string_agg")
}

/// A call, and whether it has `DISTINCT`.
pub(super) struct Aggregate {
    pub call: Call,
    distinct: bool,
}

impl Aggregate {
    /// `syntax` must be a call that [`is_function`].
    pub fn new(syntax: &Syntax, names: &Names, order: &[Column]) -> Result<Self, String> {
        let Some(Reference::Call { name, distinct, star, arguments, .. }) = syntax.reference() else {
            return Err(format!("`{syntax}` is not an aggregate"));
        };
        let (argument, separator) = match (name, arguments) {
            ("count", []) if star && !distinct => (Column::tag(1), None),
            ("string_agg", [value, separator]) if separator.string().is_some() => {
                (Column::of(names, value)?, separator.string())
            }
            ("string_agg", _) => return Err("expected string_agg(EXPR, 'SEP')".into()),
            (_, [value]) => (Column::of(names, value)?, None),
            ("count", _) => return Err("expected count(*), count(EXPR) or count(DISTINCT EXPR)".into()),
            _ => return Err(format!("expected {name}(EXPR)")),
        };
        let kind = argument.stored.kind;
        let function = match name {
            "count" if distinct => Function::CountDistinct,
            "count" => Function::Count,
            "min" => Function::First(Stored { kind, order: Order::Ascending }),
            "max" => Function::First(Stored { kind, order: Order::Descending }),
            "string_agg" => {
                let sorted_by = order.iter().filter(|_| !distinct).map(|column| column.stored).collect();
                Function::Concatenate { sorted_by, kind, separator: separator.unwrap_or_default().into() }
            }
            _ if distinct => {
                return Err(format!(
                    "{name} takes no DISTINCT; have it read a job with reduce = \"distinct\""
                ));
            }
            _ if !matches!(kind, Type::Int | Type::Decimal) => {
                let cure = "declare the field as int or decimal, or use CAST";
                return Err(format!("{name} needs a number, but `{}` is {kind}; {cure}", argument.spelling));
            }
            "sum" => Function::Sum(kind),
            _ => Function::Average(kind),
        };
        Ok(Self { call: Call { spelling: syntax.to_string(), function, argument }, distinct })
    }
}

/// The records that [`Aggregates`] expects.
pub(super) fn recipes(all: &[Aggregate], key: &[Column], order: &[Column], tag: Option<i64>) -> Vec<Recipe> {
    let tagged = |tag: Option<i64>| key.iter().cloned().chain(tag.map(Column::tag));
    let states: Vec<_> =
        all.iter().map(|it| it.call.clone()).filter(|it| !it.function.has_records()).collect();
    let value = match &*states {
        [] => Payload::Nothing,
        [Call { argument: Column { term: Term::Tag(_), .. }, .. }] => Payload::One,
        _ => Payload::States(states),
    };
    let mut recipes = vec![Recipe { value, ..Recipe::new(tagged(tag).collect()) }];
    for (index, Aggregate { call, distinct }) in all.iter().enumerate() {
        if call.function.has_records() {
            let (order, value) = if *distinct { (&[][..], Payload::Nothing) } else { (order, Payload::One) };
            let argument = Column { is_required: true, ..call.argument.clone() };
            let columns = tagged(Some(Aggregates::tag(index))).chain(order.iter().cloned()).chain([argument]);
            recipes.push(Recipe { title: Some(call.spelling.clone()), columns: columns.collect(), value });
        }
    }
    recipes
}
