//! A job's logic, as the engine sees it. Configs, scripts, Hadoop's command line and Rust code all come
//! down to a [`Program`].

use std::any::Any;
use std::sync::Arc;

use super::{Map, MapTask, ReduceOutput, SortedColumn, Stage};
use crate::Result;
use crate::shuffle::{Cut, Delta, KeyRange, Keys, Merge, Origins};
use crate::value::{Column, Record, Timestamp};

pub(crate) trait Program: Keys + Any {
    /// Everything that decides which records are stored. When it changes, the job is rebuilt.
    fn meaning(&self) -> String;

    /// What is in the files that its mappers and combiners import, which rebuilds the job too.
    fn imports(&self) -> String {
        String::new()
    }

    /// Everything else that decides the rows. When it changes, the job is published again.
    fn presentation(&self) -> String;

    fn shape(&self) -> Shape;

    /// The output's columns, whose names may repeat.
    fn columns(&self) -> Vec<Column> {
        vec![Column::line()]
    }

    /// Counters to list even while they are zero.
    fn counter_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// What its config allows but can hardly mean, each with a cure.
    fn warnings(&self) -> &[String] {
        &[]
    }

    /// The last gives the output.
    fn stages(&self) -> &[Stage] {
        std::slice::from_ref(&super::stage::SOLE)
    }

    /// A query's stages, and what they were planned from. The state keeps it, so that neither growing data nor
    /// another planner forces a rebuild.
    fn stored_plan(&self) -> String {
        String::new()
    }

    /// The same job, in the stages of an earlier plan if those fit it.
    fn with_plan(&self, _plan: &str) -> Option<Arc<dyn Program>> {
        None
    }

    /// Whether it is planned as an earlier release did, which only kept rows are worth.
    fn is_outdated(&self) -> bool {
        false
    }

    /// What decides the words of the messages that its records may hold. A record is taken back only by one with the
    /// same bytes, so those that carry weights are made again when this changes.
    fn wording(&self) -> &str {
        ""
    }

    /// Whether it gives a table's rows for as long as they meet its `retain`.
    fn retains(&self) -> bool {
        false
    }

    /// If so, the keys of records that give no row at `time`, nor ever after.
    fn expired(&self, _time: Timestamp) -> Option<KeyRange> {
        None
    }

    /// Starts mapping one source. Called for every file, so it should be cheap.
    fn mapper(self: Arc<Self>, task: &MapTask) -> Result<Box<dyn Map>>;

    /// Starts mapping the rows of a stage into records of every stage that takes them.
    fn stage_mapper(self: Arc<Self>, stage: usize) -> Box<dyn Map> {
        unreachable!("there is no stage {stage}")
    }

    /// Those of the sides without which a key of a stage has no rows, and cannot fail the job.
    fn driving_sides(&self, _stage: usize) -> Vec<Origins> {
        Vec::new()
    }

    /// Turns the records of one key range into rows. Equal keys may arrive uncombined.
    fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()>;

    /// Gives the rows by which the range's new state differs from its old, with weights. Some may cancel others.
    /// Not for programs that number their rows, or are cut only between parts.
    fn difference(&self, delta: &Delta, keys: &KeyRange, out: &mut ReduceOutput) -> Result<()> {
        reduce_touched(self, delta, keys, out)
    }

    /// What the output's keys go on with, after the numbers of their stage and part, where the leading sort keys
    /// have these values. They must be whole groups, unless any key can be cut at. Without an answer, a look-up
    /// goes through all rows, and compares their [`Self::key_columns`].
    fn key_prefix(&self, _values: &[String]) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// The values that the output's keys go on with, as far as records can be sought by them.
    fn sorted_by(&self) -> Vec<SortedColumn> {
        Vec::new()
    }

    /// The columns by which the output is sorted.
    fn key_columns(&self) -> Vec<usize> {
        (0..self.columns().len()).collect()
    }

    /// A record in words, for `explain`.
    fn describe(&self, record: Record) -> String;
}

/// Takes back the rows that each touched group of the last stage had, and gives those that it has.
pub(crate) fn reduce_touched<P: Program + ?Sized>(
    program: &P,
    delta: &Delta,
    keys: &KeyRange,
    out: &mut ReduceOutput,
) -> Result<()> {
    let cut = program.shape().cut;
    let group_len = |key: &[u8]| if cut == Cut::Keys { key.len() } else { program.group_len(key) };
    delta.for_touched(keys, out.read_bytes, group_len, |groups| {
        for (views, sign) in [(&delta.old, -1), (&delta.new, 1)] {
            let mut records = Merge::of_groups(views, &groups, out.read_bytes)?;
            (out.sign, out.no_input) = (sign, records.current().is_none());
            program.reduce(&mut records, out)?;
        }
        Ok(())
    })
}

/// What the engine must know of a program to spread its work.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shape {
    pub feed: Feed,
    pub cut: Cut,
    pub numbering: Numbering,
    /// Whether records depend on their file's name, so that a renamed file must be mapped again.
    pub uses_file_name: bool,
    /// Whether they depend on `_row`, so that rows must be counted as files are cut.
    pub uses_row_number: bool,
    /// Whether it runs other programs, which may take any time over the least input.
    pub has_scripts: bool,
    /// Whether one of them maps or combines. It then reads alone, so as to hold up no other job.
    pub maps_by_script: bool,
    /// How often a source whose mapper failed is tried again before the job fails.
    pub map_retries: u32,
    /// The same for a key range whose reducer failed.
    pub reduce_retries: u32,
}

/// How a source's chunks reach mappers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Feed {
    /// Any mapper may get any chunk.
    #[default]
    Spread,
    /// One mapper gets each stretch of about this many bytes, in order, and an empty file gets a mapper too.
    Splits(u64),
}

/// What a reducer needs to know about the rows before its range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Numbering {
    #[default]
    None,
    /// How many there are, where every record gives exactly one row.
    Records,
    /// The whole [`super::Tally`], which takes a counting pass.
    Counted,
}
