//! The stages of a recursion: those of its body that read the working table, and one that ends each iteration.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::builder::Builder;
use super::levels::Levels;
use super::stream::Stream;
use crate::frontend::sql::logical::{Id, Relation};
use crate::frontend::sql::scalar;
use crate::plan::expr::Syntax;
use crate::plan::relational::{Loop, Operator, Source, Step, StoredFormat};
use crate::value::Type;

/// `cut` gives a relation's rows with other columns in place of its own.
pub(super) fn recursion(
    builder: &mut Builder,
    number: usize,
    distinct: bool,
    columns: &[Id],
    anchor: &Relation,
    step: &Relation,
    cut: impl Fn(&mut Builder, &Relation, &[Id]) -> Result<Stream, String>,
) -> Result<Stream, String> {
    let mut anchor = cut(builder, anchor, columns)?;
    let (last, level) = (builder.drafts.len(), builder.new_column("level", Type::Int));
    builder.drafts.push(None);
    let levels = Levels {
        logical: builder.logical,
        recursion: number,
        distinct,
        column: level,
        position: columns.len(),
    };
    let leveled = levels.add_to(step).filter(|_| builder.options.format != StoredFormat::Two);
    let has_levels = leveled.is_some();
    let extra = if has_levels { level } else { builder.new_column("is in the result", Type::Bool) };
    let given = [columns, &[extra]].concat();
    let rows_where = |condition: Syntax| {
        let mut path = builder.path_from(last, &given);
        if !has_levels {
            path.steps.steps.push(Step::Filter(builder.scalar(&condition, &path.slots)?));
        }
        Ok::<_, String>(Stream(vec![path]))
    };
    let result = rows_where(Syntax::column(extra))?;
    let working = rows_where(Syntax::column(extra).negated())?;
    let handed_on = if has_levels { &given } else { columns };
    builder.working.insert(number, (working.clone(), handed_on.to_vec()));
    let step = leveled.as_ref().unwrap_or(step);
    let body = cut(builder, step, handed_on)?;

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

    let streams = if has_levels {
        for path in &mut anchor.0 {
            let slot = builder.slot(path, &scalar::int(0))?;
            path.slots.insert(level, slot);
        }
        vec![result.clone(), Stream([anchor.0, body.0].concat())]
    } else {
        vec![anchor, body, working, if distinct { result.clone() } else { Stream::default() }]
    };
    let (key, stored) = (builder.plain(columns.iter().copied()), builder.plain(has_levels.then_some(level)));
    let sides = streams.into_iter().map(|stream| Arc::new(stream.into_side(&key, &stored))).collect();
    let max_iterations = builder.options.max_iterations;
    let plan = Loop { sides, has_levels, distinct, first_stage, max_iterations };
    builder.fill(last, builder.listing("repeat on ", columns), columns.len(), Operator::Loop(plan), &given);
    builder.share(&result);
    Ok(result)
}
