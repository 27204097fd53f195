//! Merges runs into one, leaving hidden owners out and combining again.

use std::collections::HashMap;

use super::combine::Combining;
use super::framer::Framer;
use super::{KeyRange, Keys, Merge, Origins, RunDir, RunWriter, Sizes, Version, View, WrittenRun};
use crate::Result;

/// Whether the merged run remembers whose each record is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Provenance {
    Kept,
    /// Records combine across sources, so the run is good only while all of them stay.
    Forgotten,
}

/// `ranges` are in order, and apart. Only a run with some record may be stored.
pub(crate) fn remerge(
    views: &[View],
    ranges: &[KeyRange],
    provenance: Provenance,
    program: &dyn Keys,
    dir: &RunDir,
    sizes: Sizes,
) -> Result<WrittenRun> {
    let mut owners = Vec::new();
    let mut places = HashMap::new();
    let mut place_of = |version| {
        let version = if provenance == Provenance::Kept { version } else { Version(0) };
        *places.entry(version).or_insert_with(|| {
            owners.push(version);
            owners.len() - 1
        })
    };
    let mut renumber = |view: &View| -> Vec<usize> {
        let owners = view.run.owners().iter().enumerate();
        owners.map(|(place, owner)| if view.shows(place) { place_of(owner.version) } else { 0 }).collect()
    };
    let new_places: Vec<_> = views.iter().map(&mut renumber).collect();

    let mut writer = RunWriter::create(dir)?;
    let mut append = |slice| writer.append(slice);
    let mut out = Combining::new(program, Framer::new(&owners, sizes, &mut append));
    let _open = super::keep_open(views);
    for keys in ranges {
        let mut merge = Merge::open(views, keys, sizes.read)?;
        while let Some(record) = merge.current() {
            let (view, place) = merge.origin();
            out.push(merge.padded_key(), record.key.len(), record.value.len(), new_places[view][place])?;
            merge.advance()?;
        }
    }
    let owners = out.finish()?;
    writer.coming_from(Origins::of_all(views.iter().map(|view| view.run.origins()))).finish(&owners)
}
