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

pub(super) struct Grid {
    columns: Vec<Column>,
    page: TextTable,
    rows: usize,
    page_bytes: usize,
}

pub(super) fn print(job: &Job, generation: &Generation) -> Result<()> {
    let mut grid = Grid::new(job.program.columns());
    for (file, _) in generation.files() {
        for line in generation.lines(file)?.split(b'\n') {
            if !grid.push(&line.at(&job.output.dir)?)? {
                return Ok(());
            }
        }
    }
    grid.finish()
}

impl Grid {
    pub fn new(columns: Vec<Column>) -> Self {
        let columns = Column::with_unique_names(columns);
        Self { page: new_page(&columns), columns, rows: 0, page_bytes: 0 }
    }

    /// Tells whether anyone still reads.
    pub fn push(&mut self, line: &[u8]) -> Result<bool> {
        if self.rows > 0 && self.rows.is_multiple_of(PAGE_ROWS) || self.page_bytes > PAGE_BYTES {
            if !is_read_on(writeln!(io::stdout(), "{}", self.page))? {
                return Ok(false);
            }
            (self.page, self.page_bytes) = (new_page(&self.columns), 0);
        }
        let row: HashMap<String, &RawValue> = serde_json::from_slice(line).map_err(Error::failed)?;
        self.page.push(self.columns.iter().map(|column| cell(row[&column.name].get())));
        (self.rows, self.page_bytes) = (self.rows + 1, self.page_bytes + line.len());
        Ok(true)
    }

    pub fn finish(self) -> Result<()> {
        is_read_on(writeln!(io::stdout(), "{}({})", self.page, count(self.rows, "row"))).map(drop)
    }
}

fn new_page(columns: &[Column]) -> TextTable {
    TextTable::ruled(columns.iter().map(|column| (&*column.name, alignment(column.kind))))
}

fn alignment(kind: Type) -> Alignment {
    if matches!(kind, Type::Int | Type::Decimal | Type::Float) { Alignment::Right } else { Alignment::Left }
}

fn cell(json: &str) -> String {
    if json == "null" { "NULL".into() } else { serde_json::from_str(json).unwrap_or_else(|_| json.into()) }
}
