//! Which types stand in for which without a `CAST`, and what to say when one does not.

use crate::plan::expr::eval::Node;
use crate::plan::expr::functions::{cast, to_json};
use crate::plan::expr::syntax::literal::Literal;
use crate::plan::expr::syntax::{Form, Syntax};
use crate::plan::expr::{NameScope, excerpt};
use crate::value::{Shape, Type, Variety};

/// The type that values of both take when they are compared or mixed.
pub(crate) fn common_type(a: Type, b: Type) -> Option<Type> {
    let of_scalars =
        |a, b| [(a, b), (b, a)].into_iter().find(|&(from, to)| widens(from, to)).map(|(_, to)| to);
    cast::nested::common_type(a, b, of_scalars)
}

fn widens(from: Type, to: Type) -> bool {
    use Type::*;
    from == to || matches!((from, to), (Int, Decimal | Float) | (Decimal, Float) | (Date, Timestamp))
}

/// A compiled operand.
pub(crate) struct Typed<'s> {
    pub node: Node,
    /// `None` for a bare NULL, which suits every type.
    pub kind: Option<Type>,
    pub variety: Variety,
    pub syntax: &'s Syntax,
}

/// Brings operands to the types that their users need.
#[derive(Clone, Copy)]
pub(crate) struct Checker<'s>(pub &'s dyn NameScope);

impl Typed<'_> {
    /// Whether it can be taken as a `kind` without a `CAST`.
    pub fn suits(&self, kind: Type) -> bool {
        match (self.kind, kind) {
            (None, _) => true,
            (Some(Type::Text), Type::Date | Type::Timestamp | Type::Interval | Type::Nested(_)) => {
                self.text().is_some()
            }
            // As its JSON, which is what a field of text would have held.
            (Some(Type::Nested(_)), Type::Text) => true,
            (Some(own @ Type::Nested(_)), _) => common_type(kind, own) == Some(kind),
            (Some(own), _) => widens(own, kind),
        }
    }

    /// Whether it suits, and if it is a text literal also spells a `kind`.
    pub fn fits(&self, kind: Type) -> bool {
        self.suits(kind) && self.text().is_none_or(|text| Literal::typed(text, kind).is_ok())
    }

    /// Whether it is a text literal that spells a number or a truth of this type, and so may stand beside one.
    pub fn spells(&self, kind: Type) -> bool {
        matches!(kind, Type::Int | Type::Decimal | Type::Float | Type::Bool)
            && self.text().is_some_and(|text| Literal::typed(text, kind).is_ok())
    }

    /// Its value, if it is a constant text.
    pub fn text(&self) -> Option<&str> {
        if let Node::Literal(Literal::Text(text)) = &self.node { Some(text) } else { None }
    }
}

