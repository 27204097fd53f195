//! Tells whether a directory is mrstream's to replace.

use std::collections::HashSet;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use super::marker::Marker;
use super::{delta, reports};
use crate::error::At;
use crate::{Error, Result, disk};

/// What a file manager leaves in a folder that it has shown.
const FOLDER_VIEWS: [&str; 4] = [".DS_Store", "Thumbs.db", "desktop.ini", ".directory"];
/// How the names start and end that editors, spreadsheets and file servers give a file beside one that is open.
const SIDE_FILES: [(&str, &str); 14] = [
    (".", ".swp"),
    (".", ".swo"),
    (".", ".swx"),
    (".", ".swn"),
    (".", "~"),
    ("part-", "~"),
    ("#", "#"),
    (".#", ""),
    (".~lock.", "#"),
    ("~$", ""),
    ("._", ""),
    (".nfs", ""),
    (".smb", ""),
    (".fuse_hidden", ""),
];

pub(super) fn refusal(path: &Path, problem: &str) -> Error {
    Error::usage(format!(
        "the output {} {problem}; mrstream replaces an output whole, so give it a directory of its own",
        path.display()
    ))
}

pub(super) fn lost_marker(path: &Path) -> Error {
    Error::usage(format!(
        "the output {} has lost its {}, which says what mrstream wrote there; put that file back, or remove the \
         output to have it published again",
        path.display(),
        Marker::FILE
    ))
}

/// Whether the files of an output, of which `has` tells, are ours but for the marker. No other tool writes counters.
pub(super) fn has_lost_marker(has: impl Fn(&str) -> bool) -> bool {
    has(reports::COUNTERS) && !has(Marker::FILE)
}

/// Fails unless all that is at `path` is ours.
pub(super) fn read_marker(path: &Path) -> Result<Option<Arc<Marker>>> {
    let metadata = match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => metadata.at(path)?,
    };
    if !metadata.is_dir() {
        return Err(refusal(path, "is not a directory"));
    }
    if is_mount_point(path, metadata.dev())? {
        return Err(refusal(path, "is a mount point"));
    }
    if has_lost_marker(|name| path.join(name).exists()) {
        return Err(lost_marker(path));
    }
    let file = path.join(Marker::FILE);
    let is_marked = file.exists();
    let marker = if is_marked { Marker::read(File::open(&file).at(&file)?, path)? } else { None };
    let entries = marker.iter().flat_map(|marker| marker.entries());
    let listed: HashSet<_> = entries.flat_map(|entry| Path::new(&entry.name).ancestors()).collect();

    let mut folders = vec![Path::new("").to_owned()];
    while let Some(folder) = folders.pop() {
        for name in disk::list(&path.join(&folder))? {
            let (below, name) = (folder.join(&name), name.to_string_lossy());
            let is_ours = listed.contains(&*below) || is_marked && marker.is_none() && looks_written(&name);
            if is_ours && is_folder_name(&name) {
                folders.push(below);
            } else if !is_ours && below != Path::new(Marker::FILE) && !is_dropping(&name, is_marked) {
                let problem = format!("holds {}, which mrstream did not write", below.display());
                return Err(refusal(path, &problem));
            }
        }
    }
    Ok(marker)
}

pub(super) fn is_dropping(name: &str, is_marked: bool) -> bool {
    let is_side_file =
        || SIDE_FILES.iter().any(|(start, end)| name.starts_with(start) && name.ends_with(end));
    FOLDER_VIEWS.contains(&name) || is_marked && is_side_file()
}

fn is_folder_name(name: &str) -> bool {
    name == delta::LOG || name.contains('=')
}

/// Whether a name is of a kind that we write: all there is to go by when the marker is damaged.
pub(super) fn looks_written(name: &str) -> bool {
    const ENDINGS: [&str; 7] = ["csv", "jsonl", "parquet", "gz", "zst", "json", "checkpoint"];
    let mut words = name.split('.');
    let stem = words.next().unwrap_or_default();
    let number = match stem.strip_prefix("part-") {
        Some(rest) => rest.trim_start_matches(['r', 'm', '-']).split("-g").next(),
        None => Some(stem).filter(|_| stem.len() == delta::VERSION_DIGITS),
    };
    reports::FILES.contains(&name)
        || name == delta::LAST_CHECKPOINT
        || is_folder_name(name)
        || number.is_some_and(|it| it.parse::<u64>().is_ok()) && words.all(|word| ENDINGS.contains(&word))
}

fn is_mount_point(path: &Path, device: u64) -> Result<bool> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
        // A bind mount may be on its parent's device.
        let status = statx(CWD, path, AtFlags::empty(), StatxFlags::empty());
        if status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)) {
            return Ok(true);
        }
    }
    Ok(path.join("..").metadata().at(path)?.dev() != device)
}
