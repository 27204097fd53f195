//! An update reduces the ranges that it touches and copies the rest, with the rows of a batch run.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use fastrand::Rng;

use crate::observe::lines;
use crate::sandbox::Sandbox;

const FIELDS: &str = "fields = ['k int', 'v int']\nkey = ['k']\n";
const SUMS: &str = "reduce = 'aggregate'\nemit = ['k', 'sum(v) AS total']\n";

type Files = BTreeMap<String, Vec<(u32, u32)>>;

fn sums(files: &Files) -> Vec<(u32, u32)> {
    let mut sums = BTreeMap::new();
    files.values().flatten().for_each(|&(key, value)| *sums.entry(key).or_default() += value);
    sums.into_iter().collect()
}

/// Adds, replaces and removes files of a few scattered rows or of many neighbouring ones.
fn check_edits(keys: &str, seed: u64, expected: impl Fn(&Files) -> String) -> Sandbox {
    let (sandbox, random, mut files) = (Sandbox::with_job(keys), &mut Rng::with_seed(seed), Files::new());
    for round in 0..7 {
        let name = format!("in/{}", if round == 0 { 0 } else { random.u8(1..4) });
        let (count, first) = ([1, 5, 1500][random.usize(..3)], random.u32(..40_000));
        let rows: Vec<_> = match (round, count) {
            (0, _) => (0..6000).map(|key| (5 * key, 1)).collect(),
            (_, 1500) => (first..first + count).map(|key| (key, 2)).collect(),
            _ => (0..count).map(|_| (random.u32(..31_000), random.u32(..9))).collect(),
        };
        if round == 5 || random.u8(..4) == 0 && files.contains_key(&name) {
            let name = if round == 5 { "in/0" } else { &name };
            sandbox.remove(name);
            files.remove(name);
        } else {
            sandbox
                .write(&name, String::from_iter(rows.iter().map(|(key, value)| format!("{key} {value}\n"))));
            files.insert(name, rows);
        }
        sandbox.once().succeeds();
        assert!(sandbox.cat() == expected(&files), "round {round} of {keys}");
    }
    sandbox
}

fn print(rows: Vec<(u32, u32)>, separator: char) -> String {
    rows.iter().map(|(key, total)| format!("{key}{separator}{total}\n")).collect()
}

#[test]
fn spliced_text_is_that_of_a_batch_run() {
    check_edits(&format!("{FIELDS}{SUMS}output_header = true\nreducers = 2"), 1, |files| {
        format!("k\ttotal\n{}", print(sums(files), '\t'))
    });
}

#[test]
fn spliced_and_compressed_csv_of_a_size_is_that_of_a_batch_run() {
    let keys = "part_size = '4KiB'\noutput_format = 'csv'\noutput_compression = 'zstd'";
    check_edits(&format!("{FIELDS}{SUMS}{keys}"), 2, |files| format!("k,total\n{}", print(sums(files), ',')));
}

#[test]
fn spliced_rows_are_numbered_as_in_a_batch_run() {
    let keys = format!("{FIELDS}order = ['v']\nemit = ['row_number()', 'k', 'v']\npart_size = '16KiB'");
    check_edits(&keys, 3, |files| {
        let mut rows: Vec<_> = files.values().flatten().collect();
        rows.sort();
        (1..).zip(rows).map(|(number, (key, value))| format!("{number}\t{key}\t{value}\n")).collect()
    });
}

/// Bytes that are changed behind mrstream's back show which rows it copies.
#[test]
fn only_the_touched_range_of_a_part_is_reduced_again() {
    let sandbox = Sandbox::with_job("");
    sandbox.write("in/a", lines(0..20_000)).once().succeeds();
    let part = File::options().write(true).open(sandbox.path("out/part-r-00000")).unwrap();
    let modified = part.metadata().unwrap().modified().unwrap();
    let row_bytes = lines(0..1).len() as u64;
    for row in [0, 10_001, 19_999] {
        part.write_all_at(b"#", row * row_bytes).unwrap();
    }
    part.set_modified(modified).unwrap();
    sandbox.write("in/b", lines(10_001..10_002)).once().succeeds();
    let rows = sandbox.output("out");
    let marked: Vec<_> =
        rows.lines().enumerate().filter(|(_, row)| row.starts_with('#')).map(|it| it.0).collect();
    assert_eq!(marked, [0, 20_000]);
}

#[test]
fn parts_keep_their_size_and_their_cuts() {
    let sandbox = Sandbox::with_job("part_size = '8KiB'");
    let check_sizes = |rows: String| {
        let sizes: Vec<_> = sandbox.files().into_values().map(|(_, bytes)| bytes).collect();
        assert!(sizes.iter().all(|bytes| (2 << 10..=12 << 10).contains(bytes)), "{sizes:?}");
        assert!(sandbox.output("out") == rows);
    };
    sandbox.write("in/a", lines(0..4000)).write("in/c", lines(8000..12_000)).once().succeeds();
    check_sizes(lines(0..4000) + &lines(8000..12_000));

    assert_eq!(sandbox.write("in/b", lines(5000..5001)).rewritten().len(), 1);
    let (parts, written) =
        (sandbox.files().len(), sandbox.write("in/b", lines(4000..8000)).rewritten().len());
    assert_eq!(sandbox.files().len(), parts - 1 + written);
    check_sizes(lines(0..12_000));

    assert!(sandbox.remove("in/a").rewritten().len() <= 2);
    check_sizes(lines(4000..12_000));
}

#[test]
fn parts_have_their_size_however_many_rows_a_record_gives() {
    let keys = "join = { key = ['k'] }\nemit = ['k', 'v', 'other.v']\npart_size = '16KiB'";
    let sandbox = Sandbox::with_job(&format!("{FIELDS}{keys}"));
    let rows = (0..3000).map(|row| format!("{} {row}\n", if row < 2000 { row } else { row / 10 * 10 }));
    sandbox.write("in/a", String::from_iter(rows)).once().succeeds();
    let sizes: Vec<_> = sandbox.files().into_values().map(|(_, bytes)| bytes).collect();
    assert!(sizes.iter().all(|bytes| (4 << 10..=32 << 10).contains(bytes)), "{sizes:?}");
    assert_eq!(sandbox.output("out").lines().count(), 2000 + 100 * 100);
}
