//! Makes the lines of a config job with its `explode`, `where`, `counters` and `emit`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::codec::Collect;
use super::process::PIPE_BYTES;
use crate::Result;
use crate::exec::relational::weights;
use crate::format::{Chunk, Encoder};
use crate::plan::{Map, MapOutput, Program, ReduceOutput};
use crate::shuffle::Merge;
use crate::value::record;

/// Runs a program that treats every record alone, from start to end, on each chunk, and collects its rows.
pub(super) struct ScriptEmitter {
    map: Box<dyn Map>,
    keys: Arc<dyn Program>,
    next: Collect,
    buffer: Vec<u8>,
}

impl ScriptEmitter {
    pub fn new(map: Box<dyn Map>, keys: Arc<dyn Program>, next: Collect) -> Self {
        Self { map, keys, next, buffer: Vec::new() }
    }

    fn run(
        &mut self,
        out: &mut MapOutput,
        work: impl FnOnce(&mut dyn Map, &mut MapOutput) -> Result<()>,
    ) -> Result<()> {
        let encoder = Encoder::text();
        let mut emit = |records: &mut Vec<u8>, _| {
            for (weight, records) in by_weight(records) {
                let mut merge = Merge::in_memory(&records, self.keys.clone())?;
                let mut collect =
                    |lines: &mut Vec<u8>| self.next.put(lines, weight, out).map(|()| lines.clear());
                // Only joins spill, so it needs no scratch directory.
                let mut rows = ReduceOutput::new(&encoder, PIPE_BYTES, &mut collect);
                self.keys.reduce(&mut merge, &mut rows)?;
                rows.flush()?;
            }
            records.clear();
            Ok(())
        };
        let mut mapped = MapOutput::new(std::mem::take(&mut self.buffer), PIPE_BYTES, &mut emit);
        work(&mut *self.map, &mut mapped)?;
        mapped.flush()?;
        let MapOutput { bytes, input_records, counters, rejected, rejects, .. } = mapped;
        self.buffer = bytes;
        out.input_records = out.input_records.wrapping_add(input_records);
        out.counters.add_all(&counters);
        out.rejected += rejected - rejects.len() as u64;
        rejects.into_iter().for_each(|reject| out.reject(reject.line, reject.cause, &reject.text));
        Ok(())
    }
}

/// Text has no room for weights, so the records of each are printed apart. Unsigned records have none.
fn by_weight(records: &[u8]) -> BTreeMap<Option<i64>, Vec<u8>> {
    if record::iter(records).next().is_some_and(|first| first.value.is_empty()) {
        return BTreeMap::from([(None, records.to_vec())]);
    }
    let mut batches = BTreeMap::<_, Vec<u8>>::new();
    for record in record::iter(records) {
        record::put(batches.entry(Some(weights::read(record.value))).or_default(), record.key, &weights::ONE);
    }
    batches
}

impl Map for ScriptEmitter {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        self.run(out, |map, mapped| map.map(chunk, mapped))
    }

    fn finish(&mut self, out: &mut MapOutput) -> Result<()> {
        self.run(out, |map, mapped| map.finish(mapped))
    }
}
