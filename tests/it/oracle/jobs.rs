//! Random jobs, each written both as a config and as the SQL query that defines its output.

use fastrand::Rng;

use super::expressions::{DECLARATION, FIELDS, Kind, condition, expression, kind, literal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    All,
    Distinct,
    Aggregate,
    Join,
}

pub enum Partition {
    Range,
    Hash,
    Expression(String),
}

/// An item of `key` or `order`. Both sides know it by its name.
struct Sorted {
    name: String,
    kind: Kind,
    expression: String,
    direction: &'static str,
}

/// An expression that the two spell differently.
struct Spelt {
    config: String,
    sql: String,
}

struct Join {
    kind: &'static str,
    key: Vec<String>,
    own_input: bool,
}

pub struct Job {
    shape: Shape,
    filter: Option<String>,
    counter: Option<String>,
    key: Vec<Sorted>,
    order: Vec<Sorted>,
    limit: Option<usize>,
    join: Option<Join>,
    having: Option<Spelt>,
    emit: Vec<Spelt>,
    ranks: Vec<&'static str>,
    combine: bool,
    pub reducers: usize,
    pub partition: Partition,
}

impl Job {
    pub fn random(shape: Shape, random: &mut Rng) -> Self {
        let is_join = shape == Shape::Join;
        let key = sorted("k", random.usize(usize::from(is_join || shape == Shape::Distinct)..=2), random);
        let order = sorted("o", if shape == Shape::Distinct { 0 } else { random.usize(..=2) }, random);
        let partition = match random.u8(..4) {
            0 => Partition::Hash,
            1 if !is_join && !key.is_empty() => {
                Partition::Expression(format!("abs(coalesce({}, 1))", expression(Kind::Int, 1, random)))
            }
            _ => Partition::Range,
        };
        // SQLite cannot tell in which part a hash puts a row, and so what its rank is.
        let may_rank = !matches!(partition, Partition::Hash);
        let ranks = ["row_number()", "rank()", "dense_rank()"].into_iter();
        let mut job = Self {
            shape,
            filter: random.bool().then(|| condition(2, random)),
            counter: (!is_join).then(|| condition(2, random)),
            limit: (matches!(shape, Shape::All | Shape::Join) && random.u8(..3) == 0)
                .then(|| random.usize(1..5)),
            join: is_join.then(|| Join {
                kind: random.choice(["inner", "left", "full"]).unwrap(),
                key: key.iter().map(|item| expression(item.kind, random.u8(..2), random)).collect(),
                own_input: random.bool(),
            }),
            having: None,
            emit: key.iter().filter(|_| !is_join).map(|item| Spelt::alike(&item.name)).collect(),
            ranks: ranks.filter(|_| may_rank && random.u8(..3) == 0).collect(),
            combine: random.u8(..4) > 0,
            reducers: random.usize(1..=4),
            key,
            order,
            partition,
        };
        job.choose_output(random);
        job
    }

    fn choose_output(&mut self, random: &mut Rng) {
        for _ in 0..random.usize(1..=4) {
            let column = match self.shape {
                Shape::Distinct => continue,
                Shape::Aggregate => self.aggregate(random).0,
                Shape::All | Shape::Join => Spelt::alike(&self.column(random)),
            };
            self.emit.push(column);
        }
        self.having = match self.shape {
            _ if random.bool() => None,
            Shape::All | Shape::Distinct => None,
            Shape::Join => Some(Spelt::alike(&either_side(&condition(1, random), random))),
            Shape::Aggregate => {
                let (Spelt { config, sql }, kind) = self.aggregate(random);
                let test = format!("{} {}", random.choice([">", "<="]).unwrap(), literal(kind, random));
                Some(Spelt { config: format!("{config} {test}"), sql: format!("{sql} {test}") })
            }
        };
    }

    /// Never one that repeats a computed `key` or `order` item, whose fields would then not break ties.
    fn column(&self, random: &mut Rng) -> String {
        let column = expression(kind(random), random.u8(..4), random);
        let column = if self.join.is_some() { either_side(&column, random) } else { column };
        let mut computed =
            self.key.iter().chain(&self.order).filter(|item| !item.expression.starts_with('@'));
        if computed.any(|item| column.contains(&item.expression)) { self.column(random) } else { column }
    }

