//! The mounts that an input's files lie on. Unmounting one leaves a directory behind, which a scan alone cannot
//! tell from one whose files were deleted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::stamp::{Identity, Likeness};

/// A mount, and the place where an input reaches it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Mount {
    /// Free of links.
    #[serde(with = "crate::storage::any_path")]
    pub point: PathBuf,
    /// The mount point itself, a root below it, or a link into it.
    #[serde(with = "crate::storage::any_path")]
    pub entrance: PathBuf,
}

impl Mount {
    pub fn is_mounted(&self) -> bool {
        MountId::of(&self.point).is_some_and(|id| self.point.parent().and_then(MountId::of) != Some(id))
    }
}

/// The mounts that a scan has met, each with the first of its entrances in sort order.
#[derive(Default)]
pub(crate) struct Mounts(HashMap<MountId, PathBuf>);

impl Mounts {
    pub(super) fn add(&mut self, entrance: &Path, id: MountId) {
        let first = self.0.entry(id).or_insert_with(|| entrance.to_owned());
        if entrance < first.as_path() {
            entrance.clone_into(first);
        }
    }

    /// Leaves out the root file system, which cannot go.
    pub fn into_list(self) -> impl Iterator<Item = Mount> {
        let mounts =
            self.0.into_values().filter_map(|entrance| Some(Mount { point: point_of(&entrance)?, entrance }));
        mounts.filter(|mount| mount.point.parent().is_some())
    }
}

/// Tells mounts apart while they last. On Linux it also tells a bind mount from its surroundings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct MountId {
    device: u64,
    mount: u64,
}

impl MountId {
    #[cfg(target_os = "linux")]
    pub fn of(path: &Path) -> Option<Self> {
        use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
        let status = statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok()?;
        // One mount may show several devices, as an overlay does. Kernels before 5.8 give only the device.
        Some(match status.stx_mnt_id {
            0 => Self { device: makedev(status.stx_dev_major, status.stx_dev_minor), mount: 0 },
            mount => Self { device: 0, mount },
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of(path: &Path) -> Option<Self> {
        Some(Self { device: std::os::unix::fs::MetadataExt::dev(&path.metadata().ok()?), mount: 0 })
    }
}

fn point_of(path: &Path) -> Option<PathBuf> {
    let (real, id) = (path.canonicalize().ok()?, MountId::of(path));
    real.ancestors().take_while(|above| MountId::of(above) == id).last().map(Path::to_owned)
}

/// Whether the kind of file system under `path` can give one file both identities.
#[cfg(target_os = "linux")]
pub(super) fn likeness(path: &Path, was: Identity, is: Identity) -> Likeness {
    // The numbers are those of statfs(2).
    const OVERLAY: u32 = 0x794c_7630;
    /// FUSE, CIFS, SMB2, FAT, exFAT and 9P, which may make inode numbers up at each mount.
    const FLEETING: [u32; 6] = [0x6573_5546, 0xff53_4d42, 0xfe53_4d42, 0x4d44, 0x2011_bab0, 0x0102_1997];
    match rustix::fs::statfs(path).map(|status| status.f_type as u32) {
        // The first change to a file of a lower layer copies it up, with its inode number and a new birth time.
        // An inode that is older than the upper layer cannot be one that the upper layer has recycled.
        Ok(OVERLAY) if was.inode == is.inode => {
            let upper = point_of(path).and_then(|point| Identity::of(&point.metadata().ok()?).born);
            if was.is_unique() && was.born < upper { Likeness::Same } else { Likeness::Unsure }
        }
        Ok(kind) if FLEETING.contains(&kind) => Likeness::Unsure,
        _ => Likeness::Other,
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn likeness(_: &Path, was: Identity, is: Identity) -> Likeness {
    // On macOS, a file's birth time follows its modification time back.
    let is_back_dated = was.inode == is.inode && is.born < was.born;
    if is_back_dated || was.is_unique() && was.born == is.born { Likeness::Unsure } else { Likeness::Other }
}
