//! Functions of lists. Items count from 1, or from the end if negative, and are compared by their keys.

use std::collections::HashSet;
use std::ops::Range;

use super::{Maker, key_of};
use crate::plan::expr::Evaluated;
use crate::plan::expr::functions::{cast, number, text};
use crate::value::key::{Order, Part, Parts};
use crate::value::{Shape, Value};

fn items<'a>(list: &Value<'a>) -> Option<Parts<'a>> {
    if let Value::Nested(list) = list { Some(list.parts()) } else { None }
}

fn present<'a>(list: &Value<'a>) -> Option<impl Iterator<Item = Part<'a>> + use<'a>> {
    Some(items(list)?.filter(|item| !item.is_null()))
}

pub(crate) fn of_values<'a>(values: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    let mut list = maker.draft();
    values.iter().try_for_each(|value| list.more().value(*value))?;
    list.finish()
}

/// Of a list or a map.
pub(crate) fn length(whole: Value) -> Value<'static> {
    let Value::Nested(nested) = whole else { return Value::Null };
    let parts = if let Shape::Map { .. } = nested.kind().shape() { 2 } else { 1 };
    Value::Int(nested.parts().count() as i64 / parts)
}

pub(crate) fn extract<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    let (list, index) = match *arguments {
        [Value::Nested(list), Value::Int(index)] => (list, index),
        [Value::Text(_), index] => return slice(&[arguments[0], index, index], maker),
        _ => return Ok(Value::Null),
    };
    let place = if index < 0 { list.parts().count() as i64 + index } else { index - 1 };
    let item = usize::try_from(place).ok().and_then(|place| list.parts().nth(place));
    Ok(item.map_or(Value::Null, |item| item.value(maker.room.arena)))
}

/// Of a list's items, or of a text's characters.
pub(crate) fn slice<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    match *arguments {
        [Value::Nested(list), Value::Int(first), Value::Int(last)] => {
            let places = places(list.parts().count(), first, last);
            maker.list_of(list.parts().take(places.end).skip(places.start))
        }
        [Value::Text(whole), Value::Int(first), Value::Int(last)] => {
            let places = places(text::length(whole), first, last);
            Ok(Value::Text(text::substr(whole, places.start as i64 + 1, places.len() as i64)))
        }
        _ => Ok(Value::Null),
    }
}

/// Those from `first` to `last` among `len`, from 0.
fn places(len: usize, first: i64, last: i64) -> Range<usize> {
    let len = len as i64;
    let [first, last] = [first, last].map(|index| if index < 0 { len + index + 1 } else { index });
    (first.clamp(1, len + 1) - 1) as usize..last.clamp(0, len) as usize
}

/// Whether a search of a list or a map for a value gives NULL. Nothing is in an empty one, not even NULL.
pub(super) fn is_unknown(arguments: &[Value]) -> bool {
    items(&arguments[0]).is_none_or(|mut items| arguments[1] == Value::Null && items.next().is_some())
}

pub(crate) fn contains<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    if is_unknown(arguments) {
        return Ok(Value::Null);
    }
    Ok(Value::Bool(position(arguments, maker)? != Value::Null))
}

/// It finds NULL too.
pub(crate) fn position<'a>(arguments: &[Value<'a>], _: Maker<'a>) -> Evaluated<'a> {
    let wanted = key_of(arguments[1]);
    let place = items(&arguments[0]).and_then(|mut items| items.position(|item| item.key == wanted));
    Ok(place.map_or(Value::Null, |place| Value::Int(place as i64 + 1)))
}

/// Whether the first list has `all` items of the second, or any.
pub(crate) fn has<'a>(arguments: &[Value<'a>], all: bool) -> Evaluated<'a> {
    let (Some(own), Some(mut wanted)) = (present(&arguments[0]), present(&arguments[1])) else {
        return Ok(Value::Null);
    };
    let own: HashSet<_> = own.map(|item| item.key).collect();
    let is_own = |item: Part| own.contains(item.key);
    Ok(Value::Bool(if all { wanted.all(is_own) } else { wanted.any(is_own) }))
}

