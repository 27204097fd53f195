//! How files are found, followed and known again, however many they are.

mod lakes;
pub mod stores;

use std::fs;

use crate::observe::{STATE, lines, watched};
#[cfg(target_os = "linux")]
use crate::opens::Opens;
use crate::sandbox::{Daemon, Sandbox};

/// All that the process has read, from any file.
pub fn bytes_read(daemon: &Daemon) -> u64 {
    let io = fs::read_to_string(format!("/proc/{}/io", daemon.id())).unwrap();
    io.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

/// About `kib` KiB of long lines that the job drops, after which come these.
fn padded(fill: char, kib: usize, rows: &str) -> String {
    format!("#{}\n", fill.to_string().repeat(1022)).repeat(kib) + rows
}

const UNPADDED: &str = "where = 'length(line) < 100'";

#[test]
fn a_file_in_place_of_the_input_folder_has_only_its_own_rows() {
    let (sandbox, _daemon) = watched("");
    sandbox.write("in/a", "1\n").write("in/in", "2\n").shows("1\n2\n");
    sandbox.rename("in", "away").write("in", "777\n").shows("777\n");
    sandbox.append("away/in", "3\n").append("in", "778\n").shows("777\n778\n");
    sandbox.remove("in").rename("away", "in").shows("1\n2\n3\n");
}

#[test]
fn a_file_in_place_of_a_folder_within_has_only_its_own_rows() {
    let (sandbox, _daemon) = watched("");
    sandbox.write("in/rank/a", "1\n").write("in/rank.txt", "2\n").shows("1\n2\n");
    sandbox.rename("in/rank", "away").write("in/rank", "777\n").shows("2\n777\n");
    sandbox.remove("in/rank").rename("away", "in/rank").shows("1\n2\n");
}

#[test]
fn a_deletion_or_rename_that_an_event_names_needs_no_full_scan() {
    let (sandbox, _daemon) = watched("");
    sandbox.write("in/a", "1\n").write("in/b", "2\n").write("outside", "3\n");
    fs::hard_link(sandbox.path("outside"), sandbox.path("in/c")).unwrap();
    sandbox.shows("1\n2\n3\n").sync().succeeds();
    // Only a full scan can find this, since it is written by a name that is not watched.
    sandbox.append("outside", "unseen\n");
    sandbox.remove("in/a").shows("2\n3\n");
    sandbox.rename("in/b", "in/d").append("in/d", "4\n").shows("2\n3\n4\n");
    sandbox.sync().succeeds();
    assert_eq!(sandbox.output("out"), "2\n3\n4\nunseen\n");
}

#[test]
#[cfg(target_os = "linux")]
fn more_files_than_one_batch_are_renamed_unread_and_their_totals_follow() {
    const FILES: usize = 10_500;
    let sandbox = Sandbox::with_job("fields = ['n int']\ncounters = { small = 'n < 10' }");
    (0..FILES).for_each(|n| _ = sandbox.write(format!("in/old/{n}"), format!("{n}\n")));
    sandbox.write("in/old/bad", "x\n").write("in/other", "y\n").once().exits(3);

    let opens = Opens::of(sandbox.remove("in/old/3").rename("in/old", "in/p"), "in/p");
    sandbox.once().exits(3);
    assert_eq!(opens.files(), [""; 0]);
    assert!(
        sandbox.output("out") == (0..FILES).filter(|&n| n != 3).map(|n| format!("{n}\n")).collect::<String>()
    );
    let counters = sandbox.counters("out");
    assert_eq!((counters["small"], counters["MAP_INPUT_RECORDS"]), (9, FILES as i64 + 1));
    let files: Vec<_> = sandbox.rejects("out").into_iter().map(|reject| reject.file).collect();
    assert_eq!(files, ["in/other", "in/p/bad"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_overwritten_with_more_is_read_once() {
    let sandbox = Sandbox::with_job(UNPADDED);
    sandbox.write("in/a", padded('a', 4096, "1\n")).once().succeeds();
    let daemon = sandbox.write("in/a", padded('c', 4200, "3\n")).daemon();
    sandbox.sync().succeeds();
    let read = bytes_read(&daemon);
    assert_eq!(sandbox.output("out"), "3\n");
    assert!((4 << 20..6 << 20).contains(&read), "{read}");
}

#[test]
fn an_edit_between_unchanged_ends_is_not_taken_for_an_append() {
    let sandbox = Sandbox::with_job(UNPADDED);
    let content = |middle, last| padded('a', 4200, middle) + &padded('a', 4200, last);
    sandbox.write("in/a", content("1\n", "")).once().succeeds();
    sandbox.write("in/a", content("2\n", "3\n")).once().succeeds();
    assert_eq!(sandbox.output("out"), "2\n3\n");
}

#[test]
#[cfg(target_os = "linux")]
fn under_append_only_just_the_ends_of_old_bytes_are_read() {
    let (sandbox, daemon) = watched(&format!("append_only = true\n{UNPADDED}"));
    sandbox.write("in/log", padded('a', 4096, "1\n")).shows("1\n").sync().succeeds();
    let before = bytes_read(&daemon);
    sandbox.append("in/log", "2").shows("1\n2\n").append("in/log", "0\n").shows("1\n20\n");
    sandbox.rename("in/log", "in/log.1").append("in/log.1", "3\n").shows("1\n20\n3\n");
    let read = bytes_read(&daemon) - before;
    assert!(read < 1 << 20, "{read}");

    sandbox.write("in/log.1", padded('a', 4096, "4\n50\n6\n7\n")).shows("4\n50\n6\n7\n");
    sandbox.write("in/log.1", padded('a', 300, "8\n")).shows("8\n");
    drop(daemon);
    sandbox.job(UNPADDED).append("in/log.1", "9\n").once().succeeds();
    assert_eq!(sandbox.output("out"), "8\n9\n");
}

#[test]
#[cfg(target_os = "linux")]
fn parts_that_were_only_linked_into_a_new_generation_are_not_read_again() {
    let next = "[jobs.next]\ninput = 'out'\noutput = 'next'\nemit = ['file', 'line']";
    let sandbox = Sandbox::with_job(&format!("reducers = 2\n{next}"));
    sandbox.write("in/a", lines(0..100)).once().succeeds();
    // The watch is on the part's inode, by a link that outlasts the generation.
    fs::hard_link(sandbox.path("out/part-r-00000"), sandbox.path("first")).unwrap();
    let opens = Opens::of(&sandbox, "first");
    sandbox.write("in/b", lines(100..101)).once().succeeds();
    assert!(sandbox.output("next").ends_with("part-r-00001\t0000100\n"));
    assert_eq!(opens.count(), 0);
    sandbox.read("out/part-r-00000");
    assert_eq!(opens.count(), 1);
}

#[test]
fn an_input_whose_files_are_all_skipped_is_warned_of() {
    const WARNING: &str = "skipped for its name, such as in/_day=1/p.csv";
    let sandbox = Sandbox::with_job("");
    assert!(!sandbox.write("in/.gitkeep", "").once().succeeds().stderr.contains("skipped"));
    sandbox.write("in/_day=1/p.csv", "1\n").mrstream(&["check"]).succeeds().says(WARNING);
    sandbox.once().succeeds().says(WARNING);
    assert!(!sandbox.write("in/a", "2\n").mrstream(&["check"]).succeeds().stderr.contains("skipped"));

    sandbox.config("[jobs.job]\ninput = 'in/_day=1/p.csv'\noutput = 'out'").once().succeeds();
    assert_eq!(sandbox.output("out"), "1\n");
}

#[test]
fn a_catalog_of_a_later_redb_format_is_refused_and_left_alone() {
    let (sandbox, catalog) = (Sandbox::with_job(""), format!("{STATE}/catalog.redb"));
    sandbox.write("in/a", "1\n").once().succeeds();
    let mut bytes = fs::read(sandbox.path(&catalog)).unwrap();
    assert_eq!([bytes[64], bytes[192]], [3, 3]);
    (bytes[64], bytes[192]) = (4, 4);
    sandbox.write(&catalog, &bytes).once().exits(2).says("needs a newer mrstream");
    assert!(fs::read(sandbox.path(&catalog)).unwrap() == bytes);
}

#[test]
fn a_renamed_job_is_told_where_its_state_is() {
    let sandbox = Sandbox::new();
    let run = |name: &str, keys: &str| {
        let run = sandbox.config(&format!("[jobs.{name}]\ninput = 'in'\noutput = 'out'\n{keys}")).once();
        assert!(!run.stderr.contains("damaged"), "{}", run.stderr);
        run
    };
    sandbox.write("in/a", "1\n");
    run("first", "").succeeds();
    run("second", "on_delete = 'retract'").succeeds().says("made by a job called first");
    run("first", "on_delete = 'keep'").succeeds().says("taking it over");
    sandbox.remove("in/a");
    run("third", "on_delete = 'keep'").exits(2).says("jobs/first to ");
    sandbox.rename(".mrstream/jobs/jobs/first", ".mrstream/jobs/jobs/third");
    run("third", "on_delete = 'keep'").succeeds();
    assert_eq!(sandbox.output("out"), "1\n");
}
