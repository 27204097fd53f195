//! Which files an input has, and what they are called.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{GlobSet, GlobSetBuilder};

use super::disk::Disk;
use super::mount::Mounts;
use super::object::{Entry, Likeness, Listing, Object, Source};
use super::pattern::{Pattern, Skipped, glob, normalize, relative};
use super::stamp::{Identity, Stamp};
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(crate) struct FileSet {
    base: PathBuf,
    patterns: Vec<Pattern>,
    exclude: GlobSet,
    /// The patterns and the excluded globs as they were written.
    spelling: [Vec<String>; 2],
    disk: Arc<Disk>,
    /// The user's promise that files only grow.
    pub append_only: bool,
}

impl PartialEq for FileSet {
    fn eq(&self, other: &Self) -> bool {
        self.base == other.base && self.spelling == other.spelling
    }
}

/// A regular file that a scan found.
pub(crate) struct Found {
    /// Absolute.
    pub path: PathBuf,
    /// The value of `file` in expressions, and what identifies the file within its input.
    pub name: Vec<u8>,
    pub stamp: Stamp,
}

/// The files that a scan covers.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    All,
    /// The file at a path, or those in the folder there. It may be gone, and must lie below a root.
    At(&'a Path),
}

impl FileSet {
    /// `patterns` are directories, files or globs, relative to the absolute `base`. Does not touch the disk.
    pub fn new(base: &Path, patterns: &[String], exclude: &[String]) -> Result<Self, String> {
        if patterns.is_empty() {
            return Err("name at least one directory, file or glob".into());
        }
        let (base, spelling) = (normalize(base), [patterns.to_vec(), exclude.to_vec()]);
        let patterns = patterns.iter().map(|text| Pattern::new(&base, text)).collect::<Result<_, _>>()?;
        let mut globs = GlobSetBuilder::new();
        for text in exclude {
            globs.add(glob(text.trim_start_matches("./").trim_end_matches('/'))?);
        }
        let exclude = globs.build().map_err(|error| error.to_string())?;
        Ok(Self { base, patterns, exclude, spelling, disk: Arc::default(), append_only: false })
    }

    /// For an input whose rows come from elsewhere.
    pub fn none() -> Self {
        Self::default()
    }

    /// Skips only the names that Hadoop does: those that start with `.` or `_`.
    pub fn with_hadoop_names(mut self) -> Self {
        self.patterns.iter_mut().for_each(|pattern| pattern.skipped = Skipped::Hidden);
        self
    }

    /// Says which folders, as the roots spell them, are other jobs' outputs.
    pub fn with_outputs(self, outputs: Vec<PathBuf>) -> Self {
        Self { disk: Arc::new(Disk { outputs }), ..self }
    }

    /// The paths at or below which files can be found: each pattern up to its first wildcard.
    pub fn roots(&self) -> Vec<PathBuf> {
        self.patterns.iter().map(|pattern| pattern.root.clone()).collect()
    }

