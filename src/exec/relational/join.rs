//! An incremental sort-merge join. The shuffle has brought both sides' rows of one key together. The right ones are
//! held, and the left ones go by.
//!
//! A row that has not changed is compared with the other side's changed rows. Only if one of those matches can it
//! gain its first match or lose its last, and only then is it compared with the others, until one matches.
//!
//! A pair is in doubt if one of its rows is, or its condition is a fault. A sure match settles that a row has one. With
//! none but those in doubt, whatever depends on having a match is in doubt too.

use bumpalo::Bump;

use super::doubts::Doubts;
use super::held::{HeldRows, SpillRoom};
use super::layout::StageLayout;
use super::message;
use super::operator::{Incremental, RowVisitor};
use super::records::{KeyGroup, Need, Records};
use super::subject::Subject;
use super::weights::Weights;
use crate::Result;
use crate::cancel::KillSwitch;
use crate::disk::SpoolReader;
use crate::plan::relational::fault::{self, Message};
use crate::plan::relational::{self, Encoding, JoinKind};
use crate::value::key::{self, Order};
use crate::value::{Value, record};

/// A join that gives no rows still hears, after so many comparisons, that the engine is stopping.
const COMPARED_UNCHECKED: u32 = 1 << 16;

/// One of a join's inputs, and the bits of the sides that it reads.
pub(super) struct JoinInput<'a> {
    pub operator: Box<dyn Incremental + 'a>,
    pub sides: u64,
}

pub(super) struct MergeJoin<'a> {
    left: JoinInput<'a>,
    right: JoinInput<'a>,
    /// Only a full join holds the left rows.
    lefts: Partners,
    rights: Partners,
    matcher: Matcher<'a>,
    reader: SpoolReader,
    /// What the left rows that sort alike start with.
    start: Vec<u8>,
    /// Whether left rows need not be read where there are no right ones, and right rows where nothing can match.
    skips_left: bool,
    skips_right: bool,
}

/// The held rows of one input.
struct Partners {
    changed: HeldRows,
    kept: HeldRows,
    has_doubts: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hand {
    Left,
    Right,
}

/// A row in search of its matches.
#[derive(Clone, Copy)]
struct Seeker<'a> {
    key: &'a [u8],
    doubt: Option<&'a Message>,
    row: &'a [u8],
    hand: Hand,
    weights: Weights,
    /// Whether only what changes is needed of its results.
    is_quiet: bool,
    can_match: bool,
}

/// When a row has matches.
#[derive(Default)]
struct Matches {
    sure: Weights,
    doubts: Doubts,
}

struct Matcher<'a> {
    plan: &'a relational::Join,
    layout: &'a StageLayout,
    /// A NULL for each of the left's columns, and the right's.
    nulls: [Vec<u8>; 2],
    reader: SpoolReader,
    arena: Bump,
    row: Vec<u8>,
    compared: u32,
}

