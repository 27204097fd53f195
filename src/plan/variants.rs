//! One job can be planned in several ways that give the same rows. Its state says which is in use.

use std::sync::Arc;

use super::Job;

impl Job {
    /// The way that a state was planned, unless the job has changed since.
    pub fn resumed(self: &Arc<Self>, meaning: &str, plan: &str) -> Option<Arc<Self>> {
        let job = match self.program.with_plan(plan) {
            Some(program) => Arc::new(Self { program, ..Self::clone(self) }),
            None => self.clone(),
        };
        (job.meaning() == meaning).then_some(job)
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
        self.program.meaning()
    }
}