    fn aggregate(&self, random: &mut Rng) -> (Spelt, Kind) {
        let function =
            random.choice(["count", "distinct", "rows", "sum", "avg", "min", "max", "string_agg"]).unwrap();
        let kind = match function {
            "sum" | "avg" => random.choice([Kind::Int, Kind::Decimal]).unwrap(),
            "string_agg" => Kind::Text,
            _ => kind(random),
        };
        let x = expression(kind, random.u8(..3), random);
        match function {
            "rows" => (Spelt::alike("count(*)"), Kind::Int),
            "count" => (Spelt::alike(&format!("count({x})")), Kind::Int),
            "distinct" => (Spelt::alike(&format!("count(DISTINCT {x})")), Kind::Int),
            // Scaled first, so that a half is exact in floating point.
            "avg" => {
                let sql = format!("round(sum({x}) * 1e6 / count({x})) / 1e6");
                (Spelt { config: format!("round(avg({x}), 6)"), sql }, Kind::Decimal)
            }
            "string_agg" => {
                let order: String = self.order.iter().map(|item| item.term(&item.name) + ", ").collect();
                let sql = format!("string_agg({x}, '+' ORDER BY {order}{x})");
                (Spelt { config: format!("string_agg({x}, '+')"), sql }, kind)
            }
            _ => (Spelt::alike(&format!("{function}({x})")), kind),
        }
    }

    pub fn config(&self, name: &str) -> String {
        let reading = format!("separator = \"\\t\"\nfields = {DECLARATION}");
        let key = self.key.iter().map(|it| format!("{} AS {} {}", it.expression, it.name, it.direction));
        let order = self.order.iter().map(|it| format!("{} {}", it.expression, it.direction));
        let emit = self.emit.iter().map(|it| &*it.config).chain(self.ranks.iter().copied());
        let mut lines = vec![
            format!("[jobs.{name}]\ninput = \"one\"\noutput = \"out/{name}\"\n{reading}"),
            format!("key = {:?}", key.collect::<Vec<_>>()),
            format!("order = {:?}", order.collect::<Vec<_>>()),
            format!("emit = {:?}", emit.collect::<Vec<_>>()),
            format!("reducers = {}", self.reducers),
        ];
        lines.extend(match self.shape {
            Shape::Distinct => Some("reduce = \"distinct\"".into()),
            Shape::Aggregate => Some("reduce = \"aggregate\"".into()),
            Shape::All | Shape::Join => None,
        });
        lines.extend(match &self.partition {
            Partition::Range => None,
            Partition::Hash => Some("partition = \"hash\"".into()),
            Partition::Expression(part) => Some(format!("partition = {part:?}")),
        });
        lines.extend((!self.combine).then(|| "combine = false".into()));
        lines.extend(self.filter.iter().map(|filter| format!("where = {filter:?}")));
        lines.extend(self.counter.iter().map(|counter| format!("counters.met = {counter:?}")));
        lines.extend(self.having.iter().map(|having| format!("having = {:?}", having.config)));
        lines.extend(self.limit.map(|limit| format!("limit = {limit}")));
        if let Some(Join { kind, key, own_input }) = &self.join {
            lines.push(format!("[jobs.{name}.join]\nkind = {kind:?}\nkey = {key:?}"));
            lines.extend(own_input.then(|| format!("input = \"two\"\n{reading}")));
        }
        lines.join("\n").replace('@', "") + "\n"
    }

    pub fn counter_query(&self) -> Option<String> {
        Some(format!("SELECT count(*) FROM one WHERE {}", self.counter.as_ref()?).replace('@', ""))
    }

