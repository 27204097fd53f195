//! Random graphs of jobs, under random edits, against a model of what each job means.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::feed::Follower;
use crate::sandbox::Sandbox;

type Rows = Vec<(i64, i64)>;

/// What a job makes of rows `(k, v)`. A join's other side is a folder or an earlier job.
#[derive(Clone, Copy, Debug)]
enum Step {
    Filter,
    Distinct,
    Sum,
    CountByValue,
    Spread,
    TopTwo,
    Total,
    Numbered,
    Join(usize),
    LeftJoin(usize),
}

const FOLDERS: usize = 2;

impl Step {
    fn random(rng: &mut Rng, sources: usize) -> Self {
        use Step::*;
        let other = rng.usize(..sources);
        rng.choice([
            Filter,
            Distinct,
            Sum,
            CountByValue,
            Spread,
            TopTwo,
            Total,
            Numbered,
            Join(other),
            LeftJoin(other),
        ])
        .unwrap()
    }

    fn keys(self, reading: impl Fn(usize) -> String) -> String {
        let aggregate = |key, emit| format!("key = [{key}]\nreduce = 'aggregate'\nemit = [{emit}]");
        let join = |other, kind| {
            let emit = "emit = ['k', '(v + coalesce(other.v, 7)) % 9 AS v']";
            format!(
                "key = ['k']\n{emit}\njoin = {{ key = ['k'], kind = '{kind}', {} }}",
                reading(other).replace('\n', ", ")
            )
        };
        match self {
            Self::Filter => "where = 'v % 3 > 0'".into(),
            Self::Distinct => "reduce = 'distinct'".into(),
            Self::Sum => aggregate("'k'", "'k', 'sum(v) AS v'"),
            Self::CountByValue => aggregate("'v'", "'v AS k', 'count(*) AS v'"),
            Self::Spread => aggregate("'k'", "'k', 'max(v) - min(v) + count(DISTINCT v) AS v'"),
            Self::TopTwo => "key = ['k']\norder = ['v DESC']\nlimit = 2".into(),
            Self::Total => aggregate("", "'count(*) AS k', 'coalesce(sum(v), 0) AS v'"),
            Self::Numbered => "key = ['k', 'v']\nemit = ['row_number() % 5 AS k', 'v']".into(),
            Self::Join(other) => join(other, "inner"),
            Self::LeftJoin(other) => join(other, "left"),
        }
    }

    fn apply(self, rows: &Rows, sources: &[Rows]) -> Rows {
        let groups = |rows: &Rows| {
            let mut groups = BTreeMap::<i64, Vec<i64>>::new();
            rows.iter().for_each(|&(k, v)| groups.entry(k).or_default().push(v));
            groups.into_iter()
        };
        let distinct = |mut values: Vec<i64>| {
            values.dedup();
            values
        };
        let join = |other: usize, keeps: bool| {
            let others: BTreeMap<_, _> = groups(&sources[other]).collect();
            let matches = |k| others.get(&k).cloned().unwrap_or(Vec::from_iter(keeps.then_some(7)));
            rows.iter().flat_map(|&(k, v)| matches(k).into_iter().map(move |w| (k, (v + w) % 9))).collect()
        };
        let mut result: Rows = match self {
            Self::Filter => rows.iter().copied().filter(|(_, v)| v % 3 > 0).collect(),
            Self::Distinct => {
                groups(rows).flat_map(|(k, all)| distinct(all).into_iter().map(move |v| (k, v))).collect()
            }
            Self::Sum => groups(rows).map(|(k, all)| (k, all.iter().sum())).collect(),
            Self::CountByValue => groups(&rows.iter().map(|&(k, v)| (v, k)).collect())
                .map(|(v, all)| (v, all.len() as i64))
                .collect(),
            Self::Spread => groups(rows)
                .map(|(k, all)| (k, all[all.len() - 1] - all[0] + distinct(all).len() as i64))
                .collect(),
            Self::TopTwo => {
                groups(rows).flat_map(|(k, all)| all.into_iter().rev().take(2).map(move |v| (k, v))).collect()
            }
            Self::Total => vec![(rows.len() as i64, rows.iter().map(|(_, v)| v).sum())],
            Self::Numbered => (1..).zip(rows).map(|(number, &(_, v))| (number % 5, v)).collect(),
            Self::Join(other) => join(other, false),
            Self::LeftJoin(other) => join(other, true),
        };
        result.sort();
        result
    }
}

