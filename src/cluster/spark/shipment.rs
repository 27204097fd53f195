//! The files that Spark ships to every executor: the binary, the config, and the files that scripts' commands name.
//!
//! Spark puts them all in one directory, so scripts travel under numbers.

use std::fs;
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

use crate::error::At;
use crate::frontend::toml::ConfigFile;
use crate::{Result, storage};

const BINARY: &str = "mrstream";
const MANIFEST: &str = "mrstream-manifest";

fn script_file(dir: &Path, number: usize) -> PathBuf {
    dir.join(format!("mrstream-script-{number}"))
}

/// Copies the files into `dir`, and returns their paths.
pub(super) fn pack(config: &ConfigFile, dir: &Path) -> Result<Vec<PathBuf>> {
    let is_below = |path: &str| {
        Path::new(path).components().all(|step| matches!(step, Component::Normal(_) | Component::CurDir))
    };
    let mut scripts: Vec<_> = config.script_paths()?.into_iter().collect();
    scripts.retain(|path| is_below(path) && config.base.join(path).is_file());

    let binary = std::env::current_exe().at(Path::new(BINARY))?;
    let mut copies = vec![(binary, dir.join(BINARY))];
    copies.extend(
        scripts.iter().enumerate().map(|(number, it)| (config.base.join(it), script_file(dir, number))),
    );
    copies.iter().try_for_each(|(original, copy)| fs::copy(original, copy).map(drop).at(original))?;
    let manifest = dir.join(MANIFEST);
    fs::write(&manifest, postcard::to_stdvec(&(config, scripts)).expect("it can be encoded"))
        .at(&manifest)?;
    Ok(copies.into_iter().map(|(_, copy)| copy).chain([manifest]).collect())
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
        let path = dir.join(MANIFEST);
        let manifest = postcard::from_bytes(&fs::read(&path).at(&path)?);
        let (config, scripts) = manifest.map_err(std::io::Error::other).at(&path)?;
        Ok(Self { dir, config, scripts })
    }

    /// A directory that holds the scripts as the config's does.
    pub fn unpack_scripts(&self) -> Result<TempDir> {
        let unpacked = tempfile::tempdir_in(self.dir).at(self.dir)?;
        for (number, path) in self.scripts.iter().enumerate() {
            let copy = unpacked.path().join(path);
            storage::create_dirs(copy.parent().expect("it is below the directory"))?;
            fs::copy(script_file(self.dir, number), &copy).at(&copy)?;
        }
        Ok(unpacked)
    }
}
