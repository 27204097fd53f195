//! Reads ints, decimals and floats.

use rust_decimal::Decimal;

use super::short::{SHORT, short_decimal};

const DECIMAL_DIGITS: u32 = 28;
/// The longest number that may have marks between its thousands.
pub(super) const MAX_GROUPED: usize = 64;

/// Reads `-1.50`, `.5` or `1.5e3`. Digits that a decimal cannot hold are refused, never rounded away.
#[inline]
pub(super) fn decimal(text: &[u8], point: u8) -> Option<Decimal> {
    let mut padded = [0; 2 * SHORT];
    let short = padded.get_mut(..text.len()).map(|start| start.copy_from_slice(text));
    match short.and_then(|()| short_decimal(&padded, text.len(), point)) {
        Some((units, scale)) => Some(Decimal::new(units, scale)),
        None => long_decimal(text, point),
    }
}

#[inline(never)]
pub(super) fn long_decimal(text: &[u8], point: u8) -> Option<Decimal> {
    let unsigned = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    let (digits, mut exponent) = match unsigned.iter().position(|byte| byte | 0x20 == b'e') {
        Some(at) => (&unsigned[..at], str::from_utf8(&unsigned[at + 1..]).ok()?.parse::<i32>().ok()?.into()),
        None => (unsigned, 0i64),
    };
    let (whole, mut fraction) = match digits.iter().position(|&byte| byte == point) {
        Some(at) => (&digits[..at], &digits[at + 1..]),
        None => (digits, &[][..]),
    };
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    while let [rest @ .., b'0'] = fraction {
        fraction = rest;
    }
    exponent -= fraction.len() as i64;
    let push = |mantissa: i128, byte: &u8| {
        let fits = byte.is_ascii_digit() && mantissa < 10i128.pow(DECIMAL_DIGITS - 1);
        fits.then(|| mantissa * 10 + i128::from(byte - b'0'))
    };
    let mantissa = whole.iter().chain(fraction).try_fold(0, push)?;
    if mantissa == 0 {
        return Some(Decimal::ZERO);
    }
    let mantissa = (0..exponent).try_fold(mantissa, |mantissa, _| push(mantissa, &b'0'))?;
    let scale = u32::try_from(-exponent.min(0)).ok()?;
    Decimal::try_from_i128_with_scale(if text[0] == b'-' { -mantissa } else { mantissa }, scale).ok()
}

pub(super) fn int(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Reads `3.0`, as pandas writes an int in a column with gaps. `1.000` could as well be a thousand, unless the
/// mark between thousands is known.
pub(super) fn int_with_zeros(text: &[u8], point: u8, knows_thousands: bool) -> Option<i64> {
    let (whole, fraction) = text.split_at(memchr::memchr(point, text)?);
    let (int, zeros) = (int(whole)?, &fraction[1..]);
    let is_ambiguous = !knows_thousands && zeros.len() == 3 && (1..1000).contains(&int.unsigned_abs());
    (!is_ambiguous && zeros.iter().all(|&byte| byte == b'0')).then_some(int)
}

/// Reads any spelling of a decimal that is an int.
pub(super) fn whole(text: &[u8]) -> Option<i64> {
    decimal(text, b'.').filter(Decimal::is_integer).and_then(|it| it.trunc().mantissa().try_into().ok())
}

/// Reads what a decimal does, to the nearest float, and `NaN` and `inf`. A number too large for one is refused.
pub(super) fn float(text: &[u8], point: u8) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    let float: f64 = match point {
        b'.' => text.parse().ok()?,
        _ if text.contains('.') => return None,
        _ => text.replace(',', ".").parse().ok()?,
    };
    (float.is_finite() || !text.contains(|it: char| it.is_ascii_digit())).then_some(float)
}

/// Takes each `mark` out from between the groups of a number's whole part. `None` if the groups are wrong.
pub(super) fn ungrouped<'a>(text: &'a [u8], mark: char, room: &'a mut [u8; MAX_GROUPED]) -> Option<&'a [u8]> {
    // Spreadsheets write the typographic forms.
    let marks: &[&str] = match mark {
        ' ' => &[" ", "\u{A0}", "\u{202F}", "\u{2009}"],
        '\'' => &["'", "’"],
        ',' => &[","],
        _ => &["."],
    };
    let after_mark = |text: &'a [u8]| marks.iter().find_map(|mark| text.strip_prefix(mark.as_bytes()));
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let sign = usize::from(matches!(text, [b'-' | b'+', ..]));
    let (first, mut rest) = text.split_at(sign + digits(&text[sign..]));
    if after_mark(rest).is_none() {
        return Some(text);
    }
    if !(1..=3).contains(&(first.len() - sign)) || first[sign] == b'0' {
        return None;
    }
    let mut free = &mut room[..];
    let mut put = |piece: &[u8]| free.split_off_mut(..piece.len()).map(|place| place.copy_from_slice(piece));
    put(first)?;
    while let Some(group) = after_mark(rest) {
        put(group.get(..3).filter(|_| digits(group) == 3)?)?;
        rest = &group[3..];
    }
    put(rest)?;
    let len = MAX_GROUPED - free.len();
    Some(&room[..len])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_exact_or_refused() {
        let read = |text: &str| decimal(text.as_bytes(), b'.').map(|it| it.normalize().to_string());
        let (nines, tiny) = ("9".repeat(28), format!("0.{}1", "0".repeat(27)));
        let zeros = format!("{0}1.5{0}", "0".repeat(40));
        let good = [("-0.0", "0"), ("+.5", "0.5"), ("5.", "5"), ("1.25E+3", "1250"), ("-15e-3", "-0.015")];
        for (text, value) in good.into_iter().chain([(&*nines, &*nines), (&tiny, &tiny), (&zeros, "1.5")]) {
            assert_eq!(read(text).as_deref(), Some(value));
        }
        let bad =
            ["-", ".", "e5", "1e", "1,5", "1.2.3", "1_000", "NaN", "1e28", "1e-29", "1e2000000000", "--1"];
        for text in bad.into_iter().chain([&*format!("{nines}9"), &format!("{tiny}1")]) {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
