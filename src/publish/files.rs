//! Makes the files of a part that is not one file of lines, from the tuples that reducers wrote.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bumpalo::Bump;

use crate::cancel::KillSwitch;
use crate::error::At;
use crate::format::encode::parquet;
use crate::format::tuples;
use crate::plan::{Job, Output};
use crate::value::Column;
use crate::{Error, Result};

const BLOCK_BYTES: usize = 256 << 10;

/// How many files an output may have in its folders. Its marker lists them all, and is held in memory.
pub(super) struct FileLimit {
    most: usize,
    taken: AtomicUsize,
}

impl FileLimit {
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
type TupleVisitor<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;
/// Has all of a file's tuples visited.
pub(super) type Rows<'a> = &'a dyn Fn(TupleVisitor) -> Result<()>;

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

pub(super) fn read_tuples(path: &Path, visit: TupleVisitor) -> Result<()> {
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
    use super::FileLimit;

    #[test]
    fn the_files_of_all_parts_count_towards_a_limit_that_grows_with_memory() {
        for (memory, most) in [(32 << 20, 75_000), (512 << 20, 262_144)] {
            let allowance = FileLimit::new(memory);
            allowance.take(most - 1).and_then(|()| allowance.take(1)).unwrap();
            assert!(allowance.take(1).unwrap_err().to_string().contains(&format!("more than {most} files")));
        }
    }
}
