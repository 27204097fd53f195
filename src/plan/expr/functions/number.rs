//! Arithmetic that never wraps.
//!
//! A decimal result is worked out in 256 bits and rounded once, half away from zero, if it has more than 28
//! digits. `rust_decimal`'s own operators round half to even, and keep 28 or 29 digits depending on the value.

use std::sync::LazyLock;

use ethnum::I256;
use rust_decimal::Decimal;

use crate::plan::expr::Fault;

const DIGITS: u32 = 28;

/// The most digits that always fit in an `I256`.
const WIDE_DIGITS: u32 = 76;

static POWERS_OF_TEN: LazyLock<Vec<I256>> =
    LazyLock::new(|| (0..=WIDE_DIGITS).map(|exponent| I256::new(10).pow(exponent)).collect());

#[inline]
pub(crate) fn int(result: Option<i64>) -> Result<i64, Fault> {
    result.ok_or_else(|| {
        Fault::new("overflow: the result does not fit in a 64-bit int; CAST an operand AS DECIMAL")
    })
}

pub(crate) fn divisor<T: Default + PartialEq>(number: T) -> Result<T, Fault> {
    if number == T::default() {
        return Err(Fault::new("division by zero; divide by nullif(x, 0) to get NULL instead"));
    }
    Ok(number)
}

pub(crate) fn shift_left(int: i64, places: i64) -> Result<i64, Fault> {
    if int < 0 || places < 0 {
        return Err(Fault::new("<< takes no negative number"));
    }
    self::int((i128::from(int) << places.min(63)).try_into().ok())
}

/// The nearest int, if it is in range.
pub(crate) fn to_int(decimal: Decimal) -> Option<i64> {
    drop_digits(decimal.mantissa().into(), decimal.scale()).try_into().ok()
}

/// A float without a fraction as an int, if it is in range.
pub(crate) fn whole(float: f64) -> Option<i64> {
    (i64::MIN as f64..-(i64::MIN as f64)).contains(&float).then_some(float as i64)
}

/// The decimal that the float is printed as, rounded to 28 places.
pub(crate) fn from_float(float: f64) -> Option<Decimal> {
    let text = format!("{float:e}");
    let (digits, exponent) = text.split_once('e')?;
    let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
    let mantissa = I256::new(digits.replace('.', "").parse().ok()?);
    match places - exponent.parse::<i32>().ok()? {
        61.. => Some(Decimal::ZERO),
        scale @ 0.. => fit(mantissa, scale as u32).ok(),
        scale @ -28.. => fit(mantissa * ten_to(scale.unsigned_abs()), 0).ok(),
        _ => None,
    }
}

/// Negative `places` round to tens, hundreds and so on.
pub(crate) fn round_float(float: f64, places: i64, to_whole: fn(f64) -> f64) -> f64 {
    let unit = 10f64.powf(places.unsigned_abs() as f64);
    let (rounded, limit) = match places {
        ..0 => (to_whole(float / unit) * unit, 0.0),
        _ => (to_whole(float * unit) / unit, float),
    };
    if rounded.is_finite() || !float.is_finite() { rounded } else { limit }
}

/// The mantissa, if it is as small as most are. Sums and products of those need no more than 128 bits.
#[inline(always)]
fn small(decimal: Decimal) -> Option<i128> {
    i64::try_from(decimal.mantissa()).ok().filter(|_| decimal.scale() <= DIGITS / 2).map(i128::from)
}

#[inline(always)]
fn exact(mantissa: i128, scale: u32) -> Option<Decimal> {
    (mantissa.unsigned_abs() < 10u128.pow(DIGITS)).then(|| Decimal::from_i128_with_scale(mantissa, scale))
}

pub(crate) fn add(a: Decimal, b: Decimal) -> Result<Decimal, Fault> {
    let scale = a.scale().max(b.scale());
    let widened = |it: Decimal| Some(small(it)? * i128::from(10i64.checked_pow(scale - it.scale())?));
    if let Some(sum) = widened(a).zip(widened(b)).and_then(|(a, b)| exact(a + b, scale)) {
        return Ok(sum);
    }
    let (a, b, scale) = aligned(a, b);
    fit(a + b, scale)
}

pub(crate) fn multiply(a: Decimal, b: Decimal) -> Result<Decimal, Fault> {
    let scale = a.scale() + b.scale();
    let product = small(a).zip(small(b)).and_then(|(a, b)| exact(a * b, scale));
    product.map_or_else(|| fit(I256::new(a.mantissa()) * b.mantissa(), scale), Ok)
}

pub(crate) fn divide(a: Decimal, b: Decimal) -> Result<Decimal, Fault> {
    if let (Some(a_units), Some(b_units @ 1..), Some(scale)) =
        (small(a), small(b), (a.scale() + 2).checked_sub(b.scale()))
        && let Ok(dividend) = i64::try_from(a_units * 100)
        && dividend % b_units as i64 == 0
    {
        return Ok(Decimal::new(dividend / b_units as i64, scale));
    }
    // The quotient gets far more digits than are kept, so that truncating it cannot change how it rounds.
    let dividend = I256::new(a.mantissa());
    let shift = WIDE_DIGITS - 1 - digits(dividend);
    let quotient = dividend * ten_to(shift) / divisor(b.mantissa())?;
    fit(quotient, shift + a.scale() - b.scale()).map(|it| it.normalize())
}

pub(crate) fn remainder(a: Decimal, b: Decimal) -> Result<Decimal, Fault> {
    let (a, b, scale) = aligned(a, b);
    fit(a % divisor(b)?, scale)
}

/// Negative `places` round to tens, hundreds and so on.
pub(crate) fn round(decimal: Decimal, places: i64) -> Result<Decimal, Fault> {
    to_places(decimal, places, drop_digits)
}

pub(crate) fn truncate(decimal: Decimal, places: i64) -> Result<Decimal, Fault> {
    to_places(decimal, places, |number, count| number / ten_to(count))
}

#[inline]
fn to_places(decimal: Decimal, places: i64, shorten: impl Fn(I256, u32) -> I256) -> Result<Decimal, Fault> {
    let places = places.clamp(-i64::from(DIGITS) - 2, decimal.scale().into()) as i32;
    let kept = shorten(decimal.mantissa().into(), (decimal.scale() as i32 - places) as u32);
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
