//! The aggregate functions: their names, what they take and what they give.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::value::key::Order;
use crate::value::{Shape, Type, Value, Variety};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Function {
    Count,
    Sum,
    Avg,
    /// The first value in this order: `min` or `max`.
    First(Order),
    /// The value beside the first in this order: `arg_min` or `arg_max`.
    ArgFirst(Order),
    BoolAnd,
    BoolOr,
    Variance(Spread),
    Deviation(Spread),
    Median,
    QuantileCont,
    QuantileDisc,
    StringAgg,
    CountIf,
    /// Stands for `count(DISTINCT x)`.
    ApproxCount,
    Mode,
    Product,
    Paired(Paired),
    /// The first value that is not NULL in the order of its `ORDER BY`. Without one it stands for `min`.
    AnyValue,
    /// `first`, or `last` if it goes backwards. It takes NULL too, so it is given a marker before its argument, which
    /// is NULL where `FILTER` drops a row.
    End {
        is_last: bool,
    },
    /// It takes NULL too, and so has a marker as well.
    List,
    /// Hive's `collect_list`, which skips NULL, and gives an empty list for no values.
    Collect,
    /// Stands for `collect_list(DISTINCT x)`.
    CollectSet,
}

/// A function of the pairs `y, x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Paired {
    Covariance(Spread),
    Correlation,
    Slope,
    Intercept,
}

/// What the values are taken to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Spread {
    Sample,
    Population,
}

/// Each function's names, of which the first is its own, and its parameters as messages show them.
const FUNCTIONS: &[(&[&str], Function, &str)] = &[
    (&["count"], Function::Count, "*), count(EXPR) or count(DISTINCT EXPR"),
    (&["sum"], Function::Sum, "EXPR"),
    (&["avg", "mean"], Function::Avg, "EXPR"),
    (&["min"], Function::First(Order::Ascending), "EXPR"),
    (&["max"], Function::First(Order::Descending), "EXPR"),
    (&["arg_min", "argmin", "min_by"], Function::ArgFirst(Order::Ascending), "EXPR, BY"),
    (&["arg_max", "argmax", "max_by"], Function::ArgFirst(Order::Descending), "EXPR, BY"),
    (&["bool_and"], Function::BoolAnd, "CONDITION"),
    (&["bool_or"], Function::BoolOr, "CONDITION"),
    (&["var_samp", "variance"], Function::Variance(Spread::Sample), "EXPR"),
    (&["var_pop"], Function::Variance(Spread::Population), "EXPR"),
    (&["stddev_samp", "stddev"], Function::Deviation(Spread::Sample), "EXPR"),
    (&["stddev_pop"], Function::Deviation(Spread::Population), "EXPR"),
    (&["median"], Function::Median, "EXPR"),
    (&["quantile_cont", "percentile_cont", "percentile"], Function::QuantileCont, "EXPR, FRACTION"),
    (
        &["quantile_disc", "quantile", "percentile_disc", "approx_quantile", "percentile_approx"],
        Function::QuantileDisc,
        "EXPR, FRACTION",
    ),
    (&["string_agg", "listagg", "group_concat"], Function::StringAgg, "EXPR, 'SEP'"),
    (&["count_if", "countif"], Function::CountIf, "CONDITION"),
    (&["approx_count_distinct"], Function::ApproxCount, "EXPR"),
    (&["mode"], Function::Mode, "EXPR"),
    (&["product"], Function::Product, "EXPR"),
    (&["covar_samp"], Function::Paired(Paired::Covariance(Spread::Sample)), "Y, X"),
    (&["covar_pop"], Function::Paired(Paired::Covariance(Spread::Population)), "Y, X"),
    (&["corr"], Function::Paired(Paired::Correlation), "Y, X"),
    (&["regr_slope"], Function::Paired(Paired::Slope), "Y, X"),
    (&["regr_intercept"], Function::Paired(Paired::Intercept), "Y, X"),
    (&["any_value", "arbitrary"], Function::AnyValue, "EXPR"),
    (&["first"], Function::End { is_last: false }, "EXPR ORDER BY KEY"),
    (&["last"], Function::End { is_last: true }, "EXPR ORDER BY KEY"),
    (&["list", "array_agg"], Function::List, "EXPR"),
    (&["collect_list"], Function::Collect, "EXPR"),
    (&["collect_set"], Function::CollectSet, "EXPR"),
];

