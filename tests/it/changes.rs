//! Files that change, under a running daemon and between runs.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

#[cfg(target_os = "linux")]
use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::process::Signal;

use crate::observe::{job_figure, lines, watched};
#[cfg(target_os = "linux")]
use crate::opens::Opens;
use crate::sandbox::{Sandbox, eventually};

fn set_modified(sandbox: &Sandbox, path: &str, seconds: u64) {
    File::open(sandbox.path(path)).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
}

#[test]
fn alike_beginnings_recycled_inodes_and_odd_dates_each_count_once() {
    let (sandbox, _daemon) = watched("");
    sandbox.write("in/a", "same\na\n").write("in/b", "same\nb\n").shows("a\nb\nsame\nsame\n");
    // Most file systems give the next file the inode that was just freed.
    sandbox.remove("in/b").write("in/c", "same\nc\n").shows("a\nc\nsame\nsame\n");
    for (year, seconds) in [("2001", 1_000_000_000), ("2040", 2_220_000_000)] {
        set_modified(sandbox.write("new", year), "new", seconds);
        sandbox.rename("new", format!("in/{year}"));
    }
    sandbox.shows("2001\n2040\na\nc\nsame\nsame\n");
}

#[test]
fn only_the_new_content_of_a_replaced_or_rewritten_file_counts() {
    let (sandbox, _daemon) = watched("");
    sandbox.write("in/a", "first\n").shows("first\n");
    sandbox.write("new", "second\n").rename("new", "in/a").shows("second\n");
    sandbox.write("in/a", "3\n").shows("3\n");
    sandbox.write("in/a", "4\nlonger\n").shows("4\nlonger\n");
}

#[test]
fn a_rewrite_with_the_same_size_and_mtime_is_seen() {
    let sandbox = Sandbox::with_job("");
    for text in ["old\n", "new\n"] {
        set_modified(sandbox.write("in/a", text), "in/a", 1_500_000_000);
        sandbox.once().succeeds();
        assert_eq!(sandbox.output("out"), text);
    }
}

#[test]
fn a_start_catches_up_with_rows_counters_and_rejects() {
    let (sandbox, daemon) = watched("fields = ['n int']\ncounters = { big = 'n > 5' }");
    sandbox.write("in/grown", "1\n").write("in/edited", "7\nx\n").write("in/gone", "8\ny\n");
    sandbox.write("in/moved", "z\n").sync().exits(3);
    daemon.stop(Signal::TERM).succeeds();

    sandbox.append("in/grown", "9\n").write("in/edited", "2\n").remove("in/gone").rename("in/moved", "in/m");
    let _daemon = sandbox.daemon();
    sandbox.shows("1\n2\n9\n");
    let counters = sandbox.counters("out");
    assert_eq!(["big", "MAP_INPUT_RECORDS", "REJECTED_RECORDS"].map(|name| counters[name]), [1, 4, 1]);
    assert_eq!(sandbox.rejects("out").iter().map(|it| &it.file).collect::<Vec<_>>(), ["in/m"]);
}

#[test]
fn a_line_that_is_finished_after_a_pause_counts_only_whole() {
    let (sandbox, _daemon) = watched("");
    sandbox.write("in/a", "12").shows("12\n");
    sandbox.append("in/a", "34\n").shows("1234\n");
    assert_eq!(sandbox.counters("out")["MAP_INPUT_RECORDS"], 1);
}

#[test]
fn an_unfinished_line_waits_for_settle_or_for_a_sync() {
    let sandbox = Sandbox::with_settings("settle = '1h'", "");
    let _daemon = sandbox.write("in/a", "1\n2").daemon();
    sandbox.shows("1\n").sync().succeeds();
    assert_eq!(sandbox.output("out"), "1\n2\n");
}

#[test]
fn an_upload_counts_once_it_has_its_name() {
    let (sandbox, _daemon) = watched("");
    sandbox.write("in/a.txt._COPYING_", "a\n").sync().succeeds();
    assert_eq!(sandbox.output("out"), "");
    sandbox.rename("in/a.txt._COPYING_", "in/a.txt").shows("a\n");
}

