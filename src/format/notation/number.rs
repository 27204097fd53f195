//! Reads ints, decimals and floats.

use rust_decimal::Decimal;

const DECIMAL_DIGITS: u32 = 28;
/// The longest number that may have marks between its thousands.
pub(super) const MAX_GROUPED: usize = 64;

/// Reads the usual int, of up to 16 digits, from `padded[..len]`. It does not branch on the sign or on each
/// digit, as those are as good as random. `None` leaves the text to [`int`].
#[inline(always)]
pub(crate) fn short_int(padded: &[u8], len: usize) -> Option<i64> {
    let window = padded.first_chunk::<17>()?;
    let negative = usize::from(window[0] == b'-');
    let digits = &window[negative..];
    let magnitude = match len.wrapping_sub(negative) {
        len @ 1..=8 => few_digits(digits, len)?,
        len @ 9..=16 => few_digits(digits, len - 8)? * 100_000_000 + few_digits(&digits[len - 8..], 8)?,
        _ => return None,
    };
    let sign = -(negative as i64);
    Some((magnitude as i64 ^ sign) - sign)
}

/// Reads one to eight digits at once, joining them into pairs, then fours, then all eight.
#[inline(always)]
fn few_digits(padded: &[u8], len: usize) -> Option<u64> {
    const ONES: u64 = u64::MAX / 0xFF;
    let digits = (u64::from_le_bytes(*padded.first_chunk()?) ^ (ONES * u64::from(b'0'))) << (8 * (8 - len));
    if (digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80) != 0 {
        return None;
    }
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
    Some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// Reads `-1.50`, `.5` or `1.5e3`. Digits that a decimal cannot hold are refused, never rounded away.
#[inline]
pub(super) fn decimal(text: &[u8], point: u8) -> Option<Decimal> {
    short_decimal(text, point).or_else(|| long_decimal(text, point))
}

#[inline(never)]
fn long_decimal(text: &[u8], point: u8) -> Option<Decimal> {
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

/// Reads up to 18 digits, with perhaps a `-` before them and a point among them.
#[inline(always)]
fn short_decimal(text: &[u8], point: u8) -> Option<Decimal> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if !(1..=18).contains(&digits.len()) || digits == [point] {
        return None;
    }
    let (mut mantissa, mut scale) = (0, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ ..=9 => mantissa = mantissa * 10 + i64::from(digit),
            _ if byte == point && scale.is_none() => scale = Some(digits.len() - 1 - at),
            _ => return None,
        }
    }
    let mut scale = scale.unwrap_or(0) as u32;
    while scale > 0 && mantissa % 10 == 0 {
        (mantissa, scale) = (mantissa / 10, scale - 1);
    }
    Some(Decimal::new(if digits.len() < text.len() { -mantissa } else { mantissa }, scale))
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
    fn short_ints_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let mut text: Vec<u8> = (0..random.usize(..18)).map(|_| random.u8(b'0'..=b'9')).collect();
            if let (Some(byte), true) = (text.get_mut(random.usize(..30)), random.bool()) {
                *byte = random.u8(..);
            }
            let digits = text.len() - usize::from(text.starts_with(b"-"));
            text.splice(..0, random.bool().then_some(b'-'));
            let expected = str::from_utf8(&text).ok().and_then(|text| text.parse().ok());
            let padded = [&text[..], &[random.u8(..); 20]].concat();
            let read = short_int(&padded, text.len());
            assert_eq!(read, expected.filter(|_| digits <= 16 && !text.starts_with(b"+")), "{text:?}");
        }
    }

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

    #[test]
    fn short_decimals_agree_with_long_ones() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let text: Vec<u8> =
                (0..random.usize(..21)).map(|_| random.choice(*b"-.000012345678999").unwrap()).collect();
            if let Some(short) = short_decimal(&text, b'.') {
                assert_eq!(
                    Some(short.serialize()),
                    long_decimal(&text, b'.').map(|it| it.serialize()),
                    "{text:?}"
                );
            }
        }
    }
}
