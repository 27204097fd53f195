//! Queues of any length, which overflow into files without names.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::SpooledTempFile;

use crate::error::At;
use crate::{Error, Result};

const QUEUE_BYTES: usize = 256 << 10;
/// So many items are sorted at a time.
const SORT_ITEMS: usize = 8192;
/// So many sorted queues are merged into one, since each holds a descriptor.
const FAN_IN: usize = 16;

/// Is filled, and then drained in the same order.
pub(in crate::catalog) struct Queue<T> {
    file: BufWriter<SpooledTempFile>,
    dir: PathBuf,
    len: u64,
    encoded: Vec<u8>,
    items: PhantomData<fn(T)>,
}

impl<T: Serialize + DeserializeOwned> Queue<T> {
    pub fn new(dir: &Path) -> Self {
        Self::holding(QUEUE_BYTES, dir)
    }

    /// One that overflows after so many `bytes`.
    pub fn holding(bytes: usize, dir: &Path) -> Self {
        let file = BufWriter::new(SpooledTempFile::new_in(bytes, dir));
        Self { file, dir: dir.to_owned(), len: 0, encoded: Vec::new(), items: PhantomData }
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn push(&mut self, item: &T) -> Result<()> {
        self.encoded.clear();
        postcard::to_io(item, &mut self.encoded).expect("an item can be encoded");
        self.len += 1;
        self.file.write_all(&(self.encoded.len() as u32).to_le_bytes()).at(&self.dir)?;
        self.file.write_all(&self.encoded).at(&self.dir)
    }

    pub fn drain(self) -> Result<Drain<T>> {
        let mut file = self.file.into_inner().at(&self.dir)?;
        file.rewind().at(&self.dir)?;
        let Self { dir, len, encoded, items, .. } = self;
        Ok(Drain { file: BufReader::new(file), dir, len, left: len, encoded, items })
    }
}

pub(in crate::catalog) struct Drain<T> {
    file: BufReader<SpooledTempFile>,
    dir: PathBuf,
    len: u64,
    left: u64,
    encoded: Vec<u8>,
    items: PhantomData<fn(T)>,
}

impl<T: DeserializeOwned> Drain<T> {
    pub fn rewind(&mut self) -> Result<()> {
        self.left = self.len;
        self.file.rewind().at(&self.dir)
    }

    fn read(&mut self) -> Result<T> {
        let mut len = [0; 4];
        self.file.read_exact(&mut len).at(&self.dir)?;
        self.encoded.resize(u32::from_le_bytes(len) as usize, 0);
        self.file.read_exact(&mut self.encoded).at(&self.dir)?;
        postcard::from_bytes(&self.encoded).map_err(|cause| Error::failed(cause).within(self.dir.display()))
    }
}

impl<T: DeserializeOwned> Iterator for Drain<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.left = self.left.checked_sub(1)?;
        Some(self.read())
    }
}

/// Is filled in any order, and then drained in ascending order.
pub(super) struct SortingQueue<T> {
    dir: PathBuf,
    recent: Vec<T>,
    /// Sorted queues, the longest first.
    sorted: Vec<Queue<T>>,
}

impl<T: Serialize + DeserializeOwned + Ord> SortingQueue<T> {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), recent: Vec::new(), sorted: Vec::new() }
    }

    pub fn push(&mut self, item: T) -> Result<()> {
        self.recent.push(item);
        if self.recent.len() < SORT_ITEMS {
            return Ok(());
        }
        let last = self.sorted.last().map_or(0, |queue| queue.len);
        let peers = self.sorted.iter().rev().take_while(|queue| queue.len < 2 * last).count();
        let merged = self.sorted.split_off(self.sorted.len() - if peers < FAN_IN { 0 } else { peers });
        let mut queue = Queue::new(&self.dir);
        merge(&mut self.recent, merged, |item| queue.push(&item))?;
        self.sorted.push(queue);
        Ok(())
    }

    pub fn drain(mut self, visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        merge(&mut self.recent, self.sorted, visit)
    }
}

fn merge<T: Serialize + DeserializeOwned + Ord>(
    unsorted: &mut Vec<T>,
    sorted: Vec<Queue<T>>,
    mut visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    unsorted.sort_unstable();
    let mut lists: Vec<Box<dyn Iterator<Item = Result<T>>>> = vec![Box::new(unsorted.drain(..).map(Ok))];
    for queue in sorted {
        lists.push(Box::new(queue.drain()?));
    }
    let mut fronts = BinaryHeap::new();
    for (place, list) in lists.iter_mut().enumerate() {
        fronts.extend(list.next().transpose()?.map(|item| Reverse((item, place))));
    }
    while let Some(Reverse((item, place))) = fronts.pop() {
        visit(item)?;
        fronts.extend(lists[place].next().transpose()?.map(|item| Reverse((item, place))));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_items_than_one_merge_takes_come_out_in_order() {
        let (dir, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let mut items: Vec<_> = (0..(FAN_IN + 2) * SORT_ITEMS + 7).map(|_| random.u16(..)).collect();
        let (mut queue, mut drained) = (SortingQueue::new(dir.path()), Vec::new());
        items.iter().for_each(|&item| queue.push(item).unwrap());
        assert_eq!(queue.sorted.len(), 2);
        let take = |item| {
            drained.push(item);
            Ok(())
        };
        queue.drain(take).unwrap();
        items.sort_unstable();
        assert!(drained == items);
    }
}
