//! What a job has to do with the **nodes**: hidden jobs, each of which computes a sub-plan for all that have it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Job, Settings};
use crate::{Result, disk};

/// No job's name has a colon.
const NODE: &str = "shared:";
const FILE: &str = "sharing.json";

#[derive(Clone, Default)]
pub(crate) struct Sharing {
    /// What the planner chose, which it is to find in the state next time. Empty if there was nothing to choose.
    pub choice: String,
    /// If it reads nodes, the same job without them.
    pub alone: Option<Arc<Job>>,
}

impl Sharing {
    pub fn node_name(signature: usize) -> String {
        format!("{NODE}{signature:016x}")
    }

    pub fn is_node(name: &str) -> bool {
        name.starts_with(NODE)
    }

    /// What messages call a job or a node.
    pub fn called(name: &str) -> String {
        if Self::is_node(name) { "a shared sub-plan".into() } else { format!("job `{name}`") }
    }

    /// The choice of the state in `dir`. One that is lost is made afresh, which costs at most a rebuild.
    pub fn recorded(dir: &Path) -> String {
        std::fs::read_to_string(dir.join(FILE)).unwrap_or_default()
    }

    pub fn record(&self, dir: &Path) -> Result<()> {
        if self.choice.is_empty() || Self::recorded(dir) == self.choice {
            return Ok(());
        }
        disk::create_dirs(dir)?;
        Self::forget(dir)?;
        disk::write(&dir.join(FILE), self.choice.as_bytes())?.sync()
    }

    pub fn forget(dir: &Path) -> Result<()> {
        disk::remove(&dir.join(FILE))
    }
}

impl Job {
    pub fn is_node(&self) -> bool {
        Sharing::is_node(&self.name)
    }

    /// The nodes that it reads and theirs, each as often as it is read. They are the `job`s of some `among`.
    pub fn nodes<'a, T>(&self, among: &'a [T], job: fn(&T) -> &Self) -> Vec<&'a T> {
        let names = self.inputs.iter().filter_map(|input| input.origin.sender());
        let named = |name: &String| among.iter().find(|other| job(other).name == *name);
        let nodes = names.filter(|name| Sharing::is_node(name)).filter_map(named);
        nodes.flat_map(|node| job(node).nodes(among, job).into_iter().chain([node])).collect()
    }

    /// As its user has written it.
    pub fn alone(&self) -> &Self {
        self.sharing.alone.as_deref().unwrap_or(self)
    }
}

impl Settings {
    pub fn nodes_dir(&self) -> PathBuf {
        self.state.join("shared")
    }

    /// Where the job or node of this name has its state.
    pub fn state_of(&self, name: &str) -> PathBuf {
        match name.strip_prefix(NODE) {
            Some(signature) => self.nodes_dir().join(signature),
            None => self.state.join("jobs").join(name),
        }
    }
}
