//! Functions of maps, whose entries keep the order in which they were given.

use super::list::is_unknown;
use super::{Maker, key_of};
use crate::plan::expr::functions::cast::nested::check_keys;
use crate::plan::expr::{Evaluated, Fault};
use crate::value::key::Part;
use crate::value::{Nested, Value};

fn entries(map: Nested<'_>) -> impl Iterator<Item = (Part<'_>, Part<'_>)> {
    let mut parts = map.parts();
    std::iter::from_fn(move || parts.next().zip(parts.next()))
}

pub(crate) fn of_lists<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    let [Value::Nested(keys), Value::Nested(values)] = *arguments else { return Ok(Value::Null) };
    if keys.parts().count() != values.parts().count() {
        return Err(Fault::new("a map needs as many values as keys"));
    }
    check_keys(keys.parts())?;
    let mut map = maker.draft();
    for (key, value) in keys.parts().zip(values.parts()) {
        map.more().part(key)?;
        map.part(value)?;
    }
    map.finish()
}

/// The keys, from place 0, or the values, from place 1.
pub(crate) fn halves<'a>(map: Value<'a>, place: usize, maker: Maker<'a>) -> Evaluated<'a> {
    let Value::Nested(map) = map else { return Ok(Value::Null) };
    maker.list_of(map.parts().skip(place).step_by(2))
}

/// A struct of each key and its value.
pub(crate) fn as_list<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    let [Value::Nested(map)] = *arguments else { return Ok(Value::Null) };
    let mut list = maker.draft();
    for (key, value) in entries(map) {
        list.more().more().part(key)?;
        list.part(value)?;
    }
    list.finish()
}

fn find<'a>(map: Nested<'a>, wanted: Value) -> Option<Part<'a>> {
    let wanted = key_of(wanted);
    entries(map).find(|(key, _)| key.key == wanted).map(|(_, value)| value)
}

pub(crate) fn extract<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    let [Value::Nested(map), key] = *arguments else { return Ok(Value::Null) };
    Ok(find(map, key).map_or(Value::Null, |value| value.value(maker.room.arena)))
}

pub(crate) fn contains<'a>(arguments: &[Value<'a>], _: Maker<'a>) -> Evaluated<'a> {
    Ok(match *arguments {
        [Value::Nested(map), key] if !is_unknown(arguments) => Value::Bool(find(map, key).is_some()),
        _ => Value::Null,
    })
}
