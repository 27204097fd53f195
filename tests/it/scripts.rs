//! Scripts in a config: what they are given, when they run, and how they fail.

use std::collections::BTreeMap;

use rustix::process::Signal;

use crate::sandbox::{CONFIG, Process, Sandbox, eventually};

pub const WORDS: &str = r#"awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'"#;
pub const SUM: &str = r#"awk -F '\t' '
    NR > 1 && $1 != key { print key "\t" sum; sum = 0 }
    { key = $1; sum += $2 }
    END { if (NR) print key "\t" sum }'"#;

/// A job with these keys, and with a shell script `ROLE.sh` for each role.
fn job(keys: &str, scripts: &[(&str, &str)]) -> Sandbox {
    let commands = scripts.iter().map(|(role, _)| format!("{role}.command = ['sh', '{role}.sh']\n"));
    let sandbox = Sandbox::with_job(&format!("{}{keys}", commands.collect::<String>()));
    for (role, script) in scripts {
        sandbox.write(format!("{role}.sh"), script);
    }
    sandbox
}

/// Several times what a pipe holds.
fn many_lines() -> String {
    format!("{}\n", "x".repeat(99)).repeat(20_000)
}

/// Waits for the end of the processes whose ids the scripts wrote to `pids`.
#[track_caller]
fn assert_none_left(sandbox: &Sandbox) {
    let pids = sandbox.read("pids");
    assert!(!pids.is_empty());
    for pid in pids.split_whitespace() {
        // An orphan stays a zombie where nothing reaps it, as in many containers.
        let stat = || std::fs::read_to_string(format!("/proc/{pid}/stat"));
        eventually(|| stat().ok().is_none_or(|stat| stat.contains(") Z ")));
    }
}

#[test]
fn a_word_count_is_the_same_with_any_combiner_and_partitioning() {
    let mut random = fastrand::Rng::with_seed(11);
    let words: Vec<_> = (0..60_000).map(|_| format!("w{}é", random.u32(..900))).collect();
    let mut counts = BTreeMap::<_, u32>::new();
    words.iter().for_each(|word| *counts.entry(word).or_default() += 1);
    let expected: Vec<_> = counts.iter().map(|(word, count)| format!("{word}\t{count}")).collect();

    let scripts = [("map", WORDS), ("reduce", SUM), ("combine", SUM)];
    for (roles, partition) in [(3, "range"), (3, "hash"), (2, "range")] {
        let sandbox = job(&format!("reducers = 3\npartition = '{partition}'"), &scripts[..roles]);
        for (file, words) in words.chunks(25_000).enumerate() {
            sandbox.write(
                format!("in/{file}"),
                words.chunks(7).map(|line| line.join(" ") + "\n").collect::<String>(),
            );
        }
        sandbox.once().succeeds();
        let output = sandbox.output("out");
        let mut rows: Vec<_> = output.lines().collect();
        assert_eq!(rows.is_sorted(), partition == "range");
        rows.sort();
        assert_eq!(rows, expected);
        assert!(sandbox.parts("out").iter().all(|part| !part.is_empty()));
        let counters = sandbox.counters("out");
        assert_eq!((counters["MAP_OUTPUT_RECORDS"], counters["REDUCE_OUTPUT_RECORDS"]), (60_000, 900));
        assert_eq!((1..=2700).contains(&counters["COMBINE_OUTPUT_RECORDS"]), roles == 3);
    }
}

#[test]
fn a_reducer_gets_lines_by_key_then_value_and_its_output_is_kept() {
    let sandbox = job("", &[("reduce", r"cat; printf ' \r\n\nend'")]);
    sandbox.write("in/a", "b\t2\na b\t0\na\t9\tx\nalone\na\t10\n").once().succeeds();
    assert_eq!(sandbox.output("out"), "a\t10\na\t9\tx\na b\t0\nalone\t\nb\t2\n \r\n\nend\n");
}

#[test]
fn computing_keys_work_on_a_mappers_key_and_value() {
    let keys = "key = ['key']\nreduce = 'aggregate'\nemit = ['key', 'sum(CAST(value AS INT))']";
    let sandbox = job(keys, &[("map", "tr = '\t'")]);
    sandbox.write("in/a", "b=1\na=2\nb=x\nb=40\n").once().exits(3).says("mapper's output");
    assert_eq!(sandbox.output("out"), "a\t2\nb\t41\n");
    assert_eq!(sandbox.rejected_rows("job")[0], r"b\tx");
    assert_eq!(sandbox.counters("out")["MAP_INPUT_RECORDS"], 4);
}

