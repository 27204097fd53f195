//! Puts the plans for a job's keys together.

use std::sync::Arc;

use super::column::stored;
use super::explode::Explode;
use super::grouped::Grouped;
use super::map::{Condition, Mapping};
use super::names::{Names, OTHER};
use super::partition::Partition;
use super::program::{Plan, Reducer};
use super::recipe::Recipe;
use super::sorting::Sorting;
use super::{PlanError, PlanOptions, Planned, Reduce, aggregate, given};
use crate::exec::reduce::{Aggregates, Emit, Grouping, Join, Number, Rows, Side};
use crate::format::{Delimited, Reading, Upstream};
use crate::value::{Counters, key};

pub(crate) fn plan(options: &PlanOptions, reading: Arc<Reading>) -> Result<Planned, PlanError> {
    let mut names = Names::new(reading.clone());
    let explode = given("explode", options.explode.as_deref(), |text| Explode::new(text, &mut names))?;
    let filter = given("where", options.filter.as_deref(), |text| Condition::new(text, &names))?;
    let counters = counters(options, &names)?;
    let other_reading = options.join.as_ref().and_then(|join| join.reading.clone());
    let other_names =
        Names { is_other: true, ..other_reading.clone().map_or_else(|| names.clone(), Names::new) };

    let sorting = Sorting::new(options, [&names, &other_names])?;
    let partition = Arc::new(Partition::new(options, &names, &sorting.key)?);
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
    let Grouped { columns: [this, other], aggregates, slots, numbers, .. } = grouped;

    let mut columns = [stored(&this), stored(&other)];
    let (reducer, mut recipes) = match (join, options.reduce) {
        (Some(join), _) => {
            let other = Recipe { title: Some(OTHER.into()), ..Recipe::new(other) };
            (Reducer::Join(join), vec![Recipe::new(this), other])
        }
        (None, Reduce::All) => (Reducer::All, vec![Recipe::new(this)]),
        (None, Reduce::Distinct) => (Reducer::Distinct, vec![Recipe::new(this)]),
        (None, Reduce::Aggregate) => {
            let functions = aggregates.iter().map(|it| (it.call.spelling.clone(), it.call.function.clone()));
            let reducer = Aggregates::new(grouping.clone(), functions.collect(), reading.max_line());
            columns[Side::Other] = aggregates.iter().map(|it| it.call.function.result()).collect();
            let recipes = aggregate::recipes(&aggregates, &this, &sorting.order, reducer.states_tag());
            (Reducer::Aggregate(Arc::new(reducer)), recipes)
        }
    };
    let parts = partition.parts();
    let second = other_reading.map(|reading| {
        let (partition, recipes) = (partition.clone(), recipes.split_off(1));
        Mapping { reading, explode: None, counters: Vec::new(), filter: None, partition, recipes }
    });
    let first = Mapping { reading, explode, counters, filter, partition, recipes };

    let (format, header, upstream) = writing(options, &emit)?;
    let ties = numbers.iter().any(|number| *number != Number::Row).then(|| sorting.ties());
    let program = Plan {
        mappings: [first].into_iter().chain(second).map(Arc::new).collect(),
        reducer,
        rows: Rows { grouping, columns, ties, slots, having, limit: options.limit, emit },
        numbers,
        combines: !options.no_combine,
        uses_file_name: names.uses_file.get() || other_names.uses_file.get(),
        presentation: presentation(options, &format),
    };
    Ok(Planned { program: Arc::new(program), parts, format, header, upstream })
}

fn counters(options: &PlanOptions, names: &Names) -> Result<Vec<(String, Condition)>, PlanError> {
    let counter = |(name, text): &(String, String)| {
        let condition = if name.is_empty() || name.contains(char::is_control) {
            Err("a counter needs a name, without tabs or line breaks".into())
        } else if Counters::BUILT_IN.contains(&&**name) {
            Err("every job has this counter; choose another name".into())
        } else {
            Condition::new(text, names)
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
        Upstream { separator: separator.into(), quoted, columns, header: options.output_header },
    ))
}

/// The keys that shape rows without changing which records are stored, or not always.
fn presentation(options: &PlanOptions, format: &Delimited) -> String {
    let PlanOptions { key, order, limit, having, emit, output_separator, chained, .. } = options;
    let join = options.join.as_ref().map(|join| (&join.key, join.kind as u8));
    let keys = serde_json::json!([key, order, limit, join, having, emit, output_separator, chained]);
    format!("{keys}{}", if format.quotes_quotes() { "; quotes" } else { "" })
}
