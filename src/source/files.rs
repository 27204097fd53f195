//! Finds the files of an input.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use globset::{GlobSet, GlobSetBuilder};
use rustix::io::Errno;

use super::pattern::{Pattern, glob, normalize, relative};
use crate::error::At;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) struct FileSet {
    base: PathBuf,
    patterns: Vec<Pattern>,
    exclude: GlobSet,
}

/// A regular file that a scan found.
pub(crate) struct Found {
    /// Absolute.
    pub path: PathBuf,
    /// The value of `file` in expressions, and what identifies the file within its input.
    pub name: Vec<u8>,
    pub metadata: Metadata,
}

impl FileSet {
    /// `patterns` are directories, files or globs, relative to the absolute `base`. Does not touch the disk.
    pub fn new(base: &Path, patterns: &[String], exclude: &[String]) -> Result<Self, String> {
        if patterns.is_empty() {
            return Err("name at least one directory, file or glob".into());
        }
        let base = normalize(base);
        let patterns = patterns.iter().map(|text| Pattern::new(&base, text)).collect::<Result<_, _>>()?;
        let mut globs = GlobSetBuilder::new();
        for text in exclude {
            globs.add(glob(text.trim_start_matches("./").trim_end_matches('/'))?);
        }
        Ok(Self { base, patterns, exclude: globs.build().map_err(|error| error.to_string())? })
    }

    /// For an input whose rows come from elsewhere.
    pub fn none() -> Self {
        Self { base: PathBuf::new(), patterns: Vec::new(), exclude: GlobSet::empty() }
    }

    /// Skips only the names that Hadoop does: those that start with `.` or `_`.
    pub fn with_hadoop_names(mut self) -> Self {
        self.patterns.iter_mut().for_each(|pattern| pattern.skipped_endings = &[]);
        self
    }

    /// The paths at or below which files can be found: each pattern up to its first wildcard.
    pub fn roots(&self) -> Vec<PathBuf> {
        self.patterns.iter().map(|pattern| pattern.root.clone()).collect()
    }

    /// Those of the roots that are mount points now. When such a share is unmounted, it leaves an empty
    /// directory behind, which a scan alone cannot tell from one whose files were deleted.
    pub fn mounted_roots(&self) -> Vec<PathBuf> {
        let device = |path: &Path| fs::metadata(path).ok().map(|metadata| metadata.dev());
        let is_mounted =
            |root: &PathBuf| device(root).zip(device(&root.join(".."))).is_some_and(|(a, b)| a != b);
        self.roots().into_iter().filter(is_mounted).collect()
    }

    /// Whether a change at `path`, which may be gone, can alter what a scan finds.
    pub fn concerns(&self, path: &Path) -> bool {
        self.patterns.iter().any(|pattern| {
            pattern.root.starts_with(path)
                || path.strip_prefix(&pattern.root).is_ok_and(|below| self.admits(pattern, below))
        })
    }

    /// Visits every file once, in no set order. A missing or unreadable directory is an error, never an empty listing.
    pub fn scan(&self, visit: &mut dyn FnMut(Found)) -> Result<()> {
        for (index, pattern) in self.patterns.iter().enumerate() {
            let before = self.root_metadata(pattern)?;
            if !before.is_dir() {
                let path = pattern.root.clone();
                if before.is_file() && self.owner(&path).is_some_and(|(owner, _)| owner == index) {
                    visit(Found { name: self.name(&path), path, metadata: before });
                }
                continue;
            }
            self.walk(pattern, &mut |path, below, metadata| {
                if self.patterns.len() == 1 {
                    visit(Found { name: below.into_os_string().into_vec(), path, metadata });
                } else if self.owner(&path).is_some_and(|(owner, _)| owner == index) {
                    visit(Found { name: self.name(&path), path, metadata });
                }
            })?;
            // Had the directory been moved meanwhile, its files would only have seemed to vanish.
            let after = self.root_metadata(pattern)?;
            if (before.dev(), before.ino()) != (after.dev(), after.ino()) {
                return Err(missing(pattern));
            }
        }
        Ok(())
    }