#[test]
fn a_listed_file_may_vanish_or_move_before_it_is_opened() {
    // The mapper of the first file does this while the reader, held back by its size, has yet to go on.
    let script = "if [ -e in/b ]; then rm in/b; mv in/c in/d; fi; uniq";
    let sandbox = Sandbox::with_settings(
        "threads = 1\nmemory = '32MiB'",
        &format!("map = {{ command = ['sh', '-c', '{script}'] }}\nemit = ['substr(key, 1, 1)']"),
    );
    let line = "a".repeat(4000) + "\n";
    sandbox.write("in/a", line.repeat(2000)).write("in/b", "b\n").write("in/c", "c\n").once().succeeds();
    assert_eq!(sandbox.output("out").trim_start_matches("a\n"), "c\n");
}

#[test]
#[cfg(target_os = "linux")]
fn half_a_gzip_file_is_rejected_once_and_counts_when_it_is_whole() {
    use std::io::Write;
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(lines(0..5000).as_bytes()).unwrap();
    let bytes = encoder.finish().unwrap();
    let (half, rest) = bytes.split_at(bytes.len() / 2);

    let (sandbox, _daemon) = watched("");
    sandbox.write("new", half).rename("new", "in/a.gz").sync().exits(3);
    assert_eq!((sandbox.output("out"), sandbox.rejects("out").len()), (String::new(), 1));
    let opens = Opens::of(&sandbox, "in");
    sandbox.sync().exits(3);
    assert_eq!(opens.files(), [""; 0]);
    sandbox.append("in/a.gz", rest).shows(&lines(0..5000));
    assert_eq!(sandbox.rejects("out"), []);
}

#[test]
fn new_directories_count_however_fast_they_are_filled_or_moved() {
    let (sandbox, _daemon) = watched("");
    sandbox.write("in/a/b/c/d/file", "1\n").shows("1\n");
    sandbox.rename("in/a", "in/z").append("in/z/b/c/d/file", "2\n").shows("1\n2\n");
    sandbox.write("in/z/b/later", "3\n").shows("1\n2\n3\n");
    sandbox.rename("in/z/b/c", "outside").shows("3\n");
}

pub fn check_files_that_arrive_during_a_stop(count: usize) {
    let (sandbox, daemon) = watched("");
    daemon.signal(Signal::STOP);
    for number in 0..count {
        sandbox.write(format!("in/{number}"), lines(number..number + 1));
    }
    daemon.signal(Signal::CONT);
    sandbox.shows(&lines(0..count));
}

#[test]
fn files_that_arrive_while_the_process_is_stopped_all_count() {
    check_files_that_arrive_during_a_stop(2000);
}

#[test]
fn an_input_that_is_renamed_away_keeps_its_output_and_resumes_when_it_is_made_again() {
    let (sandbox, daemon) = watched("");
    sandbox.write("in/a", "a\n").shows("a\n").rename("in", "away");
    eventually(|| daemon.json("/api/v1/jobs/job")["input_missing"] == true);
    sandbox.sync().exits(1).says("is missing");
    assert_eq!(sandbox.output("out"), "a\n");
    sandbox.write("new/b", "b\n").rename("new", "in").shows("b\n");
    sandbox.write("in/c", "c\n").shows("b\nc\n");
    sandbox.rename("in", "new").rename("away", "in").shows("a\n");
    sandbox.append("in/a", "z\n").shows("a\nz\n");
}

#[test]
fn a_change_that_gives_no_event_is_seen_by_the_rescan() {
    let sandbox = Sandbox::with_settings("rescan = '100ms'", "");
    // An event goes to the directory through which the file was opened.
    fs::hard_link(sandbox.write("outside", "a\n").path("outside"), sandbox.path("in/a")).unwrap();
    let _daemon = sandbox.daemon();
    sandbox.shows("a\n").append("outside", "b\n").shows("a\nb\n");
}

