//! A whole generation as one file, in the format of its job.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::files::encode;
use super::generation::Generation;
use super::lookup::Lookup;
use super::marker::Entry;
use super::publication::Publication;
use crate::error::At;
use crate::format::Encoder;
use crate::plan::Job;
use crate::value::Column;
use crate::{Error, Result};

/// For a row group.
const MEMORY: usize = 8 << 20;

pub(crate) struct Download {
    pub generation: u64,
    /// What to save it as.
    pub name: String,
    pub bytes: Box<dyn Read + Send>,
}

/// A generation's files end to end. It keeps them from being removed.
struct Parts {
    generation: Generation,
    unopened: std::vec::IntoIter<Entry>,
    open: Option<File>,
    /// What each file starts with, and only the first should.
    header: Vec<u8>,
}

impl Download {
    /// Files that cannot be put end to end are written anew as one, in `scratch`.
    pub fn open(
        job: &Job,
        publication: impl Fn() -> Result<Option<Arc<Publication>>>,
        scratch: &Path,
    ) -> Result<Self> {
        let none = || Error::failed(format!("`{}` has no output yet", job.name));
        let (output, generation) = (&job.output, Generation::open(&job.output.dir)?.ok_or_else(none)?);
        let files: Vec<_> = generation.files().map(|(file, _)| file.clone()).collect();
        let is_one = matches!(&files[..], [file] if file.folder().is_empty());
        if is_one || generation.is_lines() && output.is_lines() {
            let name =
                named_like(job, &files.first().map_or(output.part_name(0, 0), |file| file.name.clone()));
            let (number, header) = (generation.number(), output.preamble(1));
            let parts = Parts { generation, unopened: files.into_iter(), open: None, header };
            return Ok(Self { generation: number, name, bytes: Box::new(parts) });
        }
        let (mut file, number) = (tempfile::tempfile_in(scratch).at(scratch)?, std::cell::Cell::new(0));
        let (columns, mut buffered) =
            (Column::with_unique_names(job.program.columns()), BufWriter::new(&file));
        encode(output, &columns, MEMORY, scratch, &mut buffered, &|visit| {
            let mut take = |row: &[u8]| visit(row).map(|()| true);
            let found = Lookup::default().find(job, &publication, &Encoder::Tuples, &mut take);
            found.map(|found| number.set(found.generation))
        })?;
        buffered.into_inner().map_err(|error| error.into_error()).at(scratch)?;
        file.rewind().at(scratch)?;
        let name = named_like(job, &output.part_name(0, 0));
        Ok(Self { generation: number.get(), name, bytes: Box::new(file) })
    }
}

/// The job's name with a part's endings. Parts of text have none but that of their compression.
fn named_like(job: &Job, part: &str) -> String {
    match part.find('.').map_or("", |dot| &part[dot..]) {
        ending @ ("" | ".gz" | ".zst") => format!("{}.txt{ending}", job.name),
        ending => format!("{}{ending}", job.name),
    }
}

impl Read for Parts {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.open.as_mut().map_or(Ok(0), |file| file.read(buffer))?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let Some(next) = self.unopened.next() else { return Ok(0) };
            let (mut file, mut start) =
                (self.generation.bytes(&next).map_err(io::Error::other)?, self.header.clone());
            if self.open.is_some() && file.read_exact_at(&mut start, 0).is_ok() && start == self.header {
                file.seek(SeekFrom::Start(start.len() as u64))?;
            }
            self.open = Some(file);
        }
    }
}
