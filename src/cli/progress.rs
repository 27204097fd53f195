//! How far a run has come: a bar on a terminal, and otherwise a line now and then.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::actors::{JobState, JobStatus, Role, Status};
use crate::frontend::query::Observer;
use crate::logging;

const BETWEEN_LINES: Duration = Duration::from_secs(5);
const TEMPLATE: &str = "{spinner} {elapsed:>3} [{bar:24}] {percent:>3}% read  {wide_msg}";

pub(super) struct Bars;

impl Observer for Bars {
    fn finding_types(&self, bytes: u64) -> Box<dyn Fn(u64) + Sync> {
        let bar = Bar::new(bytes, "finding columns and types");
        Box::new(move |bytes| bar.advance(bytes))
    }

    fn running(&self) -> Box<dyn FnMut(&Status)> {
        let (bar, mut work) = (Bar::new(0, ""), HashMap::new());
        Box::new(move |status| bar.show(status, &mut work))
    }
}

/// Shows how much of some files has been read.
struct Bar {
    /// Hidden unless standard error is a terminal.
    bar: ProgressBar,
    last_line: Mutex<Instant>,
}

impl Bar {
    fn new(total: u64, doing: &str) -> Self {
        let bar = if logging::is_json() { ProgressBar::hidden() } else { ProgressBar::no_length() };
        let style =
            ProgressStyle::with_template(TEMPLATE).expect("the template is valid").progress_chars("=> ");
        let bar = bar.with_style(style).with_message(doing.to_owned());
        if total > 0 {
            bar.set_length(total);
        }
        logging::make_way_for(Some(bar.clone()));
        Self { bar, last_line: Mutex::new(Instant::now()) }
    }

    /// Files that are read a second time start the bar again.
    fn advance(&self, bytes: u64) {
        if bytes > 0 && self.bar.length().is_some_and(|total| self.bar.position() >= total) {
            self.bar.set_position(0);
        }
        self.bar.inc(bytes);
        self.log();
    }

    /// Shows the files of jobs. `work` has the most bytes that each has had pending: its share of the bar.
    fn show(&self, status: &Status, work: &mut HashMap<String, u64>) {
        let (mut read, mut total) = (0, 0);
        for job in &status.jobs {
            let work = work.entry(job.name.clone()).or_default();
            *work = job.pending_bytes.max(*work);
            total += *work;
            // Readers count decompressed bytes, which can outrun the size of the files.
            read += match job.state {
                JobState::Ingesting => bytes_read(job).min(*work),
                _ => *work - job.pending_bytes,
            };
        }
        self.bar.set_length(total.max(u64::from(!self.bar.is_hidden())));
        self.bar.set_position(read);
        self.bar.set_message(Vec::from_iter(status.jobs.iter().filter_map(activity)).join(", "));
        self.log();
    }

    fn log(&self) {
        let mut last_line = self.last_line.lock();
        if self.bar.is_hidden() && last_line.elapsed() >= BETWEEN_LINES {
            *last_line = Instant::now();
            let (read, total, doing) =
                (self.bar.position(), self.bar.length().unwrap_or(0), self.bar.message());
            tracing::info!(read, total, "read {} of {}; {doing}", ByteSize(read), ByteSize(total));
        }
    }
}

impl Drop for Bar {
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
