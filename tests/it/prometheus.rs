//! The metrics, as a real Prometheus and its `promtool` see them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::sandbox::{Daemon, Process, Sandbox, eventually, http, installed};

const WORD_COUNT: &str = r#"
explode = "words(line) AS word"
key = ["word"]
reduce = "aggregate"
emit = ["word", "count(*) AS n"]
metrics = ["n"]
counters = { short = "length(word) < 3" }"#;

/// Reports counters whose names differ only in what has to be escaped.
const AWKWARD: &str = r#"
[jobs.awkward]
input = "names"
output = "awkward"
map = { command = ["sed", "-n", "s/.*/reporter:counter:g,&,1/w /dev/stderr"] }"#;
const NAMES: [&str; 5] = [r"a\b", r"a\\b", r#"a"b"#, r#"a\"b"#, r"张三\"];

/// Three lines of ten words, of which six are distinct.
fn start_jobs() -> (Sandbox, Daemon) {
    let sandbox = Sandbox::with_job(&format!("{WORD_COUNT}{AWKWARD}"));
    sandbox.write("in/hamlet.txt", "to be or\nnot to be\nto be is all\n");
    let daemon = sandbox.write("names/a", NAMES.join("\n") + "\n").daemon();
    sandbox.sync().succeeds();
    (sandbox, daemon)
}

struct Prometheus {
    address: String,
    _process: Process,
}

impl Prometheus {
    /// Runs the config that the project ships, but for the target and the pace.
    fn start(sandbox: &Sandbox, target: &str) -> Self {
        let config = include_str!("../../config/prometheus.yml");
        let config = config.replace("127.0.0.1:9464", target).replace("15s", "1s");
        assert!(config.contains(target));
        sandbox.write("prometheus.yml", config).write("alerts.yml", include_str!("../../config/alerts.yml"));
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--log.format=json"]);
        let process =
            Process::spawn(command.arg("--web.listen-address=127.0.0.1:0").current_dir(sandbox.root()));
        eventually(|| ["Listening on", "Server is ready"].iter().all(|text| process.log().contains(text)));
        let log = process.log();
        let event: Value =
            serde_json::from_str(log.lines().find(|it| it.contains("Listening on")).unwrap()).unwrap();
        Self { address: event["address"].as_str().unwrap().to_owned(), _process: process }
    }

    /// The result's values, by one of its labels.
    fn query(&self, promql: &str, label: &str) -> BTreeMap<String, f64> {
        let request = http().get(format!("http://{}/api/v1/query", self.address)).query("query", promql);
        let answer: Value = serde_json::from_reader(request.call().unwrap().into_body().as_reader()).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let series = answer["data"]["result"].as_array().unwrap_or_else(|| panic!("{answer}")).iter();
        series.map(|it| (text(&it["metric"][label]), text(&it["value"][1]).parse().unwrap())).collect()
    }
}

#[test]
fn prometheus_finds_the_known_count_for_each_kind_of_actor() {
    if !installed("prometheus") {
        return;
    }
    let (sandbox, daemon) = start_jobs();
    let prometheus = Prometheus::start(&sandbox, &daemon.address);
    eventually(|| prometheus.query("up == 1", "job").contains_key("mrstream"));

    let records =
        prometheus.query(r#"sum by (actor) (mrstream_actor_records_total{job_name="job"})"#, "actor");
    let known = [("reader", 3.0), ("mapper", 10.0), ("combiner", 6.0), ("router", 6.0), ("reducer", 6.0)];
    let known = known.into_iter().chain([("publisher", 6.0), ("compactor", 0.0)]);
    assert_eq!(records, known.map(|(actor, count)| (actor.to_owned(), count)).collect());

    let results = prometheus.query("mrstream_result_job_n > 1", "word");
    assert_eq!(results, [("be".into(), 3.0), ("to".into(), 3.0)].into());

    let counters = prometheus.query(r#"mrstream_job_counters{job_name="awkward"}"#, "counter");
    assert_eq!(counters, NAMES.map(|name| (format!("g.{name}"), 1.0)).into());
}

#[test]
fn promtool_finds_nothing_wrong_with_a_scrape() {
    if !installed("promtool") {
        return;
    }
    let (sandbox, daemon) = start_jobs();
    sandbox.write("scrape", daemon.get("/metrics").1);
    let mut check = Command::new("promtool");
    check.args(["check", "metrics"]).stdin(File::open(sandbox.path("scrape")).unwrap());
    let run = Process::spawn(&mut check).wait().succeeds();
    assert_eq!(run.stdout + &run.stderr, "");
}

#[test]
fn the_alert_rules_pass_their_tests() {
    if !installed("promtool") {
        return;
    }
    let mut test = Command::new("promtool");
    test.args(["test", "rules", concat!(env!("CARGO_MANIFEST_DIR"), "/config/alerts.test.yml")]);
    Process::spawn(&mut test).wait().succeeds();
}

#[test]
fn the_manual_and_the_alerts_name_the_series_that_exist() {
    let names = |text: &str| -> BTreeSet<String> {
        let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        // Results have the names that users give.
        words
            .filter(|word| word.starts_with("mrstream_") && !word.starts_with("mrstream_result_"))
            .map(str::to_owned)
            .collect()
    };
    let (_sandbox, daemon) = start_jobs();
    let scrape = daemon.get("/metrics").1;
    let mut served =
        names(&scrape.lines().filter(|line| line.starts_with("# TYPE")).collect::<Vec<_>>().join("\n"));
    // None of these jobs is a test.
    assert!(served.insert("mrstream_test_failing".into()));
    let mut documented = names(include_str!("../../docs/operating.md"));
    // These jobs have one stage each.
    documented.retain(|name| !name.starts_with("mrstream_stage_"));
    assert_eq!(documented, served);
    assert!(names(include_str!("../../config/alerts.yml")).is_subset(&served));
}

#[test]
fn series_do_not_grow_with_files_or_outlive_their_counter_or_job() {
    let (sandbox, daemon) = start_jobs();
    let scrape = || daemon.get("/metrics").1;
    let before = scrape();
    assert!(before.contains("mrstream_job_counters{job_name=\"job\",counter=\"short\"} 8\n"), "{before}");
    assert!(before.contains("张三"));

    for n in 0..30 {
        sandbox.write(format!("in/{n}.txt"), "question\n");
    }
    sandbox.remove("in/hamlet.txt").sync().succeeds();
    assert!(scrape().contains("mrstream_job_counters{job_name=\"job\",counter=\"short\"} 0\n"));
    // A second lane has series of its own.
    let count = |scrape: &str| {
        scrape
            .lines()
            .filter(|it| !it.contains("word=") && (!it.contains("index=") || it.contains("index=\"0")))
            .count()
    };
    assert_eq!(count(&scrape()), count(&before));

    sandbox.remove("names/a").sync().succeeds();
    assert!(!scrape().contains("张三"));

    sandbox.job(WORD_COUNT);
    daemon.signal(Signal::HUP);
    eventually(|| daemon.log().contains("config reloaded"));
    assert!(!scrape().contains("awkward"));
}

#[test]
fn each_publication_adds_to_the_histograms_of_latency_and_publish_time() {
    let (sandbox, daemon) = start_jobs();
    sandbox.write("in/more", "words\n").sync().succeeds();
    let scrape = daemon.get("/metrics").1;
    let value = |series: String| {
        let line = scrape.lines().find_map(|line| line.strip_prefix(&series));
        line.unwrap_or_else(|| panic!("no {series} in {scrape}")).trim().parse::<f64>().unwrap()
    };
    let generations = value("mrstream_job_generation{job_name=\"job\"}".into());
    let [latency, publishing] = ["latency", "publish_duration"].map(|name| {
        assert_eq!(value(format!("mrstream_job_{name}_seconds_count{{job_name=\"job\"}}")), generations);
        assert_eq!(
            value(format!("mrstream_job_{name}_seconds_bucket{{job_name=\"job\",le=\"1800\"}}")),
            generations
        );
        value(format!("mrstream_job_{name}_seconds_sum{{job_name=\"job\"}}"))
    });
    assert!(latency >= publishing && publishing > 0.0, "{latency} and {publishing}");
    assert!(scrape.contains("# TYPE mrstream_actor_busy_seconds_total counter\n"));
    assert!(
        value("mrstream_actor_busy_seconds_total{job_name=\"job\",actor=\"publisher\",index=\"0\"}".into())
            > 0.0
    );
}

#[test]
fn a_missing_input_shows_until_it_is_back() {
    let (sandbox, daemon) = start_jobs();
    let shows = |value| {
        let scrape = daemon.get("/metrics").1;
        let line = |name| format!("mrstream_job_{name}{{job_name=\"job\"}} {value}\n");
        scrape.contains(&line("input_missing")) && scrape.contains(&line("failed"))
    };
    sandbox.rename("in", "away").sync().exits(1);
    eventually(|| shows(1));
    assert_eq!(daemon.get("/healthz").0, 200);
    sandbox.rename("away", "in").sync().succeeds();
    assert!(shows(0));
}
