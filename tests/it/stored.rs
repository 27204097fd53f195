//! A state and outputs that an earlier build wrote, with `tests/stored/make`, still open.

use std::path::Path;
use std::process::Command;

use crate::feed::Follower;
use crate::sandbox::{CONFIG, Sandbox};

const KEEPING_JOBS: [&str; 4] = ["sorted", "totals", "pairs", "scripted"];

fn unpack(archive: &str) -> Sandbox {
    let (sandbox, stored) = (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored"));
    let status =
        Command::new("tar").arg("-xzf").arg(stored.join(archive)).current_dir(sandbox.root()).status();
    assert!(status.unwrap().success());
    sandbox
}

#[test]
fn an_output_of_format_1_is_read_and_stays_current() {
    let sandbox = unpack("format-1.tar.gz");
    let rows = sandbox.output("out/totals");
    assert!(rows.contains("梨\t1\t-9000000000\t-0.5\t1999-12-31\t梨\t1\t梨\n"), "{rows}");
    assert_eq!(sandbox.mrstream(&["cat", "totals"]).succeeds().stdout, rows);

    // Small means had fewer digits, so a job with `avg` is published again, from its state.
    let markers = || ["sorted", "pairs", "scripted"].map(|job| sandbox.read(format!("out/{job}/_MRSTREAM")));
    let before = markers();
    let log = sandbox.once().succeeds().stderr;
    assert!(!log.contains("rebuilding"), "{log}");
    assert_eq!(markers(), before);
    assert_eq!(sandbox.output("out/totals"), rows);
}

#[test]
fn a_state_of_format_1_gives_the_rows_of_a_deleted_file_and_takes_more() {
    let (sandbox, batch) = (unpack("format-1.tar.gz"), Sandbox::new());
    sandbox.once().succeeds();
    sandbox.remove("out").append("in/growing.csv", "0,3,2015-01-02\n");
    let log = sandbox.write("in/new.csv", "pear,3,0.25,1970-01-01\n").once().succeeds().stderr;
    assert!(!log.contains("rebuilding"), "{log}");

    for path in [CONFIG, "in/growing.csv", "in/new.csv"] {
        batch.write(path, sandbox.read(path));
    }
    let assert_as_batch = |job: &str| {
        let output = format!("out/{job}");
        let shown = |sandbox: &Sandbox| {
            let mut counters = sandbox.counters(&output);
            counters.retain(|name, _| !name.starts_with("COMBINE_"));
            (sandbox.output(&output), counters, sandbox.rejects(&output))
        };
        batch.mrstream(&["--once", "--job", job]).succeeds();
        assert_eq!(shown(&sandbox), shown(&batch), "{job}");
    };
    assert_as_batch("pieces");
    batch.write("in/gone.csv", sandbox.read("gone/gone.csv"));
    KEEPING_JOBS.into_iter().for_each(assert_as_batch);
}

#[test]
fn a_state_of_format_2_is_current_and_takes_changes_through_its_chain_and_stages() {
    let (sandbox, batch) = (unpack("format-2.tar.gz"), Sandbox::new());
    let mut follower = Follower::of("totals");
    let log = sandbox.once().succeeds().stderr;
    assert!(!log.contains("rebuilding") && !log.contains("published"), "{log}");
    assert!(sandbox.mrstream(&["changes", "totals", "--since", "1"]).succeeds().stdout.contains("fig"));
    follower.catch_up(&sandbox, &[]);

    sandbox.append("in/growing.csv", "0,3,2015-01-02\n").write("in/later.csv", "fig,5,0.25,1970-01-01\n");
    let log = sandbox.once().succeeds().stderr;
    assert!(!log.contains("rebuilding"), "{log}");
    for path in [CONFIG, "in/growing.csv", "in/later.csv"] {
        batch.write(path, sandbox.read(path));
    }
    let assert_as_batch = |job: &str| {
        batch.mrstream(&["--once", "--job", job]).succeeds();
        assert_eq!(sandbox.output(&format!("out/{job}")), batch.output(&format!("out/{job}")), "{job}");
    };
    assert_as_batch("lengths");
    batch.write("in/gone.csv", sandbox.read("gone/gone.csv"));
    ["totals", "counts", "shares"].into_iter().for_each(assert_as_batch);
    assert_eq!(
        follower.catch_up(&sandbox, &["name", "n"]),
        Follower::of("totals").catch_up(&batch, &["name", "n"])
    );
}

#[test]
fn an_output_of_a_later_format_is_left_alone() {
    let sandbox = unpack("format-1.tar.gz");
    let marker = sandbox.read("out/totals/_MRSTREAM").replacen("\"format\":1", "\"format\":99", 1);
    sandbox.write("out/totals/_MRSTREAM", &marker).once().exits(2).says("needs a newer mrstream");
    assert_eq!(sandbox.read("out/totals/_MRSTREAM"), marker);
}
