//! Chooses where to cut the sorted keys: into parts, and into ranges to merge side by side.

use super::index::Mark;
use super::key_range::{KeyRange, LONGEST_CUT};
use super::{Cursor, Cut, Keys, Merge, View};
use crate::Result;

/// With fewer marks than this for each part, the records themselves are sampled.
const MARKS_PER_PART: usize = 32;

impl KeyRange {
    /// About how many bytes of `views` lie in it.
    pub fn bytes_in(&self, views: &[View]) -> u64 {
        stretches(views, self).iter().map(|stretch| stretch.bytes).sum()
    }
}

/// A mark, standing for the records up to the next one.
struct MarkSpan<'a> {
    view: &'a View,
    mark: &'a Mark,
    bytes: u64,
}

fn stretches<'a>(views: &'a [View], range: &KeyRange) -> Vec<MarkSpan<'a>> {
    let mut stretches = Vec::new();
    for view in views {
        let (footer, shown) = (&view.run.footer, view.bytes() as f64 / view.run.bytes() as f64);
        let first = footer.marks.partition_point(|mark| mark.key < range.start);
        for (index, mark) in footer.marks.iter().enumerate().skip(first) {
            if range.end.as_ref().is_some_and(|end| mark.key >= *end) {
                break;
            }
            let end = footer.marks.get(index + 1).map_or(footer.end, |next| next.offset);
            let bytes = ((end - mark.offset) as f64 * shown).ceil() as u64;
            stretches.push(MarkSpan { view, mark, bytes });
        }
    }
    stretches.sort_by_key(|stretch| &stretch.mark.key);
    stretches
}

impl MarkSpan<'_> {
    /// A place to cut at or just before the mark, if there is a short one.
    fn cut(&self, cut: Cut, program: &dyn Keys) -> Result<Option<Vec<u8>>> {
        if self.mark.key.len() < Mark::KEY_BYTES {
            return Ok(cut_before(&self.mark.key, cut, program));
        }
        let cursor = Cursor::at_mark(&self.view.run, self.mark)?;
        Ok(cut_before(cursor.record().key, cut, program))
    }
}

fn cut_before(key: &[u8], cut: Cut, program: &dyn Keys) -> Option<Vec<u8>> {
    let len = if cut == Cut::Keys { key.len() } else { program.group_len(key) };
    // A cut inside a group's name still falls between groups.
    (len > 0).then(|| key[..len.min(LONGEST_CUT)].to_vec())
}

/// Divides `range` into ranges of about `bytes` each, as far as the program allows.
pub(crate) fn split(
    views: &[View],
    range: &KeyRange,
    bytes: u64,
    cut: Cut,
    program: &dyn Keys,
) -> Result<Vec<KeyRange>> {
    let (mut cuts, mut size) = (Vec::new(), 0);
    if cut != Cut::Parts {
        for stretch in stretches(views, range) {
            if size >= bytes {
                cuts.extend(stretch.cut(cut, program)?.filter(|cut| range.has_inside(cut)));
                size = 0;
            }
            size += stretch.bytes;
        }
    }
    cuts.sort();
    cuts.dedup();
    Ok(range.divide(&cuts))
}

/// At most `parts - 1` cuts between groups, for parts of similar size. The `old` ones stay while they are
/// nearly as good, so that an update need not rewrite every part.
pub(crate) fn part_cuts(
    views: &[View],
    keys: &KeyRange,
    parts: usize,
    old: Option<&[Vec<u8>]>,
    program: &dyn Keys,
    read_bytes: usize,
) -> Result<Vec<Vec<u8>>> {
    if parts == 1 {
        return Ok(Vec::new());
    }
    let groups = sample_groups(views, keys, parts, program, read_bytes)?;
    let mut remaining: u64 = groups.iter().map(|(_, weight)| weight).sum();
    let (mut cuts, mut size) = (Vec::new(), 0);
    for (group, weight) in &groups {
        let open_parts = (parts - cuts.len()) as u64;
        if size > 0 && open_parts > 1 && (2 * size + weight) * open_parts > 2 * remaining {
            cuts.push(group.clone());
            remaining -= std::mem::take(&mut size);
        }
        size += weight;
    }
    let largest_part = |cuts: &[Vec<u8>]| {
        let mut sizes = vec![0; cuts.len() + 1];
        groups.iter().for_each(|(group, weight)| sizes[cuts.partition_point(|cut| cut <= group)] += weight);
        sizes.into_iter().max().unwrap_or(0)
    };
    Ok(match old {
        Some(old) if 2 * largest_part(old) <= 3 * largest_part(&cuts) => old.to_vec(),
        _ => cuts,
    })
}

/// Some groups in order, each with the bytes from it to the next.
fn sample_groups(
    views: &[View],
    keys: &KeyRange,
    parts: usize,
    program: &dyn Keys,
    read_bytes: usize,
) -> Result<Vec<(Vec<u8>, u64)>> {
    let stretches = stretches(views, keys);
    let spacing =
        stretches.iter().map(|stretch| stretch.bytes).sum::<u64>() / (parts * MARKS_PER_PART) as u64;
    let mut groups: Vec<(Vec<u8>, u64)> = Vec::new();
    let mut add = |weight: u64, group: &dyn Fn() -> Result<Option<Vec<u8>>>| {
        let due = groups.last().is_none_or(|(_, size)| *size > spacing);
        match (if due { group()? } else { None }, groups.last_mut()) {
            (Some(group), last) if last.as_ref().is_none_or(|last| last.0 < group) => {
                groups.push((group, weight))
            }
            (_, last) => last.into_iter().for_each(|(_, size)| *size += weight),
        }
        Result::<()>::Ok(())
    };
    if stretches.len() >= parts * MARKS_PER_PART + 2 * views.len() {
        stretches.iter().try_for_each(|stretch| add(stretch.bytes, &|| stretch.cut(Cut::Groups, program)))?;
    } else {
        let mut merge = Merge::open(views, keys, read_bytes)?;
        while let Some(record) = merge.current() {
            let bytes = 2 + record.key.len() + record.value.len();
            add(bytes as u64, &|| Ok(cut_before(record.key, Cut::Groups, program)))?;
            merge.advance()?;
        }
    }
    Ok(groups)
}
