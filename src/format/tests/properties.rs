//! A file's rows depend on its bytes alone, and are the ones that were written.

use std::io;

use fastrand::Rng;

use super::*;

const WHOLE: usize = 1 << 16;
const ENDINGS: [&str; 3] = ["\n", "\r\n", "\r"];

/// `MRSTREAM_SOAK=100` tries a hundred times as many seeds.
pub(super) fn for_each_seed(count: u64, test: impl Fn(&mut Rng)) {
    let times = std::env::var("MRSTREAM_SOAK").map_or(1, |times| times.parse().unwrap());
    for seed in 0..count * times {
        if let Err(message) = crate::error::catch_panic(|| test(&mut Rng::with_seed(seed))) {
            panic!("seed {seed}: {message}");
        }
    }
}

pub(super) fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Gives a few bytes at a time, as a pipe or a network share may, and is sometimes interrupted.
pub(super) struct Trickle<'a>(pub &'a [u8], pub Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self.1.usize(..9) {
            0 => Err(io::ErrorKind::Interrupted.into()),
            most => (&mut self.0).take(most as u64).read(into),
        }
    }
}

/// Any valid reading keys, and a file of everything that they give a meaning to, in no order.
fn awkward(random: &mut Rng) -> (Reading, Vec<u8>) {
    use Format::*;
    let labels =
        ["utf-8", "utf-8", "bytes", "gbk", "gb18030", "shift_jis", "iso-2022-jp", "utf-16le", "utf-16be"];
    let separators = [None, None, None, Some(","), Some("\t"), Some(" "), Some("、"), Some(",,")];
    let mut label = pick(random, &labels);
    let reading = loop {
        let format = pick(random, &[Text, Text, Csv, Csv, Csv, Csv, Jsonl, Json, Lines, KeyValue]);
        let upstream = Upstream {
            separator: pick(random, &["\t", ",", ", ", ",,", " ", ""]).into(),
            quoted: random.bool(),
            columns: vec!["b".into(), "a".into()],
            header: Headed::text(random.bool()),
        };
        let keys = ReadingOptions {
            separator: pick(random, &separators).map(String::from),
            encoding: Some(label.into()),
            header: pick(random, &[Header::None, Header::None, Header::Optional, Header::Required]),
            max_line: random.bool().then(|| random.usize(1..40)),
            escape: (random.u8(..4) == 0).then_some('\\'),
            comment: (random.u8(..4) == 0).then(|| "b".into()),
            skip_footer: random.usize(..12).saturating_sub(9),
            upstream: (random.u8(..6) == 0).then_some(upstream),
            ..options(format, pick(random, &["", "a", "a,b", "b,a int", "a,...,b", "_,a"]))
        };
        if let Ok(reading) = Reading::new(&keys) {
            break reading;
        }
    };
    let mut text = String::new();
    if random.u8(..4) == 0 {
        label = pick(random, &["utf-8", "utf-16le", "utf-16be"]);
        text.push('\u{FEFF}');
    }
    text.push_str(pick(random, &["", "", "", "", "sep=;\n", "sep=;\r", "a;b\n", "\"b\";a\r\n"]));
    let long = "w".repeat(random.usize(25..70));
    #[rustfmt::skip]
    let pieces = [
        "\n", "\n", "\n", "\r\n", "\r\n", "\r", "\"", "\"", "\"\"", ",\"", "\",", "\n\"", "\"\n", ",", ",", " ", "\t", "、",
        "\u{3000}", "a", "b", "7", "-12", "表", "\u{A0A}", "\u{1F600}", "\0", "\u{FEFF}", "a,b\n", "B\tA\r\n",
        "{\"a\":1,\"b\":\"x\"}\n", ";", ";\"", "\\", &long,
    ];
    text.extend((0..random.usize(..45)).map(|_| pick(random, &pieces)));
    let mut file = encoded(&text, label);
    if random.u8(..4) == 0 {
        file.insert(random.usize(..=file.len()), pick(random, &[0x81, 0xD8, 0xFF, 0x1B]));
    }
    (reading, file)
}

