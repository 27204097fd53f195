//! `now()`, ticks, and tables that retain their rows for a time.

use std::time::Instant;

use fastrand::Rng;
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::Value;

use crate::sandbox::{CONFIG, Process, Run, Sandbox, eventually};

const EVENTS: &str =
    "[tables.events]\ninput = 'in'\nseparator = ','\nnull = ['']\nfields = ['ts timestamp', 'k int']\n";
/// The start of 2024-03-25, a week before the end of a month that follows a shorter one.
const START: i64 = 1_711_324_800;
const HOUR: i64 = 3600;

fn at(seconds: i64) -> String {
    Timestamp::from_second(seconds).unwrap().to_string()
}

#[track_caller]
fn once_at(sandbox: &Sandbox, seconds: i64) -> Run {
    sandbox.mrstream(&["--once", "--now", &at(seconds)])
}

#[track_caller]
fn rows(sandbox: &Sandbox, job: &str) -> String {
    sandbox.mrstream(&["cat", job]).succeeds().stdout
}

#[track_caller]
fn status(sandbox: &Sandbox, job: &str) -> Value {
    let report: Value =
        serde_json::from_str(&sandbox.mrstream(&["status", "--json"]).succeeds().stdout).unwrap();
    report["jobs"].as_array().unwrap().iter().find(|status| status["name"] == job).unwrap().clone()
}

/// Each operator that may hold the time, and each way in which it may move rows.
const QUERIES: [&str; 15] = [
    "SELECT k, count(*) FROM events WHERE ts > now() - INTERVAL 5 HOUR GROUP BY k",
    "SELECT * FROM events WHERE ts BETWEEN current_timestamp - INTERVAL 1 DAY AND now() AND k < 3",
    "SELECT count(*) FILTER (WHERE ts >= now() - INTERVAL 9 HOUR), max(k) FROM events",
    "SELECT k FROM events WHERE ts::DATE = current_date OR k = 0 GROUP BY k ORDER BY count(*) DESC, k LIMIT 2",
    "SELECT date_diff('day', ts, now()) AS age, count(*), current_date FROM events GROUP BY date_diff('day', ts, now())",
    "SELECT k FROM events GROUP BY k HAVING max(ts) < now() - INTERVAL 2 HOUR",
    "SELECT count(*) FROM events WHERE ts < now() GROUP BY k ORDER BY k",
    "SELECT name, count(ts) FROM names LEFT JOIN events ON id = k AND ts + INTERVAL (id) HOUR > now() GROUP BY name",
    "SELECT name, count(*) FROM names JOIN events ON id = k WHERE ts + INTERVAL (id) HOUR > now() GROUP BY name",
    "SELECT name FROM names WHERE NOT EXISTS (SELECT * FROM recent WHERE k = id)",
    "SELECT * FROM (VALUES (now()), (TIMESTAMP '2024-03-28')) AS t (time) WHERE time <= (SELECT max(ts) FROM events)",
    "SELECT k, count(*), min(ts) FROM month GROUP BY k",
    "SELECT * FROM q0 JOIN names ON id = k",
    "SELECT name, count(*) FROM names JOIN recent ON id = k GROUP BY name",
    "WITH RECURSIVE days AS (SELECT min(ts)::DATE AS day FROM recent UNION SELECT day + 1 FROM days WHERE day < today()) FROM days",
];

fn many_jobs(settings: &str) -> String {
    let jobs = QUERIES
        .iter()
        .enumerate()
        .map(|(n, sql)| format!("[jobs.q{n}]\noutput = 'out/q{n}'\nsql = \"{sql}\"\n"));
    format!(
        "{settings}\n{EVENTS}[tables.names]\ninput = 'names'\nfields = ['id int', 'name']\n\
         {}retain = 'ts >= now() - INTERVAL 1 MONTH AND k <> 4'\n\
         [views.recent]\nsql = 'SELECT * FROM events WHERE now() - INTERVAL 3 HOUR < ts'\n{}",
        EVENTS.replace("events", "month"),
        String::from_iter(jobs)
    )
}

