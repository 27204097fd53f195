//! The stage of a `GROUP BY`.

use std::sync::Arc;

use super::builder::Builder;
use super::stream::{Ids, Stream, read_by};
use crate::frontend::sql::logical::{Call, Id};
use crate::plan::aggregate::{self, Aggregate, Argument, Function};
use crate::plan::expr::{Form, Syntax};
use crate::plan::relational::{Grouping, Operator, Side};
use crate::value::key::Order;

pub(super) fn group(
    builder: &mut Builder,
    mut stream: Stream,
    keys: &[Id],
    calls: &[(Id, &Call)],
) -> Result<Stream, String> {
    let (mut arguments, mut aggregates, mut columns) = (Vec::new(), Vec::new(), Vec::new());
    for (id, call) in calls {
        builder.name(*id, |it| label(it, call));
        aggregates.push(Aggregate::new(resolve(builder, call, &mut arguments)?)?);
    }
    for syntax in &arguments {
        let id = builder.new_column("", builder.kind(syntax)?);
        for path in &mut stream.0 {
            let slot = builder.slot(path, syntax)?;
            path.slots.insert(id, slot);
        }
        columns.push(id);
    }
    let side = stream.into_side(&builder.plain(keys.iter().copied()), &builder.plain(columns));
    let operator = Operator::Aggregate(Arc::new(Side { grouping: Some(Grouping(aggregates)), ..side }));
    let title =
        if keys.is_empty() { "aggregate all rows".into() } else { builder.listing("group by ", keys) };
    let columns: Vec<_> = keys.iter().copied().chain(calls.iter().map(|call| call.0)).collect();
    Ok(builder.add(title, keys.len(), operator, &columns))
}

pub(super) fn read_by_call(call: &Call) -> Ids {
    call.arguments.iter().flat_map(read_by).chain(call.order.iter().map(|key| key.column)).collect()
}

pub(super) fn label(builder: &Builder, call: &Call) -> String {
    let markers = usize::from(Function::named(&call.name).is_some_and(Function::takes_marker));
    let arguments: Vec<_> =
        call.arguments[markers..].iter().map(|argument| builder.label(argument)).collect();
    match (&*call.name, &*arguments) {
        ("count", []) => "count(*)".into(),
        (name, _) => {
            format!("{name}({}{})", if call.distinct { "DISTINCT " } else { "" }, arguments.join(", "))
        }
    }
}

/// Finds a call's arguments among `arguments`, adding those that are new.
pub(super) fn resolve<'c>(
    builder: &Builder,
    call: &'c Call,
    arguments: &mut Vec<Syntax>,
) -> Result<aggregate::Call<'c>, String> {
    let function = Function::named(&call.name).ok_or_else(|| format!("{} is no aggregate", call.name))?;
    let mut argument = |syntax: Syntax, order| {
        let kind = builder.kind(&syntax)?;
        let index = arguments.iter().position(|it| *it == syntax).unwrap_or_else(|| {
            arguments.push(syntax);
            arguments.len() - 1
        });
        Ok::<_, String>(Argument { index, kind, order })
    };
    let (variable, constant) = match &*call.arguments {
        [first, Syntax { form: Form::Literal(constant), .. }] if function.takes_constant() => {
            (std::slice::from_ref(first), Some(constant.value()))
        }
        all => (all, None),
    };
    let arguments =
        variable.iter().map(|it| argument(it.clone(), Order::Ascending)).collect::<Result<_, _>>()?;
    let mut order = Vec::new();
    for key in &call.order {
        let column = Syntax::column(key.column);
        // The value itself is skipped where it is NULL.
        if key.nulls_first && variable.first() != Some(&column) {
            order.push(argument(Syntax::new(Form::IsNull, vec![column.clone()]), Order::Descending)?);
        }
        order.push(argument(column, if key.descending { Order::Descending } else { Order::Ascending })?);
    }
    let (spelling, distinct) = (label(builder, call), call.distinct);
    Ok(aggregate::Call { spelling, function, distinct, arguments, constant, order })
}
