//! Finds where a merge can stop between groups, so that one pass can be reduced as many small ranges.

use std::sync::Arc;

use super::key_range::LONGEST_CUT;
use super::{Cut, Keys, prefix};

pub(super) struct Pause {
    every: u64,
    cut: Cut,
    program: Arc<dyn Keys>,
    /// How many records have been let through since the last pause.
    pub given: u64,
    /// Once they are enough, the group that has to end first.
    last_group: Option<Vec<u8>>,
}

impl Pause {
    pub fn new(every: u64, cut: Cut, program: Arc<dyn Keys>) -> Self {
        Self { every: every.max(1), cut, program, given: 0, last_group: None }
    }

    /// Looks at the next `records`. Returns the first that must wait, and a short key to cut at before it.
    pub fn find<'a, T>(&mut self, records: &[T], key: impl Fn(&T) -> &'a [u8]) -> Option<(usize, Vec<u8>)> {
        let due = self.every.saturating_sub(self.given);
        self.given += records.len() as u64;
        let due = usize::try_from(due).ok().filter(|&due| due <= records.len())?;
        let group = self.last_group.get_or_insert_with(|| {
            let last = key(&records[due - 1]);
            last[..if self.cut == Cut::Keys { last.len() } else { self.program.group_len(last) }].to_vec()
        });
        let first = due + records[due..].partition_point(|record| key(record).starts_with(group));
        let next = key(records.get(first)?);
        let len = prefix::shared(group, next) + 1;
        (self.given, self.last_group) = (0, None);
        (len <= LONGEST_CUT).then(|| (first, next[..len].to_vec()))
    }
}
