//! Reads one whole generation of an output, whatever is published meanwhile.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::marker::{Entry, Marker, Part};
use crate::error::At;
use crate::format::encode::Compression;
use crate::{Error, Result};

pub(crate) struct Generation {
    /// Locked, which keeps it from being removed once it is replaced.
    dir: File,
    path: PathBuf,
    marker: Arc<Marker>,
}

impl Generation {
    /// `None` if nothing is published.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let dir = loop {
            let dir = match File::open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                dir => dir.at(path)?,
            };
            // Where directories cannot be locked, a replaced generation still stays for a while.
            let _ = dir.lock_shared();
            let opened = dir.metadata().at(path)?.ino();
            if path.metadata().is_ok_and(|current| current.ino() == opened) {
                break dir;
            }
        };
        let Some(file) = open_in(&dir, path, Marker::FILE)? else { return Ok(None) };
        let damaged = || Error::damaged(&path.join(Marker::FILE), "run the job to publish it again");
        Ok(Some(Self { marker: Marker::read(file, path)?.ok_or_else(damaged)?, dir, path: path.to_owned() }))
    }

    pub(super) fn into_marker(self) -> Arc<Marker> {
        self.marker
    }

    pub fn number(&self) -> u64 {
        self.marker.generation
    }

    pub fn published_at(&self) -> SystemTime {
        self.marker.published_at()
    }

    pub fn file(&self, name: &str) -> Result<Option<File>> {
        open_in(&self.dir, &self.path, name)
    }

    /// The parts' files in order, each with how many rows it has.
    pub fn files(&self) -> impl Iterator<Item = (&Entry, u64)> {
        self.marker.parts.iter().flat_map(Part::files_with_rows)
    }

    /// Whether its files are whole rows as lines.
    pub fn is_lines(&self) -> bool {
        self.marker.files().all(|file| file.folder().is_empty() && !file.is_parquet())
    }

    /// A part's file as it is stored.
    pub fn bytes(&self, file: &Entry) -> Result<File> {
        self.file(&file.name)?.ok_or(ErrorKind::NotFound).at(&self.path.join(&file.name))
    }

    /// The same, decompressed.
    pub fn lines(&self, file: &Entry) -> Result<impl BufRead + use<>> {
        let bytes = self.bytes(file)?;
        Ok(BufReader::new(match Compression::of(&file.name) {
            Some(compression) => compression.decompress(bytes).at(&self.path.join(&file.name))?,
            None => Box::new(bytes),
        }))
    }
}

fn open_in(dir: &File, path: &Path, name: &str) -> Result<Option<File>> {
    match rustix::fs::openat(dir, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()) {
        Err(Errno::NOENT) => Ok(None),
        opened => opened.map(|file| Some(file.into())).at(&path.join(name)),
    }
}
