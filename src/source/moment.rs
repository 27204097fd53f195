//! Holds some files at one version each, so that several inputs can read the same while the files go on changing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::object::Object;
use super::stamp::Stamp;
use crate::cancel::KillSwitch;

const COPY_BYTES: usize = 256 << 10;

#[derive(Debug, Default)]
pub(crate) struct Moment {
    /// `None` for a file that is gone. One that only grows can still be read as far as its stamp says.
    pub(super) stamps: BTreeMap<PathBuf, Option<Stamp>>,
    /// Any other must be copied.
    pub(super) copies: BTreeMap<PathBuf, Arc<FileCopy>>,
}

impl Moment {
    pub fn paths(&self) -> BTreeSet<PathBuf> {
        self.stamps.keys().cloned().collect()
    }
}

/// A file without a name.
#[derive(Debug)]
pub(super) struct FileCopy {
    file: File,
    stamp: Stamp,
    is_immutable: bool,
    /// Whether any change of the original since then has given that another stamp.
    is_outwaited: bool,
}

impl FileCopy {
    pub fn of(original: &dyn Object, scratch: &Path) -> io::Result<Self> {
        let (mut file, mut stamp) = (tempfile::tempfile_in(scratch)?, original.stamp());
        let is_outwaited = original.outwait(&stamp);
        let (mut buffer, mut copied) = (vec![0; COPY_BYTES], 0);
        while copied < stamp.size {
            KillSwitch::check_current().map_err(io::Error::other)?;
            let wanted = (stamp.size - copied).min(COPY_BYTES as u64) as usize;
            match original.read_on(&mut buffer[..wanted], copied, stamp.size)? {
                0 => break,
                len => file.write_all(&buffer[..len]).map(|()| copied += len as u64)?,
            }
        }
        // These may be the bytes of no version, so they must not pass for the one that some input holds.
        if !original.is_unchanged()? {
            stamp = Stamp { size: copied, modified: stamp.modified.wrapping_add(1), ..stamp };
        }
        Ok(Self { file, stamp, is_immutable: original.is_immutable(), is_outwaited })
    }
}

impl Object for FileCopy {
    fn stamp(&self) -> Stamp {
        self.stamp
    }

    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.read_at(into, offset)
    }

    fn is_immutable(&self) -> bool {
        self.is_immutable
    }

    fn is_unchanged(&self) -> io::Result<bool> {
        Ok(true)
    }

    fn outwait(&self, _: &Stamp) -> bool {
        self.is_outwaited
    }
}
