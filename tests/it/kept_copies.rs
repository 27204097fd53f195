//! Under `on_delete = "keep"`, a file that is compressed, or saved anew with more in it, still counts once.

use std::fs::File;
use std::io::Write;

use crate::observe::lines;
use crate::sandbox::Sandbox;

const KEEP: &str = "on_delete = 'keep'";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap()
}

/// A job that has read `in/a.log`.
fn with_log(keys: &str, text: &str) -> Sandbox {
    let sandbox = Sandbox::with_job(&format!("{KEEP}\n{keys}"));
    sandbox.write("in/a.log", text).once().succeeds();
    sandbox
}

#[track_caller]
fn gives(sandbox: &Sandbox, rows: &str) {
    sandbox.once().succeeds();
    let output = sandbox.output("out");
    assert!(output == rows, "{} rows for {}", output.lines().count(), rows.lines().count());
}

#[test]
fn a_rotated_and_compressed_log_counts_once_whichever_steps_are_seen() {
    let (text, packed) = (lines(0..100), gzip(&lines(0..100)));
    let steps: [&dyn Fn(&Sandbox) -> &Sandbox; 5] = [
        &|it| it.rename("in/a.log", "in/a.log.1").write("in/a.log", ""),
        &|it| it.write("in/a.log.1.gz", &packed[..40]),
        &|it| it.append("in/a.log.1.gz", &packed[40..]),
        &|it| it.remove("in/a.log.1"),
        &|it| it.rename("in/a.log.1.gz", "in/a.log.2.gz"),
    ];
    for seen in 0..16 {
        let sandbox = with_log("on_bad_record = 'skip'", &text);
        for (number, step) in steps.iter().enumerate() {
            step(&sandbox);
            if seen >> number & 1 == 1 {
                sandbox.once().succeeds();
            }
        }
        gives(&sandbox, &text);
        assert_eq!(sandbox.rejects("out"), []);
        gives(sandbox.remove("in/a.log.2.gz"), &text);
    }
}

#[test]
fn lines_that_were_added_before_the_compression_count_too() {
    for keys in ["", "append_only = true"] {
        let sandbox = with_log(keys, &lines(0..40_000));
        gives(sandbox.append("in/a.log", lines(40_000..40_010)), &lines(0..40_010));
        let packed = zstd::encode_all(lines(0..40_020).as_bytes(), 1).unwrap();
        gives(sandbox.remove("in/a.log").write("in/old/a.log-20240101.zst", packed), &lines(0..40_020));
    }
}

#[test]
fn a_log_that_leaves_the_input_before_it_is_compressed_counts_once() {
    let sandbox = with_log("exclude = ['*.1']", "1\n");
    gives(sandbox.append("in/a.log", "2\n").rename("in/a.log", "in/a.log.1"), "1\n");
    // As `gzip` does.
    let written = sandbox.path("in/a.log.1").metadata().unwrap().modified().unwrap();
    sandbox.write("in/a.log.2.gz", gzip("1\n2\n")).remove("in/a.log.1");
    File::open(sandbox.path("in/a.log.2.gz")).unwrap().set_modified(written).unwrap();
    gives(&sandbox, "1\n2\n");
}

#[test]
fn a_copy_stands_for_one_file_under_any_name() {
    let sandbox = with_log("", "1\n");
    gives(sandbox.write("in/b.log", "1\n").write("in/z.gz", gzip("1\n")), "1\n1\n1\n");
    gives(sandbox.remove("in/a.log"), "1\n1\n");
    gives(sandbox.remove("in/b.log"), "1\n1\n");
}

#[test]
fn what_is_no_copy_takes_no_rows_away() {
    let sandbox = with_log("", "1\n");
    gives(sandbox.remove("in/a.log").write("in/a.log.gz", gzip("2\n")), "1\n2\n");

    let sandbox = with_log("", "1\n");
    gives(sandbox.remove("in/a.log").write("in/other.gz", gzip("1\n2\n")), "1\n1\n2\n");

    let sandbox = with_log("", "1\n");
    gives(sandbox.remove("in/a.log"), "1\n");
    gives(sandbox.write("in/a.log.gz", gzip("1\n")), "1\n1\n");

    let (sandbox, packed) = (with_log("on_bad_record = 'skip'", "1\n"), gzip("1\n"));
    gives(sandbox.remove("in/a.log").write("in/a.log.gz", &packed[..packed.len() - 2]), "1\n");
}

