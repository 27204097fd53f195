//! Joins a large input's blocks with small operands while it is read, so that no row is stored which those rule out.
//!
//! A lookup changes nothing of the plan. The small operand's records are stored as ever, and a block that cannot be
//! looked up is stored beside them, for the stage to join. A join's result is the sum of those of any parts of its
//! large operand, so the two ways mix freely. But what a lookup gave holds only for the operand that it saw: whoever
//! uses one must read the input again when that changes.

mod hashed;
mod probe;
mod ways;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use self::hashed::{Hashed, Loader};
use self::probe::Probe;
use self::ways::{Hop, Meeting, Way};
pub(crate) use self::ways::{Joins, Sources};
use super::blocks::{self, RouteTarget};
use super::held::SpillRoom;
use super::reduce::StageReducer;
use super::routes::Routes;
use crate::Result;
use crate::plan::relational::{Source, Step, Steps};
use crate::shuffle::{KeyRange, Merge, Origins, View};
use crate::value::{Block, Extremes};

const READ_BYTES: usize = 16 << 10;

/// Gives the records of all of an operand's sides, if it is worth looking up.
pub(crate) type Supply<'a> = &'a mut dyn FnMut(&Sources) -> Result<Option<Vec<View>>>;

/// Those for one input.
#[derive(Default)]
pub(crate) struct Lookups {
    /// By the stage and the side that they spare.
    shortcuts: BTreeMap<(usize, u8), Shortcut>,
    /// The inputs whose rows they hold.
    pub inputs: BTreeSet<usize>,
    pub bytes: usize,
}

/// What is done with a block in place of storing it.
struct Shortcut {
    key_width: usize,
    /// The operands without whose keys a row is of no use.
    filters: Vec<Arc<Hashed>>,
    /// If all operands are at hand: what makes the stage's rows of the side's, and where those go.
    bypass: Option<(Vec<Passage>, Routes)>,
}

enum Passage {
    Probe(Probe),
    Then(Steps),
}

/// What loading may take.
#[derive(Clone, Copy)]
pub(crate) struct Limits<'a> {
    /// For all operands.
    pub memory: usize,
    /// For each.
    pub keys: usize,
    pub scratch: &'a Path,
}

impl Joins<'_> {
    /// The operands that an input's rows meet first. If none is looked up, no other is.
    pub fn first_operands(self, input: usize) -> Vec<Sources> {
        let routes = Routes::of(Source::Table(input), self.layouts);
        let ways = routes.iter().filter_map(|route| Way::of(self, route.stage, route.side.place));
        let operands = |way: Way| {
            let useful = way.meetings().filter(|meeting| way.is_passable || meeting.drops_unmatched());
            Vec::from_iter(useful.filter_map(|meeting| way.sources(meeting)))
        };
        ways.flat_map(operands).collect()
    }

    /// Loads the operands that fit, in the order in which an input's rows meet them. `None` if there are none.
    pub fn lookups(self, input: usize, limits: Limits, supply: Supply) -> Result<Option<Lookups>> {
        let mut lookups = Lookups::default();
        let sides =
            |routes: &Routes| Vec::from_iter(routes.iter().map(|route| (route.stage, route.side.place)));
        let mut reached = BTreeSet::from_iter(sides(&Routes::of(Source::Table(input), self.layouts)));
        while let Some((stage, side)) = reached.pop_first() {
            let Some(way) = Way::of(self, stage, side) else { continue };
            let shortcut = lookups.shortcut(&way, limits, supply)?;
            reached.extend(shortcut.bypass.iter().flat_map(|(_, routes)| sides(routes)));
            if shortcut.bypass.is_some() || !shortcut.filters.is_empty() {
                lookups.shortcuts.insert((stage, side), shortcut);
            }
        }
        Ok((!lookups.shortcuts.is_empty()).then_some(lookups))
    }
}

impl Lookups {
    fn shortcut(&mut self, way: &Way, limits: Limits, supply: Supply) -> Result<Shortcut> {
        let (mut filters, mut passes) = (Vec::new(), way.is_passable.then(Vec::new));
        for hop in &way.hops {
            let meeting = match hop {
                Hop::Join(meeting) => meeting,
                Hop::Then(steps) => {
                    passes.iter_mut().for_each(|passes| passes.push(Passage::Then(Steps::clone(steps))));
                    continue;
                }
            };
            let sources = way.sources(meeting).filter(|_| passes.is_some() || meeting.drops_unmatched());
            let views = sources.as_ref().map(&mut *supply).transpose()?.flatten();
            let mut hash = |has_rows| {
                let (Some(sources), Some(views)) = (&sources, &views) else { return Ok(None) };
                let hashed = hash(
                    way,
                    meeting,
                    views,
                    has_rows,
                    Limits { memory: limits.memory.saturating_sub(self.bytes), ..limits },
                )?;
                hashed.iter().for_each(|hashed| {
                    self.bytes += hashed.bytes();
                    self.inputs.extend(&sources.inputs);
                });
                Result::<_>::Ok(hashed.map(Arc::new))
            };
            let mut hashed = if passes.is_some() { hash(meeting.needs_rows())? } else { None };
            passes = passes.zip(hashed.clone()).map(|(mut passes, hashed)| {
                passes.push(Passage::Probe(Probe::new(meeting, hashed)));
                passes
            });
            if meeting.drops_unmatched() {
                hashed = if hashed.is_none() { hash(false)? } else { hashed };
                filters.extend(hashed);
            }
        }
        let bypass = passes.map(|passes| (passes, Routes::of(Source::Stage(way.stage), way.joins.layouts)));
        Ok(Shortcut { key_width: way.joins.layouts[way.stage].key.len(), filters, bypass })
    }

