//! Reads and writes the marker's file.
//!
//! A marker lists every file of its output, and so may be large. All who read the same bytes share one copy of it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek};
use std::path::Path;
use std::sync::{Arc, Weak};

use flate2::CrcWriter;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use twox_hash::XxHash3_128;

use super::marker::Marker;
use super::staging::Staging;
use crate::error::At;
use crate::{Error, Result};

const FORMAT: u32 = 2;

/// The markers that are in use, each with the hash of its file.
static IN_USE: Mutex<Vec<(u128, Weak<Marker>)>> = Mutex::new(Vec::new());

/// The file's JSON. Every later format has `format` too.
#[derive(Deserialize)]
struct Envelope<'a> {
    format: u32,
    #[serde(default)]
    checksum: u32,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

impl Marker {
    /// Of the output in `dir`. `None` if the file is damaged.
    pub(super) fn read(mut file: File, dir: &Path) -> Result<Option<Arc<Self>>> {
        let path = dir.join(Self::FILE);
        if let Some(marker) = in_use(hash(&file).at(&path)?) {
            return Ok(Some(marker));
        }
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).at(&path)?;
        Self::parse(&bytes, dir)
    }

    /// The same, given its bytes.
    pub(super) fn parse(bytes: &[u8], dir: &Path) -> Result<Option<Arc<Self>>> {
        let hash = XxHash3_128::oneshot(bytes);
        if let Some(marker) = in_use(hash) {
            return Ok(Some(marker));
        }
        let Ok(Envelope { format, checksum, content }) = serde_json::from_slice(bytes) else {
            return Ok(None);
        };
        if format > FORMAT {
            let dir = dir.display();
            return Err(Error::usage(format!("{dir} has format {format}, which needs a newer mrstream")));
        }
        let content = content.map(RawValue::get).filter(|json| crc32fast::hash(json.as_bytes()) == checksum);
        Ok(content.and_then(|json| serde_json::from_str(json).ok()).map(|marker| share(hash, marker)))
    }

    /// Writes the file of a generation that others will read.
    pub(super) fn publish(self, staging: &Staging) -> Result<Arc<Self>> {
        self.write(staging)?;
        let path = staging.dir.join(Self::FILE);
        Ok(share(File::open(&path).and_then(|file| hash(&file)).at(&path)?, self))
    }

    pub(super) fn write(&self, staging: &Staging) -> Result<()> {
        let written = staging.write_with(Self::FILE, |file| {
            let mut summed = CrcWriter::new(io::sink());
            serde_json::to_writer(BufWriter::new(&mut summed), self)?;
            write!(file, r#"{{"format":{FORMAT},"checksum":{},"content":"#, summed.crc().sum())?;
            serde_json::to_writer(&mut *file, self)?;
            file.write_all(b"}\n")
        });
        written.map(drop)
    }
}

fn in_use(hash: u128) -> Option<Arc<Marker>> {
    IN_USE.lock().iter().filter(|(known, _)| *known == hash).find_map(|(_, marker)| marker.upgrade())
}

fn share(hash: u128, marker: Marker) -> Arc<Marker> {
    let (marker, mut in_use) = (Arc::new(marker), IN_USE.lock());
    in_use.retain(|(_, marker)| marker.strong_count() > 0);
    in_use.push((hash, Arc::downgrade(&marker)));
    marker
}

fn hash(file: &File) -> io::Result<u128> {
    let (mut file, mut hasher) = (BufReader::new(file), XxHash3_128::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.write(bytes);
        let len = bytes.len();
        file.consume(len);
    }
    Ok(hasher.finish_128())
}
