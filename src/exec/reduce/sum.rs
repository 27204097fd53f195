//! Sums wide enough that no order of adding can overflow or round them.
//!
//! A sum is a count of values, then their total in two's complement, all in little-endian words. Ints take
//! 128 bits. Decimals take 256, counted in units of their last possible place.

use ethnum::I256;
use rust_decimal::Decimal;

use crate::value::{Type, Value};

const WORD: usize = size_of::<u64>();
const DIGITS: u32 = 28;
const AVERAGE_PLACES: u32 = 6;

pub(super) fn len(kind: Type) -> usize {
    WORD + if kind == Type::Int { size_of::<i128>() } else { size_of::<I256>() }
}

/// Appends the sum of one value.
#[inline]
pub(super) fn start(out: &mut Vec<u8>, kind: Type, value: Value) {
    out.extend_from_slice(&u64::from(value != Value::Null).to_le_bytes());
    match value {
        Value::Int(int) => out.extend_from_slice(&i128::from(int).to_le_bytes()),
        Value::Decimal(decimal) => {
            let units = I256::new(decimal.mantissa()) * power(DIGITS - decimal.scale());
            out.extend_from_slice(&units.to_le_bytes());
        }
        _ => out.resize(out.len() + len(kind) - WORD, 0),
    }
}

/// Adds two counts, or two sums: a count never carries into the total after it.
#[inline]
pub(super) fn add(total: &mut [u8], value: &[u8]) {
    let mut carry = false;
    for (total, value) in total.as_chunks_mut::<WORD>().0.iter_mut().zip(value.as_chunks().0) {
        let word;
        (word, carry) = u64::from_le_bytes(*total).carrying_add(u64::from_le_bytes(*value), carry);
        *total = word.to_le_bytes();
    }
}

#[inline]
pub(super) fn count(state: &[u8]) -> u64 {
    u64::from_le_bytes(*state.first_chunk().expect("a state starts with its count"))
}

pub(super) fn total(sum: &[u8], kind: Type) -> Result<Value<'static>, String> {
    match kind {
        _ if count(sum) == 0 => Ok(Value::Null),
        Type::Int => i64::try_from(ints(sum))
            .map(Value::Int)
            .map_err(|_| format!("{} does not fit in 64 bits; sum it as a decimal", ints(sum))),
        _ => divide(units(sum, kind), 1, DIGITS),
    }
}

pub(super) fn average(sum: &[u8], kind: Type) -> Result<Value<'static>, String> {
    match count(sum) {
        0 => Ok(Value::Null),
        count => divide(units(sum, kind), count, AVERAGE_PLACES),
    }
}

fn ints(sum: &[u8]) -> i128 {
    i128::from_le_bytes(*sum.last_chunk().expect("a sum ends with its total"))
}

fn units(sum: &[u8], kind: Type) -> I256 {
    match sum.last_chunk() {
        Some(&total) if kind != Type::Int => I256::from_le_bytes(total),
        _ => I256::new(ints(sum)) * power(DIGITS),
    }
}

/// Rounds once, half away from zero, to as many of `places` as a decimal has room for.
fn divide(units: I256, count: u64, places: u32) -> Result<Value<'static>, String> {
    let whole = units.abs() / (power(DIGITS) * I256::from(count));
    let whole_digits = i128::try_from(whole).unwrap_or(i128::MAX).checked_ilog10().map_or(0, |log| log + 1);
    let rounded = DIGITS.checked_sub(whole_digits).and_then(|room| {
        let places = places.min(room);
        let divisor = power(DIGITS - places) * I256::from(count);
        let magnitude = (units.abs() + divisor / 2) / divisor;
        let fits = places > 0 || magnitude < power(DIGITS);
        fits.then(|| Decimal::from_i128_with_scale((magnitude * units.signum()).as_i128(), places))
    });
    rounded.map(Value::Decimal).ok_or_else(|| format!("the result needs more than {DIGITS} digits"))
}

fn power(exponent: u32) -> I256 {
    I256::new(10i128.pow(exponent))
}

#[cfg(test)]
mod tests {
    use super::*;

    type Finish = fn(&[u8], Type) -> Result<Value<'static>, String>;

    fn of(finish: Finish, kind: Type, texts: &str) -> Option<String> {
        let mut sum = Vec::new();
        start(&mut sum, kind, Value::Null);
        for text in texts.split_whitespace() {
            let value = match kind {
                Type::Int => Value::Int(text.parse().unwrap()),
                _ => Value::Decimal(text.parse().unwrap()),
            };
            let mut one = Vec::new();
            start(&mut one, kind, value);
            add(&mut sum, &one);
        }
        let mut text = Vec::new();
        finish(&sum, kind).ok()?.print(&mut text);
        String::from_utf8(text).ok()
    }

    #[test]
    fn only_the_final_sum_must_fit() {
        let (max, nines) = (i64::MAX, "9".repeat(28));
        assert_eq!(of(total, Type::Int, &format!("{max} {max} -{max} -1")), Some((max - 1).to_string()));
        assert_eq!(of(total, Type::Int, &format!("{max} 1")), None);
        assert_eq!(
            of(total, Type::Decimal, &format!("{nines} {nines} -0.25 -{nines} -{nines}")).unwrap(),
            "-0.25"
        );
        assert_eq!(of(total, Type::Decimal, &format!("{nines} 0.4")), Some(nines.clone()));
        assert_eq!(of(total, Type::Decimal, &format!("{nines} 0.5")), None);
        assert_eq!(of(total, Type::Decimal, "").unwrap(), "");
    }

    #[test]
    fn averages_round_half_away_from_zero() {
        assert_eq!(of(average, Type::Decimal, "0.000001 0").unwrap(), "0.000001");
        assert_eq!(of(average, Type::Decimal, "-0.000001 0").unwrap(), "-0.000001");
        assert_eq!(of(average, Type::Decimal, "-0.0000004999").unwrap(), "0");
        assert_eq!(of(average, Type::Int, "-1 -1 0").unwrap(), "-0.666667");
        let min = i64::MIN;
        assert_eq!(of(average, Type::Int, &format!("{min} {min} {min}")), Some(min.to_string()));
    }
}
