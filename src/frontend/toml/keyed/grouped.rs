//! What `emit` and `having` can name. Whatever they name is added to the records.

use super::aggregate::{self, Aggregate};
use super::column::{Column, Term};
use super::names::{self, Leaf, Names};
use super::sorting::Sorting;
use super::{JoinKind, PlanError, PlanOptions, Reduce, each, given};
use crate::exec::reduce::{Emit, Number, Side, Source};
use crate::plan::expr::{Expr, Item, Reference, Scope, Slot, Syntax};
use crate::value::Type;

pub(super) struct Grouped<'a> {
    options: &'a PlanOptions,
    names: [&'a Names; 2],
    /// What sorts the values of `string_agg`.
    order: &'a [Column],
    pub columns: [Vec<Column>; 2],
    pub aggregates: Vec<Aggregate>,
    pub slots: Vec<Source>,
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
        let (aggregates, slots, numbers, used) = Default::default();
        Self { options, names, order, columns, aggregates, slots, numbers, used, emitted: None }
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
        self.aggregates.sort_by(|one, other| one.call.spelling.cmp(&other.call.spelling));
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
                .map(|(index, column)| self.emitting(column.name().into(), Source::Column(Side::This, index)))
                .collect()),
            (None, Reduce::All) => {
                let names = self.names[Side::This];
                let emit = |leaf| {
                    let index = self.store(Side::This, leaf);
                    self.emitting(names.name(leaf), Source::Column(Side::This, index))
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
        let source = match self.find(&syntax)? {
            Some((source, _)) => source,
            None => Source::Computed(self.compile(&syntax)?),
        };
        Ok(self.emitting(name, source))
    }

    fn emitting(&self, name: String, source: Source) -> Emit {
        let column =
            if let Source::Column(side, index) = source { self.columns[side].get(index) } else { None };
        Emit { name, source, is_line: column.is_some_and(|column| column.term == Term::Leaf(Leaf::Line)) }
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
    fn find(&mut self, syntax: &Syntax) -> Result<Option<(Source, Type)>, String> {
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
            Some(Reference::Call { name, .. }) if aggregate::is_function(name) => {
                return self.aggregate(syntax).map(Some);
            }
            Some(Reference::Call { name, arguments, star, .. }) if let Some(number) = names::number(name) => {
                if self.emitted.is_some() || star || !arguments.is_empty() {
                    return Err(format!("{name}() takes no arguments, and belongs in `emit` alone"));
                }
                self.numbers.push(number);
                return Ok(Some((Source::Number(number), Type::Int)));
            }
            // Where this side is missing, its columns are NULL, which an expression of them need not be.
            _ if self.options.join.as_ref().is_some_and(|join| join.kind == JoinKind::Full) => {
                return Ok(None);
            }
            _ => {
                let is_it = |column: &Column| matches!(&column.term, Term::Computed(it, _) if it == syntax);
                let Some(index) = self.columns[Side::This].iter().position(is_it) else { return Ok(None) };
                (Side::This, index)
            }
        };
        if side == Side::This {
            self.used.push(index);
        }
        Ok(Some((Source::Column(side, index), self.columns[side][index].stored.kind)))
    }

    /// The column with this alias, or else of the field with this name.
    fn named(&mut self, side: Side, name: &str, syntax: &Syntax) -> Result<usize, String> {
        let has_name = |column: &Column| column.alias.as_ref().is_some_and(|it| names::same_name(it, name));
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
            self.columns[side].push(Column::leaf(self.names[side], leaf));
            self.columns[side].len() - 1
        })
    }

    fn aggregate(&mut self, syntax: &Syntax) -> Result<(Source, Type), String> {
        if self.options.reduce != Reduce::Aggregate {
            return Err(format!("`{syntax}` needs reduce = \"aggregate\""));
        }
        let spelling = syntax.to_string();
        let known = self.aggregates.iter().position(|it| it.call.spelling == spelling);
        if known.is_none() {
            self.aggregates.push(Aggregate::new(syntax, self.names[Side::This], self.order)?);
        }
        let index = known.unwrap_or(self.aggregates.len() - 1);
        Ok((Source::Column(Side::Other, index), self.aggregates[index].call.function.result().kind))
    }

    /// The item of `emit` with this alias, in `having`. Such an item does not see the others.
    fn emitted_as(&mut self, name: &str) -> Result<Option<(Source, Type)>, String> {
        let Some(items) = self.emitted.as_mut().map(std::mem::take) else { return Ok(None) };
        let item = items.iter().find(|item| item.alias.as_ref().is_some_and(|it| names::same_name(it, name)));
        let expr = item.map(|item| self.compile(&item.syntax)).transpose()?;
        self.emitted = Some(items);
        Ok(expr.map(|expr| (expr.kind(), expr)).map(|(kind, expr)| (Source::Computed(expr), kind)))
    }
}

impl Scope for Grouped<'_> {
    fn resolve(&mut self, syntax: &Syntax) -> Result<Option<Slot>, String> {
        let Some((source, kind)) = self.find(syntax)? else { return Ok(None) };
        self.slots.push(source);
        Ok(Some(Slot { index: self.slots.len() - 1, kind }))
    }
}
