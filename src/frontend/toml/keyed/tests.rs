//! Follows random changes with and without weights, and compares both with reducing each state afresh.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use super::{JoinKind, JoinOptions, PlanOptions, Reduce};
use crate::format::{Chunk, Encoder, Reading, ReadingOptions, tuples};
use crate::plan::{MapOutput, MapTask, Numbering, Program, ReduceOutput};
use crate::shuffle::{Delta, KeyRange, Merge, RunDir, RunWriter, Sizes, Sorter, Version, View};
use crate::value::{Column, Counters, SLACK, record};

const SIZES: Sizes = Sizes { frame: 200, slice: 1000, read: 300 };

fn list(items: &str) -> Vec<String> {
    items.split(';').filter(|item| !item.is_empty()).map(String::from).collect()
}

fn jobs() -> Vec<PlanOptions> {
    let job = |key: &str, emit: &str| PlanOptions {
        key: Some(list(key)),
        emit: Some(list(emit)),
        counters: vec![("large".into(), "n > 2".into())],
        ..PlanOptions::default()
    };
    let aggregate = |key, emit| PlanOptions { reduce: Reduce::Aggregate, ..job(key, emit) };
    let join = |kind| PlanOptions {
        join: Some(JoinOptions { key: list("n"), kind, reading: None }),
        ..job("k", "k;s;other.s;other.n")
    };
    let totals =
        "count(*);count(n);sum(n);avg(x);sum(x / 3);sum(f);stddev(f);var_pop(x);var_samp(n);bool_or(n > 4)";
    let values = "min(s);max(n);arg_max(s, n);median(x);quantile_disc(DISTINCT n, 0.3);count(DISTINCT n);\
                  sum(DISTINCT n);string_agg(s, '' ORDER BY n DESC);max(f) FILTER (WHERE n < 3)";
    let mut jobs = vec![
        job("k", "s;n"),
        PlanOptions { counters: Vec::new(), ..job("s;n", "s;n") },
        PlanOptions { explode: Some("split(s, 'b') AS piece".into()), ..job("piece", "piece") },
        PlanOptions { order: list("n"), ..job("k", "row_number();rank();dense_rank();s") },
        PlanOptions { reduce: Reduce::Distinct, ..job("k;s", "s;k") },
        PlanOptions { order: list("n DESC"), limit: Some(3), ..job("k", "k;n;s") },
        PlanOptions { filter: Some("6 / (n + 1) > 1".into()), ..aggregate("s", "s;count(*)") },
        PlanOptions { partition: Some("coalesce(n, 0)".into()), reducers: Some(2), ..aggregate("k", values) },
        PlanOptions { limit: Some(4), ..join(JoinKind::Full) },
        PlanOptions { having: Some("s <> other.s OR s IS NULL".into()), ..join(JoinKind::Full) },
    ];
    jobs.extend(["", "k"].into_iter().flat_map(|key| [aggregate(key, totals), aggregate(key, values)]));
    jobs.extend([JoinKind::Inner, JoinKind::Left, JoinKind::Full].map(join));
    jobs
}

fn reading() -> Reading {
    let fields = Some(list("k int;n int;s;x decimal;f float"));
    Reading::new(&ReadingOptions { fields, separator: Some(",".into()), ..ReadingOptions::default() })
        .unwrap()
}

fn typed_reading() -> Reading {
    Reading::typed(&Vec::from_iter(
        reading().fields().iter().map(|field| Column::new(&field.name, field.kind)),
    ))
}

/// The same rows as another job would send them.
fn typed(lines: &str, weight: i64) -> Chunk {
    let mut rows = Vec::new();
    let read = reading().for_each_row(&Chunk::of_lines(lines.into(), 1), |row| {
        row.iter().for_each(|row| tuples::put(&mut rows, &[0, 1, 2, 3, 4].map(|at| row.field(at)), weight));
        Ok(())
    });
    read.unwrap();
    Chunk::of_tuples(rows)
}

/// Mostly a few rows, so that groups come and go, and sometimes enough to be skipped by seeking.
fn lines(rng: &mut Rng) -> String {
    let count = if rng.u8(..8) == 0 { 90 } else { rng.usize(..4) };
    let line = |_| {
        let [k, n] = [(); 2].map(|()| rng.choice(["", "0", "1", "2", "2", "3", "5"]).unwrap());
        let x = rng.choice(["", "1.5", "1.50", "-2", "0.000000000000001", "999999999999999999999"]).unwrap();
        let f = rng.choice(["", "0.1", "-3", "1e300", "5e-324", "inf", "4e18"]).unwrap();
        format!("{k},{n},{}b{},{x},{f}\n", rng.char('a'..='c'), rng.u8(..count as u8))
    };
    (0..count).map(line).collect()
}

