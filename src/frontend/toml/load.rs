//! Reads a config with all the files that it names, and builds its jobs.

use std::collections::BTreeSet;
use std::path::Path;

use super::document::{self, Document, SqlFiles};
use super::keys::ConfigKeys;
use super::project::Project;
use super::{Config, ConfigFile};
use crate::exec::script::{Imports, possible_paths};
use crate::frontend::sql;
use crate::plan::Sharing;
use crate::{Error, Result};

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self> {
        let mut file = Self::of_text(path, document::read(path, "config")?)?;
        let text = file.text.clone();
        let document = Document::parse(path.to_owned(), &text)?;
        let keys: ConfigKeys = document.keys()?;
        file.list_models(&keys)
            .and_then(|()| file.read_included(&keys))
            .map_err(|mistake| document.show(mistake, &SqlFiles::new()))?;
        let keys = Project::parse(&file)?.keys()?;
        let of_views = keys.views.into_values().filter_map(|view| view.sql_file);
        for name in keys.jobs.into_values().filter_map(|job| job.sql_file).chain(of_views) {
            let text = document::read(&file.base.join(&name), "query").map_err(|error| error.to_string());
            file.sql_files.insert(name, text);
        }
        Ok(file)
    }

    /// The jobs' scripts will start in `script_dir`, or for an included job where its file would lie from there.
    pub fn config(&self, script_dir: &Path) -> Result<Config> {
        let project = Project::parse(self)?;
        let (mut config, queries) =
            Config::build(&project.keys()?, &project, script_dir).map_err(|mistake| project.show(mistake))?;
        super::keys_hash::set(&mut config.jobs, self);
        let recorded = |name: &str| match &self.choices {
            Some(choices) => choices.get(name).cloned().unwrap_or_default(),
            None => Sharing::recorded(&config.settings.state_of(name)),
        };
        config.jobs = sql::share(config.jobs, queries, &config.settings, &recorded).map_err(Error::usage)?;
        Ok(config)
    }

    /// Whatever in the jobs' commands may name a file, and the files below the config's directory that they import.
    pub fn script_paths(&self) -> Result<BTreeSet<String>> {
        let mut paths = BTreeSet::new();
        for job in Project::parse(self)?.keys()?.jobs.values() {
            // The included file itself makes sure that its folder is there to start in.
            let own = self.included.keys().find(|path| Path::new(path).parent() == Some(&job.dir));
            for command in job.scripts().map(|script| &script.command) {
                let imported = Imports::new(&job.script_dir(&self.base), command).files();
                let named = possible_paths(command).map(|path| job.dir.join(path));
                let imported = imported.iter().filter_map(|path| path.strip_prefix(&*self.base).ok());
                let all = named.chain(imported.map(Path::to_owned));
                paths.extend(
                    all.filter_map(|path| path.into_os_string().into_string().ok()).chain(own.cloned()),
                );
            }
        }
        Ok(paths)
    }
}
