//! One job can be planned in several ways that give the same rows. Its state says which is in use.

use std::sync::Arc;

use super::{Input, Job, Origin};
use crate::source::FileSet;

impl Origin {
    /// The jobs whose changes it takes.
    pub fn senders(&self) -> &[String] {
        match self {
            Self::Files | Self::Parts(_) => &[],
            Self::Lines(jobs) => jobs,
            Self::Rows(job) => std::slice::from_ref(job),
        }
    }
}

impl Job {
    /// The same job reading other jobs' changes in place of their parts, if it can.
    pub fn by_changes(&self) -> Option<Self> {
        if !self.inputs.iter().any(|input| matches!(input.origin, Origin::Parts(_))) {
            return None;
        }
        let by_changes = |input: &Input| match &input.origin {
            Origin::Parts(jobs) => {
                Input { files: FileSet::none(), origin: Origin::Lines(jobs.clone()), ..input.clone() }
            }
            _ => input.clone(),
        };
        let inputs = self.inputs.iter().map(by_changes).collect();
        Some(Self { inputs, program: self.program.signed()?, ..self.clone() })
    }

    /// The way to plan a new state.
    pub fn preferred(self: &Arc<Self>) -> Arc<Self> {
        self.by_changes().map_or_else(|| self.clone(), Arc::new)
    }

    /// The way that a state was planned, unless the job has changed since.
    pub fn resumed(self: &Arc<Self>, meaning: &str, choices: &str) -> Option<Arc<Self>> {
        let job = match self.program.with_choices(choices) {
            Some(program) => Arc::new(Self { program, ..Self::clone(self) }),
            None => self.clone(),
        };
        [job.preferred(), job].into_iter().find(|job| job.meaning() == meaning)
    }

    /// Which inputs' files show their own separators.
    pub fn detection(&self) -> Vec<bool> {
        self.inputs.iter().map(|input| input.reading.detects_separator()).collect()
    }

    /// What it takes from around it: the files that its scripts import, and values from its inputs' paths.
    pub fn borrowings(&self) -> String {
        let folders = self.inputs.iter().enumerate();
        let folders =
            folders.filter_map(|(at, it)| Some(format!("; input {at} in {}", it.reading.given_folders()?)));
        self.program.imports() + &String::from_iter(folders)
    }

    /// With [`Self::detection`] and [`Self::borrowings`], everything that decides what its state holds.
    pub fn meaning(&self) -> String {
        let by_changes = self.inputs.iter().any(|input| matches!(input.origin, Origin::Lines(_)));
        self.program.meaning() + if by_changes { "; by changes" } else { "" }
    }
}
