//! A job's sources, found by id, by name or by identity.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::source::{Source, SourceId};
use super::stamp::{Census, Identity};

#[derive(Default)]
pub(super) struct Sources {
    all: BTreeMap<SourceId, Box<Source>>,
    /// For each input, those that are present.
    named: Vec<HashMap<Box<[u8]>, SourceId, foldhash::fast::RandomState>>,
    identities: BTreeSet<(usize, Identity, SourceId)>,
    unsettled: BTreeSet<SourceId>,
    /// Of those that are present.
    census: Census,
    doubtful: BTreeSet<SourceId>,
}

impl Sources {
    pub fn get(&self, id: SourceId) -> &Source {
        &self.all[&id]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (SourceId, &Source)> {
        self.all.iter().map(|(id, source)| (*id, &**source))
    }

    pub fn named(&self, input: usize, name: &[u8]) -> Option<SourceId> {
        self.named.get(input)?.get(name).copied()
    }

    pub fn with_identity(&self, input: usize, identity: Identity) -> impl Iterator<Item = SourceId> {
        let all = (input, identity, SourceId(0))..=(input, identity, SourceId(u64::MAX));
        self.identities.range(all).map(|&(.., id)| id)
    }

    /// Those whose last row does not count yet.
    pub fn unsettled(&self) -> impl Iterator<Item = SourceId> {
        self.unsettled.iter().copied()
    }

    pub fn census(&self) -> &Census {
        &self.census
    }

    /// Those present that may have to be read again though their stamps stay.
    pub fn doubtful(&self) -> impl Iterator<Item = &Source> {
        self.doubtful.iter().map(|&id| self.get(id))
    }

    pub fn insert(&mut self, id: SourceId, source: Source) {
        if source.present {
            self.named.resize_with(self.named.len().max(source.input + 1), HashMap::default);
            self.named[source.input].insert(source.name[..].into(), id);
            self.census.add(source.input, &source.name, source.stamp);
            self.doubtful.extend((source.suspect || source.window.is_some()).then_some(id));
        }
        if !source.is_settled() {
            self.unsettled.insert(id);
        }
        self.identities.insert((source.input, source.stamp.identity, id));
        self.all.insert(id, Box::new(source));
    }

    pub fn remove(&mut self, id: SourceId) -> Option<Source> {
        let source = *self.all.remove(&id)?;
        if self.named(source.input, &source.name) == Some(id) {
            self.named[source.input].remove(&source.name[..]);
        }
        if source.present {
            self.census.remove(source.input, &source.name, source.stamp);
        }
        self.unsettled.remove(&id);
        self.doubtful.remove(&id);
        self.identities.remove(&(source.input, source.stamp.identity, id));
        Some(source)
    }
}