/// The run of some lines, and what they add to the job's counters.
fn store(program: &Arc<dyn Program>, dir: &RunDir, chunk: Chunk) -> (View, Counters) {
    let task = MapTask::default();
    let mut never = |_: &mut Vec<u8>, _| unreachable!("a batch has no limit");
    let mut out = MapOutput::new(Vec::new(), usize::MAX, &mut never);
    program.clone().mapper(&task).unwrap().map(&chunk, &mut out).unwrap();
    for (name, count) in [("in", out.input_records), ("out", out.output_records), ("bad", out.rejected)] {
        out.counters.add(name, count.cast_signed());
    }
    let (mut sorter, mut writer) =
        (Sorter::new(program.clone(), 1 << 20, SIZES), RunWriter::create(dir).unwrap());
    sorter.push(&[&out.bytes[..], &[0; SLACK]].concat(), record::iter(&out.bytes).count(), Version(0));
    let owners = sorter.drain(&mut |slice| writer.append(slice), &mut |_, _| {}).unwrap();
    (View::whole(writer.finish(&owners).unwrap().run), out.counters)
}

fn written(encoder: &Encoder, dir: &std::path::Path, write: impl FnOnce(&mut ReduceOutput)) -> Vec<u8> {
    let mut never = |_: &mut Vec<u8>| unreachable!("rows have no limit");
    let mut out =
        ReduceOutput { memory: 4000, scratch: dir, ..ReduceOutput::new(encoder, usize::MAX, &mut never) };
    write(&mut out);
    out.bytes
}

fn reduce(program: &dyn Program, views: &[View], out: &mut ReduceOutput) {
    let mut records = Merge::open(views, &KeyRange::default(), SIZES.read).unwrap();
    out.no_input = records.current().is_none();
    program.reduce(&mut records, out).unwrap();
}

fn add(rows: &mut BTreeMap<Vec<u8>, i64>, tuples: &[u8]) {
    for row in record::iter(tuples) {
        *rows.entry(row.key.into()).or_default() += i64::from_le_bytes(row.value.try_into().unwrap());
    }
    rows.retain(|_, weight| *weight != 0);
}

/// One form of a job, with its runs and the rows that its differences add up to.
struct Follower {
    program: Arc<dyn Program>,
    views: Vec<View>,
    rows: BTreeMap<Vec<u8>, i64>,
}

impl Follower {
    fn new(program: Arc<dyn Program>, scratch: &std::path::Path) -> Self {
        let mut rows = BTreeMap::new();
        add(&mut rows, &written(&Encoder::Tuples, scratch, |out| reduce(&*program, &[], out)));
        Self { program, views: Vec::new(), rows }
    }

    /// Returns the new state's rows as text.
    fn follow(&mut self, views: &[View], scratch: &std::path::Path) -> String {
        let delta = Delta::between(std::mem::replace(&mut self.views, views.to_vec()), views.to_vec());
        if self.program.shape().numbering == Numbering::None {
            let difference =
                |out: &mut ReduceOutput| self.program.difference(&delta, &KeyRange::default(), out).unwrap();
            add(&mut self.rows, &written(&Encoder::Tuples, scratch, difference));
            let mut afresh = BTreeMap::new();
            add(&mut afresh, &written(&Encoder::Tuples, scratch, |out| reduce(&*self.program, views, out)));
            assert_eq!(self.rows, afresh, "{}", self.program.presentation());
        }
        String::from_utf8(written(&Encoder::text(), scratch, |out| reduce(&*self.program, views, out)))
            .unwrap()
    }
}

#[test]
fn weights_and_differences_give_the_rows_of_a_batch_run() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = RunDir::new(scratch.path().into(), 0);
    for (seed, options) in jobs().iter().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        let [mut signed, mut unsigned] = [typed_reading(), reading()].map(|reading| {
            Follower::new(super::plan(options, reading.into()).unwrap().program, scratch.path())
        });
        let (mut files, mut changes, mut counted) = (Vec::new(), Vec::new(), Counters::default());
        for _ in 0..25 {
            for _ in 0..rng.usize(1..4) {
                let (lines, sign) = if rng.usize(..4) < files.len() {
                    let (lines, _) = files.swap_remove(rng.usize(..files.len()));
                    (lines, -1)
                } else {
                    let lines = lines(&mut rng);
                    files.push((
                        lines.clone(),
                        store(&unsigned.program, &dir, Chunk::of_lines(lines.clone().into(), 1)),
                    ));
                    (lines, 1)
                };
                let (view, counters) = store(&signed.program, &dir, typed(&lines, sign));
                changes.push(view);
                counted.add_all(&counters);
            }
            let views = Vec::from_iter(files.iter().map(|(_, (view, _))| view.clone()));
            assert_eq!(
                signed.follow(&changes, scratch.path()),
                unsigned.follow(&views, scratch.path()),
                "{options:?}"
            );
            for (name, total) in counted.iter() {
                let counts =
                    files.iter().flat_map(|(_, (_, counters))| counters.iter()).filter(|it| it.0 == name);
                assert_eq!(total, counts.map(|it| it.1).sum::<i64>(), "{name} of {options:?}");
            }
        }
    }
}

#[test]
fn a_job_that_names_its_files_takes_no_weights() {
    let options = PlanOptions { emit: Some(list("file")), ..PlanOptions::default() };
    assert_eq!(super::plan(&options, typed_reading().into()).err().unwrap().key, "from");
}
