//! `query --live`, which asks the daemon or, without one, reads the state.

use std::io::{self, BufRead, BufWriter, StdoutLock, Write};
use std::time::Duration;

use super::grid::Grid;
use super::{Format, scratch_until_signal};
use crate::actors::{Database, Engine, Jobs, Started};
use crate::cancel::KillSwitch;
use crate::cli::stdout::is_read_on;
use crate::daemon::{Client, raise_open_files_limit};
use crate::frontend::toml::{Config, show_in_query};
use crate::http::{BROKEN_OFF, QueryFormat};
use crate::plan::live::QueryError;
use crate::value::{Column, Timestamp};
use crate::{Error, Result};

enum Printer {
    Lines(BufWriter<StdoutLock<'static>>),
    Table(Grid),
}

impl Printer {
    fn new(format: Format, columns: Vec<Column>) -> Self {
        match format {
            Format::Table => Self::Table(Grid::new(columns)),
            _ => Self::Lines(BufWriter::new(io::stdout().lock())),
        }
    }

    /// Tells whether more are wanted.
    fn print(&mut self, line: &[u8]) -> Result<bool> {
        match self {
            Self::Lines(stdout) => is_read_on(stdout.write_all(line)),
            Self::Table(grid) => grid.push(line),
        }
    }

    fn finish(self) -> Result<()> {
        match self {
            Self::Lines(mut stdout) => is_read_on(stdout.flush()).map(drop),
            Self::Table(grid) => grid.finish(),
        }
    }
}

/// Tells how many rejects the rows leave out.
pub(super) fn print(config: Config, sql: &str, format: Format) -> Result<u64> {
    let spelling = match format {
        Format::Table | Format::Jsonl => QueryFormat::Jsonl,
        Format::Csv => QueryFormat::Csv,
        Format::Text => QueryFormat::Text,
    };
    let printer = |columns| Printer::new(format, columns);
    let printed = match Client::connect(&config.settings)? {
        Some(daemon) => from_daemon(&daemon, sql, config.settings.now, spelling, printer),
        None => from_state(config, sql, spelling, printer),
    };
    printed.map_err(|QueryError { message, span, .. }| match span {
        Some(span) => show_in_query(sql, span, &message),
        None => Error::failed(message),
    })
}

fn from_daemon(
    daemon: &Client,
    sql: &str,
    now: Option<Timestamp>,
    spelling: QueryFormat,
    printer: impl FnOnce(Vec<Column>) -> Printer,
) -> Result<u64, QueryError> {
    let (columns, rejected, mut lines) = daemon.query(sql, now, spelling)?;
    let (mut printer, mut line) = (printer(columns), Vec::new());
    let broken = |cause| Error::failed(format!("the daemon has broken its answer off: {cause}; see its log"));
    while lines.read_until(b'\n', &mut line).map_err(broken)? > 0 {
        if let Some(message) = line.strip_prefix(BROKEN_OFF.as_bytes())
            && lines.fill_buf().is_err()
        {
            return Err(Error::failed(String::from_utf8_lossy(message).trim_end()).into());
        }
        if !printer.print(&line)? {
            break;
        }
        line.clear();
    }
    printer.finish()?;
    Ok(rejected)
}

fn from_state(
    Config { settings, jobs, planner, .. }: Config,
    sql: &str,
    spelling: QueryFormat,
    printer: impl FnOnce(Vec<Column>) -> Printer,
) -> Result<u64, QueryError> {
    raise_open_files_limit();
    let (kill, stored) = (KillSwitch::default(), settings.clone());
    let scratch = scratch_until_signal(kill.clone())?;
    let open = move |names: &[String]| {
        Engine::read_publications(&stored, jobs.iter().filter(|job| names.contains(&job.name)))
    };
    let database = Database::new(planner, Jobs::Stored(Box::new(open)), &settings, scratch.path().into());
    let statement = std::sync::Arc::new(database).prepare(sql, &[])?.at(settings.now);
    let mut rows = match statement.start(Vec::new(), &kill)? {
        Started::Ready(rows) => *rows,
        Started::Computing(mut computation) => {
            scratch.writing(|| computation.wait(Duration::MAX)).expect("there is no limit on the time")?
        }
    };
    let (encoder, mut line) = spelling.encoder(statement.columns());
    let mut printer = printer(statement.columns().to_vec());
    let mut goes_on = if line.is_empty() { Ok(true) } else { printer.print(&line) };
    while goes_on.clone()? && !rows.have_ended() {
        rows.give(|row| {
            line.clear();
            encoder.put(&mut line, row);
            goes_on = printer.print(&line);
            matches!(goes_on, Ok(true))
        })?;
    }
    printer.finish()?;
    Ok(rows.rejected)
}