impl<'a> MergeJoin<'a> {
    pub fn new(
        plan: &'a relational::Join,
        layout: &'a StageLayout,
        [left, right]: [JoinInput<'a>; 2],
        room: SpillRoom,
    ) -> Self {
        let held = || HeldRows::new(room.share(4), 1);
        let partners = || Partners { changed: held(), kept: held(), has_doubts: false };
        let widths = [plan.left_width, plan.columns.len() - layout.key.len() - plan.left_width];
        let (nulls, reader) = (widths.map(|width| vec![key::NULL; width]), SpoolReader::default());
        Self {
            left,
            right,
            lefts: partners(),
            rights: partners(),
            matcher: Matcher {
                plan,
                layout,
                nulls,
                reader,
                arena: Bump::new(),
                row: Vec::new(),
                compared: 0,
            },
            reader: SpoolReader::default(),
            start: Vec::new(),
            skips_left: matches!(plan.kind, JoinKind::Inner | JoinKind::Semi) && !plan.left.requires(),
            skips_right: plan.kind != JoinKind::Full && !plan.right.requires(),
        }
    }

    #[inline]
    fn can_match(&self, mut key: &[u8]) -> bool {
        let relational::Join { strict, columns, .. } = self.matcher.plan;
        !key.contains(&key::NULL)
            || (0..=strict.iter().copied().max().unwrap_or(0))
                .all(|place| columns[place].split(&mut key) != [key::NULL] || !strict.contains(&place))
    }
}

impl Incremental for MergeJoin<'_> {
    fn rows(&mut self, group: KeyGroup, records: &mut Records, need: Need, visit: RowVisitor) -> Result<()> {
        let (plan, can_match, key_width) =
            (self.matcher.plan, self.can_match(group.key), self.matcher.layout.key.len());
        let Self { left, right, lefts, rights, matcher, reader, start, .. } = self;
        let [left_changed, right_changed] = [left.sides, right.sides].map(|sides| group.changed & sides != 0);
        let is_whole = need != Need::Changes;
        if !(is_whole || left_changed || right_changed) {
            return Ok(());
        }
        if can_match
            && matcher.layout.can_fail
            && let Some(message) = Encoding::first_fault(&matcher.layout.key, group.key)
        {
            // It might match any row, under any key.
            let fail = &mut |_: &[u8], weights: Weights| match weights.new {
                0 => Ok(()),
                _ => Err(message::error(message)),
            };
            return [right, left]
                .into_iter()
                .try_for_each(|it| it.operator.rows(group, records, Need::All, fail));
        }
        // A result changes only if one of its rows does, or if a row gains its first match or loses its last. So an
        // input is needed for its own rows' sake, and as far as it takes to know which of the other's have a match.
        // Without a residual every row matches every other, and one is enough to know that.
        let own = if is_whole { Need::All } else { Need::Changes };
        let any_match = if plan.residual.is_some() { Need::All } else { Need::Existence };
        let right_need = match plan.kind {
            // Under a NULL key the two sides do not affect each other.
            _ if !can_match => own,
            // These give nothing of a right row.
            JoinKind::Semi | JoinKind::Anti | JoinKind::Mark => any_match,
            // A changed left row pairs with right rows that have not changed.
            _ if is_whole || left_changed => Need::All,
            // No left row has changed, so neither has a pair whose right row has not.
            JoinKind::Inner => Need::Changes,
            // Likewise, but a left row stands alone at the times when it has no match.
            JoinKind::Left | JoinKind::Full => any_match,
        };
        rights.clear();
        if can_match || !self.skips_right {
            right.operator.rows(group, records, right_need, &mut |row, weights| rights.push(row, weights))?;
        }
        let any = rights.total();
        if any == Weights::NONE && self.skips_left {
            return Ok(());
        }
        // Where one match is as good as any, unchanged left rows care only whether the right side is empty.
        let affects_left = match plan.kind.gives_pairs() || plan.residual.is_some() || rights.has_doubts {
            true => !rights.changed.is_empty(),
            false => (any.old > 0) != (any.new > 0),
        };
        let left_need = match plan.kind {
            _ if !can_match => own,
            _ if affects_left => Need::All,
            // A right row stands alone at the times when no left row matches it.
            JoinKind::Full => own.max(any_match),
            _ => own,
        };
        lefts.clear();
        // Changes need no order.
        let (order, left_columns) =
            (plan.order.as_ref().filter(|_| !records.has_past()), &plan.columns[key_width..]);
        if let Some(order) =
            order.filter(|order| order.sorting < plan.left_width && can_match && any != Weights::NONE)
        {
            let (alike, pair) = (&mut lefts.changed, &mut matcher.row);
            left.operator.rows(group, records, left_need, &mut |row, weights| {
                if alike.is_empty() || !row.starts_with(start) {
                    interleave(alike, &rights.changed, pair, visit)?;
                    row[..Encoding::measure(&left_columns[..order.sorting], row)].clone_into(start);
                }
                alike.push(row, weights)
            })?;
            if !alike.is_empty() {
                return interleave(alike, &rights.changed, pair, visit);
            }
        }
        let mut join = |hand, row: &[u8], weights: Weights, partners: &Partners, visit: RowVisitor| {
            let ((doubt, row), is_quiet) = (fault::split_doubt(row), !is_whole && weights.change() == 0);
            matcher.join(
                Seeker { key: group.key, doubt, row, hand, weights, is_quiet, can_match },
                partners,
                visit,
            )
        };
        let mut rights_are_due = plan.kind == JoinKind::Full;
        left.operator.rows(group, records, left_need, &mut |row, weights| {
            if rights_are_due && can_match && any != Weights::NONE {
                lefts.push(row, weights)?;
            } else if rights_are_due && order.is_some_and(|order| are_null(&order.shown, left_columns, row)) {
                rights_are_due = false;
                rights
                    .changed
                    .for_each(reader, |row, weights| join(Hand::Right, row, weights, lefts, visit))?;
            }
            join(Hand::Left, row, weights, rights, visit)
        })?;
        for held in [&rights.changed, &rights.kept].into_iter().filter(|_| rights_are_due) {
            held.for_each(reader, |row, weights| join(Hand::Right, row, weights, lefts, visit))?;
        }
        Ok(())
    }
}

/// Gives the pairs of left rows that sort `alike`, in the order of the right rows, and forgets those left rows.
fn interleave(alike: &mut HeldRows, rights: &HeldRows, pair: &mut Vec<u8>, visit: RowVisitor) -> Result<()> {
    let mut reader = SpoolReader::default();
    if !alike.is_empty() {
        rights.for_each(&mut SpoolReader::default(), |right, times| {
            alike.for_each(&mut reader, |left, weights| {
                concatenate(pair, None, [left, right]);
                visit(pair, weights.times(times)?)
            })
        })?;
    }
    alike.clear();
    Ok(())
}

/// Whether a row has NULL at all these places.
fn are_null(places: &[usize], columns: &[Encoding], row: &[u8]) -> bool {
    places.iter().all(|&place| row[Encoding::measure(&columns[..place], row)] == key::NULL)
}

impl Partners {
    #[inline]
    fn clear(&mut self) {
        self.changed.clear();
        self.kept.clear();
        self.has_doubts = false;
    }

