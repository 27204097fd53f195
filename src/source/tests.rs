//! Which files an input has, and what they are called.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

fn tree(files: &[&str]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for path in files.iter().map(|file| dir.path().join(file)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    dir
}

fn set(dir: &TempDir, patterns: &[&str], exclude: &[&str]) -> FileSet {
    let owned = |texts: &[&str]| texts.iter().map(ToString::to_string).collect::<Vec<_>>();
    FileSet::new(dir.path(), &owned(patterns), &owned(exclude)).unwrap()
}

/// The sorted names of a scan. An event about any of these files must lead to the same name.
fn names(files: &FileSet) -> Vec<String> {
    let mut names = Vec::new();
    let mut visit = |found: Found| {
        assert!(files.concerns(&found.path));
        assert_eq!(files.look(&found.path).unwrap(), Some(found.stamp));
        assert_eq!((files.name(&found.path), files.path(&found.name)), (found.name.clone(), found.path));
        names.push(found.name.escape_ascii().to_string());
    };
    files.scan(&mut visit).unwrap();
    names.sort();
    names
}

#[test]
fn hidden_and_unfinished_names_are_skipped() {
    let skipped = ["_in/.a", "_in/_SUCCESS", "_in/_logs/a", "_in/a~", "_in/b.tmp/a", "_in/c._COPYING_"];
    let dir = tree(&[&skipped[..], &["_in/a", "_in/d/e/b"]].concat());
    let files = set(&dir, &["_in"], &[]);
    assert_eq!(names(&files), ["a", "d/e/b"]);
    for path in skipped.map(|path| dir.path().join(path)) {
        assert!(!files.concerns(&path) && files.look(&path).unwrap().is_none());
    }
    assert_eq!(names(&files.with_hadoop_names()), ["a", "a~", "b.tmp/a", "c._COPYING_", "d/e/b"]);
}

#[test]
fn globs_and_lists_find_each_file_once() {
    let dir = tree(&["in/a.log", "in/b.txt", "in/2015/c.log", "in/2016/old/d.log", "in/[x] y/e.txt"]);
    let found = |patterns: &[&str], exclude: &[&str]| names(&set(&dir, patterns, exclude));
    assert_eq!(found(&["in/a.log"], &[]), ["a.log"]);
    assert_eq!(found(&["in/*.log"], &[]), ["a.log"]);
    assert_eq!(found(&["in/**/*.log"], &[]), ["2015/c.log", "2016/old/d.log", "a.log"]);
    assert_eq!(found(&["in/201[6-9]"], &[]), ["2016/old/d.log"]);
    assert_eq!(found(&["in/[x] y"], &[]), ["[x] y/e.txt"]);
    assert_eq!(found(&["in/*.none"], &[]), [""; 0]);
    assert_eq!(found(&["in/2015", "./in/*/c.log", "in/b.txt"], &[]), ["in/2015/c.log", "in/b.txt"]);
    assert_eq!(found(&["in"], &["*.txt", "old/"]), ["2015/c.log", "a.log"]);
    assert_eq!(found(&["in"], &["2015/*", "in/2016/**", "*.txt"]), ["a.log"]);
}

#[test]
fn links_are_followed_and_only_regular_files_are_read() {
    let dir = tree(&["in/sub/a", "elsewhere/b"]);
    let path = |path: &str| dir.path().join(path);
    for (link, target) in [("up", ".."), ("self", "self"), ("broken", "gone"), ("far", "../../elsewhere")] {
        symlink(target, path("in/sub").join(link)).unwrap();
    }
    rustix::fs::mkfifoat(rustix::fs::CWD, path("in/fifo"), rustix::fs::Mode::RWXU).unwrap();
    fs::write(path("in").join(OsStr::from_bytes(b"\xFF")), "").unwrap();
    let files = set(&dir, &["in"], &[]);
    assert_eq!(names(&files), ["\\xff", "sub/a", "sub/far/b"]);
    assert!(files.look(&path("in/sub/up/sub/a")).unwrap().is_none());
}

#[test]
fn a_missing_input_is_not_an_empty_one() {
    let dir = tree(&["in/a"]);
    let (files, file) = (set(&dir, &["in"], &[]), dir.path().join("in/a"));
    fs::remove_file(&file).unwrap();
    assert!(names(&files).is_empty() && files.look(&file).unwrap().is_none());
    fs::remove_dir(dir.path().join("in")).unwrap();
    assert!(files.scan(&mut |_| {}).unwrap_err().to_string().contains("is missing"));
    assert!(files.look(&file).is_err());
}

#[test]
fn messages_show_the_path_from_the_config() {
    let dir = tree(&["in/in", "more/b"]);
    assert_eq!(set(&dir, &["in"], &[]).display(b"in"), "in/in");
    assert_eq!(set(&dir, &["more/b"], &[]).display(b"b"), "more/b");
    assert_eq!(set(&dir, &["in", "more"], &[]).display(b"more/b"), "more/b");
}

#[test]
fn mount_points_are_known() {
    let dir = tree(&["in/a"]);
    let mut mounts = Mounts::default();
    set(&dir, &["/proc/sys/kernel/ostype"], &[]).scan_in(Scope::All, &mut mounts, &mut |_| Ok(())).unwrap();
    let mounts: Vec<_> = mounts.into_list().collect();
    assert!(matches!(&mounts[..], [mount] if mount.point.starts_with("/proc") && mount.is_mounted()));
    assert!(!Mount { point: dir.path().join("in"), entrance: dir.path().join("in") }.is_mounted());
}
