//! Puts the plans for a job's keys together.

use std::sync::Arc;

use super::aggregate::Calls;
use super::error::{PlanError, given};
use super::grouped::Grouped;
use super::names::{Names, OTHER};
use super::options::{PlanOptions, Reduce};
use super::sorting::{Sorting, stored};
use super::{explode, partition, warnings};
use crate::exec::keyed::Keyed;
use crate::format::{Delimited, Headed, Reading, Upstream};
use crate::plan::aggregate::Function;
use crate::plan::keyed::{
    Condition, Emit, Grouping, Join, KeyedPlan, MapPlan, Number, Projection, Recipe, Reduction, Side, Stored,
};
use crate::plan::{Parts, Program};
use crate::value::{Counters, key};

pub(crate) struct Planned {
    pub program: Arc<dyn Program>,
    pub parts: Parts,
    pub format: Delimited,
    pub header: Option<Vec<u8>>,
    /// How a job further down a chain reads the output.
    pub upstream: Upstream,
}

pub(crate) fn plan(options: &PlanOptions, reading: Arc<Reading>) -> Result<Planned, PlanError> {
    let mut names = Names::new(reading.clone());
    let explode = given("explode", options.explode.as_deref(), |text| explode::plan(text, &mut names))?;
    let filter = given("where", options.filter.as_deref(), |text| names.condition(text))?;
    let counters = counters(options, &names)?;
    let other_reading = options.join.as_ref().and_then(|join| join.reading.clone());
    let other_names =
        Names { is_other: true, ..other_reading.clone().map_or_else(|| names.clone(), Names::new) };

    let sorting = Sorting::new(options, [&names, &other_names])?;
    let partition = partition::plan(options, &names, &sorting.key)?;
    let start = if partition.is_numbered() { key::PART_LEN } else { 0 };
    let grouping = Grouping { start, key: sorting.key.clone() };

    let mut grouped = Grouped::new(options, [&names, &other_names], &sorting);
    let emit = grouped.emit()?;
    let join = options.join.as_ref().map(|join| Join {
        kind: join.kind,
        sorting: grouped.columns[Side::This].len(),
        used: grouped.used.iter().copied().chain(sorting.key.len() + 1..sorting.ties()[Side::This]).collect(),
    });
    let having = grouped.having()?;
    let warnings = warnings::find(options, &grouped.calls);
    let Grouped {
        columns: [this, other], calls: Calls { aggregates, arguments, .. }, slots, numbers, ..
    } = grouped;

    let mut columns = [stored(&this), stored(&other)];
    let mut recipes = vec![Recipe { title: None, columns: this }];
    let has_means = aggregates.iter().any(|it| it.function == Function::Avg);
    let reduction = match (join, options.reduce) {
        (Some(join), _) => {
            recipes.push(Recipe { title: Some(OTHER.into()), columns: other });
            Reduction::Join(join)
        }
        (None, Reduce::All) => Reduction::All,
        (None, Reduce::Distinct) => Reduction::Distinct,
        (None, Reduce::Aggregate) => {
            columns[Side::Other] = aggregates.iter().map(|it| Stored::ascending(it.result)).collect();
            Reduction::Aggregate(aggregates)
        }
    };
    let second = other_reading.map(|reading| MapPlan {
        reading,
        explode: None,
        counters: Vec::new(),
        filter: None,
        recipes: recipes.split_off(1),
    });
    let first = MapPlan { reading, explode, counters, filter, recipes };

    let (parts, (format, header, upstream)) = (partition.parts(), writing(options, &emit)?);
    let ties = numbers.iter().any(|number| *number != Number::Row).then(|| sorting.ties());
    let program = Keyed::new(KeyedPlan {
        maps: [first].into_iter().chain(second).collect(),
        partition,
        reduction,
        arguments,
        projection: Projection {
            grouping,
            columns,
            numbers,
            ties,
            slots,
            having,
            limit: options.limit,
            emit,
        },
        sort_keys: sorting.columns[Side::This].len(),
        warnings,
        combines: !options.no_combine,
        uses_file_name: names.uses_file.get() || other_names.uses_file.get(),
        presentation: presentation(options, &format) + if has_means { "; small means" } else { "" },
    });
    Ok(Planned { program: Arc::new(program), parts, format, header, upstream })
}

fn counters(options: &PlanOptions, names: &Names) -> Result<Vec<(String, Condition)>, PlanError> {
    let counter = |(name, text): &(String, String)| {
        let condition = if name.is_empty() || name.contains(char::is_control) {
            Err("a counter needs a name, without tabs or line breaks".into())
        } else if Counters::BUILT_IN.contains(&&**name) {
            Err("every job has this counter; choose another name".into())
        } else {
            names.condition(text)
        };
        Ok((name.clone(), condition.map_err(|message| PlanError::new(&format!("counters.{name}"), message))?))
    };
    options.counters.iter().map(counter).collect()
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
    let names = emit.iter().map(|emit| emit.name.as_str());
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