#[test]
fn reading_or_touching_the_input_publishes_nothing() {
    let (sandbox, daemon) = watched("");
    sandbox.write("new", "a\n").rename("new", "in/a").sync().succeeds();
    let generation = job_figure(&daemon, "generation");
    assert_eq!(sandbox.read("in/a"), "a\n");
    set_modified(&sandbox, "in/a", 1);
    sandbox.sync().succeeds();
    sandbox.rename("in/a", "in/b").sync().succeeds();
    sandbox.write("new", "a\n").rename("new", "in/b").sync().succeeds();
    assert_eq!(job_figure(&daemon, "generation"), generation);
}

#[test]
#[cfg(target_os = "linux")]
fn loops_fifos_and_names_that_are_not_utf8_hang_nothing() {
    let (sandbox, _daemon) = watched("");
    symlink(".", sandbox.path("in/loop")).unwrap();
    symlink("itself", sandbox.path("in/itself")).unwrap();
    mknodat(CWD, sandbox.path("in/fifo"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    sandbox.write(OsStr::from_bytes(b"in/caf\xE9"), "a\n").write("in/b", "b\n").shows("a\nb\n");
    sandbox.rename("in/fifo", "in/b").shows("a\n").sync().succeeds();
}

#[test]
fn a_chain_follows_each_change_unasked() {
    let sandbox = Sandbox::new();
    sandbox.mkdir("in").config(
        "rescan = '1h'
         [jobs.last]
         input = 'counts'
         output = 'out'
         fields = ['word', 'n int']
         key = ['n DESC', 'word']
         [jobs.first]
         input = 'in'
         output = 'counts'
         reduce = 'aggregate'
         emit = ['line', 'count(*)']
         reducers = 3",
    );
    let daemon = sandbox.write("in/a", "a\nb\nc\nc\n").daemon();
    sandbox.shows("c\t2\na\t1\nb\t1\n").append("in/a", "b\nb\n").shows("b\t3\nc\t2\na\t1\n");
    sandbox.write("in/b", "z\n").remove("in/a").shows("z\t1\n");
    assert_eq!(daemon.json("/api/v1/jobs/last")["restarts"], 0);
}

/// Calls `arrive` with one number after another for as long as `meanwhile` takes.
pub fn during_arrivals(arrive: impl Fn(usize) + Sync, meanwhile: impl FnOnce()) -> usize {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let numbers = (0..).take_while(|_| !done.load(Ordering::Relaxed));
        let arrivals = scope.spawn(|| {
            numbers.map(&arrive).inspect(|()| std::thread::sleep(Duration::from_millis(1))).count()
        });
        let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile));
        done.store(true, Ordering::Relaxed);
        ended.unwrap();
        arrivals.join().unwrap()
    })
}

#[test]
fn steady_arrivals_starve_neither_publishing_nor_a_sync() {
    let (sandbox, daemon) = watched("");
    let arrive = |number| _ = sandbox.append(format!("in/{}", number % 50), lines(number..number + 1));
    let count = during_arrivals(arrive, || {
        eventually(|| job_figure(&daemon, "generation") >= 10);
        sandbox.write("in/last", "last\n").sync().succeeds();
        assert!(sandbox.mrstream(&["cat", "job"]).stdout.ends_with("last\n"));
    });
    sandbox.shows(&(lines(0..count) + "last\n"));
}

#[test]
fn a_large_folder_that_is_renamed_keeps_its_rows_throughout() {
    let sandbox = Sandbox::with_job("");
    (0..8000).for_each(|file| _ = sandbox.write(format!("in/0/{file}"), if file == 0 { "x\n" } else { "" }));
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    let empty_generations = || daemon.log().matches(": 0 rows from").count();
    // On a crowded machine the two halves of one rename may still arrive far apart.
    let is_seamless = |name: usize| {
        let before = empty_generations();
        sandbox.rename(format!("in/{name}"), format!("in/{}", name + 1)).sync().succeeds();
        empty_generations() == before
    };
    assert!((0..8).any(is_seamless), "{}", daemon.log());
}
