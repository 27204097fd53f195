//! Tells the rows that generations removed and added, a line of JSON for each.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use super::generation::Generation;
use super::lookup::Lookup;
use super::publication::Publication;
use crate::catalog::{ChangeLog, RowSorter, for_each_net};
use crate::error::{At, Kind};
use crate::format::Encoder;
use crate::plan::Job;
use crate::shuffle::{RunDir, View};
use crate::{Error, Result};

/// The log may drop a run between the reading of its index and of that run.
const ATTEMPTS: usize = 3;

pub(crate) struct Changes<'a> {
    pub job: &'a Job,
    pub state_dir: &'a Path,
    pub since: u64,
    /// The most removals to give of each generation, and the most additions.
    pub limit: Option<u64>,
}

impl Changes<'_> {
    /// The generation that the output shows. While that is missing it is the log's last, or 0.
    pub fn last(&self) -> Result<u64> {
        match Generation::open(&self.job.output.dir)? {
            Some(generation) => Ok(generation.number()),
            None => Ok(ChangeLog::open(self.state_dir)?.last_generation().unwrap_or(0)),
        }
    }

    /// Writes the changes to a file without a name, so that nothing is held for however long they take to be read.
    /// Returns it, and the generation that they lead to.
    pub fn spool(
        &self,
        publication: impl Fn() -> Result<Option<Arc<Publication>>>,
    ) -> Result<(std::fs::File, u64)> {
        let scratch = self.state_dir.ancestors().find(|dir| dir.is_dir()).unwrap_or(self.state_dir);
        let attempt = || {
            let mut out = std::io::BufWriter::new(tempfile::tempfile_in(scratch).at(scratch)?);
            let mut write = |line: &[u8]| out.write_all(line).at(scratch);
            let last = self.write(&publication, scratch, &mut write)?;
            let mut file = out.into_inner().map_err(|error| error.into_error()).at(scratch)?;
            std::io::Seek::rewind(&mut file).at(scratch).map(|()| (file, last))
        };
        let is_overtaken = |spooled: &Result<_>| spooled.as_ref().is_err_and(|it| it.kind() == Kind::Damaged);
        (1..ATTEMPTS).map(|_| attempt()).find(|it| !is_overtaken(it)).unwrap_or_else(attempt)
    }

    fn write(
        &self,
        publication: &dyn Fn() -> Result<Option<Arc<Publication>>>,
        scratch: &Path,
        write: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<u64> {
        let last = self.last()?;
        if self.since == last {
            return Ok(last);
        }
        let log = ChangeLog::open(self.state_dir)?;
        if self.since > 0 {
            let between =
                log.between(self.since, last, self.job.output.changes).filter(|_| self.since < last);
            for (generation, run) in between.ok_or_else(|| self.gone(last))? {
                let views = Vec::from_iter(run.map(|id| log.view(id)).transpose()?);
                self.write_rows(generation, &views, i64::is_negative, write)?;
                self.write_rows(generation, &views, i64::is_positive, write)?;
            }
            return Ok(last);
        }
        let dir = tempfile::Builder::new().prefix("changes-").tempdir_in(scratch).at(scratch)?;
        let runs = RunDir::new(dir.path().to_owned(), 0);
        let (generation, views) = match log.rows_of(last, &runs)? {
            Some(views) => (last, views),
            None => {
                let mut sorter = RowSorter::new(&runs, self.job.program.columns());
                let mut take = |row: &[u8]| sorter.take(row).map(|()| true);
                let found = Lookup::default().find(self.job, publication, &Encoder::Tuples, &mut take)?;
                (found.generation, sorter.finish()?)
            }
        };
        self.write_rows(generation, &views, i64::is_positive, write).map(|()| generation)
    }

    /// Why a job without a log has only its present rows.
    pub fn none_kept(job: &Job) -> Error {
        let cure = "give it changes = 100, say, and start again with the rows since 0";
        Error::new(Kind::Gone, format!("`{}` keeps no changes; {cure}", job.name))
    }

    fn gone(&self, last: u64) -> Error {
        let (Self { since, job, .. }, kept) = (self, self.job.output.changes);
        let why = match kept {
            _ if *since > last => format!("`{}` is at generation {last}, not yet at {since}", job.name),
            0 => return Self::none_kept(job),
            _ => format!(
                "the changes of `{}` since generation {since} are not kept (changes = {kept})",
                job.name
            ),
        };
        Error::new(Kind::Gone, format!("{why}; to start again, forget your rows and ask for those since 0"))
    }

    fn write_rows(
        &self,
        generation: u64,
        views: &[View],
        is_wanted: fn(i64) -> bool,
        write: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut allowed, mut has_enough) = (0..self.limit.unwrap_or(u64::MAX), false);
        let written = for_each_net(views, &[], |row, diff| {
            if !is_wanted(diff) {
                return Ok(());
            }
            has_enough = allowed.next().is_none();
            if has_enough {
                return Err(Error::cancelled());
            }
            let start = format!(r#"{{"generation":{generation},"diff":{diff},"row":"#);
            [start.as_bytes(), row, b"}\n"].into_iter().try_for_each(&mut *write)
        });
        if has_enough { Ok(()) } else { written }
    }
}