impl Checker<'_> {
    pub fn require(self, operand: Typed, kind: Type, user: &str) -> Result<Node, String> {
        if !operand.suits(kind) && !operand.spells(kind) {
            let needed = if kind == Type::Bool { "a condition".into() } else { kind.to_string() };
            let (described, cure) = (self.described(&operand), self.cure(&operand, kind));
            return Err(format!("{user} needs {needed}, but {described}{cure}"));
        }
        match operand.text() {
            Some(text) => Literal::typed(text, kind).map(Node::Literal),
            None if kind == Type::Text && operand.kind.and_then(Type::nested).is_some() => {
                Ok(Node::Variadic {
                    apply: to_json::to_json,
                    arguments: vec![operand.node],
                    max_text: usize::MAX,
                })
            }
            None => self.cast(operand, kind, false),
        }
    }

    /// The same for a value that is compared with the parts of a list or a map, or joins them.
    pub fn part(self, operand: Typed, kind: Type, user: &str) -> Result<Node, String> {
        match (operand.kind, kind.shape()) {
            (None, _) | (_, Some(Shape::Null)) => Ok(operand.node),
            (Some(Type::Nested(_)), None) => {
                Err(format!("{user} needs {kind}, but {}", self.described(&operand)))
            }
            _ => self.require(operand, kind, user),
        }
    }

    pub fn all(self, operands: Vec<Typed>, kind: Type, user: &str) -> Result<Vec<Node>, String> {
        operands.into_iter().map(|operand| self.require(operand, kind, user)).collect()
    }

    pub fn cast(self, operand: Typed, to: Type, or_null: bool) -> Result<Node, String> {
        match operand.kind.filter(|&from| from != to) {
            None => Ok(operand.node),
            Some(from) if cast::exists(from, to) => {
                let is_constant = matches!(operand.node, Node::Literal(_));
                let node = Node::Cast { operand: Box::new(operand.node), to, or_null };
                Ok(if is_constant { node.folded() } else { node })
            }
            Some(_) => Err(format!("{}, which cannot be cast to {to}", self.described(&operand))),
        }
    }

    /// Brings operands to one type, so as to `verb` them.
    pub fn alike(self, operands: Vec<Typed>, verb: &str) -> Result<(Vec<Node>, Option<Type>), String> {
        use Type::*;
        // Text comes last so that it is what the message offers to cast.
        let by_priority = [Float, Decimal, Int, Timestamp, Date, Interval, Bool, Text];
        let first_of = |kind| Some((operands.iter().find(|it| it.kind == Some(kind))?, kind));
        let nested = operands.iter().filter_map(|it| Some((it, Type::Nested(it.kind?.nested()?))));
        let nested =
            nested.reduce(|(first, kind), (_, next)| (first, common_type(kind, next).unwrap_or(kind)));
        let Some((leader, kind)) = nested.or_else(|| by_priority.into_iter().find_map(first_of)) else {
            return Ok((operands.into_iter().map(|null| null.node).collect(), None));
        };
        if let Some(odd) = operands.iter().find(|operand| !operand.suits(kind) && !operand.spells(kind)) {
            let cure = match odd.syntax.string() {
                Some(text) if text.trim().parse::<f64>().is_err() => self.cure(leader, Text),
                _ => self.cure(odd, kind),
            };
            let (odd, leader) = (self.described(odd), self.described(leader));
            return Err(format!("cannot {verb} these: {odd} and {leader}{cure}"));
        }
        Ok((self.all(operands, kind, verb)?, Some(kind)))
    }

    /// Like [`Self::alike`], but midnights beside a date become dates, which spares a cast for each row.
    pub fn comparable(self, mut operands: Vec<Typed>) -> Result<Vec<Node>, String> {
        let day_of = |operand: &Typed| match operand.node {
            Node::Literal(Literal::Timestamp(it)) => Some(it.civil()).filter(|it| *it == it.start_of_day()),
            _ => None,
        };
        let has_date = operands.iter().any(|it| it.kind == Some(Type::Date));
        if has_date && operands.iter().all(|it| it.kind == Some(Type::Date) || day_of(it).is_some()) {
            for operand in &mut operands {
                if let Some(midnight) = day_of(operand) {
                    (operand.node, operand.kind) =
                        (Node::Literal(Literal::Date(midnight.date())), Some(Type::Date));
                }
            }
        }
        Ok(self.alike(operands, "compare")?.0)
    }

    pub fn described(self, operand: &Typed) -> String {
        let kind = operand.kind.map_or("NULL".into(), |kind| kind.to_string());
        format!("`{}` is {kind}", self.spelt(operand.syntax))
    }

    /// How to make it a `kind`, as the end of a message.
    pub fn cure(self, operand: &Typed, kind: Type) -> String {
        let cast = format!("CAST({} AS {})", self.spelt(operand.syntax), kind.in_cast());
        match (&operand.syntax.form, operand.kind, kind) {
            (_, Some(Type::Int | Type::Decimal | Type::Float), Type::Timestamp) => {
                "; to_timestamp(seconds) and epoch_ms(milliseconds) count from 1970".into()
            }
            (_, Some(from), _) if !cast::exists(from, kind) => String::new(),
            (_, Some(Type::Int | Type::Decimal | Type::Float), Type::Bool) => {
                "; compare it with something".into()
            }
            (Form::Infix(operator), Some(Type::Decimal), Type::Int) if operator.symbol() == "/" => {
                format!("; divide with //, which drops the remainder, or round with {cast}")
            }
            (Form::Literal(Literal::Text(_)), _, Type::Int | Type::Decimal | Type::Float) => {
                "; a number has no quotes".into()
            }
            (Form::Name { name, .. }, Some(Type::Text), _)
                if !matches!(&**name, "line" | "file" | "_line" | "_file") && kind != Type::Interval =>
            {
                format!("; declare the field as \"{} {kind}\", or write {cast}", excerpt(name))
            }
            _ => format!("; write {cast}"),
        }
    }

    /// Its start, with columns called as the scope calls them.
    pub fn spelt(self, syntax: &Syntax) -> String {
        let labelled = syntax.replace(&mut |part| {
            let Form::Column(column) = part.form else { return None };
            Some(Syntax::new(Form::Name { qualifier: None, name: self.0.label(column)? }, Vec::new()))
        });
        excerpt(&labelled.to_string())
    }
}
