//! The types that keys and values may have. Their methods take types that users cannot name, so only this
//! crate implements them, and the stored form stays its own.

use std::fmt::Debug;
use std::str::FromStr;

use bumpalo::Bump;

use crate::plan::check_sought;
use crate::value::key::Order;

/// A type that a job's keys or values can have. It sorts as its [`Ord`] does.
///
/// These are the integers of up to 64 bits, `f64` (by [`f64::total_cmp`]), `bool`, `String` and `()`; and
/// [`Reverse`](std::cmp::Reverse), `Option`, `Vec` and tuples of up to eight of them.
#[diagnostic::on_unimplemented(
    note = "keys and values are integers, f64, bool, String or (), or a Reverse, Option, Vec or tuple of them"
)]
pub trait Datum: AsDatum<Self> + Debug + Default + 'static {
    /// The type's name, spelt the same way in every release.
    #[doc(hidden)]
    fn name() -> String;

    /// Replaces the value, keeping what it has allocated.
    #[doc(hidden)]
    fn read(&mut self, from: &mut Decoder, direction: Direction);

    /// Appends what the values start with whose first columns print as the next texts do.
    #[doc(hidden)]
    fn seek(sought: &mut Sought, direction: Direction) -> Result<(), String>;
}

/// A [`Datum`] of type `T`, or a borrowed form of it that needs no allocation.
///
/// A `&str` or a [`format_args!`] stands for a `String`, a slice for a `Vec` and a reference for what it
/// refers to, at any depth: `(&str, Reverse<&i64>)` stands for `(String, Reverse<i64>)`.
pub trait AsDatum<T> {
    /// Appends bytes that sort as the value does, and are no prefix of another value's.
    #[doc(hidden)]
    fn write(&self, out: &mut Vec<u8>, direction: Direction);

    #[doc(hidden)]
    fn print(&self, columns: &mut Columns);
}

#[derive(Clone, Copy)]
pub struct Direction(pub(super) Order);

impl Direction {
    pub(super) const UP: Self = Self(Order::Ascending);

    #[inline(always)]
    pub(super) fn reversed(self) -> Self {
        Self(match self.0 {
            Order::Ascending => Order::Descending,
            Order::Descending => Order::Ascending,
        })
    }
}

pub struct Decoder<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) arena: &'a Bump,
}

impl Decoder<'_> {
    #[inline(always)]
    pub(super) fn take<T: Datum>(&mut self, direction: Direction) -> T {
        let mut datum = T::default();
        datum.read(self, direction);
        datum
    }
}

/// Sets `datum` to the value that `bytes` start with, and returns how many bytes that has.
#[inline(always)]
pub(super) fn read_into(datum: &mut impl Datum, bytes: &[u8], arena: &mut Bump) -> usize {
    arena.reset();
    let mut decoder = Decoder { bytes, arena };
    datum.read(&mut decoder, Direction::UP);
    bytes.len() - decoder.bytes.len()
}

#[inline(always)]
pub(super) fn read<T: Datum>(bytes: &[u8], arena: &mut Bump) -> T {
    arena.reset();
    Decoder { bytes, arena }.take(Direction::UP)
}

/// The texts that a look-up has yet to turn into bytes of a key.
pub struct Sought<'a> {
    pub(super) texts: &'a [String],
    pub(super) prefix: Vec<u8>,
}

impl Sought<'_> {
    pub(super) fn scalar<T: Datum + FromStr>(&mut self, direction: Direction) -> Result<(), String> {
        if let Some(text) = self.texts.split_off_first() {
            let value: T =
                text.parse().map_err(|_| format!("this key is a {}, and {text:?} is none", T::name()))?;
            value.write(&mut self.prefix, direction);
        }
        Ok(())
    }
}

/// What the keys of type `T` start with whose first columns print as `texts` do.
pub(super) fn prefix<T: Datum>(texts: &[String]) -> crate::Result<Vec<u8>> {
    let mut sought = Sought { texts, prefix: Vec::new() };
    T::seek(&mut sought, Direction::UP).map_err(crate::Error::usage)?;
    check_sought(texts, texts.len() - sought.texts.len()).map(|()| sought.prefix)
}

