//! Numbers, booleans and text as keys and values.

use std::fmt::{self, Display};
use std::io::Write;

use super::datum::{AsDatum, Columns, Datum, Decoder, Direction, Sought};
use crate::value::key::{self, Order, put_int, take_int};

/// Implements the traits for types that `$put` stores as ints in a way that keeps their order, and `$take` reads.
macro_rules! stored_as_ints {
    ($($type:ty),*: $put:expr, $take:expr, $print:expr) => {$(
        impl AsDatum<Self> for $type {
            #[inline(always)]
            fn write(&self, out: &mut Vec<u8>, direction: Direction) {
                $put(out, *self as _, direction.0);
            }

            #[inline(always)]
            fn print(&self, columns: &mut Columns) {
                $print(*self, columns);
            }
        }

        impl Datum for $type {
            fn name() -> String {
                stringify!($type).into()
            }

            fn seek(sought: &mut Sought, direction: Direction) -> Result<(), String> {
                sought.scalar::<Self>(direction)
            }

            #[inline(always)]
            fn read(&mut self, from: &mut Decoder, direction: Direction) {
                *self = $take(&mut from.bytes, direction.0) as Self;
            }
        }
    )*};
}

stored_as_ints!(i8, i16, i32, i64, isize, u8, u16, u32: put_int, take_int, print_int);
stored_as_ints!(u64, usize: put_unsigned, take_unsigned, print_int);
stored_as_ints!(bool: put_int, |bytes, order| take_int(bytes, order) != 0, print_displayed);
stored_as_ints!(f64:
    |out, float: f64, order| put_int(out, flip_if_negative(float.to_bits().cast_signed()), order),
    |bytes, order| f64::from_bits(flip_if_negative(take_int(bytes, order)).cast_unsigned()),
    print_displayed
);

/// The bits of negative floats sort backwards.
#[inline]
fn flip_if_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// From `i64::MAX` on it takes a second int, for the excess.
#[inline(always)]
fn put_unsigned(out: &mut Vec<u8>, int: u64, order: Order) {
    let first = i64::try_from(int).unwrap_or(i64::MAX);
    put_int(out, first, order);
    if first == i64::MAX {
        put_int(out, int as i64 ^ i64::MIN, order);
    }
}

#[inline(always)]
fn take_unsigned(bytes: &mut &[u8], order: Order) -> i64 {
    match take_int(bytes, order) {
        i64::MAX => take_int(bytes, order) ^ i64::MIN,
        int => int,
    }
}

#[inline(always)]
fn print_int(int: impl itoa::Integer, columns: &mut Columns) {
    itoa::Buffer::new().format(int).print(columns);
}

fn print_displayed(value: impl Display, columns: &mut Columns) {
    write!(columns.next(), "{value}").expect("a Vec takes every write");
}

impl AsDatum<String> for str {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>, direction: Direction) {
        key::put_text(out, self.as_bytes(), direction.0);
    }

    #[inline(always)]
    fn print(&self, columns: &mut Columns) {
        columns.next().extend_from_slice(self.as_bytes());
    }
}

impl AsDatum<Self> for String {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>, direction: Direction) {
        self.as_str().write(out, direction);
    }

    #[inline(always)]
    fn print(&self, columns: &mut Columns) {
        self.as_str().print(columns);
    }
}

impl AsDatum<String> for fmt::Arguments<'_> {
    fn write(&self, out: &mut Vec<u8>, direction: Direction) {
        self.to_string().write(out, direction);
    }

    fn print(&self, columns: &mut Columns) {
        print_displayed(self, columns);
    }
}

impl Datum for String {
    fn name() -> String {
        "String".into()
    }

    fn seek(sought: &mut Sought, direction: Direction) -> Result<(), String> {
        sought.scalar::<Self>(direction)
    }

    #[inline]
    fn read(&mut self, from: &mut Decoder, direction: Direction) {
        let text = key::take_text(&mut from.bytes, direction.0, from.arena);
        str::from_utf8(text).expect("a String was stored").clone_into(self);
    }
}
