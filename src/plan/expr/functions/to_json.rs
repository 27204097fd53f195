//! Makes JSON text of values.

use super::text::Room;
use crate::plan::expr::{Evaluated, Fault};
use crate::value::{Value, json};

pub(crate) fn to_json<'a>(values: &[Value<'a>], room: Room<'a>) -> Evaluated<'a> {
    if values[0] == Value::Null {
        return Ok(Value::Null);
    }
    room.copy(&spelt(values[0])).map(Value::Text)
}

/// The values are JSON already.
pub(crate) fn array<'a>(values: &[Value<'a>], room: Room<'a>) -> Evaluated<'a> {
    let array = room.build(|put| {
        put(b"[");
        values.iter().flat_map(|value| [b",", or_null(*value)]).skip(1).for_each(&mut *put);
        put(b"]");
    });
    array.map(Value::Text)
}

/// Each name is followed by its value, which is JSON already.
pub(crate) fn object<'a>(values: &[Value<'a>], room: Room<'a>) -> Evaluated<'a> {
    let name = |member: &[Value]| match member[0] {
        Value::Null => Err(Fault::new("a member's name cannot be NULL")),
        name => Ok(spelt(name)),
    };
    let names: Vec<_> = values.chunks(2).map(name).collect::<Result<_, _>>()?;
    let object = room.build(|put| {
        let members = names.iter().zip(values.chunks(2));
        put(b"{");
        members
            .flat_map(|(name, member)| [b",", &name[..], b":", or_null(member[1])])
            .skip(1)
            .for_each(&mut *put);
        put(b"}");
    });
    object.map(Value::Text)
}

fn or_null(json: Value<'_>) -> &[u8] {
    if let Value::Text(json) = json { json } else { b"null" }
}

fn spelt(value: Value) -> Vec<u8> {
    let mut text = Vec::new();
    json::put(&mut text, value);
    text
}
