//! Jobs that have a sub-plan in common compute and store it once, and notice nothing else of each other.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::sandbox::{BINARY, CONFIG, Process, Sandbox, eventually, python_has};

const STATE: &str = ".mrstream/jobs";
const TABLES: &str = "[tables.sales]\ninput = 'sales'\nformat = 'csv'\nfields = ['id int', 'shop', 'n int', 'qty int']\n\
                      [tables.items]\ninput = 'items'\nformat = 'csv'\nfields = ['id int', 'kind', 'price int']\n";

/// A name, and the job's keys beside `output`.
type Job = (&'static str, &'static str);

const BY_SHOP: Job =
    ("by_shop", "sql = 'SELECT shop, sum(n) FROM sales JOIN items USING (id) GROUP BY shop'");
const BY_KIND: Job =
    ("by_kind", "sql = 'SELECT i.kind, max(s.n) FROM items i, sales s WHERE s.id = i.id GROUP BY 1'");
/// It takes columns that the others do not.
const PRICED: Job = ("priced", "sql = 'SELECT sum(price // qty) FROM sales a JOIN items b ON b.id = a.id'");

fn configure(sandbox: &Sandbox, jobs: &[(&str, &str)]) {
    let jobs = jobs.iter().map(|(name, keys)| format!("[jobs.{name}]\noutput = 'out/{name}'\n{keys}\n"));
    sandbox.config(&format!("{TABLES}{}", String::from_iter(jobs)));
}

fn shop(jobs: &[Job]) -> Sandbox {
    let sandbox = Sandbox::new();
    configure(&sandbox, jobs);
    sandbox.write("sales/a", "1,west,10,2\n2,west,5,1\n2,east,7,4\n9,east,1,0\n");
    sandbox.write("items/a", "1,pen,8\n2,ink,20\n");
    sandbox
}

fn nodes(sandbox: &Sandbox) -> Vec<String> {
    sandbox.list(format!("{STATE}/shared"))
}

/// They change with any new generation.
fn markers(sandbox: &Sandbox, jobs: &[Job]) -> Vec<String> {
    jobs.iter().map(|(name, _)| sandbox.read(format!("out/{name}/_MRSTREAM"))).collect()
}

pub fn run_bytes(dir: &Path) -> u64 {
    let size = |path: &Path| match path.extension() {
        _ if path.is_dir() => run_bytes(path),
        Some(extension) if extension == "run" => path.metadata().unwrap().len(),
        _ => 0,
    };
    dir.read_dir().unwrap().map(|entry| size(&entry.unwrap().path())).sum()
}

/// Jobs that group one join of so many rows in different ways.
fn groupings(jobs: usize, rows: usize) -> Sandbox {
    let keys = ["shop", "kind", "shop, kind", "qty", "price % 7", "kind, qty"];
    let calls = ["sum(n)", "count(*)", "max(price)", "avg(n * price)", "min(n), sum(qty)"];
    let joins = ["sales JOIN items USING (id)", "items i JOIN sales s ON s.id = i.id"];
    let job = |at: usize| {
        let (key, call, join) = (keys[at % 6], calls[at % 5], joins[at / 3 % 2]);
        (format!("j{at}"), format!("sql = 'SELECT {key}, {call} FROM {join} GROUP BY {key}'"))
    };
    let (sandbox, jobs) = (Sandbox::new(), Vec::from_iter((0..jobs).map(job)));
    configure(&sandbox, &Vec::from_iter(jobs.iter().map(|(name, keys)| (&**name, &**keys))));
    let sales = (0..rows).map(|id| format!("{id},shop{},{},{}\n", id % 11, id % 1009, id % 5));
    let items = (0..rows).map(|id| format!("{id},kind{},{}\n", id % 7, id % 97));
    sandbox.write("sales/a", String::from_iter(sales)).write("items/a", String::from_iter(items));
    sandbox
}

