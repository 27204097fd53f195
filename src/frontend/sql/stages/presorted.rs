//! Spares the output a sort of its own where a limit, or a window that only numbers all rows, leaves them in order.
//!
//! If that stage is then the only one, a limit drops what it cannot give before that is stored. Rows are numbered as they
//! are written, by all reducers side by side, where a window would be one reducer's work.

use std::sync::Arc;

use super::builder::Builder;
use super::stream::Stream;
use crate::frontend::sql::logical::Id;
use crate::plan::relational::{
    Encoding, FoundBy, Limit, Number, Numbers, Operator, Step, StoredFormat, WindowFunction,
};
use crate::value::key::Order;

/// A limit's rows all go into one part, and are all read for a look-up.
const MOST_LIMITED: u64 = 10_000;

/// Makes the stream's stage the last if its rows are sorted by `order`, and tells whether they are.
pub(super) fn adopt(builder: &mut Builder, stream: &mut Stream, order: &[(Id, Encoding)]) -> bool {
    try_adopt(builder, stream, order).is_some()
}

fn try_adopt(builder: &mut Builder, stream: &mut Stream, order: &[(Id, Encoding)]) -> Option<()> {
    let is_allowed = builder.options.format != StoredFormat::Two;
    let (place, shuffle) = builder.sole_source(stream).filter(|(_, it)| is_allowed && it.key.is_empty())?;
    let path = &mut stream.0[0];
    // This only makes its columns plain.
    let operator =
        if let Operator::Then(operator, _) = &shuffle.operator { operator } else { &shuffle.operator };
    let keeps_rows = path.steps.steps.iter().all(|step| matches!(step, Step::Compute(_)));
    let (side, peers, used) = match operator {
        Operator::Limit(Limit { side, count: Some(..=MOST_LIMITED), .. }) if !path.steps.unnests() => {
            (side, 0, Vec::new())
        }
        Operator::Window(window) if keeps_rows => {
            let used = window.calls.iter().map(|call| number(&call.function)).collect::<Option<_>>()?;
            (&window.side, window.ordered, used)
        }
        _ => return None,
    };
    let keys = Vec::from_iter(order.iter().map(|(id, encoding)| (path.slots[id], *encoding)));
    let shown = |(id, _): &(Id, _)| builder.logical.root.columns.iter().position(|column| column == id);
    let columns = order.iter().map(shown).collect::<Option<_>>()?;
    if !follows(&keys, &side.columns, peers, &used) {
        return None;
    }
    let stored = side.columns.iter().copied().enumerate();
    let leading = stored.zip(&keys).take_while(|(stored, key)| stored == *key && !used.is_empty()).count();
    path.steps.reads[..side.columns.len()].copy_from_slice(&side.columns);

    let shuffle = &mut builder.drafts[place].as_mut()?.shuffle;
    shuffle.found_by = Some(FoundBy { columns, leading });
    let mut operator = std::mem::replace(&mut shuffle.operator, Operator::Values(Vec::new()));
    if let Operator::Then(inner, _) = operator {
        operator = *inner;
    }
    shuffle.operator = match operator {
        Operator::Window(mut window) => {
            let side = Arc::get_mut(&mut window.side).expect("only the plan holds its sides");
            shuffle.key = side.columns.drain(..peers).collect();
            shuffle.key_names = shuffle.columns[..peers].iter().map(|column| column.name.clone()).collect();
            shuffle.numbers = Some(Numbers { used, peers: 0 });
            Operator::Rows(window.side)
        }
        limit => limit,
    };
    Some(())
}

fn number(function: &WindowFunction) -> Option<Number> {
    match function {
        WindowFunction::RowNumber => Some(Number::Row),
        WindowFunction::Rank => Some(Number::Rank),
        WindowFunction::DenseRank => Some(Number::DenseRank),
        _ => None,
    }
}

/// Whether rows that are sorted by their `stored` columns are sorted by `keys` too. The slots after those columns are the
/// `numbers`, whose ranks go by the first `peers` columns.
fn follows(keys: &[(usize, Encoding)], stored: &[Encoding], peers: usize, numbers: &[Number]) -> bool {
    // Rows that tie in the keys so far agree in so many stored columns.
    let mut agreed = 0;
    for &(slot, encoding) in keys {
        let number = slot.checked_sub(stored.len()).and_then(|place| numbers.get(place));
        match (number, encoding.order) {
            _ if slot < agreed => {}
            _ if slot == agreed && stored.get(slot) == Some(&encoding) => agreed += 1,
            (Some(Number::Row), order) => return order == Order::Ascending,
            (Some(_), _) if agreed >= peers => {}
            (Some(_), Order::Ascending) => agreed = peers,
            _ => return agreed == stored.len() && !numbers.contains(&Number::Row),
        }
    }
    true
}
