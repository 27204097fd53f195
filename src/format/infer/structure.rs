//! What the JSON values at one place show of their lists and objects. Like tallies, structures add up in any order.

use std::mem::take;

use super::evidence::{Evidence, PLAIN_STYLE};
use super::tallied_file::TalliedFile;
use crate::format::json;
use crate::format::notation::watch::{Blanks, Manner};
use crate::format::reading::ReadingOptions;
use crate::value::nested::{MAX_DEPTH, Member};
use crate::value::{Shape, Type};

/// Objects with more different keys use them as data, and are maps. DuckDB draws the same line.
const MAX_MEMBERS: usize = 200;
/// One file's structures may have so many members together, and so may one column's.
pub(super) const MAX_NODES: usize = 20_000;

#[derive(Clone, Default)]
pub(super) enum Structure {
    /// No value but null.
    #[default]
    Nothing,
    Scalars(Box<Evidence>),
    Lists(Box<Structure>),
    Objects(foldhash::HashMap<Vec<u8>, Keyed>),
    Maps(Box<Structure>),
    /// Values of several of those forms, or too deep or too many. They stay JSON text.
    Mixed,
}

#[derive(Clone)]
pub(super) struct Keyed {
    /// The first file that has the key, and its place there.
    first: (TalliedFile, usize),
    structure: Structure,
}

/// The file that values come from.
pub(super) struct Source<'a> {
    pub file: &'a TalliedFile,
    /// How many more members it may bring.
    pub room: usize,
}

/// The type of a structure, and what a query must watch for if that comes from a sample.
pub(super) struct Verdict {
    pub kind: Type,
    pub blanks: Blanks,
    /// Whether only all of the values can settle it.
    pub is_in_doubt: bool,
}

impl Structure {
    /// Takes a column's valid value. A scalar is only noted, since the column has evidence of its own.
    pub fn see(&mut self, json: &[u8], source: &mut Source) {
        self.see_within(json, source, 0);
    }

    fn see_within(&mut self, json: &[u8], source: &mut Source, depth: usize) {
        if let Self::Nothing = self {
            *self = match json[0] {
                b'n' => return,
                b'[' | b'{' if depth == MAX_DEPTH => Self::Mixed,
                b'[' => Self::Lists(Box::default()),
                b'{' => Self::Objects(Default::default()),
                _ => Self::Scalars(Box::default()),
            };
        }
        let fits = match (&mut *self, json[0]) {
            (Self::Mixed, _) | (_, b'n') => Some(()),
            (Self::Lists(items), b'[') => json::for_each_element(json, |item| {
                items.see_within(item, source, depth + 1);
                Some(())
            }),
            (Self::Objects(_) | Self::Maps(_), b'{') => {
                json::for_each_member(json, |key, value| self.see_member(key, value, source, depth + 1))
            }
            (Self::Scalars(_), b'[' | b'{') => None,
            (Self::Scalars(evidence), _) => {
                match json::string(json) {
                    _ if depth == 0 => {}
                    Some(text) => evidence.see(&text, Manner::JsonString),
                    None => evidence.see(json, Manner::JsonOther),
                }
                Some(())
            }
            _ => None,
        };
        if fits.is_none() {
            *self = Self::Mixed;
        }
    }

    fn see_member(&mut self, key: &[u8], value: &[u8], source: &mut Source, depth: usize) -> Option<()> {
        if let Self::Objects(members) = self
            && !members.contains_key(key)
        {
            source.room = source.room.checked_sub(1)?;
            let first = (source.file.clone(), members.len());
            members.insert(key.into(), Keyed { first, structure: Self::Nothing });
            self.settle_form();
        }
        match self {
            Self::Objects(members) => members.get_mut(key)?.structure.see_within(value, source, depth),
            Self::Maps(values) => values.see_within(value, source, depth),
            _ => {}
        }
        Some(())
    }

