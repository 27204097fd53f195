//! Binds `range` and `generate_series` in `FROM`, as one row that is repeated and numbered, so that there may be any
//! number of ints. A series of times is a list that is unnested.

use sqlparser::ast::{self, Ident};

use super::Binder;
use super::level::{Level, Phase};
use crate::frontend::sql::error::{Checked, refuse};
use crate::frontend::sql::logical::{Call, Frame, Node, Relation};
use crate::frontend::sql::scalar;
use crate::plan::expr::{Comparison, Form, Infix, Literal, Syntax};
use crate::value::{Shape, Type};

impl Binder<'_> {
    pub(super) fn series(&mut self, name: &Ident, bounds: &[&ast::Expr], has_end: bool) -> Checked<Relation> {
        let ((arguments, time), mut level) = self.within(Level::default(), |binder| {
            let bounds = bounds.iter().map(|bound| binder.scalar(bound, Phase::Row, &name.value));
            let list =
                Syntax::call(&name.value.to_lowercase(), bounds.collect::<Checked<_>>()?).at(name.span);
            if binder.type_of(&list)?.and_then(Type::shape) == Some(&Shape::List(Type::Int)) {
                return Ok((list.operands.into_iter().map(|bound| bound.cast(Type::Int)).collect(), None));
            }
            Ok((Vec::new(), Some(binder.unnest(&[list], name.span)?)))
        })?;
        if let Some(time) = time {
            let columns = Vec::from_iter(scalar::columns(&time));
            return Ok(Relation { node: level.provide(Node::unit(), [&time]), columns });
        }
        let (start, end, step) = match &arguments[..] {
            [end] => (scalar::int(0), end.clone(), 1),
            [start, end] => (start.clone(), end.clone(), 1),
            [start, end, step] => match scalar::evaluate(step).map(|it| it.form) {
                Some(Form::Literal(Literal::Int(step))) if step != 0 => (start.clone(), end.clone(), step),
                _ => return refuse(step.place, "the step must be a constant other than 0"),
            },
            _ => return refuse(name.span, format!("expected {name}([START,] END [, STEP])")),
        };
        let compute = |left, symbol, right| Syntax::infix(Infix::Arithmetic(symbol), left, right);
        let last = if has_end { end } else { compute(end, "-", scalar::int(step.signum())) };
        let towards_last = if step > 0 { Comparison::AtMost } else { Comparison::AtLeast };
        let has_rows = scalar::compare(start.clone(), towards_last, last.clone());
        let steps = compute(compute(last, "-", start.clone()), "//", scalar::int(step));

        let [first, times, number, value] = [(); 4].map(|()| self.plan.new_column(Type::Int));
        let row = level.provide(Node::unit(), &arguments).filter(vec![has_rows]);
        let row = row.project(vec![(first, start), (times, compute(steps, "+", scalar::int(1)))]);
        let numbered = Node::Window {
            input: Node::Repeat { input: row.into(), times }.into(),
            partition: vec![],
            order: vec![],
            calls: vec![(number, Call::plain("row_number", None), Frame::Rows { start: None, end: Some(0) })],
        };
        let distance = compute(compute(Syntax::column(number), "-", scalar::int(1)), "*", scalar::int(step));
        Ok(Relation::of(numbered.project(vec![(value, compute(Syntax::column(first), "+", distance))])))
    }
}
