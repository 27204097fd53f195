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
    #[serde(with = "crate::disk::any_path")]
    pub point: PathBuf,
    /// The mount point itself, a root below it, or a link into it.
    #[serde(with = "crate::disk::any_path")]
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

    pub fn add_all(&mut self, other: &Self) {
        other.0.iter().for_each(|(id, entrance)| self.add(entrance, *id));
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
pub(super) fn likeness(path: &Path, was: Identity, is: Identity) -> Likeness {
    if !cfg!(target_os = "linux") {
        return likeness_on_macos(was, is);
    }
    let upper_born = || point_of(path).and_then(|point| Identity::of(&point.metadata().ok()?).born);
    #[allow(clippy::unnecessary_cast, reason = "the type differs between systems")]
    let kind = rustix::fs::statfs(path).map(|status| status.f_type as u32);
    kind.map_or(Likeness::Other, |kind| likeness_on_linux(kind, upper_born, was, is))
}

/// The kinds are the numbers of statfs(2).
fn likeness_on_linux(
    kind: u32,
    upper_born: impl Fn() -> Option<i64>,
    was: Identity,
    is: Identity,
) -> Likeness {
    const OVERLAY: u32 = 0x794c_7630;
    /// FUSE, CIFS, SMB2, FAT, exFAT and 9P, which may make inode numbers up at each mount.
    const FLEETING: [u32; 6] = [0x6573_5546, 0xff53_4d42, 0xfe53_4d42, 0x4d44, 0x2011_bab0, 0x0102_1997];
    match kind {
        // The first change to a file of a lower layer copies it up, with its inode number and a new birth time.
        // An inode that is older than the upper layer cannot be one that the upper layer has recycled.
        OVERLAY if was.inode == is.inode && was.is_unique() && was.born < upper_born() => Likeness::Same,
        OVERLAY if was.inode == is.inode => Likeness::Unsure,
        _ if FLEETING.contains(&kind) => Likeness::Unsure,
        _ => Likeness::Other,
    }
}

fn likeness_on_macos(was: Identity, is: Identity) -> Likeness {
    // A file's birth time follows its modification time back.
    let is_back_dated = was.inode == is.inode && is.born < was.born;
    if is_back_dated || was.is_unique() && was.born == is.born { Likeness::Unsure } else { Likeness::Other }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: Identity = Identity { inode: 1, born: Some(10) };

    #[test]
    fn another_inode_may_be_the_same_file_only_where_inodes_do_not_last() {
        let (fuse, ext4, remounted) = (0x6573_5546, 0xef53, Identity { inode: 2, ..FILE });
        assert_eq!(likeness_on_linux(fuse, || None, FILE, remounted), Likeness::Unsure);
        assert_eq!(likeness_on_linux(ext4, || None, FILE, remounted), Likeness::Other);
    }

    #[test]
    fn on_macos_a_birth_time_may_move_back_but_not_forward() {
        assert_eq!(likeness_on_macos(FILE, Identity { born: Some(5), ..FILE }), Likeness::Unsure);
        assert_eq!(likeness_on_macos(FILE, Identity { born: Some(15), ..FILE }), Likeness::Other);
    }
}
