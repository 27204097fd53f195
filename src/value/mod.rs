//! The values that fields and expressions have, and their encoding as keys and records.

mod counters;
pub(crate) mod key;
mod previous;
pub(crate) mod record;
mod short;

use std::fmt;
use std::io::Write;

use jiff::civil::Date;
use rust_decimal::Decimal;

pub(crate) use self::counters::Counters;
pub(crate) use self::previous::Previous;
pub(crate) use self::record::{Draft, Extent, Record, SLACK};
pub(crate) use self::short::Short;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Text,
    Int,
    Decimal,
    Date,
    Bool,
}

/// Text is borrowed, from a chunk, a key or an arena, so that a value costs no allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value<'a> {
    Null,
    Text(&'a [u8]),
    Int(i64),
    Decimal(Decimal),
    Date(Date),
    Bool(bool),
}

impl Value<'_> {
    /// Appends the value as it appears in output, before any quoting.
    pub fn print(&self, out: &mut Vec<u8>) {
        let written = match self {
            Self::Null => Ok(()),
            Self::Text(text) => out.write_all(text),
            Self::Int(int) => out.write_all(itoa::Buffer::new().format(*int).as_bytes()),
            Self::Decimal(decimal) => write!(out, "{}", decimal.normalize()),
            Self::Date(date) => write!(out, "{date}"),
            Self::Bool(truth) => write!(out, "{truth}"),
        };
        written.expect("a Vec takes every write");
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "text",
            Self::Int => "int",
            Self::Decimal => "decimal",
            Self::Date => "date",
            Self::Bool => "boolean",
        })
    }
}
