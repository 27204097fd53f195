//! A planned job, as the engine sees it.

use std::sync::Arc;

use super::map::{Mapper, Mapping};
use crate::Result;
use crate::exec::reduce;
use crate::exec::reduce::{Aggregates, Join, Number, Rows, Side};
use crate::plan::{Map, MapTask, Numbering, Program, ReduceOutput, Shape};
use crate::shuffle::{Combiner, Cut, Keys, Merge};
use crate::value::{Column, Record};

pub(super) struct Plan {
    /// One for each input.
    pub mappings: Vec<Arc<Mapping>>,
    pub reducer: Reducer,
    pub rows: Rows,
    /// The numbering functions in use.
    pub numbers: Vec<Number>,
    pub combines: bool,
    pub uses_file_name: bool,
    pub presentation: String,
}

pub(super) enum Reducer {
    All,
    Distinct,
    Aggregate(Arc<Aggregates>),
    Join(Join),
}

impl Keys for Plan {
    fn combiner(&self) -> Combiner {
        match &self.reducer {
            _ if !self.combines => Combiner::None,
            Reducer::All => self.rows.limit.map_or(Combiner::None, Combiner::Limit),
            Reducer::Distinct => Combiner::Distinct,
            Reducer::Aggregate(aggregates) if aggregates.has_only_counts() => Combiner::Sum,
            Reducer::Aggregate(aggregates) => Combiner::Fold(aggregates.clone()),
            Reducer::Join(_) => Combiner::None,
        }
    }

    fn group_len(&self, key: &[u8]) -> usize {
        self.rows.grouping.len(key)
    }
}

impl Program for Plan {
    fn meaning(&self) -> String {
        // What a combiner may have dropped is gone for good, so this holds even while there is none.
        let kept = match (&self.reducer, self.rows.limit) {
            (Reducer::All, Some(limit)) => format!("first {limit}"),
            (Reducer::All | Reducer::Join(_), _) => "all".into(),
            (Reducer::Distinct, _) => "distinct".into(),
            (Reducer::Aggregate(_), _) => "totals".into(),
        };
        let mappings: Vec<_> = self.mappings.iter().map(|mapping| mapping.meaning()).collect();
        serde_json::json!([kept, self.rows.grouping.key.len(), mappings]).to_string()
    }

    fn presentation(&self) -> String {
        self.presentation.clone()
    }

    fn shape(&self) -> Shape {
        let Rows { ties, columns, limit, .. } = &self.rows;
        let has_row_per_record = matches!(self.reducer, Reducer::All) && limit.is_none();
        let only_equal_keys_tie = ties.is_none_or(|ties| ties[Side::This] == columns[Side::This].len());
        let numbering = match &*self.numbers {
            [] => Numbering::None,
            numbers if has_row_per_record && !numbers.contains(&Number::DenseRank) => Numbering::Records,
            _ => Numbering::Counted,
        };
        let cut = match self.reducer {
            Reducer::All if has_row_per_record && only_equal_keys_tie => Cut::Keys,
            Reducer::Distinct => Cut::Keys,
            _ => Cut::Groups,
        };
        Shape { cut, numbering, uses_file_name: self.uses_file_name, ..Shape::default() }
    }

    fn columns(&self) -> Vec<Column> {
        self.rows.output_columns()
    }

    fn counter_names(&self) -> Vec<String> {
        self.mappings.iter().flat_map(|mapping| &mapping.counters).map(|(name, _)| name.clone()).collect()
    }

    fn mapper(self: Arc<Self>, task: &MapTask) -> Result<Box<dyn Map>> {
        Ok(Box::new(Mapper { mapping: self.mappings[task.input].clone(), file: task.name.clone() }))
    }

    fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        match &self.reducer {
            Reducer::All => reduce::all(&self.rows, records, out),
            Reducer::Distinct => reduce::distinct(&self.rows, records, out),
            Reducer::Aggregate(aggregates) => aggregates.reduce(&self.rows, records, out),
            Reducer::Join(join) => join.reduce(&self.rows, records, out),
        }
    }

    fn describe(&self, record: Record) -> String {
        let record = Record { key: &record.key[self.rows.grouping.start..], ..record };
        let mut recipes = self.mappings.iter().flat_map(|mapping| &mapping.recipes);
        recipes.find_map(|recipe| recipe.describe(record)).unwrap_or_default()
    }
}
