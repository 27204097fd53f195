//! `_MRSTREAM`: marks a directory as ours, and says what it holds and what that was made from.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::catalog::Lineage;
use crate::error::At;
use crate::plan::Tally;
use crate::value::Counters;
use crate::{Error, Result};

const FORMAT: u32 = 1;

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
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Part {
    /// Where its keys start, in hex. `None` for a spare part.
    pub(super) start: Option<String>,
    /// `None` for an empty part that is left out.
    pub file: Option<Entry>,
    pub tally: Tally,
    pub(super) counters: Counters,
}

/// A file as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub name: String,
    pub bytes: u64,
    modified: (i64, i64),
}

/// The file's JSON. Every later format has `format` too.
#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    #[serde(default)]
    checksum: u32,
    content: Option<T>,
}

impl Entry {
    pub(super) fn of(dir: &Path, name: &str) -> Result<Self> {
        let path = dir.join(name);
        let metadata = path.metadata().at(&path)?;
        let modified = (metadata.mtime(), metadata.mtime_nsec());
        Ok(Self { name: name.to_owned(), bytes: metadata.len(), modified })
    }

    /// Whether nobody has removed or edited it.
    pub(super) fn is_intact(&self, dir: &Path) -> bool {
        Self::of(dir, &self.name).is_ok_and(|now| now == *self)
    }
}

impl Marker {
    pub const FILE: &str = "_MRSTREAM";

    /// `None` if the bytes are damaged.
    pub(super) fn parse(bytes: &[u8], dir: &Path) -> Result<Option<Self>> {
        if let Ok(Envelope::<serde::de::IgnoredAny> { format: format @ 2.., .. }) =
            serde_json::from_slice(bytes)
        {
            let dir = dir.display();
            return Err(Error::usage(format!("{dir} has format {format}, which needs a newer mrstream")));
        }
        let Ok(Envelope::<Self> { checksum, content, .. }) = serde_json::from_slice(bytes) else {
            return Ok(None);
        };
        Ok(content.filter(|marker| marker.checksum() == checksum))
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let envelope = Envelope { format: FORMAT, checksum: self.checksum(), content: Some(self) };
        [serde_json::to_vec(&envelope).expect("a marker can be encoded"), b"\n".to_vec()].concat()
    }

    fn checksum(&self) -> u32 {
        crc32fast::hash(&serde_json::to_vec(self).expect("a marker can be encoded"))
    }

    pub fn published_at(&self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH + std::time::Duration::from_millis(self.published)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.parts.iter().filter_map(|part| part.file.as_ref()).chain(&self.reports)
    }
}
