//! `mrstream query`.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::sandbox::{BINARY, Process, Run, Sandbox, eventually, python_has};

const DELAYS: &str =
    "SELECT origin, avg(delay) AS delay, count(*) AS n FROM 'in/*.csv' GROUP BY 1 ORDER BY 2 DESC";

fn flights() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/a.csv", "origin,delay\nJFK,10\nEWR,NA\nEWR,30\n,NA\n")
        .write("in/b.csv", "delay,origin\n5,JFK\n");
    sandbox.mkdir("tmp");
    sandbox
}

fn command(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(&[&["query"], args].concat());
    command.env("TMPDIR", sandbox.path("tmp"));
    command
}

/// Also checks that nothing is left behind.
#[track_caller]
fn query(sandbox: &Sandbox, args: &[&str]) -> Run {
    let before = sandbox.list(".");
    let run = Process::spawn(&mut command(sandbox, args)).wait();
    assert_eq!((sandbox.list("."), sandbox.list("tmp")), (before, vec![]));
    run
}

#[test]
fn rows_are_printed_in_each_format_and_nothing_else_is_said() {
    let sandbox = flights();
    let text = query(&sandbox, &[DELAYS]).succeeds();
    assert_eq!((&*text.stdout, &*text.stderr), ("EWR\t30\t2\nJFK\t7.5\t2\n\t\t1\n", ""));
    let printed = |format| query(&sandbox, &["--format", format, DELAYS]).succeeds().stdout;
    assert_eq!(printed("csv"), "origin,delay,n\nEWR,30,2\nJFK,7.5,2\n,,1\n");
    assert!(printed("jsonl").ends_with("{\"origin\":null,\"delay\":null,\"n\":1}\n"));
    let table = "origin  delay  n\n------  -----  -\nEWR        30  2\nJFK       7.5  2\nNULL     NULL  1\n(3 rows)\n";
    assert_eq!(printed("table"), table);
}

#[test]
fn a_terminal_gets_a_table() {
    if !python_has("pty") {
        return;
    }
    let sandbox = flights();
    let mut python = Command::new("python3");
    python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", BINARY, "query", DELAYS]);
    let run = Process::spawn(python.current_dir(sandbox.root()).stdin(Stdio::null())).wait().succeeds();
    assert!(run.stdout.ends_with("NULL     NULL  1\r\n(3 rows)\r\n"), "{}", run.stdout);
}

#[test]
fn a_table_comes_in_pages_and_cannot_steer_the_terminal() {
    let sandbox = flights();
    sandbox.write("n.csv", (0..2001).fold("n\n".to_owned(), |text, n| text + &format!("{n}\n")));
    let table = query(&sandbox, &["--format", "table", "SELECT n, '\x1b[2J' AS \"a\nb\" FROM 'n.csv'"])
        .succeeds()
        .stdout;
    assert_eq!((table.matches("a\\nb").count(), table.matches("\\u{1b}[2J").count()), (3, 2001));
}

#[test]
fn the_printed_config_gives_the_same_rows() {
    let sandbox = flights();
    let sql = "WITH b AS (SELECT * FROM 'in/b.csv') SELECT a.origin, 'in/a.csv' FROM 'in/a.csv' JOIN b USING (origin) \
               UNION ALL SELECT origin, '''' FROM'in/a.csv'WHERE delay > 20";
    let rows = query(&sandbox, &[sql]).succeeds().stdout;
    assert_eq!(rows, "EWR\t'\nJFK\tin/a.csv\n");
    sandbox.config(&query(&sandbox, &["--to-config", sql]).succeeds().stdout).once().succeeds();
    assert_eq!(sandbox.output("out/result"), rows);
    let config =
        query(Sandbox::new().write("a", "1\n").mkdir("tmp"), &["--to-config", "FROM '.'"]).succeeds().stdout;
    assert!(config.contains("_out/result"), "{config}");
}

#[test]
fn tables_and_jobs_of_a_config_are_read_without_touching_its_state_or_outputs() {
    let sandbox = flights();
    sandbox.write("sub/names/n.txt", "JFK Kennedy\nEWR Newark\n").write(
        "sub/jobs.toml",
        "[tables.names]\ninput = 'names'\nfields = ['code', 'name']\n\
         [tables.kept]\ninput = 'names'\non_delete = 'keep'\n\
         [jobs.query]\noutput = 'out'\nsql = 'SELECT code, upper(name) AS name FROM names'\n",
    );
    let run = |sql| query(&sandbox, &["--config", "sub/jobs.toml", sql]);
    assert_eq!(
        run("SELECT name, delay FROM query JOIN 'in/b.csv' ON code = origin").succeeds().stdout,
        "KENNEDY\t5\n"
    );
    run("SELECT * FROM kept").exits(2).says("keeps the rows of deleted files");
    assert_eq!(sandbox.list("sub"), ["jobs.toml", "names"]);
}

#[test]
fn standard_input_is_read_and_a_row_that_does_not_fit_is_reported() {
    let sandbox = flights();
    let rows = format!(
        "id,n\n{}b,1,many\n{0}",
        "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa,1\n".repeat(100_000)
    );
    let mut child = command(&sandbox, &["SELECT sum(n) FROM '-'"]);
    let mut child =
        child.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(rows.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(3), &b"200000\n"[..]));
    assert!(String::from_utf8_lossy(&output.stderr).contains("stdin:100002"), "{output:?}");
}

