//! Keeps nodes out of sight: their work shows as their readers', and their states go when no job needs them.

use std::path::Path;
use std::sync::Arc;

use super::context::JobContext;
use super::read_progress::InputProgress;
use super::runtime::Metrics;
use super::status::{JobStatus, StageStatus};
use crate::plan::{Input, Job, Settings, Sharing};
use crate::{Result, disk};

impl JobContext {
    /// Where its actors count. A node's do so for its first reader.
    pub(super) fn actor_metrics(&self) -> Arc<Metrics> {
        self.first_readers_metrics.get().unwrap_or(&self.metrics).clone()
    }

    fn node_of(&self, input: &Input) -> Option<&Arc<Self>> {
        let name = input.origin.sender().filter(|name| Sharing::is_node(name))?;
        self.sources.iter().find(|source| source.job.name == *name)
    }

    /// Those that it reads, and theirs.
    pub(super) fn nodes(&self) -> Vec<&Arc<Self>> {
        self.job.nodes(&self.sources, |source| &source.job)
    }

    /// Adds the stages of its nodes and then its own, which name their inputs by their places among `tables`.
    pub(super) fn report_stages(&self, tables: &[Input], all: &mut Vec<StageStatus>) {
        let (job, mut ends) = (self.planned(), Vec::new());
        for node in job.inputs.iter().map(|input| self.node_of(input)) {
            node.inspect(|node| node.report_stages(tables, all));
            ends.push(node.map(|_| all.len() - 1));
        }
        let first = all.len();
        for mut stage in self.metrics.stages(job.program.stages()) {
            if self.job.is_node() || self.job.sharing.alone.is_some() {
                let place =
                    |&input: &usize| tables.iter().position(|table| table.name() == job.inputs[input].name());
                let own = stage.from_stages.iter().map(|own| first + own);
                stage.from_stages =
                    stage.from_inputs.iter().filter_map(|&input| ends[input]).chain(own).collect();
                stage.from_inputs = stage.from_inputs.iter().filter_map(place).collect();
                stage.from_inputs.sort();
            }
            all.push(stage);
        }
    }

    /// Of one of the inputs that its config names, whether it or its nodes read that.
    pub fn progress_of(&self, table: &Input) -> InputProgress {
        let readers = self.nodes().into_iter().map(|node| &**node).chain([self]);
        let of_reader = |reader: &Self| {
            let is_it = |input: &Input| input.name() == table.name() && input.files == table.files;
            Some(reader.status().reading.of(reader.job.inputs.iter().position(is_it)?))
        };
        readers.filter_map(of_reader).fold(InputProgress::default(), InputProgress::and)
    }

    pub(super) fn report_nodes(&self, status: &mut JobStatus) {
        status.pending_bytes = status.reading.pending_bytes();
        for node in self.nodes() {
            let node = node.status();
            status.pending_files += node.pending_files;
            status.pending_bytes += node.reading.pending_bytes();
            status.restarts += node.restarts;
            status.input_missing |= node.input_missing;
        }
        let is_in_stage = status.error.is_some() && !status.input_missing;
        status.stages.iter_mut().for_each(|stage| stage.failed &= is_in_stage);
    }
}

/// Removes the states of nodes that no job reads, or that are now planned otherwise. Only the `running` jobs have
/// theirs open.
pub(super) fn reclaim(settings: &Settings, running: &[&Job], starting: &[&Job]) -> Result<()> {
    for name in disk::list(&settings.nodes_dir())? {
        let dir = settings.nodes_dir().join(name);
        let is_owner = |job: &&&Job| settings.state_of(&job.name) == dir;
        let is_needed = match starting.iter().find(is_owner) {
            Some(node) => Sharing::recorded(&dir) == node.sharing.choice,
            None => settings.leaves_jobs_out || running.iter().any(|job| is_owner(&job)),
        };
        if !is_needed {
            remove(&dir)?;
        }
    }
    Ok(())
}

/// The choice goes first, so that what a crash leaves is reclaimed at the next start.
pub(super) fn remove(dir: &Path) -> Result<()> {
    Sharing::forget(dir).and_then(|()| disk::remove(dir))
}