    /// The first column is the row's part, which is 0 unless an expression chooses it.
    pub fn query(&self) -> String {
        let key: Vec<_> = self.key.iter().map(|item| self.key_value(item)).collect();
        let group = [&["part".into()], &key[..]].concat().join(", ");
        let mut ties = vec!["part".to_owned()];
        ties.extend(self.key.iter().zip(&key).map(|(item, value)| item.term(value)));
        let mut last = Vec::new();
        if matches!(self.shape, Shape::All | Shape::Join) {
            ties.extend(self.order.iter().map(|item| item.term(&item.name)));
            let fields =
                ["@", "other."].into_iter().flat_map(|side| FIELDS.map(|(name, _)| format!("{side}{name}")));
            let used = fields.filter(|field| self.emit.iter().any(|column| column.sql.contains(field)));
            last.extend(used.map(|field| format!("{field} NULLS LAST")));
        }
        let (order, ties) = ([&ties[..], &last].concat().join(", "), ties.join(", "));

        let having = self.having.as_ref().map_or("TRUE", |having| &having.sql);
        let (part, selection) = match self.shape {
            Shape::All | Shape::Join => ("part", format!("WHERE {having}")),
            // Only without GROUP BY does SQL give a row for no input.
            _ if key.is_empty() => ("0", format!("HAVING {having}")),
            _ => ("part", format!("GROUP BY {group} HAVING {having}")),
        };
        let columns = self.emit.iter().enumerate().map(|(at, column)| format!(", {} AS c{at}", column.sql));
        let names = (0..self.emit.len()).map(|at| format!(", c{at}"));
        let ranks = self.ranks.iter().map(|rank| match *rank {
            "row_number()" => format!(", {rank} OVER (ORDER BY place)"),
            _ => format!(", {rank} OVER (ORDER BY tie)"),
        });
        format!(
            "WITH rows AS (
                SELECT {part} AS p {columns},
                    row_number() OVER (ORDER BY {order}) AS place,
                    rank() OVER (ORDER BY {ties}) AS tie,
                    dense_rank() OVER (ORDER BY {group}) AS grouping
                FROM {source} {selection}
            ), numbered AS (SELECT *, row_number() OVER (PARTITION BY grouping ORDER BY place) AS nth FROM rows)
            SELECT p {output} FROM numbered WHERE nth <= {limit} ORDER BY place",
            columns = columns.collect::<String>(),
            source = self.source(),
            output = names.chain(ranks).collect::<String>(),
            limit = self.limit.unwrap_or(u32::MAX as usize),
        )
        .replace('@', "this.")
    }

    /// A row that only the other side of a full join has is sorted by that side's key.
    fn key_value(&self, Sorted { name, .. }: &Sorted) -> String {
        if self.join.is_some() { format!("coalesce(@{name}, other.{name})") } else { name.clone() }
    }

    /// The records after `where`, with their part, key and order worked out, and joined.
    fn source(&self) -> String {
        let side = |table: &str, columns: String, filter: Option<&String>| {
            format!("(SELECT * {columns} FROM {table} AS this WHERE {})", filter.map_or("TRUE", |it| it))
        };
        let items =
            self.key.iter().chain(&self.order).map(|it| format!(", {} AS {}", it.expression, it.name));
        let this = side("one", items.collect(), self.filter.as_ref());
        let Some(join) = &self.join else {
            let part = if let Partition::Expression(part) = &self.partition { part } else { "0" };
            return format!("(SELECT *, {part} % {} AS part FROM {this} AS this) AS this", self.reducers);
        };
        let key = self.key.iter().zip(&join.key).map(|(item, value)| format!(", {value} AS {}", item.name));
        let (table, filter) = if join.own_input { ("two", None) } else { ("one", self.filter.as_ref()) };
        let other = side(table, key.collect(), filter);
        let on: Vec<_> = self.key.iter().map(|item| format!("@{0} = other.{0}", item.name)).collect();
        format!(
            "{this} AS this {} JOIN {other} AS other ON {}, (SELECT 0 AS part)",
            join.kind,
            on.join(" AND ")
        )
    }
}

fn sorted(prefix: &str, count: usize, random: &mut Rng) -> Vec<Sorted> {
    let item = |at| {
        let (name, kind) = (format!("{prefix}{at}"), kind(random));
        let direction = random.choice(["", "", "ASC", "DESC", "DESC"]).unwrap();
        Sorted { name, kind, expression: expression(kind, random.u8(..3), random), direction }
    };
    (0..count).map(item).collect()
}

/// Takes about half of an expression's fields from the other side of a join.
fn either_side(expression: &str, random: &mut Rng) -> String {
    let pieces = expression.split_inclusive('@');
    pieces.map(|piece| if random.bool() { piece.replace('@', "other.") } else { piece.into() }).collect()
}

impl Sorted {
    /// A term of `ORDER BY`.
    fn term(&self, value: &str) -> String {
        format!("{value} {} NULLS LAST", self.direction)
    }
}

impl Spelt {
    fn alike(expression: &str) -> Self {
        Self { config: expression.into(), sql: expression.into() }
    }
}
