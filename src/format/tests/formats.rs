//! What each reading key means, and what a reject says.

use super::Format::{Csv, Jsonl, KeyValue, Lines, Text};
use super::*;

fn with_header(header: Header, format: Format, fields: &str) -> ReadingOptions {
    ReadingOptions { header, ..options(format, fields) }
}

fn with_encoding(label: &str, format: Format) -> ReadingOptions {
    ReadingOptions { encoding: Some(label.into()), ..options(format, "") }
}

#[test]
fn columns_are_counted() {
    let file = "a,b\n a , b ,, \na\na,b,,c\n,b\n , ,\n";
    let keys = |fields| ReadingOptions { separator: Some(','), ..options(Text, fields) };
    check(&keys("x,y"), "a", file, &["a|b", "a|b", "3: expected 2 columns, found 1*", "4: *found 4*", "|b"]);
    check(&keys("x,...,y"), "a", file, &["a|b", "a|", "3: expected at least 2*", "a|c", "|b"]);
    check(&keys("_,y,..."), "a", file, &["b", "b", "3: *", "b", "b"]);
    check(&options(Text, "...,y,z"), "a", "1 2 3 4 5\n1 2\n", &["4|5", "1|2"]);
}

#[test]
fn a_cause_names_the_likely_cure() {
    let cures = [
        (Csv, "a,b", "x;y", "separator = \";\""),
        (Csv, "a,b", "x\ty", "separator = \"\\t\""),
        (Text, "a,b", "x,y", "format = \"csv\""),
        (Text, "a,b", "{\"a\":1}", "format = \"jsonl\""),
        (Text, "a,b", "x y z", "\"...\""),
        (Text, "n int", "N", "header = true"),
        (Text, "n int", "1.5", "as decimal"),
        (Text, "n int", "9223372036854775808", "64 bits"),
        (Text, "n int", "1,000", "thousands"),
        (Text, "n int", "N/A", "leave a missing value empty"),
        (Text, "n int", "7-", "plain number"),
        (Text, "n int", "\"7\"", "format = \"csv\""),
        (Text, "n decimal", "1,5", "decimal_comma = true"),
        (Text, "d date", "01/02/2015", "date_format"),
        (Jsonl, "a", "1", "one object on each line"),
        (Jsonl, "a", "[", "jq"),
    ];
    for (format, fields, line, cure) in cures {
        check(&options(format, fields), "a", line, &[&format!("1: *{cure}*")]);
    }
}

#[test]
fn a_stray_quote_costs_one_row() {
    let file = "5\" disk,a\n\"open,b\nc,d\n\"e\"f,g\n \" h \" , \"\"\"\"\n\"last,i\nj,k";
    let expected = ["5\" disk|a", "2: *quote*", "c|d", "4: *quote*", " h |\"", "6: *quote*", "j|k"];
    check(&options(Csv, "x,y"), "a", file, &expected);
}

#[test]
fn a_long_row_costs_one_reject() {
    let keys = ReadingOptions { max_line: Some(5), ..options(Csv, "x") };
    check(&keys, "a", "12345\r\n123456\r\nb\n1234567", &["12345", "2: *max_line", "b", "4: *max_line"]);
}

#[test]
fn a_long_line_is_never_held_whole() {
    let reading = Reading::new(&ReadingOptions { max_line: Some(5000), ..options(Csv, "") }).unwrap();
    for (start, filler) in [("", b'x'), ("\"", b'x'), ("\"", b'\n')] {
        let mut file = start.as_bytes().chain(std::io::repeat(filler).take(300_000));
        let limits = ChunkLimits { chunk_bytes: 1000, window_bytes: 0 };
        let mut chunker = Chunker::new(&mut file, b"a", &reading, None, limits).unwrap();
        while let Some(chunk) = chunker.next(Vec::new()).unwrap() {
            assert!(chunk.into_buffer().capacity() < 6000);
        }
    }
}

