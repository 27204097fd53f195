//! A line for each job: small enough to ask for every second, with hundreds of jobs and a slow link.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use super::Report;
use crate::actors::{JobContext, JobState, JobStatus};

pub(super) type Overview = Report<OverviewRow>;

#[derive(Serialize)]
pub(super) struct OverviewRow {
    name: String,
    state: JobState,
    #[serde(skip_serializing_if = "Option::is_none")]
    test: Option<TestRow>,
    generation: u64,
    output_rows: u64,
    rejected: u64,
    lag_seconds: f64,
    upstream: Vec<String>,
}

#[derive(Serialize)]
struct TestRow {
    failing: bool,
}

impl Overview {
    pub(super) fn new(report: Report, contexts: &[Arc<JobContext>]) -> Self {
        let Report { version, time, memory_budget_bytes, memory_reserved_bytes, reload_error, jobs } = report;
        let mut upstream: HashMap<_, _> =
            contexts.iter().map(|it| (it.job.name.clone(), it.job.alone().upstream.clone())).collect();
        let line =
            |JobStatus { name, state, test, generation, output_rows, rejected, lag_seconds, .. }| {
                let (upstream, test) = (
                    upstream.remove(&name).unwrap_or_default(),
                    test.map(|test| TestRow { failing: test.failing }),
                );
                OverviewRow { name, state, test, generation, output_rows, rejected, lag_seconds, upstream }
            };
        let jobs = jobs.into_iter().map(line).collect();
        Self { version, time, memory_budget_bytes, memory_reserved_bytes, reload_error, jobs }
    }
}