fn parse(text: &str) -> Rows {
    let pairs = text.lines().map(|line| line.split_once('\t').unwrap());
    let mut rows: Rows = pairs.map(|(k, v)| (k.parse().unwrap(), v.parse().unwrap())).collect();
    rows.sort();
    rows
}

fn edit(sandbox: &Sandbox, rng: &mut Rng) {
    let path = format!("in/{}/{}", rng.usize(..FOLDERS), rng.u8(..4));
    let lines: String = (0..rng.usize(..6)).map(|_| format!("{}\t{}\n", rng.u8(..5), rng.u8(..7))).collect();
    match (rng.u8(..3), sandbox.path(&path).exists()) {
        (0, true) => sandbox.remove(path),
        (1, true) => sandbox.append(path, lines),
        _ => sandbox.write(path, lines),
    };
}

#[test]
fn every_generation_of_every_job_is_what_a_batch_gives() {
    for seed in 0..8 {
        let (mut rng, sandbox) = (Rng::with_seed(seed), Sandbox::new());
        let jobs: Vec<_> =
            (FOLDERS..FOLDERS + 6).map(|it| (rng.usize(it / 2..it), Step::random(&mut rng, it))).collect();
        let by_name = rng.u64(..);
        let reading = |source: usize| match source {
            ..FOLDERS => format!("input = 'in/{source}'\nfields = ['k int', 'v int']"),
            _ if by_name >> source & 1 == 1 => format!("from = 'j{source}'"),
            _ => format!("input = 'out/{source}'\nfields = ['k int', 'v int']"),
        };
        let table = |(number, &(source, step)): (usize, &(usize, Step))| {
            let (reading, keys) = (reading(source), step.keys(reading));
            format!(
                "[jobs.j{number}]\noutput = 'out/{number}'\nchanges = 50\nreducers = {}\n{reading}\n{keys}\n",
                1 + number % 3
            )
        };
        sandbox.mkdir("in/0").mkdir("in/1").config(&(FOLDERS..).zip(&jobs).map(table).collect::<String>());
        let mut followers: Vec<_> =
            (FOLDERS..).take(jobs.len()).map(|it| Follower::of(&format!("j{it}"))).collect();

        let daemon = (seed % 2 == 0).then(|| sandbox.daemon());
        for round in 0..6 {
            (0..rng.usize(1..4)).for_each(|_| edit(&sandbox, &mut rng));
            daemon.as_ref().map_or_else(|| sandbox.once(), |_| sandbox.sync()).succeeds();

            let files = |dir: String| {
                sandbox.list(&dir).iter().map(|it| sandbox.read(format!("{dir}/{it}"))).collect()
            };
            let mut sources =
                Vec::from_iter((0..FOLDERS).map(|it| parse(&String::clone(&files(format!("in/{it}"))))));
            for (&(source, step), follower) in jobs.iter().zip(&mut followers) {
                let (output, expected) =
                    (format!("out/{}", sources.len()), step.apply(&sources[source], &sources));
                let place = format!("seed {seed}, round {round}, {output}: {step:?}");
                assert_eq!(parse(&sandbox.output(&output)), expected, "{place}");
                assert_eq!(
                    sandbox.counters(&output)["REDUCE_OUTPUT_RECORDS"],
                    expected.len() as i64,
                    "{place}"
                );
                if round % 2 == 1 {
                    assert_eq!(parse(&follower.catch_up(&sandbox, &["k", "v"])), expected, "{place}");
                }
                sources.push(expected);
            }
        }
    }
}
