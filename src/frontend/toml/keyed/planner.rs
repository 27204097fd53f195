//! Puts the plans for a job's keys together.

use std::sync::Arc;

use super::error::PlanError;
use super::grouped::{Emit, Grouped};
use super::mapping::{Mapping, PartitionRule};
use super::names::Names;
use super::options::{PlanOptions, Reduce};
use super::sorting::Sorting;
use super::stage::KeyedPlan;
use super::{meaning, warnings};
use crate::exec::relational::{Description, RelationalProgram};
use crate::format::{Delimited, Headed, Reading, Upstream};
use crate::plan::aggregate::Function;
use crate::plan::relational::Plan;
use crate::plan::{Parts, Program};

pub(crate) struct PlannedKeys {
    pub program: Arc<dyn Program>,
    pub parts: Parts,
    pub format: Delimited,
    pub header: Option<Vec<u8>>,
    /// How a job further down a chain reads the output.
    pub upstream: Upstream,
    /// See [`Job::aggregates`](crate::plan::Job::aggregates).
    pub aggregates: Vec<bool>,
}

pub(crate) fn plan(options: &PlanOptions, reading: Arc<Reading>) -> Result<PlannedKeys, PlanError> {
    let mut own_names = Names::new(reading.clone());
    let mapping = Mapping::new(options, &mut own_names)?;
    let other_reading = options.join.as_ref().and_then(|join| join.reading.clone());
    let mut other_names = other_reading.clone().map_or_else(|| own_names.clone(), Names::new);
    other_names.is_other = true;
    let names = [&own_names, &other_names];
    let sorting = Sorting::new(options, names)?;
    let partition = PartitionRule::new(options, &own_names)?;
    let mut grouped = Grouped::new(options, names, &sorting);
    let (emit, having) = grouped.plan()?;
    let (format, header, upstream) = writing(options, &emit)?;

    let (max_text, readings) =
        (reading.max_line(), Vec::from_iter([reading].into_iter().chain(other_reading)));
    let is_weighted = readings.iter().any(|reading| reading.is_typed());
    let uses_file_name = names.iter().any(|names| names.uses_file());
    let uses_row_number = names.iter().any(|names| names.uses_row());
    let is_numbered = !matches!(partition, PartitionRule::Range);
    let has_totals_by_part = is_numbered && options.reduce == Reduce::Aggregate && sorting.key_width == 0;
    if is_weighted && (uses_file_name || has_totals_by_part) {
        let message = "this job cannot take rows back; give it the other job's output as its `input`";
        return Err(PlanError::new("from", message));
    }
    let has_means = grouped.calls.aggregates.iter().any(|it| it.function == Function::Avg);
    // In the operator's rows the aggregates come right after the key.
    let calls = sorting.key_width..sorting.key_width + grouped.calls.aggregates.len();
    let is_aggregate = |Emit { value, .. }: &Emit| {
        value.operands.iter().map(|(_, slot)| slot).chain(&value.slot).any(|slot| calls.contains(slot))
    };
    let aggregates = emit.iter().map(is_aggregate).collect();
    let plan = KeyedPlan { options, names, mapping, partition, grouped };
    let description = Description {
        meaning: meaning::of(&plan, is_weighted),
        presentation: presentation(options, &format) + if has_means { "; small means" } else { "" },
        warnings: warnings::find(options, &plan.grouped.calls),
        ..Description::default()
    };
    let used = names[..readings.len()].iter().map(|names| names.used_fields()).collect();
    let plan = Plan {
        shuffles: vec![plan.shuffle(emit, having)],
        used,
        uses_file_name,
        uses_row_number,
        max_text,
        format: <_>::default(),
    };
    let parts = if is_numbered { Parts::Numbered } else { Parts::Range }(options.parts());
    Ok(PlannedKeys {
        program: Arc::new(RelationalProgram::new(plan, &readings, description)),
        parts,
        format,
        header,
        upstream,
        aggregates,
    })
}

/// How rows are written, their header if they have one, and how another job reads them back.
fn writing(
    options: &PlanOptions,
    emit: &[Emit],
) -> Result<(Delimited, Option<Vec<u8>>, Upstream), PlanError> {
    let separator = options.output_separator.as_deref().unwrap_or("\t");
    if separator.contains(['\n', '\r', '"']) {
        let message =
            "a line break ends a row and a double quote encloses values, so neither can separate them";
        return Err(PlanError::new("output_separator", message));
    }
    // A line may hold any number of columns, and quotes that mean nothing.
    let quoted = emit.iter().all(|emit| !emit.is_line);
    let format = Delimited::text(separator, options.chained && quoted);
    let names = emit.iter().map(|emit| emit.column.name.as_str());
    let header = options.output_header.then(|| format.line(names.clone()));
    let columns = names.filter(|_| quoted || options.output_header).map(String::from).collect();
    Ok((
        format,
        header,
        Upstream {
            separator: separator.into(),
            quoted,
            columns,
            header: Headed::text(options.output_header),
        },
    ))
}

/// The keys that shape rows without changing which records are stored, or not always.
fn presentation(options: &PlanOptions, format: &Delimited) -> String {
    let PlanOptions { key, order, limit, having, emit, output_separator, chained, .. } = options;
    let join = options.join.as_ref().map(|join| (&join.key, join.kind as u8));
    let keys = serde_json::json!([key, order, limit, join, having, emit, output_separator, chained]);
    format!("{keys}{}", if format.quotes_quotes() { "; quotes" } else { "" })
}
