//! Rows of a job's output, by key, by text or by page, all of one generation.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::sync::Arc;

use actix_web::{HttpResponse, web};
use serde::Serialize;
use serde_json::value::RawValue;

use super::parameters::{Given, Parameters};
use super::problem::Problem;
use super::stream;
use crate::actors::JobContext;
use crate::error::At;
use crate::format::Encoder;
use crate::publish::{Found, Lookup, Printing};
use crate::value::Column;

const DEFAULT_ROWS: u64 = 100;
const MAX_ROWS: u64 = 10_000;
/// A page of long rows ends early.
const PAGE_BYTES: usize = 4 << 20;

pub(super) struct Wanted {
    lookup: Lookup,
    /// In lower case.
    contains: Option<String>,
    limit: Option<u64>,
    /// `None` for JSON.
    printing: Option<Printing>,
}

#[derive(Serialize)]
struct Page {
    generation: u64,
    columns: Vec<String>,
    rows: Vec<Box<RawValue>>,
    more: bool,
}

impl Wanted {
    pub fn parse(given: Given) -> Result<Self, Problem> {
        let parameters = Parameters::new(given, &["key", "contains", "offset", "limit", "format"])?;
        let key = parameters.all("key").map(Into::into).collect();
        let wanted = Self {
            lookup: Lookup { key, offset: parameters.count("offset")?.unwrap_or(0) },
            contains: parameters.one("contains")?.map(str::to_lowercase),
            limit: parameters.count("limit")?,
            printing: match parameters.one("format")? {
                None | Some("json") => None,
                Some("text") => Some(Printing::Text),
                Some("output") => Some(Printing::Output),
                Some(_) => return Err(Problem::bad("`format` must be json, text or output")),
            },
        };
        if wanted.printing.is_none() && wanted.limit > Some(MAX_ROWS) {
            return Err(Problem::bad(
                "`limit` may be 10,000 at most; ask for more pages, or for format=text",
            ));
        }
        if wanted.printing.is_some() && wanted.contains.is_some() {
            return Err(Problem::bad("`contains` needs format=json; lines can be searched with grep"));
        }
        Ok(wanted)
    }

    pub async fn answer(self, context: Arc<JobContext>) -> Result<HttpResponse, Problem> {
        let Some(printing) = self.printing else {
            let page = match self.contains {
                Some(_) => stream::in_turn(move || self.page(&context)).await?,
                None => web::block(move || self.page(&context)).await?.map_err(Problem::of_reading)?,
            };
            return Ok(HttpResponse::Ok().json(page));
        };
        let is_long = self.lookup.key.is_empty() && self.limit.is_none_or(|limit| limit > MAX_ROWS);
        let lines = move || self.lines(&context, printing);
        let (file, generation) = match is_long {
            true => stream::in_turn(lines).await?,
            false => web::block(lines).await?.map_err(Problem::of_reading)?,
        };
        Ok(stream::send(HttpResponse::Ok().content_type("text/plain; charset=utf-8"), generation, file))
    }

    fn page(mut self, context: &JobContext) -> crate::Result<Page> {
        let (limit, mut rows, mut bytes) = (self.limit.unwrap_or(DEFAULT_ROWS), Vec::new(), 0);
        // The offset counts rows that match, which the look-up cannot tell.
        let mut skipped =
            0..if self.contains.is_some() { std::mem::take(&mut self.lookup.offset) } else { 0 };
        let mut take = |row: &[u8]| {
            if self.contains.as_ref().is_some_and(|text| !has_text(row, text)) || skipped.next().is_some() {
                return Ok(true);
            }
            let has_room = (rows.len() as u64) < limit && bytes < PAGE_BYTES;
            rows.extend(has_room.then(|| serde_json::from_slice(row).expect("a row is spelled as JSON")));
            bytes += row.len();
            Ok(has_room)
        };
        let Found { generation, more } =
            self.lookup.find(&context.job, || context.publication(), &Encoder::Cells, &mut take)?;
        let columns =
            Column::with_unique_names(context.job.program.columns()).into_iter().map(|it| it.name).collect();
        Ok(Page { generation, columns, rows, more })
    }

    fn lines(&self, context: &JobContext, printing: Printing) -> crate::Result<(File, u64)> {
        let dir = stream::scratch(context);
        let mut file = BufWriter::new(tempfile::tempfile_in(dir).at(dir)?);
        let mut write = |lines: &[u8]| file.write_all(lines).at(dir).map(|()| true);
        let generation =
            self.lookup.print(&context.job, || context.publication(), printing, self.limit, &mut write)?;
        let mut file = file.into_inner().map_err(|error| error.into_error()).at(dir)?;
        file.rewind().at(dir)?;
        Ok((file, generation))
    }
}

/// Whether a cell of the `row`, which is JSON, has the lower-case `text` in any case.
fn has_text(row: &[u8], text: &str) -> bool {
    let cells: Vec<&RawValue> = serde_json::from_slice(row).expect("a row is spelled as JSON");
    cells.into_iter().map(RawValue::get).any(|cell| match cell.starts_with('"') {
        true => serde_json::from_str::<String>(cell).is_ok_and(|cell| cell.to_lowercase().contains(text)),
        false => cell != "null" && cell.contains(text),
    })
}
