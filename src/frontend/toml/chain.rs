//! Works out from their paths which jobs read which, and refuses directories that collide.

use std::path::{Path, PathBuf};

use super::document::{Mistake, Place};
use super::keys::JobKeys;
use super::paths::{self, overlap};
use super::values::List;
use crate::source::FileSet;

/// Jobs are named by their index in `jobs`.
pub(super) struct Layout<'a> {
    pub jobs: Vec<Placed<'a>>,
    /// Every job, after those that it reads.
    pub order: Vec<usize>,
}

pub(super) struct Placed<'a> {
    pub name: &'a str,
    pub keys: &'a JobKeys,
    pub output: PathBuf,
    /// The job's own input, then its join's.
    pub sides: Vec<Side>,
}

impl Placed<'_> {
    pub fn upstream(&self) -> impl Iterator<Item = usize> {
        self.sides.iter().flat_map(|side| side.upstream.iter().copied())
    }
}

pub(super) struct Side {
    /// The table that holds its keys.
    pub table: Place,
    pub files: FileSet,
    /// The jobs whose parts are among the files.
    pub upstream: Vec<usize>,
    /// Whether there may be files that no job wrote.
    pub has_plain_files: bool,
}

impl<'a> Layout<'a> {
    pub fn new(base: &Path, state: &Path, entries: &[(&'a str, &'a JobKeys)]) -> Result<Self, Mistake> {
        let mut jobs: Vec<Placed> = Vec::new();
        for &(name, keys) in entries {
            let place = Place::job(name).key("output");
            let output = paths::directory(base, &keys.output, &place)?;
            let refuse =
                |problem: &str| Err(place.mistake(format!("{problem}; give it a directory of its own")));
            if base.starts_with(&output) {
                return refuse("the output would hold the config");
            }
            if overlap(&output, state) {
                return refuse("the output overlaps the state directory");
            }
            if let Some(other) = jobs.iter().find(|other| overlap(&output, &other.output)) {
                return refuse(&format!("the output overlaps that of job `{}`", other.name));
            }
            jobs.push(Placed { name, keys, output, sides: Vec::new() });
        }
        for reader in 0..jobs.len() {
            let (table, keys) = (Place::job(jobs[reader].name), jobs[reader].keys);
            let survey = Survey { base, state, jobs: &jobs, reader };
            let mut sides = vec![survey.side(table.clone(), &keys.input, keys.exclude.as_ref())?];
            if let Some(join) = &keys.join
                && let Some(input) = &join.input
            {
                sides.push(survey.side(table.key("join"), input, join.exclude.as_ref())?);
            }
            jobs[reader].sides = sides;
        }
        let mut layout = Self { jobs, order: Vec::new() };
        (0..entries.len()).try_for_each(|job| layout.visit(job, &mut Vec::new()))?;
        Ok(layout)
    }

    /// Puts `job` in the order. Each of `readers` reads the next, and the last reads `job`.
    fn visit(&mut self, job: usize, readers: &mut Vec<usize>) -> Result<(), Mistake> {
        if self.order.contains(&job) {
            return Ok(());
        }
        if let Some(start) = readers.iter().position(|&reader| reader == job) {
            let cycle = readers[start..].iter().chain([&job]).map(|&it| format!("`{}`", self.jobs[it].name));
            let cycle = cycle.collect::<Vec<_>>().join(" reads ");
            let message = format!("the jobs form a cycle: {cycle}; change one input or output");
            return Err(Place::job(self.jobs[job].name).key("input").mistake(message));
        }
        readers.push(job);
        for upstream in self.jobs[job].upstream().collect::<Vec<_>>() {
            self.visit(upstream, readers)?;
        }
        readers.pop();
        self.order.push(job);
        Ok(())
    }

    pub fn is_read(&self, job: usize) -> bool {
        self.jobs.iter().flat_map(Placed::upstream).any(|upstream| upstream == job)
    }
}

/// What the inputs of the job `reader` are compared with.
struct Survey<'a> {
    base: &'a Path,
    state: &'a Path,
    jobs: &'a [Placed<'a>],
    reader: usize,
}

impl Survey<'_> {
    fn side(&self, table: Place, input: &List, exclude: Option<&List>) -> Result<Side, Mistake> {
        let place = table.key("input");
        let exclude = exclude.map_or(&[][..], |list| &list.0);
        if input.0.is_empty() {
            return Err(place.mistake("name at least one directory, file or glob"));
        }
        // Each pattern is tried alone, so that a mistake is shown at its item.
        for (item, pattern) in input.0.iter().enumerate() {
            paths::check_spelling(pattern, &place.item(item))?;
            FileSet::new(self.base, &input.0[item..=item], &[])
                .map_err(|why| place.item(item).mistake(why))?;
        }
        for (item, pattern) in exclude.iter().enumerate() {
            paths::check_spelling(pattern, &table.key("exclude").item(item))?;
        }
        let files =
            FileSet::new(self.base, &input.0, exclude).map_err(|why| table.key("exclude").mistake(why))?;

        let (mut upstream, mut has_plain_files) = (Vec::new(), false);
        for root in files.roots() {
            let real = paths::resolve(&root);
            let finds = paths::finder(&files, &root);
            if finds(self.state, "file") {
                let message = "the input overlaps the state directory; set `state` to a place outside it";
                return Err(place.mistake(message));
            }
            let jobs = self.jobs.iter().enumerate();
            upstream
                .extend(jobs.filter(|(_, job)| finds(&job.output, "part-r-00000")).map(|(index, _)| index));
            has_plain_files |= !self.jobs.iter().any(|job| real.starts_with(&job.output));
        }
        if upstream.contains(&self.reader) {
            let message = "the output overlaps the job's input, so the job would read what it writes; \
                           give it a directory outside the input";
            return Err(Place::job(self.jobs[self.reader].name).key("output").mistake(message));
        }
        upstream.sort_unstable();
        upstream.dedup();
        Ok(Side { table, files, upstream, has_plain_files })
    }
}
