//! The commands, their messages and their exit codes.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;

use crate::sandbox::{CONFIG, Process, Sandbox, eventually};

const NUMBERS: &str = r#"fields = ["n int"]"#;

/// `top` reads `counts`; `other` stands apart.
const CHAIN: &str = r#"
[jobs.top]
input = "out/counts"
output = "out/top"
fields = ["word", "n int"]
order = ["n DESC"]
limit = 1

[jobs.counts]
input = "in"
output = "out/counts"
explode = "words(line) AS word"
key = ["word"]
reduce = "aggregate"
emit = ["word", "count(*)"]

[jobs.other]
input = "in"
output = "out/other"
"#;

fn with_chain() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(CHAIN).write("in/a", "b a b\n");
    sandbox
}

/// The words of the line that starts with `first`.
#[track_caller]
fn row<'a>(table: &'a str, first: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|row| row.first() == Some(&first)).unwrap_or_else(|| panic!("no {first} in:\n{table}"))
}

#[test]
fn bad_usage_exits_2_and_says_what_to_do() {
    let sandbox = with_chain();
    sandbox.run(&[] as &[&str]).exits(2).says("Usage:");
    sandbox.run(&["--once"]).exits(2).says("name a config with --config FILE");
    sandbox.run(&["check", "--config", "absent.toml"]).exits(2).says("absent.toml: cannot read the config");
    sandbox.run(&["check", "--config", "in"]).exits(2).says("in: cannot read the config");
    sandbox.mrstream(&["--job", "top"]).exits(2).says("--once");
    sandbox.mrstream(&["--once", "check"]).exits(2).says("--once cannot go with a command");
    sandbox.mrstream(&["chek"]).exits(2).says("'check'");
    sandbox.mrstream(&["--once", "--job", "cuonts"]).exits(2).says("did you mean `counts`?");
    sandbox.mrstream(&["cat", "zzzzzz"]).exits(2).says("the config has counts, top, other");
    sandbox.sync().exits(2).says("no daemon");
    assert_eq!(sandbox.list("."), ["in", CONFIG]);
}

#[test]
fn help_completions_and_the_manual_know_every_command() {
    let sandbox = Sandbox::new();
    let help = sandbox.run(&["--help"]).succeeds().stdout;
    assert!(help.contains("Examples:") && help.contains("Exit codes:"), "{help}");
    let listed = help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line[2..].split(' ').next()).collect();
    assert!(commands.contains(&"explain"), "{commands:?}");
    let scripts = ["bash", "zsh", "fish"].map(|shell| sandbox.run(&["completions", shell]).succeeds().stdout);
    for command in commands.into_iter().filter(|it| !["", "help"].contains(it)) {
        assert!(scripts.iter().all(|script| script.contains(command)), "{command} is not completed");
        let manual = include_str!("../../docs/commands.md");
        assert!(manual.contains(&format!("`mrstream {command}")), "{command} is not in the manual");
    }
}

#[test]
fn init_writes_the_lab_of_the_repository_and_it_runs() {
    let sandbox = Sandbox::new();
    let advice = sandbox.run(&["init", "my lab"]).succeeds().stdout;
    assert!(advice.contains("mrstream --config 'my lab/lab.toml' --once"), "{advice}");
    let config = Path::new(env!("CARGO_MANIFEST_DIR")).join("config");
    let samples = sandbox.list(config.join("in")).into_iter().flat_map(|dir| {
        let files = sandbox.list(config.join("in").join(&dir));
        files.into_iter().map(move |file| format!("in/{dir}/{file}"))
    });
    for name in samples.chain(["lab.toml".into(), "schema.json".into()]) {
        assert_eq!(sandbox.read(format!("my lab/{name}")), sandbox.read(config.join(name)));
    }
    sandbox.run(&["--config", "my lab/lab.toml", "--once"]).succeeds().says("6 jobs up to date");
    assert_eq!(sandbox.output("my lab/out/wordcount"), "feeds\t3\nrain\t2\nriver\t2\nsea\t2\nthe\t6\n");
}

