//! The local file system, and whatever is mounted in it, as a source.

use std::fs::{self, File, Metadata, ReadDir};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

use super::mount::{self, MountId, Mounts};
use super::object::{DirEntry, Likeness, Listing, Object, Source};
use super::stamp::{Identity, Stamp};
use crate::Result;
use crate::error::At;

#[derive(Debug, Default)]
pub(super) struct LocalFiles {
    /// Folders that hold other jobs' parts. A part is never changed, but each generation that links it anew
    /// gives it another ctime.
    pub outputs: Vec<PathBuf>,
}

/// A directory that is being listed. Its entries are not gathered first, since there may be millions.
struct Level {
    entries: ReadDir,
    path: PathBuf,
    below: PathBuf,
    mount: Option<MountId>,
    holds_parts: bool,
}

impl LocalFiles {
    pub fn holds_parts(&self, path: &Path) -> bool {
        self.outputs.iter().any(|output| path.starts_with(output))
    }

    fn enter(&self, path: PathBuf, below: PathBuf) -> Result<Option<Level>> {
        let Some(entries) = unless_gone(fs::read_dir(&path)).at(&path)? else { return Ok(None) };
        let holds_parts = self.holds_parts(&path);
        let mount = MountId::of(&path).filter(|_| !holds_parts);
        Ok(Some(Level { entries, path, below, mount, holds_parts }))
    }
}

impl Source for LocalFiles {
    fn stat(&self, root: &Path, path: &Path) -> Result<Option<DirEntry>> {
        let Some(metadata) = unless_gone(fs::metadata(path)).at(path)? else { return Ok(None) };
        let mut way = path.ancestors().take_while(|it| *it != root).skip(usize::from(metadata.is_file()));
        Ok(Some(match metadata {
            _ if way.any(|it| it.is_symlink() && is_loop(it)) => DirEntry::Special,
            it if it.is_file() => DirEntry::File(stamp(&it, self.holds_parts(path))),
            it if it.is_dir() => DirEntry::Folder(Identity::of(&it)),
            _ => DirEntry::Special,
        }))
    }

    /// Follows links.
    fn list(&self, root: &Path, below: &Path, listing: &mut Listing) -> Result<()> {
        let top = if below.as_os_str().is_empty() { root.to_owned() } else { root.join(below) };
        let mut levels = Vec::from_iter(self.enter(top, below.to_owned())?);
        while let Some(level) = levels.last_mut() {
            let Some(Some(entry)) = unless_gone(level.entries.next().transpose()).at(&level.path)? else {
                levels.pop();
                continue;
            };
            let below = level.below.join(entry.file_name());
            if !(listing.admits)(&below) {
                continue;
            }
            let (path, is_link) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_symlink()));
            match unless_gone(if is_link { fs::metadata(&path) } else { entry.metadata() }).at(&path)? {
                Some(it) if it.is_file() => {
                    if is_link && let Some(id) = MountId::of(&path).filter(|&id| Some(id) != level.mount) {
                        listing.mounts.add(&path, id);
                    }
                    (listing.offer)(path, below, stamp(&it, level.holds_parts))?;
                }
                Some(it) if it.is_dir() && !(is_link && is_loop(&path)) => {
                    let Some(inner) = self.enter(path, below)? else { continue };
                    if let Some(id) = inner.mount.filter(|&id| Some(id) != level.mount) {
                        listing.mounts.add(&inner.path, id);
                    }
                    levels.push(inner);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn has_name(&self, folder: &Path, wanted: &dyn Fn(&str) -> bool) -> Result<bool> {
        let mut entries = fs::read_dir(folder).into_iter().flatten().map_while(Result::ok);
        Ok(entries.any(|entry| wanted(&entry.file_name().to_string_lossy())))
    }

    fn note_mount(&self, path: &Path, mounts: &mut Mounts) {
        if let Some(id) = MountId::of(path).filter(|_| !self.holds_parts(path)) {
            mounts.add(path, id);
        }
    }

    fn open(&self, path: &Path, seen: &Stamp) -> Result<Option<Arc<dyn Object>>> {
        let Some(file) = unless_gone(open(path)).at(path)? else { return Ok(None) };
        let is_part = self.holds_parts(path);
        let stamp = stamp(&file.metadata().at(path)?, is_part);
        Ok((stamp.identity == seen.identity).then(|| Arc::new(DiskFile { file, stamp, is_part }) as _))
    }

    /// Asking takes another open of each, so it is done only if the first is not in the page cache.
    #[cfg(target_os = "linux")]
    fn read_ahead(&self, paths: &[&Path]) {
        use rustix::fs::{Advice, fadvise};
        use rustix::io::{ReadWriteFlags, preadv2};

        let mut files = paths.iter().filter_map(|path| open(path).ok()).peekable();
        let peek =
            |file: &File| preadv2(file, &mut [io::IoSliceMut::new(&mut [0])], 0, ReadWriteFlags::NOWAIT);
        if files.peek().is_some_and(|first| peek(first) == Err(Errno::AGAIN)) {
            // It is a hint, so failure is harmless.
            files.for_each(|file| _ = fadvise(&file, 0, None, Advice::WillNeed));
        }
    }

    fn likeness(&self, path: &Path, was: Identity, is: Identity) -> Likeness {
        match was == is {
            true if is.is_unique() => Likeness::Same,
            true => Likeness::Unsure,
            false => mount::likeness(path, was, is),
        }
    }
}

struct DiskFile {
    file: File,
    stamp: Stamp,
    is_part: bool,
}

impl Object for DiskFile {
    fn stamp(&self) -> Stamp {
        self.stamp
    }

    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.read_at(into, offset)
    }

    fn is_unchanged(&self) -> io::Result<bool> {
        Ok(stamp(&self.file.metadata()?, self.is_part) == self.stamp)
    }

    fn outwait(&self, stamp: &Stamp) -> bool {
        self.is_part || stamp.outwait()
    }
}

/// Does not wait, should a FIFO have taken the file's place.
fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

fn stamp(metadata: &Metadata, is_part: bool) -> Stamp {
    let stamp = Stamp::of(metadata);
    Stamp { changed: if is_part { stamp.modified } else { stamp.changed }, ..stamp }
}

/// `None` for a path that has vanished, or is a link that leads nowhere.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) => Ok(None),
        result => result.map(Some),
    }
}

/// Whether a link leads to a directory that holds one on the way to the link.
fn is_loop(link: &Path) -> bool {
    let Ok(target) = link.canonicalize() else { return false };
    link.ancestors().skip(1).any(|above| above.canonicalize().is_ok_and(|above| above.starts_with(&target)))
}
