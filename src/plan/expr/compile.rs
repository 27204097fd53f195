//! Checks the types of a [`Syntax`] tree, and turns it into [`Node`]s.

use super::eval::{self, Node};
use super::functions::{self, Function};
use super::pattern::{Grammar, Pattern};
use super::syntax::{Form, Literal, Operator, Syntax};
use super::{Scope, cast, excerpt};
use crate::value::Type;

pub(super) struct Compiler<'s> {
    pub scope: &'s mut dyn Scope,
    pub max_text: usize,
}

pub(super) struct Typed<'s> {
    pub node: Node,
    /// `None` for a bare NULL, which suits every type.
    pub kind: Option<Type>,
    syntax: &'s Syntax,
}

type Compiled = Result<(Node, Option<Type>), String>;

impl Compiler<'_> {
    pub fn compile<'s>(&mut self, syntax: &'s Syntax) -> Result<Typed<'s>, String> {
        if let Some(slot) = self.scope.resolve(syntax)? {
            return Ok(Typed { node: Node::Slot(slot.index), kind: Some(slot.kind), syntax });
        }
        if let Form::Call { name, distinct, star } = &syntax.form {
            functions::check_name(name)?;
            if *distinct || *star {
                return Err(format!("{name}() takes neither DISTINCT nor *"));
            }
        }
        let operands =
            syntax.operands.iter().map(|operand| self.compile(operand)).collect::<Result<_, _>>()?;
        let (node, kind) = self.combine(syntax, operands)?;
        Ok(Typed { node, kind, syntax })
    }

    fn combine(&self, syntax: &Syntax, mut operands: Vec<Typed>) -> Compiled {
        let condition = match syntax.form {
            Form::Name { .. } | Form::Column(_) => return Err(format!("unknown name {}", shown(syntax))),
            Form::Literal(ref literal) => return Ok((Node::Literal(literal.clone()), literal.kind())),
            Form::Call { ref name, .. } => return self.call(name, operands),
            Form::Infix(Operator::Arithmetic(symbol)) => return self.apply(symbol, operands),
            Form::Negate => return self.apply("-", operands),
            Form::Infix(Operator::Concat) => {
                let pieces = operands.into_iter().map(|piece| piece.cast(Type::Text, false));
                let node =
                    Node::Concat { pieces: pieces.collect::<Result<_, _>>()?, max_text: self.max_text };
                return Ok((node, Some(Type::Text)));
            }
            Form::Cast { to, or_null } => return Ok((operands.remove(0).cast(to, or_null)?, Some(to))),
            Form::Case { subject } => return case(subject, operands),
            Form::Infix(Operator::Compare(comparison)) => match array(alike(operands, "compare")?.0) {
                [left, Node::Literal(Literal::Int(right))] => {
                    Node::CompareInt(comparison, Box::new(left), right)
                }
                sides => Node::Compare(comparison, Box::new(sides)),
            },
            Form::Infix(operator @ (Operator::And | Operator::Or)) => Node::Logic {
                decisive: operator == Operator::Or,
                operands: all(operands, Type::Bool, operator.symbol())?,
            },
            Form::Not => Node::Not(Box::new(operands.remove(0).require(Type::Bool, "NOT")?)),
            Form::IsNull => Node::IsNull(Box::new(operands.remove(0).node)),
            Form::Between => Node::Between(Box::new(array(alike(operands, "compare")?.0))),
            Form::In => membership(alike(operands, "compare")?.0),
            Form::Like { any_case } => {
                let escape = operands.drain(2..).next().map(|it| escape_character(it.syntax)).transpose()?;
                let [text, source] = array(all(operands, Type::Text, "LIKE")?);
                Node::Matches(Box::new((text, Pattern::new(source, Grammar::Like { any_case, escape })?)))
            }
        };
        Ok((condition, Some(Type::Bool)))
    }

    fn call(&self, name: &str, mut arguments: Vec<Typed>) -> Compiled {
        match (name, arguments.len()) {
            ("coalesce", 1..) => alike(arguments, "mix").map(|(nodes, kind)| (Node::Coalesce(nodes), kind)),
            ("nullif", 2) => {
                alike(arguments, "compare").map(|(nodes, kind)| (Node::NullIf(Box::new(array(nodes))), kind))
            }
            ("regexp_matches", 2) => {
                let [text, source] = array(all(arguments, Type::Text, name)?);
                Ok((Node::Matches(Box::new((text, Pattern::new(source, Grammar::Regex)?))), Some(Type::Bool)))
            }
            ("regexp_extract", 2 | 3) => {
                let group = arguments.drain(2..).next().map(|group| group.require(Type::Int, name));
                let group = group.unwrap_or(Ok(Node::Literal(Literal::Int(0))))?;
                let [text, source] = array(all(arguments, Type::Text, name)?);
                let pattern = Pattern::new(source, Grammar::Regex)?;
                pattern.check_group(&group)?;
                Ok((Node::Extract(Box::new((text, pattern, group))), Some(Type::Text)))
            }
            _ => self.apply(name, arguments),
        }
    }

    /// Picks the first function or operator of this name that takes the arguments.
    fn apply(&self, name: &str, arguments: Vec<Typed>) -> Compiled {
        let takes = |function: &&Function| {
            function.parameters.len() == arguments.len()
                && arguments.iter().zip(function.parameters).all(|(argument, &kind)| argument.suits(kind))
        };
        let Some(function) = functions::named(name).find(takes) else {
            return Err(misapplied(name, &arguments));
        };
        let arguments =
            arguments.into_iter().zip(function.parameters).map(|(it, &kind)| it.require(kind, name));
        let arguments = arguments.collect::<Result<_, _>>()?;
        Ok((Node::Apply { function, arguments, max_text: self.max_text }, Some(function.result)))
    }
}

