//! A product of floats, kept as the sum of their logarithms in fixed point. That is the same in any order, and a factor
//! can be taken back. It has so many places that the one rounding at the end hides the others.
//!
//! The state is a single int. From its low end it has a word for each of the [`Counts`], and then the sum.

use std::sync::LazyLock;

use ethnum::{I256, U256};
use num_bigint::BigUint;

use super::words::{self, WORD};
use super::{rounding, total};
use crate::value::Value;

pub(super) const LEN: usize = COUNTS * WORD + size_of::<I256>();
const COUNTS: usize = 4;
/// The binary places of a logarithm, and of a number from 1 up to 2.
const PLACES: u32 = 112;
const POINT: u32 = 127;

/// For each place of a logarithm, from the first, two to that power.
static ROOTS_OF_TWO: LazyLock<Vec<U256>> = LazyLock::new(|| {
    let root = |number: &BigUint| Some((number << POINT).sqrt());
    let roots = std::iter::successors(Some(BigUint::from(2u8) << POINT), root).skip(1).take(PLACES as usize);
    roots.map(|root| U256::new(root.try_into().expect("it is below 2"))).collect()
});

/// How many factors are of each kind. NaN is both a zero and an infinity.
struct Counts {
    all: i64,
    negative: i64,
    zeros: i64,
    infinities: i64,
}

/// Appends the state of a value that comes `weight` times.
pub(super) fn put(out: &mut Vec<u8>, value: Value, weight: i64) {
    let start = out.len();
    let Some(factor) = total::as_float(value) else { return out.resize(start + LEN, 0) };
    for is_counted in [true, factor < 0.0, factor == 0.0 || factor.is_nan(), !factor.is_finite()] {
        out.extend_from_slice(&i64::from(is_counted).to_le_bytes());
    }
    let logarithm = if factor.is_finite() && factor != 0.0 { logarithm(factor.abs()) } else { 0 };
    out.extend_from_slice(&I256::new(logarithm).to_le_bytes());
    words::multiply(&mut out[start..], weight);
}

/// To base 2. Each squaring doubles the logarithm, and so brings its next bit before the point.
fn logarithm(number: f64) -> i128 {
    let (mantissa, exponent) = total::decompose(number);
    let mut logarithm = exponent as i128 + i128::from(mantissa.ilog2());
    let mut rest = U256::new((mantissa as u128) << (POINT - mantissa.ilog2()));
    for _ in 0..PLACES {
        let square = rest * rest;
        let bit = (square >> (2 * POINT + 1)).as_u32();
        logarithm = 2 * logarithm + i128::from(bit);
        rest = square >> (POINT + bit);
    }
    logarithm
}

pub(super) fn result(state: &[u8]) -> Value<'static> {
    let [all, negative, zeros, infinities] = [0, 1, 2, 3].map(|at| words::count(&state[at * WORD..]));
    let counts = Counts { all, negative, zeros, infinities };
    let magnitude = match counts {
        Counts { all: ..=0, .. } => return Value::Null,
        Counts { zeros: 0, infinities: 0, .. } => {
            power(I256::from_le_bytes(*state[..LEN].last_chunk().expect("the sum comes last")))
        }
        Counts { infinities: 0, .. } => 0.0,
        Counts { zeros: 0, .. } => f64::INFINITY,
        _ => f64::NAN,
    };
    Value::Float(if counts.negative % 2 == 1 { -magnitude } else { magnitude })
}

/// Of two.
fn power(logarithm: I256) -> f64 {
    let has_bit = |place: u32| (logarithm >> (PLACES - 1 - place)) & 1 == 1;
    let roots = (0..PLACES).filter(|&place| has_bit(place)).map(|place| ROOTS_OF_TWO[place as usize]);
    let mantissa = roots.fold(U256::ONE << POINT, |product, root| (product * root) >> POINT);
    // No float is as far from 1.
    let exponent = (logarithm >> PLACES).clamp(I256::new(-2000), I256::new(2000)).as_isize();
    rounding::float(&mantissa.as_u128().into(), &1u8.into(), exponent - POINT as isize)
}
