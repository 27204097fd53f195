//! The rejects that stand against a job: its own, and those of every job that it reads, however indirectly.
//!
//! Jobs that read the same file reject the same rows of it, and such a row counts once.

use std::collections::HashMap;
use std::iter::Peekable;

use twox_hash::XxHash3_128;

use super::committed::Committed;
use super::files::{RejectingFile, Rejects};
use super::head::Lineage;
use crate::Result;
use crate::plan::Reject;

#[derive(Default)]
pub(crate) struct StandingRejects {
    /// Of each job that has any, and whether that is the job itself.
    jobs: Vec<(Rejects, bool)>,
    pub count: u64,
    /// How many of them the job has rejected itself.
    pub own: u64,
    /// The same number means the same rejects. `None` if there are none.
    pub digest: Option<u128>,
}

/// A file that has rejects, as one job or several have read it.
pub(crate) struct RejectedFile<'a> {
    /// As messages show it.
    pub file: String,
    /// Whether the job has rejected any of it itself.
    pub is_own: bool,
    readings: Vec<RejectingFile<'a>>,
}

impl Committed {
    /// `upstream` has the state of each job that this one reads, directly or not, once.
    pub fn standing_rejects(&self, upstream: &[&Self]) -> Result<StandingRejects> {
        let (mut standing, mut described) = (StandingRejects::default(), String::new());
        let nodes = self.nodes(upstream);
        for committed in [self].into_iter().chain(upstream.iter().copied()) {
            let is_own = nodes.iter().chain([&self]).any(|own| own.job.name == committed.job.name);
            let count @ 1.. = committed.files.rejected() else { continue };
            standing.jobs.push((Rejects::open(&committed.job, &committed.catalog.read()?)?, is_own));
            standing.count += count;
            standing.own += if is_own { count } else { 0 };
            let Lineage { id, revision, .. } = committed.lineage();
            let paths = Vec::from_iter(committed.job.inputs.iter().map(|input| input.files.display(b"_")));
            described += &match committed.job.is_node() {
                true => committed.basis()?,
                false => format!("{id} {revision} {count} {paths:?};"),
            };
        }
        standing.count -= standing.repeated()?;
        standing.digest = (standing.count > 0).then(|| XxHash3_128::oneshot(described.as_bytes()));
        Ok(standing)
    }
}

impl StandingRejects {
    /// In the order of their names.
    pub fn files(&self) -> impl Iterator<Item = Result<RejectedFile<'_>>> {
        let mut jobs =
            Vec::from_iter(self.jobs.iter().map(|(rejects, is_own)| (rejects.iter().peekable(), *is_own)));
        std::iter::from_fn(move || next_file(&mut jobs).transpose())
    }

    /// How many of the jobs' rejects are also another job's.
    fn repeated(&self) -> Result<u64> {
        let mut repeated = 0;
        for file in self.files().take_while(|_| self.jobs.len() > 1) {
            let file = file?;
            if file.readings.len() > 1 {
                repeated +=
                    file.readings.iter().map(RejectingFile::count).sum::<Result<u64>>()? - file.count()?;
            }
        }
        Ok(repeated)
    }
}

fn next_file<'a>(
    jobs: &mut [(Peekable<impl Iterator<Item = Result<RejectingFile<'a>>>>, bool)],
) -> Result<Option<RejectedFile<'a>>> {
    let mut first: Option<String> = None;
    for (files, _) in jobs.iter_mut() {
        files.next_if(Result::is_err).transpose()?;
        let name = files.peek().and_then(|it| it.as_ref().ok()).map(|it| it.file.clone());
        first = first.into_iter().chain(name).min();
    }
    let Some(file) = first else { return Ok(None) };
    let mut found = RejectedFile { file, is_own: false, readings: Vec::new() };
    for (files, is_own) in jobs {
        if let Some(Ok(reading)) = files.next_if(|it| it.as_ref().is_ok_and(|it| it.file == found.file)) {
            found.is_own |= *is_own;
            found.readings.push(reading);
        }
    }
    Ok(Some(found))
}

impl RejectedFile<'_> {
    /// How many it has, listed or not. Those that are too many to list are taken to be the same in each job.
    pub fn count(&self) -> Result<u64> {
        if let [only] = &self.readings[..] {
            return only.count();
        }
        let mut unlisted = 0;
        for reading in &self.readings {
            unlisted = unlisted
                .max(reading.count()?.saturating_sub(reading.first(Reject::MAX_PER_FILE)?.len() as u64));
        }
        Ok(self.merged(Reject::MAX_PER_FILE)?.len() as u64 + unlisted)
    }

    /// Up to so many of those that are listed, by line.
    pub fn first(&self, most: usize) -> Result<Vec<Reject>> {
        let mut listed = self.merged(most)?;
        listed.truncate(most);
        Ok(listed)
    }

    /// The first so many of each job. One line can have several rejects that are alike, as under `explode`.
    fn merged(&self, most: usize) -> Result<Vec<Reject>> {
        let mut merged: Vec<Reject> = Vec::new();
        for reading in &self.readings {
            let mut known = HashMap::<_, usize>::new();
            merged.iter().for_each(|it| *known.entry((it.line, it.cause.clone())).or_default() += 1);
            for reject in reading.first(most)? {
                match known.get_mut(&(reject.line, reject.cause.clone())) {
                    Some(count @ 1..) => *count -= 1,
                    _ => merged.push(reject),
                }
            }
        }
        merged.sort_by_key(|reject| reject.line);
        Ok(merged)
    }
}
