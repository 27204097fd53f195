//! A job's runs, and which of their records count.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use super::id_set::IdSet;
use super::versions::Versions;
use crate::shuffle::{Run, Version, View};

pub(super) struct Stored {
    /// The records of versions that are still held.
    pub live: View,
    pub counted: Option<View>,
}

impl Stored {
    fn new(run: &Arc<Run>, versions: &Versions) -> Option<Self> {
        Some(Self {
            live: View::of(run, |version| versions.holds(version))?,
            counted: View::of(run, |version| versions.counts(version)),
        })
    }
}

/// A cache: the counted records, combined across sources, so that publishing need not merge each source's
/// copy of a key. It is lost when a version that it has combined stops counting.
#[derive(Default)]
pub(super) struct Summary {
    /// The `combined` runs, each of another key range, then whatever has been added since.
    pub views: Option<Vec<View>>,
    pub combined: usize,
    /// No version after this has been combined, or is being combined.
    pub newest: u64,
    pub building: Option<Building>,
    /// Combining did not pay when it was last tried, and is not tried again below this size.
    pub futile_below: u64,
    pub last_loss: Option<Instant>,
}

/// A new summary that waits for `left` more merges.
#[derive(Default)]
pub(super) struct Building {
    pub left: usize,
    pub combined: Vec<View>,
    /// What has been added since it began.
    pub additions: Vec<View>,
}

impl Summary {
    fn add(&mut self, view: View) {
        let additions = self.building.as_mut().map(|building| &mut building.additions);
        [self.views.as_mut(), additions].into_iter().flatten().for_each(|views| views.push(view.clone()));
    }

    /// Leaves out the `touched` versions that it shows.
    fn strike(&mut self, touched: &IdSet) {
        let strike = |views: &mut Vec<View>, from: usize| {
            let added = views.split_off(from);
            views.extend(added.iter().filter_map(|view| view.only(|version| !touched.contains(version.0))));
        };
        self.views.iter_mut().for_each(|views| strike(views, self.combined));
        self.building.iter_mut().for_each(|building| strike(&mut building.additions, 0));
    }
}

#[derive(Default)]
pub(super) struct Runs {
    pub stored: BTreeMap<u64, Stored>,
    /// Since the last commit: those to list in the catalog, those of them to sync first, and those to strike out.
    pub unlisted: BTreeSet<u64>,
    pub unsynced: BTreeSet<u64>,
    pub dropped: Vec<Arc<Run>>,
    /// Struck out, but still pinned.
    pub lingering: Vec<Arc<Run>>,
    pub summary: Summary,
}

impl Runs {
    /// Adds a run that holds nothing new: one read from the catalog, or merged from others.
    pub fn insert(&mut self, run: &Arc<Run>, versions: &Versions) -> Option<&Stored> {
        let stored = Stored::new(run, versions)?;
        Some(self.stored.entry(run.id).insert_entry(stored).into_mut())
    }

    /// Adds a run of new records.
    pub fn add(&mut self, run: &Arc<Run>, versions: &Versions) {
        self.unlisted.insert(run.id);
        if let Some(view) = self.insert(run, versions).and_then(|stored| stored.counted.clone()) {
            self.summary.add(view);
        }
    }

    /// Follows a change to the `touched` versions, and drops the runs in which nothing is left.
    pub fn revise(&mut self, touched: &IdSet, versions: &Versions) {
        if touched.is_empty() {
            return;
        }
        self.summary.strike(touched);
        for (id, old) in std::mem::take(&mut self.stored) {
            let run = old.live.run.clone();
            if !old.live.owners().any(|owner| touched.contains(owner.version.0)) {
                self.stored.insert(id, old);
                continue;
            }
            let is_combined = |id: u64| id <= self.summary.newest && touched.contains(id);
            if old.counted.iter().flat_map(View::owners).any(|owner| is_combined(owner.version.0)) {
                (self.summary.views, self.summary.building) = (None, None);
                self.summary.last_loss = Some(Instant::now());
            }
            let begun = |version: Version| touched.contains(version.0) && versions.counts(version);
            View::of(&run, begun).into_iter().for_each(|view| self.summary.add(view));
            if self.insert(&run, versions).is_none() {
                self.dropped.push(run);
            }
        }
    }

    pub fn counted(&self) -> Vec<View> {
        self.stored.values().filter_map(|stored| stored.counted.clone()).collect()
    }
}
