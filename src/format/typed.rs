//! Reads ints, decimals and dates from text, exactly or not at all.

use jiff::civil::Date;
use jiff::fmt::strtime;
use rust_decimal::Decimal;

use super::space;
use crate::value::{Type, Value};

const DECIMAL_DIGITS: u32 = 28;

/// How an input writes decimals and dates.
#[derive(Clone, Debug)]
pub(super) struct Notation {
    pub decimal_comma: bool,
    pub date_format: Option<String>,
}

impl Notation {
    /// The value of a field that is not text, or `None` if `text` spells none.
    #[inline(never)]
    pub fn value(&self, text: &[u8], kind: Type) -> Option<Value<'static>> {
        let (start, end) = space::trim(text, 0, text.len());
        match (&text[start..end], kind, &self.date_format) {
            ([], ..) => Some(Value::Null),
            (text, Type::Int, _) => str::from_utf8(text).ok()?.parse().ok().map(Value::Int),
            (text, Type::Decimal, _) => decimal(text, self.point()).map(Value::Decimal),
            (text, Type::Date, None) => year_first_date(text).map(Value::Date),
            (text, Type::Date, Some(format)) => formatted_date(text, format).map(Value::Date),
            _ => None,
        }
    }

    pub fn point(&self) -> u8 {
        if self.decimal_comma { b',' } else { b'.' }
    }
}

/// Reads `text` as a field of this type is read by default.
pub(crate) fn plain_value(text: &[u8], kind: Type) -> Option<Value<'static>> {
    Notation { decimal_comma: false, date_format: None }.value(text, kind)
}

/// Reads the usual int, of up to 16 digits, from `padded[..len]`. It does not branch on the sign or on each
/// digit, as those are as good as random. `None` leaves the text to [`Notation::value`].
#[inline(always)]
pub(super) fn short_int(padded: &[u8], len: usize) -> Option<i64> {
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
pub(super) fn decimal(text: &[u8], point: u8) -> Option<Decimal> {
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

/// Reads `20150102`, or `2015-1-2` with `-`, `/` or `.`.
pub(super) fn year_first_date(text: &[u8]) -> Option<Date> {
    let (year, rest) = text.split_at_checked(4)?;
    let (month, day) = match rest {
        [mark @ (b'-' | b'/' | b'.'), rest @ ..] => {
            let at = rest.iter().position(|byte| byte == mark)?;
            (&rest[..at], &rest[at + 1..])
        }
        [_, _, _, _] => rest.split_at(2),
        _ => return None,
    };
    let number = |digits: &[u8], most: usize| {
        let is_number = (1..=most).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
        is_number.then(|| digits.iter().fold(0, |number, digit| number * 10 + i16::from(digit - b'0')))
    };
    Date::new(number(year, 4)?, number(month, 2)? as i8, number(day, 2)? as i8).ok()
}

fn formatted_date(text: &[u8], format: &str) -> Option<Date> {
    // `%Y` would take the `15` of `01.02.15` for a year of the first century.
    strtime::parse(format, text).ok()?.to_date().ok().filter(|date| date.year() >= 100)
}

/// Checks that a pattern can read back a date that it wrote.
pub(super) fn check_date_format(format: &str) -> Result<(), String> {
    let moment =
        jiff::ZonedDateTime::new(jiff::Timestamp::constant(1_448_280_000, 0), jiff::tz::TimeZone::UTC);
    let text =
        strtime::format(format, &moment).map_err(|error| format!("not a strftime pattern: {error}"))?;
    if formatted_date(text.as_bytes(), format) == Some(moment.date()) {
        return Ok(());
    }
    Err("the pattern must give the year, month and day with strftime codes, as in \"%d.%m.%Y\"".into())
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
    fn dates_without_a_pattern_start_with_the_year() {
        for text in ["2016-02-09", "2016/2/9", "2016.02.9", "20160209"] {
            assert_eq!(year_first_date(text.as_bytes()), Some(Date::constant(2016, 2, 9)), "{text}");
        }
        for text in ["09/02/2016", "16-02-09", "2016-02/09", "2015-02-29", "201629", "2016-02-09 10:00"] {
            assert_eq!(year_first_date(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn a_pattern_must_fix_the_whole_date() {
        for format in ["%d.%m.%Y", "%m/%d/%y", "%d/%b/%Y:%H:%M:%S %z", "%Y年%m月%d日"] {
            assert_eq!(check_date_format(format), Ok(()));
        }
        for format in ["dd.MM.yyyy", "%Y-%m", "%Y-%M-%d", "%"] {
            assert!(check_date_format(format).is_err(), "{format}");
        }
        assert_eq!(formatted_date(b"01.02.15", "%d.%m.%Y"), None);
    }
}