    /// Whether some path can be a file of both.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let nests = |a: &Pattern, b: &Pattern| a.root.starts_with(&b.root) || b.root.starts_with(&a.root);
        self.patterns.iter().any(|own| other.patterns.iter().any(|other| nests(own, other)))
    }

    /// Whether a change at `path`, which may be gone, can alter what a scan finds.
    pub fn concerns(&self, path: &Path) -> bool {
        self.patterns.iter().any(|pattern| {
            pattern.root.starts_with(path)
                || path.strip_prefix(&pattern.root).is_ok_and(|below| self.admits(pattern, below))
        })
    }

    /// What to scan after a change at `path`.
    pub fn scope_of<'p>(&self, path: &'p Path) -> Scope<'p> {
        let is_root = self.patterns.iter().any(|pattern| pattern.root.starts_with(path));
        if is_root { Scope::All } else { Scope::At(path) }
    }

    /// Visits every file once, in no set order.
    pub fn scan(&self, visit: &mut dyn FnMut(Found)) -> Result<()> {
        self.scan_in(Scope::All, &mut Mounts::default(), &mut |found| {
            visit(found);
            Ok(())
        })
    }

    /// Also notes the mounts that it meets. A missing or unreadable folder is an error, never an empty listing.
    pub fn scan_in(
        &self,
        scope: Scope,
        mounts: &mut Mounts,
        visit: &mut dyn FnMut(Found) -> Result<()>,
    ) -> Result<()> {
        for (index, pattern) in self.patterns.iter().enumerate() {
            let (source, root) = (self.source(&pattern.root), &pattern.root);
            let (top, below) = match scope {
                Scope::All => (&**root, Path::new("")),
                Scope::At(path) => match path.strip_prefix(root) {
                    Ok(below) if self.admits(pattern, below) => (path, below),
                    _ => continue,
                },
            };
            let owns = |path: &Path| self.owner(path) == Some(index);
            let entry = source.stat(root, top)?;
            if let Some(Entry::File(stamp)) = entry {
                if matches!(scope, Scope::All) {
                    source.note_mount(root, mounts);
                }
                if owns(top) {
                    visit(Found { name: self.name(top), path: top.to_owned(), stamp })?;
                }
                continue;
            }
            let before = self.root_identity(pattern)?;
            if !matches!(entry, Some(Entry::Folder(_))) {
                continue;
            }
            source.note_mount(top, mounts);
            let mut offer = |path: PathBuf, below: PathBuf, stamp| match self.patterns.len() {
                1 if pattern.selects(&below) => {
                    visit(Found { name: below.into_os_string().into_vec(), path, stamp })
                }
                2.. if owns(&path) => visit(Found { name: self.name(&path), path, stamp }),
                _ => Ok(()),
            };
            let admits = |below: &Path| self.admits(pattern, below);
            source.list(root, below, &mut Listing { admits: &admits, offer: &mut offer, mounts })?;
            // Had the folder been moved meanwhile, its files would only have seemed to vanish.
            if self.root_identity(pattern)?.map(|it| it.inode) != before.map(|it| it.inode) {
                return Err(missing(pattern));
            }
        }
        Ok(())
    }

    /// The stamp of the file at `path`, if a scan would find one.
    pub fn look(&self, path: &Path) -> Result<Option<Stamp>> {
        let Some(pattern) = self.owner(path).map(|index| &self.patterns[index]) else { return Ok(None) };
        match self.source(path).stat(&pattern.root, path)? {
            Some(Entry::File(stamp)) => Ok(Some(stamp)),
            _ => self.root_identity(pattern).map(|_| None),
        }
    }

    /// `None` unless the file that a scan has `seen` is still at `path`. It may have changed since.
    pub fn open(&self, path: &Path, seen: &Stamp) -> Result<Option<Arc<dyn Object>>> {
        self.source(path).open(path, seen)
    }

    /// Whether the file that `is` at `path` can be one that `was` there or elsewhere.
    pub fn likeness(&self, path: &Path, was: Identity, is: Identity) -> Likeness {
        match was == is {
            true if is.is_unique() => Likeness::Same,
            true => Likeness::Unsure,
            false => self.source(path).likeness(path, was, is),
        }
    }

    /// A warning, if there are files with content and all of them are skipped for their names.
    pub fn skipped_warning(&self) -> Option<String> {
        let (mut all, skipped) = (self.clone(), RefCell::new(None));
        all.patterns.retain(|pattern| !self.disk.outputs.iter().any(|it| pattern.root.starts_with(it)));
        all.patterns.iter_mut().for_each(|pattern| pattern.skipped = Skipped::None);
        // Any error ends the search, which is so also at the first file that is read.
        let search = |files: &Self, visit: &dyn Fn(Found) -> Result<()>| {
            files.scan_in(Scope::All, &mut Mounts::default(), &mut |found| visit(found))
        };
        search(self, &|_| Err(Error::cancelled())).ok()?;
        let _ = search(&all, &|found| match found.stamp.size {
            0 => Ok(()),
            _ => {
                skipped.replace(Some(found.path));
                Err(Error::cancelled())
            }
        });
        let file = relative(&self.base, &skipped.into_inner()?);
        Some(format!(
            "every file of the input is skipped for its name, such as {}: below an input, a name must not start \
             with . or _ or end as an unfinished file's does; rename it, or give its own path as the input",
            file.display()
        ))
    }

    /// The name that a scan would give a file at `path`, which may be gone.
    pub fn name_of(&self, path: &Path) -> Option<Vec<u8>> {
        self.owner(path).map(|_| self.name(path))
    }

    /// Whether the input is one file, and not a folder.
    pub fn is_one_file(&self) -> bool {
        let is_file = |root| matches!(self.source(root).stat(root, root), Ok(Some(Entry::File(_))));
        matches!(&self.patterns[..], [Pattern { root, .. }] if is_file(root))
    }

    /// Where the file of that name is, unless the input [is one file](Self::is_one_file).
    pub fn path_in_folder(&self, name: &[u8]) -> PathBuf {
        let name = Path::new(OsStr::from_bytes(name));
        match &self.patterns[..] {
            [Pattern { root, .. }] => root.join(name),
            _ => normalize(&self.base.join(name)),
        }
    }

    /// Where the file of that name is.
    pub fn path(&self, name: &[u8]) -> PathBuf {
        match &self.patterns[..] {
            [Pattern { root, .. }] if root.ends_with(OsStr::from_bytes(name)) && !self.is_folder(root) => {
                root.clone()
            }
            _ => self.path_in_folder(name),
        }
    }

    /// The file of that name as messages show it: its path from `base`.
    pub fn display(&self, name: &[u8]) -> String {
        relative(&self.base, &self.path(name)).display().to_string()
    }

    /// The name of a file at `path`. Those in a folder at `path` have names that start with this and a slash.
    pub fn name(&self, path: &Path) -> Vec<u8> {
        let name = match &self.patterns[..] {
            [Pattern { root, .. }] if root == path => path.file_name().unwrap_or_default().into(),
            [Pattern { root, .. }] => path.strip_prefix(root).unwrap_or(path).into(),
            _ => relative(&self.base, path),
        };
        name.into_os_string().into_vec()
    }

    fn source(&self, _path: &Path) -> &dyn Source {
        &*self.disk
    }

    fn is_folder(&self, root: &Path) -> bool {
        matches!(self.source(root).stat(root, root), Ok(Some(Entry::Folder(_))))
    }

    /// The first pattern that takes a file at `path`.
    fn owner(&self, path: &Path) -> Option<usize> {
        self.patterns.iter().position(|pattern| {
            path.strip_prefix(&pattern.root)
                .is_ok_and(|below| self.admits(pattern, below) && pattern.selects(below))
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

    /// Of a root that is a folder. One that is missing is an error.
    fn root_identity(&self, pattern: &Pattern) -> Result<Option<Identity>> {
        match self.source(&pattern.root).stat(&pattern.root, &pattern.root)? {
            Some(Entry::Folder(identity)) => Ok(Some(identity)),
            Some(_) => Ok(None),
            None => Err(missing(pattern)),
        }
    }
}

fn missing(pattern: &Pattern) -> Error {
    let root = pattern.root.display();
    Error::failed(format!("the input {root} is missing; create it, mount it, or correct the path"))
}
