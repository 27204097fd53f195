//! An error as PostgreSQL's clients expect it, with its SQLSTATE.

use std::fmt::Display;

use pgwire::error::PgWireError;
use pgwire::messages::response::ErrorResponse;
use tokio_postgres::error::SqlState;

use crate::plan::live::{Cause, QueryError};

pub(super) type Refused<T> = Result<T, Refusal>;

#[derive(Debug)]
pub(super) struct Refusal {
    pub code: SqlState,
    pub text: String,
    /// Bytes into the statement's text, until [`Self::within`] makes that a place in characters.
    offset: Option<usize>,
    position: Option<usize>,
}

impl Refusal {
    /// Drivers know by these words, or by the routine that goes with them, to prepare a statement again.
    pub const CHANGED_COLUMNS: &str = "cached plan must not change result type";

    pub fn new(code: SqlState, text: impl Display) -> Self {
        Self { code, text: text.to_string(), offset: None, position: None }
    }

    pub fn at(self, offset: Option<usize>) -> Self {
        Self { offset, ..self }
    }

    /// `text` is all that the client has sent, and the statement starts at `start` in it.
    pub fn within(self, text: &str, start: usize) -> Self {
        let position = |offset| text[..text.floor_char_boundary(start + offset)].chars().count() + 1;
        Self { position: self.position.or(self.offset.map(position)), ..self }
    }

    /// Whether the connection cannot go on.
    pub fn is_fatal(&self) -> bool {
        self.code == SqlState::CONNECTION_FAILURE
    }

    pub fn message(&self, severity: &str) -> ErrorResponse {
        let fields = [(b'S', severity), (b'V', severity), (b'C', self.code.code()), (b'M', &self.text)];
        let mut fields = Vec::from(fields.map(|(tag, text)| (tag, text.replace('\0', "\\0"))));
        fields.extend(self.position.map(|position| (b'P', position.to_string())));
        fields.extend((self.text == Self::CHANGED_COLUMNS).then(|| (b'R', "RevalidateCachedQuery".into())));
        ErrorResponse::new(fields)
    }
}

impl From<std::io::Error> for Refusal {
    fn from(cause: std::io::Error) -> Self {
        Self::new(SqlState::CONNECTION_FAILURE, cause)
    }
}

impl From<PgWireError> for Refusal {
    fn from(cause: PgWireError) -> Self {
        Self::new(SqlState::PROTOCOL_VIOLATION, cause)
    }
}

impl From<QueryError> for Refusal {
    fn from(QueryError { cause, message, .. }: QueryError) -> Self {
        let code = match cause {
            Cause::Syntax => SqlState::SYNTAX_ERROR,
            Cause::UnknownTable => SqlState::UNDEFINED_TABLE,
            Cause::UnknownColumn => SqlState::UNDEFINED_COLUMN,
            Cause::Invalid => SqlState::SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION,
            Cause::NamesPath => SqlState::INSUFFICIENT_PRIVILEGE,
            Cause::TooLarge => SqlState::PROGRAM_LIMIT_EXCEEDED,
            Cause::NoRoom => SqlState::OUT_OF_MEMORY,
            Cause::Unpublished => SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
            Cause::Failed => SqlState::DATA_EXCEPTION,
            Cause::Cancelled => SqlState::QUERY_CANCELED,
        };
        Self::new(code, message)
    }
}

impl From<crate::Error> for Refusal {
    fn from(error: crate::Error) -> Self {
        QueryError::from(error).into()
    }
}