fn edit_at_random(sandbox: &Sandbox, random: &mut Rng, now: i64) {
    let path = format!("in/{}", random.u8(..4));
    let row = |random: &mut Rng| {
        let age = if random.bool() { random.i64(-6..30) } else { random.i64(27 * 24..33 * 24) };
        format!(
            "{},{}\n",
            if random.u8(..20) == 0 { String::new() } else { at(now - age * HOUR) },
            random.u8(..5)
        )
    };
    let text = String::from_iter((0..random.u8(1..60)).map(|_| row(random)));
    match random.u8(..7) {
        0 if sandbox.path(&path).exists() => sandbox.remove(path),
        1 => sandbox.write("new", text).rename("new", path),
        2 => sandbox.write("names/more", format!("{} extra\n", random.u8(..5))),
        3 | 4 => sandbox,
        _ => sandbox.append(path, text),
    };
}

fn check_history(seed: u64, settings: &str) {
    let (sandbox, mut random, mut now) = (Sandbox::new(), Rng::with_seed(seed), START + 2 * 24 * HOUR);
    sandbox.config(&many_jobs(settings)).mkdir("in").write("names/a", "0 zero\n1 one\n2 two\n");
    let start = Instant::now();
    once_at(&sandbox, now).succeeds();
    let span = start.elapsed();
    for round in 1..=12 {
        edit_at_random(&sandbox, &mut random, now);
        now += random.i64(0..20) * HOUR;
        if random.bool() {
            let process =
                Process::spawn(&mut sandbox.command(&["--once", "--now", &at(now), "--config", CONFIG]));
            std::thread::sleep(span.mul_f64(random.f64()));
            process.signal(Signal::KILL);
            process.wait();
            now += random.i64(0..2) * HOUR;
        }
        assert!(!once_at(&sandbox, now).succeeds().stderr.contains("rebuilding"));
        if round % 3 == 0 {
            assert_as_fresh(&sandbox, settings, now);
        }
    }
    // There the time is a constant, so the plan is another.
    for (n, sql) in QUERIES.iter().enumerate() {
        let asked = sandbox.mrstream(&["query", "--now", &at(now), sql]).succeeds();
        assert_eq!(sandbox.output(&format!("out/q{n}")), asked.stdout, "{sql}");
    }
}

fn assert_as_fresh(sandbox: &Sandbox, settings: &str, now: i64) {
    let fresh = Sandbox::new();
    for input in ["in", "names"] {
        std::os::unix::fs::symlink(sandbox.path(input), fresh.path(input)).unwrap();
    }
    once_at(fresh.config(&many_jobs(settings)), now).succeeds();
    for (n, sql) in QUERIES.iter().enumerate() {
        let shown = |sandbox: &Sandbox| {
            let mut counters = sandbox.counters(&format!("out/q{n}"));
            counters.retain(|name, _| !name.starts_with("COMBINE_"));
            (sandbox.output(&format!("out/q{n}")), counters)
        };
        assert_eq!(shown(sandbox), shown(&fresh), "{sql} at {}", at(now));
    }
    let retained = rows(sandbox, "month");
    assert_eq!(retained, rows(&fresh, "month"));
    assert_eq!(status(sandbox, "month")["output_rows"], retained.lines().count());
}

#[test]
fn edits_ticks_and_kills_give_what_a_fresh_run_does_at_that_time() {
    check_history(1, "");
}

#[test]
fn they_do_with_lookups_and_little_memory_too() {
    check_history(2, "lookups = 'always'\nmemory = '32MiB'");
}

