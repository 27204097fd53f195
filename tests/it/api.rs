//! Jobs written in Rust. The examples are compiled in as modules, and run in the test's own process.

#[allow(dead_code, reason = "each example has a `main`")]
#[path = "../../examples"]
mod examples {
    pub mod grandparents;
    pub mod lottery;
    pub mod merge;
    pub mod rank;
    pub mod secondary;
}

use std::cmp::Reverse;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use mrstream::{BoxError, Datum, Emitter, Job, Report};
use rustix::process::Signal;

use crate::sandbox::{Daemon, Sandbox, eventually};

fn placed<K, V>(job: Job<K, V>, sandbox: &Sandbox) -> Job<K, V> {
    job.input(sandbox.path("in")).output(sandbox.path("out")).state(sandbox.path("state"))
}

fn run<K: Datum, V: Datum>(job: Job<K, V>, sandbox: &Sandbox) -> mrstream::Result<Report> {
    placed(job, sandbox).run_once()
}

fn with_input(text: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.txt", text);
    sandbox
}

#[track_caller]
fn fails_with(result: mrstream::Result<Report>, text: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(text), "expected {text:?} in: {message}");
}

fn count_words(line: &str, out: &mut Emitter<String, u64>) -> Result<(), BoxError> {
    line.split_whitespace().for_each(|word| out.emit(word, 1));
    Ok(())
}

fn word_count() -> Job<String, u64> {
    Job::new("words", "1", count_words).combine(|total, count| *total += count)
}

fn name(rng: &mut Rng) -> String {
    (0..rng.usize(1..4)).map(|_| rng.choice(['a', 'b', '\0', '\u{1}', 'é', '张']).unwrap()).collect()
}

fn number(rng: &mut Rng) -> i64 {
    [rng.i64(-20..20), rng.i64(..), i64::MIN, i64::MAX][rng.usize(..4)]
}

/// Runs an example beside the lab's job of that name: on the samples, with random files, and with one less.
fn equals_the_lab<K: Datum, V: Datum>(
    job: fn() -> Job<K, V>,
    (lab_job, input): (&str, &str),
    row: impl Fn(&mut Rng) -> String,
) {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", "."]).succeeds();
    let compare = |exit_code| {
        sandbox.run(&["--config", "lab.toml", "--once", "--job", lab_job]).exits(exit_code);
        let job = job().input(sandbox.path(input)).output(sandbox.path("rust")).state(sandbox.path("state"));
        let report = job.memory(32 << 20).threads(3).run_once().unwrap();
        let lab = format!("out/{lab_job}");
        assert!(report.rows() > 0);
        assert_eq!(sandbox.output("rust"), sandbox.output(&lab));
        assert_eq!(sandbox.list("rust"), sandbox.list(&lab));
        // Where ranges are cut is not fixed, but which part a partitioner picks is.
        assert!(lab_job == "rank" || sandbox.parts("rust") == sandbox.parts(&lab));
        let counters = sandbox.counters(&lab);
        for name in ["MAP_INPUT_RECORDS", "REDUCE_OUTPUT_RECORDS", "REJECTED_RECORDS", "over_five"] {
            assert_eq!(report.counter(name), counters.get(name).copied().unwrap_or(0), "{name}");
        }
    };
    compare(0);

    let mut rng = Rng::with_seed(7);
    let header = if lab_job == "grandparents" { "child parent\n" } else { "" };
    for file in 0..3 {
        let rows: String = (0..500).map(|_| row(&mut rng) + "\n").collect();
        sandbox.write(format!("{input}/random-{file}"), format!("{header}{rows}\n1 2 3\t4\t5\t6\t7\tx\n"));
    }
    compare(3);
    sandbox.remove(format!("{input}/random-1"));
    compare(3);
}

#[test]
fn the_merge_example_equals_its_config() {
    equals_the_lab(examples::merge::job, ("merge", "in/merge"), |rng| {
        format!("{}  {}", rng.u8(..3), name(rng))
    });
}

#[test]
fn the_rank_example_equals_its_config() {
    equals_the_lab(examples::rank::job, ("rank", "in/rank"), |rng| number(rng).to_string());
}

#[test]
fn the_grandparents_example_equals_its_config() {
    let row = |rng: &mut Rng| format!("{} {}", name(rng), name(rng));
    equals_the_lab(examples::grandparents::job, ("grandparents", "in/family"), row);
}

#[test]
fn the_lottery_example_equals_its_config() {
    let row = |rng: &mut Rng| format!("{}\ta\tb\tc\td\t{}", name(rng), rng.u8(13..19));
    equals_the_lab(examples::lottery::job, ("lottery", "in/lottery"), row);
}

#[test]
fn the_secondary_example_equals_its_config() {
    let row = |rng: &mut Rng| format!("{}\t{}", name(rng), number(rng));
    equals_the_lab(examples::secondary::job, ("secondary", "in/secondary"), row);
}