    /// The file at `path`, if a scan would find it.
    pub fn look(&self, path: &Path) -> Result<Option<Found>> {
        let Some((owner, below)) = self.owner(path) else { return Ok(None) };
        let Some(metadata) = unless_gone(fs::metadata(path)).at(path)? else {
            return self.root_metadata(&self.patterns[owner]).map(|_| None);
        };
        let mut directories = path.ancestors().take(below.iter().count()).skip(1);
        let is_found = metadata.is_file() && !directories.any(|it| it.is_symlink() && is_loop(it));
        Ok(is_found.then(|| Found { name: self.name(path), path: path.into(), metadata }))
    }

    /// The name that a scan would give a file at `path`, which may be gone.
    pub fn name_of(&self, path: &Path) -> Option<Vec<u8>> {
        self.owner(path).map(|_| self.name(path))
    }

    /// The file of that name as messages show it: its path from `base`.
    pub fn display(&self, name: &[u8]) -> String {
        let name = Path::new(OsStr::from_bytes(name));
        let path = match &self.patterns[..] {
            [Pattern { root, .. }] if root.ends_with(name) && !root.is_dir() => relative(&self.base, root),
            [Pattern { root, .. }] => relative(&self.base, &root.join(name)),
            _ => name.into(),
        };
        path.display().to_string()
    }

    fn name(&self, path: &Path) -> Vec<u8> {
        let name = match &self.patterns[..] {
            [Pattern { root, .. }] if root == path => path.file_name().unwrap_or_default().into(),
            [Pattern { root, .. }] => path.strip_prefix(root).unwrap_or(path).into(),
            _ => relative(&self.base, path),
        };
        name.into_os_string().into_vec()
    }

    /// The first pattern that takes a file at `path`, and the path below its root.
    fn owner<'p>(&self, path: &'p Path) -> Option<(usize, &'p Path)> {
        self.patterns.iter().enumerate().find_map(|(index, pattern)| {
            let below = path.strip_prefix(&pattern.root).ok()?;
            (self.admits(pattern, below) && pattern.selects(below)).then_some((index, below))
        })
    }

    /// Whether a scan looks at this path below a pattern's root.
    fn admits(&self, pattern: &Pattern, below: &Path) -> bool {
        let is_excluded = |below: &Path| {
            let path = normalize(&pattern.root.join(below));
            let name = Path::new(path.file_name().unwrap_or_default());
            [name, below, &relative(&self.base, &path), &path].iter().any(|it| self.exclude.is_match(it))
        };
        // The root's own name counts only where it is the file.
        let depth = below.iter().count();
        pattern.may_select(below)
            && (self.exclude.is_empty() || !below.ancestors().take(depth.max(1)).any(is_excluded))
    }

    /// Offers the files that a pattern takes, each with its path below the root too. Follows links.
    fn walk(&self, pattern: &Pattern, offer: &mut dyn FnMut(PathBuf, PathBuf, Metadata)) -> Result<()> {
        let mut pending = vec![(pattern.root.clone(), PathBuf::new())];
        while let Some((directory, below)) = pending.pop() {
            let listing = fs::read_dir(&directory).and_then(Iterator::collect::<io::Result<Vec<_>>>);
            let Some(entries) = unless_gone(listing).at(&directory)? else { continue };
            for entry in entries {
                let below = below.join(entry.file_name());
                if !self.admits(pattern, &below) {
                    continue;
                }
                let (path, is_link) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_symlink()));
                match unless_gone(if is_link { fs::metadata(&path) } else { entry.metadata() }).at(&path)? {
                    Some(it) if it.is_file() && pattern.selects(&below) => offer(path, below, it),
                    Some(it) if it.is_dir() && !(is_link && is_loop(&path)) => pending.push((path, below)),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn root_metadata(&self, pattern: &Pattern) -> Result<Metadata> {
        unless_gone(fs::metadata(&pattern.root)).at(&pattern.root)?.ok_or_else(|| missing(pattern))
    }
}

fn missing(pattern: &Pattern) -> Error {
    let root = pattern.root.display();
    Error::failed(format!("the input {root} is missing; create it, mount it, or correct the path"))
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