/// A row being printed.
pub struct Columns<'a> {
    out: &'a mut Vec<u8>,
    started: bool,
}

impl<'a> Columns<'a> {
    #[inline(always)]
    pub(super) fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, started: false }
    }

    /// Starts a column, and returns where its text goes.
    #[inline(always)]
    pub(super) fn next(&mut self) -> &mut Vec<u8> {
        if std::mem::replace(&mut self.started, true) {
            self.out.push(b'\t');
        }
        self.out
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use super::*;

    fn bytes_of<T: Datum>(datum: &T) -> Vec<u8> {
        let mut bytes = Vec::new();
        datum.write(&mut bytes, Direction::UP);
        bytes
    }

    /// Checks order, self-delimiting and the way back, over a value that held something else.
    fn check_pair<T: Datum + PartialOrd>(one: T, mut other: T) {
        let (bytes, other_bytes) = (bytes_of(&one), bytes_of(&other));
        assert_eq!(bytes.partial_cmp(&other_bytes), one.partial_cmp(&other), "{one:?} and {other:?}");
        assert_eq!(other_bytes.starts_with(&bytes), one == other, "{one:?} and {other:?}");
        assert_eq!(read_into(&mut other, &[&bytes[..], b"more"].concat(), &mut Bump::new()), bytes.len());
        assert_eq!(other, one);
    }

    fn check<T: Datum + PartialOrd + Clone>(values: impl Strategy<Value = T>) {
        let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let both_ways = |(one, other): (T, T)| {
            check_pair(Reverse(one.clone()), Reverse(other.clone()));
            check_pair(one, other);
            Ok(())
        };
        TestRunner::new(config).run(&(&values, &values), both_ways).unwrap();
    }

    fn one_of<T: Clone + Debug + 'static>(values: &[T]) -> impl Strategy<Value = T> + use<T> {
        prop::sample::select(values.to_vec())
    }

    #[test]
    fn numbers_sort_by_value() {
        let middle = 1 << 63;
        check(one_of(&[0u64, 1, 255, 256, middle - 2, middle - 1, middle, middle + 1, u64::MAX]));
        check(one_of(&[i64::MIN, -257, -1, 0, 1, i64::MAX]));
        check(one_of(&[f64::NEG_INFINITY, -2.5, -1e-310, 0.0, 1e-310, 0.1, 3.0, f64::INFINITY]));
        check(any::<(i8, u32, usize)>());
    }

    #[test]
    fn nested_values_sort_as_rust_sorts_them() {
        let text = || "[\\x00\\x01aé]{0,2}";
        check(text());
        check(prop::collection::vec(text(), 0..3));
        check((any::<bool>(), prop::option::of(text().prop_map(Reverse)), Just(()), -1i16..2));
    }

    #[test]
    fn a_key_is_sought_by_the_texts_of_its_first_columns() {
        type Key = (String, Reverse<u64>, (), Option<f64>, Vec<bool>);
        let sought = |texts: &str| prefix::<Key>(&Vec::from_iter(texts.split(' ').map(String::from)));
        let key = bytes_of::<Key>(&("a".into(), Reverse(7), (), Some(0.5), vec![true, false]));
        for (texts, matches) in [("a", true), ("a 7 0.5 true", true), ("a 8", false), ("a 7 ", false)] {
            assert_eq!(key.starts_with(&sought(texts).unwrap()), matches, "{texts}");
        }
        assert_eq!(sought("a x").unwrap_err().to_string(), r#"this key is a u64, and "x" is none"#);
        assert!(prefix::<i64>(&["1".into(), "2".into()]).is_err());
    }

    #[test]
    fn each_scalar_prints_as_a_column() {
        let mut row = Vec::new();
        let datum = ("", Reverse(-7), (), (true, None::<u8>), &[1.5, 2.0][..], format_args!("{}%", 3));
        datum.print(&mut Columns::new(&mut row));
        assert_eq!(row, b"\t-7\ttrue\t\t1.5\t2\t3%");
    }
}
