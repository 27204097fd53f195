//! The one order of floats, in which -0 equals 0 and every NaN is one value above infinity, and their spelling.

use std::fmt::{self, Display};

use rust_decimal::Decimal;

/// An int that orders as the float does.
#[inline]
pub(crate) fn rank(float: f64) -> i64 {
    let magnitude = if float.is_nan() { f64::NAN } else { float }.abs().to_bits() as i64;
    if float < 0.0 { -magnitude } else { magnitude }
}

#[inline]
pub(crate) fn of_rank(rank: i64) -> f64 {
    f64::from_bits(rank.unsigned_abs()).copysign(rank as f64)
}

/// The nearest float.
pub(crate) fn of_decimal(decimal: Decimal) -> f64 {
    // Both are then exact as floats, so only the division rounds.
    if decimal.mantissa().unsigned_abs() < 1 << f64::MANTISSA_DIGITS && decimal.scale() <= 18 {
        return decimal.mantissa() as i64 as f64 / 10i64.pow(decimal.scale()) as f64;
    }
    decimal.to_string().parse().expect("a decimal's digits spell a float")
}

/// The fewest digits that read back, with an exponent where the zeros would be many.
pub(crate) fn spelt(float: f64) -> impl Display {
    fmt::from_fn(move |f| match float.abs() {
        0.0 => f.write_str("0"),
        1e-5..1e16 => write!(f, "{float}"),
        _ => write!(f, "{float:e}"),
    })
}
