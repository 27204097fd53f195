//! A job's logic, as the engine sees it. Configs, scripts, Hadoop's command line and Rust code all come
//! down to a [`Program`].

use std::sync::Arc;

use super::{Map, MapTask, ReduceOutput};
use crate::Result;
use crate::shuffle::{Cut, Keys, Merge};
use crate::value::{Column, Record};

pub(crate) trait Program: Keys {
    /// Everything that decides which records are stored. When it changes, the job is rebuilt.
    fn meaning(&self) -> String;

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

    /// Starts mapping one source. Called for every file, so it should be cheap.
    fn mapper(self: Arc<Self>, task: &MapTask) -> Result<Box<dyn Map>>;

    /// Turns the records of one key range into rows. Equal keys may arrive uncombined.
    fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()>;

    /// A record in words, for `explain`.
    fn describe(&self, record: Record) -> String;
}

/// What the engine must know of a program to spread its work.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shape {
    pub feed: Feed,
    pub cut: Cut,
    pub numbering: Numbering,
    /// Whether records depend on their file's name, so that a renamed file must be mapped again.
    pub uses_file_name: bool,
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
