//! C's `printf`, with `%d %x %X %o %b %f %e %E %g %G %s`, the flags `-+0 ,`, a width and a precision.

use super::cast;
use super::text::{self, Room};
use crate::plan::expr::{Evaluated, Fault, quoted};
use crate::value::{Type, Value, float};

pub(super) const MAX_PRECISION: usize = 1000;
/// The code of a value that is to be as outputs print it.
pub(super) const PRINTED: u8 = b'v';

/// How one value is laid out, here and in `format`.
pub(super) struct Spec<'f> {
    pub flags: &'f [u8],
    pub fill: &'f [u8],
    pub align: Align,
    pub width: usize,
    pub is_grouped: bool,
    /// Whether -255 in hexadecimal is `-ff`, rather than its two's complement.
    pub has_signed_digits: bool,
    pub precision: Option<usize>,
    pub code: u8,
}

#[derive(Clone, Copy)]
pub(super) enum Align {
    Left,
    Right,
    Centre,
    /// Numbers to the right, and the rest to the left.
    ByType,
}

enum FormatItem<'f> {
    Plain(&'f [u8]),
    Spec(Spec<'f>),
}

/// Takes the bytes at the start that are `wanted`, each at its place.
pub(super) fn take_while<'f>(format: &mut &'f [u8], wanted: impl Fn(usize, &u8) -> bool) -> &'f [u8] {
    let len = format.iter().enumerate().take_while(|(at, byte)| wanted(*at, byte)).count();
    format.split_off(..len).expect("it was just measured")
}

/// Takes the number at the start, if there is one.
pub(super) fn digits(format: &mut &[u8]) -> Option<usize> {
    let digits = take_while(format, |_, byte| byte.is_ascii_digit());
    let push = |number: usize, digit: &u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
    (!digits.is_empty()).then(|| digits.iter().fold(0, push))
}

fn next_piece<'f>(format: &mut &'f [u8]) -> Result<FormatItem<'f>, String> {
    let whole = *format;
    match whole {
        [b'%', b'%', ..] => return Ok(FormatItem::Plain(&take_while(format, |at, _| at < 2)[1..])),
        [b'%', rest @ ..] => *format = rest,
        _ => return Ok(FormatItem::Plain(take_while(format, |_, byte| *byte != b'%'))),
    }
    let flags = take_while(format, |_, byte| b"-+0 ,".contains(byte));
    let width = digits(format).unwrap_or(0);
    let has_point = !take_while(format, |at, byte| at == 0 && *byte == b'.').is_empty();
    let precision = has_point.then(|| digits(format).unwrap_or(0));
    take_while(format, |_, byte| *byte == b'l');
    match take_while(format, |at, byte| at == 0 && b"dixXobfeEgGs".contains(byte)) {
        &[code] if code == b's' || precision <= Some(MAX_PRECISION) => Ok(FormatItem::Spec(Spec {
            flags,
            fill: b" ",
            align: if flags.contains(&b'-') { Align::Left } else { Align::Right },
            width,
            is_grouped: flags.contains(&b','),
            has_signed_digits: false,
            precision,
            code,
        })),
        _ => Err(format!("printf knows no {}; a percent sign is %%", quoted(whole))),
    }
}

/// Checks that `format` takes arguments of these types.
pub(crate) fn check(mut format: &[u8], kinds: &[Option<Type>]) -> Result<(), String> {
    let mut kinds = kinds.iter();
    while !format.is_empty() {
        if let FormatItem::Spec(spec) = next_piece(&mut format)? {
            kinds.next().ok_or(TOO_FEW)?.map_or(Ok(()), |kind| spec.check(kind))?;
        }
    }
    Ok(())
}

const TOO_FEW: &str = "printf's format needs more arguments";

pub(crate) fn printf<'a>(values: &[Value<'a>], room: Room<'a>) -> Evaluated<'a> {
    let (&[Value::Text(mut format), ..], false) = (values, values.contains(&Value::Null)) else {
        return Ok(Value::Null);
    };
    let (mut out, mut values) = (Vec::new(), values[1..].iter());
    while !format.is_empty() {
        match next_piece(&mut format).map_err(Fault::new)? {
            FormatItem::Plain(text) => out.extend_from_slice(text),
            FormatItem::Spec(spec) => {
                spec.put(*values.next().ok_or_else(|| Fault::new(TOO_FEW))?, &mut out, room)?;
            }
        }
    }
    room.copy(&out).map(Value::Text)
}

