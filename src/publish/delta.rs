//! The log that makes Parquet parts a Delta Lake table, with a version for each generation.
//!
//! It is switched together with the parts. A checkpoint every few versions lets the older entries go.

use std::collections::HashSet;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rust_decimal::{Decimal, RoundingStrategy};
use serde_json::{Value, json};

use super::folders;
use super::marker::{Entry, Marker, Table};
use super::staging::Staging;
use crate::format::encode::parquet;
use crate::plan::Job;
use crate::value::{Column, Type};
use crate::{Error, Result};

pub(super) const LOG: &str = "_delta_log";
pub(super) const VERSION_DIGITS: usize = 20;
const CHECKPOINT_VERSIONS: u64 = 10;
/// The parts of earlier versions stay while they are no larger than this, or than the table.
const REMOVED_BYTES: u64 = 32 << 20;
/// A path in the log is a URL. Names are percent-encoded already, so only their `%` is not safe in one.
const IN_URL: &AsciiSet = &CONTROLS.add(b'%');

const CHECKPOINT: &str = "message checkpoint {
    optional group protocol { optional int32 minReaderVersion; optional int32 minWriterVersion; }
    optional group metaData {
        optional binary id (STRING);
        optional group format { optional binary provider (STRING); optional group options TEXTS }
        optional binary schemaString (STRING);
        optional group partitionColumns (LIST) { repeated group list { optional binary element (STRING); } }
        optional group configuration TEXTS
    }
    optional group add {
        optional binary path (STRING);
        optional group partitionValues TEXTS
        optional int64 size;
        optional int64 modificationTime;
        optional boolean dataChange;
        optional binary stats (STRING);
    }
}";
const TEXTS: &str =
    "(MAP) { repeated group key_value { required binary key (STRING); optional binary value (STRING); } }";

/// Adds the version that leads from `old` to `new`, or starts a table if `old` has no sound log.
pub(super) fn commit(staging: &Staging, job: &Job, old: Option<&Marker>, new: &Marker) -> Result<Table> {
    let is_sound = |table: &&Table| table.log.iter().all(|(entry, _)| entry.is_intact(&staging.current));
    let earlier = old.and_then(|old| Some((old, old.table.as_ref().filter(is_sound)?)));
    let mut table = match earlier {
        Some((old, table)) => carry_over(staging, old, table, new)?,
        None => Table { id: uuid()?, version: 0, log: Vec::new(), removed: Vec::new() },
    };
    let columns = Column::with_unique_names(job.program.columns());
    let description = [
        json!({ "protocol": { "minReaderVersion": 1, "minWriterVersion": 2 } }),
        metadata(job, &columns, &table.id),
    ];
    let files = || new.parts.iter().flat_map(|part| part.files_with_rows());

    let mut actions = vec![json!({ "commitInfo": {
        "timestamp": new.published,
        "operation": "WRITE",
        "engineInfo": "mrstream",
        "userMetadata": format!("generation {}", new.generation),
    } })];
    if earlier.is_none_or(|(old, _)| old.presentation != new.presentation) {
        actions.extend(description.clone());
    }
    let before = earlier.map(|(old, _)| names(old)).unwrap_or_default();
    actions.extend(earlier.iter().flat_map(|(old, _)| gone(old, new)).map(|entry| {
        json!({ "remove": { "path": url(entry), "deletionTimestamp": new.published, "dataChange": true } })
    }));
    actions.extend(
        files().filter(|(entry, _)| !before.contains(&entry.name[..])).map(|file| add(&columns, file, true)),
    );

    let (name, expiry) = (format!("{LOG}/{:0VERSION_DIGITS$}", table.version), expiry(table.version));
    let lines: String = actions.iter().map(|action| format!("{action}\n")).collect();
    table.log.push((staging.write(&format!("{name}.json"), lines.as_bytes())?, expiry));
    if table.version > 0 && table.version.is_multiple_of(CHECKPOINT_VERSIONS) {
        let actions = description.into_iter().chain(files().map(|file| add(&columns, file, false)));
        let checkpoint = parquet::of_json(&CHECKPOINT.replace("TEXTS", TEXTS), actions)?;
        table.log.push((staging.write(&format!("{name}.checkpoint.parquet"), &checkpoint)?, expiry));
    }
    Ok(table)
}