#[cfg(target_os = "linux")]
#[test]
fn thirty_groupings_of_one_join_read_and_store_at_most_three_times_what_one_does() {
    let cost = |jobs| {
        let sandbox = groupings(jobs, 200_000);
        let daemon = sandbox.daemon();
        sandbox.sync().succeeds();
        let io = std::fs::read_to_string(format!("/proc/{}/io", daemon.id())).unwrap();
        let read: u64 = io.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap();
        daemon.stop(Signal::TERM);
        (read, run_bytes(&sandbox.path(STATE)), sandbox.output("out/j0"), sandbox.counters("out/j0"))
    };
    let (one, thirty) = (cost(1), cost(30));
    assert!(thirty.0 <= 3 * one.0 && thirty.1 <= 3 * one.1, "{thirty:?} beside {one:?}");
    assert_eq!((one.2, one.3["MAP_INPUT_RECORDS"]), (thirty.2, thirty.3["MAP_INPUT_RECORDS"]));
}

#[test]
fn random_queries_give_the_same_with_and_without_sharing() {
    if python_has("duckdb") {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/random_sql/sharing.py");
        assert!(
            Command::new("python3")
                .args(["-B", script, BINARY, "1", "--queries", "12"])
                .status()
                .unwrap()
                .success()
        );
    }
}

#[test]
fn adding_editing_failing_and_removing_a_job_disturbs_no_other() {
    for is_daemon in [false, true] {
        let sandbox = shop(&[BY_SHOP, BY_KIND]);
        sandbox.write("sales/bad", "1,west,many,2\n");
        let daemon = is_daemon.then(|| sandbox.daemon());
        let change = |jobs: &[Job]| {
            configure(&sandbox, jobs);
            let Some(daemon) = &daemon else { return sandbox.once() };
            let reloads = || daemon.log().matches("reloaded").count();
            let before = reloads();
            daemon.signal(Signal::HUP);
            eventually(|| reloads() > before);
            sandbox.sync()
        };
        change(&[BY_SHOP, BY_KIND]).exits(3);
        let before = (markers(&sandbox, &[BY_SHOP, BY_KIND]), nodes(&sandbox));
        let failing = ("priced", "sql = 'SELECT sum(price // (qty - 1)) FROM sales JOIN items USING (id)'");
        for (jobs, code) in [
            (&[PRICED, BY_SHOP, BY_KIND][..], 3),
            (&[failing, BY_SHOP, BY_KIND], 1),
            (&[BY_KIND, BY_SHOP], 3),
            (&[BY_KIND], 3),
        ] {
            let run = change(jobs).exits(code);
            let log = daemon.as_ref().map_or(run.stderr, |daemon| daemon.log());
            assert!(!log.contains("by_kind: the job no longer") && !log.contains("shared:"), "{log}");
            assert_eq!((markers(&sandbox, &[BY_SHOP, BY_KIND]), nodes(&sandbox)), before);
        }
        assert_eq!((sandbox.output("out/priced"), before.1.len()), ("29\n".into(), 1));
        sandbox.append("sales/a", "1,north,99,1\n");
        change(&[BY_KIND]).exits(3);
        assert_eq!(sandbox.output("out/by_kind"), "ink\t7\npen\t99\n");
        change(&[("other", "sql = 'SELECT count(*) FROM items'")]).succeeds();
        assert_eq!(nodes(&sandbox), [""; 0]);
    }
}

#[test]
fn a_lone_job_keeps_its_own_join_when_others_come() {
    let sandbox = shop(&[BY_SHOP]);
    sandbox.once().succeeds();
    let before = markers(&sandbox, &[BY_SHOP]);
    assert_eq!(nodes(&sandbox).len(), 0);
    for jobs in [&[BY_SHOP, BY_KIND][..], &[BY_SHOP, BY_KIND, PRICED]] {
        configure(&sandbox, jobs);
        sandbox.once().succeeds();
        assert_eq!((&markers(&sandbox, &[BY_SHOP]), nodes(&sandbox).len()), (&before, 1));
    }
    let story = |job| sandbox.mrstream(&["explain", job]).succeeds().stdout;
    assert!(story("priced").contains("join on id, with by_kind") && !story("by_shop").contains("SHARED"));
    sandbox.mrstream(&["reset", "by_shop"]).succeeds();
    sandbox.once().succeeds();
    assert!(story("by_shop").contains("join on id, with by_kind, priced"));
}

