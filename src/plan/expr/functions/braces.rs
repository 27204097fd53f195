//! `format`, whose fields are in braces: `{[index][:[[fill]align][sign][0][width][,][.precision][code]]}`.

use super::printf::{Align, MAX_PRECISION, PRINTED, Spec, digits, take_while};
use super::text::{self, Room};
use crate::plan::expr::{Evaluated, Fault, quoted};
use crate::value::{Type, Value};

enum Piece<'f> {
    Plain(&'f [u8]),
    /// With the place of its argument.
    Field(usize, Spec<'f>),
}

struct Pieces<'f> {
    rest: &'f [u8],
    /// How many fields without an index have gone by.
    unnumbered: usize,
}

impl<'f> Iterator for Pieces<'f> {
    type Item = Result<Piece<'f>, String>;

    fn next(&mut self) -> Option<Self::Item> {
        let whole = self.rest;
        let piece = match whole {
            [] => return None,
            [b'{', b'{', rest @ ..] | [b'}', b'}', rest @ ..] => {
                self.rest = rest;
                Some(Piece::Plain(&whole[..1]))
            }
            [b'{', rest @ ..] => {
                self.rest = rest;
                self.field()
            }
            [b'}', ..] => None,
            _ => Some(Piece::Plain(take_while(&mut self.rest, |_, byte| !b"{}".contains(byte)))),
        };
        Some(piece.ok_or_else(|| format!("format knows no {}; a brace is written twice", quoted(whole))))
    }
}

impl<'f> Pieces<'f> {
    fn field(&mut self) -> Option<Piece<'f>> {
        let mut field = take_while(&mut self.rest, |_, byte| *byte != b'}');
        self.rest = self.rest.strip_prefix(b"}")?;
        let index = digits(&mut field).unwrap_or_else(|| {
            self.unnumbered += 1;
            self.unnumbered - 1
        });
        if !field.is_empty() {
            field = field.strip_prefix(b":")?;
        }
        let align_of = |byte: Option<&u8>| match byte? {
            b'<' => Some(Align::Left),
            b'>' => Some(Align::Right),
            b'^' => Some(Align::Centre),
            _ => None,
        };
        let first = text::substr(field, 1, 1);
        let (fill, align, taken) = match (align_of(field.get(first.len())), align_of(field.first())) {
            (Some(align), _) => (first, align, first.len() + 1),
            (None, Some(align)) => (&b" "[..], align, 1),
            (None, None) => (&b" "[..], Align::ByType, 0),
        };
        field = &field[taken..];
        let flags = take_while(&mut field, |_, byte| b"+- 0".contains(byte));
        let width = digits(&mut field).unwrap_or(0);
        let is_grouped = !take_while(&mut field, |at, byte| at == 0 && *byte == b',').is_empty();
        let has_point = !take_while(&mut field, |at, byte| at == 0 && *byte == b'.').is_empty();
        let precision = if has_point { Some(digits(&mut field)?) } else { None };
        let code = match field {
            [] => PRINTED,
            [code] if b"dxXobfeEgGs".contains(code) => *code,
            _ => return None,
        };
        let spec = Spec { flags, fill, align, width, is_grouped, has_signed_digits: true, precision, code };
        (precision <= Some(MAX_PRECISION)).then_some(Piece::Field(index, spec))
    }
}

const TOO_FEW: &str = "format's text needs more arguments";

/// Checks that `format` takes arguments of these types.
pub(crate) fn check(format: &[u8], kinds: &[Option<Type>]) -> Result<(), String> {
    Pieces { rest: format, unnumbered: 0 }.try_for_each(|piece| match piece? {
        Piece::Plain(_) => Ok(()),
        Piece::Field(index, spec) => kinds.get(index).ok_or(TOO_FEW)?.map_or(Ok(()), |kind| spec.check(kind)),
    })
}

pub(crate) fn format<'a>(values: &[Value<'a>], room: Room<'a>) -> Evaluated<'a> {
    let ([Value::Text(format), arguments @ ..], false) = (values, values.contains(&Value::Null)) else {
        return Ok(Value::Null);
    };
    let mut out = Vec::new();
    for piece in (Pieces { rest: format, unnumbered: 0 }) {
        match piece.map_err(Fault::new)? {
            Piece::Plain(text) => out.extend_from_slice(text),
            Piece::Field(index, spec) => {
                spec.put(*arguments.get(index).ok_or_else(|| Fault::new(TOO_FEW))?, &mut out, room)?;
            }
        }
    }
    room.copy(&out).map(Value::Text)
}
