//! Turns the sorted records of a config job into rows.
//!
//! ```text
//! Merge → every record, distinct keys, Aggregates or a join → one or two tuples → Writer → Encoder
//! ```
//!
//! A tuple is a list of columns in the encoding of keys. They stay encoded until they are printed.

mod aggregate;
mod digits;
mod function;
mod join;
mod one_pass;
mod rows;
mod sum;
mod tuple;
mod writer;

pub(crate) use aggregate::Aggregates;
pub(crate) use function::{Function, ONE};
pub(crate) use join::{Join, JoinKind};
pub(crate) use rows::{Emit, Number, Rows, Source};
pub(crate) use tuple::{Grouping, Side, Stored, describe};

use crate::Result;
use crate::plan::ReduceOutput;
use crate::shuffle::Merge;
use crate::value::{Previous, SLACK, Short};
use one_pass::OnePass;
use writer::Writer;

/// Writes a row for every record, up to the limit of each group.
pub(crate) fn all(rows: &Rows, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
    let (mut writer, mut group) = (Writer::new(rows, out.encoder), Previous::default());
    if let Some(one_pass) = OnePass::new(rows, out) {
        return records.for_each_key(
            #[inline(always)]
            |key, _| write_in_one_pass(&one_pass, key, &mut writer, out),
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
    let (mut writer, mut previous) = (Writer::new(rows, out.encoder), Previous::default());
    let one_pass = OnePass::new(rows, out);
    records.for_each_key(
        #[inline(always)]
        |key, len| {
            if previous.starts(key) {
                return Ok(());
            }
            previous.set(key, len);
            if let Some(one_pass) = &one_pass {
                return write_in_one_pass(one_pass, key, &mut writer, out);
            }
            writer.begin_group();
            writer.write_one(key, out)
        },
    )
}

#[inline(always)]
fn write_in_one_pass(
    one_pass: &OnePass,
    key: &[u8],
    writer: &mut Writer,
    out: &mut ReduceOutput,
) -> Result<()> {
    let number = out.tally.rows + 1;
    match Short::append(
        &mut out.bytes,
        #[inline(always)]
        |line| one_pass.print(key, number, line),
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