#[test]
fn chunk_size_and_short_reads_change_nothing() {
    for_each_seed(1500, |random| {
        let (reading, file) = awkward(random);
        let whole = read(&reading, ("part-r-00000", &file[..]), WHOLE, None);
        for chunk_bytes in [1, random.usize(2..12), random.usize(12..100)] {
            let cut = read(&reading, ("part-r-00000", Trickle(&file, random.fork())), chunk_bytes, None);
            assert_eq!(cut, whole, "chunks of {chunk_bytes}: {} by {reading:?}", file.escape_ascii());
        }
    });
}

/// Reads a file at each of these lengths in turn, as the engine would, and compares with reading it afresh.
/// Tells how often that resumed.
pub(super) fn follow(
    reading: &Reading,
    file: &[u8],
    lengths: impl Iterator<Item = usize>,
    chunk_bytes: usize,
) -> usize {
    let (mut kept, mut resume, mut resumed) = (Vec::new(), None::<Resume>, 0);
    for len in lengths {
        if resume.is_none() {
            kept.clear();
        }
        resumed += usize::from(resume.is_some());
        let start = resume.as_ref().map_or(0, |it| it.offset as usize);
        let more = read(reading, ("part-r-00000", &file[start..len]), chunk_bytes, resume.take());
        let rows = more.map(|pass| {
            let rows = [&kept[..], &pass.rows].concat();
            kept.extend_from_slice(&pass.rows[..pass.settled]);
            resume = postcard::from_bytes(&postcard::to_stdvec(&pass.resume).unwrap()).unwrap();
            rows
        });
        let afresh = read(reading, ("part-r-00000", &file[..len]), WHOLE, None).map(|pass| pass.rows);
        assert_eq!(rows, afresh, "from {start}: {} by {reading:?}", file[..len].escape_ascii());
    }
    resumed
}

#[test]
fn resuming_after_an_append_at_any_byte_changes_nothing() {
    let resumed = std::cell::Cell::new(0);
    for_each_seed(300, |random| {
        let (reading, file) = awkward(random);
        let chunk_bytes = pick(random, &[3, 20, WHOLE]);
        resumed.update(|sum| sum + follow(&reading, &file, 0..=file.len(), chunk_bytes));
        follow(&reading, &file, (0..=file.len()).filter(|_| random.u8(..20) == 0), chunk_bytes);
    });
    assert!(resumed.get() > 8000, "only {} passes resumed", resumed.get());
}

#[test]
fn half_a_line_ending_does_not_make_a_row_too_long() {
    let reading = Reading::new(&ReadingOptions { max_line: Some(5), ..options(Format::Csv, "a") }).unwrap();
    let file = encoded("\u{FEFF}\"a\nb\"\n", "utf-16le");
    follow(&reading, &file, 0..=file.len(), WHOLE);
}

#[test]
fn an_append_is_read_from_the_last_whole_row() {
    let keys = ReadingOptions { header: Header::Required, ..options(Format::Csv, "a,b") };
    let reading = Reading::new(&keys).unwrap();
    for label in ["utf-8", "utf-16le", "utf-16be"] {
        let settled = encoded("\u{FEFF}title\r\nB,A\r\n表,\"x\ny\"\r\n", label);
        let file = [settled.clone(), encoded("1,2", label)].concat();
        let pass = read(&reading, ("a.csv", &file[..]), WHOLE, None).unwrap();
        assert_eq!((pass.rows.len(), pass.settled), (2, 1));
        assert_eq!(pass.resume.unwrap().offset, settled.len() as u64);
    }
    let file = compressed("a.gz", b"a,b\n1,2\n");
    assert_eq!(read(&reading, ("a.gz", &file[..]), WHOLE, None).unwrap().resume, None);
}

/// A value that `format` can hold, and one way to write it.
fn value(random: &mut Rng, format: Format) -> (String, String) {
    let pieces =
        ["x", "Yy", "表", "0", "a-long-stretch-of-text-to-cross-a-window", " ", ",", "\"", "\n", "\r\n"];
    let pieces = &pieces[..if format == Format::Text { 5 } else { pieces.len() }];
    let value: String = (0..random.usize(1..5)).map(|_| pick(random, pieces)).collect();
    let written = match format {
        Format::Jsonl => serde_json::to_string(&value).unwrap(),
        Format::Csv if value.contains([' ', ',', '"', '\n']) || random.bool() => {
            format!("\"{}\"", value.replace('"', "\"\""))
        }
        _ => value.clone(),
    };
    (value, written)
}

