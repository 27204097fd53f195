//! A keyed job, as the engine sees it.

use std::sync::Arc;

use super::map::Mapper;
use super::weighted::Netted;
use super::{describe, difference, join, meaning, reduce};
use crate::Result;
use crate::exec::aggregate::Aggregates;
use crate::plan::keyed::{Grouping, KeyedPlan, Number, Projection, Reduction, Side};
use crate::plan::{Map, MapTask, Numbering, Program, ReduceOutput, Shape, reduce_touched, sought_prefix};
use crate::shuffle::{Combiner, Cut, Delta, Fold, KeyRange, Keys, Merge};
use crate::value::{Column, Record};

pub(crate) struct Keyed {
    plan: Arc<KeyedPlan>,
    aggregates: Option<Arc<Aggregates>>,
    is_signed: bool,
}

impl Keyed {
    pub fn new(plan: KeyedPlan) -> Self {
        Self::of(Arc::new(plan), false)
    }

    fn of(plan: Arc<KeyedPlan>, is_signed: bool) -> Self {
        let lay_out = if is_signed { Aggregates::signed } else { Aggregates::unsigned };
        let aggregates = match &plan.reduction {
            Reduction::Aggregate(all) => {
                Some(Arc::new(lay_out(all.clone(), plan.maps[0].reading.max_line())))
            }
            _ => None,
        };
        Self { plan, aggregates, is_signed }
    }

    /// Whether it has a row for no input, but one for each part of any other.
    fn has_totals_by_part(&self) -> bool {
        let Grouping { start, key } = &self.plan.projection.grouping;
        self.aggregates.is_some() && key.is_empty() && *start > 0
    }
}

struct UnsignedFold(Arc<Aggregates>, Grouping);

impl Fold for UnsignedFold {
    fn fold(&self, key: &[u8], total: &mut Vec<u8>, value: &[u8]) {
        self.0.fold_unsigned(key, || self.1.len(key), total, value);
    }
}

impl Keys for Keyed {
    fn combiner(&self) -> Combiner {
        let Projection { grouping, limit, .. } = &self.plan.projection;
        match (&self.aggregates, &self.plan.reduction) {
            // Weights that are never added up could never cancel.
            (aggregates, _) if self.is_signed => Combiner::Signed(match aggregates {
                Some(aggregates) => aggregates.clone(),
                None => Arc::new(Aggregates::signed(Vec::new(), 0)),
            }),
            _ if !self.plan.combines => Combiner::None,
            (Some(aggregates), _) if aggregates.has_only_counts() => Combiner::Sum,
            (Some(aggregates), _) => {
                Combiner::Fold(Arc::new(UnsignedFold(aggregates.clone(), grouping.clone())))
            }
            (_, Reduction::All) => limit.map_or(Combiner::None, Combiner::Limit),
            (_, Reduction::Distinct) => Combiner::Distinct,
            _ => Combiner::None,
        }
    }

    fn group_len(&self, key: &[u8]) -> usize {
        self.plan.projection.grouping.len(key)
    }
}

impl Program for Keyed {
    fn meaning(&self) -> String {
        meaning::of(&self.plan, self.aggregates.as_deref(), self.is_signed)
    }

    fn presentation(&self) -> String {
        self.plan.presentation.clone()
    }

    fn shape(&self) -> Shape {
        let Projection { ties, columns, limit, numbers, .. } = &self.plan.projection;
        let has_row_per_record = matches!(self.plan.reduction, Reduction::All) && limit.is_none();
        let only_equal_keys_tie = ties.is_none_or(|ties| ties[Side::This] == columns[Side::This].len());
        let numbering = match &**numbers {
            [] => Numbering::None,
            _ if has_row_per_record && !self.is_signed && !numbers.contains(&Number::DenseRank) => {
                Numbering::Records
            }
            _ => Numbering::Counted,
        };
        let cut = match self.plan.reduction {
            Reduction::All if has_row_per_record && only_equal_keys_tie => Cut::Keys,
            Reduction::Distinct => Cut::Keys,
            _ => Cut::Groups,
        };
        Shape { cut, numbering, uses_file_name: self.plan.uses_file_name, ..Shape::default() }
    }

    fn columns(&self) -> Vec<Column> {
        self.plan.projection.output_columns()
    }

    fn counter_names(&self) -> Vec<String> {
        self.plan.maps.iter().flat_map(|map| &map.counters).map(|(name, _)| name.clone()).collect()
    }

    fn warnings(&self) -> &[String] {
        &self.plan.warnings
    }

    fn signed(&self) -> Option<Arc<dyn Program>> {
        let is_possible = !self.plan.uses_file_name && !self.has_totals_by_part();
        is_possible.then(|| Arc::new(Self::of(self.plan.clone(), true)) as _)
    }

    fn mapper(self: Arc<Self>, task: &MapTask) -> Result<Box<dyn Map>> {
        let (plan, aggregates, input, file) =
            (self.plan.clone(), self.aggregates.clone(), task.input, task.name.clone());
        Ok(match self.is_signed {
            true => Box::new(Mapper::<true> { plan, aggregates, input, file, partials: None }),
            false => Box::new(Mapper::<false> { plan, aggregates, input, file, partials: None }),
        })
    }

    fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        let projection = &self.plan.projection;
        if let Some(aggregates) = &self.aggregates {
            return reduce::aggregate(aggregates, projection, records, out);
        }
        match (&self.plan.reduction, self.is_signed) {
            (Reduction::Join(join), false) => join::reduce(join, projection, records, out),
            (Reduction::Join(join), true) => join::reduce(join, projection, &mut Netted::new(records)?, out),
            (Reduction::Distinct, false) => reduce::distinct(projection, records, out),
            (Reduction::Distinct, true) => reduce::weighted(projection, &mut Netted::new(records)?, 1, out),
            (_, false) if projection.limit.is_none() => reduce::all(projection, records, out),
            (_, false) => reduce::weighted(projection, records, 1, out),
            (_, true) => reduce::weighted(projection, &mut Netted::new(records)?, i64::MAX, out),
        }
    }

    fn difference(&self, delta: &Delta, keys: &KeyRange, out: &mut ReduceOutput) -> Result<()> {
        let projection = &self.plan.projection;
        match (&self.plan.reduction, projection.limit) {
            (Reduction::All, None) => difference::of_all(projection, delta, keys, out),
            (Reduction::Join(join), None) => difference::of_join(join.kind, projection, delta, keys, out),
            _ if self.has_totals_by_part() => {
                [(&delta.old, -1), (&delta.new, 1)].into_iter().try_for_each(|(views, sign)| {
                    let is_empty = Merge::open(views, &KeyRange::default(), 0)?.current().is_none();
                    (out.sign, out.no_input) = (sign, is_empty && keys.start.is_empty());
                    self.reduce(&mut Merge::open(views, keys, out.read_bytes)?, out)
                })
            }
            _ => reduce_touched(self, delta, keys, out),
        }
    }

    fn key_prefix(&self, values: &[String]) -> Result<Option<Vec<u8>>> {
        let Projection { grouping, columns, .. } = &self.plan.projection;
        let count = if self.shape().cut == Cut::Keys { self.plan.sort_keys } else { grouping.key.len() };
        let columns = columns[Side::This][..count].iter().map(|it| (it.kind, it.order));
        sought_prefix(values, &Vec::from_iter(columns)).map(Some)
    }

    fn describe(&self, record: Record) -> String {
        describe::record(&self.plan, self.aggregates.as_deref(), record)
    }
}