#[test]
fn a_node_outlasts_a_run_of_other_jobs_and_can_be_lost() {
    let sandbox = shop(&[BY_SHOP, BY_KIND, ("other", "sql = 'SELECT count(*) FROM items'")]);
    sandbox.mrstream(&["--once", "--job", "by_kind"]).succeeds();
    sandbox.mrstream(&["--once", "--job", "other"]).succeeds();
    assert_eq!(nodes(&sandbox).len(), 1);
    sandbox.once().succeeds();
    let before = markers(&sandbox, &[BY_SHOP, BY_KIND]);
    sandbox.remove(format!("{STATE}/shared"));
    assert_eq!(sandbox.mrstream(&["get", "by_shop", "west"]).succeeds().stdout, "west\t15\n");
    sandbox.once().succeeds();
    assert_eq!(markers(&sandbox, &[BY_SHOP, BY_KIND]), before);
    sandbox.write(format!("{STATE}/jobs/by_shop/sharing.json"), "{").write("items/a", "2,ink,20\n");
    sandbox.once().succeeds();
    assert_eq!(sandbox.mrstream(&["cat", "by_shop"]).succeeds().stdout, "east\t7\nwest\t5\n");
    let query = ["query", "SELECT count(*) FROM by_shop, by_kind"];
    assert!(sandbox.mrstream(&query).succeeds().stdout.contains('2'));
}

#[test]
fn a_fault_in_a_node_fails_only_the_jobs_that_need_the_value() {
    let sandbox = shop(&[
        ("all", "sql = 'SELECT id, q FROM (SELECT id, n // qty AS q FROM sales) JOIN items USING (id)'"),
        (
            "pens",
            "sql = 'SELECT CASE WHEN id = 1 THEN q END FROM items JOIN (SELECT id, n // qty AS q FROM sales) USING (id)'",
        ),
    ]);
    sandbox.once().succeeds();
    assert_eq!(nodes(&sandbox).len(), 1);
    let run = sandbox.write("sales/b", "2,east,3,0\n").once().exits(1);
    run.says("all: n // qty, where n = 3, qty = 0, at sales/b:1: division by zero")
        .says("1 job up to date and 1 failed");
    sandbox.remove("sales/b").once().succeeds();
    assert_eq!(sandbox.output("out/all"), "1\t5\n2\t1\n2\t5\n");
}

#[test]
fn a_readers_own_failure_names_the_key_of_the_row() {
    let sandbox = shop(&[BY_SHOP, PRICED]);
    let run = sandbox.write("sales/b", "2,east,3,0\n").once().exits(1);
    run.says("priced: price // qty, where qty = 0, price = 20, for id = 2: division by zero");
    assert_eq!(sandbox.output("out/by_shop"), "east\t10\nwest\t15\n");
}

#[test]
fn a_node_that_fails_fails_its_readers_with_its_error() {
    let sandbox = shop(&[BY_SHOP, BY_KIND]);
    let run = sandbox.remove("items").once().exits(1).says("2 failed");
    let alone = shop(&[BY_SHOP]).remove("items").once().exits(1);
    let error = |log: &str| log.lines().find(|line| line.contains("by_shop: ")).map(str::len);
    assert!(error(&run.stderr).is_some() && !run.stderr.contains("shared:"), "{run:?}");
    assert_eq!(error(&run.stderr), error(&alone.stderr));
    sandbox.write("items/a", "1,pen,8\n").once().succeeds();
    assert_eq!(sandbox.output("out/by_shop"), "west\t10\n");
}

#[test]
fn under_the_daemon_readers_recover_from_their_own_failure_and_from_their_nodes() {
    let sandbox = shop(&[BY_SHOP, PRICED]);
    let daemon = sandbox.write("sales/b", "2,east,3,0\n").daemon();
    let are = |states: [&str; 2]| {
        let state = |job| daemon.json(&format!("/api/v1/jobs/{job}"))["state"].clone();
        eventually(|| ["by_shop", "priced"].map(state) == states);
    };
    are(["current", "failed"]);
    sandbox.remove("sales/b");
    are(["current", "current"]);
    sandbox.rename("items", "away");
    are(["failed", "failed"]);
    sandbox.append("away/a", "9,cap,0\n").write("sales/a", "9,north,2,1\n").rename("away", "items");
    are(["current", "current"]);
    eventually(|| sandbox.output("out/by_shop") == "north\t2\n");
}