#[test]
fn a_longer_version_that_is_renamed_over_a_file_is_that_file() {
    let sandbox = with_log("", "1\n2");
    gives(sandbox.write("in/.new", "1\n23\n4\n").rename("in/.new", "in/a.log"), "1\n23\n4\n");
    // This time it is read under its temporary name.
    sandbox.write("in/a.new", "1\n23\n4\n5\n").once().succeeds();
    gives(sandbox.rename("in/a.new", "in/a.log"), "1\n23\n4\n5\n");
    gives(
        sandbox.write("in/.new", "6\n7\n8\n9\n99\n").rename("in/.new", "in/a.log"),
        "1\n23\n4\n5\n6\n7\n8\n9\n99\n",
    );
}

#[test]
fn a_rotated_file_is_not_taken_for_the_start_of_its_successor() {
    let sandbox = with_log("", "1\n");
    gives(sandbox.rename("in/a.log", "in/a.log.1").write("in/a.log", "1\n2\n"), "1\n1\n2\n");
}

fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

/// A job that has read `in/a.log.gz`.
fn with_archive(text: &str) -> Sandbox {
    let sandbox = Sandbox::with_job(&format!("{KEEP}\non_bad_record = 'skip'"));
    sandbox.write("in/a.log.gz", gzip(text)).once().succeeds();
    sandbox
}

#[test]
fn a_file_that_is_decompressed_or_recompressed_counts_once_whichever_steps_are_seen() {
    let text = lines(0..40_000);
    for (name, bytes) in [("in/a.log", text.clone().into_bytes()), ("in/a.log.zst", zstd(&text))] {
        for seen in 0..4 {
            let sandbox = with_archive(&text);
            sandbox.write(name, "");
            for (number, part) in [&bytes[..41], &bytes[41..]].into_iter().enumerate() {
                sandbox.append(name, part);
                if seen >> number & 1 == 1 {
                    sandbox.once().succeeds();
                }
            }
            gives(sandbox.remove("in/a.log.gz"), &text);
            gives(sandbox.write("in/a.log.gz", gzip(&text)).remove(name), &text);
            gives(sandbox.remove("in/a.log.gz"), &text);
        }
    }
}

#[test]
fn a_decompressed_file_may_have_grown_or_been_renamed() {
    gives(with_archive("1\n").remove("in/a.log.gz").write("in/a.log", "1\n2\n"), "1\n2\n");

    let sandbox = with_archive("1\n");
    let written = sandbox.path("in/a.log.gz").metadata().unwrap().modified().unwrap();
    sandbox.write("in/b.log", "1\n").remove("in/a.log.gz");
    File::open(sandbox.path("in/b.log")).unwrap().set_modified(written).unwrap();
    gives(&sandbox, "1\n");
}

#[test]
fn a_deleted_archive_is_not_taken_for_another_file() {
    gives(with_archive("1\n").remove("in/a.log.gz").write("in/a.log", "2\n"), "1\n2\n");
    for name in ["in/a.log.1", "in/other/a.log"] {
        gives(with_archive("1\n").remove("in/a.log.gz").write(name, "1\n"), "1\n1\n");
        let sandbox = with_archive("1\n");
        gives(sandbox.write(name, "1\n"), "1\n1\n");
        gives(sandbox.remove("in/a.log.gz"), "1\n1\n");
    }
    // A plain file that goes at the same time lends its rows to no plain copy.
    let sandbox = with_archive("1\n");
    gives(sandbox.write("in/b.log", "2\n"), "1\n2\n");
    gives(sandbox.write("in/a.log", "2\n3\n").remove("in/a.log.gz").remove("in/b.log"), "1\n2\n2\n3\n");
}
