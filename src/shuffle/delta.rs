//! Two states of a job's records, and the groups in which they differ.

use std::collections::HashMap;

use super::{Cursor, Framer, Groups, KeyRange, Merge, RunDir, RunWriter, Sizes, Version, View};
use crate::Result;

/// How much of the touched groups' names is held at once.
const GROUP_BYTES: usize = 256 << 10;

/// `new` is `old`, with `added` and without `removed`. The last two may have records in common.
#[derive(Clone, Debug, Default)]
pub(crate) struct Delta {
    pub old: Vec<View>,
    pub new: Vec<View>,
    pub added: Vec<View>,
    pub removed: Vec<View>,
}

impl Delta {
    pub fn between(old: Vec<View>, new: Vec<View>) -> Self {
        let only_in = |these: &[View], those: &[View]| {
            let those: HashMap<_, _> = those.iter().map(|view| (view.run.id, view)).collect();
            let rest =
                |view: &View| those.get(&view.run.id).map_or(Some(view.clone()), |it| view.without(it));
            these.iter().filter_map(rest).collect()
        };
        Self { added: only_in(&new, &old), removed: only_in(&old, &new), old, new }
    }

    /// The records that were added or removed.
    pub fn changed(&self) -> Vec<View> {
        [&self.added[..], &self.removed[..]].concat()
    }

    /// Whether any of them is in `keys`.
    pub fn touches(&self, keys: &KeyRange) -> Result<bool> {
        for view in self.added.iter().chain(&self.removed) {
            if Cursor::open(view, keys, 0)?.advance()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Visits the groups in `keys` that have changed records, many at a time, for [`Merge::of_groups`].
    /// `group_len` tells how many bytes of a key name its group.
    pub fn for_touched(
        &self,
        keys: &KeyRange,
        read_bytes: usize,
        group_len: impl Fn(&[u8]) -> usize,
        mut visit: impl FnMut(Groups) -> Result<()>,
    ) -> Result<()> {
        let mut changed = Merge::open(&self.changed(), keys, read_bytes)?;
        let (mut groups, mut bytes) = (Vec::<Vec<u8>>::new(), 0);
        while let Some(record) = changed.current() {
            if groups.last().is_none_or(|last| !record.key.starts_with(last)) {
                if bytes > GROUP_BYTES {
                    visit(std::mem::take(&mut groups).into())?;
                    bytes = 0;
                }
                let group = &record.key[..group_len(record.key)];
                bytes += group.len() + size_of::<Vec<u8>>();
                groups.push(group.to_vec());
            }
            changed.advance()?;
        }
        if groups.is_empty() { Ok(()) } else { visit(groups.into()) }
    }
}

/// Copies a view's records into a run of their own, which goes when it is dropped. Reads only the frames that hold
/// some, where the run can tell.
pub(crate) fn copy_out(view: &View, dir: &RunDir) -> Result<View> {
    let sizes = Sizes { frame: view.run.longest_frame().min(4 << 10), slice: 256 << 10, read: 0 };
    let mut writer = RunWriter::create(dir)?;
    let mut append = |slice| writer.append(slice);
    let mut framer = Framer::new(&[Version(0)], sizes, &mut append);
    for stretch in view.stretches()? {
        let mut cursor = Cursor::in_frames(view, stretch, sizes.slice);
        while cursor.advance()? {
            let extent = cursor.extent(cursor.start);
            framer.push(&cursor.frame[extent.key..], extent.key_len(), extent.end - extent.value, 0)?;
        }
    }
    let owners = framer.finish()?;
    Ok(View::whole(writer.finish(&owners)?.run))
}