#[test]
fn a_tick_publishes_only_if_rows_change_and_the_time_never_goes_back() {
    let sandbox = Sandbox::new();
    sandbox.config(&format!(
        "{EVENTS}[jobs.recent]\nchanges = 5\nsql = 'SELECT count(*) AS n FROM events WHERE ts <= now() AND ts > now() - INTERVAL 1 HOUR'\n\
         [jobs.after]\nsql = 'SELECT n + 1 FROM recent'\n[jobs.apart]\nsql = 'SELECT 1'\n"
    ));
    sandbox.write("in/a", format!("{},1\n{},1\n", at(START), at(START + HOUR)));
    // In the third, one row leaves as another comes.
    for (now, generation, count) in
        [(START, 1, 1), (START + 7, 1, 1), (START + HOUR, 1, 1), (START + 2 * HOUR, 2, 0)]
    {
        once_at(&sandbox, now).succeeds();
        for job in ["recent", "after"] {
            let status = status(&sandbox, job);
            assert_eq!((&status["generation"], &status["as_of"]), (&generation.into(), &(now as f64).into()));
        }
        assert_eq!(
            sandbox.mrstream(&["get", "recent", &count.to_string()]).succeeds().stdout,
            format!("{count}\n")
        );
    }
    assert!(status(&sandbox, "apart")["as_of"].is_null());
    assert!(sandbox.mrstream(&["status"]).stdout.contains("after: as of 2024-03-25 02:00:00 UTC"));
    assert_eq!(sandbox.mrstream(&["changes", "recent", "--last", "1"]).stdout.lines().count(), 2);

    once_at(&sandbox, START).exits(2).says("the time never goes back").says("mrstream reset recent");
    sandbox.mrstream(&["reset", "recent"]).succeeds();
    once_at(&sandbox, START).succeeds();
    assert_eq!(rows(&sandbox, "after"), "2\n");
    sandbox.mrstream(&["--once", "--now", "2999-01-01"]).succeeds();
    sandbox.once().succeeds().says("its time stays at 2999-01-01");
    sandbox.mrstream(&["--now", "2999-01-01"]).exits(2).says("--now goes only with");
}

#[test]
fn a_daemon_ticks_by_itself_and_connected_jobs_share_the_time() {
    let sandbox = Sandbox::new();
    sandbox.config(
        "rescan = '1h'\n[jobs.first]\ntick = '1s'\nsql = 'SELECT epoch(now())::BIGINT AS t'\n\
         [jobs.second]\noutput = 'out'\nsql = 'SELECT t, epoch(now())::BIGINT FROM first'\n\
         [jobs.hourly]\ntick = '1h'\nsql = 'SELECT minute(now())'\n",
    );
    let (_daemon, mut seen) = (sandbox.daemon(), Vec::new());
    eventually(|| {
        seen.extend(sandbox.mrstream(&["cat", "second"]).stdout.lines().map(str::to_owned));
        seen.dedup();
        seen.len() >= 3
    });
    assert!(
        seen.is_sorted()
            && seen.iter().all(|row| row.split_once('\t').is_some_and(|(one, other)| one == other))
    );
    sandbox.sync().succeeds();
    assert_eq!(rows(&sandbox, "hourly"), "0\n");
    let live = |flags: &[&str]| {
        let sql = "SELECT t <= epoch(now()) FROM first";
        sandbox.mrstream(&[&["query", "--live", sql], flags].concat()).succeeds().stdout
    };
    assert_eq!([live(&[]), live(&["--now", "2001-02-03"])], ["true\n", "false\n"]);
    assert_eq!(status(&sandbox, "hourly")["as_of"].as_f64().unwrap() % HOUR as f64, 0.0);
}

#[test]
fn explain_tells_what_a_tick_costs() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", format!("{},1\n", at(START)));
    for (sql, cost) in [
        ("SELECT k FROM events WHERE ts > now() - INTERVAL 1 DAY", "costs only the rows that cross"),
        ("SELECT k FROM events WHERE ts::DATE = current_date", "costs only the rows that cross"),
        (
            "SELECT count(*) FILTER (WHERE ts BETWEEN now() - INTERVAL 1 DAY AND now()) FROM events",
            "costs only the rows that cross",
        ),
        ("SELECT now() - ts FROM events", "may cost all"),
    ] {
        sandbox.config(&format!("{EVENTS}[jobs.j]\nsql = '{sql}'\n"));
        let story = sandbox.mrstream(&["explain", "j", "--now", &at(START)]).succeeds().stdout;
        assert!(story.contains("from in, the clock") && story.contains(&format!("a tick {cost}")), "{story}");
    }
}