#[test]
fn only_new_lines_are_mapped_until_the_version_or_a_type_changes() {
    fn lines_mapped<V: Datum>(version: &str, sandbox: &Sandbox) -> usize {
        let calls = Arc::new(AtomicUsize::new(0));
        let counted = calls.clone();
        let job = Job::<String, V>::new("lines", version, move |line, out| {
            counted.fetch_add(1, Ordering::Relaxed);
            out.emit(line, V::default());
            Ok(())
        });
        run(job, sandbox).unwrap();
        calls.load(Ordering::Relaxed)
    }
    let sandbox = with_input("b\na\n");
    assert_eq!(lines_mapped::<u8>("1", &sandbox), 2);
    assert_eq!(lines_mapped::<u8>("1", &sandbox), 0);
    sandbox.append("in/a.txt", "c\n");
    assert_eq!(lines_mapped::<u8>("1", &sandbox), 1);
    assert_eq!(lines_mapped::<u8>("2", &sandbox), 3);
    assert_eq!(lines_mapped::<bool>("2", &sandbox), 3);
    assert_eq!(sandbox.output("out"), "a\tfalse\nb\tfalse\nc\tfalse\n");
}

#[test]
fn a_prefix_groups_combined_keys_and_its_rows_are_numbered_through_the_parts() {
    let sandbox = Sandbox::new();
    for file in ["in/a", "in/b"] {
        let sales = (0..300).flat_map(|shop| (1..=4).map(move |day| format!("{shop} {day}\n")));
        sandbox.write(file, sales.collect::<String>());
    }
    let job = Job::<(u32, Reverse<u8>), u64>::new("latest", "1", |line, out| {
        let (shop, day) = line.split_once(' ').unwrap();
        out.emit((shop.parse::<u32>()?, Reverse(day.parse::<u8>()?)), 200);
        Ok(())
    });
    let job = job.combine(|total, cents| *total += cents).reducers(4).number_rows();
    let job = job.reduce_by_prefix(|shop, days, rows| {
        rows.count("shops", 1);
        days.take(2).for_each(|day| rows.write((shop, day)));
        Ok(())
    });
    let report = run(job, &sandbox).unwrap();
    let expected = (0..600).map(|row| format!("{}\t{}\t{}\t400\n", row + 1, row / 2, 4 - row % 2));
    assert_eq!(sandbox.output("out"), expected.collect::<String>());
    assert_eq!((report.rows(), report.counter("shops")), (600, 300));
}

#[test]
fn a_partition_is_taken_modulo_the_reducers() {
    let sandbox = with_input("a bb ccc dddd a\n");
    run(word_count().partition(String::len).reducers(3), &sandbox).unwrap();
    assert_eq!(sandbox.parts("out"), ["ccc\t1\n", "a\t2\ndddd\t1\n", "bb\t1\n"]);
    run(word_count().partition(String::len).reducers(2), &sandbox).unwrap();
    assert_eq!(sandbox.parts("out"), ["bb\t1\ndddd\t1\n", "a\t2\nccc\t1\n"]);
}

#[test]
fn a_job_without_key_or_value_is_one_group() {
    let sandbox = with_input("a\nb\nc\n");
    let job = Job::<(), ()>::new("count", "1", |_, out| {
        out.emit((), ());
        Ok(())
    });
    let job = job.reducers(2).reduce(|(), values, rows| {
        rows.write(values.count());
        Ok(())
    });
    run(job, &sandbox).unwrap();
    assert_eq!(sandbox.output("out"), "3\n");
}

#[test]
fn a_mapper_knows_its_file_even_after_a_rename() {
    let index = || {
        Job::<String, String>::new("index", "1", |line, out| {
            out.emit(line, out.file());
            Ok(())
        })
    };
    let sandbox = with_input("word\n");
    run(index(), &sandbox).unwrap();
    sandbox.rename("in/a.txt", "in/deep/b.txt");
    run(index(), &sandbox).unwrap();
    assert_eq!(sandbox.output("out"), "word\tdeep/b.txt\n");
}

/// Emits a line's first number as often as its second says, and only then looks for a stray third.
fn repeater() -> Job<u64, ()> {
    Job::new("repeat", "1", |line, out| {
        let mut numbers = line.split(' ').map(str::parse::<u64>);
        let (number, times) = (numbers.next().unwrap()?, numbers.next().expect("a count")?);
        (0..times).for_each(|_| out.emit(number, ()));
        out.count("lines", 1);
        numbers.next().map_or(Ok(()), |_| Err("one number too many".into()))
    })
}

#[test]
fn a_rejected_line_takes_its_records_and_counts_with_it() {
    let sandbox = with_input(b"1 2\n2 2 2\n\xFF\n3 1\n");
    let report = run(repeater(), &sandbox).unwrap();
    assert_eq!(sandbox.output("out"), "1\n1\n3\n");
    assert_eq!((report.rejected(), report.counter("lines"), report.counter("MAP_OUTPUT_RECORDS")), (2, 2, 3));
    let reject = &sandbox.rejects("out")[0];
    assert_eq!((reject.line, &*reject.cause), (2, "one number too many"));
}

