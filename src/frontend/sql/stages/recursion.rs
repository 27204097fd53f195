//! The stages of a recursion: those of its body that read the working table, and one that ends each iteration.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::builder::Builder;
use super::stream::Stream;
use crate::frontend::sql::logical::Id;
use crate::plan::expr::Syntax;
use crate::plan::relational::{Loop, Operator, Source, Step};
use crate::value::Type;

/// The anchor and the body both give `columns`.
pub(super) fn recursion(
    builder: &mut Builder,
    (number, distinct): (usize, bool),
    columns: &[Id],
    anchor: Stream,
    body: impl FnOnce(&mut Builder) -> Result<Stream, String>,
) -> Result<Stream, String> {
    let (last, is_result) = (builder.drafts.len(), builder.new_column("is in the result", Type::Bool));
    builder.drafts.push(None);
    let given = [columns, &[is_result]].concat();
    let rows_where = |condition: Syntax| {
        let mut path = builder.path_from(last, &given);
        path.steps.steps.push(Step::Filter(builder.scalar(&condition, &path.slots)?));
        Ok::<_, String>(Stream(vec![path]))
    };
    let result = rows_where(Syntax::column(is_result))?;
    let working = rows_where(Syntax::column(is_result).negated())?;
    builder.working.insert(number, (working.clone(), columns.to_vec()));
    let body = body(builder)?;

    // What does not depend on the working table is computed once, before the loop.
    let (mut repeated, mut once) = (BTreeSet::from([last]), Vec::new());
    let mut in_loop = Vec::new();
    for &place in &builder.order {
        let operator = &builder.drafts[place].as_ref().expect("a stage that runs is there").shuffle.operator;
        if !operator.sources().any(|source| matches!(source, Source::Stage(it) if repeated.contains(&it))) {
            once.push(place);
        } else if matches!(operator, Operator::Loop(_)) {
            return Err("a recursive query inside another cannot read the outer one".into());
        } else {
            repeated.insert(place);
            in_loop.push(place);
        }
    }
    let first_stage = in_loop.first().copied().unwrap_or(last);
    builder.order = [once, in_loop].concat();

    let key = builder.plain(columns.iter().copied());
    let seen = if distinct { result.clone() } else { Stream::default() };
    let sides = [anchor, body, working, seen].map(|stream| Arc::new(stream.into_side(&key, &[])));
    let plan = Loop { sides, distinct, first_stage, max_iterations: builder.options.max_iterations };
    builder.fill(last, builder.listing("repeat on ", columns), columns.len(), Operator::Loop(plan), &given);
    builder.share(&result);
    Ok(result)
}