#[test]
fn computing_keys_make_a_reducers_lines() {
    let input = "b 9\na 10\na 9\nc 0\n";
    let fields = "fields = ['name', 'n int']\nwhere = 'n > 0'\n";
    for (keys, expected) in [
        ("emit = ['name', 'n * 2']", "a:18 a:20 b:18 "),
        ("", "a:10 a:9 b:9 "),
        ("key = ['name DESC']\norder = ['n']", "b:9 a:9 a:10 "),
    ] {
        let sandbox = job(&format!("{fields}{keys}"), &[("reduce", r"tr '\t\n' ': '")]);
        sandbox.write("in/a", input).once().succeeds();
        assert_eq!(sandbox.output("out"), format!("{expected}\n"), "{keys}");
    }
}

#[test]
fn mixtures_without_a_clear_meaning_are_refused() {
    let all = [("map", "cat"), ("reduce", "cat"), ("combine", "cat")];
    for (keys, scripts, reason) in [
        ("fields = ['a']", &all[..1], "leave out `fields`"),
        ("", &all[2..], "needs a reduce script"),
        ("limit = 1", &all[..], "cannot go with this `limit`"),
        ("output_header = true", &all[1..2], "kept as it is"),
        ("emit = ['row_number()', 'line']", &all[1..2], "number them in it"),
    ] {
        job(keys, scripts).mrstream(&["check"]).exits(2).says(reason);
    }
}

#[test]
fn a_mapper_sees_only_new_input_until_it_is_edited() {
    let sandbox = job("", &[("map", "tee -a seen"), ("reduce", "cat")]);
    sandbox.write("in/a", "1\t\n").write("in/b", "2\t\n").once().succeeds();
    sandbox.remove("seen").append("in/a", "3\t\n").remove("in/b").once().succeeds();
    assert_eq!((sandbox.read("seen"), sandbox.output("out")), ("3\t\n".into(), "1\t\n3\t\n".into()));

    sandbox.write("reduce.sh", "sort -r").once().succeeds();
    assert_eq!((sandbox.read("seen"), sandbox.output("out")), ("3\t\n".into(), "3\t\n1\t\n".into()));

    sandbox.write("map.sh", "tr 1 7").once().succeeds();
    assert_eq!(sandbox.output("out"), "7\t\n3\t\n");
}

#[test]
fn the_daemon_notices_an_edited_script() {
    let sandbox = job("emit = ['key']", &[("map", "cat")]);
    let _daemon = sandbox.write("in/a", "abc\n").daemon();
    sandbox.sync().succeeds();
    sandbox.write("map.sh", "tr a-z A-Z").sync().succeeds();
    assert_eq!(sandbox.output("out"), "ABC\n");
}

#[test]
fn a_reducer_reruns_only_for_parts_that_changed() {
    let script = "echo $mapreduce_task_partition >> ran; echo reporter:counter:parts,run,1 >&2; cat";
    let sandbox = job("reducers = 3\npartition = 'hash'", &[("reduce", script)]);
    sandbox.write("in/a", "p\nq\nr\n").once().succeeds();
    sandbox.remove("ran").write("in/b", "q\tagain\n").once().succeeds();
    assert_eq!(sandbox.read("ran"), "0\n");
    assert_eq!(sandbox.parts("out"), ["q\t\nq\tagain\n", "r\t\n", "p\t\n"]);
    assert_eq!(sandbox.counters("out")["parts.run"], 3);
}

#[test]
fn file_names_reach_a_mapper_as_text_and_counters_leave_with_their_file() {
    let script = r#"echo reporter:counter:files,seen,1 >&2; basename "$mapreduce_map_input_file""#;
    let sandbox = job("emit = ['key']", &[("map", script)]);
    sandbox.write("in/$(touch x); 'a'", "1\n").write("in/b", "1\n").write("in/c", "1\n").once().succeeds();
    assert_eq!(sandbox.counters("out")["files.seen"], 3);
    sandbox.remove("in/c").rename("in/b", "in/d").once().succeeds();
    assert_eq!(sandbox.output("out"), "$(touch x); 'a'\nd\n");
    assert_eq!(sandbox.counters("out")["files.seen"], 2);
}

#[test]
fn a_failure_gives_the_command_status_and_last_words_after_bounded_retries() {
    for role in ["map", "combine", "reduce"] {
        let sandbox =
            job(&format!("{role}.retries = 2"), &[("map", "cat"), ("combine", "cat"), ("reduce", "cat")]);
        sandbox.write(format!("{role}.sh"), "echo >> tries; echo no such table >&2; exit 42");
        sandbox.config(&format!("threads = 1\n{}", sandbox.read(CONFIG)));
        let run = sandbox.write("in/a", many_lines()).once().exits(1);
        let run = run.says(&format!("`sh {role}.sh` exited with status 42")).says("no such table");
        assert!(!run.stderr.to_lowercase().contains("broken pipe"));
        assert_eq!((sandbox.read("tries").len(), sandbox.output("out")), (3, String::new()), "{role}");
    }
}

