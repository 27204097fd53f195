//! Follows quotients, decimals of a fixed size and clock times from column to column.

use super::Binder;
use super::level::UnboundCall;
use crate::frontend::sql::logical::Id;
use crate::frontend::sql::scalar;
use crate::plan::aggregate::Function;
use crate::plan::expr::{Expr, NameScope, Slot, Syntax};
use crate::value::{Type, Variety};

struct Known<'b>(&'b Binder<'b>);

impl NameScope for Known<'_> {
    fn resolve(&mut self, syntax: &Syntax) -> Result<Option<Slot>, String> {
        Ok(scalar::slot(syntax, &self.0.plan.types))
    }

    fn variety(&self, column: Id) -> Variety {
        self.0.variety(column)
    }
}

impl Binder<'_> {
    pub(super) fn variety(&self, column: Id) -> Variety {
        self.varieties.get(&column).copied().unwrap_or_default()
    }

    /// A mistake in it is left for the check of its types to report.
    pub(super) fn variety_of(&self, syntax: &Syntax) -> Variety {
        Expr::compile(syntax, &mut Known(self), scalar::MAX_CONSTANT)
            .map_or(Variety::Plain, |expr| expr.variety())
    }

    /// Notes that `column` has the values of these scalars, some of which may be NULL.
    pub(super) fn derive(&mut self, column: Id, sources: impl IntoIterator<Item = Syntax>) {
        if matches!(self.plan.types[column], Type::Decimal | Type::Date | Type::Timestamp | Type::Nested(_)) {
            let is_null = |it: &Syntax| scalar::is_value(it) && it.walk().any(|part| *part == scalar::null());
            let sources = sources.into_iter().filter(|source| !is_null(source));
            let variety = Variety::mixed(sources.map(|source| self.variety_of(&source)));
            self.varieties.insert(column, variety);
        }
    }

    /// Notes that each of `columns` has the values of those at its place in `sources`.
    pub(super) fn derive_each(&mut self, columns: &[Id], sources: &[&[Id]]) {
        for (at, &column) in columns.iter().enumerate() {
            let values = sources.iter().map(|source| source[at]).filter(|id| !self.nulls.contains(id));
            self.derive(column, Vec::from_iter(values.map(|id| self.value(id))));
        }
    }

    /// Notes that `column` is the result of an aggregate or a window function.
    pub(super) fn derive_call(&mut self, column: Id, UnboundCall { name, arguments, .. }: &UnboundCall) {
        match (Function::named(name), &arguments[..]) {
            (Some(function), [_, ..]) => {
                let first = &arguments[usize::from(function.takes_marker())];
                let variety = function.variety(self.variety_of(first), self.plan.types[column]);
                self.varieties.insert(column, variety);
            }
            // The second is a count of rows, and the third a default.
            _ => self.derive(column, arguments.iter().step_by(2).cloned()),
        }
    }
}
