//! The actions of a Delta table's log.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rust_decimal::Decimal;
use serde_json::{Value, json};

use crate::format::encode::DecimalType;
use crate::plan::Job;
use crate::publish::folders;
use crate::publish::marker::{Entry, Marker};
use crate::value::{Column, Shape, Type};
use crate::{Error, Result};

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
    let schema = struct_type(columns.iter().cloned());
    json!({ "metaData": {
        "id": id,
        "format": { "provider": "parquet", "options": {} },
        "schemaString": schema.to_string(),
        "partitionColumns": Vec::from_iter(job.output.folders.iter().map(|&index| &columns[index].name)),
        "configuration": {},
    } })
}

fn struct_type(columns: impl Iterator<Item = Column>) -> Value {
    let field = |column: Column| json!({ "name": column.name, "type": data_type(&column), "nullable": true, "metadata": {} });
    json!({ "type": "struct", "fields": Vec::from_iter(columns.map(field)) })
}

fn data_type(column: &Column) -> Value {
    let part = |name: &str, kind| Column { name: name.into(), kind, ..*column };
    let of = |kind| data_type(&part("", kind));
    match column.kind {
        Type::Text | Type::Interval => "string".into(),
        Type::Int => "long".into(),
        Type::Decimal if let Some(kind) = DecimalType::of(column) => kind.to_string().into(),
        Type::Decimal | Type::Float => "double".into(),
        Type::Bool => "boolean".into(),
        Type::Date => "date".into(),
        Type::Timestamp => "timestamp".into(),
        Type::Nested(nested) => match *nested.shape() {
            Shape::List(item) => json!({ "type": "array", "elementType": of(item), "containsNull": true }),
            Shape::Map { key, value } => {
                json!({ "type": "map", "keyType": of(key), "valueType": of(value), "valueContainsNull": true })
            }
            Shape::Struct(ref members) => {
                struct_type(members.iter().map(|member| part(&member.name, member.kind)))
            }
            Shape::Null => "string".into(),
        },
    }
}

pub(super) fn add(columns: &[Column], (entry, rows): (&Entry, u64), is_change: bool) -> Value {
    let values = folders::values(entry.folder()).map(|(name, value)| {
        let value = value.map(|text| match columns.iter().find(|column| column.name == name) {
            Some(column) if let Some(kind) = DecimalType::of(column) => with_places(&text, kind.scale),
            Some(Column { kind: Type::Timestamp, .. }) => in_utc(&text),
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

/// A folder's decimal must fit its type, as one in a file must.
pub(super) fn check_folders(columns: &[Column], marker: &Marker) -> Result<()> {
    for (name, text) in marker.files().flat_map(|entry| folders::values(entry.folder())) {
        let kind = columns.iter().find(|column| column.name == name).and_then(DecimalType::of);
        if let Some((kind, text)) = kind.zip(text) {
            let decimal = Decimal::from_str_exact(&text).expect("the folder is named after a decimal");
            kind.units(decimal, &name).map_err(Error::failed)?;
        }
    }
    Ok(())
}

/// Readers take a folder's decimal only with all the places of its type.
fn with_places(decimal: &str, scale: u8) -> String {
    let (whole, places) = decimal.split_once('.').unwrap_or((decimal, ""));
    if scale == 0 { whole.into() } else { format!("{whole}.{places:0<0$}", scale.into()) }
}

/// A reader would take a timestamp without a zone to be in its own.
fn in_utc(timestamp: &str) -> String {
    let (seconds, fraction) = timestamp.split_once('.').unwrap_or((timestamp, ""));
    format!("{}.{fraction:0<6}Z", seconds.replacen(' ', "T", 1))
}

fn url(entry: &Entry) -> String {
    utf8_percent_encode(&entry.name, IN_URL).to_string()
}
