//! A version of a Delta table in one file, which stands for all entries of the log up to it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde_json::{Value, json};

use super::{LAST_CHECKPOINT, LOG, is_commit, stem};
use crate::Result;
use crate::error::At;
use crate::format::encode::parquet;
use crate::publish::marker::{DeltaTable, Entry};
use crate::publish::staging::Staging;

const SCHEMA: &str = "message checkpoint {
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
    optional group remove {
        optional binary path (STRING);
        optional int64 deletionTimestamp;
        optional boolean dataChange;
    }
}";
const TEXTS: &str =
    "(MAP) { repeated group key_value { required binary key (STRING); optional binary value (STRING); } }";

/// Writes it, and the file that leads readers to it. `actions` describe the table and add its files.
///
/// It has a tombstone for each file that the kept entries remove. The files that left before those are deleted.
pub(super) fn write(
    staging: &Staging,
    table: &DeltaTable,
    actions: impl Iterator<Item = Value>,
) -> Result<[Entry; 2]> {
    let commits = table.log.iter().filter(|(entry, _)| is_commit(entry));
    let commits = Vec::from_iter(commits.map(|(entry, _)| staging.dir.join(&entry.name)));
    let removed = commits.iter().map(|commit| tombstones(commit)).collect::<Result<Vec<_>>>()?;
    let mut size = 0;
    let actions = actions.map(Ok).chain(removed.into_iter().flatten()).inspect(|_| size += 1);
    let checkpoint = staging.write_with(&format!("{}.checkpoint.parquet", stem(table.version)), |file| {
        parquet::of_json(file, &SCHEMA.replace("TEXTS", TEXTS), actions).map_err(io::Error::other)
    })?;
    let pointer = json!({ "version": table.version, "size": size }).to_string();
    Ok([checkpoint, staging.write(&format!("{LOG}/{LAST_CHECKPOINT}"), pointer.as_bytes())?])
}

fn tombstones(commit: &Path) -> Result<impl Iterator<Item = Result<Value>>> {
    let lines = BufReader::new(File::open(commit).at(commit)?).lines();
    let removals = lines.filter(|line| line.as_ref().map_or(true, |line| line.starts_with(r#"{"remove""#)));
    Ok(removals.map(move |line| {
        let mut action: Value = serde_json::from_str(&line.at(commit)?).at(commit)?;
        action["remove"]["dataChange"] = false.into();
        Ok(action)
    }))
}
