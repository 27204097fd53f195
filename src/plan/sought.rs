//! Turns the values of a look-up into the start of a key.

use super::expr::{Literal, read_literal};
use super::relational::Encoding;
use crate::spelling::count;
use crate::value::Type;
use crate::{Error, Result};

/// One of the values by which records are sorted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SortedColumn {
    /// The column of the job's rows that shows it, if one does.
    pub column: Option<usize>,
    pub encoding: Encoding,
}

/// Reads a value as the output prints it. So nothing at all is NULL, unless it is text.
pub(crate) fn sought_value(text: &str, kind: Type) -> Result<Literal> {
    let value = match kind {
        _ if text.is_empty() && kind != Type::Text => Some(Literal::Null),
        Type::Nested(_) => Literal::typed(text, kind).ok(),
        _ => read_literal(text.as_bytes(), kind).and_then(Literal::of),
    };
    value.ok_or_else(|| Error::usage(format!("this key has the type {kind}, and {text:?} is no {kind}")))
}

/// Refuses more values than there are `keys` to find rows by.
pub(crate) fn check_sought(values: &[String], keys: usize) -> Result<()> {
    if values.len() <= keys {
        return Ok(());
    }
    let (keys, values) = (count(keys, "key"), count(values.len(), "value"));
    Err(Error::usage(format!("this job's rows are found by {keys}, and it was given {values}")))
}
