//! Turns DuckDB's spelling of a nested value, such as `[a, 'b c']`, `{'id': 1}` or `{a=1}`, into JSON.

use crate::value::{Shape, Type, json};

/// Every scalar becomes a string, which its type then reads.
pub(super) fn to_json(mut text: &[u8], kind: Type) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    value(&mut text, Some(kind), &mut out)?;
    text.trim_ascii().is_empty().then_some(out)
}

/// A member that the struct lacks has no `kind`.
fn value(text: &mut &[u8], kind: Option<Type>, out: &mut Vec<u8>) -> Option<()> {
    let shape = kind.and_then(Type::shape);
    let brackets = if let Some(Shape::List(_)) = shape { b"[]" } else { b"{}" };
    let Some(shape) = shape.filter(|_| take(text, &brackets[..1])) else {
        match scalar(text, b",]}")? {
            Some(scalar) => json::put_text(out, &scalar),
            None => out.extend_from_slice(b"null"),
        }
        return Some(());
    };
    out.push(brackets[0]);
    let mut is_first = true;
    while !take(text, &brackets[1..]) {
        if !std::mem::take(&mut is_first) {
            take(text, b",").then(|| out.push(b','))?;
        }
        let part = match shape {
            Shape::List(item) => Some(*item),
            _ => {
                let key = scalar(text, b":=")?.filter(|_| take(text, b":="))?;
                json::put_text(out, &key);
                out.push(b':');
                match shape {
                    Shape::Struct(members) => members
                        .iter()
                        .find(|it| it.name.as_bytes().eq_ignore_ascii_case(&key))
                        .map(|it| it.kind),
                    _ => shape.parts().last(),
                }
            }
        };
        value(text, part, out)?;
    }
    out.push(brackets[1]);
    Some(())
}

/// Takes one of `marks`, if that comes next.
fn take(text: &mut &[u8], marks: &[u8]) -> bool {
    *text = text.trim_ascii_start();
    text.first().is_some_and(|next| marks.contains(next)) && text.split_off_first().is_some()
}

/// Takes a text in quotes, or else all up to the first of `ends` that no bracket holds. A bare `NULL` is none.
fn scalar(text: &mut &[u8], ends: &[u8]) -> Option<Option<Vec<u8>>> {
    *text = text.trim_ascii_start();
    if let [quote @ (b'\'' | b'"'), ref rest @ ..] = **text {
        let mut unquoted = Vec::new();
        *text = rest;
        loop {
            match *text.split_off_first()? {
                b'\\' => unquoted.push(*text.split_off_first()?),
                byte if byte == quote => return Some(Some(unquoted)),
                byte => unquoted.push(byte),
            }
        }
    }
    let mut depth = 0usize;
    let len = text.iter().position(|byte| {
        let is_end = depth == 0 && ends.contains(byte);
        depth = (depth + usize::from(b"[{(".contains(byte))).saturating_sub(b"]})".contains(byte).into());
        is_end
    });
    let bare = text.split_off(..len.unwrap_or(text.len()))?.trim_ascii();
    Some((!bare.eq_ignore_ascii_case(b"null")).then(|| bare.to_vec()))
}