impl Typed<'_> {
    /// Whether it can be taken as a `kind` without a `CAST`.
    fn suits(&self, kind: Type) -> bool {
        match (self.kind, kind) {
            (None, _) | (Some(Type::Int), Type::Decimal) => true,
            (Some(Type::Text), Type::Date) => matches!(self.node, Node::Literal(_)),
            (Some(own), _) => own == kind,
        }
    }

    fn require(self, kind: Type, user: &str) -> Result<Node, String> {
        if !self.suits(kind) {
            let needed = if kind == Type::Bool { "a condition".into() } else { kind.to_string() };
            return Err(format!("{user} needs {needed}, but {}{}", self.described(), self.cure(kind)));
        }
        match (&self.node, kind) {
            (Node::Literal(Literal::Text(text)), Type::Date) => cast::date_literal(text).map(Node::Literal),
            (Node::Literal(Literal::Int(int)), Type::Decimal) => {
                Ok(Node::Literal(Literal::Decimal((*int).into())))
            }
            _ => self.cast(kind, false),
        }
    }

    fn cast(self, to: Type, or_null: bool) -> Result<Node, String> {
        match self.kind.filter(|&from| from != to) {
            None => Ok(self.node),
            Some(from) if cast::exists(from, to) => {
                Ok(Node::Cast { operand: Box::new(self.node), to, or_null })
            }
            Some(_) => Err(format!("{}, which cannot be cast to {to}", self.described())),
        }
    }

    fn described(&self) -> String {
        format!("{} is {}", shown(self.syntax), self.kind.map_or("NULL".into(), |kind| kind.to_string()))
    }

    /// How to make it a `kind`, as the end of a message.
    fn cure(&self, kind: Type) -> String {
        let cast =
            format!("CAST({} AS {})", excerpt(&self.syntax.to_string()), kind.to_string().to_uppercase());
        match (&self.syntax.form, self.kind, kind) {
            (_, Some(from), _) if !cast::exists(from, kind) => String::new(),
            (Form::Literal(Literal::Text(_)), _, Type::Int | Type::Decimal) => {
                "; a number has no quotes".into()
            }
            (Form::Name { name, .. }, Some(Type::Text), _) if !matches!(&**name, "line" | "file") => {
                format!("; declare the field as \"{} {kind}\", or write {cast}", excerpt(name))
            }
            _ => format!("; write {cast}"),
        }
    }
}

