//! What each reading key means, and what a reject says.

use super::Format::{Csv, Jsonl, KeyValue, Lines, Text};
use super::*;

fn with_header(header: Header, format: Format, fields: &str) -> ReadingOptions {
    ReadingOptions { header, ..options(format, fields) }
}

pub(super) fn with_encoding(label: &str, format: Format) -> ReadingOptions {
    ReadingOptions { encoding: Some(label.into()), ..options(format, "") }
}

#[test]
fn columns_are_counted() {
    let file = "a,b\n a , b ,, \na\na,b,,c\n,b\n , ,\n";
    let keys = |fields| ReadingOptions { separator: Some(",".into()), ..options(Text, fields) };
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
        (Text, "n int", "N/A", r#"null = ["N/A"]"#),
        (Text, "n int", "7-", "plain number"),
        (Text, "n int", "\"7\"", "format = \"csv\""),
        (Text, "n decimal", "1,5", "decimal_comma = true"),
        (Text, "d date", "01/02/2015", "date_format"),
        (Jsonl, "a", "1", "one object on each line"),
        (Jsonl, "a", "[", "format = \"json\""),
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
    check(&keys, "a", "n,n,first name\n", &["0: the header has two columns named \"n\"*"]);
    check(&keys, "a", "title\n".repeat(100) + "n,first name\n1,Al", &["Al|1"]);
    check(&keys, "a", "title\n".repeat(101) + "n,first name\n1,Al", &["0: *within 100 title rows*"]);
    check(&with_header(Header::Required, Text, ""), "a", "\nany thing\nany thing\n", &["any thing"]);
}

#[test]
fn an_optional_header_counts_only_at_the_top() {
    let keys = with_header(Header::Optional, Text, "child,parent");
    check(&keys, "a", "Parent Child\nA B\n", &["B|A"]);
    let file = "A B\nCHILD parent\nchild B\nchildren parent\n";
    check(&keys, "a", file, &["A|B", "child|B", "children|parent"]);
}

#[test]
fn what_does_not_decode_is_rejected_line_by_line() {
    let gbk = encoded("ok\n张三\n李四\n", "gbk");
    check(&options(Text, ""), "a", &gbk, &["ok", "2: *UTF-8; set encoding*", "3: *"]);
    let cut_short = [&gbk[..], b"\xD5\nend"].concat();
    check(&with_encoding("GBK", Text), "a", cut_short, &["ok", "张三", "李四", "4: *GBK*", "end"]);
    check(&with_encoding("bytes", Text), "a", b"\xD5 \0\n", &["\\xd5 \\x00"]);
    check(&options(Text, ""), "a", b"\xFF\xFEa\0\n\0\x00\xD8\n\0b\0", &["a", "2: *UTF-16LE*", "b"]);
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
        (options(Text, "a FROM b"), "fields", "header = true"),
        (options(Jsonl, "a FROM b c"), "fields", "double quotes"),
        (options(Jsonl, "a FROM b[x]"), "fields", "tags[0]"),
        (options(Jsonl, "a int int"), "fields", "follow a type"),
        (keys(r"separator = '\001'"), "separator", r"\u0001"),
        (keys(r"escape = '\'"), "escape", "csv"),
        (keys("thousands = ','\ndecimal_comma = true"), "thousands", "remove"),
        (keys("thousands = '.'\nfields = ['a float']"), "thousands", "decimal_comma"),
        (keys("timezone = 'Europe/Olso'"), "timezone", "Europe/Oslo"),
        (keys("format = 'regex'"), "format", "pattern"),
        (keys("format = 'regex'\npattern = 'a)(b'"), "pattern", "unopened"),
        (keys("format = 'regex'\npattern = '(?<a>.)'\nfields = ['b']"), "fields", "(?<b>...)"),
        (keys("fields = ['a']\nfolder_fields = ['A']"), "folder_fields", "already"),
        (options(Text, "Other"), "fields", "reserved"),
        (options(Jsonl, "_,a"), "fields", "by name"),
        (with_header(Header::Optional, Text, ""), "header", "needs fields"),
        (with_encoding("utf-9", Text), "encoding", "\"utf-8\""),
        (ReadingOptions { separator: Some("\"".into()), ..options(Csv, "") }, "separator", "encloses"),
        (ReadingOptions { max_line: Some(0), ..options(Text, "") }, "max_line", "between"),
    ];
    for (keys, key, words) in mistakes {
        let error = Reading::new(&keys).unwrap_err();
        assert!(error.key == key && error.message.contains(words), "{error:?}");
    }
}

