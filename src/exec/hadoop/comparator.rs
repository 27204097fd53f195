//! `KeyFieldBasedComparator`, as bytes that sort the way it does.
//!
//! Each range of the key becomes an int and a text:
//!
//! | Range | Int | Text |
//! |---|---|---|
//! | missing | the least | empty |
//! | text | 0 | the text |
//! | zero, or not a number | 0 | empty |
//! | other number | ±(1 + digits before the point) | its digits, descending if it is negative |

use super::KeyFields;
use super::key_fields::KeyField;
use crate::value::Type;
use crate::value::key::{self, Order};

const MISSING: i64 = i32::MIN as i64;

/// The default adds nothing, which leaves keys in the order of their bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Comparator(pub Option<KeyFields>);

impl Comparator {
    #[inline]
    pub fn put(&self, out: &mut Vec<u8>, key: &[u8]) {
        let Some(fields) = &self.0 else { return };
        for range in &fields.ranges {
            let (class, text) = match fields.select(key, range) {
                None => (MISSING, &[][..]),
                Some(text) if range.numeric => number(text),
                Some(text) => (0, text),
            };
            key::put_int(out, class, order(range, false));
            key::put_text(out, text, order(range, class < 0));
        }
    }

    /// How many bytes [`Comparator::put`] wrote at the start of `stored`.
    #[inline]
    pub fn len(&self, stored: &[u8]) -> usize {
        let Some(fields) = &self.0 else { return 0 };
        let mut rest = stored;
        for range in &fields.ranges {
            let class = key::take_int(&mut rest, order(range, false));
            rest = &rest[key::len(rest, Type::Text, order(range, class < 0))..];
        }
        stored.len() - rest.len()
    }
}

fn order(range: &KeyField, negative: bool) -> Order {
    if range.reverse == negative { Order::Ascending } else { Order::Descending }
}

/// Reads the number that `text` starts with, of any length, without the zeros that do not count.
fn number(text: &[u8]) -> (i64, &[u8]) {
    let (sign, mut digits) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
    while let [b'0', rest @ ..] = digits {
        digits = rest;
    }
    let count = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let whole = count(digits);
    let fraction = digits[whole..].strip_prefix(b".").map_or(&[][..], |rest| &rest[..count(rest)]);
    let len = whole + fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 2);
    (if len == 0 { 0 } else { sign * (1 + whole as i64) }, &digits[..len])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that keys within a rank tie and that ranks ascend.
    fn check(options: &str, ranks: &[&[&str]]) {
        let comparator = Comparator(Some(KeyFields::parse(options, " ").unwrap()));
        let encode = |key: &&str| {
            let mut bytes = Vec::new();
            comparator.put(&mut bytes, key.as_bytes());
            assert_eq!(comparator.len(&[&bytes[..], b"rest"].concat()), bytes.len());
            bytes
        };
        for rank in ranks {
            assert!(rank.iter().all(|key| encode(key) == encode(&rank[0])), "{options}: {rank:?}");
        }
        assert!(ranks.iter().map(|rank| encode(&rank[0])).is_sorted_by(|a, b| a < b), "{options}: {ranks:?}");
    }

    #[test]
    fn numbers_sort_by_value() {
        let mut ranks: Vec<&[&str]> = vec![
            &[""],
            &["-100000000000000000000000"],
            &["-31.5"],
            &["-31", "-031.00"],
            &["-4"],
            &["-0.25", "-.25"],
            &["0", "-0", "-0.0", "+7", "x"],
            &["0.03"],
            &["0.3", "0.30"],
            &["3", "3e9", "3."],
            &["3.01"],
            &["20"],
        ];
        check("-n", &ranks);
        ranks.reverse();
        check("-nr", &ranks);
    }

    #[test]
    fn bare_flags_reach_only_ranges_without_their_own() {
        check("-r -k1,1 -k2,2n", &[&["b 9 x", "b 9 y"], &["b 10"], &["ab"], &["ab 1"], &["a 1"]]);
    }
}
