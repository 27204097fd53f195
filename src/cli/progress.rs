//! How far a run has come: a bar on a terminal, and otherwise a line now and then.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressStyle};

use crate::actors::{JobState, JobStatus, Role, Status};
use crate::logging;

const BETWEEN_LINES: Duration = Duration::from_secs(5);
const TEMPLATE: &str = "{spinner} {elapsed:>3} [{bar:24}] {percent:>3}% read  {wide_msg}";

pub(super) struct Progress {
    /// Hidden unless standard error is a terminal.
    bar: ProgressBar,
    last_line: Instant,
    /// The most bytes that each job has had pending: its share of the bar.
    work: HashMap<String, u64>,
}

impl Progress {
    pub fn new() -> Self {
        let bar = if logging::is_json() { ProgressBar::hidden() } else { ProgressBar::no_length() };
        bar.set_style(
            ProgressStyle::with_template(TEMPLATE).expect("the template is valid").progress_chars("=> "),
        );
        logging::make_way_for(Some(bar.clone()));
        Self { bar, last_line: Instant::now(), work: HashMap::new() }
    }

    pub fn show(&mut self, status: &Status) {
        let (mut read, mut total) = (0, 0);
        for job in &status.jobs {
            let work = self.work.entry(job.name.clone()).or_default();
            *work = job.pending_bytes.max(*work);
            total += *work;
            // Readers count decompressed bytes, which can outrun the size of the files.
            read += if job.state == JobState::Ingesting {
                bytes_read(job).min(*work)
            } else {
                *work - job.pending_bytes
            };
        }
        let doing: Vec<_> = status.jobs.iter().filter_map(activity).collect();
        let doing = doing.join(", ");
        if !self.bar.is_hidden() {
            self.bar.set_length(total.max(1));
            self.bar.set_position(read);
            self.bar.set_message(doing);
        } else if self.last_line.elapsed() >= BETWEEN_LINES {
            self.last_line = Instant::now();
            tracing::info!(read, total, "read {} of {}; {doing}", ByteSize(read), ByteSize(total));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        logging::make_way_for(None);
        self.bar.finish_and_clear();
    }
}

fn bytes_read(job: &JobStatus) -> u64 {
    job.actors.iter().filter(|actor| actor.role == Role::Reader).map(|actor| actor.bytes).sum()
}

fn activity(job: &JobStatus) -> Option<String> {
    match job.state {
        JobState::Ingesting => Some(format!("{}: mapping and sorting", job.name)),
        JobState::Publishing => Some(format!("{}: merging and reducing", job.name)),
        JobState::Starting | JobState::Current | JobState::Waiting | JobState::Failed => None,
    }
}