fn shown(syntax: &Syntax) -> String {
    format!("`{}`", excerpt(&syntax.to_string()))
}

fn array<const N: usize>(nodes: Vec<Node>) -> [Node; N] {
    nodes.try_into().ok().expect("the form fixes the number of operands")
}

fn all(operands: Vec<Typed>, kind: Type, user: &str) -> Result<Vec<Node>, String> {
    operands.into_iter().map(|operand| operand.require(kind, user)).collect()
}

/// Brings operands to one type, so as to `verb` them.
fn alike(operands: Vec<Typed>, verb: &str) -> Result<(Vec<Node>, Option<Type>), String> {
    // Text comes last so that it is what the message offers to cast.
    let by_priority = [Type::Decimal, Type::Int, Type::Date, Type::Bool, Type::Text];
    let leader = by_priority
        .into_iter()
        .find_map(|kind| Some((operands.iter().find(|it| it.kind == Some(kind))?, kind)));
    let Some((leader, kind)) = leader else {
        return Ok((operands.into_iter().map(|null| null.node).collect(), None));
    };
    if let Some(odd) = operands.iter().find(|operand| !operand.suits(kind)) {
        let cure = match odd.syntax.string() {
            Some(text) if text.trim().parse::<f64>().is_err() => leader.cure(Type::Text),
            _ => odd.cure(kind),
        };
        return Err(format!("cannot {verb} these: {} and {}{cure}", odd.described(), leader.described()));
    }
    Ok((all(operands, kind, verb)?, Some(kind)))
}

fn case(has_subject: bool, mut operands: Vec<Typed>) -> Compiled {
    let otherwise = operands.pop();
    let (mut tests, mut results) = (Vec::new(), Vec::new());
    for (at, operand) in operands.into_iter().enumerate() {
        let is_result = at > 0 && (at + usize::from(has_subject)) % 2 == 1;
        if is_result { &mut results } else { &mut tests }.push(operand);
    }
    results.extend(otherwise);
    let mut tests = if has_subject { alike(tests, "compare")?.0 } else { all(tests, Type::Bool, "WHEN")? };
    let subject = has_subject.then(|| Box::new(tests.remove(0)));
    let (results, kind) = alike(results, "mix")?;
    Ok((Node::Case { subject, tests, results }, kind))
}

/// Sorts the literals of an `IN` list, so that a long one is searched in few steps.
fn membership(mut list: Vec<Node>) -> Node {
    let needle = Box::new(list.remove(0));
    let (mut sorted, mut others) = (Vec::new(), Vec::new());
    for item in list {
        match item {
            Node::Literal(literal) if literal != Literal::Null => sorted.push(literal),
            other => others.push(other),
        }
    }
    sorted.sort_by(|a, b| eval::compare(a.value(), b.value()).expect("none is NULL"));
    Node::In { needle, sorted, others }
}

fn escape_character(syntax: &Syntax) -> Result<char, String> {
    let character = syntax.string().and_then(|text| text.parse().ok());
    character.ok_or_else(|| "ESCAPE needs one character in quotes, such as '!'".into())
}

fn misapplied(name: &str, arguments: &[Typed]) -> String {
    let rows = functions::named(name).filter(|function| function.parameters.len() == arguments.len());
    let misfits = rows.map(|function| {
        let pairs = arguments.iter().zip(function.parameters);
        pairs.filter(|(argument, kind)| !argument.suits(**kind)).collect::<Vec<_>>()
    });
    let Some(&(odd, &kind)) = misfits.min_by_key(Vec::len).as_ref().and_then(|misfits| misfits.first())
    else {
        return format!("wrong number of arguments; write {}", functions::usage(name));
    };
    let concat = if name == "+" && odd.kind == Some(Type::Text) { "; text is joined with ||" } else { "" };
    format!("`{name}` needs {kind} here, but {}{}{concat}", odd.described(), odd.cure(kind))
}