/// A table of `a text, n int` as someone might save it, with each row's line number and values.
fn table(random: &mut Rng, keys: &ReadingOptions) -> (String, Vec<(u64, Vec<String>)>) {
    let ending = pick(random, &ENDINGS);
    let named = keys.header == Header::Required || keys.header == Header::Optional && random.bool();
    let line = |random: &mut Rng, a: &str, n: &str| {
        let mut pad = || pick(random, &["", "", " ", "  "]);
        let (a, n) = (format!("{}{a}{}", pad(), pad()), format!("{}{n}{}", pad(), pad()));
        let separator =
            keys.separator.as_deref().unwrap_or(if keys.format == Format::Csv { "," } else { "\u{3000}" });
        match keys.format {
            Format::Jsonl => format!("{{\"n\":{n},\"more\":{{\"a\":[]}},\"a\":{a}}}{ending}"),
            _ if named => format!("{n}{separator}more{separator}{a}{ending}"),
            _ => format!("{a}{separator}{n}{ending}"),
        }
    };
    let (mut text, mut rows) = (String::new(), Vec::new());
    if keys.header == Header::Required {
        text += &format!("A title{ending}").repeat(random.usize(..3));
    }
    for row in 0..random.usize(1..30) {
        text += &format!(" {ending}").repeat(random.usize(..5) / 4);
        if named && (row == 0 || random.u8(..10) == 0) {
            text += &line(random, "A", "n");
        }
        let ((a, written), n) =
            (value(random, keys.format), (random.i64(..) >> random.u32(..64)).to_string());
        let number = 1 + text.replace("\r\n", "\n").matches(['\n', '\r']).count();
        text += &line(random, &written, &n);
        rows.push((number as u64, vec![a, n]));
    }
    text.truncate(text.len() - ending.len() * random.usize(..2));
    (text, rows)
}

#[test]
fn a_table_is_read_back_however_it_was_saved() {
    for_each_seed(400, |random| {
        let mut keys = options(pick(random, &[Format::Text, Format::Csv, Format::Jsonl]), "a,n int");
        if keys.format != Format::Jsonl {
            keys.separator = pick(random, &[None, None, Some("\t"), Some(";"), Some("、")]).map(String::from);
            keys.header = pick(random, &[Header::None, Header::Optional, Header::Required]);
        }
        let (mut text, expected) = table(random, &keys);
        let label =
            pick(random, &["utf-8", "utf-16le", "utf-16be", "gbk", "big5", "shift_jis", "iso-2022-jp"]);
        if label.starts_with("utf") && random.bool() {
            text.insert(0, '\u{FEFF}');
            keys.encoding = pick(random, &[None, Some("gbk"), Some("bytes")]).map(String::from);
        } else {
            keys.encoding = Some(label.into());
        }
        let (name, bytes) =
            (pick(random, &[["a.txt"].as_slice(), &COMPRESSED].concat()), encoded(&text, label));
        let (first, second) = bytes.split_at(random.usize(..=bytes.len()));
        let file = [compressed(name, first), compressed(name, second)].concat();

        let (reading, chunk_bytes) = (Reading::new(&keys).unwrap(), pick(random, &[1, 7, 100, WHOLE]));
        let pass = read(&reading, (name, Trickle(&file, random.fork())), chunk_bytes, None).unwrap();
        let good = |row| match row {
            Seen::Good { number, fields, .. } => (number, fields),
            bad => panic!("{bad:?}"),
        };
        assert_eq!(pass.rows.into_iter().map(good).collect::<Vec<_>>(), expected, "{text:?} by {keys:?}");
    });
}

