//! Numbers, booleans and text as keys and values.

use std::fmt::{self, Display};
use std::io::Write;

use super::datum::{AsDatum, Columns, Datum, Decoder, Direction, Sought};
use crate::value::key;

/// Implements the traits for types that convert to and from `i64` in a way that keeps their order.
macro_rules! stored_as_int {
    ($($type:ty),*: $to:expr, $from:expr, $print:expr) => {$(
        impl AsDatum<Self> for $type {
            #[inline(always)]
            fn write(&self, out: &mut Vec<u8>, direction: Direction) {
                key::put_int(out, $to(*self), direction.0);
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
                *self = $from(key::take_int(&mut from.bytes, direction.0));
            }
        }
    )*};
}

stored_as_int!(i8, i16, i32, i64, u8, u16, u32: i64::from, |int| int as Self, print_int);
stored_as_int!(isize: |it| it as i64, |int| int as Self, print_int);
stored_as_int!(bool: i64::from, |int| int != 0, print_displayed);
stored_as_int!(f64:
    |it: f64| flip_if_negative(it.to_bits().cast_signed()),
    |int| f64::from_bits(flip_if_negative(int).cast_unsigned()),
    print_displayed
);

/// The bits of negative floats sort backwards.
#[inline]
fn flip_if_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// Implements the traits for 64 unsigned bits. From `i64::MAX` on they take a second int, for the excess.
macro_rules! stored_as_two_ints {
    ($($type:ty),*) => {$(
        impl AsDatum<Self> for $type {
            #[inline(always)]
            fn write(&self, out: &mut Vec<u8>, direction: Direction) {
                let first = i64::try_from(*self).unwrap_or(i64::MAX);
                key::put_int(out, first, direction.0);
                if first == i64::MAX {
                    key::put_int(out, *self as i64 ^ i64::MIN, direction.0);
                }
            }

            #[inline(always)]
            fn print(&self, columns: &mut Columns) {
                print_int(*self, columns);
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
                *self = match key::take_int(&mut from.bytes, direction.0) {
                    i64::MAX => key::take_int(&mut from.bytes, direction.0) ^ i64::MIN,
                    int => int,
                } as Self;
            }
        }
    )*};
}

stored_as_two_ints!(u64, usize);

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
