//! Prints a job's JSON lines as a table, a page at a time, so that any number of rows takes little memory.

use std::collections::HashMap;
use std::io::{self, BufRead, Write};

use console::Alignment;
use serde_json::value::RawValue;

use crate::cli::stdout::is_read_on;
use crate::cli::table::TextTable;
use crate::error::At;
use crate::plan::Job;
use crate::publish::Generation;
use crate::spelling::count;
use crate::value::{Column, Type};
use crate::{Error, Result};

/// Each page has its own heading and widths.
const PAGE_ROWS: usize = 1000;
const PAGE_BYTES: usize = 1 << 20;

pub(super) fn print(job: &Job, generation: &Generation) -> Result<()> {
    let columns = Column::with_unique_names(job.program.columns());
    let new_page = || TextTable::ruled(columns.iter().map(|column| (&*column.name, alignment(column.kind))));
    let mut stdout = io::stdout().lock();
    let (mut page, mut rows, mut bytes) = (new_page(), 0, 0);
    for (file, _) in generation.files() {
        for line in generation.lines(file)?.split(b'\n') {
            if rows > 0 && rows % PAGE_ROWS == 0 || bytes > PAGE_BYTES {
                if !is_read_on(writeln!(stdout, "{page}"))? {
                    return Ok(());
                }
                (page, bytes) = (new_page(), 0);
            }
            let line = line.at(&job.output.dir)?;
            let row: HashMap<String, &RawValue> = serde_json::from_slice(&line).map_err(Error::failed)?;
            page.push(columns.iter().map(|column| cell(row[&column.name].get())));
            (rows, bytes) = (rows + 1, bytes + line.len());
        }
    }
    is_read_on(writeln!(stdout, "{page}({})", count(rows, "row"))).map(drop)
}

fn alignment(kind: Type) -> Alignment {
    if matches!(kind, Type::Int | Type::Decimal | Type::Float) { Alignment::Right } else { Alignment::Left }
}

fn cell(json: &str) -> String {
    if json == "null" { "NULL".into() } else { serde_json::from_str(json).unwrap_or_else(|_| json.into()) }
}
