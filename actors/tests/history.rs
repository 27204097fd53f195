//! Puts jobs through random histories of file changes, restarts and crashes, and compares with a batch run.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use fastrand::Rng;

use super::rig::{Rig, Shown, comes_true};
use super::volatile::{Fate, LOSSES, Volatile};
use crate::actors::Mode;

const ROUNDS: usize = 12;
const NAMES: [&str; 6] = ["a", "b", "c", "d/a", "d/e/f", "g"];

const SORT: &str = "counters = { big = 'n > 20' }\nreducers = 3";
const RANK: &str = "key = ['n']\nemit = ['row_number()', 'rank()', 'n', 'k']\nreducers = 4";
const DENSE_RANK: &str = "reduce = 'distinct'\nemit = ['dense_rank()', 'k', 'n']\nreducers = 3";
const TOTALS: &str =
    "key = ['k']\nreduce = 'aggregate'\nemit = ['k', 'count(*)', 'max(n)', 'avg(n)']\nreducers = 3";
const GRAND_TOTAL: &str =
    "key = []\nreduce = 'aggregate'\nemit = ['count(*)']\nreducers = 2\noutput_header = true";
const TOP: &str = "key = ['k']\norder = ['n DESC']\nlimit = 2\npartition = 'hash'\nreducers = 3";
const JOIN: &str = "where = 'n < 3'\nkey = ['k']\njoin = { key = ['k'], kind = 'full' }\nemit = ['k', 'n', 'other.n']\nreducers = 2";
const INDEX: &str = "key = ['k']\nreduce = 'aggregate'\nemit = ['k', 'min(file)', 'count(DISTINCT file)']";

/// The input as it should be, beside the real one.
struct World {
    rig: Rig,
    random: Rng,
    present: BTreeMap<&'static str, File>,
    /// Deleted files, as they were last seen.
    deleted: Vec<(&'static str, String)>,
    /// How many of those had gone by the last check.
    checked: usize,
    story: Vec<String>,
}

#[derive(Default)]
struct File {
    text: String,
    seen: Option<(&'static str, String)>,
}

impl World {
    fn lines(&mut self) -> String {
        let random = &mut self.random;
        // Few rows leave most parts as they are, and many rows outgrow the memory.
        let count = random.choice([0, 1, 1, 2, 5, 20, 400]).unwrap();
        let line = |_| match random.u8(..30) {
            0 => "bad\n".to_owned(),
            1 => format!("k1 {}\r\n", random.u8(..40)),
            _ => format!("k{} {}\n", random.u8(..30), random.u8(..40)),
        };
        (0..count).map(line).collect()
    }

    fn append(&mut self, name: &'static str, text: &str) {
        self.rig.append(name, text);
        self.present.entry(name).or_default().text += text;
    }

    fn forget(&mut self, name: &str) {
        self.deleted.extend(self.present.remove(name).and_then(|file| file.seen));
    }

    fn change(&mut self) {
        let [name, other] = [(); 2].map(|()| self.random.choice(NAMES).unwrap());
        let (path, lines) = (self.rig.input.join(name), self.lines());
        let kinds = ["append", "begin a line", "edit", "rewrite", "rename", "replace", "delete"];
        let kind =
            if self.present.contains_key(name) { self.random.choice(kinds).unwrap() } else { "append" };
        self.story.push(format!("{kind} {name}"));
        match kind {
            "append" => self.append(name, &lines),
            "begin a line" => {
                let piece = self.random.choice(["k2 1", "k", "7", "\r"]).unwrap();
                self.append(name, piece);
            }
            "edit" | "rewrite" => {
                let text = &mut self.present.get_mut(name).unwrap().text;
                *text = if kind == "edit" { text.replacen('1', "2", 3) } else { lines };
                fs::write(path, text).unwrap();
            }
            "rename" => {
                self.story.push(format!("to {other}"));
                let (file, to) = (self.present.remove(name).unwrap(), self.rig.input.join(other));
                fs::create_dir_all(to.parent().unwrap()).and_then(|()| fs::rename(path, to)).unwrap();
                self.forget(other);
                self.present.insert(other, file);
            }
            "replace" => {
                self.rig.append(".new", &lines);
                fs::rename(self.rig.input.join(".new"), path).unwrap();
                self.forget(name);
                self.present.insert(name, File { text: lines, seen: None });
            }
            _ => {
                fs::remove_file(path).unwrap();
                self.forget(name);
            }
        }
    }

    /// A longer file that starts with the bytes of the one whose name it has taken is that file.
    fn merge_longer_versions(&mut self) {
        let is_outgrown = |(name, old): &mut (&str, String)| {
            self.present.get(name).is_some_and(|File { text, seen }| {
                text.starts_with(&**old) && seen.as_ref().map_or(text, |(_, text)| text).len() > old.len()
            })
        };
        self.deleted.extract_if(self.checked.., is_outgrown).for_each(drop);
        self.checked = self.deleted.len();
    }

    fn mark_seen(&mut self) {
        self.present.iter_mut().for_each(|(name, file)| file.seen = Some((name, file.text.clone())));
    }

