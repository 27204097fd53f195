//! Sorts, stores and merges random records, and compares with sorting them naively.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::error::Kind;
use crate::shuffle::{Combiner, Cut, Keys};
use crate::value::key::{self, Order};
use crate::value::{Record, SLACK, record};

/// Counts its keys, or just keeps them.
struct Plain(Combiner);

impl Keys for Plain {
    fn combiner(&self) -> Combiner {
        self.0.clone()
    }

    fn group_len(&self, key: &[u8]) -> usize {
        key.len()
    }
}

const SIZES: Sizes = Sizes { frame: 200, slice: 1000, read: 300 };

type OwnedKey = (Vec<u8>, Version);

/// Stores random keys of several owners, and returns the runs and what went in.
fn store(rng: &mut Rng, dir: &RunDir, program: &Arc<Plain>) -> (Vec<Arc<Run>>, Vec<OwnedKey>) {
    let (common, longest) = (rng.choice([0, 0, 5, 300]).unwrap(), rng.choice([2, 5, 12, 40]).unwrap());
    let mut sorter = Sorter::new(program.clone(), rng.usize(500..60_000), SIZES);
    let (mut runs, mut given) = (Vec::new(), Vec::new());
    let mut drain = |sorter: &mut Sorter| {
        let mut writer = RunWriter::create(dir).unwrap();
        let owners = sorter.drain(&mut |slice| writer.append(slice), &mut |_, _| {}).unwrap();
        runs.push(writer.finish(&owners).unwrap().run);
    };
    let owners = rng.choice([1, 4, 400]).unwrap();
    for _ in 0..rng.usize(1..400) {
        let (owner, count, mut batch) = (Version(rng.u64(..owners)), rng.usize(1..12), Vec::new());
        for _ in 0..count {
            let mut text = vec![b'p'; common];
            text.extend((0..rng.usize(..=longest)).map(|_| rng.choice(*b"aaaaaaaaab\0\xFF").unwrap()));
            let mut key = Vec::new();
            key::put_text(&mut key, &text, Order::Ascending);
            let one = 1u64.to_le_bytes();
            record::put(&mut batch, &key, if let Combiner::Sum = program.0 { &one } else { &[] });
            given.push((key, owner));
        }
        batch.extend([0; SLACK]);
        if sorter.is_due_before(owner, false) || sorter.fill() >= 1.0 {
            drain(&mut sorter);
        }
        sorter.push(&batch, count, owner);
    }
    drain(&mut sorter);
    (runs, given)
}

/// How often each key occurs, read range by range.
fn read(views: &[View], program: &Plain, range_bytes: u64) -> Vec<(Vec<u8>, u64)> {
    let mut counts: Vec<(Vec<u8>, u64)> = Vec::new();
    let mut records = 0;
    for range in split(views, &KeyRange::default(), range_bytes, Cut::Groups, program).unwrap() {
        let mut merge = Merge::open(views, &range, SIZES.read).unwrap();
        if views.iter().all(View::is_whole) {
            assert_eq!(merge.skipped(), records);
        }
        while let Some(record) = merge.current() {
            let count = record.value.first_chunk().map_or(1, |count| u64::from_le_bytes(*count));
            match counts.last_mut() {
                Some(last) if last.0 == record.key => last.1 += count,
                _ => counts.push((record.key.to_vec(), count)),
            }
            records += 1;
            merge.advance().unwrap();
        }
    }
    counts
}

#[test]
fn merged_runs_hold_exactly_the_shown_records_in_order() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let root = tempfile::tempdir().unwrap();
        let dir = RunDir::new(root.path().to_owned(), 0);
        let program = Arc::new(Plain(if rng.bool() { Combiner::Sum } else { Combiner::None }));
        let (runs, mut given) = store(&mut rng, &dir, &program);

        let hidden = rng.u64(..6);
        let show = |version: Version| version.0 % 3 != hidden;
        let mut expected = BTreeMap::new();
        given.retain(|(_, owner)| show(*owner));
        given.into_iter().for_each(|(key, _)| *expected.entry(key).or_insert(0) += 1);
        let expected: Vec<_> = expected.into_iter().collect();

        let views: Vec<_> = runs.iter().filter_map(|run| View::of(run, show)).collect();
        assert_eq!(read(&views, &program, rng.u64(1000..20_000)), expected, "seed {seed}");

        let whole: Vec<_> = runs.into_iter().map(View::whole).collect();
        let merged =
            remerge(&whole, &[KeyRange::default()], Provenance::Kept, &*program, &dir, SIZES).unwrap().run;
        let reopened = Arc::new(Run::open(&dir, merged.id).unwrap());
        assert_eq!(read(View::of(&reopened, show).as_slice(), &program, 3000), expected, "seed {seed}");
    }
}

fn keys_of(mut merge: Merge) -> Vec<Vec<u8>> {
    let mut keys = Vec::new();
    let take = |padded: &[u8], len| {
        keys.push(padded[..len].to_vec());
        Ok(())
    };
    merge.for_each_key(take).unwrap();
    keys
}

