//! Plans `key`, `order` and a join's key: the columns that records start with, whatever is emitted.

use super::column::{Column, stored};
use super::names::Names;
use super::{JoinKind, JoinOptions, PlanError, PlanOptions, Reduce, each};
use crate::exec::reduce::{Join, Side, Stored};
use crate::value::Type;
use crate::value::key::Order;

pub(super) struct Sorting {
    pub key: Vec<Stored>,
    pub order: Vec<Column>,
    /// For each side: the key, a join's tag, and `order` where it sorts rows.
    pub columns: [Vec<Column>; 2],
}

impl Sorting {
    pub fn new(options: &PlanOptions, names: [&Names; 2]) -> Result<Self, PlanError> {
        let this = key(options, names[Side::This])?;
        let mut columns = match &options.join {
            Some(join) => join_keys(options, join, this, names[Side::Other])?,
            None => [this, Vec::new()],
        };
        let key = stored(&columns[Side::This]);
        let order = order(options, names[Side::This], &columns[Side::This])?;
        if options.join.is_some() {
            for side in [Side::This, Side::Other] {
                columns[side].push(Column::tag(Join::tag(side)));
            }
        }
        if options.reduce == Reduce::All {
            columns[Side::This].extend_from_slice(&order);
        }
        Ok(Self { key, order, columns })
    }

    /// How many columns of each side decide a row's rank. A tag alone does not.
    pub fn ties(&self) -> [usize; 2] {
        if self.order.is_empty() { [self.key.len(); 2] } else { self.columns.each_ref().map(Vec::len) }
    }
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