#[test]
fn prose_loses_no_line_and_a_guess_is_told() {
    let sandbox = flights();
    sandbox.write("rain.txt", "rain on the roof\nrain again\n").write("pets.csv", "name,kind\nRex,dog\n");
    let words =
        "SELECT word, count(*) AS n FROM 'rain.txt', unnest(words(line)) AS word GROUP BY 1 HAVING n > 1";
    assert_eq!(query(&sandbox, &[words]).succeeds().stdout, "rain\t2\n");
    assert_eq!(
        query(&sandbox, &["FROM 'pets.csv'"]).succeeds().says("taken for the header").stdout,
        "Rex\tdog\n"
    );
    let empty = command(&sandbox, &["SELECT count(*) FROM '-'"]).stdin(Stdio::null()).output().unwrap();
    assert_eq!(empty.stdout, b"0\n");
}

#[test]
fn series_percentiles_and_nested_grouping_sets_are_as_in_duckdb() {
    let sandbox = flights();
    let cases = [
        ("SELECT i, j FROM range(3) i, generate_series(i, 1) j", "0 0|0 1|1 1|"),
        (
            "FROM range(9, 3, -3) UNION ALL FROM generate_series(9, 3, -3) UNION ALL FROM range(NULL)",
            "3|6|6|9|9|",
        ),
        ("SELECT 1 FROM range(2) GROUP BY ALL", "1|1|"),
        ("SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY i), any_value(i) FROM range(4) i", "1.5 0|"),
        (
            "SELECT grouping(i, j) FROM range(1) i, range(1) j GROUP BY GROUPING SETS (rollup(i, j), CUBE (j))",
            "0|1|2|3|3|",
        ),
        (
            "SELECT lag(i) OVER (ORDER BY grouping(i)) FROM range(1) i GROUP BY GROUPING SETS (i, i) \
             QUALIFY lag(i) OVER (ORDER BY grouping(i)) = 0",
            "0|",
        ),
        (
            "SELECT grouping(a, b), a, b FROM (SELECT i AS a, i AS b FROM range(1) i) GROUP BY CUBE (a, b)",
            "0 0 0|1 0 |2  0|3  |",
        ),
        ("WITH t AS (SELECT 7 AS a, 7 AS b) SELECT a, b FROM t GROUP BY ROLLUP (a, b)", "7 7|7 | |"),
        ("SELECT count(*) AS b FROM 'in/b.csv' WHERE b.delay = 5", "1|"),
    ];
    for (sql, rows) in cases {
        assert_eq!(
            query(&sandbox, &[sql]).succeeds().stdout.replace('\t', " ").replace('\n', "|"),
            rows,
            "{sql}"
        );
    }
}

#[test]
fn mistakes_and_failures_have_the_exit_codes_of_once() {
    let sandbox = flights();
    query(&sandbox, &["SELECT 1,\n  dealy FROM 'in'"])
        .exits(2)
        .says("query:2: ")
        .says("did you mean `delay`?");
    let late = query(&sandbox, &["SELECT 1 FROM 'in/*.csv' WHERE dealy"]).exits(2);
    late.says(&format!("'in/*.csv' WHERE dealy\n    | {}^^^^^\n", " ".repeat(31)));
    query(&sandbox, &["SELECT * FROM flights"]).exits(2).says("put a path in single quotes");
    query(&sandbox, &["SELECT * FROM 'nowhere'"]).exits(1).says("nowhere");
    query(&sandbox, &["--to-config", "SELECT * FROM '-'"]).exits(2).says("standard input");
    let failed = query(&sandbox, &["SELECT 1 / (count(*) - 5) FROM 'in'"]).exits(1).says("division by zero");
    assert_eq!(failed.stdout, "");
}

#[test]
fn a_closed_pipe_leaves_nothing_behind() {
    let sandbox = flights();
    for format in ["text", "table"] {
        let mut command = command(&sandbox, &["--format", format, "FROM range(50000)"]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        assert_eq!((child.wait().unwrap().code(), sandbox.list("tmp")), (Some(0), vec![]));
    }
}

#[test]
fn memory_is_set_on_the_command_line() {
    let sandbox = flights();
    assert_eq!(query(&sandbox, &["--memory", "32MiB", "SELECT count(*) FROM 'in'"]).succeeds().stdout, "5\n");
    query(&sandbox, &["--memory", "1MiB", "SELECT 1"]).exits(2).says("at least 32MiB");
}

#[test]
fn a_signal_leaves_nothing_behind_while_reading_or_computing() {
    let sandbox = flights();
    sandbox.write("n.csv", (0..3000).fold("n\n".to_owned(), |text, n| text + &format!("{n}\n")));
    let endless = "SELECT sum(a.n * b.n % (c.n + 1)) FROM 'n.csv' a, 'n.csv' b, 'n.csv' c";
    let signals = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];
    let stages = [("SELECT * FROM '-'", "stdin"), (endless, "state")];
    for ((sql, sign), signal) in stages.into_iter().flat_map(|stage| signals.map(|signal| (stage, signal))) {
        let mut command = command(&sandbox, &[sql]);
        let heed = move || {
            // SAFETY: `signal` may be called between fork and exec.
            unsafe { libc::signal(signal.as_raw(), libc::SIG_DFL) };
            Ok(())
        };
        // SAFETY: as above. Whatever has started the tests may ignore the signal.
        let mut child =
            unsafe { command.pre_exec(heed) }.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let _open = child.stdin.take();
        eventually(|| {
            sandbox.list("tmp").iter().any(|dir| sandbox.path("tmp").join(dir).join(sign).exists())
        });
        let entries = walkdir::WalkDir::new(sandbox.path("tmp")).min_depth(1).into_iter().flatten();
        assert!(
            entries
                .flat_map(|entry| entry.path().symlink_metadata())
                .all(|it| it.is_symlink() || it.mode() & 0o077 == 0)
        );
        rustix::process::kill_process(rustix::process::Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(1));
        assert_eq!(sandbox.list("tmp"), [""; 0]);
    }
}
