//! The stage of a join. An input whose stage has the same key is not shuffled again, but becomes part of this one.

use std::sync::Arc;

use super::builder::Builder;
use super::memos;
use super::stream::{Stream, encodings, slots_of};
use crate::frontend::sql::logical::{self, Id, JoinKey};
use crate::plan::expr::Syntax;
use crate::plan::relational::{Join, JoinKind, Operator, Side};

/// A stage with more sides than this is not taken over, since all of them share one reducer's memory.
const MOST_SIDES: usize = 8;

pub(super) struct JoinStream {
    pub stream: Stream,
    /// Those that the residual or the join's result needs.
    pub columns: Vec<Id>,
    /// Whether it has at most one row for a key.
    pub is_unique: bool,
}

pub(super) fn join(
    builder: &mut Builder,
    logical_kind: logical::JoinKind,
    [mut left, mut right]: [JoinStream; 2],
    keys: &[JoinKey],
    residual: Option<&Syntax>,
) -> Result<Stream, String> {
    let (kind, name) = match logical_kind {
        logical::JoinKind::Inner => (JoinKind::Inner, if keys.is_empty() { "cross join" } else { "join" }),
        logical::JoinKind::Left => (JoinKind::Left, "left join"),
        logical::JoinKind::Full => (JoinKind::Full, "full join"),
        logical::JoinKind::Semi => (JoinKind::Semi, "semi join"),
        logical::JoinKind::Anti => (JoinKind::Anti, "anti join"),
        logical::JoinKind::Mark(_) => (JoinKind::Mark, "mark join"),
    };
    let keys = ordered(builder, keys, &left.stream, &right.stream);
    let (left_key, right_key): (Vec<_>, Vec<_>) = keys.iter().map(|key| (key.left, key.right)).unzip();
    let strict: Vec<_> = (0..keys.len()).filter(|place| !keys[*place].nulls_match).collect();
    // A column of the key is stored just once, unless it is NULL in rows without a match.
    let (left_is_key, right_is_key) =
        (kind != JoinKind::Full, !matches!(kind, JoinKind::Left | JoinKind::Full));
    left.columns.retain(|id| !(left_is_key && left_key.contains(id)));
    right.columns.retain(|id| !(right_is_key && right_key.contains(id)));
    let mut key = left_key.clone();
    if !left_is_key {
        for id in &mut key {
            let column = builder.columns[*id].clone();
            *id = builder.new_column(&column.name, column.kind);
        }
    }
    let (left_width, mut columns) = (left.columns.len(), [&key[..], &left.columns, &right.columns].concat());
    let mut slots = slots_of(&columns);
    if right_is_key {
        slots.extend(slots_of(&right_key));
    }
    let condition = residual.map_or(String::new(), |residual| format!(" where {}", builder.label(residual)));
    let is_lookup = kind == JoinKind::Left && right.is_unique;
    let residual = residual.map(|residual| builder.scalar(residual, &slots)).transpose()?;
    let mut titles = Vec::new();
    let required = |drops_unmatched: bool| if drops_unmatched { strict.clone() } else { Vec::new() };
    let left_required = required(matches!(kind, JoinKind::Inner | JoinKind::Semi));
    let left = operator(builder, left, &left_key, left_required, &mut titles);
    let right = operator(builder, right, &right_key, required(kind != JoinKind::Full), &mut titles);
    titles.push(format!("{name}{}{condition}", builder.listing(" on ", &key)));
    let encodings = encodings(&builder.plain(columns.iter().copied()));
    let join =
        Join { kind, left, right, strict, columns: encodings, left_width, residual, is_lookup, order: None };
    if !kind.gives_pairs() {
        columns.truncate(key.len() + left_width);
    }
    if let logical::JoinKind::Mark(mark) = logical_kind {
        builder.columns[mark].name = "matched".into();
        columns.push(mark);
    }
    let mut stream = builder.add(titles.join("; "), key.len(), Operator::Join(Box::new(join)), &columns);
    if kind == JoinKind::Inner {
        stream.0[0].slots = slots;
    }
    Ok(stream)
}

/// The keys in the order that an input's stage has them in, if one does.
fn ordered(builder: &Builder, keys: &[JoinKey], left: &Stream, right: &Stream) -> Vec<JoinKey> {
    let order_of = |stream: &Stream, column: fn(&JoinKey) -> Id| {
        let (mut keys, path) = (keys.to_vec(), stream.0.first()?);
        keys.sort_by_key(|key| path.slots[&column(key)]);
        keyed_by(builder, stream, &Vec::from_iter(keys.iter().map(column))).map(|_| keys)
    };
    order_of(left, |key| key.left)
        .or_else(|| order_of(right, |key| key.right))
        .unwrap_or_else(|| keys.to_vec())
}

/// The place of the stream's stage, if that has this key and can be taken over.
fn keyed_by(builder: &Builder, stream: &Stream, key: &[Id]) -> Option<usize> {
    let (place, shuffle) = builder.sole_source(stream)?;
    let slots = key.iter().map(|id| stream.0[0].slots[id]);
    // Without a key, one change on the other side would have the whole stage computed again.
    let is_cheap =
        !key.is_empty() || matches!(shuffle.operator, Operator::Aggregate(_) | Operator::Values(_));
    let is_cheap = is_cheap && !memos::are_wanted(&shuffle.operator, builder.options.format);
    (slots.eq(0..shuffle.key.len()) && is_cheap && shuffle.operator.sides().len() <= MOST_SIDES)
        .then_some(place)
}

fn operator(
    builder: &mut Builder,
    input: JoinStream,
    key: &[Id],
    required: Vec<usize>,
    titles: &mut Vec<String>,
) -> Operator {
    let JoinStream { mut stream, columns, .. } = input;
    let columns = builder.plain(columns);
    let Some(place) = keyed_by(builder, &stream, key) else {
        let side = stream.into_side(&builder.plain(key.iter().copied()), &columns);
        return Operator::Rows(Arc::new(Side { required, ..side }));
    };
    let (shuffle, steps) = (builder.remove(place), stream.0.remove(0).giving(&columns));
    titles.push(shuffle.title);
    let gives_all = steps.gives.iter().map(|(slot, _)| *slot).eq(key.len()..steps.reads.len());
    if steps.steps.is_empty() && gives_all {
        shuffle.operator
    } else {
        Operator::Then(Box::new(shuffle.operator), steps)
    }
}