#[test]
fn a_header_picks_fields_by_name() {
    let keys = with_header(Header::Required, Csv, "\"first name\",n int");
    let file = "Report\n\n\"N\",id, First Name ,\n1,7,Al\n\u{FEFF}\"N\",id,FIRST NAME\n2,8,Bo,\n";
    check(&keys, "a", file, &["Al|1", "Bo|2"]);
    check(&keys, "a", " \n", &[]);
    check(&keys, "a", "Al,1\n", &["0: no header*\"optional\"*"]);
    check(&keys, "a", "title\nn,frist name\n", &["0: *line 2 has no column \"first name\"*\"frist name\"*"]);
    check(&keys, "a", "n;first name\n", &["0: *separator = \";\""]);
    check(&keys, "a", "n,n,first name\n", &["0: the header has two columns named \"n\"*"]);
    check(&keys, "a", "title\n".repeat(100) + "n,first name\n1,Al", &["Al|1"]);
    check(&keys, "a", "title\n".repeat(101) + "n,first name\n1,Al", &["0: *within 100 title rows*"]);
    check(&with_header(Header::Required, Text, ""), "a", "\nany thing\nany thing\n", &["any thing"]);
}

#[test]
fn an_optional_header_counts_only_at_the_top() {
    let keys = with_header(Header::Optional, Text, "child,parent");
    check(&keys, "a", "Parent Child\nA B\n", &["B|A"]);
    check(
        &keys,
        "a",
        "A B\nCHILD parent\nchild B\nchildren parent\n",
        &["A|B", "child|B", "children|parent"],
    );
}

#[test]
fn json_fields_are_exact_and_may_be_missing() {
    let file = r#"{"S": " a\u00e9\n", "n": 9007199254740993, "d": 0.1000000000000000000001}
        { "s" : [1, {"n": 2}], "n": "-7", "d": null }
        {"s": "exact", "S": "other", "d": 1e2}
        {}
        {"n": 1.5}
        {"n": 1} {"n": 2}
        {"n": 1,}
        {"s": "\ud800"}
        {"x": tru}"#;
    let good =
        [" aé\n|9007199254740993|0.1000000000000000000001", "[1, {\"n\": 2}]|-7|NULL", "exact|NULL|100"];
    let rest = ["NULL|NULL|NULL", "5: n: *", "6: *JSON*", "7: *JSON*", "8: *Unicode*", "9: *JSON*"];
    check(&options(Jsonl, "s,n int,d decimal"), "a", file, &[&good[..], &rest].concat());
}

#[test]
fn what_does_not_decode_is_rejected_line_by_line() {
    let gbk = encoded("ok\n张三\n李四\n", "gbk");
    check(&options(Text, ""), "a", &gbk, &["ok", "2: *UTF-8; set encoding*", "3: *"]);
    check(
        &with_encoding("GBK", Text),
        "a",
        [&gbk[..], b"\xD5\nend"].concat(),
        &["ok", "张三", "李四", "4: *GBK*", "end"],
    );
    check(&with_encoding("bytes", Text), "a", b"\xD5 \0\n", &["\\xd5 \\x00"]);
    check(&options(Text, ""), "a", b"\xFF\xFEa\0\n\0\x00\xD8\n\0b\0", &["a", "2: *UTF-16LE*", "b"]);
}

#[test]
fn a_file_that_is_not_text_is_rejected_whole() {
    let keys = options(Text, "");
    for name in ["a.gz", "a.zst", "a.bz2"] {
        check(&keys, "a.txt", compressed(name, b"a\n"), &[&format!("0: *end its name in {}", &name[1..])]);
        check(&keys, name, "this is not compressed\n", &["0: cannot decompress*rename it*"]);
        check(&keys, &name.to_uppercase(), compressed(name, b"a\n"), &["a"]);
    }
    check(&keys, "a.xlsx", "PK\x03\x04\nrow\n", &["0: *CSV*"]);
    check(&keys, "a", b"\xFF\xFE\0\0a\0\0\0", &["0: *UTF-32*"]);
    for label in ["utf-16le", "utf-16be"] {
        let file = encoded("one\ntwo\nthree\n", label);
        check(&keys, "a", &file, &[&format!("0: *encoding = {label:?}*")]);
        check(&with_encoding(label, Text), "a", &file, &["one", "two", "three"]);
    }
}

