//! The steps of a round, each of which some groups take together on one thread.

use std::sync::Arc;

use futures::channel::mpsc::UnboundedSender;
use parking_lot::Mutex;

use crate::actors::context::Mode;
use crate::actors::round::{JobGroup, Trigger};
use crate::actors::status::Outcome;

/// Locked by the thread that works on it. The engine takes it away to stop its jobs.
pub(in crate::actors) type SharedGroup = Arc<Mutex<Option<JobGroup>>>;

/// A group in a round, with those who wait for that.
pub(super) struct Turn {
    pub group: SharedGroup,
    pub syncs: Vec<UnboundedSender<Outcome>>,
}

pub(super) enum Step {
    Survey(Vec<Turn>),
    Read(Vec<Turn>),
    Finish(Turn),
    Maintain(SharedGroup),
}

impl Step {
    pub fn groups(&self) -> Vec<SharedGroup> {
        match self {
            Self::Survey(turns) | Self::Read(turns) => turns.iter().map(|turn| turn.group.clone()).collect(),
            Self::Finish(Turn { group, .. }) | Self::Maintain(group) => vec![group.clone()],
        }
    }

    /// Goes on for as long as its groups stay together. Returns the steps by which they part.
    pub fn run(self, mode: Mode) -> Vec<Self> {
        let mut next = self.take(mode);
        while next.len() == 1 {
            next = next.remove(0).take(mode);
        }
        next
    }

    fn take(self, mode: Mode) -> Vec<Self> {
        let groups = self.groups();
        let mut locked = Vec::from_iter(groups.iter().map(|group| group.lock()));
        match self {
            Self::Survey(turns) => {
                for (group, turn) in locked.iter_mut().zip(&turns) {
                    let Some(group) = &mut **group else { continue };
                    // What a timed round leaves to do waits until now, so that a sync that came meanwhile went first.
                    if turn.syncs.is_empty() {
                        group.maintain();
                    }
                    group.begin(if turn.syncs.is_empty() { Trigger::Timer } else { Trigger::Sync });
                }
                JobGroup::survey(locked.iter_mut().filter_map(|group| group.as_mut()));
                let keys =
                    locked.iter().map(|group| group.as_ref().map(JobGroup::backlog_keys).unwrap_or_default());
                return linked(turns.into_iter().zip(keys)).map(Self::Read).collect();
            }
            Self::Read(turns) => {
                JobGroup::read(locked.iter_mut().filter_map(|group| group.as_mut()));
                let groups = locked.iter().flat_map(|group| &**group);
                if turns.len() > 2 && groups.clone().any(JobGroup::is_stopped) {
                    // A reload has cut their pipeline short, and the rest are still better off together.
                    groups.for_each(JobGroup::look_everywhere);
                    return vec![Self::Survey(turns)];
                }
                return turns.into_iter().map(Self::Finish).collect();
            }
            Self::Finish(Turn { syncs, .. }) => {
                let Some(group) = &mut *locked[0] else { return Vec::new() };
                let (outcome, is_asked) = (group.finish(), !syncs.is_empty());
                syncs.into_iter().for_each(|sync| _ = sync.unbounded_send(outcome));
                if is_asked && mode == Mode::Watch {
                    group.maintain();
                }
            }
            Self::Maintain(_) => locked[0].iter_mut().for_each(JobGroup::maintain),
        }
        Vec::new()
    }
}

/// Puts the turns together that have the key of a backlog in common.
fn linked(turns: impl Iterator<Item = (Turn, Vec<u128>)>) -> impl Iterator<Item = Vec<Turn>> {
    let mut sets: Vec<(Vec<Turn>, Vec<u128>)> = Vec::new();
    for (turn, keys) in turns {
        let alike = sets.extract_if(.., |(_, known)| keys.iter().any(|key| known.contains(key)));
        let (turns, known): (Vec<_>, Vec<_>) = alike.unzip();
        sets.push((turns.into_iter().flatten().chain([turn]).collect(), [known.concat(), keys].concat()));
    }
    sets.into_iter().map(|(turns, _)| turns)
}
