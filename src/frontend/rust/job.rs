//! The builder with which users describe a job.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use super::map::Mapping;
use super::program::Folding;
use super::reduce::{GroupedReducer, Reduce};
use super::{BoxError, Datum, Emitter, Rows, Values};
use crate::plan::Settings;
use crate::shuffle::Combiner;

/// A job whose mapper emits keys of type `K` with values of type `V`.
///
/// Give it an [`input`](Self::input) and an [`output`](Self::output), then call
/// [`run_once`](Self::run_once) or [`serve`](Self::serve). The closures are called from many threads, and
/// may be called again for the same data, so their results must depend on their arguments alone.
#[must_use = "a job does nothing until it is run"]
pub struct Job<K, V> {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) mapping: Mapping<K, V>,
    pub(super) reducer: Option<Box<dyn Reduce>>,
    pub(super) numbered: bool,
    pub(super) inputs: Vec<PathBuf>,
    pub(super) skips_header: bool,
    pub(super) output: Option<PathBuf>,
    pub(super) output_header: Option<String>,
    pub(super) changes: usize,
    pub(super) settings: Settings,
}

/// What the job computes.
impl<K: Datum, V: Datum> Job<K, V> {
    /// A job that calls `map` with each line of its input that is not blank, without the line's ending.
    ///
    /// An error from `map` rejects that line, with whatever it emitted and counted; a panic fails the job.
    ///
    /// What was computed is kept from run to run. **Change `version` whenever a closure's behaviour
    /// changes**, so that it is computed again.
    pub fn new(
        name: &str,
        version: &str,
        map: impl Fn(&str, &mut Emitter<K, V>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            mapping: Mapping { map: Box::new(map), combiner: Combiner::None, partition: None, reducers: 1 },
            reducer: None,
            numbered: false,
            inputs: Vec::new(),
            skips_header: false,
            output: None,
            output_header: None,
            changes: 0,
            settings: Settings::new([".mrstream", name].iter().collect()),
        }
    }

    /// Folds all values of a key into one, starting before they are stored; the reducer gets that one.
    ///
    /// `combine` adds a value to a total. Values and totals meet in no fixed order, so it must be
    /// associative and commutative. This replaces [`distinct`](Self::distinct).
    pub fn combine(mut self, combine: impl Fn(&mut V, V) + Send + Sync + 'static) -> Self {
        self.mapping.combiner = Combiner::Fold(Arc::new(Folding(Box::new(combine))));
        self
    }

    /// Keeps one of each pair of key and value. This replaces [`combine`](Self::combine).
    pub fn distinct(mut self) -> Self {
        self.mapping.combiner = Combiner::Distinct;
        self
    }

    /// Sets the number of part files, from 1 (the default) to 10,000. It does not limit parallelism.
    pub fn reducers(mut self, reducers: usize) -> Self {
        self.mapping.reducers = reducers;
        self
    }

    /// Sends each key to the part that `partition` gives, modulo [`reducers`](Self::reducers).
    ///
    /// Without this the parts hold ranges of keys, in order and of similar size.
    pub fn partition(mut self, partition: impl Fn(&K) -> usize + Send + Sync + 'static) -> Self {
        self.mapping.partition = Some(Box::new(partition));
        self
    }

    /// Calls `reduce` with each key and its values, in ascending order. An error or a panic fails the job.
    ///
    /// Without a reducer, each pair of key and value is a row.
    pub fn reduce(
        mut self,
        reduce: impl Fn(&K, Values<V>, &mut Rows) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.reducer = Some(GroupedReducer::boxed(reduce));
        self
    }

    /// Starts each row with its number, counted from 1 through all parts.
    pub fn number_rows(mut self) -> Self {
        self.numbered = true;
        self
    }
}

impl<Prefix: Datum, Rest: Datum, V: Datum> Job<(Prefix, Rest), V> {
    /// Like [`reduce`](Self::reduce), but called once for all keys that have the same first half. Each value
    /// comes with the second half of its key.
    ///
    /// Combiners and partitioners still see whole keys. A prefix sent to two parts is reduced in each.
    pub fn reduce_by_prefix(
        mut self,
        reduce: impl Fn(&Prefix, Values<(Rest, V)>, &mut Rows) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.reducer = Some(GroupedReducer::boxed(reduce));
        self
    }
}

/// Where the job reads and writes, and what it may use. Paths are relative to the current directory.
impl<K, V> Job<K, V> {
    /// Adds a directory, file or glob to the input. Files are UTF-8 text, and may be compressed.
    pub fn input(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.push(path.into());
        self
    }

    /// Skips the first row of each file.
    pub fn skip_header(mut self) -> Self {
        self.skips_header = true;
        self
    }

    /// Sets the directory that the job publishes. It must not hold files that others wrote.
    pub fn output(mut self, dir: impl Into<PathBuf>) -> Self {
        self.output = Some(dir.into());
        self
    }

    /// Writes this line atop the first part.
    pub fn output_header(mut self, line: &str) -> Self {
        self.output_header = Some(line.into());
        self
    }

    /// Keeps the lines that each of the last so many generations removed and added, for the `changes` route of
    /// [`serve`](Self::serve). The default is 0.
    pub fn changes(mut self, generations: usize) -> Self {
        self.changes = generations;
        self
    }

    /// Sets the directory that keeps what was computed. The default is `.mrstream/NAME`.
    pub fn state(mut self, dir: impl Into<PathBuf>) -> Self {
        self.settings.state = dir.into();
        self
    }

    /// Sets the memory budget in bytes: at least 32 MiB, and 512 MiB by default. What the closures hold
    /// comes on top.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.settings.memory = bytes;
        self
    }

    /// Sets the number of threads that compute. The default is one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = threads;
        self
    }

    /// Sets where [`serve`](Self::serve) answers HTTP. The default is `127.0.0.1:9464`.
    pub fn listen(mut self, address: impl Into<SocketAddr>) -> Self {
        self.settings.listen = address.into();
        self
    }
}
