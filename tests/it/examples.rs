//! Every example in `config/examples` gives the rows that it shows in `expected`.

use std::fs;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use crate::sandbox::{CONFIG, Sandbox};

#[test]
fn each_example_gives_its_expected_output() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("config/examples");
    let index = fs::read_to_string(examples.join("README.md")).unwrap();
    let folders = fs::read_dir(&examples).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|path| path.is_dir()).collect();
    assert_eq!(folders.len(), index.matches(&format!("/{CONFIG})")).count(), "the README lists each example");

    for example in folders {
        let sandbox = copy_of(&example);
        sandbox.mrstream(&["--once", "--now", "2024-05-01T12:00:00Z"]).succeeds();
        let expected = sandbox.list("expected");
        assert!(!expected.is_empty(), "{} expects nothing", example.display());
        for file in expected {
            let rows = sandbox.output(&format!("out/{}", file.trim_end_matches(".txt")));
            assert_eq!(rows, sandbox.read(format!("expected/{file}")), "{file} of {}", example.display());
        }
    }
}

/// Leaves out any output and state from a run in the checkout.
fn copy_of(example: &Path) -> Sandbox {
    let sandbox = Sandbox::new();
    let is_own = |entry: &DirEntry| {
        entry.depth() != 1 || !["out", ".mrstream"].iter().any(|name| entry.file_name() == *name)
    };
    for entry in WalkDir::new(example).into_iter().filter_entry(is_own) {
        let path = entry.unwrap().into_path();
        if path.is_file() {
            sandbox.write(path.strip_prefix(example).unwrap(), fs::read(&path).unwrap());
        }
    }
    sandbox
}
