//! A Streaming job, as the engine runs it.

use std::sync::Arc;

use bumpalo::Bump;

use super::aggregate::{self, Aggregating};
use crate::Result;
use crate::exec::script::{
    Collect, CombineScript, Fingerprint, Join, Layout, Lines, Mapping, ReduceScript, Split, for_each_line,
    printable,
};
use crate::plan::{Feed, Map, MapOutput, MapTask, Parts, Program, ReduceOutput, Shape};
use crate::shuffle::{Combiner, Cut, Keys, Merge};
use crate::value::key::{self, Order};
use crate::value::{Draft, Record, Type};

pub(super) struct Streaming {
    /// All that the command line says, but for the commands. A script may depend on any of it.
    pub settings: String,
    pub shipped: Fingerprint,
    pub split_bytes: u64,
    pub map: Mapping,
    /// How the mapper's lines are cut.
    pub split: Split,
    /// `None` with no reducers, when the mapper's lines are the output, in their order.
    pub shuffle: Option<Shuffle>,
    /// How keys and values are written to the output.
    pub rows: Join,
}

pub(super) struct Shuffle {
    pub layout: Arc<Layout>,
    pub combine: Option<Arc<CombineScript>>,
    pub reducer: Reducer,
}

pub(super) enum Reducer {
    Identity,
    Aggregate,
    Script(ReduceScript),
}

impl Streaming {
    pub fn parts(&self) -> Parts {
        self.shuffle.as_ref().map_or(Parts::PerSource, |shuffle| shuffle.layout.parts())
    }

    fn reduce_script(&self) -> Option<&ReduceScript> {
        if let Reducer::Script(script) = &self.shuffle.as_ref()?.reducer { Some(script) } else { None }
    }
}

impl Keys for Streaming {
    fn combiner(&self) -> Combiner {
        match &self.shuffle {
            Some(Shuffle { reducer: Reducer::Aggregate, .. }) => Combiner::Fold(Arc::new(aggregate::Folder)),
            Some(Shuffle { combine: Some(script), .. }) => Combiner::Rewrite(script.clone()),
            _ => Combiner::None,
        }
    }

    fn group_len(&self, key: &[u8]) -> usize {
        self.shuffle.as_ref().map_or(key.len(), |shuffle| shuffle.layout.group_len(key))
    }
}

impl Program for Streaming {
    fn meaning(&self) -> String {
        let combine =
            self.shuffle.as_ref().and_then(|shuffle| Some(shuffle.combine.as_ref()?.script.meaning()));
        let (settings, shipped, map) = (&self.settings, self.shipped.current(), self.map.meaning());
        format!("streaming {settings} {shipped}; {map}; combine {}", combine.unwrap_or_default())
    }

    fn presentation(&self) -> String {
        self.reduce_script().map(|reduce| reduce.script.meaning()).unwrap_or_default()
    }

    fn shape(&self) -> Shape {
        let reduce = self.reduce_script();
        Shape {
            feed: if self.map.script.is_some() { Feed::Splits(self.split_bytes) } else { Feed::Spread },
            cut: if reduce.is_some() { Cut::Parts } else { Cut::Groups },
            uses_file_name: true,
            map_retries: self.map.retries(),
            reduce_retries: reduce.map_or(0, |reduce| reduce.script.retries),
            ..Shape::default()
        }
    }

    fn mapper(self: Arc<Self>, task: &MapTask) -> Result<Box<dyn Map>> {
        let split = self.split.clone();
        let next: Box<dyn Lines> = match &self.shuffle {
            None => Box::new(InOrder::new(&task.name, split, self.rows.clone())),
            Some(Shuffle { layout, reducer: Reducer::Aggregate, .. }) => {
                Box::new(Aggregating { layout: layout.clone(), split })
            }
            Some(Shuffle { layout, .. }) => Box::new(Collect { layout: layout.clone(), split }),
        };
        Ok(self.map.mapper(task, next))
    }

    fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        let Some(Shuffle { layout, reducer, .. }) = &self.shuffle else {
            return write_each(records, out, |key, arena, row| {
                row.extend_from_slice(InOrder::row(key, arena))
            });
        };
        match reducer {
            Reducer::Identity => {
                write_each(records, out, |key, arena, row| self.rows.put(row, layout.pair(key, arena)))
            }
            Reducer::Aggregate => aggregate::reduce(layout, &self.rows, records, out),
            Reducer::Script(script) => script.reduce(layout, records, out),
        }
    }

    fn describe(&self, record: Record) -> String {
        match &self.shuffle {
            Some(shuffle) => shuffle.layout.describe(record.key),
            None => printable(InOrder::row(record.key, &mut Bump::new())),
        }
    }
}

/// Writes a row for each record's key.
fn write_each(
    records: &mut Merge,
    out: &mut ReduceOutput,
    write: impl Fn(&[u8], &mut Bump, &mut Vec<u8>),
) -> Result<()> {
    let mut arena = Bump::new();
    while let Some(record) = records.current() {
        write(record.key, &mut arena, out.line());
        out.end_line()?;
        records.advance()?;
    }
    Ok(())
}

/// Stores finished rows under keys that keep their order: the file, the line that their mapper started at,
/// and a count.
struct InOrder {
    file: Vec<u8>,
    count: i64,
    split: Split,
    join: Join,
    row: Vec<u8>,
}

impl InOrder {
    fn new(name: &[u8], split: Split, join: Join) -> Self {
        let mut file = Vec::new();
        key::put_text(&mut file, name, Order::Ascending);
        Self { file, count: 0, split, join, row: Vec::new() }
    }

    fn row<'a>(mut stored: &'a [u8], arena: &'a mut Bump) -> &'a [u8] {
        for kind in [Type::Text, Type::Int, Type::Int] {
            stored = &stored[key::len(stored, kind, Order::Ascending)..];
        }
        arena.reset();
        key::take_text(&mut stored, Order::Ascending, arena)
    }
}

impl Lines for InOrder {
    fn take(&mut self, lines: &[u8], origin: u64, out: &mut MapOutput) -> Result<()> {
        for_each_line(lines, |line| {
            self.row.clear();
            self.join.put(&mut self.row, self.split.of(line));
            self.count += 1;
            let draft = Draft::begin(&mut out.bytes);
            out.bytes.extend_from_slice(&self.file);
            key::put_int(&mut out.bytes, origin.cast_signed(), Order::Ascending);
            key::put_int(&mut out.bytes, self.count, Order::Ascending);
            key::put_text(&mut out.bytes, &self.row, Order::Ascending);
            draft.end(&mut out.bytes, 0);
            out.output_records += 1;
            out.wrote(1)
        })
    }
}
