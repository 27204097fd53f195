//! Makes the files of a part that is not one file of lines, from the tuples that reducers wrote.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bumpalo::Bump;

use super::assembly::Assembly;
use super::folders::Folders;
use super::marker::{Entry, RowsHash};
use crate::cancel::KillSwitch;
use crate::error::At;
use crate::format::encode::parquet;
use crate::format::tuples;
use crate::plan::{Job, Output, OutputFormat};
use crate::storage::Appender;
use crate::value::Column;
use crate::{Error, Result};

const BLOCK_BYTES: usize = 256 << 10;

/// The published files, by their folders and the hashes of their rows.
pub(super) type Alike<'a> = HashMap<(&'a str, RowsHash), &'a Entry>;

/// How many files an output may have in its folders. Its marker lists them all, and is held in memory.
pub(super) struct Allowance {
    most: usize,
    taken: AtomicUsize,
}

impl Allowance {
    /// Given the config's `memory`.
    pub fn new(memory: usize) -> Self {
        const LEAST: usize = 75_000;
        const BYTES_FOR_A_FILE: usize = 2 << 10;
        Self { most: LEAST.max(memory / BYTES_FOR_A_FILE), taken: AtomicUsize::new(0) }
    }

    pub fn take(&self, files: usize) -> Result<()> {
        if self.taken.fetch_add(files, Relaxed) + files <= self.most {
            return Ok(());
        }
        Err(Error::failed(format!(
            "output_by would make more than {} files, one for each part in each folder; have fewer parts, name \
             columns that have fewer values, or give `memory` 2 KiB for each file",
            self.most
        )))
    }
}

/// Visits stretches of whole tuples.
type Visit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;
/// Has all of a file's tuples visited.
type Rows<'a> = &'a dyn Fn(Visit) -> Result<()>;

/// `name` is what a part's files are called in their folders.
impl Assembly<'_> {
    /// Takes a published file over.
    pub fn keep(&self, entry: &Entry, name: &str) -> Result<Entry> {
        match self.job.output.format {
            OutputFormat::Delta => self.staging.keep(entry, &entry.name),
            _ => self.staging.keep(entry, &format!("{}{name}", entry.folder())),
        }
    }

    /// A folder whose rows are those of a file in `alike` keeps that file.
    pub fn write(&self, rows: &Path, name: &str, alike: &Alike) -> Result<Vec<Entry>> {
        let (output, columns) = (&self.job.output, Column::with_unique_names(self.job.program.columns()));
        if output.folders.is_empty() {
            return Ok(vec![self.write_file(name, output, &columns, &|visit| read_tuples(rows, visit))?]);
        }
        let mut folders = Folders::new(&columns, &output.folders, &self.staging.dir, self.memory / 4);
        read_tuples(rows, &mut |tuples| folders.deal(tuples))?;
        let columns = folders.other_columns();
        let output = output.clone().with_format(output.format, &columns);
        let sorted = folders.sorted();
        self.allowance.take(sorted.len())?;
        let mut entries = Vec::with_capacity(sorted.len());
        for folder in sorted {
            let (rows, hash) = folder.content();
            // Two parts may have equal rows in a folder, and a Delta table cannot list one file twice.
            let is_own =
                |old: &&&Entry| output.format != OutputFormat::Delta || stem(&old.name) == stem(name);
            let kept = alike.get(&(&folder.path[..], hash)).filter(is_own);
            let path = format!("{}{name}", folder.path);
            let entry = match kept.filter(|entry| entry.is_intact(&self.staging.current)) {
                Some(entry) => self.keep(entry, name)?,
                None => self.write_file(&path, &output, &columns, &|visit| folders.replay(folder, visit))?,
            };
            entries.push(Entry { content: Some((rows, hash)), ..entry });
        }
        Ok(entries)
    }

    fn write_file(&self, name: &str, output: &Output, columns: &[Column], rows: Rows) -> Result<Entry> {
        let file = self.staging.create(name)?;
        encode(output, columns, self.memory / 2, &self.staging.dir, Appender::new(&file), rows)
            .map_err(|error| error.within(name))?;
        file.close()?;
        self.staging.add(name)
    }
}

/// A Delta table's file name, without its folder and generation.
fn stem(name: &str) -> Option<&str> {
    name.rsplit('/').next()?.split("-g").next()
}

/// How many bytes rows have in a file, given them as reducers write them.
pub(super) fn measure(job: &Job, rows: &[u8]) -> Result<u64> {
    let (output, mut file) = (&job.output, Vec::new());
    if output.is_lines() {
        return Ok(output.compression.map_or(rows.len(), |it| it.compress(rows).len()) as u64);
    }
    let columns = Column::with_unique_names(job.program.columns());
    encode(output, &columns, usize::MAX, &output.dir, &mut file, &|visit| visit(rows))?;
    Ok(file.len() as u64)
}

pub(super) fn encode(
    output: &Output,
    columns: &[Column],
    memory: usize,
    scratch: &Path,
    mut file: impl Write + Send,
    rows: Rows,
) -> Result<()> {
    if output.is_parquet() {
        let mut writer = parquet::Writer::new(file, columns, output.compression, memory, scratch)?;
        rows(&mut |tuples| KillSwitch::check_current().and_then(|()| writer.push(tuples)))?;
        return writer.finish();
    }
    let mut flush = |lines: &mut Vec<u8>| {
        let compressed = output.compression.map(|compression| compression.compress(lines));
        file.write_all(compressed.as_ref().unwrap_or(lines)).map_err(Error::failed)?;
        lines.clear();
        KillSwitch::check_current()
    };
    let (mut lines, mut arena) = (output.header.clone().unwrap_or_default(), Bump::new());
    rows(&mut |stretch| {
        for (tuple, weight) in tuples::iter(stretch) {
            arena.reset();
            let row = arena.alloc_slice_fill_iter(tuples::values(tuple, columns, &arena));
            for _ in 0..weight {
                output.encoder.put(&mut lines, row);
                if lines.len() >= BLOCK_BYTES {
                    flush(&mut lines)?;
                }
            }
        }
        Ok(())
    })?;
    flush(&mut lines)
}

fn read_tuples(path: &Path, visit: Visit) -> Result<()> {
    let (file, mut buffer) = (File::open(path).at(path)?, Vec::new());
    while (&file).take(BLOCK_BYTES as u64).read_to_end(&mut buffer).at(path)? > 0 {
        let whole = tuples::whole_len(&buffer);
        visit(&buffer[..whole])?;
        buffer.drain(..whole);
    }
    if buffer.is_empty() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof).at(path) }
}

#[cfg(test)]
mod tests {
    use super::Allowance;

    #[test]
    fn the_files_of_all_parts_count_towards_a_limit_that_grows_with_memory() {
        for (memory, most) in [(32 << 20, 75_000), (512 << 20, 262_144)] {
            let allowance = Allowance::new(memory);
            allowance.take(most - 1).and_then(|()| allowance.take(1)).unwrap();
            assert!(allowance.take(1).unwrap_err().to_string().contains(&format!("more than {most} files")));
        }
    }
}
