//! Completes a generation whose rows are written: names the parts, links those that stay, and adds the rest.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use super::files::{FileLimit, Rows, encode, read_tuples};
use super::folders::{self, Folders};
use super::layout::Layout;
use super::manifest::Manifest;
use super::marker::{Entry, Marker, Part, RowsHash};
use super::part::Written;
use super::staging::Staging;
use super::{delta, reports, sizing};
use crate::catalog::Snapshot;
use crate::disk::Appender;
use crate::plan::{Job, Output, OutputFormat};
use crate::shuffle::Cut;
use crate::value::Column;
use crate::{Result, disk};

/// The published files, by their folders and the hashes of their rows.
type Alike<'a> = HashMap<(&'a str, RowsHash), &'a Entry>;

pub(super) struct Assembly<'a> {
    pub job: &'a Job,
    pub layout: Layout,
    pub staging: Staging,
    pub generation: u64,
    /// For each thread.
    pub memory: usize,
    pub allowance: FileLimit,
}

pub(super) enum PartOrigin {
    Kept(Part),
    Written(Written),
}

impl Assembly<'_> {
    pub fn complete(
        self,
        parts: Vec<PartOrigin>,
        snapshot: &Snapshot,
        threads: usize,
    ) -> Result<(Arc<Marker>, Manifest)> {
        let (output, Layout { old, presentation, no_input, .. }) = (&self.job.output, &self.layout);
        let parts = Vec::from_iter(self.balance(parts)?.into_iter().enumerate());
        let kept = parts.iter().flat_map(|(_, part)| match part {
            PartOrigin::Kept(part) => &part.files[..],
            PartOrigin::Written(_) => &[],
        });
        let kept: HashSet<_> = kept.map(|entry| &entry.name).collect();
        self.allowance.take(if output.folders.is_empty() { 0 } else { kept.len() })?;
        let alike = old.iter().filter(|old| old.presentation == *presentation).flat_map(|old| old.files());
        let alike = alike.filter(move |entry| !kept.contains(&entry.name));
        let alike = alike.filter_map(|entry| Some(((entry.folder(), entry.content?.1), entry))).collect();
        let threads = if output.is_lines() { 1 } else { threads };
        let files = disk::side_by_side(&parts, threads, |(number, part)| self.files(*number, part, &alike))?;
        drop(alike);
        folders::check_count(files.iter().flatten().map(Entry::folder).collect::<HashSet<_>>().len())?;

        let mut manifest = Manifest::default();
        let part = |((_, origin), files)| match origin {
            PartOrigin::Kept(part) => {
                manifest.keep(&part, &self.layout.manifest);
                Ok(Part { files, ..part })
            }
            PartOrigin::Written(Written { index, .. }) => {
                let (start, total) =
                    (index.ranges().next().map(|first| hex::encode(first.start)), index.total());
                let (tally, counters) = (total.tally, total.counters);
                let index = start.is_some().then(|| manifest.add(index)).transpose()?;
                Ok(Part { start, files, tally, counters, index })
            }
        };
        let mut marker = Marker {
            generation: self.generation,
            published: UNIX_EPOCH.elapsed().map_or(0, |it| it.as_millis() as u64),
            state: snapshot.lineage,
            presentation: presentation.clone(),
            no_input: *no_input,
            parts: parts.into_iter().zip(files).map(part).collect::<Result<_>>()?,
            reports: Vec::new(),
            table: None,
        };
        marker.reports = reports::write(&self.staging, self.job, snapshot, &marker)?;
        if output.format == OutputFormat::Delta {
            marker.table = Some(delta::commit(&self.staging, self.job, old.as_deref(), &marker)?);
        }
        let marker = marker.publish(&self.staging)?;
        self.staging.sync()?;
        Ok((marker, manifest))
    }

    /// Evens out each stretch of written parts, if parts have a size.
    fn balance(&self, parts: Vec<PartOrigin>) -> Result<Vec<PartOrigin>> {
        let Some(size) = self.layout.part_bytes.filter(|_| self.job.program.shape().cut != Cut::Parts) else {
            return Ok(parts);
        };
        let (mut balanced, mut stretch) = (Vec::new(), Vec::new());
        for part in parts.into_iter().map(Some).chain([None]) {
            if let Some(PartOrigin::Written(written)) = part {
                stretch.push(written);
                continue;
            }
            let stretch = sizing::balance(self.job, std::mem::take(&mut stretch), size)?;
            balanced.extend(stretch.into_iter().map(PartOrigin::Written).chain(part));
        }
        Ok(balanced)
    }

    /// Puts a part's files in their place.
    fn files(&self, number: usize, part: &PartOrigin, alike: &Alike) -> Result<Vec<Entry>> {
        let (output, staging) = (&self.job.output, &self.staging);
        let name = output.part_name(number, self.generation);
        let written = match part {
            PartOrigin::Kept(part) => {
                return part.files.iter().map(|entry| self.keep(entry, &name)).collect();
            }
            PartOrigin::Written(written) => written,
        };
        if output.is_lines() && written.len > 0 {
            disk::rename(&written.path, &staging.dir.join(&name))?;
            return Ok(vec![staging.add(&name)?]);
        }
        let entries = match output.compression {
            _ if !output.is_lines() => self.write(&written.path, &name, alike)?,
            _ if output.omit_empty_parts => Vec::new(),
            // No bytes at all are no compressed file.
            Some(compression) => vec![staging.write(&name, &compression.compress(&[]))?],
            None => vec![staging.write(&name, &[])?],
        };
        disk::remove(&written.path).map(|()| entries)
    }

    /// Takes a published file over. `name` is what a part's files are called in their folders.
    fn keep(&self, entry: &Entry, name: &str) -> Result<Entry> {
        match self.job.output.format {
            OutputFormat::Delta => self.staging.keep(entry, &entry.name),
            _ => self.staging.keep(entry, &format!("{}{name}", entry.folder())),
        }
    }

    /// A folder whose rows are those of a file in `alike` keeps that file.
    fn write(&self, rows: &Path, name: &str, alike: &Alike) -> Result<Vec<Entry>> {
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
