//! A query with its arguments, whose rows are sent as the client asks for them.

use std::rc::Rc;
use std::time::{Duration, Instant};

use pgwire::messages::data::{FieldDescription, RowDescription};
use pgwire::messages::response::NoticeResponse;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type as PostgresType;

use super::dialect;
use super::refusal::{Refusal, Refused};
use super::values::{self, Form};
use super::wire::{SENT_AT_ONCE, Wire};
use crate::actors::{Room, Rows, Started, Statement};
use crate::cancel::KillSwitch;
use crate::format::encode::postgres::type_of;
use crate::plan::expr::Literal;
use crate::spelling::count;
use crate::value::Column;

/// How often a query that sends nothing looks whether its client is still there.
const INTERVAL: Duration = Duration::from_millis(50);
/// About what rows that wait for their client hold.
const SUSPENDED_BYTES: usize = 64 << 10;

pub(super) struct Portal {
    statement: Rc<Statement>,
    progress: Progress,
}

enum Progress {
    Bound(Vec<Literal>),
    Suspended(Box<Rows>, Room),
    Ended,
}

/// One request for rows.
pub(super) struct Fetch<'a> {
    pub wire: &'a mut Wire,
    pub rows: u64,
    /// Without them, rows are only counted.
    pub forms: Option<&'a [Form]>,
    pub kill: KillSwitch,
    pub timeout: Option<Duration>,
}

/// `codes` has none for text, one for all columns, or one for each.
pub(super) fn is_binary(codes: &[i16], place: usize) -> bool {
    codes.get(if codes.len() == 1 { 0 } else { place }) == Some(&1)
}

pub(super) fn forms(columns: &[Column], codes: &[i16]) -> Vec<Form> {
    let form = |(place, column)| Form {
        is_binary: is_binary(codes, place),
        has_zone: type_of(column) == PostgresType::TIMESTAMPTZ,
    };
    columns.iter().enumerate().map(form).collect()
}

pub(super) fn describe(columns: &[Column], codes: &[i16]) -> RowDescription {
    let field = |(place, column): (usize, &Column)| {
        let (kind, format) = (type_of(column), is_binary(codes, place).into());
        FieldDescription::new(
            column.name.replace('\0', ""),
            0,
            0,
            kind.oid(),
            dialect::length_of(&kind),
            -1,
            format,
        )
    };
    RowDescription::new(columns.iter().enumerate().map(field).collect())
}

impl Portal {
    pub fn new(statement: Rc<Statement>, arguments: Vec<Literal>) -> Self {
        Self { statement, progress: Progress::Bound(arguments) }
    }

    pub fn columns(&self) -> &[Column] {
        self.statement.columns()
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.progress, Progress::Ended)
    }

    /// Tells how many rows there were.
    pub fn fetch(&mut self, Fetch { wire, rows: wanted, forms, kill, timeout }: Fetch) -> Refused<u64> {
        kill.enter();
        let start = Instant::now();
        let mut looked = start;
        let mut check = |wire: &mut Wire| {
            let now = Instant::now();
            if timeout.is_some_and(|timeout| now > start + timeout) {
                return Err(Refusal::new(
                    SqlState::QUERY_CANCELED,
                    "canceling statement due to statement timeout",
                ));
            }
            let is_due = now >= looked + INTERVAL;
            if is_due || wire.output.len() >= SENT_AT_ONCE {
                wire.flush()?;
            }
            if is_due {
                looked = now;
                wire.check()?;
            }
            Ok(())
        };
        let mut rows = match std::mem::replace(&mut self.progress, Progress::Ended) {
            Progress::Ended => return Ok(0),
            Progress::Suspended(rows, _room) => *rows,
            Progress::Bound(arguments) => match self.statement.start(arguments, &kill)? {
                Started::Ready(rows) => *rows,
                Started::Computing(mut computation) => loop {
                    match computation.wait(INTERVAL) {
                        Some(rows) => break rows?,
                        None => check(wire)?,
                    }
                },
            },
        };
        if let rejected @ 1.. = std::mem::take(&mut rows.rejected) {
            let text =
                format!("the rows leave out {}, each a record or a whole file", count(rejected, "reject"));
            wire.send(NoticeResponse::new(Refusal::new(SqlState::WARNING, text).message("WARNING").fields));
        }
        let mut given = 0;
        while given < wanted && !rows.have_ended() {
            rows.give(|row| {
                if let Some(forms) = forms {
                    values::put_row(&mut wire.output, row, forms);
                }
                given += 1;
                given < wanted && wire.output.len() < SENT_AT_ONCE && given % (1 << 16) > 0
            })?;
            check(wire)?;
        }
        if !rows.have_ended() {
            self.progress =
                Progress::Suspended(rows.into(), self.statement.database.reserve(SUSPENDED_BYTES)?);
        }
        Ok(given)
    }
}
