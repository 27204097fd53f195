//! Prints the usual decimals and dates without `fmt`, which takes several times as long.

use std::io::{self, Write};

use jiff::civil::Date;
use rust_decimal::Decimal;

/// Without trailing zeros.
pub(super) fn print_decimal(out: &mut Vec<u8>, decimal: Decimal) -> io::Result<()> {
    let Ok(mut units) = u64::try_from(decimal.mantissa().unsigned_abs()) else {
        return write!(out, "{}", decimal.normalize());
    };
    let mut places = decimal.scale() as usize;
    while places > 0 && units % 10 == 0 {
        (units, places) = (units / 10, places - 1);
    }
    if units > 0 && decimal.is_sign_negative() {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(units).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if places > 0 {
        out.push(b'.');
        out.resize(out.len() + places - fraction.len(), b'0');
    }
    out.write_all(fraction)
}

pub(super) fn print_date(out: &mut Vec<u8>, date: Date) -> io::Result<()> {
    let Ok(year) = u16::try_from(date.year()) else { return write!(out, "{date}") };
    let pair = |number: u8| [b'0' + number / 10, b'0' + number % 10];
    let (mut text, parts) = (*b"0000-00-00", [(0, year / 100), (2, year % 100)]);
    for (at, number) in parts.into_iter().chain([(5, date.month() as u16), (8, date.day() as u16)]) {
        text[at..at + 2].copy_from_slice(&pair(number as u8));
    }
    out.write_all(&text)
}