#[test]
fn a_window_that_does_not_fit_is_rejected() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(27).unwrap();
    encoder.write_all(b"a\n").unwrap();
    check(&options(Text, ""), "a.zst", encoder.finish().unwrap(), &["0: *raise memory*"]);
}

#[test]
fn a_failing_disk_is_not_a_damaged_file() {
    struct Failing;
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            Err(std::io::Error::other("bad sector"))
        }
    }
    let reading = Reading::new(&options(Text, "")).unwrap();
    for name in ["a.txt", "a.gz", "a.zst", "a.bz2"] {
        let file = compressed(name, b"one\ntwo\nthree\n");
        for len in 0..=file.len() {
            let pass = read(&reading, (name, file[..len].chain(Failing)), 4, None);
            assert_eq!(pass, Err("I/O: bad sector".into()), "{name} at {len}");
        }
    }
}

#[test]
fn hadoop_gets_every_line_with_its_offset() {
    let reading = Reading::new(&with_encoding("bytes", Lines)).unwrap();
    let pass = read(&reading, ("a", &b"\xEF\xBB\xBFa\r\n\n \xFF\rb"[..]), 1, None).unwrap();
    let place = |row: &Seen| match row {
        Seen::Good { offset, line, .. } => format!("{offset}:{}", line.escape_ascii()),
        bad => panic!("{bad:?}"),
    };
    assert_eq!(pass.rows.iter().map(place).collect::<Vec<_>>(), ["0:a", "6:", "7: \\xff", "10:b"]);
    check(&options(KeyValue, ""), "a", "k \tv\tw\nk\n\n", &["k |v\tw", "k|", "|"]);
}

#[test]
fn mistakes_in_the_keys_are_explained() {
    let mistakes = [
        (options(Text, "a,A"), "fields", "already"),
        (options(Text, "...,a,..."), "fields", "only once"),
        (options(Text, "a integer"), "fields", "\"int\""),
        (options(Text, "first name"), "fields", "double quotes"),
        (options(Text, "Line"), "fields", "reserved"),
        (options(Jsonl, "_,a"), "fields", "by name"),
        (with_header(Header::Optional, Text, ""), "header", "needs fields"),
        (with_encoding("utf-9", Text), "encoding", "\"utf-8\""),
        (ReadingOptions { separator: Some('"'), ..options(Csv, "") }, "separator", "encloses"),
        (ReadingOptions { max_line: Some(0), ..options(Text, "") }, "max_line", "between"),
    ];
    for (keys, key, words) in mistakes {
        let error = Reading::new(&keys).unwrap_err();
        assert!(error.key == key && error.message.contains(words), "{error:?}");
    }
}

#[test]
fn a_column_is_found_wherever_the_windows_end() {
    let reading = Reading::new(&ReadingOptions { separator: Some(','), ..options(Text, "") }).unwrap();
    for len in 1..140 {
        let line: String = "1,22,,333,".chars().cycle().take(len).collect();
        let visited = reading.for_each_row(&Chunk::of_lines(line.clone().into(), 1), |row| {
            let row = row.ok().unwrap();
            for index in 0..80 {
                let expected =
                    line.split(',').nth(index).map_or(Value::Null, |it| Value::Text(it.as_bytes()));
                assert_eq!(row.column(index), expected, "{index} of {line}");
            }
            Ok(())
        });
        visited.unwrap();
    }
}
