//! The two spellings of a nested value: JSON, which outputs have, and DuckDB's, which a cast to text gives.

use bumpalo::Bump;

use super::{Nested, Shape};
use crate::value::{Value, json};

impl Nested<'_> {
    /// A map is an object, whose keys are strings whatever their type.
    pub fn print_json(self, out: &mut Vec<u8>) {
        let (shape, arena) = (self.kind().shape(), Bump::new());
        let brackets = if let Shape::List(_) = shape { b"[]" } else { b"{}" };
        out.push(brackets[0]);
        for (place, part) in self.parts().enumerate() {
            let value = part.value(&arena);
            let is_of_key = matches!(shape, Shape::Map { .. }) && place % 2 == 1;
            out.extend((place > 0).then_some(if is_of_key { b':' } else { b',' }));
            match shape {
                Shape::Map { .. } if !is_of_key => json::put_string(out, value),
                Shape::Struct(members) => {
                    json::put_text(out, members[place].name.as_bytes());
                    out.push(b':');
                    json::put(out, value);
                }
                _ => json::put(out, value),
            }
        }
        out.push(brackets[1]);
    }

    /// `[a, 'b, c']`, `{'id': 1}` or `{a=1}`.
    pub fn print_sql(self, out: &mut Vec<u8>) {
        let (shape, arena) = (self.kind().shape(), Bump::new());
        let brackets = if let Shape::List(_) = shape { b"[]" } else { b"{}" };
        out.push(brackets[0]);
        for (place, part) in self.parts().enumerate() {
            match shape {
                Shape::Map { .. } if place % 2 == 1 => out.push(b'='),
                _ if place > 0 => out.extend_from_slice(b", "),
                _ => {}
            }
            if let Shape::Struct(members) = shape {
                put_quoted(out, members[place].name.as_bytes());
                out.extend_from_slice(b": ");
            }
            match part.value(&arena) {
                Value::Null => out.extend_from_slice(b"NULL"),
                Value::Nested(inner) => inner.print_sql(out),
                value => {
                    let start = out.len();
                    value.print(out);
                    if needs_quotes(&out[start..]) {
                        let text = out.split_off(start);
                        put_quoted(out, &text);
                    }
                }
            }
        }
        out.push(brackets[1]);
    }
}

fn needs_quotes(text: &[u8]) -> bool {
    text.is_empty()
        || text.trim_ascii().len() < text.len()
        || text.eq_ignore_ascii_case(b"null")
        || text.iter().any(|byte| b"\"'(),:=[]{}\\".contains(byte))
}

fn put_quoted(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'\'');
    for &byte in text {
        out.extend(matches!(byte, b'\'' | b'\\').then_some(b'\\'));
        out.push(byte);
    }
    out.push(b'\'');
}
