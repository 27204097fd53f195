//! Why a query is refused, and where in its text.

use std::fmt::Display;
use std::ops::Range;

use sqlparser::tokenizer::{Location, Span};

use crate::plan::expr::Mistake;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct SqlError {
    pub message: String,
    /// Bytes of the query's text.
    pub span: Range<usize>,
}

impl SqlError {
    pub(super) fn new(text: &str, Mistake { message, place }: Mistake) -> Self {
        Self { message, span: bytes(text, place) }
    }
}

pub(super) type Checked<T> = Result<T, Mistake>;

pub(super) fn refuse<T>(place: Span, message: impl Display) -> Checked<T> {
    Err(Mistake { message: message.to_string(), place })
}

/// Refuses the first of some optional clauses that is present.
pub(super) fn unsupported<const N: usize>(place: Span, clauses: [(bool, &str); N]) -> Checked<()> {
    let present = clauses.into_iter().find(|(is_present, _)| *is_present);
    present.map_or(Ok(()), |(_, clause)| refuse(place, format!("{clause} is not supported")))
}

/// sqlparser counts lines and characters from 1, and leaves out closing brackets.
pub(super) fn bytes(text: &str, place: Span) -> Range<usize> {
    let offset = |Location { line, column }| {
        let start: usize =
            text.split_inclusive('\n').take(line.saturating_sub(1) as usize).map(str::len).sum();
        text[start..]
            .char_indices()
            .nth(column.saturating_sub(1) as usize)
            .map_or(text.len(), |(at, _)| start + at)
    };
    let (start, end) = (offset(place.start), offset(place.end).max(offset(place.start)));
    let open = text[start..end].matches('(').count().saturating_sub(text[start..end].matches(')').count());
    start..end + text[end..].bytes().take(open).take_while(|&byte| byte == b')').count()
}