fn retaining(days: i64) -> String {
    format!(
        "{EVENTS}on_delete = 'keep'\nretain = 'ts > now() - INTERVAL {days} DAY'\n\
         [jobs.all]\nsql = 'SELECT count(*), count(DISTINCT k) FROM events'\n"
    )
}

#[test]
fn the_state_of_a_kept_table_levels_off_under_a_steady_feed() {
    const DAILY: i64 = 3000;
    let sandbox = Sandbox::new();
    sandbox.config(&retaining(3));
    let run_bytes = |job: &str| -> u64 {
        let runs = std::fs::read_dir(sandbox.path(format!(".mrstream/jobs/jobs/{job}/runs"))).unwrap();
        runs.map(|run| run.unwrap().metadata().unwrap().len()).sum()
    };
    let mut sizes = Vec::new();
    for day in 0..24 {
        let now = START + day * 24 * HOUR;
        sandbox.write(
            "in/a",
            String::from_iter((0..DAILY).map(|n| format!("{},{}\n", at(now - n), day * DAILY + n))),
        );
        once_at(&sandbox, now).succeeds();
        once_at(sandbox.remove("in/a"), now).succeeds();
        sizes.push(run_bytes("events") + run_bytes("all"));
    }
    assert_eq!(rows(&sandbox, "all"), "9000\t9000\n");
    let largest = |days: &[u64]| *days.iter().max().unwrap();
    assert!(4 * largest(&sizes[16..]) < 5 * largest(&sizes[..10]), "{sizes:?}");
    let counters = sandbox.counters(".mrstream/jobs/tables/events");
    assert!(counters["MAP_INPUT_RECORDS"] < 10 * DAILY, "spent files are forgotten: {counters:?}");
}

#[test]
fn the_time_that_kept_rows_are_retained_for_can_be_changed() {
    let (sandbox, day) = (Sandbox::new(), |days: i64| START + days * 24 * HOUR);
    sandbox.write("in/old", format!("{},1\n", at(day(0)))).write("in/gone", format!("{},2\n", at(day(8))));
    once_at(sandbox.config(&retaining(5)), day(9)).succeeds();
    once_at(sandbox.remove("in/gone"), day(10)).succeeds();
    assert_eq!(rows(&sandbox, "all"), "1\t1\n");
    for (days, count) in [(30, 2), (3, 1)] {
        once_at(sandbox.config(&retaining(days)), day(10)).succeeds();
        assert_eq!(rows(&sandbox, "all"), format!("{count}\t{count}\n"));
    }
}

#[test]
fn a_wrong_use_of_the_clock_is_refused() {
    let check = |keys: &str| Sandbox::new().config(&format!("{EVENTS}{keys}")).mrstream(&["check"]);
    for retain in
        ["ts < now()", "k > 0", "ts > now() OR k = 1", "k > hour(now())", "ts > now() - INTERVAL (k) DAY"]
    {
        check(&format!("retain = '{retain}'")).exits(2).says("tables.events.retain: compare a row's time");
    }
    for retain in [
        "current_date - 30 <= ts::DATE",
        "k > epoch(now() - INTERVAL 1 DAY)",
        "ts >= date_trunc('month', now())",
    ] {
        check(&format!("retain = \"{retain}\"")).succeeds();
    }
    check("retain = 'k > 0 AND tz > now()'")
        .exits(2)
        .says("unknown column `tz`")
        .says(&format!("|{}^^\n", " ".repeat(21)));
    check("[jobs.j]\nfrom = 'events'\nwhere = 'ts > now()'").exits(2).says("only SQL has it");
    check("[jobs.j]\nsql = 'SELECT now()'\ntick = '500ms'").exits(2).says("must be at least");
    check("[jobs.j]\nsql = 'SELECT 1 LIMIT hour(now())'").exits(2).says("needs a constant");
}
