//! The routes from one table or stage.

use std::sync::Arc;

use bumpalo::Bump;

use super::blocks::RouteTarget;
use super::layout::StageLayout;
use super::loose_rows::LooseRows;
use super::subject::Columns;
use super::{steps, weights};
use crate::Result;
use crate::plan::MapOutput;
use crate::plan::relational::fault::Message;
use crate::plan::relational::{Source, Steps};

#[derive(Clone)]
pub(super) struct Routes {
    pub layouts: Arc<[StageLayout]>,
    /// Each is a stage, one of its sides, and a copy of the steps on the way there, which is quicker to reach.
    routes: Arc<[(usize, usize, Steps)]>,
}

impl Routes {
    pub fn of(source: Source, layouts: &Arc<[StageLayout]>) -> Self {
        let mut routes = Vec::new();
        for (stage, layout) in layouts.iter().enumerate() {
            for (side, stored) in layout.sides.iter().enumerate() {
                let places = stored.plan.routes.iter().filter(|route| route.source == source);
                routes.extend(places.map(|route| (stage, side, route.steps.clone())));
            }
        }
        Self { layouts: layouts.clone(), routes: routes.into() }
    }

    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = RouteTarget<'_>> {
        self.routes.iter().map(|&(stage, side, ref steps)| {
            let (layout, side) = (&self.layouts[stage], &self.layouts[stage].sides[side]);
            RouteTarget { stage, layout, side, steps }
        })
    }

    /// The steps of all, if they are strict.
    #[inline(always)]
    pub fn strict(&self) -> Option<&Steps> {
        self.routes.first().map(|(.., steps)| steps).filter(|steps| steps.is_strict)
    }

    /// Sends a row's records on, but for those that are `gathered`, for which there is a place for each route or none.
    #[inline]
    pub fn send<'a>(
        &'a self,
        columns: Columns<'a>,
        doubt: Option<&'a Message>,
        weight: i64,
        (arena, gathered): (&'a Bump, &mut [LooseRows]),
        out: &mut MapOutput,
    ) -> Result<()> {
        self.iter().enumerate().try_for_each(|(place, RouteTarget { layout, side, steps, .. })| {
            steps::run(steps, columns, doubt, arena, &mut |subject, times| {
                let copies = weight.checked_mul(times).ok_or_else(weights::too_many)?;
                out.output_records = out.output_records.wrapping_add_signed(weight);
                if gathered.get_mut(place).is_some_and(|gathered| copies == 1 && gathered.add(subject, steps))
                {
                    return Ok(());
                }
                let records = layout.put(side, subject, &steps.gives, copies, &mut out.bytes)?;
                out.wrote(records)
            })
        })
    }
}
