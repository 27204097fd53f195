//! A file that takes much memory to read is read or fails the job. Its rows never depend on `memory`.

use std::io::Write;

use crate::sandbox::Sandbox;

fn job(sandbox: &Sandbox, memory: &str, keys: &str) {
    sandbox.config(&format!("memory = '{memory}'\n[jobs.job]\ninput = 'in'\noutput = 'out'\n{keys}"));
}

#[track_caller]
fn needs(sandbox: &Sandbox, keys: &str, memory: &str, rows: &str) {
    job(sandbox, "32MiB", keys);
    sandbox.once().exits(1).says("in/a").says("raise memory");
    assert_eq!(sandbox.parts("out"), [""; 0]);
    job(sandbox, memory, keys);
    sandbox.once().succeeds();
    assert_eq!(sandbox.output("out"), rows);
}

#[test]
fn a_large_window_fails_the_job_until_there_is_memory_for_it() {
    use liblzma::stream::{Check, Filters, LzmaOptions, Stream};
    let mut options = LzmaOptions::new_preset(0).unwrap();
    let stream = Stream::new_stream_encoder(Filters::new().lzma2(options.dict_size(64 << 20)), Check::Crc32);
    let mut xz = liblzma::write::XzEncoder::new_stream(Vec::new(), stream.unwrap());
    xz.write_all(b"row\n").unwrap();
    needs(Sandbox::new().write("in/a.xz", xz.finish().unwrap()), "", "256MiB", "row\n");

    let mut zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
    zstd.window_log(27).unwrap();
    zstd.write_all(b"row\n").unwrap();
    needs(Sandbox::new().write("in/a.zst", zstd.finish().unwrap()), "", "512MiB", "row\n");

    // Hadoop's framing, with one block of 5 MiB.
    let text = ("x".repeat(1023) + "\n").repeat(5 << 10);
    let piece = lz4_flex::block::compress(text.as_bytes());
    let lengths = [text.len(), piece.len()].map(|len| (len as u32).to_be_bytes());
    let file = [lengths.as_flattened(), &piece].concat();
    let count = "key = []\nreduce = 'aggregate'\nemit = ['count(*)']";
    needs(Sandbox::new().write("in/a.lz4", file), count, "40MiB", "5120\n");
}

#[test]
#[cfg(feature = "parquet")]
fn so_does_a_large_footer() {
    let table = "{'n': [7]}, metadata={'note': 'x' * (5 << 20)}";
    let Some(sandbox) = super::parquet_values::written(table, "") else { return };
    needs(&sandbox, "format = 'parquet'\nfields = ['n int']", "512MiB", "7\n");
}

/// Each column has a dictionary and pages of a megabyte, which together are more than the bound.
#[test]
#[cfg(all(feature = "parquet", target_os = "linux"))]
fn a_wide_row_group_is_read_within_the_memory_bound() {
    let table =
        "{f'c{c}': [None if n == c else f'{n} {c} ' + 'x' * 2000 for n in range(1100)] for c in range(60)}
                 | {'l': [[n, None] if n % 2 else [] for n in range(1100)], 'n': range(1100)}";
    let Some(sandbox) = super::parquet_values::written(table, "") else { return };
    let columns = Vec::from_iter((0..60).map(|c| format!("c{c}")));
    let fields = [&columns[..], &["l".into(), "n int".into()]].concat();
    let tests = columns.iter().map(|c| format!("starts_with({c}, n || ' {} ')", &c[1..]));
    let all = Vec::from_iter(tests).join(" AND ");
    let emit = [format!("count(*) FILTER (WHERE {all})"), "max(l) FILTER (WHERE n = 1099)".into()];
    let keys =
        format!("format = 'parquet'\nfields = {fields:?}\nkey = []\nreduce = 'aggregate'\nemit = {emit:?}");
    job(&sandbox, "32MiB", &keys);
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    assert_eq!(sandbox.output("out"), "1040\t[1099,null]\n");
    crate::memory::assert_within_bound(&daemon);
}
