//! How each type's values may be written.

use super::*;

/// `cases` has a text and its value on each line, with `!` for a bad record.
#[track_caller]
fn reads(kind: &str, more: &str, cases: &[(&str, &str)]) {
    let keys = keys(&format!("format = 'csv'\nseparator = '|'\nfields = ['_', 'v {kind}']\n{more}"));
    for (text, value) in cases {
        check(&keys, "a", format!("x|{text}\n"), &[if *value == "!" { "1: v: *" } else { value }]);
    }
}

#[test]
fn an_int_may_have_zeros_after_a_point_unless_they_could_be_a_group() {
    reads("int", "", &[("3.0", "3"), ("-3.00", "-3"), ("1000.000", "1000")]);
    reads("int", "", &[("3.5", "!"), ("1.000", "!"), ("1e3", "!")]);
    reads("int", "thousands = ','", &[("1.000", "1"), ("1,000.0", "1000")]);
    reads("int", "thousands = '.'", &[("1.000", "1000")]);
    reads("int", "decimal_comma = true", &[("3,0", "3"), ("3.0", "!"), ("3,000", "!")]);
}

#[test]
fn thousands_come_in_groups_of_three() {
    let bad = ["1,25", "1,2500", "1234,567", ",123", "0,125", "1,234,", "1.234,567", "1,,234"]
        .map(|text| (text, "!"));
    reads("decimal", "thousands = ','", &bad);
    reads("decimal", "thousands = ','", &[("-1,234,567.5", "-1234567.5"), ("1234", "1234"), (".5", "0.5")]);
    let french = "thousands = ' '\ndecimal_comma = true";
    reads("float", french, &[("1 234\u{202F}567,5", "1234567.5"), ("1.5", "!")]);
    reads("int", "thousands = \"'\"", &[("1'234’567", "1234567")]);
}

#[test]
fn floats_and_booleans_have_their_usual_spellings() {
    reads("float", "", &[("1e-3", "0.001"), ("NaN", "NaN"), ("-Infinity", "-inf")]);
    reads("float", "", &[("1e999", "!"), ("0x1", "!"), ("", "NULL")]);
    reads("boolean", "", &[("TRUE", "true"), ("n", "false"), ("1", "true"), ("2", "!"), ("", "NULL")]);
}

#[test]
fn a_timestamp_without_an_offset_is_in_the_zone() {
    let keys = "timestamp_format = '%d.%m.%Y %H:%M'\ntimezone = 'America/New_York'";
    reads("timestamp", keys, &[("01.07.2024 20:30", "2024-07-02 00:30:00"), ("2024-07-01 20:30", "!")]);
    reads("timestamp", "timestamp_format = '%s'\ntimezone = '+05:30'", &[("86400", "1970-01-02 00:00:00")]);
}

#[test]
fn only_quotes_keep_text_from_being_null() {
    let null = "null = ['NA', '', '-999']";
    reads("text", null, &[(" NA ", "NULL"), ("\"NA\"", "NA"), ("", "NULL"), ("\"\"", ""), ("na", "na")]);
    reads("int", null, &[("NA", "NULL"), ("\"NA\"", "NULL"), ("-999", "NULL"), ("-99", "-99")]);
}
