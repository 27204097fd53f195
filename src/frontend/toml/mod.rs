//! Turns a TOML file into settings and jobs, or into an error that shows the line to change.

mod chain;
mod document;
mod file;
mod gauges;
mod hints;
mod inferred;
mod job;
pub(crate) mod keyed;
mod keys;
mod keys_hash;
mod live;
mod load;
mod one_off;
mod paths;
mod project;
mod reading_keys;
mod scripted;
mod sql;
mod surroundings;
mod ticks;
mod values;
mod variables;
mod views;
mod writing;

use std::path::Path;
use std::sync::Arc;

use self::chain::JobGraph;
use self::document::{KeyPath, Mistake};
pub(crate) use self::file::ConfigFile;
pub(crate) use self::inferred::InferredTable;
pub(crate) use self::job::check_name;
use self::keys::ConfigKeys;
pub(crate) use self::keys::{MAX_MEMORY, MAX_REDUCERS, MAX_THREADS, MIN_MEMORY, OutputFormat};
use self::live::LivePlanner;
pub(crate) use self::one_off::{OneOff, PathTable, show as show_in_query};
pub(crate) use self::paths::{finder, overlap, resolve};
use self::project::Project;
use crate::daemon::Served;
use crate::frontend::sql::Queries;
use crate::plan::expr::PatternLimits;
use crate::plan::live::Planner;
use crate::plan::{Job, Settings};
use crate::suggest::did_you_mean;
use crate::{Error, Result};

const MAX_JOBS: usize = 1000;

pub(crate) struct Config {
    pub settings: Settings,
    /// In the file's order, except that each comes after the jobs and nodes that it reads.
    pub jobs: Vec<Job>,
    pub views: Vec<String>,
    pub planner: Arc<dyn Planner>,
}

impl Config {
    /// Reads and checks the file. Creates nothing, and needs no input to exist.
    pub fn load(path: &Path) -> Result<Self> {
        let file = ConfigFile::read(path)?;
        file.config(&file.base)
    }

    fn build(keys: &ConfigKeys, project: &Project, script_dir: &Path) -> Result<(Self, Queries), Mistake> {
        let file @ ConfigFile { base, sql_files, .. } = project.file;
        let state = file.state(keys.state.as_deref())?;
        let settings = Settings { config_checksum: Some(file.checksum()), ..keys.settings(state) };
        PatternLimits::new(settings.memory, settings.threads).enter();

        let mut entries: Vec<_> = keys.jobs.iter().map(|(name, keys)| (name.as_str(), keys)).collect();
        if entries.is_empty() && !keys.tables.values().any(keys::TableKeys::is_stored) {
            let advice =
                "there are no jobs; add a [jobs.NAME] table with an `output`, and `sql` or an `input`";
            return Err(KeyPath::top("jobs").mistake(advice));
        }
        entries.sort_by_cached_key(|(name, keys)| project.position(&keys.role.place(name)));
        if let Some((name, keys)) = entries.get(MAX_JOBS) {
            return Err(keys
                .role
                .place(name)
                .mistake(format!("a config may have {MAX_JOBS} jobs and tests")));
        }
        let graph = JobGraph::new(base, &settings.state, keys, &entries, sql_files)?;
        let (mut jobs, queries, sources) = job::build_all(&graph, script_dir)?;
        let views = graph.views.iter().map(|(name, query, _)| query.as_view(name));
        let planner = Arc::new(LivePlanner::new(&settings, sources, views.collect()));
        ticks::set(&mut jobs, &graph);
        gauges::check_apart(&jobs)?;
        Ok((Self { settings, jobs, views: keys.views.keys().cloned().collect(), planner }, queries))
    }

    /// For a job that no file describes.
    pub fn of_job(settings: &Settings, job: &Job) -> Self {
        let planner = Arc::new(LivePlanner::of_job(settings, job));
        Self { settings: settings.clone(), jobs: vec![job.clone()], views: Vec::new(), planner }
    }

    pub fn into_served(self) -> Served {
        Served { settings: self.settings, jobs: self.jobs, planner: self.planner }
    }

    /// Those that the file names, which nodes are not.
    pub fn named_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| !job.is_node())
    }

    pub fn job(&self, name: &str) -> Result<&Job> {
        self.named_jobs().find(|job| job.name == name).ok_or_else(|| {
            if self.views.iter().any(|view| view == name) {
                let cure = format!("`mrstream query` with \"SELECT * FROM {name}\" prints its rows");
                return Error::usage(format!("`{name}` is a view, which keeps no rows; {cure}"));
            }
            let names = || self.named_jobs().map(|job| job.name.as_str());
            let all = || format!("the config has {}", names().collect::<Vec<_>>().join(", "));
            let advice = did_you_mean(name, names()).unwrap_or_else(all);
            Error::usage(format!("there is no job `{name}`; {advice}"))
        })
    }

    /// Keeps the named jobs and all that they read, or every job if none is named.
    pub fn select(mut self, names: &[String]) -> Result<Self> {
        if names.is_empty() {
            return Ok(self);
        }
        names.iter().try_for_each(|name| self.job(name).map(drop))?;
        let mut wanted = names.to_vec();
        for job in self.jobs.iter().rev() {
            if wanted.contains(&job.name) {
                wanted.extend_from_slice(&job.upstream);
            }
        }
        self.settings.leaves_jobs_out = true;
        self.jobs.retain(|job| wanted.contains(&job.name));
        Ok(self)
    }
}

/// The JSON Schema of a config file, for editors.
pub(crate) fn schema() -> String {
    let generator = schemars::generate::SchemaSettings::draft07()
        .with_transform(schemars::transform::RecursiveTransform(keys::tidy_for_toml));
    format!("{:#}\n", generator.into_generator().into_root_schema_for::<ConfigKeys>().as_value())
}
