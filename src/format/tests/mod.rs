//! Tests of the whole way from bytes to rows, and the reader that they share.

mod advice;
mod compression;
mod formats;
mod json;
mod notation;
mod properties;
mod tuples;
mod upstream;

use std::io::{Read, Write};

use super::row::BadRow;
use super::*;
use crate::value::{Block, LateColumns, Value};

/// All that a mapper can learn of a row.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Seen {
    Good { number: u64, offset: u64, line: Vec<u8>, fields: Vec<String>, columns: Vec<String> },
    Bad { number: u64, cause: String, text: Vec<u8> },
}

/// What one pass over a file gave.
#[derive(Debug, Default, PartialEq, Eq)]
struct Pass {
    rows: Vec<Seen>,
    /// How many of the rows are terminated.
    settled: usize,
    resume: Option<Resume>,
}

/// The error is the cause for which the file is rejected.
fn read(
    reading: &Reading,
    (name, mut file): (&str, impl Read),
    chunk_bytes: usize,
    resume: Option<Resume>,
) -> Result<Pass, String> {
    let cause = |error| match error {
        ReadError::Rejected(cause) => cause,
        ReadError::Io(error) => format!("I/O: {error}"),
    };
    let limits = ChunkLimits { chunk_bytes, window_bytes: 8 << 20 };
    let mut chunker = Chunker::new(&mut file, name.as_bytes(), reading, resume, limits).map_err(cause)?;
    let (mut pass, mut buffer) = (Pass::default(), b"left \"over\r\n\xFF".repeat(chunk_bytes % 9));
    while let Some(chunk) = chunker.next(buffer).map_err(cause)? {
        let before = pass.rows.len();
        let visited = reading.for_each_row(&chunk, |row| {
            pass.rows.push(seen(reading, row));
            Ok(())
        });
        visited.map_err(|error| error.to_string())?;
        let one_by_one = Vec::from_iter(pass.rows[before..].iter().cloned().map(fields));
        assert_eq!(in_blocks(reading, &chunk), one_by_one);
        if !chunk.is_unterminated() {
            pass.settled = pass.rows.len();
        }
        buffer = chunk.into_buffer();
    }
    Ok(Pass { resume: chunker.finish(), ..pass })
}

/// The fields of a good row, or else the row.
fn fields(row: Seen) -> Result<Vec<String>, Seen> {
    if let Seen::Good { fields, .. } = row { Ok(fields) } else { Err(row) }
}

fn in_blocks(reading: &Reading, chunk: &Chunk) -> Vec<Result<Vec<String>, Seen>> {
    let mut take = |block: Block, _: &dyn LateColumns, rows: &mut Vec<_>| {
        let row = |row| block.columns.iter().map(|column| shown(column.unwrap().value(row))).collect();
        rows.extend((0..block.rows).map(row).map(Ok));
        Ok(true)
    };
    let mut rows = Vec::new();
    let visited = reading.for_each(chunk, &mut rows, Some(&mut take), |row, rows| {
        rows.push(fields(seen(reading, row)));
        Ok(())
    });
    visited.map(|()| rows).unwrap()
}

fn seen(reading: &Reading, row: Result<&Row, BadRow>) -> Seen {
    let row = match row {
        Ok(row) => row,
        Err(bad) => return Seen::Bad { number: bad.number, cause: bad.cause, text: bad.text.into() },
    };
    let field = |index| {
        if let Some(plain) = row.plain_field(index) {
            assert_eq!(Value::Text(plain.bytes()), row.field(index));
            assert!(str::from_utf8(plain.bytes()).is_ok_and(|text| !text.contains(['\0', '\x01'])));
        }
        shown(row.field(index))
    };
    let fields = (0..reading.fields().len()).map(field).collect();
    let columns =
        (0..).map(|index| row.column(index)).take_while(|it| *it != Value::Null).map(shown).collect();
    Seen::Good { number: row.number, offset: row.offset(), line: row.line().into(), fields, columns }
}

fn shown(value: Value) -> String {
    let mut text = if value == Value::Null { b"NULL".into() } else { Vec::new() };
    value.print(&mut text);
    String::from_utf8(text).unwrap_or_else(|error| error.as_bytes().escape_ascii().to_string())
}

