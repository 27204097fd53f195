//! Answers a request for some of an output's rows: those of a key, a page of them, or both.

use std::io::BufRead;
use std::sync::Arc;

use bumpalo::Bump;

use super::generation::Generation;
use super::publication::{Publication, Take};
use crate::Result;
use crate::cancel::KillSwitch;
use crate::error::At;
use crate::format::{Encoder, tuples};
use crate::plan::Job;
use crate::shuffle::KeyRange;
use crate::value::Value;

#[derive(Default)]
pub(crate) struct Lookup {
    /// What the leading sort keys must be.
    pub key: Vec<String>,
    /// How many of the rows that match are left out.
    pub offset: u64,
}

pub(crate) struct FoundRows {
    /// 0 if nothing is published.
    pub generation: u64,
    /// Whether a row was turned down.
    pub more: bool,
}

/// How rows are spelled as lines.
#[derive(Clone, Copy)]
pub(crate) enum Printing {
    /// As text, with the job's separator if it writes text.
    Text,
    /// In the output's format, after its header. Parquet is printed as text.
    Output,
}

/// Passes on the rows after the first so many, until one is turned down.
struct Page<'a> {
    skip: u64,
    take: Take<'a>,
    more: bool,
}

impl Page<'_> {
    fn offer(&mut self, row: &[u8]) -> Result<bool> {
        match self.skip.checked_sub(1) {
            Some(skip) => self.skip = skip,
            None => self.more = !(self.take)(row)?,
        }
        Ok(!self.more)
    }
}

impl Lookup {
    /// Offers `take` each row as `encoder` spells it, until it answers false. `publication` is asked for unless
    /// the parts themselves are read. A key that does not fit the job is an error of usage.
    pub fn find(
        &self,
        job: &Job,
        publication: impl FnOnce() -> Result<Option<Arc<Publication>>>,
        encoder: &Encoder,
        take: Take,
    ) -> Result<FoundRows> {
        let mut page = Page { skip: self.offset, take, more: false };
        let mut number = 0;
        if job.is_read_as_lines() {
            if let Some(generation) = Generation::open(&job.output.dir)? {
                self.read(job, &generation, encoder, &mut page)?;
                number = generation.number();
            }
        } else if let Some(publication) = self.prefix(job).and_then(|_| publication())? {
            self.reduce(&publication, encoder, &mut page)?;
            number = publication.marker.generation;
        }
        Ok(FoundRows { generation: number, more: page.more })
    }

    /// Gives `write` up to `limit` rows, until it answers false. Returns their generation.
    pub fn print(
        &self,
        job: &Job,
        publication: impl FnOnce() -> Result<Option<Arc<Publication>>>,
        printing: Printing,
        limit: Option<u64>,
        write: Take,
    ) -> Result<u64> {
        let (output, text) = (&job.output, Encoder::text());
        let is_own = matches!(printing, Printing::Output) || output.encoder.keeps_lines();
        if let (Printing::Output, Some(header)) = (printing, &output.header) {
            write(header)?;
        }
        let mut allowed = 0..limit.unwrap_or(u64::MAX);
        let mut take = |row: &[u8]| Ok(allowed.next().is_some() && write(row)?);
        Ok(self.find(job, publication, if is_own { &output.encoder } else { &text }, &mut take)?.generation)
    }

    fn prefix(&self, job: &Job) -> Result<Option<Vec<u8>>> {
        if self.key.is_empty() { Ok(None) } else { job.program.key_prefix(&self.key) }
    }

    fn reduce(&self, publication: &Publication, encoder: &Encoder, page: &mut Page) -> Result<()> {
        if self.key.is_empty() {
            let stretches = publication.starting_near(self.offset);
            page.skip -= stretches.first().map_or(0, |first| first.before.rows);
            return publication.reduce(&stretches, encoder, &mut |row| page.offer(row));
        }
        if let Some(prefix) = self.prefix(&publication.job)? {
            return publication.reduce(
                &publication.within(&[KeyRange::starting_with(&prefix)])?,
                encoder,
                &mut |row| page.offer(row),
            );
        }
        let (columns, start) = (publication.job.program.columns(), self.key.join("\t"));
        let key_columns = publication.job.program.key_columns();
        let (mut arena, mut bytes) = (Bump::new(), Vec::new());
        publication.reduce(&publication.starting_near(0), &Encoder::Tuples, &mut |row| {
            let (tuple, weight) = tuples::iter(row).next().expect("it is one row");
            arena.reset();
            let row = arena.alloc_slice_fill_iter(tuples::values(tuple, &columns, &arena));
            bytes.clear();
            for &column in &key_columns {
                row[column].print(&mut bytes);
                bytes.push(b'\t');
            }
            if !has_columns(&bytes, &start) {
                return Ok(true);
            }
            spell(encoder, row, &mut bytes);
            (0..weight).try_fold(true, |goes_on, _| Ok(goes_on && page.offer(&bytes)?))
        })
    }

    fn read(&self, job: &Job, generation: &Generation, encoder: &Encoder, page: &mut Page) -> Result<()> {
        let (start, mut line, mut row) = (self.key.join("\t"), Vec::new(), Vec::new());
        for (file, rows) in generation.files() {
            if self.key.is_empty() && page.skip >= rows {
                page.skip -= rows;
                continue;
            }
            let mut lines = generation.lines(file)?;
            while lines.read_until(b'\n', &mut line).at(&job.output.dir)? > 0 {
                KillSwitch::check_current()?;
                line.pop_if(|last| *last == b'\n');
                if self.key.is_empty() || has_columns(&line, &start) {
                    spell(encoder, &[Value::Text(&line)], &mut row);
                    if !page.offer(&row)? {
                        return Ok(());
                    }
                }
                line.clear();
            }
        }
        Ok(())
    }
}

/// Whether a line's first columns, between tabs, are those of `start`.
fn has_columns(line: &[u8], start: &str) -> bool {
    matches!(line.strip_prefix(start.as_bytes()), Some([] | [b'\t', ..]))
}

fn spell(encoder: &Encoder, row: &[Value], bytes: &mut Vec<u8>) {
    bytes.clear();
    match row {
        [Value::Text(line)] if encoder.keeps_lines() => {
            bytes.extend_from_slice(line);
            bytes.push(b'\n');
        }
        _ => encoder.put(bytes, row),
    }
}
