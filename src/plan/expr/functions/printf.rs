//! C's `printf`, with `%d %x %X %o %b %f %e %E %g %G %s`, the flags `-+0 ,`, a width and a precision.

use super::cast;
use super::text::{self, Room};
use crate::plan::expr::{Evaluated, Fault, quoted};
use crate::value::{Type, Value, float};

const MAX_PRECISION: usize = 1000;

struct Spec<'f> {
    flags: &'f [u8],
    width: usize,
    precision: Option<usize>,
    code: u8,
}

enum FormatItem<'f> {
    Plain(&'f [u8]),
    Spec(Spec<'f>),
}

fn next_piece<'f>(format: &mut &'f [u8]) -> Result<FormatItem<'f>, String> {
    let whole = *format;
    let mut run = |wanted: &dyn Fn(usize, &u8) -> bool| {
        let len = format.iter().enumerate().take_while(|(at, byte)| wanted(*at, byte)).count();
        format.split_off(..len).expect("it was just measured")
    };
    match whole {
        [b'%', b'%', ..] => return Ok(FormatItem::Plain(&run(&|at, _| at < 2)[1..])),
        [b'%', ..] => run(&|at, _| at == 0),
        _ => return Ok(FormatItem::Plain(run(&|_, byte| *byte != b'%'))),
    };
    let number = |digits: &[u8]| {
        let push =
            |number: usize, digit: &u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
        digits.iter().fold(0, push)
    };
    let flags = run(&|_, byte| b"-+0 ,".contains(byte));
    let width = number(run(&|_, byte| byte.is_ascii_digit()));
    let has_point = !run(&|at, byte| at == 0 && *byte == b'.').is_empty();
    let precision = has_point.then(|| number(run(&|_, byte| byte.is_ascii_digit())));
    run(&|_, byte| *byte == b'l');
    match run(&|at, byte| at == 0 && b"dixXobfeEgGs".contains(byte)) {
        &[code] if code == b's' || precision <= Some(MAX_PRECISION) => {
            Ok(FormatItem::Spec(Spec { flags, width, precision, code }))
        }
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
                room.check(out.len().saturating_add(spec.width))?;
                spec.put(*values.next().ok_or_else(|| Fault::new(TOO_FEW))?, &mut out, room)?;
            }
        }
    }
    room.copy(&out).map(Value::Text)
}

impl Spec<'_> {
    fn check(&self, kind: Type) -> Result<(), String> {
        match (self.code, kind) {
            (b's', _) | (_, Type::Int) => Ok(()),
            (b'f' | b'e' | b'E' | b'g' | b'G', Type::Decimal | Type::Float) => Ok(()),
            (code, _) => Err(format!("printf's %{} cannot print {kind}; %s prints any value", code as char)),
        }
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn put<'a>(&self, value: Value<'a>, out: &mut Vec<u8>, room: Room<'a>) -> Result<(), Fault> {
        value.kind().map_or(Ok(()), |kind| self.check(kind)).map_err(Fault::new)?;
        let digits;
        let (sign, body) = match self.number(value) {
            Some((is_negative, magnitude)) => {
                digits = if self.has(b',') { grouped(&magnitude) } else { magnitude };
                let plus = ["+", " "].into_iter().find(|sign| self.has(sign.as_bytes()[0])).unwrap_or("");
                (if is_negative { "-" } else { plus }, digits.as_bytes())
            }
            None => {
                let count = self.precision.map_or(i64::MAX, |count| count.try_into().unwrap_or(i64::MAX));
                ("", text::substr(cast::printed(value, room.arena), 1, count))
            }
        };
        let missing = self.width.saturating_sub(sign.len() + text::length(body));
        let (before, zeros, after) = match (self.has(b'-'), self.has(b'0') && self.code != b's') {
            (true, _) => (0, 0, missing),
            (false, true) => (0, missing, 0),
            (false, false) => (missing, 0, 0),
        };
        let run = std::iter::repeat_n;
        out.extend(run(b' ', before).chain(sign.bytes()).chain(run(b'0', zeros)));
        out.extend(body.iter().copied().chain(run(b' ', after)));
        Ok(())
    }

    /// Whether it is negative, and its digits. `None` for `%s`.
    fn number(&self, value: Value) -> Option<(bool, String)> {
        let least = self.precision.unwrap_or(0);
        let float = match (self.code, value) {
            (b's', _) => return None,
            (b'd' | b'i', Value::Int(int)) => {
                return Some((int < 0, format!("{:0least$}", int.unsigned_abs())));
            }
            (b'x', Value::Int(int)) => return Some((false, format!("{int:0least$x}"))),
            (b'X', Value::Int(int)) => return Some((false, format!("{int:0least$X}"))),
            (b'o', Value::Int(int)) => return Some((false, format!("{int:0least$o}"))),
            (b'b', Value::Int(int)) => return Some((false, format!("{int:0least$b}"))),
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
