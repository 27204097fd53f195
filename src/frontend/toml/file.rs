//! A config as it was read, from which any machine can build the same jobs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::document::{self, Document};
use super::values::OrScript;
use super::{Config, paths};
use crate::Result;
use crate::exec::script::Script;

#[derive(Serialize, Deserialize)]
pub(crate) struct ConfigFile {
    #[serde(with = "crate::storage::any_path")]
    pub(super) path: PathBuf,
    /// The directory that its paths are relative to.
    #[serde(with = "crate::storage::any_path")]
    pub base: PathBuf,
    pub(super) text: String,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { text: document::read(path)?, base: paths::base_of(path)?, path: path.to_owned() })
    }

    /// The jobs' scripts will start in `script_dir`.
    pub fn config(&self, script_dir: &Path) -> Result<Config> {
        let document = Document::parse(&self.path, &self.text)?;
        Config::build(&document.keys()?, &document, self, script_dir)
            .map_err(|mistake| document.show(mistake))
    }

    /// Whatever in the jobs' commands may name a file.
    pub fn script_paths(&self) -> Result<BTreeSet<String>> {
        let keys = Document::parse(&self.path, &self.text)?.keys()?;
        let scripts = keys.jobs.values().flat_map(|job| {
            let combine = job.combine.as_ref().and_then(OrScript::script);
            [job.map.as_ref(), combine, job.reduce.as_ref().and_then(OrScript::script)]
        });
        Ok(scripts.flatten().flat_map(|it| Script::possible_paths(&it.command)).map(str::to_owned).collect())
    }
}
