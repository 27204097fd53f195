//! Rows of a job's output, by key, by text or by page, all of one generation.

use actix_web::http::header::ContentType;
use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use serde_json::value::RawValue;

use super::parameters::{Given, Parameters};
use super::problem::Answer;
use super::spooled::BodySink;
use super::stream::{self, WorkQueue};
use super::{AppState, Problem};
use crate::actors::JobContext;
use crate::format::Encoder;
use crate::publish::{FoundRows, Lookup, Printing};
use crate::value::Column;

const DEFAULT_ROWS: u64 = 100;
pub(super) const MAX_ROWS: u64 = 10_000;
/// A page of long rows ends early.
pub(super) const PAGE_BYTES: usize = 4 << 20;

pub(super) async fn answer(
    app: Data<AppState>,
    name: Path<String>,
    given: Given,
    request: HttpRequest,
) -> Answer {
    let (context, wanted) = (app.find(&name)?, RowsRequest::parse(given)?);
    let mut response = HttpResponse::Ok();
    let Some(printing) = wanted.printing else {
        let line = if wanted.contains.is_some() { WorkQueue::Search } else { WorkQueue::Look };
        let ((), page) =
            stream::make(line, &request, context, move |job, sink| wanted.page(job, sink)).await?;
        return Ok(response.content_type(ContentType::json()).body(page));
    };
    let is_whole = wanted.lookup.key.is_empty() && wanted.limit.is_none_or(|limit| limit > MAX_ROWS);
    let line = if is_whole { WorkQueue::Whole } else { WorkQueue::Look };
    let print = move |context: &JobContext, sink: BodySink| {
        let mut write = |lines: &[u8]| sink(lines).map(|()| true);
        wanted.lookup.print(&context.job, || context.publication(), printing, wanted.limit, &mut write)
    };
    let (generation, lines) = stream::make(line, &request, context, print).await?;
    response.content_type(ContentType::plaintext()).insert_header((stream::GENERATION, generation));
    Ok(response.body(lines))
}

struct RowsRequest {
    lookup: Lookup,
    /// In lower case.
    contains: Option<String>,
    limit: Option<u64>,
    /// `None` for JSON.
    printing: Option<Printing>,
}

impl RowsRequest {
    fn parse(given: Given) -> Result<Self, Problem> {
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
            let advice = "`limit` may be 10,000 at most; ask for more pages, or for format=text";
            return Err(Problem::bad(advice));
        }
        if wanted.printing.is_some() && wanted.contains.is_some() {
            return Err(Problem::bad("`contains` needs format=json; lines can be searched with grep"));
        }
        Ok(wanted)
    }

    fn page(&self, context: &JobContext, sink: BodySink) -> crate::Result<()> {
        let (mut allowed, mut rows) = (0..self.limit.unwrap_or(DEFAULT_ROWS), Vec::new());
        // The offset counts rows that match, which the look-up cannot tell.
        let (offset, mut skipped) = match self.contains {
            Some(_) => (0, 0..self.lookup.offset),
            None => (self.lookup.offset, 0..0),
        };
        let mut take = |row: &[u8]| {
            if self.contains.as_ref().is_some_and(|text| !has_text(row, text)) || skipped.next().is_some() {
                return Ok(true);
            }
            let has_room = allowed.next().is_some() && rows.len() < PAGE_BYTES;
            if has_room {
                rows.extend((!rows.is_empty()).then_some(b','));
                rows.extend_from_slice(row.trim_ascii_end());
            }
            Ok(has_room)
        };
        let lookup = Lookup { key: self.lookup.key.clone(), offset };
        let FoundRows { generation, more } =
            lookup.find(&context.job, || context.publication(), &Encoder::Cells, &mut take)?;
        let columns = Column::with_unique_names(context.job.program.columns()).into_iter().map(|it| it.name);
        let columns = serde_json::Value::from_iter(columns);
        sink(format!(r#"{{"generation":{generation},"columns":{columns},"rows":["#).as_bytes())?;
        sink(&rows)?;
        sink(format!(r#"],"more":{more}}}"#).as_bytes())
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
