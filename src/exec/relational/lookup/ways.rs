//! The way of a side's rows up through their stage's operators, and the operands that they meet.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use crate::exec::relational::layout::StageLayout;
use crate::plan::relational::{Encoding, Join, JoinKind, Operator, Shuffle, Source, Steps};

/// A query's stages, for the sake of their joins.
#[derive(Clone, Copy)]
pub(crate) struct Joins<'a> {
    pub(in crate::exec::relational) shuffles: &'a [Shuffle],
    pub(in crate::exec::relational) layouts: &'a Arc<[StageLayout]>,
}

pub(super) struct Way<'a> {
    pub joins: Joins<'a>,
    pub stage: usize,
    pub hops: Vec<Hop<'a>>,
    /// Whether each row's results follow from it and the other operands alone, and go on to later stages.
    pub is_passable: bool,
}

pub(super) enum Hop<'a> {
    Join(Meeting<'a>),
    Then(&'a Steps),
}

pub(super) struct Meeting<'a> {
    pub join: &'a Join,
    /// Which operand the rows belong to.
    pub is_left: bool,
    /// The place of the join's first side among the stage's.
    first_side: usize,
}

/// All that an operand of a join is made from.
pub(crate) struct Sources {
    /// That of the join.
    pub stage: usize,
    pub inputs: BTreeSet<usize>,
    pub earlier_stages: BTreeSet<usize>,
}

impl<'a> Way<'a> {
    /// `None` where every row must get to the stage.
    pub fn of(joins: Joins<'a>, stage: usize, side: u8) -> Option<Self> {
        let shuffle = &joins.shuffles[stage];
        if shuffle.keyed.is_some() || shuffle.operator.requires() || joins.is_in_loop(stage) {
            return None;
        }
        let (mut hops, mut operator, mut first_side) = (Vec::new(), &shuffle.operator, 0);
        loop {
            operator = match operator {
                Operator::Then(input, steps) => {
                    hops.insert(0, Hop::Then(steps));
                    input
                }
                Operator::Join(join) => {
                    let first_left = first_side + join.right.sides().len();
                    let is_left = usize::from(side) >= first_left;
                    hops.insert(0, Hop::Join(Meeting { join, is_left, first_side }));
                    first_side = if is_left { first_left } else { first_side };
                    if is_left { &join.left } else { &join.right }
                }
                _ => break,
            };
        }
        let mut way = Self { joins, stage, hops, is_passable: false };
        way.meetings().next()?;
        way.is_passable = matches!(operator, Operator::Rows(_))
            && stage + 1 < joins.shuffles.len()
            && way.meetings().all(Meeting::is_row_by_row);
        Some(way)
    }

    pub fn meetings(&self) -> impl Iterator<Item = &Meeting<'a>> {
        self.hops.iter().filter_map(|hop| if let Hop::Join(meeting) = hop { Some(meeting) } else { None })
    }

    /// Those of the other operand, unless a recursion is among them.
    pub fn sources(&self, meeting: &Meeting) -> Option<Sources> {
        let (mut inputs, mut earlier_stages) = (BTreeSet::new(), BTreeSet::new());
        let mut unseen = Vec::from_iter(meeting.other().sources());
        while let Some(source) = unseen.pop() {
            match source {
                Source::Table(input) => _ = inputs.insert(input),
                Source::Stage(stage) if self.joins.is_in_loop(stage) => return None,
                Source::Stage(stage) if earlier_stages.insert(stage) => {
                    unseen.extend(self.joins.shuffles[stage].operator.sources());
                }
                Source::Stage(_) => {}
            }
        }
        Some(Sources { stage: self.stage, inputs, earlier_stages })
    }
}

impl Joins<'_> {
    fn is_in_loop(self, stage: usize) -> bool {
        self.shuffles[stage..]
            .iter()
            .any(|last| matches!(&last.operator, Operator::Loop(it) if it.first_stage <= stage))
    }
}

impl<'a> Meeting<'a> {
    /// Whether a row has no effect unless the other operand has its key.
    pub fn drops_unmatched(&self) -> bool {
        match self.join.kind {
            JoinKind::Inner | JoinKind::Semi => true,
            JoinKind::Left | JoinKind::Anti | JoinKind::Mark => !self.is_left,
            JoinKind::Full => false,
        }
    }

    /// Whether no result depends on two rows of this operand.
    fn is_row_by_row(&self) -> bool {
        self.join.kind == JoinKind::Inner || self.is_left && self.join.kind != JoinKind::Full
    }

    /// Whether the other operand's keys alone do not settle the results.
    pub fn needs_rows(&self) -> bool {
        self.join.kind.gives_pairs() || self.join.residual.is_some()
    }

    pub fn other(&self) -> &'a Operator {
        if self.is_left { &self.join.right } else { &self.join.left }
    }

    pub fn other_sides(&self) -> Range<usize> {
        let first = self.first_side + if self.is_left { 0 } else { self.join.right.sides().len() };
        first..first + self.other().sides().len()
    }

    pub fn other_columns(&self, key_width: usize) -> &'a [Encoding] {
        let (left, right) = self.join.columns[key_width..].split_at(self.join.left_width);
        if self.is_left { right } else { left }
    }
}
