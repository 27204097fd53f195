//! Another job's output is read exactly as that job meant it.

use super::*;

const FIRST: &str = "part-r-00000";
const SECOND: &str = "part-r-00001";

fn reader(fields: &str, separator: &str, header: bool) -> ReadingOptions {
    let columns = vec!["word".into(), "n".into()];
    let upstream =
        Upstream { separator: separator.into(), quoted: true, columns, header: Headed::text(header) };
    ReadingOptions { upstream: Some(upstream), ..options(Format::Text, fields) }
}

#[test]
fn every_value_comes_back_as_it_was_written() {
    let pieces = ["a", " ", "\t", ",", "\"", "\n", "\r", "\u{FEFF}", "\u{3000}", "、", "\0"];
    let mut random = fastrand::Rng::with_seed(3);
    for separator in ["\t", " ", ",", ", ", "、"].repeat(60) {
        let mut value = || (0..random.usize(..4)).map(|_| random.choice(pieces).unwrap()).collect::<String>();
        let rows: Vec<_> = (0..8).map(|_| [value(), value()]).collect();
        let written = |value: &String| {
            let is_plain =
                !(value.contains(separator) || value.contains(['\n', '\r']) || value.starts_with('"'));
            if is_plain { value.clone() } else { format!("\"{}\"", value.replace('"', "\"\"")) }
        };
        let part: String =
            rows.iter().map(|row| row.each_ref().map(written).join(separator) + "\n").collect();
        let expected: Vec<_> = rows.iter().map(|row| row.join("|")).collect();
        assert_eq!(rows_of(&reader("a,b", separator, false), FIRST, &part), expected, "{part:?}");
    }
}

#[test]
fn only_the_first_part_has_the_header() {
    let keys = reader("a,b", "\t", true);
    check(&keys, FIRST, "word\tn\nword\tn\n", &["word|n"]);
    check(&keys, SECOND, "word\tn\n", &["word|n"]);
}

#[test]
fn column_names_pick_fields_in_every_part() {
    for written in [true, false] {
        let keys = ReadingOptions { header: Header::Required, ..reader("N int,word", "\t", written) };
        check(&keys, SECOND, "a\t1\nb\t\n", &["1|a", "NULL|b"]);
    }
    let keys = ReadingOptions { header: Header::Required, ..reader("total", "\t", true) };
    assert!(Reading::new(&keys).unwrap_err().message.ends_with("its columns are word, n"));
}

#[test]
fn a_row_of_one_empty_value_is_a_row() {
    check(&reader("n int", "\t", false), FIRST, "1\n\n", &["1", "NULL"]);
}

#[test]
fn a_separator_that_is_given_wins() {
    let keys = ReadingOptions { separator: Some(";".into()), ..reader("a,b", "\t", false) };
    check(&keys, FIRST, "x\ty; z\n", &["x\ty|z"]);
}
