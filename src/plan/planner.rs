//! Checks a job's computing keys, and settles what they mean together.

use std::sync::Arc;

use super::aggregate;
use super::column::Column;
use super::explode::Explode;
use super::grouped::Grouped;
use super::map::Mapping;
use super::names::{Names, OTHER};
use super::partition::Partition;
use super::program::{Plan, Reducer};
use super::recipe::Recipe;
use super::{JoinKind, JoinOptions, PlanError, PlanOptions, Planned, Reduce, each, given};
use crate::expr::{Expr, Syntax};
use crate::input::{Reading, Upstream};
use crate::job::Counters;
use crate::record::Type;
use crate::record::key::{self, Order};
use crate::reduce::{Aggregates, Format, Grouping, Join, Number, Rows, Side, Stored};

pub(super) fn plan(options: &PlanOptions, reading: Arc<Reading>) -> Result<Planned, PlanError> {
    let mut names = Names::new(reading.clone());
    let explode = given("explode", options.explode.as_deref(), |text| Explode::new(text, &mut names))?;
    let filter = given("where", options.filter.as_deref(), |text| names.typed(text, Type::Bool))?;
    let counters = counters(options, &names)?;
    let other_reading = options.join.as_ref().and_then(|join| join.reading.clone());
    let other_names =
        Names { is_other: true, ..other_reading.clone().map_or_else(|| names.clone(), Names::new) };

    let mut keys = [key(options, &names)?, Vec::new()];
    if let Some(join) = &options.join {
        keys = join_keys(options, join, keys[Side::This].clone(), &other_names)?;
    }
    let key = stored(&keys[Side::This]);
    let partition = Arc::new(Partition::new(options, &names, &key)?);
    let grouping = Grouping { start: if partition.is_numbered() { key::PART_LEN } else { 0 }, key };
    let order = order(options, &names, &keys[Side::This])?;
    let leading = leading_columns(options, keys, &order);
    let ties = leading
        .each_ref()
        .map(|columns| if order.is_empty() { columns.len().min(grouping.key.len()) } else { columns.len() });

    let mut grouped = Grouped::new(options, [&names, &other_names], &order, leading);
    let emit = grouped.emit()?;
    let sorting = grouped.columns[Side::This].len();
    let used = grouped.used.iter().copied().chain(grouping.key.len() + 1..ties[Side::This]).collect();
    let having = grouped.having()?;
    let Grouped { columns: [this, other], aggregates, slots, numbers, .. } = grouped;
    let mut columns = [stored(&this), stored(&other)];

    let (reducer, mut recipes) = match (&options.join, options.reduce) {
        (Some(join), _) => {
            let other = Recipe { title: Some(OTHER.into()), ..Recipe::new(other) };
            (Reducer::Join(Join { kind: join.kind, sorting, used }), vec![Recipe::new(this), other])
        }
        (None, Reduce::All) => (Reducer::All, vec![Recipe::new(this)]),
        (None, Reduce::Distinct) => (Reducer::Distinct, vec![Recipe::new(this)]),
        (None, Reduce::Aggregate) => {
            let functions = aggregates.iter().map(|it| (it.call.spelling.clone(), it.call.function.clone()));
            let reducer = Aggregates::new(grouping.clone(), functions.collect(), reading.max_line());
            columns[Side::Other] = aggregates.iter().map(|it| it.call.function.result()).collect();
            let recipes = aggregate::recipes(&aggregates, &this, &order, reducer.states_tag());
            (Reducer::Aggregate(Arc::new(reducer)), recipes)
        }
    };
    let second = other_reading.map(|reading| {
        let (partition, recipes) = (partition.clone(), recipes.split_off(1));
        Mapping { reading, explode: None, counters: Vec::new(), filter: None, partition, recipes }
    });
    let parts = partition.parts();
    let first = Mapping { reading, explode, counters, filter, partition, recipes };

    let separator = separator(options)?;
    let quoted = emit.iter().all(|emit| !emit.is_line);
    let format = Format::new(separator, options.chained && quoted);
    let headings = emit.iter().map(|emit| emit.name.as_str());
    let header = options.output_header.then(|| format.line(headings.clone()));
    let headings = headings.filter(|_| quoted || options.output_header).map(String::from).collect();
    let upstream =
        Upstream { separator: separator.into(), quoted, columns: headings, header: options.output_header };

    let ties = numbers.iter().any(|number| *number != Number::Row).then_some(ties);
    let program = Plan {
        mappings: [first].into_iter().chain(second).map(Arc::new).collect(),
        reducer,
        rows: Rows { grouping, columns, ties, slots, having, limit: options.limit, emit, format },
        numbers,
        combines: !options.no_combine,
        uses_file_name: names.uses_file.get() || other_names.uses_file.get(),
        presentation: presentation(options),
    };
    Ok(Planned { program: Arc::new(program), parts, header, upstream })
}

