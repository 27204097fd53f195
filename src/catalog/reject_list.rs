//! A job's rejects with their rows' text, as a file in its state that can be read while the catalog is in use.
//!
//! A first line has the rejects' digest and number. Each other has a file, a line, a cause and a text.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, ErrorKind, Write};
use std::path::Path;

use super::standing_rejects::StandingRejects;
use crate::disk::{Appender, WriteFile};
use crate::error::At;
use crate::plan::Reject;
use crate::spelling::{as_column, bytes_as_column};
use crate::{Result, disk};

const FILE: &str = "rejects";
const DRAFT: &str = "rejects.new";

pub(crate) struct RejectList {
    digest: u128,
    /// How many there are, listed or not.
    pub count: u64,
    pub lines: BufReader<File>,
}

impl RejectList {
    /// That of the state in `dir`, if it has one.
    pub fn open(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(FILE);
        let mut lines = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => BufReader::new(opened.at(&path)?),
        };
        let mut head = Vec::new();
        lines.read_until(b'\n', &mut head).at(&path)?;
        let head = str::from_utf8(&head).ok().and_then(|head| head.trim_end().split_once(' '));
        Ok(head.and_then(|(digest, count)| {
            Some(Self { digest: digest.parse().ok()?, count: count.parse().ok()?, lines })
        }))
    }

    /// Has the state in `dir` list `rejects`.
    pub fn update(dir: &Path, rejects: &StandingRejects) -> Result<()> {
        let Some(digest) = rejects.digest else { return Self::remove(dir) };
        if Self::open(dir)?.is_some_and(|list| list.digest == digest) {
            return Ok(());
        }
        let draft = dir.join(DRAFT);
        disk::remove(&draft)?;
        let file = WriteFile::create(&draft)?;
        let mut out = BufWriter::new(Appender::new(&file));
        writeln!(out, "{digest} {}", rejects.count).at(&draft)?;
        for found in rejects.files() {
            let found = found?;
            let name = as_column(&found.file);
            for Reject { line, cause, text } in found.first(Reject::MAX_PER_FILE)? {
                writeln!(out, "{name}\t{line}\t{}\t{}", as_column(&cause), bytes_as_column(&text))
                    .at(&draft)?;
            }
        }
        out.flush().at(&draft)?;
        file.sync()?;
        disk::rename(&draft, &dir.join(FILE))
    }

    pub(super) fn remove(dir: &Path) -> Result<()> {
        let paths = [FILE, DRAFT].map(|name| dir.join(name));
        paths.iter().filter(|it| it.exists()).try_for_each(|it| disk::remove(it))
    }
}
