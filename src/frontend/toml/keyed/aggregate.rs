//! Plans the calls of aggregate functions.

use super::column::KeyColumn;
use super::names::{self, Names};
use crate::plan::aggregate::{Aggregate, Argument, Call, Function};
use crate::plan::expr::{Direction, Form, Literal, Reference, Syntax};
use crate::value::Type;
use crate::value::key::Order;

/// A job's aggregates, and the values that they take from each record.
#[derive(Default)]
pub(super) struct Calls {
    pub aggregates: Vec<Aggregate>,
    pub arguments: Vec<KeyColumn>,
    pub use_job_order: bool,
}

impl Calls {
    /// The place of a call, which is added if it is new. `job_order` sorts the values that one gathers, unless it has an
    /// order of its own.
    pub fn place(
        &mut self,
        function: Function,
        syntax: &Syntax,
        names: &Names,
        job_order: &[KeyColumn],
    ) -> Result<usize, String> {
        let spelling = syntax.to_string();
        if let Some(known) = self.aggregates.iter().position(|it| it.spelling == spelling) {
            return Ok(known);
        }
        let Some(Reference::Call { distinct, star, mut arguments, order, directions, filter, .. }) =
            syntax.reference()
        else {
            unreachable!("`{syntax}` is a call")
        };
        if star && (function != Function::Count || distinct) || !star && arguments.is_empty() {
            return Err(function.expected());
        }
        let mut constant = None;
        if let (true, [value, given]) = (function.takes_constant(), arguments) {
            constant = Some(names.compile(given)?.constant().ok_or_else(|| function.expected())?.clone());
            arguments = std::slice::from_ref(value);
        }
        let one =
            (star && filter.is_some() || function.takes_marker()).then(|| Syntax::literal(Literal::Int(1)));
        if let Some(filter) = filter {
            names::expect(names.compile(filter)?, Type::Bool)?;
        }
        let mut argument = |syntax: &Syntax, order| {
            let filtered = filter.map(|filter| only_if(filter, syntax));
            Ok::<_, String>(self.argument(names.column(filtered.as_ref().unwrap_or(syntax))?, order))
        };
        let arguments = one.iter().chain(arguments).map(|it| argument(it, Order::Ascending));
        let arguments = arguments.collect::<Result<_, _>>()?;
        let mut sorting = Vec::new();
        for (key, &direction) in order.iter().zip(directions) {
            let Direction { order, nulls_first } = direction.reversed_if(function.goes_backwards());
            // The values that are joined are never NULL.
            if nulls_first && (!distinct || function != Function::StringAgg) {
                sorting.push(argument(&Syntax::new(Form::IsNull, vec![key.clone()]), Order::Descending)?);
            }
            sorting.push(argument(key, order)?);
        }
        if function.gathers() && function != Function::CollectSet && order.is_empty() && !distinct {
            self.use_job_order = true;
            sorting
                .extend(job_order.iter().map(|column| self.argument(column.clone(), column.encoding.order)));
        }
        let constant = constant.as_ref().map(Literal::value);
        self.aggregates.push(Aggregate::new(Call {
            spelling,
            function,
            distinct,
            arguments,
            constant,
            order: sorting,
        })?);
        Ok(self.aggregates.len() - 1)
    }

    fn argument(&mut self, column: KeyColumn, order: Order) -> Argument {
        let (kind, known) =
            (column.encoding.kind, self.arguments.iter().position(|it| it.term == column.term));
        if known.is_none() {
            self.arguments.push(column);
        }
        Argument { index: known.unwrap_or(self.arguments.len() - 1), kind, order }
    }
}

/// NULL, which aggregates skip, where the condition is not true.
fn only_if(condition: &Syntax, value: &Syntax) -> Syntax {
    Syntax::new(
        Form::Case { subject: false },
        vec![condition.clone(), value.clone(), Syntax::literal(Literal::Null)],
    )
}