impl Function {
    /// `name` is in lower case.
    pub fn named(name: &str) -> Option<Self> {
        FUNCTIONS.iter().find(|(names, ..)| names.contains(&name)).map(|(_, function, _)| *function)
    }

    /// Of all functions, synonyms included.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FUNCTIONS.iter().flat_map(|(names, ..)| names.iter().copied())
    }

    pub fn name(self) -> &'static str {
        self.entry().0[0]
    }

    fn entry(self) -> &'static (&'static [&'static str], Self, &'static str) {
        FUNCTIONS.iter().find(|(_, function, _)| *function == self).expect("every function is listed")
    }

    /// The message for a call of another form.
    pub fn expected(self) -> String {
        format!("expected {}({})", self.name(), self.entry().2)
    }

    /// Whether its result can outgrow its type. Any other lies among the values, or is a count or a float.
    pub fn can_fail(self) -> bool {
        self == Self::Sum || self.gathers()
    }

    /// Whether its result holds all the values, in some order.
    pub fn gathers(self) -> bool {
        matches!(self, Self::StringAgg | Self::List | Self::Collect | Self::CollectSet)
    }

    /// Whether a second argument is a literal: a separator or a fraction.
    pub fn takes_constant(self) -> bool {
        matches!(self, Self::QuantileCont | Self::QuantileDisc | Self::StringAgg)
    }

    pub fn takes_condition(self) -> bool {
        matches!(self, Self::BoolAnd | Self::BoolOr | Self::CountIf)
    }

    /// Whether its callers put a marker before its argument.
    pub fn takes_marker(self) -> bool {
        matches!(self, Self::End { .. } | Self::List)
    }

    /// Whether it takes the values in the reverse of their `ORDER BY`.
    pub fn goes_backwards(self) -> bool {
        self == Self::End { is_last: true }
    }

    /// That of its `result`, from that of its first argument but for a marker.
    pub fn variety(self, argument: Variety, result: Type) -> Variety {
        match (self, result) {
            (Self::Avg, Type::Decimal) => Variety::Quotient,
            (Self::First(_) | Self::ArgFirst(_) | Self::QuantileDisc, _) => argument,
            (Self::Mode | Self::AnyValue | Self::End { .. }, _) => argument,
            (_, Type::Decimal | Type::Timestamp | Type::Nested(_)) => argument.computed(),
            _ => Variety::Plain,
        }
    }

    /// The type of the result, from those of the arguments but for a constant.
    pub fn result(self, arguments: &[Type]) -> Result<Type, String> {
        use Type::{Bool, Date, Decimal, Float, Int, Text, Timestamp};
        let kind = match (self, arguments) {
            (Self::Count, [] | [_]) | (Self::ApproxCount, [_]) => return Ok(Int),
            (Self::ArgFirst(_), [kind, _]) | (Self::End { .. }, [_, kind]) => return Ok(*kind),
            (Self::List, [_, kind]) | (Self::Collect | Self::CollectSet, [kind]) => {
                return Type::of(Shape::List(*kind));
            }
            (Self::Paired(_), [Int | Decimal | Float, kind] | [kind, _]) => *kind,
            (Self::ArgFirst(_) | Self::End { .. } | Self::Paired(_) | Self::List, _)
            | (_, [] | [_, _, ..]) => {
                return Err(self.expected());
            }
            (_, [kind]) => *kind,
        };
        Ok(match (self, kind) {
            (Self::StringAgg, _) => Text,
            (Self::Sum | Self::CountIf, Bool) => Int,
            (Self::Avg | Self::Median | Self::QuantileCont, Int) => Decimal,
            (Self::Avg | Self::Median | Self::QuantileCont, Date | Timestamp) => Timestamp,
            (
                Self::Variance(_) | Self::Deviation(_) | Self::Product | Self::Paired(_),
                Int | Decimal | Float,
            ) => Float,
            (Self::Sum | Self::Avg | Self::QuantileCont, Int | Decimal | Float)
            | (Self::First(_) | Self::Median | Self::QuantileDisc | Self::Mode | Self::AnyValue, _)
            | (Self::BoolAnd | Self::BoolOr, Bool) => kind,
            _ if self.takes_condition() => {
                return Err(format!(
                    "{} needs a condition, not {kind}; compare it with something",
                    self.name()
                ));
            }
            _ => {
                let cure = "declare the field as int or decimal, or use CAST";
                return Err(format!("{} needs a number, but its argument is {kind}; {cure}", self.name()));
            }
        })
    }
}