    #[inline]
    fn push(&mut self, row: &[u8], weights: Weights) -> Result<()> {
        self.has_doubts |= row.starts_with(&fault::DOUBT);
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
    fn join(&mut self, probe: Seeker, partners: &Partners, visit: RowVisitor) -> Result<()> {
        let (kind, mut matches) = (self.plan.kind, Matches::default());
        let gives_pairs = kind.gives_pairs() && probe.hand == Hand::Left;
        if probe.can_match {
            self.search(probe, &partners.changed, gives_pairs, &mut matches, visit)?;
        }
        let is_untouched = matches.sure == Weights::NONE && matches.doubts.times() == Weights::NONE;
        if probe.is_quiet && (is_untouched || kind == JoinKind::Inner) {
            return Ok(());
        }
        if probe.can_match {
            self.search(probe, &partners.kept, gives_pairs && !probe.is_quiet, &mut matches, visit)?;
        }
        if kind == JoinKind::Inner {
            return Ok(());
        }
        let unsure = probe.weights.without(matches.sure);
        self.give(probe, Ok(true), probe.weights.during(matches.sure), visit)?;
        self.give(probe, Ok(false), unsure.without(matches.doubts.times()), visit)?;
        matches
            .doubts
            .each(unsure)
            .try_for_each(|(message, weights)| self.give(probe, Err(message), weights, visit))
    }

    /// Gives the row that follows from whether `probe` has a match, if any does.
    #[inline(always)]
    fn give(
        &mut self,
        probe: Seeker,
        has_match: Result<bool, &Message>,
        weights: Weights,
        visit: RowVisitor,
    ) -> Result<()> {
        let (Self { plan, nulls, row, .. }, doubt) = (self, probe.doubt.or(has_match.err()));
        match (plan.kind, has_match) {
            _ if weights == Weights::NONE => return Ok(()),
            (JoinKind::Mark, _) => {
                concatenate(row, probe.doubt, [probe.row, &[]]);
                match has_match {
                    Ok(mark) => key::put(row, Value::Bool(mark), Order::Ascending),
                    Err(message) => fault::put(row, message),
                }
            }
            (JoinKind::Semi, Ok(true) | Err(_)) | (JoinKind::Anti, Ok(false) | Err(_)) => {
                concatenate(row, doubt, [probe.row, &[]]);
            }
            (JoinKind::Left, Err(message)) if plan.is_lookup => {
                concatenate(row, probe.doubt, [probe.row, &[]]);
                nulls[1].iter().for_each(|_| fault::put(row, message));
            }
            (JoinKind::Left | JoinKind::Full, Ok(false) | Err(_)) => match probe.hand {
                Hand::Left => concatenate(row, doubt, [probe.row, &nulls[1]]),
                Hand::Right => concatenate(row, doubt, [&nulls[0], probe.row]),
            },
            _ => return Ok(()),
        }
        visit(row, weights)
    }

    /// Adds up the pairs that match. Unless it gives them, it stops once there is a sure one at each time that matters.
    #[inline]
    fn search(
        &mut self,
        probe: Seeker,
        held: &HeldRows,
        gives_pairs: bool,
        matches: &mut Matches,
        visit: RowVisitor,
    ) -> Result<()> {
        if held.is_empty() {
            return Ok(());
        }
        held.rewind(&mut self.reader)?;
        while (gives_pairs || probe.weights.without(matches.sure) != Weights::NONE)
            && let Some((partner, weights)) = held.current(&self.reader)
        {
            let (len, (partner_doubt, partner)) = (partner.len(), fault::split_doubt(partner));
            let weights =
                if gives_pairs { probe.weights.times(weights)? } else { probe.weights.during(weights) };
            let [left, right] =
                if probe.hand == Hand::Left { [probe.row, partner] } else { [partner, probe.row] };
            let is_match = match &self.plan.residual {
                _ if weights == Weights::NONE => Ok(false),
                None => Ok(true),
                Some(residual) => {
                    self.arena.reset();
                    let (key, columns) = (&self.layout.key_names, &self.plan.columns);
                    Subject::locate(&[probe.key, left, right], key, columns, &self.arena).holds(residual)
                }
            };
            if is_match != Ok(false) {
                let doubt = partner_doubt.or(is_match.err());
                match doubt {
                    None => matches.sure += weights,
                    Some(message) => matches.doubts.note(message, weights),
                }
                if gives_pairs && !(self.plan.is_lookup && doubt.is_some()) {
                    concatenate(&mut self.row, probe.doubt.or(doubt), [left, right]);
                    visit(&self.row, weights)?;
                }
            }
            self.compared = (self.compared + 1) % COMPARED_UNCHECKED;
            if self.compared == 0 {
                KillSwitch::check_current()?;
            }
            held.advance(&mut self.reader, len)?;
        }
        Ok(())
    }
}

#[inline(always)]
fn concatenate(row: &mut Vec<u8>, doubt: Option<&Message>, [left, right]: [&[u8]; 2]) {
    row.clear();
    fault::put_doubt(row, doubt);
    record::append_bare(row, left);
    record::append_bare(row, right);
}
