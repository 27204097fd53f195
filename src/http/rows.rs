//! Rows of a job's output, by key or by page, all of one generation.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, web};
use bytes::Bytes;
use serde::Serialize;
use serde_json::value::RawValue;

use super::problem::Problem;
use crate::actors::JobContext;
use crate::error::{At, Kind};
use crate::format::Encoder;
use crate::publish::{Found, Lookup, Printing};
use crate::value::Column;

const DEFAULT_ROWS: u64 = 100;
const MAX_ROWS: u64 = 10_000;
/// A page of long rows ends early.
const PAGE_BYTES: usize = 4 << 20;
const SENT_AT_ONCE: u64 = 256 << 10;

#[derive(Default)]
pub(super) struct Wanted {
    lookup: Lookup,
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

pub(super) enum Answer {
    Page(Vec<u8>),
    /// Lines wait on disk, so that a slow client holds neither memory nor a thread.
    Lines(File, u64),
}

impl Wanted {
    /// `key` may be given many times, which a derived parser would refuse.
    pub fn parse(parameters: Vec<(String, String)>) -> Result<Self, Problem> {
        let (mut wanted, mut seen) = (Self::default(), Vec::new());
        for (name, value) in parameters {
            let number =
                || value.parse().map_err(|_| bad(format!("`{name}` must be a whole number, 0 or more")));
            match (&*name, &*value) {
                ("key", _) => wanted.lookup.key.push(value),
                _ if seen.contains(&name) => return Err(bad(format!("`{name}` is given twice"))),
                ("offset", _) => wanted.lookup.offset = number()?,
                ("limit", _) => wanted.limit = Some(number()?),
                ("format", "json") => {}
                ("format", "text") => wanted.printing = Some(Printing::Text),
                ("format", "output") => wanted.printing = Some(Printing::Output),
                ("format", _) => return Err(bad("`format` must be json, text or output")),
                _ => {
                    return Err(bad(format!(
                        "there is no parameter `{name}`; there are key, offset, limit and format"
                    )));
                }
            }
            seen.push(name);
        }
        if wanted.printing.is_none() && wanted.limit > Some(MAX_ROWS) {
            return Err(bad("`limit` may be 10,000 at most; ask for more pages, or for format=text"));
        }
        Ok(wanted)
    }

    pub fn read(&self, context: &JobContext) -> Result<Answer, Problem> {
        let answer =
            self.printing.map_or_else(|| self.page(context), |printing| self.lines(context, printing));
        answer.map_err(problem)
    }

    fn page(&self, context: &JobContext) -> crate::Result<Answer> {
        let (limit, mut rows, mut bytes) = (self.limit.unwrap_or(DEFAULT_ROWS), Vec::new(), 0);
        let mut take = |row: &[u8]| {
            let has_room = (rows.len() as u64) < limit && bytes < PAGE_BYTES;
            rows.extend(has_room.then(|| serde_json::from_slice(row).expect("a row is spelled as JSON")));
            bytes += row.len();
            Ok(has_room)
        };
        let Found { generation, more } =
            self.lookup.find(&context.job, || context.publication(), &Encoder::Cells, &mut take)?;
        let columns =
            Column::with_unique_names(context.job.program.columns()).into_iter().map(|it| it.name).collect();
        Ok(Answer::Page(
            serde_json::to_vec(&Page { generation, columns, rows, more }).expect("a page can be encoded"),
        ))
    }

    fn lines(&self, context: &JobContext, printing: Printing) -> crate::Result<Answer> {
        let dir = context.state_dir.ancestors().find(|dir| dir.is_dir()).unwrap_or(&context.state_dir);
        let mut file = BufWriter::new(tempfile::tempfile_in(dir).at(dir)?);
        let mut write = |lines: &[u8]| file.write_all(lines).at(dir).map(|()| true);
        let generation =
            self.lookup.print(&context.job, || context.publication(), printing, self.limit, &mut write)?;
        let mut file = file.into_inner().map_err(|error| error.into_error()).at(dir)?;
        file.rewind().at(dir)?;
        Ok(Answer::Lines(file, generation))
    }
}

impl Answer {
    pub fn into_response(self) -> HttpResponse {
        match self {
            Self::Page(json) => HttpResponse::Ok().content_type("application/json").body(json),
            Self::Lines(file, generation) => send_lines(file, generation, "text/plain; charset=utf-8"),
        }
    }
}

pub(super) fn send_lines(file: File, generation: u64, content_type: &str) -> HttpResponse {
    let next = async |file: File| {
        let read = move || {
            let mut bytes = Vec::new();
            let len = (&file).take(SENT_AT_ONCE).read_to_end(&mut bytes)?;
            std::io::Result::Ok((len > 0).then(|| (Bytes::from(bytes), file)))
        };
        web::block(read).await.map_err(std::io::Error::other)?
    };
    HttpResponse::Ok()
        .content_type(content_type)
        .insert_header(("Mrstream-Generation", generation))
        .streaming(futures::stream::try_unfold(file, next))
}

fn bad(message: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, message)
}

pub(super) fn problem(error: crate::Error) -> Problem {
    match error.kind() {
        Kind::Usage => bad(error),
        Kind::Gone => Problem::new(StatusCode::GONE, error),
        Kind::Failed => Problem::new(StatusCode::SERVICE_UNAVAILABLE, error),
        _ => error.into(),
    }
}