#[test]
fn a_compressed_file_cut_anywhere_is_rejected_whole() {
    for name in COMPRESSED {
        let file = compressed(name, b"one\ntwo\nthree\n");
        for len in 1..file.len() {
            let rows = rows_of(&ReadingOptions::default(), name, &file[..len]);
            assert!(matches!(&rows[..], [cause] if cause.contains("cut short")), "{name} at {len}: {rows:?}");
        }
    }
}

#[test]
fn regular_rows_are_read_as_the_general_way_would() {
    let values = "a|A|b|B|ab|7|-12|123456789012|20150102|1.5||\"a\"|é|表| |\u{A0}|x\ty|\"\"|\"7\"|\" a,\t\"|\"a\"\"\"|\"a\"b|5\"|#";
    let values: Vec<_> = values.split('|').collect();
    for_each_seed(200, |random| {
        let fields = pick(random, &["", "a int", "a,b", "a,b int", "b decimal,_,a", "_,a,b date"]);
        let headers = [Header::None, Header::Required, Header::Optional];
        let keys = ReadingOptions {
            separator: pick(random, &[None, None, Some("\t"), Some(" "), Some("-"), Some("a")])
                .map(String::from),
            header: pick(random, &headers[..if fields.is_empty() { 2 } else { 3 }]),
            max_line: random.bool().then_some(12),
            comment: random.bool().then(|| "#".into()),
            null: if random.bool() { ["a", "7", ""].map(String::from).into() } else { Vec::new() },
            ..options(pick(random, &[Format::Text, Format::Csv]), fields)
        };
        let separator =
            keys.separator.as_deref().unwrap_or(if keys.format == Format::Csv { "," } else { " " });
        let mut file = format!("a{separator}b\n");
        for _ in 0..60 {
            let width = if random.u8(..8) == 0 { random.usize(..5) } else { fields.split(',').count() };
            let row: Vec<_> = (0..width).map(|_| pick(random, &values)).collect();
            let times = if random.u8(..250) == 0 { 300 } else { 1 };
            file += &(row.join(separator) + pick(random, &ENDINGS)).repeat(times);
        }
        // One line that does not decode sends its whole chunk the general way.
        let reading = Reading::new(&keys).unwrap();
        let [regular, mut general] = [&b""[..], b"\xFF\n"].map(|end| {
            let pass = read(&reading, ("a", file.as_bytes().chain(end)), WHOLE, None);
            pass.map(|pass| pass.rows).unwrap_or_default()
        });
        general.pop();
        assert_eq!(regular, general, "{file:?} by {keys:?}");
    });
}

/// `read` compares each chunk's blocks with its rows.
#[test]
fn json_lines_of_one_shape_are_read_as_the_general_way_would() {
    let usual =
        [r#""x""#, r#""7""#, r#""""#, "7", "-0", "1.50", "null", r#""2015-01-02""#, "true", "[1, {}]"];
    let odd_strings = [r#""\u00e9""#, r#""\q""#, "\"\t\""];
    let odd =
        [&odd_strings[..], &["07", "1.", "1e2", "-", "nul", "{}", r#"{"c": 1}"#, "[", "1 ", "1}"]].concat();
    for_each_seed(300, |random| {
        let fields =
            pick(random, &["a,b", "a int,c FROM b.c", "A decimal,b", "b date", "c float FROM b.c,z"]);
        let shapes = [
            r#"{"a":?,"b":?}"#,
            r#"{"b": {"c": ?, "a rather long key": ?}, "a": ?} "#,
            r#"{"a":?,"A":?,"a":?}"#,
        ];
        let (shape, values) = (pick(random, &shapes), [pick(random, &usual), pick(random, &usual)]);
        let mut file = String::new();
        for _ in 0..80 {
            let mut line = if random.u8(..60) == 0 { pick(random, &shapes) } else { shape }.to_owned();
            while line.contains('?') {
                let choices = if random.u8(..50) == 0 { &odd[..] } else { &values };
                line = line.replacen('?', pick(random, choices), 1);
            }
            file += &(line + pick(random, &ENDINGS));
        }
        assert_eq!(rows_of(&options(Format::Jsonl, fields), "a", &file).len(), 80, "{file}");
    });
}