#[test]
fn seeks_and_touched_groups_find_what_a_scan_does() {
    for seed in 0..24 {
        let (mut rng, root) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (dir, program) = (RunDir::new(root.path().to_owned(), 0), Arc::new(Plain(Combiner::None)));
        let (mut runs, mut given) = store(&mut rng, &dir, &program);
        if rng.bool() {
            // Frames this small outgrow the footer, so the index gets pages.
            let (all, sizes) =
                (Vec::from_iter(runs.into_iter().map(View::whole)), Sizes { frame: 1, ..SIZES });
            runs = vec![
                remerge(&all, &[KeyRange::default()], Provenance::Kept, &*program, &dir, sizes).unwrap().run,
            ];
        }
        given.sort();
        let views =
            |show: &dyn Fn(Version) -> bool| Vec::from_iter(runs.iter().filter_map(|it| View::of(it, show)));
        let (gone, all) = (given[rng.usize(..given.len())].1, views(&|_| true));

        let (mut merge, mut at) = (Merge::open(&all, &KeyRange::default(), SIZES.read).unwrap(), 0);
        while let Some((target, _)) = given.get(at + rng.choice([0, 1, 9, 300]).unwrap()) {
            merge.seek(target).unwrap();
            at = at.max(given.partition_point(|(key, _)| key < target));
            assert_eq!(merge.current().unwrap().key, given[at].0, "seed {seed}");
            merge.advance().unwrap();
            at += 1;
        }

        let mut delta = Delta::between(all.clone(), views(&|it| it != gone));
        delta.removed.iter_mut().for_each(|view| *view = copy_out(view, &dir).unwrap());
        let group = |key: &[u8]| key.len().min(given[0].0.len() + 2);
        let touched =
            BTreeSet::from_iter(given.iter().filter(|it| it.1 == gone).map(|it| &it.0[..group(&it.0)]));
        let expected = given.iter().map(|it| it.0.clone()).filter(|key| touched.contains(&key[..group(key)]));
        let mut found = Vec::new();
        let gather = |groups| Merge::of_groups(&all, &groups, SIZES.read).map(|it| found.extend(keys_of(it)));
        delta.for_touched(&KeyRange::default(), SIZES.read, group, gather).unwrap();
        assert_eq!(found, Vec::from_iter(expected), "seed {seed}");
    }
}

#[test]
fn counts_too_large_for_a_slot_still_add_up() {
    let counts = [1 << 27, 1 << 27, 0, (1 << 28) - 1, 5, 1 << 40, 1 << 27];
    let mut records = Vec::new();
    counts.iter().for_each(|count: &u64| record::put(&mut records, b"word\0", &count.to_le_bytes()));
    let mut merge = Merge::in_memory(&records, Arc::new(Plain(Combiner::Sum))).unwrap();
    let total = counts.iter().sum::<u64>().to_le_bytes();
    assert_eq!(merge.current(), Some(Record { key: b"word\0", value: &total }));
    merge.advance().unwrap();
    assert_eq!(merge.current(), None);
}

#[test]
fn any_changed_or_missing_byte_of_a_run_is_noticed() {
    let root = tempfile::tempdir().unwrap();
    let dir = RunDir::new(root.path().to_owned(), 0);
    let (runs, _) = store(&mut Rng::with_seed(1), &dir, &Arc::new(Plain(Combiner::None)));
    let run = runs.iter().min_by_key(|run| run.bytes()).unwrap();
    let good = std::fs::read(run.path()).unwrap();
    let check = |bytes: &[u8]| {
        std::fs::write(run.path(), bytes).unwrap();
        Run::open(&dir, run.id).and_then(|run| Arc::new(run).verify()).map_err(|error| error.kind())
    };
    assert_eq!(check(&good), Ok(()));
    for at in (0..good.len()).step_by(good.len() / 200 + 1).chain(good.len() - 9..good.len()) {
        let mut changed = good.clone();
        changed[at] ^= 0x10;
        assert_eq!(check(&changed), Err(Kind::Damaged), "byte {at} changed");
        assert_eq!(check(&good[..at]), Err(Kind::Damaged), "cut at {at}");
    }
}

#[test]
fn the_indexes_of_the_runs_of_one_merge_take_little_memory() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = RunWriter::create(&RunDir::new(folder.path().to_owned(), 0)).unwrap();
    let mut append = |slice| writer.append(slice);
    let mut framer = Framer::new(&[Version(0)], SIZES, &mut append);
    for number in 0..200_000u64 {
        framer.push(&[&number.to_be_bytes()[..], &[0; SLACK]].concat(), 8, 0, 0).unwrap();
    }
    let owners = framer.finish().unwrap();
    let run = writer.finish(&owners).unwrap().run;
    assert!(run.index_bytes() < run.bytes() as usize / 64, "{} of {}", run.index_bytes(), run.bytes());

    let views = vec![View::whole(run.clone()); 2000];
    let fitting = fan_in(&views, merge_bytes(&views));
    assert_eq!(fitting, (4 << 20) / run.index_bytes());
}