#[test]
fn init_overwrites_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("lab/in/text/sea.txt", "mine\n");
    sandbox.run(&["init", "lab"]).exits(2).says("lab/in/text/sea.txt exists");
    assert_eq!(sandbox.list("lab"), ["in"]);
    assert_eq!(sandbox.read("lab/in/text/sea.txt"), "mine\n");
    sandbox.remove("lab/in").run(&["init", "lab"]).succeeds();
    sandbox.run(&["init", "lab"]).succeeds();
}

#[test]
fn check_warns_of_a_missing_input_and_creates_nothing() {
    let sandbox = with_chain();
    assert_eq!(sandbox.mrstream(&["check"]).succeeds().stderr, "");
    sandbox.remove("in").mrstream(&["check"]).succeeds().says("/in does not exist yet");
    assert_eq!(sandbox.list("."), [CONFIG]);
}

#[test]
fn a_named_job_runs_with_those_that_it_reads() {
    let sandbox = with_chain();
    sandbox.mrstream(&["--once", "--job", "top"]).succeeds().says("2 jobs up to date");
    assert_eq!(sandbox.output("out/top"), "b\t2\n");
    assert!(!sandbox.path("out/other").exists());
}

#[test]
fn running_one_job_keeps_the_state_of_the_others() {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("{CHAIN}on_delete = 'keep'\n")).write("in/a", "old\n").once().succeeds();
    sandbox.remove("in/a").write("in/b", "new\n").mrstream(&["--once", "--job", "counts"]).succeeds();
    sandbox.once().succeeds();
    assert_eq!(sandbox.output("out/other"), "new\nold\n");
}

#[test]
fn the_summary_tells_each_jobs_fate_and_a_failure_wins_over_rejects() {
    let sandbox = Sandbox::with_job(NUMBERS);
    let run = sandbox.write("in/a", "2\nx\n1\n").once().exits(3).says("in/a:2: ").says("1 record rejected");
    assert_eq!(row(&run.stderr, "job"), ["job", "state", "files", "rows", "rejected", "output"]);
    assert!(!run.stderr.contains(['\x1b', '\r']) && run.stdout.is_empty(), "{run:?}");

    sandbox.config(&format!(
        "[jobs.lost]\ninput = 'gone'\noutput = 'lost'\n[jobs.good]\ninput = 'in'\noutput = 'good'\n{NUMBERS}"
    ));
    let run = sandbox.once().exits(1).says("1 job up to date and 1 failed").says("/gone is missing");
    assert_eq!(row(&run.stderr, "good"), ["good", "current", "1", "2", "1", "good"]);
    assert_eq!(row(&run.stderr, "lost")[1], "failed");
}

#[test]
fn every_line_of_a_json_log_is_an_event() {
    let sandbox = Sandbox::with_job(NUMBERS);
    let events = |code| -> Vec<Value> {
        let log = sandbox.mrstream(&["--once", "--log-format", "json"]).exits(code).stderr;
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    sandbox.write("in/a", "1\n\"x\n");
    let run = events(3);
    assert!(run.iter().all(|event| ["timestamp", "level", "message"].iter().all(|it| event[it].is_string())));
    assert!(run.iter().any(|event| event["job"] == "job"), "{run:?}");
    assert_eq!(run.last().unwrap()["rejected"], 1);
    sandbox.job("reducres = 1");
    assert_eq!(events(2)[0]["level"], "ERROR");
}

#[test]
fn names_and_data_cannot_steer_the_terminal() {
    let sandbox = Sandbox::with_job(r#"fields = ["word", "n int"]"#);
    sandbox.write("in/\x1b[2J", "\x1b[31m 1\nb \x1b[0m\n");
    for run in [sandbox.once().exits(3), sandbox.mrstream(&["explain", "job"]).succeeds()] {
        let shown = run.stdout + &run.stderr;
        assert!(shown.contains("[2J") && !shown.contains('\x1b'), "{shown:?}");
    }
}

#[test]
fn a_signal_stops_once_and_the_next_run_finishes() {
    let waits =
        r#"map = { command = ["sh", "-c", "test -e started || { touch started; sleep 1000; }; cat"] }"#;
    for signal in [Signal::INT, Signal::TERM] {
        let sandbox = Sandbox::with_job(waits);
        sandbox.write("in/a", "k\tv\n");
        let process = Process::spawn(&mut sandbox.command(&["--config", CONFIG, "--once"]));
        eventually(|| sandbox.path("started").exists());
        process.signal(signal);
        process.wait().exits(1).says("stopped before the work was done");
        assert_eq!(sandbox.output("out"), "");
        sandbox.once().succeeds();
        assert_eq!(sandbox.output("out"), "k\tv\n");
    }
}

#[test]
fn cat_prints_the_parts_in_order() {
    let sandbox = Sandbox::with_job(&format!("{NUMBERS}\nreducers = 12\npartition = 'n'"));
    sandbox.write("in/a", "11\n2\n10\n0\n").mrstream(&["cat", "job"]).exits(1).says("--once");
    sandbox.once().succeeds();
    assert_eq!(sandbox.mrstream(&["cat", "job"]).succeeds().stdout, "0\n2\n10\n11\n");
}

#[test]
fn a_reader_that_stops_early_is_no_error_but_a_full_disk_is() {
    let sandbox = Sandbox::with_job("");
    sandbox.write("in/a", format!("{}\n", "x".repeat(1000)).repeat(1000)).once().succeeds();
    let cat = || sandbox.command(&["cat", "job", "--config", CONFIG]);
    let mut child = cat().stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), &ended.stderr[..]), (Some(0), &b""[..]));

    let full = cat().stdout(fs::File::options().write(true).open("/dev/full").unwrap()).output().unwrap();
    assert_eq!(full.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&full.stderr).contains("No space left"));
}

