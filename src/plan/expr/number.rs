//! Arithmetic that never wraps.
//!
//! A decimal result is worked out in 256 bits and rounded once, half away from zero, if it has more than 28
//! digits. `rust_decimal`'s own operators round half to even, and keep 28 or 29 digits depending on the value.

use std::sync::LazyLock;

use ethnum::I256;
use rust_decimal::Decimal;

use super::Fault;

const DIGITS: u32 = 28;

/// The most digits that always fit in an `I256`.
const WIDE_DIGITS: u32 = 76;

static POWERS_OF_TEN: LazyLock<Vec<I256>> =
    LazyLock::new(|| (0..=WIDE_DIGITS).map(|exponent| I256::new(10).pow(exponent)).collect());

#[inline]
pub(super) fn int(result: Option<i64>) -> Result<i64, Fault> {
    result.ok_or_else(|| {
        Fault::new("overflow: the result does not fit in a 64-bit int; CAST an operand AS DECIMAL")
    })
}

pub(super) fn divisor<T: Default + PartialEq>(number: T) -> Result<T, Fault> {
    if number == T::default() {
        return Err(Fault::new("division by zero; divide by nullif(x, 0) to get NULL instead"));
    }
    Ok(number)
}

/// The nearest int, if it is in range.
pub(super) fn to_int(decimal: Decimal) -> Option<i64> {
    drop_digits(decimal.mantissa().into(), decimal.scale()).try_into().ok()
}

pub(super) fn add(a: Decimal, b: Decimal) -> Result<Decimal, Fault> {
    let (a, b, scale) = aligned(a, b);
    fit(a + b, scale)
}

pub(super) fn multiply(a: Decimal, b: Decimal) -> Result<Decimal, Fault> {
    fit(I256::new(a.mantissa()) * b.mantissa(), a.scale() + b.scale())
}

pub(super) fn divide(a: Decimal, b: Decimal) -> Result<Decimal, Fault> {
    // The quotient gets far more digits than are kept, so that truncating it cannot change how it rounds.
    let dividend = I256::new(a.mantissa());
    let shift = WIDE_DIGITS - 1 - digits(dividend);
    let quotient = dividend * ten_to(shift) / divisor(b.mantissa())?;
    fit(quotient, shift + a.scale() - b.scale()).map(|it| it.normalize())
}

pub(super) fn remainder(a: Decimal, b: Decimal) -> Result<Decimal, Fault> {
    let (a, b, scale) = aligned(a, b);
    fit(a % divisor(b)?, scale)
}

/// Negative `places` round to tens, hundreds and so on.
pub(super) fn round(decimal: Decimal, places: i64) -> Result<Decimal, Fault> {
    let places = places.clamp(-i64::from(DIGITS) - 2, decimal.scale().into()) as i32;
    let kept = drop_digits(decimal.mantissa().into(), (decimal.scale() as i32 - places) as u32);
    fit(kept * ten_to(places.min(0).unsigned_abs()), places.max(0) as u32)
}

fn aligned(a: Decimal, b: Decimal) -> (I256, I256, u32) {
    let scale = a.scale().max(b.scale());
    let widen = |it: Decimal| ten_to(scale - it.scale()) * it.mantissa();
    (widen(a), widen(b), scale)
}

/// The decimal nearest to `mantissa / 10^scale`. Only digits after the point may be lost.
fn fit(mut mantissa: I256, mut scale: u32) -> Result<Decimal, Fault> {
    // Rounding up can add a digit, and so call for a second, exact, step.
    while mantissa.abs() >= ten_to(DIGITS) || scale > DIGITS {
        let excess = digits(mantissa).max(scale) - DIGITS;
        let overflow = || Fault::new("overflow: the result has more than the 28 digits that a decimal holds");
        scale = scale.checked_sub(excess).ok_or_else(overflow)?;
        mantissa = drop_digits(mantissa, excess);
    }
    Ok(Decimal::from_i128_with_scale(mantissa.as_i128(), scale))
}

fn drop_digits(number: I256, count: u32) -> I256 {
    let unit = ten_to(count);
    (number + (unit >> 1u32) * number.signum()) / unit
}

fn digits(number: I256) -> u32 {
    POWERS_OF_TEN.partition_point(|power| *power <= number.abs()) as u32
}

fn ten_to(exponent: u32) -> I256 {
    POWERS_OF_TEN[exponent as usize]
}
