//! Chooses what an input's rows are looked up in, by the sizes of the inputs.

use std::collections::VecDeque;

use super::lineage::{Demand, Lineage};
use super::ways::{Joins, Sources, Way};
use crate::exec::relational::routes::Routes;
use crate::plan::relational::{Operator, Shuffle, Source};
use crate::plan::{Job, LookupPolicy, OnDelete};

/// Storing less takes no longer than loading an operand does.
const LEAST_BYTES: u64 = 1 << 19;
/// Inputs that are nearer in size than this to the job's largest, as orders are to their lines, likely change with it.
const LEAST_RATIO: u64 = 5;
/// An input of at most so many bytes is soon read again, so it may rely on one that is half as large as the largest.
const SOON_READ: u64 = 32 << 20;

/// So many bytes of an input are about to be read.
pub(crate) struct Intake<'a> {
    pub policy: LookupPolicy,
    pub input: usize,
    pub unread: u64,
    /// Those of all inputs, once they are read.
    pub sizes: &'a [u64],
}

impl Intake<'_> {
    /// Whether an input's files can be read again, as lookups in it or of it may ask.
    pub fn suits(job: &Job, input: usize) -> bool {
        job.on_delete != OnDelete::Keep
            && job.inputs[input].upstream.is_empty()
            && job.clock_input() != Some(input)
    }

    pub fn is_large(policy: LookupPolicy, unread: u64) -> bool {
        policy == LookupPolicy::Always || policy != LookupPolicy::Never && unread >= LEAST_BYTES
    }

    /// Whether it pays to look them up in an operand, as far as the `other` input that it is made from has a say.
    pub fn may_rely_on(&self, operand: &Sources, other: usize) -> bool {
        let (bytes, largest) = (self.sizes[other], self.sizes.iter().copied().max().unwrap_or(0));
        let ratio = if self.sizes[self.input] <= SOON_READ { 2 } else { LEAST_RATIO };
        let is_small = match self.policy {
            LookupPolicy::Auto => !operand.is_sought && bytes <= self.unread.min(largest / ratio),
            LookupPolicy::OneOff => bytes <= self.unread,
            _ => true,
        };
        Self::is_large(self.policy, self.unread) && other != self.input && is_small
    }
}

/// What is to be done with the rows that come to one side.
pub(super) struct Choice<'a> {
    pub stage: usize,
    pub side: u8,
    /// The place of the choice whose bypass leads here, unless the input's own route does.
    pub after: Option<usize>,
    /// If its stage's joins are to be done in memory, their way and what each operand is made from.
    pub bypass: Option<(Way<'a>, Vec<Sources>)>,
    pub demands: Vec<Demand<'a>>,
}

/// Something that an input's rows are spared, for people to see.
pub(crate) struct Strategy {
    pub stage: usize,
    /// Whether they are joined in memory, or else only sifted before they are stored.
    pub is_bypass: bool,
    pub sources: Sources,
}

impl<'a> Joins<'a> {
    /// One for each side that the input's rows may come to, in the order in which they do.
    pub(super) fn choices(self, input: usize, is_at_hand: &dyn Fn(&Sources) -> bool) -> Vec<Choice<'a>> {
        let sides = |source, after| {
            Vec::from_iter(
                Routes::of(source, self.layouts).iter().map(|route| (route.stage, route.side.place, after)),
            )
        };
        let (lineage, mut choices) = (Lineage::new(self, is_at_hand), Vec::<Choice>::new());
        let mut reached = VecDeque::from(sides(Source::Table(input), None));
        while let Some((stage, side, after)) = reached.pop_front() {
            if choices.iter().any(|choice| (choice.stage, choice.side) == (stage, side)) {
                continue;
            }
            let bypass = Way::of(self, stage, side).filter(Way::is_passable).and_then(|way| {
                let sources = way.meetings().map(|meeting| self.sources(meeting.other).filter(is_at_hand));
                let sources = sources.collect::<Option<_>>()?;
                Some((way, sources))
            });
            if bypass.is_some() {
                reached.extend(sides(Source::Stage(stage), Some(choices.len())));
            }
            // On the way between, a sieve would only do what the next lookup does.
            let is_end = after.is_none() || bypass.is_none();
            let demands = if is_end { lineage.demands(stage, side) } else { Vec::new() };
            choices.push(Choice { stage, side, after, bypass, demands });
        }
        choices
    }

    /// Those that have a join.
    pub fn stages(self) -> impl Iterator<Item = usize> {
        let has_join = |shuffle: &Shuffle| {
            shuffle.operator.sides().len() > 1 && !matches!(shuffle.operator, Operator::Loop(_))
        };
        (0..self.shuffles.len()).filter(move |&stage| has_join(&self.shuffles[stage]))
    }

    /// If all operands that are at hand also fit the memory.
    pub fn strategies(self, input: usize, is_at_hand: &dyn Fn(&Sources) -> bool) -> Vec<Strategy> {
        let mut strategies = Vec::new();
        for Choice { stage, bypass, demands, .. } in self.choices(input, is_at_hand) {
            let is_bypass = bypass.is_some();
            let sources = bypass.map_or_else(
                || demands.into_iter().map(|demand| demand.sources).collect(),
                |(_, sources)| sources,
            );
            strategies.extend(sources.into_iter().map(|sources| Strategy { stage, is_bypass, sources }));
        }
        strategies
    }
}