#[test]
fn reset_needs_force_where_the_state_is_the_only_copy() {
    let sandbox = Sandbox::with_job("on_delete = 'keep'");
    sandbox.write("in/a", "a\n").write("in/b", "b\n").once().succeeds();
    sandbox.remove("in/a").mrstream(&["reset", "job"]).exits(2).says("--force");
    sandbox.once().succeeds();
    assert_eq!(sandbox.output("out"), "a\nb\n");
    sandbox.mrstream(&["reset", "job", "--force"]).succeeds();
    sandbox.once().succeeds();
    assert_eq!(sandbox.output("out"), "b\n");
}

fn status_of_job(sandbox: &Sandbox) -> Value {
    let report = sandbox.mrstream(&["status", "--json"]).succeeds().stdout;
    serde_json::from_str::<Value>(&report).unwrap()["jobs"][0].take()
}

#[test]
fn status_tells_the_same_with_and_without_a_daemon() {
    let sandbox = Sandbox::with_job(&format!("{NUMBERS}\ncounters = {{ big = 'n > 1' }}"));
    let table = sandbox.write("in/a", "1\n2\nx\n3\n").mrstream(&["status"]).succeeds().stdout;
    assert!(table.contains(" stopped ") && table.contains(" never "), "{table}");
    assert_eq!(status_of_job(&sandbox)["generation"], 0);
    assert_eq!(sandbox.list("."), ["in", CONFIG]);

    let daemon = sandbox.daemon();
    sandbox.sync().exits(3).says("in/a:3: ").says("1 record rejected");
    let running = status_of_job(&sandbox);
    let table = sandbox.mrstream(&["status"]).succeeds().stdout;
    assert!(table.contains(" current ") && table.ends_with("\njob: big = 2\n"), "{table}");
    assert_eq!((&running["output_rows"], &running["rejected"]), (&3.into(), &1.into()));

    daemon.stop(Signal::TERM).succeeds();
    sandbox.mrstream(&["status"]).succeeds().says("no daemon is running");
    let stopped = status_of_job(&sandbox);
    assert_eq!(stopped["state"], "stopped");
    for field in ["name", "generation", "output_rows", "rejected", "counters", "error"] {
        assert_eq!(stopped[field], running[field], "{field}");
    }
}

#[test]
fn only_a_published_list_of_rejects_is_pointed_to() {
    for (policy, code) in [("report", 3), ("fail", 1)] {
        let sandbox = Sandbox::with_job(&format!("{NUMBERS}\non_bad_record = '{policy}'"));
        let once = sandbox.write("in/a", "x\n").once();
        let _daemon = sandbox.daemon();
        for run in [once, sandbox.sync()] {
            let run = run.exits(code).says("1 record rejected");
            assert_eq!(run.stderr.contains("_REJECTED"), sandbox.path("out/_REJECTED").exists(), "{run:?}");
        }
    }
}

