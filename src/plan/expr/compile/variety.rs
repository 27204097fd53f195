//! Follows quotients, decimals of a fixed size and clock times through an expression.

use super::typing::Typed;
use crate::plan::expr::syntax::literal::has_offset;
use crate::plan::expr::syntax::spelling::{TO_CLOCK, TO_INSTANT};
use crate::plan::expr::syntax::{Form, Infix, Syntax};
use crate::value::{Type, Variety};

/// What `timezone` does to a `time` of this variety.
pub(crate) fn conversion(time: &Syntax, variety: Variety) -> &'static str {
    if is_clock(time, variety) { TO_INSTANT } else { TO_CLOCK }
}

/// Has a call of `timezone` do the same whatever a planner then puts in place of its time, which is of this variety.
/// Without one, any time is taken for an instant.
pub(crate) fn settle_timezone(call: Syntax, variety: Option<Variety>) -> Syntax {
    let name = variety.map_or(TO_CLOCK, |variety| conversion(&call.operands[1], variety));
    Syntax::call(name, call.operands).at(call.place)
}

fn is_clock(time: &Syntax, variety: Variety) -> bool {
    time.string().map_or(variety == Variety::Clock, |text| !has_offset(text))
}

/// Tells the variety of `syntax`, once its type is known.
pub(crate) fn by_type(syntax: &Syntax, operands: &[Typed]) -> impl Fn(Option<Type>) -> Variety + use<> {
    let chosen = choices(syntax, operands);
    let sources = chosen.clone().unwrap_or_else(|| operands.iter().collect());
    let of_kinds = |kinds: &[Type]| {
        let sources =
            sources.iter().filter(|it| it.kind.is_some_and(|own| kinds.iter().any(|kind| own.has(*kind))));
        Variety::mixed(sources.map(|it| it.variety))
    };
    let decimal = match syntax.form {
        Form::Rescale { precision, scale, .. } => Variety::Fixed { precision, scale },
        Form::Infix(Infix::Arithmetic("/" | "//")) => Variety::Quotient,
        Form::Cast { .. } => Variety::Plain,
        _ if chosen.is_some() => of_kinds(&[Type::Int, Type::Decimal]),
        _ => of_kinds(&[Type::Decimal]).computed(),
    };
    let is_clock = match (&syntax.form, operands) {
        _ if syntax.is_instant => false,
        (Form::Literal(_), _) => true,
        (Form::Cast { .. }, [from]) => is_clock(from.syntax, from.variety),
        (Form::Call { name, .. }, [from]) if name == "date" || name == "to_date" => {
            is_clock(from.syntax, from.variety)
        }
        (Form::Call { name, .. }, _) if name == "make_timestamp" => true,
        (Form::Call { name, .. }, [_, time]) if name == "timezone" => !is_clock(time.syntax, time.variety),
        (Form::Call { name, .. }, _) if name == TO_CLOCK => true,
        (Form::Call { name, .. }, _) if name == TO_INSTANT || name == "to_utc_timestamp" => false,
        _ => of_kinds(&[Type::Date, Type::Timestamp]) == Variety::Clock,
    };
    move |kind| match kind {
        Some(kind) if kind.has(Type::Decimal) => decimal,
        Some(kind) if is_clock => Variety::Clock.within(kind),
        _ => Variety::Plain,
    }
}

/// If `syntax` only ever gives NULL or one of its operands, those that it may give.
fn choices<'o, 's>(syntax: &Syntax, operands: &'o [Typed<'s>]) -> Option<Vec<&'o Typed<'s>>> {
    Some(match &syntax.form {
        Form::Case { subject } => {
            operands.iter().skip(1 + usize::from(*subject)).step_by(2).chain(operands.last()).collect()
        }
        Form::Call { name, .. } if name == "nullif" => operands.iter().take(1).collect(),
        Form::Call { name, .. } if matches!(&**name, "coalesce" | "greatest" | "least" | "if" | "try") => {
            operands.iter().collect()
        }
        _ => return None,
    })
}