/// A file in brief: for each row its fields joined by `|`, or else its line; `LINE: CAUSE` for a reject.
fn rows_of(options: &ReadingOptions, name: &str, file: impl AsRef<[u8]>) -> Vec<String> {
    let brief = |row| match row {
        Seen::Good { fields, line, .. } if fields.is_empty() => shown(Value::Text(&line)),
        Seen::Good { fields, .. } => fields.join("|"),
        Seen::Bad { number, cause, .. } => format!("{number}: {cause}"),
    };
    match read(&Reading::new(options).unwrap(), (name, file.as_ref()), 1 << 16, None) {
        Ok(pass) => pass.rows.into_iter().map(brief).collect(),
        Err(cause) => vec![format!("0: {cause}")],
    }
}

/// Compares [`rows_of`] with `expected`, where a `*` stands for any text.
#[track_caller]
fn check(options: &ReadingOptions, name: &str, file: impl AsRef<[u8]>, expected: &[&str]) {
    let rows = rows_of(options, name, file);
    let fits = |(row, pattern): (&String, &&str)| {
        let pattern = format!("(?s)^{}$", regex::escape(pattern).replace(r"\*", ".*"));
        regex::Regex::new(&pattern).unwrap().is_match(row)
    };
    assert!(rows.len() == expected.len() && rows.iter().zip(expected).all(fits), "{rows:#?}");
}

/// `fields` is a list with commas.
fn options(format: Format, fields: &str) -> ReadingOptions {
    let fields = (!fields.is_empty()).then(|| fields.split(',').map(String::from).collect());
    ReadingOptions { format, fields, ..ReadingOptions::default() }
}

fn encoded(text: &str, label: &str) -> Vec<u8> {
    match label {
        "utf-16le" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "utf-16be" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        "bytes" => text.into(),
        _ => encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(text).0.into(),
    }
}

const COMPRESSED: [&str; 7] = ["a.gz", "a.zst", "a.bz2", "a.xz", "a.deflate", "a.snappy", "a.lz4"];

/// One member of a file of this name.
fn compressed(name: &str, bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    match name.rsplit('.').next() {
        Some("gz") => flate2::write::GzEncoder::new(&mut out, flate2::Compression::fast()).write_all(bytes),
        Some("bz2") => bzip2::write::BzEncoder::new(&mut out, bzip2::Compression::best()).write_all(bytes),
        Some("zst") => zstd::stream::copy_encode(bytes, &mut out, 1),
        Some("xz") => liblzma::copy_encode(bytes, &mut out, 0),
        Some("deflate") => flate2::write::ZlibEncoder::new(&mut out, Default::default()).write_all(bytes),
        Some("snappy") => {
            out.write_all(&block(bytes, |it| snap::raw::Encoder::new().compress_vec(it).unwrap()))
        }
        Some("lz4") => out.write_all(&block(bytes, lz4_flex::block::compress)),
        _ => out.write_all(bytes),
    }
    .unwrap();
    out
}

/// One of Hadoop's blocks, in small pieces.
fn block(bytes: &[u8], compress: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let length = |bytes: &[u8]| (bytes.len() as u32).to_be_bytes().to_vec();
    let pieces = bytes.chunks(9).map(compress).flat_map(|piece| [length(&piece), piece]);
    [length(bytes)].into_iter().chain(pieces).flatten().collect()
}

/// Reading keys as a config has them.
fn keys(toml: &str) -> ReadingOptions {
    let table: toml::Table = toml.parse().unwrap_or_else(|error| panic!("{toml}: {error}"));
    let text = |key| table.get(key).and_then(|it| it.as_str()).map(String::from);
    let list = |key| table.get(key).map(|it| it.clone().try_into::<Vec<String>>().unwrap());
    let is_set = |key| table.get(key).and_then(|it| it.as_bool()) == Some(true);
    let formats = [Format::Csv, Format::Jsonl, Format::Json, Format::Regex, Format::Parquet];
    let format = formats.into_iter().find(|it| text("format").as_deref() == Some(it.name()));
    ReadingOptions {
        format: format.unwrap_or_default(),
        separator: text("separator"),
        escape: text("escape").map(|it| it.parse().unwrap()),
        pattern: text("pattern"),
        fields: list("fields"),
        folder_fields: list("folder_fields").unwrap_or_default(),
        date_format: text("date_format"),
        timestamp_format: text("timestamp_format"),
        timezone: text("timezone"),
        decimal_comma: is_set("decimal_comma"),
        thousands: text("thousands").map(|it| it.parse().unwrap()),
        null: list("null").unwrap_or_default(),
        comment: text("comment"),
        skip_footer: table.get("skip_footer").map_or(0, |it| it.as_integer().unwrap() as usize),
        header: if is_set("header") { Header::Required } else { Header::None },
        ..ReadingOptions::default()
    }
}
