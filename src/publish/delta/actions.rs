//! The actions of a Delta table's log.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rust_decimal::{Decimal, RoundingStrategy};
use serde_json::{Value, json};

use crate::plan::Job;
use crate::publish::folders;
use crate::publish::marker::{Entry, Marker};
use crate::value::{Column, Type};

/// A path in the log is a URL.
const IN_URL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'/').remove(b'=');

pub(super) fn commit_info(marker: &Marker) -> Value {
    json!({ "commitInfo": {
        "timestamp": marker.published,
        "operation": "WRITE",
        "engineInfo": "mrstream",
        "userMetadata": format!("generation {}", marker.generation),
    } })
}

pub(super) fn protocol() -> Value {
    json!({ "protocol": { "minReaderVersion": 1, "minWriterVersion": 2 } })
}

pub(super) fn metadata(job: &Job, columns: &[Column], id: &str) -> Value {
    let field = |Column { name, kind, .. }: &Column| {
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

pub(super) fn add(columns: &[Column], (entry, rows): (&Entry, u64), is_change: bool) -> Value {
    let values = folders::values(entry.folder()).map(|(name, value)| {
        let value = value.map(|text| match columns.iter().find(|it| it.name == name).map(|it| it.kind) {
            Some(Type::Decimal) => with_ten_places(&text),
            Some(Type::Timestamp) => in_utc(&text),
            _ => text,
        });
        (name, value)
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

pub(super) fn remove(entry: &Entry, time: u64) -> Value {
    json!({ "remove": { "path": url(entry), "deletionTimestamp": time, "dataChange": true } })
}

/// Readers take a folder's decimal only with all the places of its type.
fn with_ten_places(decimal: &str) -> String {
    let exact = Decimal::from_str_exact(decimal).expect("the folder is named after a decimal");
    let rounded = exact.round_dp_with_strategy(10, RoundingStrategy::MidpointAwayFromZero).to_string();
    let (whole, places) = rounded.split_once('.').unwrap_or((&rounded, ""));
    format!("{whole}.{places:0<10}")
}

/// A reader would take a timestamp without a zone to be in its own.
fn in_utc(timestamp: &str) -> String {
    let (seconds, fraction) = timestamp.split_once('.').unwrap_or((timestamp, ""));
    format!("{}.{fraction:0<6}Z", seconds.replacen(' ', "T", 1))
}

fn url(entry: &Entry) -> String {
    utf8_percent_encode(&entry.name, IN_URL).to_string()
}