/// The item that comes first in this order.
pub(crate) fn first<'a>(list: &Value<'a>, order: Order, maker: Maker<'a>) -> Evaluated<'a> {
    let first = present(list).and_then(|items| match order {
        Order::Ascending => items.min_by_key(|item| item.key),
        Order::Descending => items.max_by_key(|item| item.key),
    });
    Ok(first.map_or(Value::Null, |item| item.value(maker.room.arena)))
}

pub(crate) fn sum<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    present(&arguments[0]).into_iter().flatten().try_fold(Value::Null, |sum, item| {
        Ok(match (sum, item.value(maker.room.arena)) {
            (Value::Int(sum), Value::Int(item)) => Value::Int(number::int(sum.checked_add(item))?),
            (Value::Decimal(sum), Value::Decimal(item)) => Value::Decimal(number::add(sum, item)?),
            (Value::Float(sum), Value::Float(item)) => Value::Float(sum + item),
            (_, first) => first,
        })
    })
}

pub(crate) fn sort<'a>(list: &Value<'a>, order: Order, nulls_first: bool, maker: Maker<'a>) -> Evaluated<'a> {
    let Some(items) = items(list) else { return Ok(Value::Null) };
    let mut items = Vec::from_iter(items);
    items.sort_unstable_by_key(|item| item.key);
    let count = items.partition_point(|item| !item.is_null());
    if order == Order::Descending {
        items[..count].reverse();
    }
    items.rotate_left(if nulls_first { count } else { 0 });
    maker.list_of(items)
}

pub(crate) fn reverse<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    let Some(items) = items(&arguments[0]) else { return Ok(Value::Null) };
    maker.list_of(Vec::from_iter(items).into_iter().rev())
}

/// In the order of their first appearance, and without NULL.
pub(crate) fn distinct<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    let Some(items) = present(&arguments[0]) else { return Ok(Value::Null) };
    let (mut seen, mut items) = (HashSet::new(), Vec::from_iter(items));
    items.retain(|item| seen.insert(item.key));
    maker.list_of(items)
}

/// A NULL list counts as an empty one.
pub(crate) fn concat<'a>(lists: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    maker.list_of(lists.iter().filter_map(items).flatten())
}

/// `||`, for which it does not.
pub(crate) fn concat_strictly<'a>(lists: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    if lists.contains(&Value::Null) { Ok(Value::Null) } else { concat(lists, maker) }
}

/// The `list` with one more item, at its front or its back.
pub(crate) fn extended<'a>([list, item]: [Value<'a>; 2], at_front: bool, maker: Maker<'a>) -> Evaluated<'a> {
    let one = of_values(&[item], maker)?;
    concat(&if at_front { [one, list] } else { [list, one] }, maker)
}

pub(crate) fn flatten<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    let Some(lists) = items(&arguments[0]) else { return Ok(Value::Null) };
    maker.list_of(lists.filter_map(|list| items(&list.value(maker.room.arena))).flatten())
}

/// A struct of each item and its number.
pub(crate) fn enumerate<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    let Some(items) = items(&arguments[0]) else { return Ok(Value::Null) };
    let mut list = maker.draft();
    for (item, number) in items.zip(1..) {
        list.more().more().part(item)?;
        list.value(Value::Int(number))?;
    }
    list.finish()
}

/// NULLs are left out, and a list of nothing else gives NULL. As in DuckDB, a NULL separator is a comma.
pub(crate) fn join<'a>(arguments: &[Value<'a>], maker: Maker<'a>) -> Evaluated<'a> {
    let [Value::Nested(list), separator] = *arguments else { return Ok(Value::Null) };
    let separator = if let Value::Text(separator) = separator { separator } else { b"," };
    let values = list.parts().filter(|item| !item.is_null()).map(|item| item.value(maker.room.arena));
    let texts = Vec::from_iter(values.map(|value| cast::printed(value, maker.room.arena)));
    if texts.is_empty() && list.parts().next().is_some() {
        return Ok(Value::Null);
    }
    let joined = maker.room.build(|put| {
        for (place, text) in texts.iter().enumerate() {
            put(if place == 0 { b"" } else { separator });
            put(text);
        }
    });
    joined.map(Value::Text)
}
