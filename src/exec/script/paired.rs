//! A config job whose lines are cut at the first tab, sorted as text and given to a reduce script.

use std::sync::Arc;

use super::declared::after_script;
use super::process::PIPE_BYTES;
use super::{Collect, CombineScript, Layout, Lines, Mapping, ReduceScript, Split};
use crate::Result;
use crate::format::{Chunk, Encoder};
use crate::plan::{Map, MapOutput, MapTask, Parts, Program, ReduceOutput, Shape};
use crate::shuffle::{Combiner, Cut, Keys, Merge};
use crate::value::Record;

pub(crate) struct Paired {
    pub map: Mapping,
    /// `explode`, `where`, `counters` and `emit`, whose rows are the lines.
    pub keys: Option<Arc<dyn Program>>,
    pub layout: Arc<Layout>,
    pub combine: Option<Arc<CombineScript>>,
    pub reduce: ReduceScript,
}

impl Keys for Paired {
    fn combiner(&self) -> Combiner {
        self.combine.clone().map_or(Combiner::None, |combine| Combiner::Rewrite(combine))
    }

    fn group_len(&self, key: &[u8]) -> usize {
        self.layout.group_len(key)
    }
}

impl Program for Paired {
    fn meaning(&self) -> String {
        let mut meaning = format!("pairs; {}", self.map.meaning());
        if let Some(keys) = &self.keys {
            meaning += &format!("; then {}; {}", keys.meaning(), keys.presentation());
        }
        if let Parts::Numbered(parts) = self.layout.parts() {
            meaning += &format!("; hash {parts}");
        }
        if let Some(combine) = &self.combine {
            meaning += &format!("; combine {}", combine.script.meaning());
        }
        meaning
    }

    fn presentation(&self) -> String {
        format!("reduce {}", self.reduce.script.meaning())
    }

    fn shape(&self) -> Shape {
        let keys_use_name = self.keys.as_ref().is_some_and(|keys| keys.shape().uses_file_name);
        Shape {
            cut: Cut::Parts,
            uses_file_name: keys_use_name || self.map.script.is_some(),
            map_retries: self.map.retries(),
            reduce_retries: self.reduce.script.retries,
            ..Shape::default()
        }
    }

    fn counter_names(&self) -> Vec<String> {
        self.keys.iter().flat_map(|keys| keys.counter_names()).collect()
    }

    fn mapper(self: Arc<Self>, task: &MapTask) -> Result<Box<dyn Map>> {
        let next = Collect { layout: self.layout.clone(), split: Split::at_tab() };
        let Some(keys) = self.keys.clone() else { return Ok(self.map.mapper(task, Box::new(next))) };
        let emitter = Emitter { map: keys.clone().mapper(task)?, keys, next, buffer: Vec::new() };
        Ok(after_script(self.map.script.is_some().then_some(&self.map), task, Box::new(emitter)))
    }

    fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        self.reduce.reduce(&self.layout, records, out)
    }

    fn describe(&self, record: Record) -> String {
        self.layout.describe(record.key)
    }
}

/// Runs a program that treats every record alone, from start to end, on each chunk, and collects its rows.
struct Emitter {
    keys: Arc<dyn Program>,
    map: Box<dyn Map>,
    next: Collect,
    buffer: Vec<u8>,
}

impl Emitter {
    fn run(
        &mut self,
        out: &mut MapOutput,
        work: impl FnOnce(&mut dyn Map, &mut MapOutput) -> Result<()>,
    ) -> Result<()> {
        let encoder = Encoder::text();
        let mut emit = |records: &mut Vec<u8>, _| {
            let mut merge = Merge::in_memory(records, self.keys.clone())?;
            records.clear();
            let mut collect = |lines: &mut Vec<u8>| self.next.take(lines, 0, out).map(|()| lines.clear());
            // Only joins and aggregates spill, so it needs no scratch directory.
            let mut rows = ReduceOutput::new(&encoder, PIPE_BYTES, &mut collect);
            self.keys.reduce(&mut merge, &mut rows)?;
            rows.flush()
        };
        let mut mapped = MapOutput::new(std::mem::take(&mut self.buffer), PIPE_BYTES, &mut emit);
        work(&mut *self.map, &mut mapped)?;
        mapped.flush()?;
        let MapOutput { bytes, input_records, counters, rejected, rejects, .. } = mapped;
        self.buffer = bytes;
        out.input_records += input_records;
        out.counters.add_all(&counters);
        out.rejected += rejected - rejects.len() as u64;
        rejects.into_iter().for_each(|reject| out.reject(reject.line, reject.cause, &reject.text));
        Ok(())
    }
}

impl Map for Emitter {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        self.run(out, |map, mapped| map.map(chunk, mapped))
    }

    fn finish(&mut self, out: &mut MapOutput) -> Result<()> {
        self.run(out, |map, mapped| map.finish(mapped))
    }
}
