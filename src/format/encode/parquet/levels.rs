//! Takes a column apart into Parquet's leaves. Each entry of a leaf says how much of the way to it is there, and at
//! which list it goes on from the entry before.

use std::sync::Arc;

use bumpalo::Bump;
use parquet::basic::{LogicalType, Repetition};
use parquet::errors::ParquetError;
use parquet::schema::types::{self, TypePtr};

use super::primitive;
use crate::value::{Column, Shape, Type, Value};

pub(super) struct Leaf {
    /// The name and variety of its column, and its own type.
    pub column: Column,
    /// Which part of each nested value leads to it.
    path: Vec<usize>,
}

/// Some rows of a leaf.
#[derive(Default)]
pub(super) struct Entries<'a> {
    /// Those that are not NULL.
    pub values: Vec<Value<'a>>,
    pub definition: Vec<i16>,
    pub repetition: Vec<i16>,
}

/// How far an entry has come.
#[derive(Clone, Copy, Default)]
struct Levels {
    definition: i16,
    repetition: i16,
    /// How many lists it is in.
    lists: i16,
}

/// The schema of a column, in the three-level form for lists.
pub(super) fn field(column: &Column, repetition: Repetition) -> Result<TypePtr, ParquetError> {
    let part =
        |name: &str, kind, repetition| field(&Column { name: name.into(), kind, ..*column }, repetition);
    let group = |name: &str, logical, repetition, fields| {
        let group = types::Type::group_type_builder(name).with_logical_type(logical);
        group.with_repetition(repetition).with_fields(fields).build().map(Arc::new)
    };
    let (logical, fields) = match column.kind.shape() {
        None | Some(Shape::Null) => return primitive(column, repetition),
        Some(Shape::Struct(members)) => {
            let members = members.iter().map(|member| part(&member.name, member.kind, Repetition::OPTIONAL));
            (None, members.collect::<Result<_, _>>()?)
        }
        Some(&Shape::List(item)) => {
            let element = vec![part("element", item, Repetition::OPTIONAL)?];
            (Some(LogicalType::List), vec![group("list", None, Repetition::REPEATED, element)?])
        }
        Some(&Shape::Map { key, value }) => {
            let entry =
                vec![part("key", key, Repetition::REQUIRED)?, part("value", value, Repetition::OPTIONAL)?];
            (Some(LogicalType::Map), vec![group("key_value", None, Repetition::REPEATED, entry)?])
        }
    };
    group(&column.name, logical, repetition, fields)
}

impl Leaf {
    /// In the order of the schema.
    pub fn all(column: &Column) -> Vec<Self> {
        let parts: Vec<Type> = column.kind.shape().into_iter().flat_map(Shape::parts).collect();
        if parts.is_empty() {
            return vec![Self { column: column.clone(), path: Vec::new() }];
        }
        let of_part = |(place, kind): (usize, Type)| {
            let leaves = Self::all(&Column { kind, ..column.clone() }).into_iter();
            leaves.map(move |leaf| Self { path: [&[place], &leaf.path[..]].concat(), ..leaf })
        };
        parts.into_iter().enumerate().flat_map(of_part).collect()
    }

    /// What it has of these rows of its column.
    pub fn entries<'a>(&self, rows: impl Iterator<Item = Value<'a>>, arena: &'a Bump) -> Entries<'a> {
        let mut entries = Entries::default();
        rows.for_each(|value| entries.add(value, &self.path, Levels::default(), arena));
        entries
    }
}

impl<'a> Entries<'a> {
    /// `levels` are those that it has if it is NULL.
    #[inline]
    fn add(&mut self, value: Value<'a>, path: &[usize], levels: Levels, arena: &'a Bump) {
        let present = Levels { definition: levels.definition + 1, ..levels };
        let (nested, place, rest) = match (value, path) {
            (Value::Null, _) => return self.note(levels),
            (Value::Nested(nested), [place, rest @ ..]) => (nested, *place, rest),
            _ => {
                self.values.push(value);
                return self.note(present);
            }
        };
        let (stride, is_key) = match nested.kind().shape() {
            Shape::List(_) => (1, false),
            Shape::Map { .. } => (2, place == 0),
            _ => return self.add(nested.part(place).value(arena), rest, present, arena),
        };
        // A key is never NULL, so it has no level of its own.
        let (definition, lists) = (present.definition + i16::from(!is_key), levels.lists + 1);
        let (mut inner, before) = (Levels { definition, lists, ..levels }, self.definition.len());
        for part in nested.parts().skip(place).step_by(stride) {
            self.add(part.value(arena), rest, inner, arena);
            inner.repetition = lists;
        }
        if self.definition.len() == before {
            self.note(present);
        }
    }

    #[inline]
    fn note(&mut self, levels: Levels) {
        self.definition.push(levels.definition);
        self.repetition.push(levels.repetition);
    }
}
