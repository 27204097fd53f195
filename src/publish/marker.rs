//! `_MRSTREAM`: marks a directory as ours, and says what it holds and what that was made from.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::Result;
use crate::catalog::Lineage;
use crate::error::At;
use crate::plan::Tally;
use crate::shuffle::KeyRange;
use crate::value::Counters;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Marker {
    pub generation: u64,
    /// Milliseconds since 1970.
    pub published: u64,
    pub state: Lineage,
    /// A hash of what decides the rows beside the state.
    pub(super) presentation: String,
    /// Whether there were no records at all.
    pub(super) no_input: bool,
    pub parts: Vec<Part>,
    /// `_COUNTERS` and the like.
    pub(super) reports: Vec<Entry>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) table: Option<DeltaTable>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Part {
    /// Where its keys start, in hex. `None` for a spare part.
    pub(super) start: Option<String>,
    /// One, or one in each folder that it has rows for. None for an empty part that is left out.
    #[serde(alias = "file", deserialize_with = "any_number")]
    pub files: Vec<Entry>,
    pub tally: Tally,
    pub(super) counters: Counters,
    /// Its row in the manifest.
    #[serde(default)]
    pub(super) index: Option<u64>,
}

/// A file as it was written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Its path below the output.
    pub name: String,
    pub bytes: u64,
    /// Seconds and nanoseconds.
    pub(super) modified: (i64, i64),
    /// For a file in a folder: how many rows it has, and their hash. For `_REJECTED`, the same of the rejects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) content: Option<(u64, RowsHash)>,
}

/// Stored in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct RowsHash(pub [u8; 16]);

impl From<RowsHash> for String {
    fn from(RowsHash(bytes): RowsHash) -> Self {
        hex::encode(bytes)
    }
}

impl TryFrom<String> for RowsHash {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

/// What a Delta table holds beside its present parts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct DeltaTable {
    pub id: String,
    pub version: u64,
    /// The files of its log, and the parts of earlier versions, each with the version that no longer has it.
    pub log: Vec<(Entry, u64)>,
    pub removed: Vec<(Entry, u64)>,
}

/// Format 1 has one file, or null. An untagged enum would first hold a long list in many times its size.
fn any_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Entry>, D::Error> {
    let json = <&RawValue>::deserialize(deserializer)?.get();
    let files = match json.starts_with('[') {
        true => serde_json::from_str::<Box<[Entry]>>(json).map(Vec::from),
        false => serde_json::from_str::<Option<Entry>>(json).map(Vec::from_iter),
    };
    files.map_err(serde::de::Error::custom)
}

impl Entry {
    pub(super) fn of(dir: &Path, name: &str) -> Result<Self> {
        let path = dir.join(name);
        let metadata = path.metadata().at(&path)?;
        let modified = (metadata.mtime(), metadata.mtime_nsec());
        Ok(Self { name: name.to_owned(), bytes: metadata.len(), modified, content: None })
    }

    /// Whether nobody has removed or edited it.
    pub(super) fn is_intact(&self, dir: &Path) -> bool {
        Self::of(dir, &self.name).is_ok_and(|now| (now.bytes, now.modified) == (self.bytes, self.modified))
    }

    pub fn is_parquet(&self) -> bool {
        self.name.ends_with(".parquet")
    }

    /// The start of its name, up to and with the last `/`.
    pub(super) fn folder(&self) -> &str {
        &self.name[..self.name.rfind('/').map_or(0, |slash| slash + 1)]
    }
}

impl Part {
    /// Each file, with how many rows it has.
    pub fn files_with_rows(&self) -> impl Iterator<Item = (&Entry, u64)> {
        self.files.iter().map(|file| (file, file.content.as_ref().map_or(self.tally.rows, |(rows, _)| *rows)))
    }

    pub(super) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }
}

impl Marker {
    pub const FILE: &str = crate::stores::names::MARKER;

    pub fn published_at(&self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH + std::time::Duration::from_millis(self.published)
    }

    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.tally.rows).sum()
    }

    /// Where each part but the first and the spare ones starts.
    pub(super) fn cuts(&self) -> Vec<Vec<u8>> {
        self.parts.iter().skip(1).filter_map(|part| hex::decode(part.start.as_ref()?).ok()).collect()
    }

    /// The keys of each part that is not spare, given those of all.
    pub(super) fn keys(&self, all: &KeyRange) -> Vec<KeyRange> {
        all.divide(&self.cuts())
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &Entry> {
        self.parts.iter().flat_map(|part| &part.files)
    }

    /// Every file but the marker's own.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        let history = self.table.iter().flat_map(|table| table.log.iter().chain(&table.removed));
        self.files().chain(&self.reports).chain(history.map(|(entry, _)| entry))
    }
}
