//! Compares the lab's jobs with naive models, on awkward data and with every buffer tiny.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::actors::{Engine, Mode, Outcome};
use crate::frontend::toml::Config;
use crate::plan::Settings;

const LAB: &str = include_str!("../../config/lab.toml");
const CASES: u64 = 12;

/// Few enough to repeat. Some are prefixes of others, and some have bytes that keys must escape.
fn word(random: &mut Rng) -> String {
    const PIECES: [&str; 10] = ["a", "a", "b", "ab", "\0", "\u{1}", "\u{2}", "é", "语", "\u{10FFFF}"];
    let stem = match random.u8(..40) {
        0 => "long".repeat(70),
        1..8 => "a-stem-longer-than-any-cached-prefix/".into(),
        _ => String::new(),
    };
    stem + &(0..random.usize(1..4)).map(|_| random.choice(PIECES).unwrap()).collect::<String>()
}

fn int(random: &mut Rng) -> i64 {
    match random.u8(..4) {
        0 => random.choice([i64::MIN, i64::MIN + 1, -257, -256, 255, 256, (1 << 53) + 1, i64::MAX]).unwrap(),
        1 => random.i64(-3..20),
        _ => random.i64(..) >> random.u32(..64),
    }
}

/// One job's input, and what it should give.
struct Model {
    header: &'static str,
    lines: Vec<String>,
    /// In order.
    rows: Vec<Row>,
    counter: Option<(&'static str, usize)>,
}

struct Row {
    /// Rows with the same group must be in one part.
    group: String,
    /// For a job that chooses its parts, before the modulo.
    partition: Option<usize>,
    text: String,
}

impl Model {
    fn new(lines: Vec<String>, rows: impl Iterator<Item = (String, String)>) -> Self {
        let rows = rows.map(|(group, text)| Row { group, partition: None, text }).collect();
        Self { header: "", lines, rows, counter: None }
    }
}

fn merge(random: &mut Rng, size: usize) -> Model {
    let pairs: Vec<_> = (0..size).map(|_| (word(random), word(random))).collect();
    let line = |(date, tag): &(String, String)| format!("{date} {tag}");
    let rows = BTreeSet::from_iter(&pairs).into_iter().map(|it| (line(it), line(it)));
    Model::new(pairs.iter().map(line).collect(), rows)
}

fn rank(random: &mut Rng, size: usize) -> Model {
    let mut ints: Vec<_> = (0..size).map(|_| int(random)).collect();
    let lines = ints.iter().map(i64::to_string).collect();
    ints.sort();
    Model::new(lines, ints.iter().zip(1..).map(|(int, rank)| (int.to_string(), format!("{rank}\t{int}"))))
}

fn grandparents(random: &mut Rng, size: usize) -> Model {
    let mut pairs: Vec<_> = (0..size / 8).map(|_| (word(random), word(random))).collect();
    // Both sides of this key outgrow the smallest budget.
    let long = "x".repeat(700);
    for _ in 0..size / 100 {
        pairs.extend([(long.clone(), "hub".into()), ("hub".into(), word(random) + &long)]);
    }
    let mut joined = Vec::new();
    for (child, parent) in &pairs {
        let grandparents = pairs.iter().filter(|other| other.0 == *parent);
        joined.extend(grandparents.map(|(_, grandparent)| (parent, child, grandparent)));
    }
    joined.sort();
    let lines = pairs.iter().map(|(child, parent)| format!("{child} {parent}")).collect();
    let rows = joined.into_iter().map(|(parent, child, grand)| (parent.clone(), format!("{child}\t{grand}")));
    Model { header: "child parent\n", ..Model::new(lines, rows) }
}

fn lottery(random: &mut Rng, size: usize) -> Model {
    let mut draw = |_| {
        let sum = int(random);
        (format!("{}\t\t1\tx y\t2\t{sum}", word(random)), usize::from(sum <= 15))
    };
    let draws: Vec<_> = (0..size).map(&mut draw).collect();
    let row = |(line, part): (String, usize)| Row { group: line.clone(), partition: Some(part), text: line };
    let rows = BTreeSet::from_iter(draws.clone()).into_iter().map(row).collect();
    Model { header: "", lines: draws.into_iter().map(|(line, _)| line).collect(), rows, counter: None }
}

fn secondary(random: &mut Rng, size: usize) -> Model {
    let mut pairs: Vec<_> = (0..size).map(|_| (word(random), Reverse(int(random)))).collect();
    let line = |(letter, Reverse(n)): &(String, Reverse<i64>)| format!("{letter}\t{n}");
    let lines = pairs.iter().map(line).collect();
    let counter = Some(("over_five", pairs.iter().filter(|(_, Reverse(n))| *n > 5).count()));
    pairs.sort();
    Model { counter, ..Model::new(lines, pairs.iter().map(|pair| (pair.0.clone(), line(pair)))) }
}

fn wordcount(random: &mut Rng, size: usize) -> Model {
    // A chunk without a byte to escape takes another path, so the first half has none.
    let mut line = |number| {
        let line = (0..random.usize(..8)).map(|_| word(random) + " ").collect::<String>();
        if number < size / 8 { line.replace(['\0', '\u{1}'], "c") } else { line }
    };
    let lines: Vec<_> = (0..size / 4).map(&mut line).collect();
    let mut counts = BTreeMap::new();
    for word in lines.iter().flat_map(|line| line.split_whitespace()) {
        *counts.entry(word.to_owned()).or_insert(0) += 1;
    }
    Model::new(lines, counts.into_iter().map(|(word, count)| (word.clone(), format!("{word}\t{count}"))))
}

/// Spreads the lines over a few files of uneven size.
fn write_input(dir: &Path, model: &Model, random: &mut Rng) {
    fs::create_dir_all(dir).unwrap();
    let mut cuts: Vec<_> = (0..random.usize(..6)).map(|_| random.usize(..=model.lines.len())).collect();
    cuts.extend([0, model.lines.len()]);
    cuts.sort();
    for (number, cut) in cuts.windows(2).enumerate() {
        let ending = if random.bool() { "\n" } else { "" };
        let text = [model.header, &model.lines[cut[0]..cut[1]].join("\n"), ending].concat();
        fs::write(dir.join(format!("{number}.txt")), text).unwrap();
    }
}

fn check_output(dir: &Path, mut model: Model, reducers: usize, case: &str) {
    let part_of = |row: &Row| row.partition.map(|partition| partition % reducers);
    model.rows.sort_by_key(part_of);
    let mut expected = model.rows.iter();
    let mut parts_of_groups = BTreeMap::new();
    for part in 0..reducers {
        let text = fs::read_to_string(dir.join(format!("part-r-{part:05}"))).unwrap();
        let mut lines = text.lines();
        if part == 0 && !model.header.is_empty() {
            assert_eq!(lines.next(), Some("grandchild\tgrandparent"), "{case}");
        }
        for line in lines {
            let row = expected.next().unwrap_or_else(|| panic!("{case}: {line:?} is one row too many"));
            assert_eq!((line, part), (&*row.text, part_of(row).unwrap_or(part)), "{case}");
            assert_eq!(*parts_of_groups.entry(&row.group).or_insert(part), part, "{case}: a key is split");
        }
    }
    assert_eq!(expected.len(), 0, "{case}: rows are missing");

    let counters = fs::read_to_string(dir.join("_COUNTERS")).unwrap();
    let inputs = model.lines.iter().filter(|line| !line.is_empty()).count();
    let built_in = [("MAP_INPUT_RECORDS", inputs), ("REDUCE_OUTPUT_RECORDS", model.rows.len())];
    for (name, total) in built_in.into_iter().chain(model.counter) {
        let expected = format!("{name}\t{total}");
        assert!(counters.lines().any(|line| line == expected), "{case}: {name}\n{counters}");
    }
}

fn check(job: &str, make_model: fn(&mut Rng, usize) -> Model) {
    for seed in 0..CASES {
        let mut random = Rng::with_seed(seed);
        let threads = [1, 2, 5][seed as usize % 3];
        let memory = [64 << 10, 64 << 10, 1 << 20, 64 << 20][seed as usize % 4];
        let reducers = random.choice([1, 2, 3, 17]).unwrap();
        let size = if seed % 5 == 4 { random.usize(..20) } else { random.usize(2000..5000) };
        let model = make_model(&mut random, size);

        let dir = tempfile::tempdir().unwrap();
        let mut lab: toml::Table = LAB.parse().unwrap();
        let jobs = lab["jobs"].as_table_mut().unwrap();
        jobs.retain(|name, _| name == job);
        let keys = jobs[job].as_table_mut().unwrap();
        keys.insert("reducers".into(), (reducers as i64).into());
        write_input(&dir.path().join(keys["input"].as_str().unwrap()), &model, &mut random);
        let path = dir.path().join("lab.toml");
        fs::write(&path, lab.to_string()).unwrap();

        let Config { settings, jobs, .. } = Config::load(&path).unwrap();
        let output = jobs[0].output.dir.clone();
        let engine = Engine::start(Settings { threads, memory, ..settings }, jobs, Mode::Once).unwrap();
        let outcome = futures::executor::block_on(engine.sync());
        let error = engine.status().jobs[0].error.clone();
        engine.stop();

        let case = format!("seed {seed}, {threads} threads, {memory} bytes, {reducers} reducers");
        assert_eq!((outcome, error), (Outcome::Done, None), "{case}");
        check_output(&output, model, reducers, &case);
    }
}

#[test]
fn merge_agrees_with_its_model() {
    check("merge", merge);
}

#[test]
fn rank_agrees_with_its_model() {
    check("rank", rank);
}

#[test]
fn grandparents_agrees_with_its_model() {
    check("grandparents", grandparents);
}

#[test]
fn lottery_agrees_with_its_model() {
    check("lottery", lottery);
}

#[test]
fn secondary_agrees_with_its_model() {
    check("secondary", secondary);
}

#[test]
fn wordcount_agrees_with_its_model() {
    check("wordcount", wordcount);
}
