//! Random jobs on random data agree with SQLite, from a clean start and after each round of changes to the files.
//!
//! `ORACLE_SEEDS=500 cargo test --test it oracle` searches for longer.

mod expressions;
mod jobs;

use std::collections::BTreeMap;

use fastrand::Rng;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::sandbox::Sandbox;
use jobs::{Job, Partition, Shape};

const JOBS_PER_SEED: usize = 10;
const ROUNDS: usize = 4;

/// Each is both an input directory and a table.
const INPUTS: [&str; 2] = ["one", "two"];

#[test]
fn sorting_agrees_with_sqlite() {
    agree(Shape::All);
}

#[test]
fn distinct_agrees_with_sqlite() {
    agree(Shape::Distinct);
}

#[test]
fn aggregates_agree_with_sqlite() {
    agree(Shape::Aggregate);
}

#[test]
fn joins_agree_with_sqlite() {
    agree(Shape::Join);
}

fn agree(shape: Shape) {
    let seeds = std::env::var("ORACLE_SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    let mut rows = 0;
    for seed in 0..seeds {
        let random = &mut Rng::with_seed(seed * 4 + shape as u64);
        let jobs: Vec<_> = (0..JOBS_PER_SEED).map(|_| Job::random(shape, random)).collect();
        let configs: String =
            jobs.iter().enumerate().map(|(at, job)| job.config(&format!("j{at}"))).collect();
        let mut files = Files::new(random);
        files.sandbox.config(&format!("threads = {}\n{configs}", random.usize(1..=3)));
        for round in 0..ROUNDS {
            files.sandbox.once().succeeds();
            let database = files.database();
            for (at, job) in jobs.iter().enumerate() {
                let name = format!("j{at}");
                let story = format!("seed {seed}, round {round}\n{}\n{}", job.config(&name), job.query());
                rows += compare(job, &files.sandbox, &format!("out/{name}"), &database, &story);
            }
            (0..random.usize(1..=3)).for_each(|_| files.change(random));
        }
    }
    assert!(rows > seeds as usize * JOBS_PER_SEED * ROUNDS, "too few rows to prove anything: {rows}");
}

/// Returns the number of rows that agreed.
fn compare(job: &Job, sandbox: &Sandbox, output: &str, database: &Connection, story: &str) -> usize {
    let mut expected = vec![String::new(); job.reducers];
    for row in query(database, &job.query()) {
        expected[row[0].parse::<usize>().unwrap()] += &(row[1..].join("\t") + "\n");
    }
    let parts = sandbox.parts(output);
    assert_eq!(parts.len(), job.reducers, "{story}");
    let (all, all_expected) = (parts.concat(), expected.concat());
    match job.partition {
        Partition::Range => assert_eq!(all, all_expected, "{story}"),
        Partition::Expression(_) => assert_eq!(parts, expected, "{story}"),
        Partition::Hash => {
            let sorted = |rows| {
                let mut rows: Vec<_> = str::lines(rows).collect();
                rows.sort();
                rows
            };
            assert_eq!(sorted(&all), sorted(&all_expected), "{story}");
            for part in &parts {
                let mut in_order = all_expected.lines();
                assert!(part.lines().all(|row| in_order.any(|it| it == row)), "unsorted:\n{part}\n{story}");
            }
        }
    }
    let (counters, rows) = (sandbox.counters(output), all.lines().count());
    assert_eq!(counters["REDUCE_OUTPUT_RECORDS"], rows as i64, "{story}");
    if let Some(count) = job.counter_query() {
        assert_eq!(counters["met"].to_string(), query(database, &count)[0][0], "{story}");
    }
    rows
}

/// The rows of a query, with each value as mrstream would print it.
fn query(database: &Connection, sql: &str) -> Vec<Vec<String>> {
    let mut statement = database.prepare(sql).unwrap_or_else(|error| panic!("{error}\n{sql}"));
    let columns = statement.column_count();
    let print = |value: ValueRef| match value {
        ValueRef::Null => String::new(),
        ValueRef::Integer(int) => int.to_string(),
        // Adding zero turns -0 into 0.
        ValueRef::Real(real) => (real + 0.0).to_string(),
        text => text.as_str().unwrap().into(),
    };
    let rows =
        statement.query_map([], |row| Ok((0..columns).map(|at| print(row.get_ref_unwrap(at))).collect()));
    rows.unwrap().map(Result::unwrap).collect()
}

/// The input files, on disk and as the rows that were written to them.
struct Files {
    sandbox: Sandbox,
    rows: BTreeMap<String, Vec<[String; 5]>>,
}

impl Files {
    fn new(random: &mut Rng) -> Self {
        let mut files = Self { sandbox: Sandbox::new(), rows: BTreeMap::new() };
        for path in INPUTS.into_iter().flat_map(|input| [format!("{input}/0"), format!("{input}/1")]) {
            files.write(path, rows(random));
        }
        files
    }

    fn write(&mut self, path: String, rows: Vec<[String; 5]>) {
        self.sandbox.write(&path, text(&rows));
        self.rows.insert(path, rows);
    }

    fn change(&mut self, random: &mut Rng) {
        let mut any_path = || format!("{}/{}", random.choice(INPUTS).unwrap(), random.u8(..3));
        let (path, destination) = (any_path(), any_path());
        let Some(mut old) = self.rows.remove(&path) else { return self.write(path, rows(random)) };
        match random.u8(..5) {
            0 => _ = self.sandbox.remove(&path),
            1 => {
                self.sandbox.rename(&path, &destination);
                self.rows.insert(destination, old);
            }
            2 => {
                old.retain(|_| random.u8(..4) > 0);
                old.insert(random.usize(..=old.len()), expressions::row(random));
                self.write(path, old);
            }
            _ => {
                let more = rows(random);
                self.sandbox.append(&path, text(&more));
                self.rows.insert(path, [old, more].concat());
            }
        }
    }

    fn database(&self) -> Connection {
        let database = Connection::open_in_memory().unwrap();
        database.execute_batch("PRAGMA case_sensitive_like = ON").unwrap();
        for table in INPUTS {
            let columns = "tag TEXT, n INTEGER, price REAL, words TEXT, date TEXT, file TEXT";
            database.execute_batch(&format!("CREATE TABLE {table} ({columns})")).unwrap();
        }
        for (path, rows) in &self.rows {
            let (table, file) = path.split_once('/').unwrap();
            let insert =
                format!("INSERT INTO {table} VALUES (?, nullif(?, ''), nullif(?, ''), ?, nullif(?, ''), ?)");
            for row in rows {
                let values = row.iter().map(String::as_str).chain([file]);
                database.execute(&insert, rusqlite::params_from_iter(values)).unwrap();
            }
        }
        database
    }
}

/// Some rows come twice, so that ties and duplicates are common.
fn rows(random: &mut Rng) -> Vec<[String; 5]> {
    (0..random.usize(..20)).flat_map(|_| vec![expressions::row(random); 1 + random.usize(..6) / 5]).collect()
}

fn text(rows: &[[String; 5]]) -> String {
    rows.iter().map(|row| row.join("\t") + "\n").collect()
}
