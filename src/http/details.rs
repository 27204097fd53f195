//! One job's status, together with what it reads and writes.

use std::time::SystemTime;

use serde::Serialize;

use crate::actors::{InputProgress, JobContext, JobStatus, unix};
use crate::plan::{Input, Origin, clock};
use crate::value::Column;

#[derive(Serialize)]
pub(super) struct Details {
    #[serde(flatten)]
    report: JobStatus,
    time: f64,
    inputs: Vec<InputReport>,
    columns: Vec<ColumnReport>,
    output_format: String,
    changes: usize,
}

#[derive(Serialize)]
struct InputReport {
    table: Option<String>,
    paths: Vec<String>,
    upstream: Vec<String>,
    #[serde(flatten)]
    progress: InputProgress,
}

#[derive(Serialize)]
struct ColumnReport {
    name: String,
    r#type: String,
    is_aggregate: bool,
}

impl Details {
    pub fn of(context: &JobContext) -> Self {
        let input = |input: &Input| {
            let own = input.files.roots().into_iter().filter(|root| !input.files.outputs().contains(root));
            let paths = own.map(|root| root.display().to_string()).collect();
            InputReport {
                table: input.table.clone().or((input.origin == Origin::Clock).then(|| clock::NAME.into())),
                paths,
                upstream: input.upstream.clone(),
                progress: context.progress_of(input),
            }
        };
        let job = context.job.alone();
        let column = |(place, Column { name, kind, .. })| ColumnReport {
            name,
            r#type: kind.to_string(),
            is_aggregate: job.aggregates.get(place) == Some(&true),
        };
        Self {
            report: context.report(),
            time: unix(SystemTime::now()),
            inputs: job.inputs.iter().map(input).collect(),
            columns: Column::with_unique_names(job.program.columns())
                .into_iter()
                .enumerate()
                .map(column)
                .collect(),
            output_format: format!("{:?}", job.output.format).to_lowercase(),
            changes: job.output.changes,
        }
    }
}