#[test]
fn sync_and_status_say_why_a_job_failed() {
    let sandbox = Sandbox::with_job("");
    let _daemon = sandbox.remove("in").daemon();
    sandbox.sync().exits(1).says("/in is missing");
    let table = sandbox.mrstream(&["status"]).succeeds().stdout;
    assert!(table.contains("job: error: ") && table.contains("/in is missing"), "{table}");
}

/// What `explain` says under the stage of this name.
#[track_caller]
fn stage<'a>(story: &'a str, name: &str) -> &'a str {
    story.split("\n\n").find(|it| it.starts_with(name)).unwrap_or_else(|| panic!("no {name} in:\n{story}"))
}

#[test]
fn explain_ends_with_the_rows_of_a_real_run_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", "."]).succeeds();
    let jobs = ["merge", "rank", "grandparents", "lottery", "secondary", "wordcount"];
    let stories =
        jobs.map(|job| sandbox.run(&["explain", job, "--rows=99", "-c", "lab.toml"]).succeeds().stdout);
    assert_eq!(sandbox.list("."), ["in", "lab.toml", "schema.json"]);
    sandbox.run(&["--once", "-c", "lab.toml"]).succeeds();
    for (job, story) in jobs.iter().zip(&stories) {
        let stages: Vec<_> = story.split("\n\n").map(|it| it.split(' ').next().unwrap()).collect();
        assert_eq!(stages, ["INPUT", "MAP", "COMBINE", "PARTITION", "SORT", "REDUCE"]);
        let rows: Vec<_> = stage(story, "REDUCE").lines().filter_map(|it| it.strip_prefix("    ")).collect();
        assert_eq!(rows, sandbox.output(&format!("out/{job}")).lines().collect::<Vec<_>>(), "{job}");
    }
    assert!(stage(&stories[0], "COMBINE").contains("7 in, 6 out"), "{}", stories[0]);
    assert!(stage(&stories[4], "MAP").contains("over_five = 4"), "{}", stories[4]);
}

#[test]
fn explain_takes_the_rows_of_other_jobs_from_their_samples() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "a 1\nb 2\na 3\n").config(
        "[tables.t]\ninput = 'in'\nfields = ['k', 'n int']\non_delete = 'keep'\n\
         [jobs.sums]\noutput = 'sums'\nsql = 'SELECT k, sum(n) AS total FROM t GROUP BY k'\n\
         [jobs.job]\nfrom = 'sums'\noutput = 'out'\nemit = ['k', 'total * 10']",
    );
    let story = |job| sandbox.mrstream(&["explain", job]).succeeds().stdout;
    assert!(stage(&story("sums"), "STAGE 1").contains("(a, 4)\n    (b, 2)"), "{}", story("sums"));
    assert!(stage(&story("job"), "REDUCE").contains("a\t40\n    b\t20"), "{}", story("job"));
}

#[test]
fn explain_samples_a_large_input_and_shows_rejects() {
    let sandbox = Sandbox::with_job(NUMBERS);
    sandbox.write("in/a", format!("1\noops\n{}", "7\n".repeat(100_000)));
    let story = sandbox.mrstream(&["explain", "job"]).succeeds().stdout;
    assert!(stage(&story, "INPUT").contains("the start of the first files"), "{story}");
    assert!(stage(&story, "MAP").contains("in/a:2: "), "{story}");
    assert!(story.lines().count() < 60, "{story}");
}

#[test]
fn explain_stops_a_join_that_multiplies_its_sample() {
    let sandbox =
        Sandbox::with_job("fields = ['a']\nkey = 'a'\njoin = { key = 'a' }\nemit = ['a', 'other.a']");
    let story = sandbox.write("in/a", "k\n".repeat(2000)).mrstream(&["explain", "job"]).succeeds().stdout;
    assert!(stage(&story, "REDUCE").contains("stopped early"), "{story}");
}

#[test]
fn explain_says_which_job_must_run_first() {
    let sandbox = with_chain();
    sandbox.mrstream(&["explain", "top"]).exits(1).says("top reads counts, which must have run");
    sandbox.once().succeeds();
    assert!(sandbox.mrstream(&["explain", "top"]).succeeds().stdout.ends_with("    b\t2\n"));
}
