//! A config as it was read, with all the files that it names, from which any machine can build the same jobs.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::document::{self, KeyPath, Mistake, SqlFiles};
use super::keys::{ConfigKeys, Role};
use super::paths;
use super::variables::Variables;
use crate::source::{FileSet, Mounts, Scope};
use crate::{Error, Result};

/// Of `models`, and of each pattern in `include`.
const MAX_FILES: usize = 2000;

/// Files go by the paths that the config would give them.
#[derive(Serialize, Deserialize)]
pub(crate) struct ConfigFile {
    #[serde(with = "crate::disk::any_path")]
    pub(super) path: PathBuf,
    pub base: paths::Base,
    pub(super) text: String,
    /// The text of each.
    pub(super) included: BTreeMap<String, String>,
    models_dir: String,
    pub(super) models: Vec<String>,
    pub(super) sql_files: SqlFiles,
    pub(super) variables: Variables,
    /// What each job and node shares, for a machine that cannot ask their states.
    pub choices: Option<BTreeMap<String, String>>,
}

impl ConfigFile {
    /// One that names no other file.
    pub(super) fn of_text(path: &Path, text: String) -> Result<Self> {
        let (included, models_dir, models, sql_files, choices) = Default::default();
        let (base, mut variables) = (paths::base_of(path)?, Variables::default());
        variables.capture(&text);
        let path = path.to_owned();
        Ok(Self { path, base, text, included, models_dir, models, sql_files, variables, choices })
    }

    pub(super) fn list_models(&mut self, keys: &ConfigKeys) -> Result<(), Mistake> {
        let (Some(dir), place) = (&keys.models, KeyPath::top("models")) else { return Ok(()) };
        let dir = self.variables.expand(dir).map_err(|why| place.mistake(why))?;
        let dir = paths::directory(&self.base, &dir, &place)?;
        let found = self.find(&globset::escape(&dir.to_string_lossy()), "sql", &place)?;
        (self.models_dir, self.models) =
            (self.spell(&dir), found.iter().map(|path| self.spell(path)).collect());
        Ok(())
    }

    pub(super) fn read_included(&mut self, keys: &ConfigKeys) -> Result<(), Mistake> {
        let own = self.base.join(self.path.file_name().unwrap_or_default());
        for (item, pattern) in keys.include.iter().flat_map(|list| &list.0).enumerate() {
            let place = KeyPath::top("include").item(item);
            let pattern = self.variables.expand(pattern).map_err(|why| place.mistake(why))?;
            paths::check_local(&pattern, &place)?;
            for path in self.find(&pattern, "toml", &place)? {
                let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { continue };
                let path = paths::resolve(dir).join(name);
                if path != own {
                    let text = document::read(&path, "file").map_err(|why| place.mistake(why))?;
                    self.variables.capture(&text);
                    self.included.insert(self.spell(&path), text);
                }
            }
        }
        Ok(())
    }

    /// The file that `pattern` names, or else those that it finds and that have this extension. In order.
    fn find(&self, pattern: &str, extension: &str, place: &KeyPath) -> Result<Vec<PathBuf>, Mistake> {
        let files = FileSet::new(&self.base, &[pattern.into()], &[]).map_err(|why| place.mistake(why))?;
        if let Some(missing) = files.roots().iter().find(|root| !root.exists()) {
            return Err(place.mistake(format!("{} does not exist", missing.display())));
        }
        let (mut paths, named) = (Vec::new(), files.one_file());
        let listed = files.scan_in(Scope::All, &mut Mounts::default(), &mut |found| {
            if named.is_some()
                || found.path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
            {
                paths.push(found.path);
            }
            if paths.len() > MAX_FILES {
                return Err(Error::usage(format!("there are more than the limit of {MAX_FILES} files")));
            }
            Ok(())
        });
        listed.map_err(|why| place.mistake(why))?;
        paths.sort();
        Ok(paths)
    }

    fn spell(&self, path: &Path) -> String {
        path.strip_prefix(&*self.base).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// Where a file of the config is, as messages show it.
    pub(super) fn shown(&self, path: &str) -> PathBuf {
        self.path.with_file_name("").join(path)
    }

    /// By the innermost folder below `models` that says.
    pub(super) fn role_of(&self, model: &str) -> Role {
        let named = |folder: &OsStr| match folder.to_str()? {
            "views" => Some(Role::View),
            "tests" => Some(Role::Test),
            _ => None,
        };
        let below = Path::new(model).strip_prefix(&self.models_dir).unwrap_or(Path::new(model));
        below.iter().rev().find_map(named).unwrap_or_default()
    }

    /// Of all the text that was read.
    pub fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        let texts = [&self.text].into_iter().chain(self.included.values()).chain(&self.models);
        texts.chain(self.sql_files.values().flatten()).for_each(|text| hasher.update(text.as_bytes()));
        hasher.finalize()
    }

    /// Where the state is. The config may be wrong in all but its `state` line, or gone.
    pub fn likely_state(path: &Path) -> Option<PathBuf> {
        let text = String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
        let file = Self::of_text(path, text).ok()?;
        let state = |line: &str| Some(line.parse::<toml::Table>().ok()?.get("state")?.as_str()?.to_owned());
        let mut settings = file.text.lines().take_while(|line| !line.trim_start().starts_with('['));
        let state = settings.find_map(state).map(|state| file.variables.expand(&state));
        file.state(state.transpose().ok()?.as_deref()).ok()
    }

    /// The directory that the key `state` means.
    pub(super) fn state(&self, given: Option<&str>) -> Result<PathBuf, Mistake> {
        match given {
            Some(state) => paths::directory(&self.base, state, &KeyPath::top("state")),
            None => {
                Ok(self.base.resolve(Path::new(".mrstream").join(self.path.file_stem().unwrap_or_default())))
            }
        }
    }
}
