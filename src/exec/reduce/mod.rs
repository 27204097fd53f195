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
mod straight;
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
use crate::plan::ReduceOutput;
use crate::shuffle::Merge;
use crate::value::{Previous, SLACK, Short};
use straight::Straight;
use writer::Writer;

/// Writes a row for every record, up to the limit of each group.
pub(crate) fn all(rows: &Rows, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
    let (mut writer, mut group) = (Writer::new(rows), Previous::default());
    if let Some(straight) = Straight::new(rows).filter(|_| !out.counting) {
        return records.for_each_key(
            #[inline(always)]
            |key, _| write_straight(&straight, key, &mut writer, out),
        );
    }
    records.for_each_key(|key, _| {
        if rows.limit.is_some() && !group.starts(key) {
            group.set(key, rows.grouping.len(key));
            writer.begin_group();
        }
        writer.write_one(key, out)
    })
}

/// Writes a row for each different key.
pub(crate) fn distinct(rows: &Rows, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
    let (mut writer, mut previous) = (Writer::new(rows), Previous::default());
    let straight = Straight::new(rows).filter(|_| !out.counting);
    records.for_each_key(
        #[inline(always)]
        |key, len| {
            if previous.starts(key) {
                return Ok(());
            }
            previous.set(key, len);
            if let Some(straight) = &straight {
                return write_straight(straight, key, &mut writer, out);
            }
            writer.begin_group();
            writer.write_one(key, out)
        },
    )
}

#[inline(always)]
fn write_straight(
    straight: &Straight,
    key: &[u8],
    writer: &mut Writer,
    out: &mut ReduceOutput,
) -> Result<()> {
    let number = out.tally.rows + 1;
    match Short::append(
        &mut out.bytes,
        #[inline(always)]
        |line| straight.print(key, number, line),
    ) {
        true => out.end_row(),
        false => writer.write_one(key, out),
    }
}

/// Lets a tuple be read and copied many bytes at a time, up to its end.
#[inline(always)]
fn pad(tuple: &mut Vec<u8>) {
    tuple.extend_from_slice(&[0; SLACK]);
}