/// The first version that no longer keeps this one.
fn expiry(version: u64) -> u64 {
    (version / CHECKPOINT_VERSIONS + 2) * CHECKPOINT_VERSIONS
}

fn names(marker: &Marker) -> HashSet<&str> {
    marker.files().map(|entry| &entry.name[..]).collect()
}

fn gone<'a>(old: &'a Marker, new: &'a Marker) -> impl Iterator<Item = &'a Entry> {
    let staying = names(new);
    old.files().filter(move |entry| !staying.contains(&entry.name[..]))
}

/// Links what the next version keeps of the earlier ones. The latest removed parts come first.
fn carry_over(staging: &Staging, old: &Marker, table: &Table, new: &Marker) -> Result<Table> {
    let version = table.version + 1;
    let keep = |(entry, expiry): (&Entry, u64)| Ok((staging.keep(entry, &entry.name)?, expiry));
    let is_due = |(_, expiry): &(&Entry, u64)| version < *expiry;
    let log = table.log.iter().map(|(entry, expiry)| (entry, *expiry));

    let mut room = REMOVED_BYTES.max(old.files().map(|entry| entry.bytes).sum());
    let removed = gone(old, new).map(|entry| (entry, expiry(table.version)));
    let removed = removed.chain(table.removed.iter().map(|(entry, expiry)| (entry, *expiry))).filter(is_due);
    let removed =
        removed.take_while(|(entry, _)| room.checked_sub(entry.bytes).map(|left| room = left).is_some());
    Ok(Table {
        id: table.id.clone(),
        version,
        log: log.filter(is_due).map(keep).collect::<Result<_>>()?,
        removed: removed
            .filter(|(entry, _)| entry.is_intact(&staging.current))
            .map(keep)
            .collect::<Result<_>>()?,
    })
}

fn metadata(job: &Job, columns: &[Column], id: &str) -> Value {
    let field = |Column { name, kind }: &Column| {
        let kind = match kind {
            Type::Text | Type::Interval => "string",
            Type::Int => "long",
            Type::Decimal => "decimal(38,10)",
            Type::Float => "double",
            Type::Bool => "boolean",
            Type::Date => "date",
            Type::Timestamp => "timestamp",
        };
        json!({ "name": name, "type": kind, "nullable": true, "metadata": {} })
    };
    let schema = json!({ "type": "struct", "fields": Vec::from_iter(columns.iter().map(field)) });
    json!({ "metaData": {
        "id": id,
        "format": { "provider": "parquet", "options": {} },
        "schemaString": schema.to_string(),
        "partitionColumns": Vec::from_iter(job.output.folders.iter().map(|&index| &columns[index].name)),
        "configuration": {},
    } })
}

fn add(columns: &[Column], (entry, rows): (&Entry, u64), is_change: bool) -> Value {
    let values = folders::values(entry.folder()).map(|(name, value)| {
        let is_decimal = columns.iter().any(|column| column.name == name && column.kind == Type::Decimal);
        (name, value.map(|text| if is_decimal { with_ten_places(&text) } else { text }))
    });
    let (seconds, nanoseconds) = entry.modified;
    json!({ "add": {
        "path": url(entry),
        "partitionValues": Value::from_iter(values),
        "size": entry.bytes,
        "modificationTime": seconds * 1000 + nanoseconds / 1_000_000,
        "dataChange": is_change,
        "stats": json!({ "numRecords": rows }).to_string(),
    } })
}

/// Readers take a folder's decimal only with all the places of its type.
fn with_ten_places(decimal: &str) -> String {
    let exact = Decimal::from_str_exact(decimal).expect("the folder is named after a decimal");
    let rounded = exact.round_dp_with_strategy(10, RoundingStrategy::MidpointAwayFromZero).to_string();
    let (whole, places) = rounded.split_once('.').unwrap_or((&rounded, ""));
    format!("{whole}.{places:0<10}")
}

fn url(entry: &Entry) -> String {
    utf8_percent_encode(&entry.name, IN_URL).to_string()
}

fn uuid() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| Error::failed(format!("no random numbers: {cause}")))?;
    // The bits that say "random" and "RFC 9562".
    (bytes[6], bytes[8]) = (bytes[6] & 0x0F | 0x40, bytes[8] & 0x3F | 0x80);
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group])).join("-"))
}
