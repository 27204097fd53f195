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

mod names;
mod print;
mod types;
mod usage;

use std::fmt::{self, Debug, Formatter};
use std::marker::PhantomData;
use std::ptr::NonNull;

pub(crate) use self::names::{starts_nested, take_type};
pub(crate) use self::types::{MAX_DEPTH, Member, NestedType, Shape};
pub(crate) use self::usage::Usage;

/// Starts a struct, an item of a list, or an entry of a map.
pub(crate) const MORE: u8 = 3;
/// Ends a list or a map.
pub(crate) const END: u8 = 2;

/// A `&'a [u8]` and a type, packed so that a [`super::Value`] is no larger for having them.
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
}

impl Debug for Nested<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.print_sql(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}