#[test]
fn a_column_is_found_wherever_the_windows_end() {
    let reading = Reading::new(&ReadingOptions { separator: Some(",".into()), ..options(Text, "") }).unwrap();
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

#[test]
fn a_file_may_show_its_separator() {
    let named = keys("format = 'csv'\nheader = true\nfields = ['a', 'b']");
    check(&named, "a", "title, of two\n\"B\";a\n\"x;\ny\";1,5\nB;a\nb;a\n", &["1,5|x;\ny", "a|b"]);
    check(&named, "a", "a|b\n1|2\n", &["1|2"]);
    check(&named, "a", encoded("\u{FEFF}sep=\t\r\na\tb\r\n1\t2", "utf-16le"), &["1|2"]);
    check(&named, "a", "sep=|\na;b\n", &["0: *"]);
    check(&named, "a", "a;c\n", &["0: *no column \"b\"*"]);
    check(&ReadingOptions { separator: Some(",".into()), ..named }, "a", "a;b\n", &["0: *separator = \";\""]);
    check(&options(Csv, "a,b"), "a", "\"sep=;\"\n1,5;2\nsep=;3\n", &["1,5|2", "sep=|3"]);
    check(&keys("separator = ','"), "a", "sep=;\nx\n", &["x"]);
    check(&keys("format = 'csv'\nheader = true"), "a", "sep=,\nname\nx\n", &["x"]);
    check(&options(Text, ""), "a", "sep=;\n", &["sep=;"]);
}

#[test]
fn comments_and_footers_are_not_rows() {
    let keys = keys("format = 'csv'\ncomment = '--'\nskip_footer = 2\nfields = ['a', 'b']");
    let file = "-- x,\"open\n-1,2\n\"3\n-- kept\",4\n--\n5,6\n\"foot\ner\"\n\n-- x\nbad \"\n,\n";
    check(&keys, "a", file, &["-1|2", "3\n-- kept|4", "5|6"]);
    check(&keys, "a", "1,2\n", &[]);
}

#[test]
fn an_escape_stands_before_a_quote_or_itself() {
    let file =
        [r#""a \"b\", c",1"#, r#""C:\dir\\",2"#, r#"5\" disk,3"#, r#""x""y",4"#, r#""open\",5"#].join("\n");
    let expected = [r#"a "b", c|1"#, r"C:\dir\|2", r#"5" disk|3"#, r#"x"y|4"#, "5: *quote*"];
    check(&keys("format = 'csv'\nescape = '\\'\nfields = ['a', 'n']"), "a", file, &expected);
}

#[test]
fn fields_may_be_renamed_or_absent() {
    let fields = r#"['shop FROM "Shop Name"', 'n int FROM a.b', 'raw FROM a.b', 'tip decimal OPTIONAL']"#;
    let keys = keys(&format!("format = 'csv'\nheader = true\nfields = {fields}"));
    check(&keys, "a", "a.b,shop name\n07,x\n", &["x|7|07|NULL"]);
    check(&keys, "a", "tip,a.b,shop name\n0.5,1,x\n", &["x|1|1|0.5"]);
}

#[test]
fn folders_give_fields() {
    let keys = keys("fields = ['a']\nfolder_fields = ['band', 'day date', 'n int FROM hour OPTIONAL']");
    let name = "band=x/Band=A%2FB=/day=2024-01-31/hour=07/p";
    check(&keys, name, "1\n2\n", &["1|A/B=|2024-01-31|7", "2|A/B=*"]);
    check(&keys, "band=__HIVE_DEFAULT_PARTITION__/day=/hour=1", "1\n", &["1|NULL|NULL|NULL"]);
    check(&keys, "band=x/p", "1\n", &["0: no folder day=*"]);
    check(&keys, "band=x/day=soon/p", "1\n", &["0: *\"soon\", is no date*"]);
}

#[test]
fn a_pattern_matches_whole_lines() {
    let pattern = "format = 'regex'\npattern = '(?x) (?<a>x|xy) (?: - (?<N>\\w+) )?  # a comment'\n";
    let file = "xy-7\nx\n\nx-7 \nx-z\n";
    let typed = keys(&format!("{pattern}fields = ['n int', 'a']"));
    check(&typed, "a", file, &["7|xy", "NULL|x", "4: *pattern*", "5: n: *"]);
    check(&keys(pattern), "a", "x-z\n", &["x|z"]);
}

#[test]
fn only_the_keys_that_are_set_add_to_the_meaning() {
    let meaning = |more: &str| {
        Reading::new(&keys(&format!("format = 'csv'\nheader = true\n{more}"))).unwrap().meaning()
    };
    let released = r#"["csv",[[44],true,true,false],"UTF-8",[false,null],"required",[1,null,[0]],"anyone",[["a","int"]],16777216]"#;
    assert_eq!(meaning("fields = ['a int']"), released);
    let more = [
        "escape = '\\'",
        "null = ['']",
        "thousands = ','",
        "comment = '#'",
        "skip_footer = 1",
        "timezone = '+01'",
        "timezone = 'Europe/Oslo'",
        "timezone = 'Asia/Tokyo'",
        "timestamp_format = '%s'",
        "folder_fields = ['b']",
    ];
    let all = more.map(|key| format!("fields = ['a int']\n{key}")).into_iter();
    let all = all.chain(["a int", "a int OPTIONAL", "a int FROM b"].map(|it| format!("fields = ['{it}']")));
    let meanings = std::collections::HashSet::<_>::from_iter(all.map(|keys| meaning(&keys)));
    assert_eq!(meanings.len(), more.len() + 3);
}
