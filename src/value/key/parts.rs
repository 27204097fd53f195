//! Walks the key of a list, a struct or a map.

use bumpalo::Bump;

use crate::value::key::{self, Order};
use crate::value::nested::END;
use crate::value::{Nested, NestedType, Shape, Type, Value};

impl<'a> Nested<'a> {
    /// A list's items, a struct's members, or a map's keys and values by turns.
    #[inline]
    pub fn parts(self) -> Parts<'a> {
        Parts { shape: self.kind().shape(), rest: self.key(), place: 0 }
    }

    /// One of a struct's members.
    #[inline]
    pub fn part(self, place: usize) -> Part<'a> {
        self.parts().nth(place).expect("its type has that member")
    }
}

/// A value within another, not yet decoded.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub kind: Type,
    pub key: &'a [u8],
}

impl<'a> Part<'a> {
    #[inline]
    pub fn is_null(self) -> bool {
        self.key[0] == key::NULL
    }

    #[inline]
    pub fn value(self, arena: &'a Bump) -> Value<'a> {
        match self.kind {
            Type::Nested(kind) if !self.is_null() => Value::Nested(Nested::new(kind, self.key)),
            kind => key::take(&mut { self.key }, kind, Order::Ascending, arena),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Parts<'a> {
    shape: &'static Shape,
    rest: &'a [u8],
    place: usize,
}

impl<'a> Parts<'a> {
    /// The type of the next part, and its bytes. Those of a descending key stay flipped.
    #[inline(always)]
    fn advance(&mut self, order: Order) -> Option<Part<'a>> {
        let (kind, is_marked) = match *self.shape {
            Shape::List(item) => (item, true),
            Shape::Map { key, .. } if self.place.is_multiple_of(2) => (key, true),
            Shape::Map { value, .. } => (value, false),
            Shape::Struct(ref members) => (members.get(self.place)?.kind, self.place == 0),
            Shape::Null => return None,
        };
        if is_marked && self.rest.split_off_first()? ^ order.mask() == END {
            self.shape = &Shape::Null;
            return None;
        }
        let is_null = self.rest[0] ^ order.mask() == key::NULL;
        let key;
        (key, self.rest) = self.rest.split_at(if is_null { 1 } else { key::len(self.rest, kind, order) });
        self.place += 1;
        Some(Part { kind, key })
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = Part<'a>;

    #[inline]
    fn next(&mut self) -> Option<Part<'a>> {
        self.advance(Order::Ascending)
    }
}

/// The length of the value that `key` starts with, which is not NULL.
pub(super) fn len(key: &[u8], kind: NestedType, order: Order) -> usize {
    let mut parts = Parts { shape: kind.shape(), rest: key, place: 0 };
    while parts.advance(order).is_some() {}
    key.len() - parts.rest.len()
}
