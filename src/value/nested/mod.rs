//! Lists, structs and maps. Such a value is always held as its ascending key, so storing one is a copy, and it sorts,
//! joins and groups as any other.
//!
//! | Value | Ascending bytes |
//! |---|---|
//! | list | `03` and the key of each item, then `02` |
//! | map | `03`, the key of a key and that of its value for each entry, then `02` |
//! | struct | `03`, then the key of each member |
//!
//! Descending is the same with every bit flipped, so a NULL inside then comes first, as in DuckDB. In neither
//! direction does a value start with `FF` or `FE`, which mean NULL and a fault.

mod print;
mod types;

use std::fmt::{self, Debug, Formatter};
use std::marker::PhantomData;
use std::ptr::NonNull;

use bumpalo::Bump;

pub(crate) use self::types::{NestedType, Shape};
use super::key::{self, Order};
use super::{Type, Value};

/// Starts a struct, an item of a list, or an entry of a map.
pub(crate) const MORE: u8 = 3;
/// Ends a list or a map.
pub(crate) const END: u8 = 2;

/// A `&'a [u8]` and a type, packed so that a [`Value`] is no larger for having them.
#[derive(Clone, Copy)]
pub(crate) struct Nested<'a> {
    start: NonNull<u8>,
    len: u32,
    kind: NestedType,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: it is a shared slice of bytes.
unsafe impl Send for Nested<'_> {}
// SAFETY: likewise.
unsafe impl Sync for Nested<'_> {}

impl<'a> Nested<'a> {
    /// `key` is exactly the ascending key of a value of this type, and not NULL.
    #[inline(always)]
    pub fn new(kind: NestedType, key: &'a [u8]) -> Self {
        let len = u32::try_from(key.len()).expect("a value is under 4 GiB");
        Self { start: NonNull::from(key).cast(), len, kind, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn key(self) -> &'a [u8] {
        // SAFETY: `new` took both from one slice, which is borrowed for `'a`.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len as usize) }
    }

    #[inline(always)]
    pub fn kind(self) -> NestedType {
        self.kind
    }

    /// A list's items, a struct's members, or a map's keys and values by turns.
    #[inline]
    pub fn parts(self) -> Parts<'a> {
        Parts { shape: self.kind.shape(), rest: self.key(), place: 0 }
    }
}

impl Debug for Nested<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.print_sql(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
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
