//! Ways to see from outside what a job shows, reads and leaves behind.

use std::ops::Range;

use crate::sandbox::{CONFIG, Daemon, Sandbox, eventually};

/// The state of the job of [`Sandbox::with_job`].
pub const STATE: &str = ".mrstream/jobs/jobs/job";

/// Numbered lines, which sort as their numbers do.
pub fn lines(numbers: Range<usize>) -> String {
    numbers.map(|number| format!("{number:07}\n")).collect()
}

/// A job whose daemon has started, and has only events to go by from now on.
pub fn watched(keys: &str) -> (Sandbox, Daemon) {
    let sandbox = Sandbox::with_settings("rescan = '1h'\nsettle = '20ms'", keys);
    let daemon = sandbox.daemon();
    eventually(|| daemon.get("/readyz").0 == 200);
    (sandbox, daemon)
}

#[track_caller]
pub fn job_figure(daemon: &Daemon, name: &str) -> u64 {
    daemon.json("/api/v1/jobs/job")[name].as_u64().unwrap()
}

impl Sandbox {
    /// Like [`Sandbox::with_job`], with top-level keys.
    pub fn with_settings(settings: &str, keys: &str) -> Self {
        let sandbox = Self::with_job(keys);
        sandbox.write(CONFIG, format!("{settings}\n{}", sandbox.read(CONFIG)));
        sandbox
    }

    /// Waits until `out` has these rows.
    #[track_caller]
    pub fn shows(&self, rows: &str) -> &Self {
        eventually(|| self.output("out") == rows);
        self
    }

    /// The paths of the job's runs.
    pub fn runs(&self) -> Vec<String> {
        self.list(format!("{STATE}/runs")).iter().map(|name| format!("{STATE}/runs/{name}")).collect()
    }
}