fn stored(columns: &[Column]) -> Vec<Stored> {
    columns.iter().map(|column| column.stored).collect()
}

fn counters(options: &PlanOptions, names: &Names) -> Result<Vec<(String, (Syntax, Expr))>, PlanError> {
    if options.counters.len() > Counters::MAX {
        return Err(PlanError::new("counters", format!("a job may have at most {} counters", Counters::MAX)));
    }
    let counter = |(name, condition): &(String, String)| {
        let compiled = match name {
            _ if name.is_empty() || name.contains(char::is_control) => {
                Err("a counter needs a name, without tabs or line breaks".into())
            }
            _ if Counters::BUILT_IN.contains(&&**name) => {
                Err("every job has this counter; choose another name".into())
            }
            _ => names.typed(condition, Type::Bool),
        };
        Ok((name.clone(), compiled.map_err(|message| PlanError::new(&format!("counters.{name}"), message))?))
    };
    options.counters.iter().map(counter).collect()
}

fn key(options: &PlanOptions, names: &Names) -> Result<Vec<Column>, PlanError> {
    match &options.key {
        Some(items) => each("key", items, |text| Column::parse(names, text)),
        None if !options.order.is_empty() || options.limit.is_some() => Ok(Vec::new()),
        None => Ok(names.defaults().into_iter().map(|leaf| Column::leaf(names, leaf)).collect()),
    }
}

/// The columns of `order` that can break a tie.
fn order(options: &PlanOptions, names: &Names, key: &[Column]) -> Result<Vec<Column>, PlanError> {
    let mut order: Vec<Column> = Vec::new();
    for column in each("order", &options.order, |text| Column::parse(names, text))? {
        if column.alias.is_some() || key.iter().chain(&order).all(|earlier| earlier.term != column.term) {
            order.push(column);
        }
    }
    Ok(order)
}

/// The keys of both sides, made to encode alike.
fn join_keys(
    options: &PlanOptions,
    join: &JoinOptions,
    key: Vec<Column>,
    other_names: &Names,
) -> Result<[Vec<Column>; 2], PlanError> {
    if options.reduce != Reduce::All {
        let message =
            "a join goes only with reduce = \"all\"; have a second job read this one's output and reduce it";
        return Err(PlanError::new("reduce", message));
    }
    if join.key.len() != key.len() {
        let message = format!(
            "this has {} expressions and the job's `key` has {}; they must pair up",
            join.key.len(),
            key.len()
        );
        return Err(PlanError::new("join.key", message));
    }
    let mut partners = key.into_iter();
    let pairs = each("join.key", &join.key, |text| {
        let (this, other) =
            (partners.next().expect("the lengths are equal"), Column::parse(other_names, text)?);
        if (this.stored.order, other.stored.order) == (Order::Ascending, Order::Descending) {
            return Err("the job's `key` sets the order, so DESC belongs there".into());
        }
        let other = other.sorted(this.stored.order);
        let (this, other) = match (this.stored.kind, other.stored.kind) {
            (Type::Int, Type::Decimal) => (this.widened(), other),
            (Type::Decimal, Type::Int) => (this, other.widened()),
            (one, another) if one == another => (this, other),
            (one, another) => {
                let cure = "declare both with one type, or use CAST";
                return Err(format!(
                    "this is {another}, but its partner `{}` is {one}; {cure}",
                    this.spelling
                ));
            }
        };
        // NULL joins nothing, so only a side whose unmatched rows are printed needs such records.
        let this = Column { is_required: join.kind == JoinKind::Inner, ..this };
        Ok((this, Column { is_required: join.kind != JoinKind::Full, ..other }))
    })?;
    Ok(<(Vec<_>, Vec<_>)>::from_iter(pairs).into())
}

/// The columns that each side's records start with, whatever is emitted.
fn leading_columns(options: &PlanOptions, mut keys: [Vec<Column>; 2], order: &[Column]) -> [Vec<Column>; 2] {
    if options.join.is_some() {
        [Side::This, Side::Other].into_iter().for_each(|side| keys[side].push(Column::tag(Join::tag(side))));
    }
    if options.reduce == Reduce::All {
        keys[Side::This].extend_from_slice(order);
    }
    keys
}

fn separator(options: &PlanOptions) -> Result<&str, PlanError> {
    match options.output_separator.as_deref().unwrap_or("\t") {
        separator if separator.contains(['\n', '\r', '"']) => {
            let message =
                "a line break ends a row and a double quote encloses values, so neither can separate them";
            Err(PlanError::new("output_separator", message))
        }
        separator => Ok(separator),
    }
}

/// The keys that shape rows without changing which records are stored, or not always.
fn presentation(options: &PlanOptions) -> String {
    let PlanOptions { key, order, limit, having, emit, output_separator, chained, .. } = options;
    let join = options.join.as_ref().map(|join| (&join.key, join.kind as u8));
    serde_json::json!([key, order, limit, join, having, emit, output_separator, chained]).to_string()
}
