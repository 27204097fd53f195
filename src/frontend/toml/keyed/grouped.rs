//! What `emit` and `having` can name. Whatever they name is added to the records.

use super::aggregate::Calls;
use super::error::{PlanError, each, given};
use super::names::{self, Names};
use super::options::{PlanOptions, Reduce};
use super::sorting::Sorting;
use crate::plan::aggregate::Function;
use crate::plan::expr::{Expr, Item, Reference, Scope, Slot, Syntax};
use crate::plan::keyed::{Emit, JoinKind, KeyColumn, Leaf, Number, Operand, Side, Term};
use crate::value::{Type, Variety};

pub(super) struct Grouped<'a> {
    options: &'a PlanOptions,
    names: [&'a Names; 2],
    /// What sorts the values of `string_agg`.
    order: &'a [KeyColumn],
    pub columns: [Vec<KeyColumn>; 2],
    pub calls: Calls,
    pub slots: Vec<Operand>,
    /// The numbering functions in use.
    pub numbers: Vec<Number>,
    /// This side's columns that have been named.
    pub used: Vec<usize>,
    /// While `having` is compiled, the items of `emit`, whose names it may use.
    emitted: Option<Vec<Item>>,
}

impl<'a> Grouped<'a> {
    pub fn new(options: &'a PlanOptions, names: [&'a Names; 2], sorting: &'a Sorting) -> Self {
        let (order, columns) = (&*sorting.order, sorting.columns.clone());
        let (calls, slots, numbers, used) = Default::default();
        Self { options, names, order, columns, calls, slots, numbers, used, emitted: None }
    }

    pub fn emit(&mut self) -> Result<Vec<Emit>, PlanError> {
        // The first pass finds the columns, which then have to be put in the order in which they break ties.
        let fixed = self.columns.each_ref().map(Vec::len);
        self.compile_emit()?;
        for (columns, fixed) in self.columns.iter_mut().zip(fixed) {
            columns[fixed..]
                .sort_by_key(|column| if let Term::Leaf(leaf) = column.term { Some(leaf) } else { None });
        }
        // Rearranging `emit` then leaves the records as they are.
        self.calls.aggregates.sort_by(|one, other| one.spelling.cmp(&other.spelling));
        self.slots.clear();
        self.used.clear();
        self.compile_emit()
    }

    fn compile_emit(&mut self) -> Result<Vec<Emit>, PlanError> {
        let options = self.options;
        let missing = |message| Err(PlanError::new("emit", message));
        match (options.emit.as_deref(), options.reduce) {
            (Some([]), _) => missing("a row needs at least one column"),
            (Some(items), _) => each("emit", items, |text| self.item(text)),
            (None, _) if options.join.is_some() => {
                Err(PlanError::new("join", r#"a join needs `emit`, such as emit = ["name", "other.name"]"#))
            }
            (None, Reduce::Aggregate) => {
                Err(PlanError::new("reduce", r#"an aggregate needs `emit`, such as emit = ["count(*)"]"#))
            }
            (None, Reduce::Distinct) if self.columns[Side::This].is_empty() => Err(PlanError::new(
                "reduce",
                "the key is empty, as it is by default with `order` or `limit`, so there is nothing to print; set `key`",
            )),
            (None, Reduce::Distinct) => Ok((self.columns[Side::This].iter().enumerate())
                .map(|(index, column)| {
                    self.emitting(column.name().into(), Operand::Column(Side::This, index))
                })
                .collect()),
            (None, Reduce::All) => {
                let names = self.names[Side::This];
                let emit = |leaf| {
                    let index = self.store(Side::This, leaf);
                    self.emitting(names.name(leaf), Operand::Column(Side::This, index))
                };
                Ok(names.defaults().into_iter().map(emit).collect())
            }
        }
    }

    fn item(&mut self, text: &str) -> Result<Emit, String> {
        let Item { syntax, alias, .. } = names::unordered(text)?;
        let name = alias.unwrap_or_else(|| match syntax.reference() {
            Some(Reference::Name { qualifier: None, name }) => name.into(),
            Some(Reference::Name { qualifier: Some(qualifier), name }) => format!("{qualifier}.{name}"),
            _ => syntax.to_string(),
        });
        let operand = match self.find(&syntax)? {
            Some((operand, _)) => operand,
            None => Operand::Computed(self.compile(&syntax)?),
        };
        Ok(self.emitting(name, operand))
    }

    fn emitting(&self, name: String, operand: Operand) -> Emit {
        let column =
            if let Operand::Column(side, index) = operand { self.columns[side].get(index) } else { None };
        let is_line = column.is_some_and(|column| column.term == Term::Leaf(Leaf::Line));
        Emit { name, variety: self.variety_of(&operand), operand, is_line }
    }

    fn variety_of(&self, operand: &Operand) -> Variety {
        match *operand {
            Operand::Column(Side::Other, place) if self.options.reduce == Reduce::Aggregate => {
                let call = &self.calls.aggregates[place];
                let argument = call.arguments.first().map(|it| self.calls.arguments[it.index].variety);
                call.function.variety(argument.unwrap_or_default(), call.result)
            }
            Operand::Column(side, index) => self.columns[side][index].variety,
            Operand::Number(_) => Variety::Plain,
            Operand::Computed(ref expr) => expr.variety(),
        }
    }

    /// Comes after [`Grouped::emit`], so that the columns it adds sort last.
    pub fn having(&mut self) -> Result<Option<Expr>, PlanError> {
        let options = self.options;
        given("having", options.having.as_deref(), |text| {
            if options.join.is_none() && options.reduce != Reduce::Aggregate {
                return Err("this filters aggregated or joined rows; to filter records, use `where`".into());
            }
            let emitted = options.emit.iter().flatten().map(|text| names::unordered(text));
            self.emitted = Some(emitted.collect::<Result<_, _>>()?);
            names::expect(self.compile(&names::bare(text)?)?, Type::Bool)
        })
    }

    fn compile(&mut self, syntax: &Syntax) -> Result<Expr, String> {
        let max_text = self.names[Side::This].reading.max_line();
        Expr::compile(syntax, self, max_text)
    }

    /// Where the value of `syntax` is, unless it has to be computed.
    fn find(&mut self, syntax: &Syntax) -> Result<Option<(Operand, Type)>, String> {
        let (side, index) = match syntax.reference() {
            Some(Reference::Name { qualifier, name }) if names::is_other(qualifier)? => {
                match self.options.join {
                    Some(_) => (Side::Other, self.named(Side::Other, name, syntax)?),
                    None => {
                        return Err(format!(
                            "`{syntax}` is the other side of a join, and this job has no `join`"
                        ));
                    }
                }
            }
            Some(Reference::Name { name, .. }) => match self.named(Side::This, name, syntax) {
                Ok(index) => (Side::This, index),
                Err(unknown) => return self.emitted_as(name)?.ok_or(unknown).map(Some),
            },
            Some(Reference::Column(index)) => (Side::This, self.leaf(Side::This, Leaf::Column(index))?),
            Some(Reference::Call { name, .. }) if let Some(function) = Function::named(name) => {
                return self.aggregate(function, syntax).map(Some);
            }
            Some(Reference::Call { name, star, .. }) if let Some(number) = names::number(name) => {
                if self.emitted.is_some() || star || !syntax.operands.is_empty() {
                    return Err(format!("{name}() takes no arguments, and belongs in `emit` alone"));
                }
                self.numbers.push(number);
                return Ok(Some((Operand::Number(number), Type::Int)));
            }
            // Where this side is missing, its columns are NULL, which an expression of them need not be.
            _ if self.options.join.as_ref().is_some_and(|join| join.kind == JoinKind::Full) => {
                return Ok(None);
            }
            _ => {
                let is_it =
                    |column: &KeyColumn| matches!(&column.term, Term::Computed(it, _) if it == syntax);
                let Some(index) = self.columns[Side::This].iter().position(is_it) else { return Ok(None) };
                (Side::This, index)
            }
        };
        if side == Side::This {
            self.used.push(index);
        }
        Ok(Some((Operand::Column(side, index), self.columns[side][index].stored.kind)))
    }

    /// The column with this alias, or else of the field with this name.
    fn named(&mut self, side: Side, name: &str, syntax: &Syntax) -> Result<usize, String> {
        let has_name =
            |column: &KeyColumn| column.alias.as_ref().is_some_and(|it| names::same_name(it, name));
        match self.columns[side].iter().position(has_name) {
            Some(index) => Ok(index),
            None => self.leaf(side, self.names[side].leaf(syntax)?.expect("a name is a leaf")),
        }
    }

    fn leaf(&mut self, side: Side, leaf: Leaf) -> Result<usize, String> {
        let cure = match self.options.reduce {
            Reduce::All => return Ok(self.store(side, leaf)),
            Reduce::Distinct => {
                "add it to `key`, or keep one record of each key with limit = 1 and no `reduce`"
            }
            Reduce::Aggregate => "add it to `key`, or put it in an aggregate such as min()",
        };
        let name = self.names[side].name(leaf);
        self.position(side, leaf).ok_or_else(|| format!("`{name}` is not part of the key; {cure}"))
    }

    fn position(&self, side: Side, leaf: Leaf) -> Option<usize> {
        self.columns[side].iter().position(|column| column.term == Term::Leaf(leaf))
    }

    fn store(&mut self, side: Side, leaf: Leaf) -> usize {
        self.position(side, leaf).unwrap_or_else(|| {
            self.columns[side].push(self.names[side].leaf_column(leaf));
            self.columns[side].len() - 1
        })
    }

    fn aggregate(&mut self, function: Function, syntax: &Syntax) -> Result<(Operand, Type), String> {
        if self.options.reduce != Reduce::Aggregate {
            return Err(format!("`{syntax}` needs reduce = \"aggregate\""));
        }
        let place = self.calls.place(function, syntax, self.names[Side::This], self.order)?;
        Ok((Operand::Column(Side::Other, place), self.calls.aggregates[place].result))
    }

    /// The item of `emit` with this alias, in `having`. Such an item does not see the others.
    fn emitted_as(&mut self, name: &str) -> Result<Option<(Operand, Type)>, String> {
        let Some(items) = self.emitted.as_mut().map(std::mem::take) else { return Ok(None) };
        let item = items.iter().find(|item| item.alias.as_ref().is_some_and(|it| names::same_name(it, name)));
        let expr = item.map(|item| self.compile(&item.syntax)).transpose()?;
        self.emitted = Some(items);
        Ok(expr.map(|expr| (expr.kind(), expr)).map(|(kind, expr)| (Operand::Computed(expr), kind)))
    }
}

impl Scope for Grouped<'_> {
    fn variety(&self, slot: usize) -> Variety {
        self.variety_of(&self.slots[slot])
    }

    fn resolve(&mut self, syntax: &Syntax) -> Result<Option<Slot>, String> {
        let Some((operand, kind)) = self.find(syntax)? else { return Ok(None) };
        self.slots.push(operand);
        Ok(Some(Slot { index: self.slots.len() - 1, kind }))
    }
}
