//! Turns a bound on the difference of a join's two sides, as in `a - b < 5` or `abs(a - b) < 5`, into inequalities between
//! them. Those compute `b + 5`, which may overflow where the difference does not, so the condition itself must stay.

use std::collections::BTreeSet;

use crate::frontend::sql::inequality::{self, Compared, mirrored, side_of};
use crate::frontend::sql::logical::Id;
use crate::frontend::sql::scalar;
use crate::plan::expr::{Comparison, Form, Infix, Literal, Syntax};
use crate::value::time::{DAY, HOUR, MINUTE, SECOND};
use crate::value::{Interval, Type};

pub(super) struct Band {
    /// The width is added to the right side, unless it has columns of the left.
    pub bounds: Vec<Compared>,
    /// Whether they say all that the condition does, and do not just follow from it.
    pub is_exact: bool,
}

/// `to - from`, and what it is compared with.
struct Difference {
    from: Syntax,
    to: Syntax,
    width: Syntax,
}

impl Band {
    pub fn of(condition: &Syntax, rights: &BTreeSet<Id>, types: &[Type]) -> Option<Self> {
        use Comparison::*;
        let (one, comparison, other) = inequality::comparison(condition)?;
        let is_mixed = |it: &Syntax| side_of(it, rights).is_none() && !scalar::columns(it).is_empty();
        let (distance, mut comparison, width) = match (is_mixed(one), is_mixed(other)) {
            (true, false) => (one, comparison, other),
            (false, true) => (other, mirrored(comparison), one),
            _ => return None,
        };
        let is_absolute = matches!(&distance.form, Form::Call { name, .. } if name == "abs");
        let is_upper = matches!(comparison, Less | AtMost);
        if !(is_upper || matches!(comparison, Greater | AtLeast) && !is_absolute) {
            return None;
        }
        let Difference { from, to, mut width } =
            Difference::of(if is_absolute { &distance.operands[0] } else { distance }, width)?;
        let is_exact = match (scalar::type_of(&calculate(&to, "-", &from), types)?, &width.form) {
            (Type::Int, _) if scalar::type_of(&width, types) == Some(Type::Int) => true,
            // Months differ in length.
            (Type::Interval, Form::Literal(Literal::Interval(interval))) if interval.months() == 0 => true,
            (Type::Decimal, _) if scalar::type_of(&width, types) != Some(Type::Float) => false,
            // NaN is greater than any width, whichever side it comes from.
            (Type::Float, Form::Literal(_)) if is_absolute => false,
            _ => return None,
        };
        if !is_exact {
            // The difference is rounded otherwise than the sum, but by far less than this.
            let slack = calculate(&Syntax::call("abs", vec![width.clone()]), "/", &scalar::int(1_000_000));
            (width, comparison) = match is_upper {
                true => (calculate(&width, "+", &slack), AtMost),
                false => (calculate(&width, "-", &slack), AtLeast),
            };
        }
        // One side takes the width both ways, so that the other has points.
        let moves_right = side_of(&width, rights).unwrap_or(true);
        let bound = |[from, to]: [&Syntax; 2]| {
            let moved = match side_of(from, rights)? == moves_right {
                true => scalar::compare(to.clone(), comparison, calculate(from, "+", &width)),
                false => scalar::compare(calculate(to, "-", &width), comparison, from.clone()),
            };
            Compared::of(&moved, rights, types)
        };
        let ways = [[&from, &to], [&to, &from]].into_iter().take(1 + usize::from(is_absolute));
        Some(Self { bounds: ways.map(bound).collect::<Option<_>>()?, is_exact })
    }
}

impl Difference {
    fn of(difference: &Syntax, width: &Syntax) -> Option<Self> {
        match (&difference.form, &difference.operands[..], &width.form) {
            (Form::Infix(Infix::Arithmetic("-")), [to, from], _) => {
                Some(Self { from: from.clone(), to: to.clone(), width: width.clone() })
            }
            (Form::Call { name, .. }, [unit, from, to], Form::Literal(Literal::Int(count)))
                if name == "date_diff" =>
            {
                let lengths = [("second", SECOND), ("minute", MINUTE), ("hour", HOUR), ("day", DAY)];
                let name = unit.string()?.to_lowercase();
                let (_, length) =
                    lengths.into_iter().find(|(known, _)| *known == name.trim_end_matches('s'))?;
                let [from, to] = [from, to].map(|time| {
                    Syntax::call("date_trunc", vec![unit.clone(), time.clone().cast(Type::Timestamp)])
                });
                let width = Syntax::literal(Literal::Interval(Interval::new(0, count.checked_mul(length)?)?));
                Some(Self { from, to, width })
            }
            _ => None,
        }
    }
}

fn calculate(one: &Syntax, sign: &'static str, other: &Syntax) -> Syntax {
    Syntax::infix(Infix::Arithmetic(sign), one.clone(), other.clone())
}
