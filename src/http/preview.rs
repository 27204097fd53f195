//! The first lines of a job's output, all of one generation.

use std::io::{self, BufRead, Read};

use actix_web::http::header::ContentType;
use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use serde::Serialize;

use super::parameters::{Given, Parameters};
use super::problem::Answer;
use super::spooled::BodySink;
use super::stream::{self, WorkQueue};
use super::{AppState, Problem};
use crate::actors::JobContext;
use crate::error::At;
use crate::format::Encoder;
use crate::publish::{Generation, Lookup};

const DEFAULT_LINES: usize = 20;
const MAX_LINES: usize = 1000;
const MAX_LINE_BYTES: usize = 1024;

pub(super) async fn answer(
    app: Data<AppState>,
    name: Path<String>,
    given: Given,
    request: HttpRequest,
) -> Answer {
    let (context, parameters) = (app.find(&name)?, Parameters::new(given, &["lines", "part"])?);
    let lines = parameters.count("lines")?.unwrap_or(DEFAULT_LINES);
    if lines > MAX_LINES {
        let advice = format!("`lines` may be {MAX_LINES} at most; `mrstream cat` prints a whole output");
        return Err(Problem::bad(advice));
    }
    let part = parameters.count("part")?.unwrap_or(0);
    let write = move |context: &JobContext, sink: BodySink| {
        sink(&serde_json::to_vec(&read(context, part, lines)?).expect("it can be encoded"))
    };
    let ((), body) = stream::make(WorkQueue::Look, &request, context, write).await?;
    Ok(HttpResponse::Ok().content_type(ContentType::json()).body(body))
}

#[derive(Default, Serialize)]
struct Preview {
    generation: u64,
    lines: Vec<String>,
    more: bool,
}

/// Starts at the part whose position is `part`.
fn read(context: &JobContext, part: usize, lines: usize) -> crate::Result<Preview> {
    let dir = &context.job.output.dir;
    let Some(generation) = Generation::open(dir)? else { return Ok(Preview::default()) };
    let mut preview = Preview { generation: generation.number(), ..Preview::default() };
    if generation.files().any(|(file, _)| file.is_parquet()) {
        let offset = generation.files().take(part).map(|(_, rows)| rows).sum();
        let mut take = |row: &[u8]| preview.take(row, lines).at(dir);
        let lookup = Lookup { key: Vec::new(), offset };
        let found = lookup.find(&context.job, || context.publication(), &Encoder::text(), &mut take);
        return Ok(Preview { generation: found?.generation, ..preview });
    }
    for (file, _) in generation.files().skip(part) {
        if !preview.take(generation.lines(file)?, lines).at(dir)? {
            break;
        }
    }
    Ok(preview)
}

impl Preview {
    /// Returns whether it had room for all `lines`.
    fn take(&mut self, mut lines: impl BufRead, limit: usize) -> io::Result<bool> {
        while !self.more && !lines.fill_buf()?.is_empty() {
            self.more = self.lines.len() == limit;
            self.lines.extend((!self.more).then(|| next_line(&mut lines)).transpose()?);
        }
        Ok(!self.more)
    }
}

/// A long line is cut, and never held whole.
fn next_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = Vec::new();
    reader.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
    line.pop_if(|last| *last == b'\n');
    if line.len() <= MAX_LINE_BYTES {
        return Ok(String::from_utf8_lossy(&line).into_owned());
    }
    reader.skip_until(b'\n')?;
    let start = String::from_utf8_lossy(&line[..MAX_LINE_BYTES]);
    Ok(format!("{}…", start.trim_end_matches(char::REPLACEMENT_CHARACTER)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_cut_between_characters_and_the_next_is_whole() {
        let text = format!("{}\n{}\n\nlast", "a".repeat(1024), "张".repeat(400));
        let mut reader = text.as_bytes();
        let lines: [_; 4] = std::array::from_fn(|_| next_line(&mut reader).unwrap());
        assert_eq!(lines, ["a".repeat(1024), "张".repeat(341) + "…", String::new(), "last".into()]);
    }
}