    fn settle_form(&mut self) {
        if matches!(self, Self::Objects(members) if members.len() > MAX_MEMBERS) {
            let objects = std::mem::replace(self, Self::Maps(Box::default()));
            self.add(&objects);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.add(other);
        if self.nodes() > MAX_NODES {
            *self = Self::Mixed;
        }
    }

    fn add(&mut self, other: &Self) {
        match (&mut *self, other) {
            (_, Self::Nothing) => {}
            (Self::Nothing, _) => self.clone_from(other),
            (Self::Scalars(own), Self::Scalars(other)) => own.merge(other),
            (Self::Lists(own), Self::Lists(other)) | (Self::Maps(own), Self::Maps(other)) => own.add(other),
            (Self::Maps(values), Self::Objects(members)) => {
                members.values().for_each(|member| values.add(&member.structure))
            }
            (Self::Objects(_), Self::Maps(_)) => {
                let objects = take(self);
                self.clone_from(other);
                self.add(&objects);
            }
            (Self::Objects(own), Self::Objects(members)) => {
                for (key, Keyed { first, structure }) in members {
                    let fresh = || Keyed { first: first.clone(), structure: Self::Nothing };
                    let known = own.entry(key.clone()).or_insert_with(fresh);
                    known.first = first.min(&known.first).clone();
                    known.structure.add(structure);
                }
                self.settle_form();
            }
            _ => *self = Self::Mixed,
        }
    }

    fn nodes(&self) -> usize {
        match self {
            Self::Lists(inner) | Self::Maps(inner) => inner.nodes(),
            Self::Objects(members) => members.values().map(|member| 1 + member.structure.nodes()).sum(),
            _ => 0,
        }
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Lists(_) | Self::Objects(_) | Self::Maps(_))
    }

    /// `keys` have the patterns that the table's dates and timestamps are read by.
    pub fn verdict(&self, keys: &ReadingOptions) -> Verdict {
        let text = |is_blank, is_in_doubt| Verdict {
            kind: Type::Text,
            blanks: Blanks { is_blank, parts: Vec::new() },
            is_in_doubt,
        };
        let mut members = Vec::new();
        let parts = match self {
            Self::Nothing => return text(true, false),
            Self::Mixed => return text(false, false),
            Self::Scalars(evidence) => {
                let kind = match evidence.kind(PLAIN_STYLE) {
                    Type::Date if keys.date_format.is_some() => Type::Text,
                    Type::Timestamp if keys.timestamp_format.is_some() => Type::Text,
                    kind if evidence.nulls.is_empty() => kind,
                    _ => Type::Text,
                };
                return Verdict {
                    kind,
                    ..text(evidence.is_blank(), kind == Type::Text && evidence.is_typed())
                };
            }
            Self::Objects(keyed) if keyed.is_empty() => return text(true, false),
            Self::Objects(keyed) => {
                members.extend(keyed);
                members.sort_by_key(|(key, member)| (&member.first, *key));
                members.iter().map(|(_, member)| member.structure.verdict(keys)).collect()
            }
            Self::Lists(inner) | Self::Maps(inner) => vec![inner.verdict(keys)],
        };
        let member = |((key, _), part): (&(&Vec<u8>, _), &Verdict)| Member {
            name: String::from_utf8_lossy(key).into(),
            kind: part.kind,
        };
        let shape = match self {
            Self::Lists(_) => Shape::List(parts[0].kind),
            Self::Maps(_) => Shape::Map { key: Type::Text, value: parts[0].kind },
            _ => Shape::Struct(members.iter().zip(&parts).map(member).collect()),
        };
        // Keys that differ only in their letter case make no struct, but with more of them it would be a map.
        let Ok(kind) = Type::of(shape) else { return text(false, true) };
        let is_in_doubt = parts.iter().any(|part| part.is_in_doubt);
        let parts = parts.into_iter().map(|part| part.blanks).collect();
        Verdict { kind, blanks: Blanks { is_blank: false, parts }, is_in_doubt }
    }
}