    /// Those whose records will lack some of the input's rows.
    pub fn stages(&self) -> impl Iterator<Item = usize> {
        self.shortcuts.keys().map(|(stage, _)| *stage)
    }

    /// Whether rows that have come along `route` are sure to be dropped, given the `extremes` of their columns.
    pub(super) fn rule_out(&self, route: RouteTarget, mut extremes: Vec<Extremes>) -> bool {
        let Some(shortcut) = self.shortcuts.get(&(route.stage, route.side.place)) else { return false };
        // A key that cannot be computed fails the job, whatever would become of its row.
        if route.steps.can_fail() || route.steps.steps.iter().any(|step| matches!(step, Step::Require(_))) {
            return false;
        }
        if shortcut.filters.iter().any(|filter| !filter.may_match(&extremes)) {
            return true;
        }
        let Some((passes, routes)) = &shortcut.bypass else { return false };
        for pass in passes {
            match pass {
                Passage::Probe(probe) => probe.widen(&mut extremes),
                Passage::Then(_) => return false,
            }
        }
        routes.iter().all(|route| {
            !route.steps.may_pass(&extremes) || self.rule_out(route, route.steps.extremes(&extremes))
        })
    }

    /// Takes a block that has come along `route` as far as it can, and has what is left of it stored.
    pub(super) fn send<'a>(
        &'a self,
        route: RouteTarget<'a>,
        mut block: Block<'a>,
        store: &mut dyn FnMut(RouteTarget, Block) -> Result<()>,
    ) -> Result<()> {
        let Some(shortcut) = self.shortcuts.get(&(route.stage, route.side.place)) else {
            return store(route, block);
        };
        if let Some(onward) = shortcut.pass(block.clone()) {
            return onward.into_iter().try_for_each(|(route, block)| self.send(route, block, store));
        }
        for filter in &shortcut.filters {
            let groups = filter.groups(&block);
            block.retain(|row| groups[row] != Hashed::NONE);
        }
        store(route, block)
    }
}

impl Shortcut {
    /// What becomes of the block on each route from the stage. `None` if that takes the stage itself.
    fn pass<'a>(&'a self, mut block: Block<'a>) -> Option<Vec<(RouteTarget<'a>, Block<'a>)>> {
        let (passes, routes) = self.bypass.as_ref()?;
        for pass in passes {
            block = match pass {
                Passage::Probe(probe) => probe.join(block)?,
                Passage::Then(steps) => blocks::run_keeping(steps, block, self.key_width)?,
            };
            if block.rows == 0 {
                return Some(Vec::new());
            }
        }
        routes.iter().map(|route| Some((route, blocks::run(route.steps, block.clone())?))).collect()
    }
}

/// `None` if the operand does not fit, or has a fault or a doubt.
fn hash(
    way: &Way,
    meeting: &Meeting,
    views: &[View],
    has_rows: bool,
    limits: Limits,
) -> Result<Option<Hashed>> {
    let (layout, keys) =
        (&way.joins.layouts[way.stage], KeyRange::starting_with(&way.joins.layouts[way.stage].prefix));
    let origins = Origins::of_all(layout.sides[meeting.other_sides()].iter().map(|side| side.origins));
    let mut views = keys.overlapping(views);
    views.retain(|view| view.run.origins().meet(origins));
    let (key, columns) =
        (&layout.key, if has_rows { Some(meeting.other_columns(layout.key.len())) } else { None });
    let mut loader = Loader::new(key, &meeting.join.strict, columns, limits.memory);
    let (mut records, mut fits) = (Merge::open(&views, &keys, READ_BYTES)?, true);
    let add = |key: &[u8], row: &[u8], copies| {
        fits = fits && loader.add(key, row, copies) && loader.keys.len() <= limits.keys;
        fits
    };
    let (operand, room) = (
        (meeting.other(), meeting.other_sides().start),
        SpillRoom { memory: limits.memory / 8, scratch: limits.scratch },
    );
    StageReducer { shuffle: &way.joins.shuffles[way.stage], layout, is_output: false }.operand(
        operand,
        &mut records,
        room,
        add,
    )?;
    Ok(if fits { loader.finish() } else { None })
}
