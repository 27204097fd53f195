//! Divides the keys among parts, and finds the parts that can stay as they are published.

use std::path::Path;

use twox_hash::XxHash3_64;

use super::marker::{Marker, Part};
use crate::Result;
use crate::catalog::Snapshot;
use crate::plan::{Job, Numbering, Parts};
use crate::shuffle;
use crate::shuffle::{KeyRange, Merge, View};
use crate::value::key::{self, Order};

/// For a look at a few records of each run.
const PEEK_BYTES: usize = 4096;

pub(crate) struct Layout {
    pub(super) slots: Vec<Slot>,
    pub(super) presentation: String,
}

pub(super) struct Slot {
    /// `None` for a spare part.
    pub keys: Option<KeyRange>,
    /// The published part, if it is still right.
    pub kept: Option<Part>,
}

impl Layout {
    /// Whether `dir` holds all that the snapshot gives.
    pub fn is_current(job: &Job, snapshot: &Snapshot, marker: &Marker, dir: &Path) -> bool {
        marker.state == snapshot.lineage
            && marker.presentation == presentation(job)
            && marker.entries().all(|entry| entry.is_intact(dir))
    }

    pub fn new(job: &Job, snapshot: &Snapshot, old: Option<&Marker>, dir: &Path) -> Result<Self> {
        let presentation = presentation(job);
        let old = old.filter(|old| old.presentation == presentation && old.state.id == snapshot.lineage.id);
        let old_cuts = old.and_then(cuts_of);
        let ranges = ranges(job, snapshot, old_cuts.as_deref())?;
        let mut slots: Vec<_> = ranges.into_iter().map(|keys| Slot { keys, kept: None }).collect();

        if let (Some(old), Some(old_cuts), Some((since, changed))) = (old, old_cuts, &snapshot.changed)
            && old.state.revision == *since
            && old.no_input == snapshot.views.is_empty()
        {
            let old_ranges = KeyRange::default().divide(&old_cuts);
            for (index, (slot, part)) in slots.iter_mut().zip(&old.parts).enumerate() {
                if slot.keys.as_ref() == old_ranges.get(index)
                    && part.file.as_ref().is_none_or(|file| file.is_intact(dir))
                    && !slot.keys.as_ref().map_or(Ok(false), |keys| reaches_into(changed, keys))?
                {
                    slot.kept = Some(part.clone());
                } else if job.program.shape().numbering != Numbering::None {
                    // The rows of all later parts may get other numbers.
                    break;
                }
            }
        }
        Ok(Self { slots, presentation })
    }

    /// About how many bytes of records have to be merged.
    pub fn bytes(&self, views: &[View]) -> u64 {
        let to_write = self.slots.iter().filter(|slot| slot.kept.is_none()).count();
        views.iter().map(View::bytes).sum::<u64>() / self.slots.len().max(1) as u64 * to_write as u64
    }
}

fn presentation(job: &Job) -> String {
    let output = &job.output;
    let files = (output.parts, output.part_prefix, &output.header, output.gzip, output.omit_empty_parts);
    // Rejects are listed by path, and cuts are keys, which only the same meaning spells alike.
    let paths: Vec<_> = job.inputs.iter().map(|input| input.files.display(b"_")).collect();
    let (counters, meaning) = (job.program.counter_names(), job.program.meaning());
    let text = format!("{files:?} {paths:?} {counters:?} {meaning} {}", job.program.presentation());
    format!("{:016x}", XxHash3_64::oneshot(text.as_bytes()))
}

fn cuts_of(marker: &Marker) -> Option<Vec<Vec<u8>>> {
    marker
        .parts
        .iter()
        .skip(1)
        .filter_map(|part| part.start.as_ref())
        .map(|it| hex::decode(it).ok())
        .collect()
}

fn ranges(job: &Job, snapshot: &Snapshot, old_cuts: Option<&[Vec<u8>]>) -> Result<Vec<Option<KeyRange>>> {
    let cut = |write: &dyn Fn(&mut Vec<u8>)| {
        let mut cut = Vec::new();
        write(&mut cut);
        cut
    };
    let (count, cuts) = match job.output.parts {
        Parts::Range(count) => {
            (count, shuffle::part_cuts(&snapshot.views, count, old_cuts, &*job.program, PEEK_BYTES)?)
        }
        Parts::Numbered(count) => {
            (count, (1..count).map(|part| cut(&|out| key::put_part(out, part))).collect())
        }
        Parts::PerSource => {
            let names = snapshot.names.iter().skip(1);
            let cuts = names.map(|name| cut(&|out| key::put_text(out, name, Order::Ascending)));
            (snapshot.names.len(), cuts.collect())
        }
    };
    let mut ranges: Vec<_> = KeyRange::default().divide(&cuts).into_iter().map(Some).collect();
    ranges.resize(count, None);
    Ok(ranges)
}

fn reaches_into(views: &[View], keys: &KeyRange) -> Result<bool> {
    for view in views.chunks(1) {
        if Merge::open(view, keys, PEEK_BYTES)?.current().is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
