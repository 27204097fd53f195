//! Advice works when it is followed.

use regex::Regex;

use super::*;

/// Reads `file` by the keys and by each change that its first reject names, and gives what each change reads.
fn followed(toml: &str, file: &str) -> Vec<String> {
    let rows = rows_of(&keys(toml), "a", file);
    let cause = rows.iter().find(|row| row.contains("; ")).unwrap_or_else(|| panic!("no reject in {rows:?}"));
    let setting =
        Regex::new(r#"(\w+) = (true|false|"(?:\\.|[^"])*"|\[.*?\])|field as (\w+|['"].*OPTIONAL['"])"#)
            .unwrap();
    let follow = |cure: &str| {
        let mut table: toml::Table = toml.parse().unwrap();
        for change in setting.captures_iter(cure) {
            let (key, value) = match change.get(3).map(|it| it.as_str()) {
                Some(kind) if !kind.contains(' ') => ("fields", format!("['v {kind}']")),
                Some(field) => ("fields", format!("['a', {field}]")),
                None => (&change[1], change[2].into()),
            };
            table.extend(format!("{key} = {value}").parse::<toml::Table>().unwrap());
        }
        rows_of(&keys(&table.to_string()), "a", file).join(" ")
    };
    let cures = cause.split_once("; ").unwrap().1.split(", or ");
    cures.filter(|cure| setting.is_match(cure)).map(follow).collect()
}

#[test]
fn each_reading_of_a_number_is_named() {
    let cases = [
        ("decimal", "1,250", &["1250", "1.25"][..]),
        ("decimal", "1,25", &["1.25"]),
        ("float", "1.234.567,5", &["1234567.5"]),
        ("int", "1.000", &["1000", "1"]),
        ("int", "1 000", &["1000"]),
        ("int", "1,5", &["1.5"]),
        ("int", "9223372036854775808", &["9223372036854775808"]),
        ("decimal", "1e40", &["1e40"]),
        ("decimal", "inf", &["inf"]),
        ("date", "2024-01-05 10:00", &["2024-01-05 10:00:00"]),
        ("int", "\\N", &["NULL"]),
        ("date", "NA", &["NULL"]),
    ];
    for (kind, text, expected) in cases {
        assert_eq!(followed(&format!("separator = '|'\nfields = ['v {kind}']"), text), expected, "{text}");
    }
}

#[test]
fn the_keys_that_a_row_suggests_read_it() {
    let (text, csv) = ("fields = ['a', 'n int']", "fields = ['a', 'n int']\nformat = 'csv'");
    let cases = [
        (csv, r#""a \"b\"",1"#, "a \"b\"|1"),
        (csv, r#""a" b,1"#, "\"a\" b|1"),
        (csv, r#""a";"1""#, "a|1"),
        (csv, "a\x011", "a|1"),
        (csv, "a::1", "a|1"),
        (csv, "# note\na,1", "a|1"),
        (text, "\"a b\" 1", "a b|1"),
        (text, "a\t\"1\"", "a|1"),
        (text, "[{\"a\": \"x\", \"n\": 1}]", "x|1"),
        (&format!("{text}\nseparator = ','"), r#""a,\"b",1"#, "a,\"b|1"),
        (&format!("{text}\nseparator = ';'"), "a,1", "a|1"),
        (&format!("{csv}\nheader = true"), "a,other\nx,y", "x|NULL"),
        (&format!("{text}\nformat = 'jsonl'"), "{\n\"n\": 1}", "NULL|1"),
    ];
    for (keys, file, expected) in cases {
        assert_eq!(followed(keys, file), [expected], "{file}");
    }
}
