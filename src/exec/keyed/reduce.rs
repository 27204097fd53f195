//! Makes rows of sorted records: of each, of each different key, or of each group's aggregates.

use super::cell::pad;
use super::describe;
use super::one_pass::OnePass;
use super::weighted::Entries;
use super::writer::Writer;
use crate::Result;
use crate::cpu::tuned;
use crate::exec::aggregate::{Aggregates, Group};
use crate::plan::ReduceOutput;
use crate::plan::keyed::{Projection, Side};
use crate::shuffle::Merge;
use crate::value::{Previous, Short};

/// Writes a row for every unsigned record, where there is no limit.
pub(super) fn all(projection: &Projection, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
    tuned!({
        let mut writer = Writer::new(projection, out.encoder);
        match OnePass::new(projection, out) {
            Some(one_pass) => records.for_each_key(
                #[inline(always)]
                |key, _| write_in_one_pass(&one_pass, key, &mut writer, out),
            ),
            None => records.for_each_key(|key, _| writer.write_one(key, 1, out)),
        }
    })
}

/// Writes a row for each different key of unsigned records.
pub(super) fn distinct(projection: &Projection, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
    tuned!({
        let (mut writer, mut previous) = (Writer::new(projection, out.encoder), Previous::default());
        let one_pass = OnePass::new(projection, out);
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
                writer.write_one(key, 1, out)
            },
        )
    })
}

/// Writes each entry as often as it weighs, but no more than `most` times, and up to the limit of its group.
pub(super) fn weighted(
    projection: &Projection,
    entries: &mut impl Entries,
    most: i64,
    out: &mut ReduceOutput,
) -> Result<()> {
    let (mut writer, one_pass) = (Writer::new(projection, out.encoder), OnePass::new(projection, out));
    let (mut group, mut group_len) = (Previous::default(), 0);
    while let Some(entry) = entries.entry() {
        if projection.limit.is_some() && !group.starts(entry.padded) {
            group_len = projection.grouping.len(entry.padded);
            group.set(entry.padded, group_len);
            writer.begin_group();
        }
        match (&one_pass, entry.weight.min(most)) {
            (Some(one_pass), 1) => write_in_one_pass(one_pass, entry.padded, &mut writer, out)?,
            (_, weight) => writer.write_one(entry.padded, weight, out)?,
        }
        if writer.is_full() { entries.pass_group(&group, group_len)? } else { entries.pass()? }
    }
    Ok(())
}

/// Writes a row for each group that has any, and for the one group of an empty key in any case.
pub(super) fn aggregate(
    aggregates: &Aggregates,
    projection: &Projection,
    records: &mut Merge,
    out: &mut ReduceOutput,
) -> Result<()> {
    let (mut writer, mut group) = (Writer::new(projection, out.encoder), Group::new(aggregates));
    let (grouping, mut results) = (&projection.grouping, Vec::new());
    if out.no_input && grouping.key.is_empty() {
        group.read_none();
        return write_group(&mut group, projection, &mut results, &mut writer, out);
    }
    let is_tagged = !aggregates.lists().is_empty();
    while let Some(first) = records.current() {
        let key_len = if is_tagged { grouping.len(first.key) } else { first.key.len() };
        if group.read(records, key_len)? || grouping.key.is_empty() {
            write_group(&mut group, projection, &mut results, &mut writer, out)?;
        }
    }
    Ok(())
}

#[inline(always)]
fn write_group(
    group: &mut Group,
    Projection { grouping, .. }: &Projection,
    results: &mut Vec<u8>,
    writer: &mut Writer,
    out: &mut ReduceOutput,
) -> Result<()> {
    // Both of a row's tuples are read from after the part's number.
    results.clear();
    results.resize(grouping.start, 0);
    group
        .put_results(results)
        .map_err(|it| describe::failure(grouping, group.key(), it.spelling, &it.cause))?;
    pad(results);
    writer.begin_group();
    writer.locate(Side::This, group.padded_key());
    writer.locate(Side::Other, results);
    writer.write([group.padded_key(), results], Side::This, 1, out)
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
        false => writer.write_one(key, 1, out),
    }
}
