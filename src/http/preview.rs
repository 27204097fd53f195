//! The first lines of a job's output, all of one generation.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use actix_web::http::StatusCode;
use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};

use super::Problem;
use crate::actors::JobStatus;
use crate::error::At;
use crate::publish::Generation;

const MAX_LINES: usize = 1000;
const MAX_LINE_BYTES: usize = 1024;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Wanted {
    lines: usize,
    /// The position of the part to start at.
    part: usize,
}

impl Default for Wanted {
    fn default() -> Self {
        Self { lines: 20, part: 0 }
    }
}

#[derive(Default, Serialize)]
pub(super) struct Preview {
    generation: u64,
    lines: Vec<String>,
    more: bool,
}

pub(super) fn read(job: &JobStatus, wanted: &Wanted) -> Result<Preview, Problem> {
    if wanted.lines > MAX_LINES {
        let advice = format!("`lines` may be {MAX_LINES} at most; `mrstream cat` prints a whole output");
        return Err(Problem::new(StatusCode::BAD_REQUEST, advice));
    }
    let Some(generation) = Generation::open(&job.output)? else { return Ok(Preview::default()) };
    let is_gzip = job.parts.iter().any(|part| part.name.ends_with(".gz"));
    let mut preview = Preview { generation: generation.number(), ..Preview::default() };
    for part in generation.parts().skip(wanted.part) {
        preview.take(part?, is_gzip, wanted.lines).at(&job.output)?;
        if preview.more {
            break;
        }
    }
    Ok(preview)
}

impl Preview {
    fn take(&mut self, part: File, is_gzip: bool, limit: usize) -> io::Result<()> {
        let part: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(part)) } else { Box::new(part) };
        let mut part = BufReader::new(part);
        while !part.fill_buf()?.is_empty() {
            if self.lines.len() == limit {
                self.more = true;
                break;
            }
            self.lines.push(next_line(&mut part)?);
        }
        Ok(())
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
