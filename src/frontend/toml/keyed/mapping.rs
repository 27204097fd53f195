//! Plans what is done with the rows of one input: `explode`, `counters`, `where` and `partition`.

use super::column::{KeyColumn, Term};
use super::error::{PlanError, given};
use super::explode::{self, Explode};
use super::names::Names;
use super::options::PlanOptions;
use crate::plan::relational::{Encoding, Scalar, Step, Steps, TABLE_FIELDS};
use crate::value::{Counters, Type};

/// The other input of a join has none of these.
#[derive(Default)]
pub(super) struct Mapping {
    pub explode: Option<Explode>,
    pub counters: Vec<(String, KeyColumn)>,
    pub filter: Option<KeyColumn>,
}

/// Chooses a record's part.
pub(super) enum PartitionRule {
    /// The engine cuts the sorted keys, so records do not say where they go.
    Range,
    Hash,
    Computed(Box<KeyColumn>),
}

impl Mapping {
    /// Adds the piece to `names`.
    pub fn new(options: &PlanOptions, names: &mut Names) -> Result<Self, PlanError> {
        let explode = given("explode", options.explode.as_deref(), |text| explode::plan(text, names))?;
        let filter = given("where", options.filter.as_deref(), |text| names.typed(text, Type::Bool))?;
        let counter = |(name, text): &(String, String)| {
            let condition = if name.is_empty() || name.contains(char::is_control) {
                Err("a counter needs a name, without tabs or line breaks".into())
            } else if Counters::BUILT_IN.contains(&&**name) {
                Err("every job has this counter; choose another name".into())
            } else {
                names.typed(text, Type::Bool)
            };
            Ok((
                name.clone(),
                condition.map_err(|message| PlanError::new(&format!("counters.{name}"), message))?,
            ))
        };
        Ok(Self {
            explode,
            counters: options.counters.iter().map(counter).collect::<Result<_, _>>()?,
            filter,
        })
    }

    /// Its steps, which give nothing yet.
    pub fn steps(&self, names: &Names) -> Steps {
        let kinds =
            [Type::Text; TABLE_FIELDS].into_iter().chain(names.reading.fields().iter().map(|it| it.kind));
        let mut steps =
            Steps { reads: kinds.map(Encoding::plain).collect(), is_strict: true, ..Steps::default() };
        if let Some(Explode { text, splitter, .. }) = &self.explode {
            steps.make(Step::Unnest(scalar(text, names), splitter.clone()));
        }
        for (name, condition) in &self.counters {
            let slot = slot(&mut steps, condition, names);
            steps.counters.push((name.clone(), slot));
        }
        steps.steps.extend(self.filter.iter().map(|filter| Step::Filter(scalar(filter, names))));
        steps
    }
}

/// The slot of a column, which is computed unless it comes with the record.
pub(super) fn slot(steps: &mut Steps, column: &KeyColumn, names: &Names) -> usize {
    steps.slot_of(scalar(column, names))
}

fn scalar(column: &KeyColumn, names: &Names) -> Scalar {
    match &column.term {
        Term::Leaf(leaf) => Scalar::of_slot(names.slot(*leaf), column.encoding.kind),
        Term::Computed(_, expr) | Term::Widened(expr) => {
            let (spelling, label, expr) =
                (column.spelling.clone(), column.spelling.clone(), expr.clone().into());
            Scalar { spelling, label, expr, operands: Vec::new(), can_fail: true, slot: None }
        }
    }
}

impl PartitionRule {
    pub fn new(options: &PlanOptions, names: &Names) -> Result<Self, PlanError> {
        let mistake = |message| PlanError::new("partition", message);
        match options.partition.as_deref() {
            Some("hash") if options.parts() > 1 => Ok(Self::Hash),
            None | Some("range" | "hash") => Ok(Self::Range),
            Some(_) if options.join.is_some() => {
                Err(mistake(r#"both sides of a join must meet, so it takes "range" or "hash""#.into()))
            }
            Some(text) => {
                let forms = |cause| mistake(format!(r#"not "range", "hash" or an int expression: {cause}"#));
                Ok(Self::Computed(names.typed(text, Type::Int).map_err(forms)?.into()))
            }
        }
    }
}
