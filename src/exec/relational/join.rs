//! Joins the rows of one key. The right ones are held, and the left ones go by.
//!
//! A row that has not changed is compared with the other side's changed rows. Only if one of those matches can it
//! gain its first match or lose its last, and only then is it compared with the others, until one matches.

use bumpalo::Bump;

use super::held::{Held, Room};
use super::operator::{Operator, Visit};
use super::records::{Group, Need, Records};
use super::subject::Subject;
use super::weights::Weights;
use crate::Result;
use crate::cancel::KillSwitch;
use crate::plan::relational::{self, JoinKind};
use crate::storage::SpoolReader;
use crate::value::Value;
use crate::value::key::{self, Order};

/// A join that gives no rows still hears, after so many comparisons, that the engine is stopping.
const COMPARED_UNCHECKED: u32 = 1 << 16;

/// One of a join's inputs, and the bits of the sides that it reads.
pub(super) struct Input<'a> {
    pub operator: Box<dyn Operator + 'a>,
    pub sides: u64,
}

pub(super) struct Join<'a> {
    left: Input<'a>,
    right: Input<'a>,
    /// Only a full join holds the left rows.
    lefts: Partners,
    rights: Partners,
    matcher: Matcher<'a>,
    reader: SpoolReader,
    /// Left rows that may fail are read even without a match, so that an error does not depend on its partners.
    skips_unmatched: bool,
}

/// The held rows of one input.
struct Partners {
    changed: Held,
    kept: Held,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hand {
    Left,
    Right,
}

/// A row in search of its matches.
#[derive(Clone, Copy)]
struct Probe<'a> {
    key: &'a [u8],
    row: &'a [u8],
    hand: Hand,
    weights: Weights,
    /// Whether only what changes is needed of its results.
    is_quiet: bool,
    can_match: bool,
}

struct Matcher<'a> {
    plan: &'a relational::Join,
    /// A NULL for each of the left's columns, and the right's.
    nulls: [Vec<u8>; 2],
    reader: SpoolReader,
    arena: Bump,
    row: Vec<u8>,
    compared: u32,
}

impl<'a> Join<'a> {
    pub fn new(
        plan: &'a relational::Join,
        key_width: usize,
        [left, right]: [Input<'a>; 2],
        room: Room,
    ) -> Self {
        let partners =
            || Partners { changed: Held::new(room.share(4), 1), kept: Held::new(room.share(4), 1) };
        let widths = [plan.left_width, plan.columns.len() - key_width - plan.left_width];
        let (nulls, reader) = (widths.map(|width| vec![key::NULL; width]), SpoolReader::default());
        let matcher = Matcher { plan, nulls, reader, arena: Bump::new(), row: Vec::new(), compared: 0 };
        let skips_unmatched = matches!(plan.kind, JoinKind::Inner | JoinKind::Semi) && !plan.left.can_fail();
        let reader = SpoolReader::default();
        Self { left, right, lefts: partners(), rights: partners(), matcher, reader, skips_unmatched }
    }

    #[inline]
    fn can_match(&self, mut key: &[u8]) -> bool {
        let relational::Join { strict, columns, .. } = self.matcher.plan;
        !key.contains(&key::NULL)
            || (0..=strict.iter().copied().max().unwrap_or(0))
                .all(|place| columns[place].split(&mut key) != [key::NULL] || !strict.contains(&place))
    }
}

impl Operator for Join<'_> {
    fn rows(&mut self, group: Group, records: &mut Records, need: Need, visit: Visit) -> Result<()> {
        let (plan, can_match) = (self.matcher.plan, self.can_match(group.key));
        let Self { left, right, lefts, rights, matcher, reader, .. } = self;
        let [left_changed, right_changed] = [left.sides, right.sides].map(|sides| group.changed & sides != 0);
        let is_whole = need != Need::Changes;
        if !(is_whole || left_changed || right_changed) {
            return Ok(());
        }
        // What is needed of an input for its own rows' sake, and to know which of the other's have a match.
        let own = if is_whole { Need::All } else { Need::Changes };
        let any_match = if plan.residual.is_some() { Need::All } else { Need::Witness };
        let right_need = match plan.kind {
            _ if !can_match => own,
            JoinKind::Semi | JoinKind::Anti | JoinKind::Mark => any_match,
            _ if is_whole || left_changed => Need::All,
            JoinKind::Inner => Need::Changes,
            JoinKind::Left | JoinKind::Full => any_match,
        };
        rights.clear();
        if can_match || plan.kind == JoinKind::Full {
            right.operator.rows(group, records, right_need, &mut |row, weights| rights.push(row, weights))?;
        }
        let any = rights.total();
        if any == Weights::NONE && self.skips_unmatched {
            return Ok(());
        }
        let affects_left = match plan.kind.gives_pairs() || plan.residual.is_some() {
            true => !rights.changed.is_empty(),
            false => (any.old > 0) != (any.new > 0),
        };
        let left_need = match plan.kind {
            _ if !can_match => own,
            _ if affects_left => Need::All,
            JoinKind::Full => own.max(any_match),
            _ => own,
        };
        let probe = |hand, weights: Weights| {
            let is_quiet = !is_whole && weights.change() == 0;
            Probe { key: group.key, row: &[], hand, weights, is_quiet, can_match }
        };
        lefts.clear();
        left.operator.rows(group, records, left_need, &mut |row, weights| {
            if plan.kind == JoinKind::Full && can_match && any != Weights::NONE {
                lefts.push(row, weights)?;
            }
            matcher.join(Probe { row, ..probe(Hand::Left, weights) }, rights, visit)
        })?;
        if plan.kind == JoinKind::Full {
            for held in [&rights.changed, &rights.kept] {
                held.rewind(reader)?;
                while let Some((row, weights)) = held.current(reader) {
                    matcher.join(Probe { row, ..probe(Hand::Right, weights) }, lefts, visit)?;
                    held.advance(reader, row.len())?;
                }
            }
        }
        Ok(())
    }
}

