//! Gives a new directory the owner, group and permissions of the one that it replaces.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

use super::{DiskChange, step};
use crate::Result;
use crate::error::At;

/// Passes over what this user or file system cannot set.
pub(crate) fn copy_access(from: &Path, to: &Path) -> Result<()> {
    let Ok(original) = from.metadata() else { return Ok(()) };
    let ids = |metadata: &Metadata| (metadata.uid(), metadata.gid());
    let set = |change: &dyn Fn() -> io::Result<()>| match step(DiskChange::Permit, to, change) {
        Err(error) if is_refusal(&error) => Ok(()),
        changed => changed.at(to),
    };
    if ids(&original) != ids(&to.metadata().at(to)?) {
        set(&|| chown(to, None, Some(original.gid())))?;
        set(&|| chown(to, Some(original.uid()), None))?;
    }
    #[cfg(target_os = "linux")]
    for name in ["system.posix_acl_access", "system.posix_acl_default"] {
        let mut list = [0; 4096];
        if let Ok(len) = rustix::fs::getxattr(from, name, &mut list) {
            set(&|| Ok(rustix::fs::setxattr(to, name, &list[..len], rustix::fs::XattrFlags::empty())?))?;
        }
    }
    // A change of owner may clear the set-group-ID bit, so the mode comes last.
    set(&|| fs::set_permissions(to, original.permissions()))
}

fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported | ErrorKind::InvalidInput)
}