#[test]
fn a_failed_attempt_leaves_no_rows_or_counters() {
    let flaky = r#"echo "reporter:counter:runs,$0,1" >&2; cat; test -e "$0.failed" || { touch "$0.failed"; exit 1; }"#;
    let keys = "map.retries = 1\ncombine.retries = 1\nreduce.retries = 1";
    let sandbox = job(keys, &[("map", flaky), ("combine", flaky), ("reduce", flaky)]);
    let input = format!("key\t{}\n", "v".repeat(95)).repeat(1000);
    sandbox.write("in/a", &input).once().succeeds();
    assert!(sandbox.output("out") == input);
    let counters = sandbox.counters("out");
    assert_eq!(["runs.map.sh", "runs.combine.sh", "runs.reduce.sh"].map(|name| counters[name]), [1; 3]);
    assert_eq!(counters["MAP_OUTPUT_RECORDS"], 1000);
}

#[test]
fn a_failure_keeps_the_last_output() {
    let sandbox = job("", &[("reduce", "cat")]);
    sandbox.write("in/a", "k\tv\n").once().succeeds();
    sandbox.write("reduce.sh", "echo half; kill -9 $$").once().exits(1).says("killed by signal 9");
    assert_eq!(sandbox.output("out"), "k\tv\n");
}

#[test]
fn a_command_that_cannot_start_says_why() {
    let sandbox = Sandbox::with_job("map.command = ['sort -r']");
    sandbox.write("in/a", "1\n").once().exits(1).says("no shell runs it");
    sandbox.write("m.sh", "cat").job("map.command = ['./m.sh']").once().exits(1).says("make it executable");
}

#[test]
fn a_script_may_leave_its_input_unread() {
    let sandbox = job("", &[("map", "head -n 30000; exec <&-"), ("reduce", "echo unread")]);
    sandbox.write("in/a", many_lines()).once().succeeds();
    assert_eq!(sandbox.output("out"), "unread\n");
    sandbox.write("map.sh", "echo only").write("reduce.sh", "uniq").once().succeeds();
    assert_eq!(sandbox.output("out"), "only\t\n");
}

#[test]
fn floods_before_any_reading_block_nothing() {
    let flood = "yes a line of noise | head -c 3000000 >&2; head -c 3000000 /dev/zero >&2; yes $(seq -s '' 99) | head -n 9000";
    let sandbox = job("", &[("reduce", &format!("{flood}; awk 'END {{ print NR }}'"))]);
    let run = sandbox.write("in/a", many_lines()).once().succeeds();
    assert!(run.stderr.len() < 10_000);
    assert_eq!(sandbox.output("out").lines().nth(9000), Some("20000"));
}

#[test]
fn an_endless_line_is_refused() {
    let sandbox = job("max_line = '64KiB'", &[("map", "cat /dev/zero")]);
    sandbox.write("in/a", "1\n").once().exits(1).says("max_line");
}

#[test]
fn a_hang_times_out_and_leaves_no_process() {
    for role in ["map", "reduce"] {
        let sandbox =
            job(&format!("{role}.timeout = '1s'"), &[(role, "sleep 600 & echo $$ $! >> pids; wait")]);
        sandbox.write("in/a", many_lines()).once().exits(1).says("timeout");
        assert_none_left(&sandbox);
    }
}

#[test]
fn a_child_that_holds_the_output_times_out_and_is_killed() {
    let sandbox = job("map.timeout = '1s'", &[("map", "sleep 600 & echo $! >> pids; cat")]);
    sandbox.write("in/a", "1\n").once().exits(1).says("still held its output");
    assert_none_left(&sandbox);
}

#[test]
#[cfg(target_os = "linux")]
fn a_childs_late_lines_count_and_a_quiet_child_is_killed() {
    let late = "(until grep -q ') Z ' /proc/$$/stat; do :; done; echo late) &";
    let sandbox =
        job("emit = ['key']", &[("map", &format!("sleep 600 > /dev/null & echo $! >> pids; {late}"))]);
    sandbox.write("in/a", "1\n").once().succeeds();
    assert_eq!(sandbox.output("out"), "late\n");
    assert_none_left(&sandbox);
}

