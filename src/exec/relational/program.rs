//! A query, as the engine sees it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::layout::Layout;
use super::map::{Routes, StageMapper, TableMapper};
use super::reduce::Reducer;
use super::subject::Provenance;
use crate::Result;
use crate::format::Reading;
use crate::plan::relational::{Encoding, Operator, Shuffle, Source, StoredFormat};
use crate::plan::{Map, MapTask, Program, Recursion, ReduceOutput, Shape, Stage, check_sought, sought_value};
use crate::shuffle::{Combiner, Cut, Delta, Fold, KeyRange, Keys, Merge};
use crate::value::{Column, Record};

pub(crate) struct Query {
    shuffles: Vec<Shuffle>,
    stages: Vec<Stage>,
    layouts: Arc<[Layout]>,
    tables: Vec<(Arc<Reading>, Arc<Routes>)>,
    uses_file_name: bool,
    max_text: usize,
    format: StoredFormat,
    choices: Option<Choices>,
    wording: String,
}

/// What a query's planner chose by the size of the data.
pub(crate) struct Choices {
    pub spelling: String,
    pub replan: Box<Replan>,
}

/// Plans the same query with the choices that a spelling holds.
type Replan = dyn Fn(&str) -> Option<Arc<dyn Program>> + Send + Sync;

impl Query {
    /// There is a reading for each table. No computed text may be longer than `max_text`.
    pub fn new(
        shuffles: Vec<Shuffle>,
        readings: Vec<Arc<Reading>>,
        uses_file_name: bool,
        max_text: usize,
        format: StoredFormat,
    ) -> Self {
        let layouts = Layout::all(&shuffles, max_text, format);
        let routes = (0..).map(|table| Arc::new(Routes::of(Source::Table(table), &layouts)));
        let tables = readings.into_iter().zip(routes).collect();
        Self {
            stages: shuffles.iter().map(stage).collect(),
            shuffles,
            layouts,
            tables,
            uses_file_name,
            max_text,
            format,
            choices: None,
            wording: String::new(),
        }
    }

    pub fn chosen(self, choices: Choices) -> Self {
        Self { choices: Some(choices), ..self }
    }

    /// Its messages quote `text`.
    pub fn worded(self, text: &str) -> Self {
        let can_fail = self.shuffles.iter().any(|shuffle| shuffle.operator.can_fail(&[]));
        Self { wording: if can_fail { text.into() } else { String::new() }, ..self }
    }

    fn reducer(&self, stage: usize) -> Reducer<'_> {
        let is_output = stage + 1 == self.shuffles.len();
        Reducer { shuffle: &self.shuffles[stage], layout: &self.layouts[stage], is_output }
    }
}

fn stage(shuffle: &Shuffle) -> Stage {
    let (mut inputs, mut stages) = (BTreeSet::new(), BTreeSet::new());
    for source in shuffle.operator.sources() {
        match source {
            Source::Table(table) => inputs.insert(table),
            Source::Stage(stage) => stages.insert(stage),
        };
    }
    let (cut, recursion) = match &shuffle.operator {
        Operator::Rows(_) => (Cut::Keys, None),
        Operator::Loop(it) => {
            (Cut::Parts, Some(Recursion { first: it.first_stage, max_iterations: it.max_iterations }))
        }
        _ => (Cut::Groups, None),
    };
    let (title, columns) = (shuffle.title.clone(), shuffle.columns.clone());
    Stage { title, columns, inputs: Vec::from_iter(inputs), stages: Vec::from_iter(stages), cut, recursion }
}

struct Folding(Arc<[Layout]>);

impl Fold for Folding {
    fn fold(&self, key: &[u8], total: &mut Vec<u8>, value: &[u8]) {
        self.0[Stage::of(key).0].fold(key, total, value);
    }
}

impl Keys for Query {
    fn combiner(&self) -> Combiner {
        Combiner::Signed(Arc::new(Folding(self.layouts.clone())))
    }

    fn group_len(&self, key: &[u8]) -> usize {
        let (stage, prefix_len) = Stage::of(key);
        match self.stages[stage].cut {
            Cut::Keys => key.len(),
            Cut::Groups => self.layouts[stage].group_len(key),
            Cut::Parts => prefix_len,
        }
    }
}

impl Program for Query {
    fn meaning(&self) -> String {
        let readings: Vec<_> = self.tables.iter().map(|(reading, _)| reading.meaning()).collect();
        // It changes when the same stages would store other records.
        let layout = if self.format == StoredFormat::Two { "sql 1" } else { "sql 2" };
        serde_json::json!([layout, readings, self.max_text, self.shuffles]).to_string()
    }

    fn presentation(&self) -> String {
        serde_json::json!(Vec::from_iter(self.columns().iter().map(|column| &column.name))).to_string()
    }

    fn choices(&self) -> String {
        self.choices.as_ref().map(|choices| choices.spelling.clone()).unwrap_or_default()
    }

    fn with_choices(&self, spelling: &str) -> Option<Arc<dyn Program>> {
        (self.choices.as_ref().filter(|own| own.spelling != spelling)?.replan)(spelling)
    }

    fn is_outdated(&self) -> bool {
        self.format == StoredFormat::Two
    }

    fn wording(&self) -> &str {
        &self.wording
    }

    fn shape(&self) -> Shape {
        let cut = self.stages[self.stages.len() - 1].cut;
        Shape { cut, uses_file_name: self.uses_file_name, ..Shape::default() }
    }

    fn columns(&self) -> Vec<Column> {
        self.stages[self.stages.len() - 1].columns.clone()
    }

    fn stages(&self) -> &[Stage] {
        &self.stages
    }

    fn mapper(self: Arc<Self>, task: &MapTask) -> Result<Box<dyn Map>> {
        let (reading, routes) = self.tables[task.input].clone();
        let from = Provenance {
            name: task.name.clone(),
            shown: task.shown.clone(),
            is_cited: false.into(),
            reading,
        };
        Ok(Box::new(TableMapper::new(routes, from, self.uses_file_name)))
    }

    fn stage_mapper(self: Arc<Self>, stage: usize) -> Box<dyn Map> {
        let columns = &self.stages[stage].columns;
        Box::new(StageMapper {
            routes: Routes::of(Source::Stage(stage), &self.layouts),
            reading: Reading::typed(columns).using(|_| false),
            key_names: self.layouts[stage].key_names.clone(),
            columns: columns.iter().map(|column| Encoding::plain(column.kind)).collect(),
        })
    }

    fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        self.reducer(out.stage).reduce(records, out)
    }

    fn difference(&self, delta: &Delta, keys: &KeyRange, out: &mut ReduceOutput) -> Result<()> {
        self.reducer(out.stage).difference(delta, keys, out)
    }

    fn key_prefix(&self, values: &[String]) -> Result<Option<Vec<u8>>> {
        let last = &self.shuffles[self.shuffles.len() - 1];
        let (sorted_by, keys) = match &last.operator {
            Operator::Rows(side) => (&side.columns, side.columns.len()),
            _ => (&last.key, last.columns.len()),
        };
        check_sought(values, keys)?;
        let mut prefix = Vec::new();
        for (text, encoding) in values.iter().zip(sorted_by) {
            encoding.put(&mut prefix, sought_value(text, encoding.kind)?);
        }
        Ok((values.len() <= sorted_by.len()).then_some(prefix))
    }

    fn describe(&self, record: Record) -> String {
        self.layouts[Stage::of(record.key).0].describe(record)
    }
}
