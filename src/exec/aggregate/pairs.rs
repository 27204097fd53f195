//! Covariances, correlations and regression lines, from exact totals of the pairs in which neither value is NULL. Each
//! value is first made a float.

use num_bigint::{BigInt, Sign};

use super::rounding::{self, finite};
use super::total::{self, FLOAT_PLACES, Total};
use super::words::{self, WORD};
use crate::plan::aggregate::{Paired, Spread};
use crate::value::Value;

/// What follows the count in a state: the totals of `y`, `x`, `y * y`, `x * x` and `y * x`.
const TOTALS: [Total; 5] =
    [Total::Floats, Total::Floats, Total::FloatSquares, Total::FloatSquares, Total::FloatSquares];

/// Appends the state of a pair that comes `weight` times.
pub(super) fn put(out: &mut Vec<u8>, y: Value, x: Value, weight: i64) {
    let pair = total::as_float(y).zip(total::as_float(x));
    out.extend_from_slice(&(weight * i64::from(pair.is_some())).to_le_bytes());
    let (y, x) = pair.unwrap_or_default();
    for (total, factors) in TOTALS.into_iter().zip([&[y][..], &[x], &[y, y], &[x, x], &[y, x]]) {
        total.put_product(out, factors, weight);
    }
}

/// The length of the state that `bytes` start with.
pub(super) fn len(bytes: &[u8]) -> usize {
    TOTALS.iter().fold(WORD, |at, total| at + total.len(&bytes[at..]))
}

fn totals(state: &[u8]) -> [&[u8]; TOTALS.len()] {
    let mut rest = &state[WORD..];
    TOTALS.map(|total| rest.split_off(..total.len(rest)).expect("a state has all its totals"))
}

/// Folds `state` into the one at `at` in `folded`, and returns where that then ends.
pub(super) fn fold(folded: &mut Vec<u8>, at: usize, state: &[u8]) -> usize {
    words::add_count(&mut folded[at..], state);
    TOTALS.iter().zip(totals(state)).fold(at + WORD, |at, (total, value)| total.add(folded, at, value))
}

pub(super) fn result(function: Paired, state: &[u8]) -> Value<'static> {
    let (count, [y, x, yy, xx, yx]) = (words::count(state), totals(state));
    let freedom = count - i64::from(function == Paired::Covariance(Spread::Sample));
    if freedom <= 0 {
        return Value::Null;
    }
    let [Ok(y), Ok(x)] = [y, x].map(|sum| finite(&Total::Floats.in_full(sum))) else {
        return Value::Float(f64::NAN);
    };
    // The square of the count, times a population's covariance.
    let spread = |products, a: &BigInt, b: &BigInt| {
        BigInt::from_signed_bytes_le(&Total::FloatSquares.in_full(products)) * count - a * b
    };
    let (of_both, of_x, unit) = (spread(yx, &y, &x), spread(xx, &x, &x), -(FLOAT_PLACES as isize));
    let (dividend, divisor, exponent) = match function {
        Paired::Covariance(_) => (of_both, BigInt::from(count) * freedom, 2 * unit),
        // Far more bits of the root are found than are kept.
        Paired::Correlation => (of_both, ((spread(yy, &y, &y) * of_x) << 256u32).sqrt(), 128),
        Paired::Slope => (of_both, of_x, 0),
        Paired::Intercept => (y * &of_x - x * of_both, of_x * count, unit),
    };
    match (divisor.sign(), function) {
        (Sign::NoSign, Paired::Intercept) => Value::Null,
        (Sign::NoSign, _) => Value::Float(f64::NAN),
        _ => Value::Float(rounding::float(&dividend, divisor.magnitude(), exponent)),
    }
}
