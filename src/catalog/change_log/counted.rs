//! Rows in JSON with signed counts, as sorted runs. A record's key is the row's text, and its value the count.

use std::sync::Arc;

use bumpalo::Bump;

use crate::Result;
use crate::format::encode::json;
use crate::format::tuples;
use crate::shuffle::{
    self, Combiner, Fold, Framer, KeyRange, Keys, Merge, Provenance, RunDir, RunWriter, Sizes, Sorter,
    Version, View,
};
use crate::value::{Column, RecordDraft, SLACK};

/// Enough for a sort and, afterwards, for two merges side by side.
const MEMORY: usize = 4 << 20;
const SIZES: Sizes = Sizes { frame: 8 << 10, slice: 128 << 10, read: 16 << 10 };
/// JSON text has no such byte, so no key that ends in it is a prefix of another.
const END: u8 = 0;

struct RowCounts;

impl Keys for RowCounts {
    fn combiner(&self) -> Combiner {
        Combiner::Signed(Arc::new(Self))
    }

    fn group_len(&self, key: &[u8]) -> usize {
        key.len()
    }
}

impl Fold for RowCounts {
    fn fold(&self, _: &[u8], total: &mut Vec<u8>, value: &[u8]) {
        let sum = count(total) + count(value);
        total.copy_from_slice(&sum.to_le_bytes());
    }
}

fn count(value: &[u8]) -> i64 {
    i64::from_le_bytes(value.try_into().expect("a count has eight bytes"))
}

/// Sorts typed rows into runs that go when they are dropped.
pub(crate) struct RowSorter<'a> {
    dir: &'a RunDir,
    columns: Vec<Column>,
    object: json::Object,
    sorter: Sorter,
    batch: Vec<u8>,
    views: Vec<View>,
}

impl<'a> RowSorter<'a> {
    pub fn new(dir: &'a RunDir, columns: Vec<Column>) -> Self {
        let (object, sorter) = (json::Object::new(&columns), Sorter::new(Arc::new(RowCounts), MEMORY, SIZES));
        Self { dir, columns, object, sorter, batch: Vec::new(), views: Vec::new() }
    }

    /// Takes [`tuples`].
    pub fn take(&mut self, rows: &[u8]) -> Result<()> {
        let (arena, mut records) = (Bump::new(), 0);
        self.batch.clear();
        for (tuple, weight) in tuples::iter(rows) {
            let draft = RecordDraft::begin(&mut self.batch);
            self.object.put(&mut self.batch, tuples::values(tuple, &self.columns, &arena));
            self.batch.push(END);
            tuples::end(&mut self.batch, draft, weight);
            records += 1;
        }
        self.batch.extend_from_slice(&[0; SLACK]);
        self.sorter.push(&self.batch, records, Version(0));
        if self.sorter.fill() >= 1.0 { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        let mut writer = RunWriter::create(self.dir)?;
        let owners = self.sorter.drain(&mut |slice| writer.append(slice), &mut |_, _| {})?;
        self.views.push(View::whole(writer.finish(&owners)?.run));
        self.views = narrowed(std::mem::take(&mut self.views), self.dir)?;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<View>> {
        self.spill().map(|()| self.views)
    }
}

/// The same records, in few enough runs for one merge.
pub(crate) fn narrowed(mut views: Vec<View>, dir: &RunDir) -> Result<Vec<View>> {
    while let Some(group) = shuffle::narrow(views.clone(), MEMORY / 2).into_iter().next() {
        let merged =
            shuffle::remerge(&group, &[KeyRange::default()], Provenance::Kept, &RowCounts, dir, SIZES)?;
        views.retain(|view| group.iter().all(|it| !Arc::ptr_eq(&it.run, &view.run)));
        views.push(View::whole(merged.run));
    }
    Ok(views)
}

/// Visits each row whose count in `plus` is not its count in `minus`, with the difference, until `visit` answers
/// false.
pub(crate) fn for_each_net(
    plus: &[View],
    minus: &[View],
    mut visit: impl FnMut(&[u8], i64) -> Result<bool>,
) -> Result<()> {
    let open = |views| Merge::open(views, &KeyRange::default(), SIZES.read);
    let (mut merges, mut key) = ([(open(plus)?, 1), (open(minus)?, -1)], Vec::new());
    while let Some(least) = merges.iter().filter_map(|(merge, _)| Some(merge.current()?.key)).min() {
        least.clone_into(&mut key);
        let mut net = 0;
        for (merge, sign) in &mut merges {
            while let Some(record) = merge.current().filter(|record| record.key == key) {
                net += *sign * count(record.value);
                merge.advance()?;
            }
        }
        if net != 0 && !visit(&key[..key.len() - 1], net)? {
            break;
        }
    }
    Ok(())
}

/// Writes those differences as a synced run, unless there are none.
pub(super) fn write_net(plus: &[View], minus: &[View], dir: &RunDir) -> Result<Option<View>> {
    let (mut writer, mut record) = (RunWriter::create(dir)?, Vec::new());
    let mut append = |slice| writer.append(slice);
    let mut framer = Framer::new(&[Version(0)], SIZES, &mut append);
    for_each_net(plus, minus, |row, net| {
        record.clear();
        [row, &[END], &net.to_le_bytes(), &[0; SLACK]].iter().for_each(|it| record.extend_from_slice(it));
        framer.push(&record, row.len() + 1, size_of::<i64>(), 0).map(|()| true)
    })?;
    let owners = framer.finish()?;
    let written = writer.finish(&owners)?;
    (written.run.records() > 0).then(|| written.sync().map(View::whole)).transpose()
}
