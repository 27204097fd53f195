//! What is written to an output directory, and how it is read back.

#[cfg(feature = "parquet")]
mod decimals;
mod delta;
mod directory;
mod formats;
mod lookups;
mod postgres;
mod postgres_server;
mod readers;
mod splicing;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

use crate::sandbox::Sandbox;

impl Sandbox {
    /// The inode and size of each part's file below `out`, by its path there.
    fn files(&self) -> BTreeMap<String, (u64, u64)> {
        let entries = walkdir::WalkDir::new(self.path("out")).into_iter().map(Result::unwrap);
        let parts = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("part-"));
        let described = parts.map(|entry| {
            let (path, metadata) =
                (entry.path().strip_prefix(self.path("out")), entry.path().metadata().unwrap());
            (path.unwrap().display().to_string(), (metadata.ino(), metadata.len()))
        });
        described.collect()
    }

    /// Runs the job, and returns the files that it has written anew.
    #[track_caller]
    fn rewritten(&self) -> Vec<String> {
        let before: Vec<_> = self.files().into_values().collect();
        self.once().succeeds();
        self.files().into_iter().filter(|(_, file)| !before.contains(file)).map(|(name, _)| name).collect()
    }

    #[track_caller]
    fn cat(&self) -> String {
        self.mrstream(&["cat", "job"]).succeeds().stdout
    }

    #[track_caller]
    fn get(&self, values: &[&str]) -> String {
        self.mrstream(&[&["get", "job"], values].concat()).succeeds().stdout
    }
}
