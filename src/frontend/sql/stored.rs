//! Has a query go on in the stages that its state was built for.
//!
//! A state's identity is its query and tables. It holds its own plan, which is run for as long as those are the same,
//! however the data has grown and whatever the planner would now make of them. So no planner can lock out kept rows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlparser::tokenizer::Span;

use super::error::{Checked, refuse};
use super::logical::Logical;
use super::retention::Retention;
use super::{Options, Simplified, Table, View, arrange_and_cut, format_2, on_large_stack, simplify};
use crate::exec::relational::{Description, RelationalProgram};
use crate::format::Reading;
use crate::plan::Program;
use crate::plan::expr::PatternLimits;
use crate::plan::relational::{Operator, Plan, Seek, StoredFormat};

#[derive(Serialize, Deserialize)]
struct StoredPlan {
    identity: Value,
    /// Those of the tables, by which it was planned.
    sizes: Vec<u64>,
    /// See [`Program::meaning`].
    meaning: String,
    plan: Plan,
}

/// A query as the config has it.
struct Written {
    text: String,
    views: Vec<View>,
    /// The text, whatever its comments and white space.
    words: String,
    tables: Vec<Table>,
    options: Options,
    retention: Option<Retention>,
    limits: PatternLimits,
}

/// Plans the query in `text` afresh.
pub(super) fn program(
    text: &str,
    views: &[View],
    Simplified { plan, tables, options, retention }: &Simplified,
) -> Checked<Arc<dyn Program>> {
    let (text, words, limits) = (text.to_owned(), plan.text.clone(), PatternLimits::current());
    let query = Arc::new(Written {
        text,
        views: views.to_vec(),
        words,
        tables: tables.clone(),
        options: *options,
        retention: retention.clone(),
        limits,
    });
    let plan = arrange_and_cut(&mut plan.clone(), tables, options)?;
    let sizes = tables.iter().map(|table| table.size).collect();
    let meaning = if retention.is_some() { retained_meaning(&plan, tables)? } else { meaning(&plan, tables) };
    Ok(query.run(StoredPlan { identity: query.identity(), sizes, meaning, plan }))
}

/// The same for a node or its reader. Neither keeps rows, so their states need not hold their plans.
pub(super) fn unstored(
    logical: &mut Logical,
    tables: &[Table],
    options: &Options,
) -> Checked<Arc<dyn Program>> {
    let plan = arrange_and_cut(logical, tables, options)?;
    let (meaning, words) = (meaning(&plan, tables), &logical.text);
    let description = Description {
        meaning,
        stored_plan: words.clone(),
        is_node: logical.is_node,
        ..describe(&plan, words)
    };
    Ok(Arc::new(RelationalProgram::new(plan, &readings(tables), description)))
}

fn meaning(plan: &Plan, tables: &[Table]) -> String {
    let readings = Vec::from_iter(tables.iter().map(|table| table.reading.meaning()));
    let mut stages = json!(plan.shuffles);
    forget_words(&mut stages);
    match plan.format {
        StoredFormat::Two => json!(["sql 1", readings, plan.max_text, format_2::describe(stages)]),
        StoredFormat::Three => json!(["sql 3", readings, plan.max_text, stages]),
    }
    .to_string()
}

/// Only how the table's own rows are stored, so that the time for which kept rows stay can be changed.
fn retained_meaning(plan: &Plan, tables: &[Table]) -> Checked<String> {
    let mut rows = match (&plan.shuffles[0].operator, plan.shuffles.len()) {
        (Operator::Join(join), 2) if matches!(join.seek, Some(Seek::Thresholds(1))) => json!(join.left),
        _ => {
            return refuse(
                Span::empty(),
                "rows cannot be sorted by this; compare a date, a timestamp or a number",
            );
        }
    };
    forget_words(&mut rows);
    Ok(json!(["retained", tables[0].reading.meaning(), plan.max_text, rows]).to_string())
}

fn describe(Plan { shuffles, .. }: &Plan, words: &str) -> Description {
    let can_fail = shuffles.iter().any(|shuffle| shuffle.operator.can_fail(&[]));
    let names = Vec::from_iter(shuffles[shuffles.len() - 1].columns.iter().map(|column| &column.name));
    let wording = if can_fail { words.into() } else { String::new() };
    Description { presentation: json!(names).to_string(), wording, ..Description::default() }
}

fn readings(tables: &[Table]) -> Vec<Arc<Reading>> {
    tables.iter().map(|table| table.reading.clone()).collect()
}

impl Written {
    fn identity(&self) -> Value {
        let tables = Vec::from_iter(self.tables.iter().map(|table| (&table.name, table.reading.meaning())));
        let varieties =
            self.tables.iter().flat_map(|table| table.reading.fields()).map(|field| field.variety);
        json!([
            self.words,
            tables,
            Vec::from_iter(varieties),
            self.options.max_text,
            self.options.max_iterations
        ])
    }

    fn run(self: &Arc<Self>, stored: StoredPlan) -> Arc<dyn Program> {
        let query = self.clone();
        let mut description = Description {
            stored_plan: serde_json::to_string(&stored).expect("a plan can be encoded"),
            meaning: stored.meaning,
            with_plan: Some(Box::new(move |stored| {
                query.limits.enter();
                on_large_stack("", || Ok(query.resume(stored))).ok()?
            })),
            ..describe(&stored.plan, &self.words)
        };
        if let Some(retention) = self.retention.clone() {
            // Another edge is no other meaning, so this is what has the clock's row and the last stage made anew.
            description.wording.clone_from(&self.words);
            description.least_retained = Some(Box::new(move |time| retention.least_edge(time)));
        }
        Arc::new(RelationalProgram::new(stored.plan, &readings(&self.tables), description))
    }

    /// A query that has been edited is planned by the same sizes, since it may still store the same records.
    fn resume(self: &Arc<Self>, stored: &str) -> Option<Arc<dyn Program>> {
        let (sizes, format) = match serde_json::from_str::<StoredPlan>(stored) {
            Ok(stored) if stored.identity == self.identity() => return Some(self.run(stored)),
            Ok(stored) => (stored.sizes, stored.plan.format),
            // Format 2 has nothing else.
            Err(_) => (serde_json::from_str(stored).ok()?, StoredFormat::Two),
        };
        let resized = Vec::from_iter(
            self.tables.iter().zip(sizes).map(|(table, size)| Table { size, ..table.clone() }),
        );
        let (simplified, _) =
            simplify(&self.text, &self.views, &resized, &Options { format, ..self.options }).ok()?;
        program(&self.text, &self.views, &simplified).ok()
    }
}

/// Leaves only what decides the stored records.
fn forget_words(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(forget_words),
        Value::Object(fields) => {
            fields.retain(|name, _| !name.starts_with('_'));
            fields.values_mut().for_each(forget_words);
        }
        _ => {}
    }
}
