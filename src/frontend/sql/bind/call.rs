//! Binds the calls that are more than scalars: aggregates, `grouping` and `unnest`.

use std::mem::replace;

use sqlparser::ast;

use super::level::{Clause, Key, Phase, UnboundCall};
use super::{Binder, Computed, MAX_COLUMNS};
use crate::frontend::sql::error::{Checked, refuse};
use crate::frontend::sql::logical::{Call, SortKey};
use crate::frontend::sql::scalar;
use crate::plan::aggregate::{self, Aggregate, Argument, Function};
use crate::plan::expr::{self, Form, Reference, Syntax, excerpt};
use crate::value::Type;
use crate::value::key::Order;

impl Binder<'_> {
    pub(super) fn call(&mut self, function: &ast::Function) -> Checked<Option<Syntax>> {
        let name = function.name.to_string().to_lowercase();
        if !matches!(&*name, "grouping" | "grouping_id" | "struct_pack") {
            let unquoted = name.trim_matches(['"', '`']);
            expr::check_function(unquoted)
                .or_else(|message| refuse(ast::Spanned::span(&function.name), message))?;
        }
        let value = match (&function.over, Function::named(&name), &*name) {
            (Some(over), ..) => self.window(function, over)?,
            (None, Some(aggregate), _) => self.aggregate(function, aggregate)?,
            (None, None, "grouping" | "grouping_id") => self.grouping(function)?,
            (None, None, "unnest" | "explode")
                if matches!(self.level().clause, Clause::Select | Clause::OrderBy) =>
            {
                let call = expr::convert_call(function, self)?;
                self.unnest(plain_arguments(&call)?, call.place)?
            }
            (None, None, "unnest" | "explode") => {
                return refuse(ast::Spanned::span(function), "unnest belongs in SELECT or FROM");
            }
            (None, None, name) if super::WINDOW_FUNCTIONS.contains(&name) => {
                return refuse(ast::Spanned::span(function), format!("{name}() needs OVER (ORDER BY ...)"));
            }
            _ => return Ok(None),
        };
        if let Some(id) = scalar::as_column(&value) {
            self.plan.labels.entry(id).or_insert_with(|| excerpt(&function.to_string()));
        }
        Ok(Some(value))
    }

    /// An aggregate of an enclosing query's columns alone is that query's.
    fn aggregate(&mut self, function: &ast::Function, aggregate: Function) -> Checked<Syntax> {
        let was_inside = replace(&mut self.level().is_in_aggregate, true);
        let call = expr::convert_call(function, self)?;
        let call = self.level().cell.iter().fold(call, |call, cell| call.filtered(cell.clone()));
        self.level().is_in_aggregate = was_inside;
        let columns = scalar::columns(&call);
        let owner = self.levels.iter().rposition(|level| level.phase(&columns).is_some());
        let owner = owner.unwrap_or(self.levels.len() - 1);
        let inner = self.levels.split_off(owner + 1);
        let (invocation, kind) = self.aggregation(&call, aggregate, Phase::Row)?;
        let level = &mut self.levels[owner];
        if level.clause == Clause::From {
            return refuse(call.place, "an aggregate belongs in SELECT, HAVING or ORDER BY");
        }
        if level.aggregates.len() == MAX_COLUMNS {
            return refuse(call.place, format!("a SELECT may have {MAX_COLUMNS} aggregates"));
        }
        let id = level.aggregates.iter().find(|it| it.1 == invocation).map(|it| it.0).unwrap_or_else(|| {
            let id = self.plan.new_column(kind);
            level.phases.insert(id, Phase::Group);
            level.aggregates.push((id, invocation.clone()));
            id
        });
        self.levels.extend(inner);
        self.derive_call(id, &invocation);
        Ok(Syntax::column(id).at(call.place))
    }

    /// Checks a call of an aggregate function, in a group or a window, and gives its type.
    pub(super) fn aggregation(
        &mut self,
        call: &Syntax,
        function: Function,
        latest: Phase,
    ) -> Checked<(UnboundCall, Type)> {
        let Some(Reference::Call { distinct, star, arguments, order, directions, filter, .. }) =
            call.reference()
        else {
            return refuse(call.place, function.expected());
        };
        if star && (function != Function::Count || distinct) {
            return refuse(call.place, function.expected());
        }
        call.operands.iter().try_for_each(|operand| self.check(operand, latest, "an aggregate").map(drop))?;
        let (mut arguments, mut order) = (arguments.to_vec(), order.to_vec());
        let constant = arguments.pop_if(|_| {
            function.takes_constant() && call.operands.len() - order.len() - filter.iter().len() == 2
        });
        let constant = constant.map(|it| scalar::evaluate(&it).unwrap_or(it));
        if function.takes_marker() {
            arguments.insert(0, scalar::int(1));
        }
        if let Some(filter) = filter {
            arguments.extend(arguments.is_empty().then(|| scalar::int(1)));
            for argument in arguments.iter_mut().take(1 + usize::from(function.takes_marker())) {
                let filtered = scalar::case(filter.clone(), argument.clone(), scalar::null());
                order.iter_mut().filter(|key| *key == argument).for_each(|key| *key = filtered.clone());
                *argument = filtered;
            }
        }
        let untyped = if function.takes_condition() { Type::Bool } else { Type::Int };
        let mut described = Vec::new();
        for (at, syntax) in arguments.iter().chain(&order).enumerate() {
            let index = arguments.iter().rposition(|argument| argument == syntax).unwrap_or(at);
            let kind = self.type_of(syntax)?.unwrap_or(untyped);
            described.push(Argument { index, kind, order: Order::Ascending });
        }
        for (argument, described) in arguments.iter_mut().zip(&described) {
            *argument = scalar::as_type(argument.clone(), described.kind, &self.plan.types);
        }
        let (name, place) = (function.name(), call.place);
        let value = match constant.as_ref().map(|it| &it.form) {
            None => None,
            Some(Form::Literal(literal)) => Some(literal.value()),
            Some(_) => return refuse(place, format!("the second argument of {name} must be a constant")),
        };
        let keys = described.split_off(arguments.len());
        let written = aggregate::Call {
            spelling: String::new(),
            function,
            distinct,
            arguments: described,
            constant: value,
            order: keys,
        };
        let Aggregate { function, distinct, result, .. } =
            Aggregate::new(written).or_else(|why| refuse(place, why))?;
        arguments.extend(constant);
        let order = order
            .into_iter()
            .zip(directions.iter().map(|&written| written.reversed_if(function.goes_backwards())))
            .collect();
        Ok((UnboundCall { name: function.name().into(), distinct, arguments, order }, result))
    }

    fn grouping(&mut self, function: &ast::Function) -> Checked<Syntax> {
        let call = expr::convert_call(function, self)?;
        let keys = plain_arguments(&call)?.to_vec();
        if !(1..64).contains(&keys.len()) || self.level().clause == Clause::From {
            return refuse(call.place, "grouping takes from 1 to 63 of the keys that GROUP BY lists");
        }
        // Windows that are written alike must stay alike, or each would break ties in its own way.
        if let Some((id, _)) = self.level().groupings.iter().find(|(_, earlier)| *earlier == keys) {
            return Ok(Syntax::column(*id).at(call.place));
        }
        let id = self.plan.new_column(Type::Int);
        self.level().phases.insert(id, Phase::Group);
        self.level().groupings.push((id, keys));
        Ok(Syntax::column(id).at(call.place))
    }

    /// Makes columns of a call's arguments, but for later ones that are literals.
    pub(super) fn place_call(&mut self, call: &UnboundCall, computed: &mut Computed) -> Call {
        let takes_constant = Function::named(&call.name).is_none_or(Function::takes_constant);
        let arguments = call.arguments.iter().enumerate().map(|(at, argument)| match argument.form {
            Form::Literal(_) if at > 0 && takes_constant || call.name == "ntile" => argument.clone(),
            _ => Syntax::column(computed.column(self, argument)),
        });
        let arguments = arguments.collect();
        let order = self.place_keys(&call.order, computed);
        Call { name: call.name.clone(), distinct: call.distinct, arguments, order, ignores_nulls: false }
    }

    pub(super) fn place_keys(&mut self, keys: &[Key], computed: &mut Computed) -> Vec<SortKey> {
        let keys = keys.iter().map(|(syntax, direction)| SortKey {
            column: computed.column(self, syntax),
            descending: direction.order == Order::Descending,
            nulls_first: direction.nulls_first,
        });
        keys.collect()
    }
}

/// The arguments of a call that may have nothing else.
pub(super) fn plain_arguments(call: &Syntax) -> Checked<&[Syntax]> {
    match call.reference() {
        Some(Reference::Call {
            distinct: false, star: false, arguments, order: [], filter: None, ..
        }) => Ok(arguments),
        _ => refuse(call.place, "only an aggregate takes DISTINCT, *, ORDER BY or FILTER"),
    }
}