    /// One clean run over the present files and, if they are kept, over the deleted ones.
    fn batch(&self, keys: &str, keeps: bool) -> Option<Shown> {
        let batch = Rig::new(keys);
        self.present.iter().for_each(|(name, file)| batch.append(name, &file.text));
        for (place, (name, text)) in self.deleted.iter().enumerate().filter(|_| keeps) {
            batch.append(&format!("gone{place:03}/{name}"), text);
        }
        let _without_syncs = Volatile::new(&batch.disk, Fate::Calm);
        batch.once().unwrap();
        batch.shown().map(|shown| comparable(shown, keeps))
    }
}

/// Kept files can share a name, which those of a batch cannot.
fn comparable(mut shown: Shown, keeps: bool) -> Shown {
    if keeps {
        for reject in shown.rejects.iter_mut().filter(|reject| reject.starts_with("in/gone")) {
            reject.replace_range("in/".len().."in/gone000/".len(), "");
        }
        shown.rejects.sort();
    }
    shown
}

/// In `Mode::Watch` nobody asks for a sync, so events alone must lead to the right output.
fn check(job: &str, keeps: bool, mode: Mode, seed: u64, prepare: fn(&mut Rig)) {
    let keys = format!("fields = ['k', 'n int']\n{job}\n{}", if keeps { "on_delete = 'keep'" } else { "" });
    let (mut rig, mut random) = (Rig::new(&keys), Rng::with_seed(seed));
    rig.settings.memory = random.choice([32 << 10, 256 << 10]).unwrap();
    (rig.settings.settle, rig.settings.rescan) = (Duration::from_millis(5), Duration::from_secs(3600));
    prepare(&mut rig);
    let mut world =
        World { rig, random, present: BTreeMap::new(), deleted: Vec::new(), checked: 0, story: Vec::new() };
    let mut disk = Volatile::new(&world.rig.disk, Fate::Calm);
    let mut engine = world.rig.start(mode).unwrap();

    for _ in 0..ROUNDS {
        (0..world.random.usize(1..5)).for_each(|_| world.change());
        while world.random.u8(..3) == 0 {
            let loss = world.random.choice(LOSSES).unwrap();
            let fate = Fate::CrashAt(world.random.usize(..60), loss);
            world.story.push(format!("{fate:?}"));
            disk.turn(fate);
            engine.sync().unwrap();
            drop(engine);
            let image = disk.crashes().pop().map_or_else(|| disk.image(loss), |(_, image)| image);
            drop(disk);
            image.restore(&world.rig.disk);
            // Under `keep` the output would depend on how far the crashed run had come.
            if !keeps {
                world.change();
            }
            disk = Volatile::new(&world.rig.disk, Fate::Calm);
            engine = world.rig.start(mode).unwrap();
        }
        world.merge_longer_versions();
        let expected = world.batch(&keys, keeps);
        let shown = || world.rig.shown().map(|shown| comparable(shown, keeps));
        if mode == Mode::Once {
            assert_eq!(engine.sync(), Ok(()), "seed {seed}: {:?}", world.story);
        }
        if mode == Mode::Once || !comes_true(|| shown() == expected) {
            assert_eq!(shown(), expected, "seed {seed}: {:?}", world.story);
        }
        world.mark_seen();
        world.story.push("check".into());
    }
    engine.sync().unwrap();
    assert_eq!(world.rig.check_tidy(engine.stop()), Ok(()), "seed {seed}");
}

/// `MRSTREAM_SEEDS` asks for more histories than one of each job.
fn check_all(jobs: &[&str], keeps: bool, mode: Mode, prepare: fn(&mut Rig)) {
    let seeds = std::env::var("MRSTREAM_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    let offset = 1_000_000 * (u64::from(keeps) + 2 * mode as u64);
    (offset..).zip(jobs.repeat(seeds)).for_each(|(seed, job)| check(job, keeps, mode, seed, prepare));
}

#[test]
fn every_sync_gives_what_a_batch_run_would() {
    check_all(&[SORT, RANK, DENSE_RANK, TOTALS, GRAND_TOTAL, TOP, JOIN, INDEX], false, Mode::Once, |_| ());
}

#[test]
fn kept_files_count_as_still_there() {
    check_all(&[SORT, RANK, TOTALS, TOP], true, Mode::Once, |_| ());
}

#[test]
fn events_alone_lead_to_what_a_batch_run_would_give() {
    check_all(&[SORT, RANK, TOTALS, INDEX], false, Mode::Watch, |_| ());
}

#[test]
fn a_cluster_that_attempts_every_task_twice_gives_what_a_batch_run_would() {
    let jobs = [SORT, RANK, DENSE_RANK, TOTALS, GRAND_TOTAL, TOP, JOIN, INDEX];
    let on_cluster = |rig: &mut Rig| rig.use_cluster(|_, run| run());
    check_all(&jobs, false, Mode::Once, on_cluster);
    check_all(&[RANK], true, Mode::Once, on_cluster);
}
