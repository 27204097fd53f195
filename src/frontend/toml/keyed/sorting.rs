//! Plans `key`, `order` and a join's key: the columns that records start with, whatever is emitted.

use std::sync::Arc;

use super::column::{Hand, KeyColumn, Term};
use super::error::{PlanError, each};
use super::names::Names;
use super::options::{JoinOptions, PlanOptions, Reduce};
use crate::plan::expr::{self, Form, Syntax};
use crate::plan::relational::{Encoding, JoinKind};
use crate::value::Type;
use crate::value::key::Order;

pub(super) struct Sorting {
    pub key_width: usize,
    pub order: Vec<KeyColumn>,
    /// For each side: the key, and `order` where it sorts rows.
    pub columns: [Vec<KeyColumn>; 2],
}

impl Sorting {
    pub fn new(options: &PlanOptions, names: [&Names; 2]) -> Result<Self, PlanError> {
        let this = key(options, names[Hand::This])?;
        let mut columns = match &options.join {
            Some(join) => join_keys(options, join, this, names)?,
            None => [this, Vec::new()],
        };
        let key_width = columns[Hand::This].len();
        let order = order(options, names[Hand::This], &columns[Hand::This])?;
        if options.reduce == Reduce::All {
            columns[Hand::This].extend_from_slice(&order);
        }
        Ok(Self { key_width, order, columns })
    }
}

fn key(options: &PlanOptions, names: &Names) -> Result<Vec<KeyColumn>, PlanError> {
    match &options.key {
        Some(items) => each("key", items, |text| names.sort_key(text)),
        None if !options.order.is_empty() || options.limit.is_some() => Ok(Vec::new()),
        None => Ok(names.defaults().into_iter().map(|leaf| names.leaf_column(leaf)).collect()),
    }
}

/// The columns of `order` that can break a tie.
fn order(options: &PlanOptions, names: &Names, key: &[KeyColumn]) -> Result<Vec<KeyColumn>, PlanError> {
    let mut order: Vec<KeyColumn> = Vec::new();
    for column in each("order", &options.order, |text| names.sort_key(text))? {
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
    key: Vec<KeyColumn>,
    [names, other_names]: [&Names; 2],
) -> Result<[Vec<KeyColumn>; 2], PlanError> {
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
        let (this, other) = (partners.next().expect("the lengths are equal"), other_names.sort_key(text)?);
        if (this.encoding.order, other.encoding.order) == (Order::Ascending, Order::Descending) {
            return Err("the job's `key` sets the order, so DESC belongs there".into());
        }
        let other = other.sorted(this.encoding.order);
        let (one, another) = (this.encoding.kind, other.encoding.kind);
        let Some(kind) = expr::common_type(one, another) else {
            let cure = "declare both with one type, or use CAST";
            return Err(format!("this is {another}, but its partner `{}` is {one}; {cure}", this.spelling));
        };
        let (this, other) = (widened(this, kind, names)?, widened(other, kind, other_names)?);
        // NULL joins nothing, so only a side whose unmatched rows are printed needs such records.
        let this = KeyColumn { is_required: join.kind == JoinKind::Inner, ..this };
        Ok((this, KeyColumn { is_required: join.kind != JoinKind::Full, ..other }))
    })?;
    Ok(<(Vec<_>, Vec<_>)>::from_iter(pairs).into())
}

fn widened(column: KeyColumn, kind: Type, names: &Names) -> Result<KeyColumn, String> {
    let syntax = match column.term {
        _ if column.encoding.kind == kind => return Ok(column),
        Term::Computed(syntax, _) => syntax,
        _ => Syntax::new(Form::Name { qualifier: None, name: column.spelling.clone() }, Vec::new()),
    };
    let term = Term::Widened(Arc::new(names.compile(&syntax.cast(kind))?));
    Ok(KeyColumn { term, encoding: Encoding { kind, ..column.encoding }, ..column })
}