impl Partners {
    #[inline]
    fn clear(&mut self) {
        self.changed.clear();
        self.kept.clear();
    }

    #[inline]
    fn push(&mut self, row: &[u8], weights: Weights) -> Result<()> {
        if weights.change() == 0 { &mut self.kept } else { &mut self.changed }.push(row, weights)
    }

    fn total(&self) -> Weights {
        let mut total = self.changed.total;
        total += self.kept.total;
        total
    }
}

impl Matcher<'_> {
    /// Gives what the join makes of one row. A right row's pairs have been given already.
    #[inline]
    fn join(&mut self, probe: Probe, partners: &Partners, visit: Visit) -> Result<()> {
        let (kind, mut matches) = (self.plan.kind, Weights::NONE);
        let gives_pairs = kind.gives_pairs() && probe.hand == Hand::Left;
        if probe.can_match {
            self.search(probe, &partners.changed, gives_pairs, &mut matches, visit)?;
        }
        if probe.is_quiet && (matches == Weights::NONE || kind == JoinKind::Inner) {
            return Ok(());
        }
        if probe.can_match {
            self.search(probe, &partners.kept, gives_pairs && !probe.is_quiet, &mut matches, visit)?;
        }
        let (with, without) = (probe.weights.during(matches), probe.weights.without(matches));
        let mut give = |parts: [&[u8]; 2], weights| match weights {
            Weights::NONE => Ok(()),
            _ => visit(concatenate(&mut self.row, parts), weights),
        };
        match (kind, probe.hand) {
            (JoinKind::Inner, _) => Ok(()),
            (JoinKind::Left | JoinKind::Full, Hand::Left) => give([probe.row, &self.nulls[1]], without),
            (JoinKind::Left | JoinKind::Full, Hand::Right) => give([&self.nulls[0], probe.row], without),
            (JoinKind::Semi, _) => give([probe.row, &[]], with),
            (JoinKind::Anti, _) => give([probe.row, &[]], without),
            (JoinKind::Mark, _) => {
                for (mark, weights) in [(true, with), (false, without)] {
                    if weights != Weights::NONE {
                        concatenate(&mut self.row, [probe.row, &[]]);
                        key::put(&mut self.row, Value::Bool(mark), Order::Ascending);
                        visit(&self.row, weights)?;
                    }
                }
                Ok(())
            }
        }
    }

    /// Adds up the pairs that match. Unless it gives them, it stops once there is one at each time that matters.
    #[inline]
    fn search(
        &mut self,
        probe: Probe,
        held: &Held,
        gives_pairs: bool,
        matches: &mut Weights,
        visit: Visit,
    ) -> Result<()> {
        if held.is_empty() {
            return Ok(());
        }
        held.rewind(&mut self.reader)?;
        while (gives_pairs || probe.weights.without(*matches) != Weights::NONE)
            && let Some((partner, weights)) = held.current(&self.reader)
        {
            let weights =
                if gives_pairs { probe.weights.times(weights)? } else { probe.weights.during(weights) };
            let [left, right] =
                if probe.hand == Hand::Left { [probe.row, partner] } else { [partner, probe.row] };
            let is_match = match &self.plan.residual {
                _ if weights == Weights::NONE => false,
                None => true,
                Some(residual) => {
                    self.arena.reset();
                    let pair = Subject::locate(&[probe.key, left, right], &self.plan.columns, &self.arena);
                    pair.holds(residual).or_else(|cause| weights.fail(cause).map(|()| false))?
                }
            };
            if is_match {
                *matches += weights;
                if gives_pairs {
                    visit(concatenate(&mut self.row, [left, right]), weights)?;
                }
            }
            self.compared = (self.compared + 1) % COMPARED_UNCHECKED;
            if self.compared == 0 {
                KillSwitch::check_current()?;
            }
            let len = partner.len();
            held.advance(&mut self.reader, len)?;
        }
        Ok(())
    }
}

#[inline(always)]
fn concatenate<'a>(row: &'a mut Vec<u8>, [left, right]: [&[u8]; 2]) -> &'a [u8] {
    row.clear();
    row.extend_from_slice(left);
    row.extend_from_slice(right);
    row
}