#[test]
fn each_reader_answers_for_a_nodes_rejects_in_its_own_way() {
    let skips = ("skips", "on_bad_record = 'skip'\nsql = 'SELECT count(*) FROM sales JOIN items USING (id)'");
    let fails = ("fails", "on_bad_record = 'fail'\nsql = 'SELECT max(n) FROM sales JOIN items USING (id)'");
    let sandbox = shop(&[BY_SHOP, skips, fails]);
    sandbox.once().succeeds();
    sandbox.write("sales/b", "1,west,many,2\n1,west,50,1\n");
    for (job, code) in [("by_shop", 3), ("skips", 0), ("fails", 1)] {
        sandbox.mrstream(&["--once", "--job", job]).exits(code).says("sales/b:1: ");
        assert_eq!(sandbox.rejected_rows(job), ["1,west,many,2"]);
    }
    assert_eq!(["out/skips", "out/fails"].map(|output| sandbox.output(output)), ["4\n", "10\n"]);
    sandbox.write("sales/b", "1,west,50,1\n").once().succeeds();
    assert_eq!(sandbox.output("out/fails"), "50\n");
}

#[test]
fn a_kept_job_shares_nothing_and_a_kept_tables_readers_do() {
    let kept = ("kept", "on_delete = 'keep'\nsql = 'SELECT count(*) FROM sales JOIN items USING (id)'");
    let sandbox = shop(&[BY_SHOP, kept]);
    sandbox.once().succeeds();
    assert_eq!(nodes(&sandbox).len(), 0);

    let sandbox = shop(&[BY_SHOP, BY_KIND]);
    sandbox
        .write(CONFIG, sandbox.read(CONFIG).replace("[tables.items]", "[tables.items]\non_delete = 'keep'"));
    sandbox.once().succeeds();
    sandbox.remove("items/a").write("items/b", "9,cap,1\n").once().succeeds();
    assert_eq!((sandbox.output("out/by_shop"), nodes(&sandbox).len()), ("east\t8\nwest\t15\n".into(), 1));
}

#[test]
fn a_node_reads_a_smaller_one_and_neither_is_seen_as_a_job() {
    let best = ("best", "sql = 'SELECT shop FROM items JOIN sales USING (id) GROUP BY 1 HAVING sum(n) > 9'");
    let sandbox = shop(&[BY_SHOP, best, BY_KIND]);
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    assert_eq!((sandbox.output("out/best"), nodes(&sandbox).len()), ("west\n".into(), 2));
    let job = daemon.json("/api/v1/jobs/best");
    let list = |field: &str, part: &str| {
        Vec::from_iter(job[field].as_array().unwrap().iter().map(|item| item[part].to_string())).join(" ")
    };
    assert_eq!(list("inputs", "table"), r#""items" "sales""#);
    assert_eq!(list("stages", "title"), r#""join on id" "group by shop" "sort by shop""#);
    assert_eq!([list("stages", "from_inputs"), list("stages", "from_stages")], ["[0,1] [] []", "[] [0] [1]"]);
    assert_eq!([&job["input_files"], &job["built_in_counters"]["MAP_INPUT_RECORDS"]], [2, 6]);
    let mut shown = Vec::from(["/api/v1/status", "/api/v1/jobs", "/metrics"].map(|path| daemon.get(path).1));
    shown.push(daemon.stop(Signal::TERM).stderr);
    shown.extend(["status", "check"].map(|command| sandbox.mrstream(&[command]).succeeds().stdout));
    assert!(shown.iter().all(|text| text.contains("best") && !text.contains("shared:")), "{shown:?}");
}

#[test]
fn kills_leave_every_reader_right() {
    let outputs =
        |sandbox: &Sandbox| BTreeMap::from_iter((0..6).map(|at| (at, sandbox.output(&format!("out/j{at}")))));
    let (killed, clean) = (groupings(6, 5_000), groupings(6, 5_000));
    for turn in 0..6 {
        for sandbox in [&killed, &clean] {
            sandbox
                .write("items/b", format!("{turn},new{turn},3\n"))
                .append("sales/a", format!("{turn},x,1,1\n"));
        }
        let process = Process::spawn(&mut killed.command(&["--config", CONFIG, "--once"]));
        eventually(|| process.log().matches("published").count() >= turn);
        process.signal(Signal::KILL);
        process.wait();
    }
    killed.once().succeeds();
    clean.once().succeeds();
    assert_eq!(outputs(&killed), outputs(&clean));
}