/// A value that aggregates take from each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Argument {
    /// Its place among the caller's expressions. Aggregates of one index can share their states.
    pub index: usize,
    pub kind: Type,
    /// Ascending, except in an `ORDER BY`.
    pub order: Order,
}

/// A call as it is written. Every aggregate skips NULL, so `FILTER` is a `CASE` around the first argument.
pub(crate) struct Call<'a> {
    pub spelling: String,
    pub function: Function,
    pub distinct: bool,
    pub arguments: Vec<Argument>,
    pub constant: Option<Value<'a>>,
    pub order: Vec<Argument>,
}

/// A call that has been checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Aggregate {
    #[serde(rename = "_spelling")]
    pub spelling: String,
    pub function: Function,
    /// Set only where it can change the result.
    pub distinct: bool,
    pub arguments: Vec<Argument>,
    pub order: Vec<Argument>,
    /// Of `string_agg`.
    pub separator: Vec<u8>,
    /// Of a quantile, from 0 to 1.
    #[serde(with = "as_text")]
    pub fraction: Decimal,
    pub result: Type,
}

mod as_text {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(fraction: &super::Decimal, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(fraction)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<super::Decimal, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl Aggregate {
    pub fn new(
        Call { spelling, function, distinct, arguments, constant, order }: Call,
    ) -> Result<Self, String> {
        use Function::*;
        let result = function.result(&Vec::from_iter(arguments.iter().map(|it| it.kind)))?;
        let (mut separator, mut fraction) = (b",".to_vec(), Decimal::new(5, 1));
        match (function, constant) {
            (StringAgg, Some(Value::Text(text))) => separator = text.to_vec(),
            (QuantileCont | QuantileDisc, Some(Value::Int(int))) => fraction = int.into(),
            (QuantileCont | QuantileDisc, Some(Value::Decimal(decimal))) => fraction = decimal.normalize(),
            (QuantileCont | QuantileDisc, None) | (_, Some(_)) => return Err(function.expected()),
            _ if distinct && arguments.is_empty() => return Err(function.expected()),
            _ => {}
        }
        if !(Decimal::ZERO..=Decimal::ONE).contains(&fraction) {
            return Err(format!("the fraction of {} must be from 0 to 1, such as 0.95", function.name()));
        }
        let (function, distinct) = match function {
            ApproxCount => (Count, true),
            CollectSet => (Collect, true),
            AnyValue if order.is_empty() => (First(Order::Ascending), distinct),
            End { .. } if order.is_empty() => {
                let cure = "or write any_value(EXPR) if any will do";
                return Err(format!("rows have no order of their own, so {}, {cure}", function.expected()));
            }
            AnyValue | End { .. } => (function, false),
            Paired(_) if distinct => return Err(format!("{} takes no DISTINCT", function.name())),
            _ => (function, distinct),
        };
        if !function.gathers() && !matches!(function, AnyValue | End { .. }) && !order.is_empty() {
            return Err(format!(
                "{} does not depend on the order of its values; remove ORDER BY",
                function.name()
            ));
        }
        if distinct && order.iter().any(|it| it.index != arguments[arguments.len() - 1].index) {
            return Err(
                "with DISTINCT, ORDER BY can only be the value that is joined, with NULLs last".into()
            );
        }
        let distinct = distinct && !matches!(function, First(_) | ArgFirst(_) | BoolAnd | BoolOr);
        Ok(Self { spelling, function, distinct, arguments, order, separator, fraction, result })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_manual_lists_exactly_these_functions() {
        let section = include_str!("../../docs/aggregates.md").split("\n## ").nth(1).unwrap();
        let calls = regex::Regex::new(r"`(\w+)[(`]").unwrap();
        let cells = section.lines().filter_map(|row| row.split('|').nth(1));
        let listed =
            cells.flat_map(|cell| calls.captures_iter(cell)).map(|call| call.get(1).unwrap().as_str());
        assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(Function::names()));
    }
}
