//! A config as it was read, from which any machine can build the same jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::document::{self, Document, SqlFiles};
use super::keys::JobKeys;
use super::{Config, paths};
use crate::exec::script::{Imports, possible_paths};
use crate::frontend::sql;
use crate::plan::Sharing;
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
pub(crate) struct ConfigFile {
    #[serde(with = "crate::disk::any_path")]
    pub(super) path: PathBuf,
    pub base: paths::Base,
    pub(super) text: String,
    pub(super) sql_files: SqlFiles,
    /// What each job and node shares, for a machine that cannot ask their states.
    pub choices: Option<BTreeMap<String, String>>,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self> {
        let (text, base) = (document::read(path, "config")?, paths::base_of(path)?);
        let files = Document::parse(path, &text)?.keys()?.jobs.into_values().filter_map(|job| job.sql_file);
        let read =
            |file: &String| document::read(&base.join(file), "query").map_err(|error| error.to_string());
        let sql_files = files.map(|file| (file.clone(), read(&file))).collect();
        Ok(Self { text, base, path: path.to_owned(), sql_files, choices: None })
    }

    /// Of all the text that was read.
    pub(super) fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        let texts = [&self.text].into_iter().chain(self.sql_files.values().flatten());
        texts.for_each(|text| hasher.update(text.as_bytes()));
        hasher.finalize()
    }

    /// The jobs' scripts will start in `script_dir`.
    pub fn config(&self, script_dir: &Path) -> Result<Config> {
        let document = Document::parse(&self.path, &self.text)?;
        let (mut config, queries) = Config::build(&document.keys()?, &document, self, script_dir)
            .map_err(|mistake| document.show(mistake, &self.sql_files))?;
        super::keys_hash::set(&mut config.jobs, &self.text, &self.sql_files);
        let recorded = |name: &str| match &self.choices {
            Some(choices) => choices.get(name).cloned().unwrap_or_default(),
            None => Sharing::recorded(&config.settings.state_of(name)),
        };
        config.jobs = sql::share(config.jobs, queries, &config.settings, &recorded).map_err(Error::usage)?;
        Ok(config)
    }

    /// Whatever in the jobs' commands may name a file, and the files below the config's directory that they import.
    pub fn script_paths(&self) -> Result<BTreeSet<String>> {
        let keys = Document::parse(&self.path, &self.text)?.keys()?;
        let mut paths = BTreeSet::new();
        for command in keys.jobs.values().flat_map(JobKeys::scripts).map(|script| &script.command) {
            let imported = Imports::new(&self.base, command).files();
            let imported = imported.iter().filter_map(|path| path.strip_prefix(&*self.base).ok()?.to_str());
            paths.extend(possible_paths(command).chain(imported).map(str::to_owned));
        }
        Ok(paths)
    }
}
