//! Turns the sorted records of a config job into rows of text.
//!
//! ```text
//! Merge → every record, distinct keys, Aggregates or a join → one or two tuples → Writer → Format
//! ```
//!
//! A tuple is a list of columns in the encoding of keys. They stay encoded until they are printed.

mod aggregate;
mod digits;
mod format;
mod function;
mod join;
mod sum;
mod tuple;
mod writer;

pub(crate) use aggregate::Aggregates;
pub(crate) use format::Format;
pub(crate) use function::{Function, ONE};
pub(crate) use join::{Join, JoinKind};
pub(crate) use tuple::{Grouping, Side, Stored, describe};
pub(crate) use writer::{Emit, Number, Rows, Source};

use crate::Result;
use crate::job::ReduceOutput;
use crate::record::{Previous, SLACK};
use crate::shuffle::Merge;
use writer::Writer;

/// Writes a row for every record, up to the limit of each group.
pub(crate) fn all(rows: &Rows, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
    let (mut writer, mut group) = (Writer::new(rows), Previous::default());
    while let Some(record) = records.current() {
        if rows.limit.is_some() && !group.starts(records.padded_key()) {
            group.set(records.padded_key(), rows.grouping.len(record.key));
            writer.begin_group();
        }
        writer.write_one(records.padded_key(), out)?;
        records.advance()?;
    }
    Ok(())
}

/// Writes a row for each different key.
pub(crate) fn distinct(rows: &Rows, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
    let (mut writer, mut key) = (Writer::new(rows), Previous::default());
    while let Some(record) = records.current() {
        if !key.starts(records.padded_key()) {
            key.set(records.padded_key(), record.key.len());
            writer.begin_group();
            writer.write_one(records.padded_key(), out)?;
        }
        records.advance()?;
    }
    Ok(())
}

/// Lets a tuple be read and copied many bytes at a time, up to its end.
#[inline(always)]
fn pad(tuple: &mut Vec<u8>) {
    tuple.extend_from_slice(&[0; SLACK]);
}
