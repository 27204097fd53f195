//! A user's closures, as the engine sees them.

use std::sync::Arc;

use bumpalo::Bump;

use super::Datum;
use super::datum::{self, Direction};
use super::map::{ClosureMapper, Mapping};
use super::reduce::{PairStream, Reduce};
use crate::Result;
use crate::format::Reading;
use crate::plan::{Map, MapTask, Numbering, Program, ReduceOutput, Shape};
use crate::shuffle::{Combiner, Fold, Keys, Merge};
use crate::value::Record;

pub(super) struct Closures<K, V> {
    pub version: String,
    pub reading: Arc<Reading>,
    pub mapping: Arc<Mapping<K, V>>,
    pub reducer: Box<dyn Reduce>,
    pub numbering: Numbering,
}

impl<K: Datum, V: Datum> Keys for Closures<K, V> {
    fn combiner(&self) -> Combiner {
        self.mapping.combiner.clone()
    }

    fn group_len(&self, key: &[u8]) -> usize {
        let start = self.mapping.part_len();
        start + self.reducer.key_len(&key[start..])
    }
}

impl<K: Datum, V: Datum> Program for Closures<K, V> {
    fn meaning(&self) -> String {
        let (reading, mapping) = (self.reading.meaning(), self.mapping.meaning());
        format!("rust {:?}; read {reading}; {mapping}", self.version)
    }

    fn presentation(&self) -> String {
        format!("group by {}; numbered {}", self.reducer.key_name(), self.numbering != Numbering::None)
    }

    fn shape(&self) -> Shape {
        Shape { numbering: self.numbering, uses_file_name: true, ..Shape::default() }
    }

    fn mapper(self: Arc<Self>, task: &MapTask) -> Result<Box<dyn Map>> {
        let (mapping, reading) = (self.mapping.clone(), self.reading.clone());
        Ok(Box::new(ClosureMapper { mapping, reading, name: task.name.clone() }))
    }

    fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        let stream = PairStream::new(records, &self.mapping.combiner, self.mapping.part_len());
        self.reducer.reduce(stream, out, self.numbering != Numbering::None)
    }

    fn key_prefix(&self, values: &[String]) -> Result<Option<Vec<u8>>> {
        self.reducer.key_prefix(values).map(Some)
    }

    fn describe(&self, record: Record) -> String {
        let pair = [&record.key[self.mapping.part_len()..], record.value].concat();
        format!("{:?}", datum::read::<(K, V)>(&pair, &mut Bump::new()))
    }
}

type Combine<V> = dyn Fn(&mut V, V) + Send + Sync;

pub(super) struct Folding<V>(pub Box<Combine<V>>);

impl<V: Datum> Fold for Folding<V> {
    fn fold(&self, _: &[u8], total: &mut Vec<u8>, value: &[u8]) {
        let arena = &mut Bump::new();
        let mut folded = datum::read(total, arena);
        self.0(&mut folded, datum::read(value, arena));
        total.clear();
        folded.write(total, Direction::UP);
    }
}
