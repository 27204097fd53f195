//! Paths as a config spells them, and the places on disk that they name.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::document::{KeyPath, Mistake};
use crate::Result;
use crate::error::At;
use crate::source::FileSet;
use crate::stores::Url;

/// The directory that a config's paths are relative to. It remembers where they have led, so that a copy on another
/// machine builds the same jobs without a look at them.
#[derive(Serialize, Deserialize)]
pub(crate) struct Base {
    #[serde(with = "crate::disk::any_path")]
    dir: PathBuf,
    resolved: Mutex<BTreeMap<OsString, OsString>>,
    /// False in such a copy.
    #[serde(skip)]
    pub(super) is_here: bool,
}

impl Deref for Base {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.dir
    }
}

impl Base {
    pub(super) fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.dir.join(path);
        let mut known = self.resolved.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(path.clone().into()).or_insert_with(|| resolve(&path).into()).clone().into()
    }
}

pub(super) fn base_of(config: &Path) -> Result<Base> {
    let absolute = std::path::absolute(config).at(config)?;
    let dir = resolve(absolute.parent().unwrap_or(&absolute));
    Ok(Base { dir, resolved: Mutex::default(), is_here: true })
}

/// The one spelling of an absolute path, without links or `..`. The end of it need not exist yet.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    /// As in Linux: a longer chain of links is taken for a loop.
    const MAX_LINKS: u32 = 40;
    let (mut resolved, mut links_left) = (PathBuf::new(), MAX_LINKS);
    descend(&mut resolved, path, &mut links_left);
    resolved
}

fn descend(resolved: &mut PathBuf, path: &Path, links_left: &mut u32) {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(component),
        }
        if *links_left > 0
            && let Ok(target) = resolved.read_link()
        {
            *links_left -= 1;
            resolved.pop();
            descend(resolved, &target, links_left);
        }
    }
}

pub(crate) fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

/// Tells whether a scan of `files` from `root`, which resolves to `real`, would find a file of some name in a
/// resolved directory.
pub(crate) fn finder(files: &FileSet, root: &Path, real: PathBuf) -> impl Fn(&Path, &str) -> bool {
    move |dir, file| match dir.strip_prefix(&real) {
        Ok(below) if below != "" => files.name_of(&root.join(below).join(file)).is_some(),
        _ => real.starts_with(dir),
    }
}

pub(super) fn directory(base: &Base, path: &str, place: &KeyPath) -> Result<PathBuf, Mistake> {
    check_local(path, place).and_then(|()| check_is_one(path, place)).map(|()| base.resolve(path))
}

pub(super) fn check_local(path: &str, place: &KeyPath) -> Result<(), Mistake> {
    check_spelling(path, place)?;
    if path.contains("://") {
        return Err(place.mistake(
            "this is a URL, which only an input or output can be; give a path on a mounted file system",
        ));
    }
    Ok(())
}

/// `None` unless the output is in a store.
pub(super) fn output_url(path: &str, place: &KeyPath) -> Result<Option<PathBuf>, Mistake> {
    let Some(url) = Url::of(Path::new(path)) else { return Ok(None) };
    check_spelling(path, place).and_then(|()| check_is_one(path, place))?;
    url.to_output().map(Some).map_err(|why| place.mistake(why))
}

fn check_is_one(path: &str, place: &KeyPath) -> Result<(), Mistake> {
    if path.contains(['*', '?']) { Err(place.mistake("this is a glob; name one directory")) } else { Ok(()) }
}

/// Refuses what is legal in a file name, but was surely meant as something else.
pub(super) fn check_spelling(path: &str, place: &KeyPath) -> Result<(), Mistake> {
    let escapes_a_wildcard = |after: &str| after.starts_with(['*', '?', '[', ']', '{', '}']);
    let backslash = path.split('\\').skip(1).any(|after| !escapes_a_wildcard(after));
    let problem = if path.trim().is_empty() {
        "the path is empty"
    } else if backslash || path.contains(char::is_control) {
        "the path has a backslash or a control character; write / between its directories"
    } else if path.trim() != path {
        "the path starts or ends with a space; take it out"
    } else if path == "~" || path.starts_with("~/") || path.starts_with('$') {
        "only a shell expands ~ and $; write the path in full, or a variable as ${NAME}"
    } else if path.contains("://") && Url::of(Path::new(path)).is_none() {
        "this is a URL, and only s3://, hdfs:// and, for an output, postgres:// are known; give one of those, or a path on a mounted file system"
    } else {
        return Ok(());
    };
    Err(place.mistake(problem))
}