impl Spec<'_> {
    pub fn check(&self, kind: Type) -> Result<(), String> {
        match (self.code, kind) {
            (b's' | PRINTED, _) | (_, Type::Int) => Ok(()),
            (b'f' | b'e' | b'E' | b'g' | b'G', Type::Decimal | Type::Float) => Ok(()),
            (code, _) => {
                Err(format!("the code `{}` cannot print {kind}; `s` prints any value", code as char))
            }
        }
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    pub fn put<'a>(&self, value: Value<'a>, out: &mut Vec<u8>, room: Room<'a>) -> Result<(), Fault> {
        value.kind().map_or(Ok(()), |kind| self.check(kind)).map_err(Fault::new)?;
        room.check(out.len().saturating_add(self.width))?;
        let number = self.number(value, room);
        let is_number = number.is_some();
        let digits;
        let (sign, body) = match number {
            Some((is_negative, magnitude)) => {
                digits = if self.is_grouped { grouped(&magnitude) } else { magnitude };
                let plus = ["+", " "].into_iter().find(|sign| self.has(sign.as_bytes()[0])).unwrap_or("");
                (if is_negative { "-" } else { plus }, digits.as_bytes())
            }
            None => {
                let count = self.precision.map_or(i64::MAX, |count| count.try_into().unwrap_or(i64::MAX));
                ("", text::substr(cast::printed(value, room.arena), 1, count))
            }
        };
        let missing = self.width.saturating_sub(sign.len() + text::length(body));
        // DuckDB pads `nan` and `inf` as it does text.
        let is_word = matches!(value, Value::Float(float) if !float.is_finite());
        let (before, zeros, after) = match (self.align, is_number && !is_word) {
            (Align::Left, _) | (Align::ByType, false) => (0, 0, missing),
            (Align::Centre, _) => (missing / 2, 0, missing.div_ceil(2)),
            (_, true) if self.has(b'0') => (0, missing, 0),
            _ => (missing, 0, 0),
        };
        let filling = |count| std::iter::repeat_n(self.fill, count).flatten();
        out.extend(filling(before).chain(sign.as_bytes()).chain(std::iter::repeat_n(&b'0', zeros)));
        out.extend(body.iter().chain(filling(after)));
        Ok(())
    }

    /// Whether it is negative, and its digits. `None` if it is laid out as text.
    fn number<'a>(&self, value: Value<'a>, room: Room<'a>) -> Option<(bool, String)> {
        let least = self.precision.unwrap_or(0);
        let float = match (self.code, value) {
            (b's', _) => return None,
            (PRINTED, Value::Int(_) | Value::Decimal(_) | Value::Float(_)) if self.precision.is_none() => {
                let printed = String::from_utf8_lossy(cast::printed(value, room.arena));
                return Some((printed.starts_with('-'), printed.trim_start_matches('-').into()));
            }
            (b'd' | b'i', Value::Int(int)) => {
                return Some((int < 0, format!("{:0least$}", int.unsigned_abs())));
            }
            (b'x' | b'X' | b'o' | b'b', Value::Int(int)) => {
                let bits = if self.has_signed_digits { int.unsigned_abs() } else { int.cast_unsigned() };
                let digits = match self.code {
                    b'x' => format!("{bits:0least$x}"),
                    b'X' => format!("{bits:0least$X}"),
                    b'o' => format!("{bits:0least$o}"),
                    _ => format!("{bits:0least$b}"),
                };
                return Some((self.has_signed_digits && int < 0, digits));
            }
            (_, Value::Int(int)) => int as f64,
            (_, Value::Decimal(decimal)) => float::of_decimal(decimal),
            (_, Value::Float(float)) => float,
            _ => return None,
        };
        let (magnitude, places) = (float.abs(), self.precision.unwrap_or(6));
        let digits = match self.code.to_ascii_lowercase() {
            _ if !float.is_finite() => magnitude.to_string().to_lowercase(),
            b'f' => format!("{magnitude:.places$}"),
            b'e' => with_exponent(scientific(magnitude, places)),
            _ => general(magnitude, places.max(1)),
        };
        Some((float < 0.0, if self.code.is_ascii_uppercase() { digits.to_uppercase() } else { digits }))
    }
}

fn scientific(float: f64, places: usize) -> (String, i64) {
    let text = format!("{float:.places$e}");
    let (digits, exponent) = text.split_once('e').expect("the float is finite");
    (digits.into(), exponent.parse().expect("an exponent is an int"))
}

fn with_exponent((digits, exponent): (String, i64)) -> String {
    format!("{digits}e{exponent:+03}")
}

/// `%g`: so many significant digits without the zeros at their end, and an exponent where they would not reach.
fn general(float: f64, significant: usize) -> String {
    let trimmed = |digits: String| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').into(),
        false => digits,
    };
    match scientific(float, significant - 1) {
        (_, exponent) if (-4..significant as i64).contains(&exponent) => {
            trimmed(format!("{float:.0$}", (significant as i64 - 1 - exponent) as usize))
        }
        (digits, exponent) => with_exponent((trimmed(digits), exponent)),
    }
}

/// With commas between the thousands.
fn grouped(digits: &str) -> String {
    let whole = digits.bytes().take_while(u8::is_ascii_digit).count();
    let commas = |(at, digit)| {
        (at > 0 && at < whole && (whole - at) % 3 == 0).then_some(',').into_iter().chain([digit])
    };
    digits.char_indices().flat_map(commas).collect()
}
