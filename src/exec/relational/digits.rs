//! Prints ints eight digits at a time from a register, where a formatting buffer would need a call to copy it.

use crate::value::Short;

const EIGHT: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The four digits of each number below 10,000, a byte each, the most significant the lowest.
static FOURS: [u32; 10_000] = {
    let (mut fours, mut n) = ([0; 10_000], 0);
    while n < 10_000 {
        fours[n as usize] = (n / 1000) | (n / 100 % 10) << 8 | (n / 10 % 10) << 16 | (n % 10) << 24;
        n += 1;
    }
    fours
};

#[inline(always)]
pub(super) fn put_int(out: &mut Short, int: i64) -> Option<()> {
    out.put(b"-", usize::from(int < 0))?;
    put(out, int.unsigned_abs())
}

#[inline(always)]
pub(super) fn put(out: &mut Short, number: u64) -> Option<()> {
    if number < EIGHT {
        return put_first(out, number);
    }
    if number < EIGHT * EIGHT {
        put_first(out, number / EIGHT)?;
    } else {
        put_first(out, number / (EIGHT * EIGHT))?;
        put_eight(out, number / EIGHT % EIGHT)?;
    }
    put_eight(out, number % EIGHT)
}

/// Leaves out the leading zeros.
#[inline(always)]
fn put_first(out: &mut Short, number: u64) -> Option<()> {
    let digits = spread(number);
    let leading = (digits | 1 << 56).trailing_zeros() as usize / 8;
    out.put(&((digits + ZEROS) >> (8 * leading)).to_le_bytes(), 8 - leading)
}

#[inline(always)]
fn put_eight(out: &mut Short, number: u64) -> Option<()> {
    out.put(&(spread(number) + ZEROS).to_le_bytes(), 8)
}

#[inline(always)]
fn spread(number: u64) -> u64 {
    let (high, low) = (number as u32 / 10_000, number as u32 % 10_000);
    u64::from(FOURS[high as usize]) | u64::from(FOURS[low as usize]) << 32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ints_print_as_the_standard_library_prints_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let powers = (0..19).flat_map(|power| [10i64.pow(power) - 1, 10i64.pow(power)]);
        let every_four = (0..10_000).map(|four| four * 10_001);
        let any = std::iter::repeat_with(|| random.i64(..) >> random.u32(..64)).take(10_000);
        for int in powers.chain(every_four).chain(any).chain([i64::MIN, i64::MAX]) {
            let mut out = b"x".to_vec();
            Short::append(&mut out, |short| put_int(short, int));
            assert_eq!(out, format!("x{int}").as_bytes());
        }
    }
}
