//! Spells a logical plan out as text, an operator to a line. Two plans that read the same compute the same.

use std::fmt::{self, Display, Formatter};

use super::logical::{Attribute, Call, Frame, Id, JoinKind, Logical, Node, RangeBound, Relation, SortKey};
use crate::plan::expr::{Form, Syntax};

impl Display for Logical {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, subplan) in self.shared.iter().enumerate() {
            writeln!(f, "share {index} ({})", ids(&subplan.columns))?;
            tree(&subplan.node, 1, f)?;
        }
        writeln!(f, "output {}{}", ids(&self.root.columns), arranged(&[], &self.order))?;
        tree(&self.root.node, 1, f)
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        tree(self, 0, f)
    }
}

fn tree(node: &Node, depth: usize, f: &mut Formatter<'_>) -> fmt::Result {
    writeln!(f, "{:indent$}{}", "", line(node).trim_end(), indent = 2 * depth)?;
    node.inputs().into_iter().try_for_each(|input| tree(input, depth + 1, f))
}

fn line(node: &Node) -> String {
    let positions = |columns: &[(Id, usize)]| list(columns, |&(id, at)| named(id, format!("#{at}")));
    let taken = |inputs: &[&Relation]| list(inputs, |it| format!("({})", ids(&it.columns)));
    match node {
        Node::Scan { table, columns } => {
            let columns = list(columns, |&(id, attribute)| match attribute {
                Attribute::Field(at) | Attribute::Shared(at) => named(id, format!("#{at}")),
                Attribute::File => named(id, "file"),
                Attribute::Line => named(id, "line"),
                Attribute::Row => named(id, "_row"),
            });
            format!("scan {table}: {columns}")
        }
        Node::Values { columns, rows } => {
            format!(
                "values {}: {}",
                ids(columns),
                list(rows, |row| format!("({})", list(row, ToString::to_string)))
            )
        }
        Node::Shared { index, columns } => format!("shared {index}: {}", positions(columns)),
        Node::Working { recursion, columns } => format!("working {recursion}: {}", positions(columns)),
        Node::Filter { condition, .. } => format!("filter {condition}"),
        Node::Require { key, .. } => format!("require {key}"),
        Node::Project { columns, .. } => {
            let columns =
                list(
                    columns,
                    |(id, it)| if it.form == Form::Column(*id) { it.to_string() } else { named(*id, it) },
                );
            format!("project {columns}")
        }
        Node::Unnest { list, column, .. } => format!("unnest {}", named(*column, list)),
        Node::Repeat { times, .. } => format!("repeat {} times", Syntax::column(*times)),
        Node::Aggregate { keys, calls, .. } => {
            format!("group ({}) {}", ids(keys), list(calls, |(id, call)| named(*id, call)))
        }
        Node::Join { kind, keys, residual, .. } => {
            let kind = match kind {
                JoinKind::Mark(mark) => format!("mark {}", Syntax::column(*mark)),
                kind => format!("{kind:?}").to_lowercase(),
            };
            let keys = list(keys, |key| {
                format!(
                    "{} {} {}",
                    Syntax::column(key.left),
                    if key.nulls_match { "is" } else { "=" },
                    Syntax::column(key.right)
                )
            });
            format!(
                "{kind} join ({keys}){}",
                residual.as_ref().map_or(String::new(), |it| format!(" if {it}"))
            )
        }
        Node::Union { columns, inputs } => {
            format!("union {}: {}", ids(columns), taken(&Vec::from_iter(inputs)))
        }
        Node::Window { partition, order, calls, .. } => {
            let calls = list(calls, |(id, call, frame)| named(*id, format!("{call} {frame}")));
            format!("window{}: {calls}", arranged(partition, order))
        }
        Node::Limit { partition, order, limit, offset, .. } => {
            let limit = limit.map_or("all".into(), |limit| limit.to_string());
            format!("limit {limit} after {offset}{}", arranged(partition, order))
        }
        Node::Recursion { number, columns, anchor, step, distinct } => {
            let distinct = if *distinct { " distinct" } else { "" };
            format!("recursion {number}{distinct} {}: {}", ids(columns), taken(&[anchor, step]))
        }
    }
}

fn list<T>(items: &[T], spell: impl Fn(&T) -> String) -> String {
    items.iter().map(spell).collect::<Vec<_>>().join(", ")
}

fn ids(ids: &[Id]) -> String {
    list(ids, |&id| Syntax::column(id).to_string())
}

fn named(id: Id, value: impl Display) -> String {
    format!("{} := {value}", Syntax::column(id))
}

fn arranged(partition: &[Id], order: &[SortKey]) -> String {
    let order = list(order, |key| {
        let (descending, first) =
            (key.descending.then_some(" desc"), key.nulls_first.then_some(" nulls first"));
        format!("{}{}{}", Syntax::column(key.column), descending.unwrap_or(""), first.unwrap_or(""))
    });
    let parts = [(" per ", ids(partition)), (" by ", order)].into_iter().filter(|it| !it.1.is_empty());
    parts.map(|(word, list)| format!("{word}{list}")).collect()
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (distinct, arguments) =
            (if self.distinct { "distinct " } else { "" }, list(&self.arguments, ToString::to_string));
        let nulls = if self.ignores_nulls { " ignore nulls" } else { "" };
        write!(f, "{}({distinct}{arguments}{}{nulls})", self.name, arranged(&[], &self.order))
    }
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let distance = |bound: &Option<i64>| bound.map_or(String::new(), |it| it.to_string());
        let value = |bound: &RangeBound| match bound {
            RangeBound::Unbounded => String::new(),
            RangeBound::Peers => "peers".into(),
            RangeBound::Value(id) | RangeBound::Calendar(id) => Syntax::column(*id).to_string(),
        };
        match self {
            Self::Rows { start, end } => write!(f, "rows {}..{}", distance(start), distance(end)),
            Self::Range { start, end } => write!(f, "range {}..{}", value(start), value(end)),
        }
    }
}