#[test]
fn a_signal_ends_a_hanging_script() {
    for role in ["map", "combine", "reduce"] {
        let sandbox = job("", &[("map", "cat"), ("combine", "cat"), ("reduce", "cat")]);
        sandbox
            .write(format!("{role}.sh"), "sleep 600 & echo $$ $! > new; mv new pids; wait")
            .write("in/a", "1\n");
        let process = Process::spawn(&mut sandbox.command(&["--config", CONFIG, "--once"]));
        eventually(|| sandbox.path("pids").exists());
        process.signal(Signal::TERM);
        assert_ne!(process.wait().code, 0);
        assert_none_left(&sandbox);
    }
}

#[test]
fn no_script_or_child_of_one_outlives_a_killed_daemon() {
    for role in ["map", "reduce"] {
        // A script gets its input once it is guarded.
        let script = "read -r _; trap '' HUP TERM PIPE; sleep 600 & echo $$ $! > new; mv new pids; wait";
        let sandbox = job("", &[(role, script)]);
        let daemon = sandbox.write("in/a", "1\n").daemon();
        eventually(|| sandbox.path("pids").exists());
        daemon.stop(Signal::KILL);
        assert_none_left(&sandbox);
    }
}

#[test]
fn scripts_get_the_environment_but_not_the_token() {
    let sandbox = job("emit = ['key']", &[("map", "echo ${MRSTREAM_TOKEN-none} $OTHER")]);
    let mut once = sandbox.write("in/a", "1\n").command(&["--config", CONFIG, "--once"]);
    Process::spawn(once.env("MRSTREAM_TOKEN", "0123456789abcdef").env("OTHER", "kept")).wait().succeeds();
    assert_eq!(sandbox.output("out"), "none kept\n");
}

#[test]
fn a_combiner_may_not_change_keys() {
    let sandbox = job("", &[("combine", "tr a-z A-Z"), ("reduce", "cat")]);
    sandbox.write("in/a", "key\t1\n").once().exits(1).says("changed a key").says("KEY");
}

#[test]
fn ten_thousand_odd_counter_names_are_capped() {
    let script = r#"seq 10000 | sed 's/.*/reporter:counter:g,"\\&{},2/' >&2; cat"#;
    let sandbox = job("", &[("map", script), ("reduce", "cat")]);
    let daemon = sandbox.write("in/a", "k\t1\n").daemon();
    sandbox.sync().succeeds();
    assert_eq!(sandbox.output("out"), "k\t1\n");
    let counters = sandbox.counters("out");
    assert_eq!(counters[r#"g."\1000{}"#], 2);
    assert_eq!(counters.keys().filter(|name| name.starts_with("g.")).count(), 1000);

    let (_, scrape) = daemon.get("/metrics");
    let sample = regex::Regex::new(r#"^\w+\{(\w+="([^"\\]|\\["\\n])*",?)+\} 2$"#).unwrap();
    let series: Vec<_> = scrape.lines().filter(|line| line.contains("=\"g.")).collect();
    assert!((1..=1000).contains(&series.len()));
    assert!(series.iter().all(|line| sample.is_match(line)), "{}", series[0]);
    assert!(scrape.contains(r#""g.\"\\1000{}""#));
}

#[test]
fn a_mapper_is_told_where_it_starts_and_where_it_may_keep_files() {
    let script = r#"test -d "$mapreduce_job_local_dir" && sed "s/$/ $mapreduce_map_input_start/""#;
    let sandbox =
        Sandbox::with_job(&format!("map = {{ command = ['sh', '-c', '{script}'] }}\nemit = ['line']"));
    sandbox.write("in/a", "one\ntwo\n").once().succeeds();
    sandbox.append("in/a", "three\n").once().succeeds();
    assert_eq!(sandbox.output("out"), "one 0\nthree 8\ntwo 0\n");
}

#[test]
fn a_reduce_script_follows_the_rows_that_another_job_takes_back() {
    let sandbox = Sandbox::new();
    sandbox.config(
        "[jobs.first]\ninput = 'in'\noutput = 'first'\nfields = ['k', 'n int']\n\
         [jobs.second]\nfrom = 'first'\noutput = 'out'\nwhere = 'n > 0'\nreduce = { command = ['cat'] }",
    );
    sandbox.write("in/a", "x 1\nx 1\ny 0\n").write("in/b", "x 1\nz 2\n").once().succeeds();
    assert_eq!(sandbox.output("out"), "x\t1\nx\t1\nx\t1\nz\t2\n");
    sandbox.remove("in/a").once().succeeds();
    assert_eq!(sandbox.output("out"), "x\t1\nz\t2\n");
}