#[test]
fn a_line_may_emit_more_than_is_held_back_but_is_then_too_late_to_reject() {
    let sandbox = with_input("9000000000000000000 120000\n1 1 1\n");
    let report = run(repeater(), &sandbox).unwrap();
    assert_eq!((report.rows(), report.rejected()), (120_000, 1));
    sandbox.write("in/a.txt", "9000000000000000000 120000 1\n");
    fails_with(run(repeater(), &sandbox), "in/a.txt:1: one number too many; a line cannot be rejected");
}

#[test]
fn a_panic_in_the_mapper_fails_the_job_with_the_file_and_line_and_keeps_the_output() {
    let sandbox = with_input("1 1\n");
    run(repeater(), &sandbox).unwrap();
    sandbox.write("in/b.txt", "2 1\n\n3\n4 1\n");
    fails_with(run(repeater(), &sandbox), "in/b.txt:3: the mapper panicked: a count");
    assert_eq!(sandbox.output("out"), "1\n");
    sandbox.write("in/b.txt", "2 1\n");
    run(repeater(), &sandbox).unwrap();
    assert_eq!(sandbox.output("out"), "1\n2\n");
}

#[test]
fn a_failure_after_the_mapper_fails_the_job() {
    let fails = |job, text| {
        let sandbox = with_input("x x\n");
        fails_with(run(job, &sandbox), text);
        assert_eq!(sandbox.output("out"), "");
    };
    fails(word_count().combine(|_, _| panic!("no sum")), "no sum");
    fails(word_count().reduce(|_, _, _| Err("no row".into())), "key \"x\": the reducer failed: no row");
    fails(word_count().reduce(|_, _, _| panic!("no row")), "key \"x\": the reducer panicked: no row");
}

#[test]
fn mistakes_in_a_job_are_refused_before_anything_is_written() {
    let sandbox = with_input("x\n");
    let job = || placed(word_count(), &sandbox);
    for (job, text) in [
        (word_count().output(sandbox.path("out")), "no input"),
        (word_count().input(sandbox.path("in")), "no output"),
        (placed(Job::new("../up", "1", count_words), &sandbox), "a job's name"),
        (job().input(""), "is empty"),
        (job().reducers(0), "reducers must be at least 1"),
        (job().threads(5000), "threads may be at most 1024"),
        (job().memory(512), "memory must be at least"),
        (job().output(sandbox.path("in/out")), "would read what it writes"),
        (job().state(sandbox.path("in/state")), "the input overlaps the state"),
        (job().state(sandbox.path("out/state")), "the output overlaps the state"),
    ] {
        fails_with(job.run_once(), text);
    }
    assert_eq!((sandbox.list("."), sandbox.list("in")), (vec!["in".into()], vec!["a.txt".into()]));
}

/// `serve` takes over the signals of its process, so this test starts itself again as the daemon.
#[test]
fn a_served_job_follows_its_input_until_a_signal() {
    const AS_DAEMON: &str = "MRSTREAM_TEST_AS_DAEMON";
    if std::env::var_os(AS_DAEMON).is_some() {
        return word_count()
            .input("in")
            .output("out")
            .changes(5)
            .listen(([127, 0, 0, 1], 0))
            .serve()
            .unwrap();
    }
    let sandbox = with_input("a b\n");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "api::a_served_job_follows_its_input_until_a_signal"]);
    let daemon = Daemon::start(command.env(AS_DAEMON, "1").current_dir(sandbox.root()));
    eventually(|| sandbox.output("out") == "a\t1\nb\t1\n");
    sandbox.write("in/.b", "b\n").rename("in/.b", "in/b.txt");
    eventually(|| daemon.json("/api/v1/jobs/words")["generation"] == 2);
    assert_eq!(sandbox.output("out"), "a\t1\nb\t2\n");
    let changes = r#"{"generation":2,"diff":-1,"row":{"line":"b\t1"}}
{"generation":2,"diff":1,"row":{"line":"b\t2"}}
"#;
    assert_eq!(crate::feed::steady(&daemon.get("/api/v1/jobs/words/changes?last=1").1), changes);
    assert_eq!(daemon.json("/api/v1/jobs/words/rows?key=b")["rows"], serde_json::json!([["b\t2"]]));
    assert_eq!(
        daemon.json("/api/v1/jobs/words/rows?offset=0&limit=1")["rows"],
        serde_json::json!([["a\t1"]])
    );
    assert!(daemon.get("/metrics").1.contains("job_name=\"words\""));
    assert!(sandbox.path(".mrstream/words").is_dir());
    daemon.stop(Signal::TERM).succeeds();
}
