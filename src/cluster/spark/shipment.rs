//! The files that Spark ships to every executor: the binary, the config, and what scripts' commands name and import.
//!
//! Spark puts them all in one directory, so scripts travel under numbers. With a scratch folder, executors
//! fetch the binary from there.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::cluster::order;
use crate::cluster::scratch::ScratchFolder;
use crate::error::At;
use crate::frontend::toml::ConfigFile;
use crate::{Result, disk};

const BINARY: &str = "mrstream";
const MANIFEST: &str = "mrstream-manifest";

fn script_file(dir: &Path, number: usize) -> PathBuf {
    dir.join(format!("mrstream-script-{number}"))
}

/// A link to the binary, where executors have to fetch it themselves: Spark reads HDFS, but comes without a client
/// for S3.
pub(super) fn binary_link(scratch: Option<&ScratchFolder>) -> Result<Option<String>> {
    scratch.map_or(Ok(None), |scratch| scratch.store.link(&scratch.folder.join(BINARY)))
}

/// Copies the files into `dir` or `scratch`, and returns the paths and URLs of those that Spark is to ship.
pub(super) fn pack(config: &ConfigFile, dir: &Path, scratch: Option<&ScratchFolder>) -> Result<Vec<PathBuf>> {
    let is_below = |path: &str| {
        Path::new(path).components().all(|step| matches!(step, Component::Normal(_) | Component::CurDir))
    };
    let mut scripts: Vec<_> = config.script_paths()?.into_iter().collect();
    scripts.retain(|path| is_below(path) && config.base.join(path).is_file());

    let binary = std::env::current_exe().at(Path::new(BINARY))?;
    let (mut shipped, manifest) = (Vec::new(), dir.join(MANIFEST));
    let mut ship =
        |original: &Path, copy: PathBuf| fs::copy(original, &copy).map(|_| shipped.push(copy)).at(original);
    for (number, script) in scripts.iter().enumerate() {
        ship(&config.base.join(script), script_file(dir, number))?;
    }
    match scratch {
        Some(scratch) => scratch.store.upload(&binary, &scratch.folder.join(BINARY))?,
        None => ship(&binary, dir.join(BINARY))?,
    }
    fs::write(&manifest, order::encode(&(config, scripts))).at(&manifest)?;
    let is_linked = binary_link(scratch)?.is_some();
    let uploaded = scratch.filter(|_| !is_linked).map(|scratch| scratch.folder.join(BINARY));
    Ok(shipped.into_iter().chain([manifest]).chain(uploaded).collect())
}

/// The files, on an executor.
pub(super) struct Shipment<'a> {
    dir: &'a Path,
    pub config: ConfigFile,
    /// Their paths below the config's directory.
    scripts: Vec<String>,
}

impl<'a> Shipment<'a> {
    pub fn open(dir: &'a Path) -> Result<Self> {
        let (config, scripts) = order::load(&dir.join(MANIFEST))?;
        Ok(Self { dir, config, scripts })
    }

    /// Makes a directory in `parent` that holds the scripts as the config's does.
    pub fn unpack_scripts(&self, parent: &Path) -> Result<PathBuf> {
        let unpacked = parent.join("scripts");
        disk::create_dir(&unpacked)?;
        for (number, path) in self.scripts.iter().enumerate() {
            let copy = unpacked.join(path);
            disk::create_dirs(copy.parent().expect("it is below the directory"))?;
            fs::copy(script_file(self.dir, number), &copy).at(&copy)?;
        }
        Ok(unpacked)
    }
}
