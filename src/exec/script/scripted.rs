//! A config job that its computing keys group and sort, with a script before them, after them, or both.

use std::sync::Arc;

use super::map::{LineMap, LineStage};
use super::reduce::ReduceScript;
use crate::Result;
use crate::format::Chunk;
use crate::plan::{Map, MapOutput, MapTask, Program, ReduceOutput, Shape, SortedColumn};
use crate::shuffle::{Combiner, Cut, Keys, Merge};
use crate::value::{Column, Record};

pub(crate) struct Scripted {
    pub map: Option<LineMap>,
    pub keys: Arc<dyn Program>,
    pub reduce: Option<ReduceScript>,
}

impl Keys for Scripted {
    fn combiner(&self) -> Combiner {
        self.keys.combiner()
    }

    fn group_len(&self, key: &[u8]) -> usize {
        self.keys.group_len(key)
    }
}

impl Program for Scripted {
    fn meaning(&self) -> String {
        self.map.iter().map(|map| map.meaning() + "; then ").chain([self.keys.meaning()]).collect()
    }

    fn imports(&self) -> String {
        self.map.iter().map(LineMap::imports).collect()
    }

    fn presentation(&self) -> String {
        let script =
            self.reduce.iter().map(|it| format!("; reduce {}{}", it.script.meaning(), it.script.imports()));
        [self.keys.presentation()].into_iter().chain(script).collect()
    }

    fn shape(&self) -> Shape {
        let mut shape = Shape { has_scripts: true, ..self.keys.shape() };
        if let Some(map) = &self.map {
            shape = Shape { maps_by_script: true, uses_file_name: true, map_retries: map.retries(), ..shape };
        }
        if let Some(reduce) = &self.reduce {
            shape = Shape { cut: Cut::Parts, reduce_retries: reduce.script.retries, ..shape };
        }
        shape
    }

    fn columns(&self) -> Vec<Column> {
        if self.reduce.is_some() { vec![Column::line()] } else { self.keys.columns() }
    }

    fn counter_names(&self) -> Vec<String> {
        self.keys.counter_names()
    }

    fn warnings(&self) -> &[String] {
        self.keys.warnings()
    }

    fn mapper(self: Arc<Self>, task: &MapTask) -> Result<Box<dyn Map>> {
        Ok(after_script(self.map.as_ref(), task, self.keys.clone().mapper(task)?))
    }

    fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        match &self.reduce {
            Some(script) => script.reduce_rows(&*self.keys, records, out),
            None => self.keys.reduce(records, out),
        }
    }

    fn key_prefix(&self, values: &[String]) -> Result<Option<Vec<u8>>> {
        if self.reduce.is_some() { Ok(None) } else { self.keys.key_prefix(values) }
    }

    fn sorted_by(&self) -> Vec<SortedColumn> {
        if self.reduce.is_some() { Vec::new() } else { self.keys.sorted_by() }
    }

    fn describe(&self, record: Record) -> String {
        self.keys.describe(record)
    }
}

/// Has `map` read the map script's output, if there is one, in place of the source.
pub(super) fn after_script(script: Option<&LineMap>, task: &MapTask, map: Box<dyn Map>) -> Box<dyn Map> {
    match script {
        Some(script) => script.mapper(task, Box::new(Reread { map, buffer: Vec::new() })),
        None => map,
    }
}

struct Reread {
    map: Box<dyn Map>,
    buffer: Vec<u8>,
}

impl LineStage for Reread {
    fn take(&mut self, lines: &[u8], origin: u64, out: &mut MapOutput) -> Result<()> {
        lines.clone_into(&mut self.buffer);
        let chunk = Chunk::of_lines(std::mem::take(&mut self.buffer), origin);
        let (input_records, rejects) = (out.input_records, out.rejects.len());
        self.map.map(&chunk, out)?;
        self.buffer = chunk.into_buffer();
        // These were not rows of the source, and have no line in it.
        out.input_records = input_records;
        for reject in &mut out.rejects[rejects..] {
            reject.line = origin;
            reject.cause.insert_str(0, "in the mapper's output for this line or a later one: ");
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut MapOutput) -> Result<()> {
        self.map.finish(out)
    }
}
