//! `/metrics`: the engine's status, as Prometheus reads it.
//!
//! Each scrape fills a new recorder, so a removed job or counter leaves no series behind, and a program
//! that uses the Rust API keeps the global recorder for itself.

use std::collections::BTreeSet;

use actix_web::HttpResponse;
use actix_web::web::{self, Data};
use metrics::{Key, Label, Level, Metadata, Recorder};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};

use super::report::ActorReport;
use super::{JobReport, Problem, Report, Site};
use crate::actors::JobState;

pub(super) async fn scrape(site: Data<Site>) -> Result<HttpResponse, Problem> {
    let text = web::block(move || render(&site.report())).await?;
    Ok(HttpResponse::Ok().content_type("text/plain; version=0.0.4; charset=utf-8").body(text))
}

fn render(report: &Report) -> String {
    let mut sheet = Sheet::new();
    process(&mut sheet.under(&[]));
    daemon(&mut sheet.under(&[]), report);
    let version = [("version", report.version.as_str())];
    sheet.under(&version).gauge("mrstream_build_info", "Always 1; the version is a label.", 1_u64);
    for it in &report.jobs {
        let name = ("job_name", it.name.as_str());
        job(&mut sheet.under(&[name]), it);
        for it in &it.actors {
            actor(
                &mut sheet.under(&[name, ("actor", it.actor.name()), ("index", &it.index.to_string())]),
                it,
            );
        }
        for (series, help, counters) in [
            ("mrstream_job_counters", "The job's own counters, as published.", &it.counters),
            ("mrstream_job_built_in_counters", "The built-in counters, as published.", &it.built_in_counters),
        ] {
            for (counter, total) in counters {
                sheet.under(&[name, ("counter", counter)]).real(series, help, *total as f64);
            }
        }
    }
    sheet.render()
}

fn daemon(series: &mut Series, report: &Report) {
    series.gauge("mrstream_memory_budget_bytes", "The `memory` setting.", report.memory_budget_bytes);
    series.gauge("mrstream_memory_reserved_bytes", "The budget in use.", report.memory_reserved_bytes);
    series.gauge(
        "mrstream_reload_failed",
        "1 if the last SIGHUP was refused.",
        report.reload_error.is_some(),
    );
}

fn job(series: &mut Series, job: &JobReport) {
    series.gauge("mrstream_job_ready", "1 once the output has been up to date.", job.ready);
    series.gauge("mrstream_job_failed", "1 while the job is failed.", job.state == JobState::Failed);
    series.gauge("mrstream_job_input_missing", "1 while an input is missing.", job.input_missing);
    series.count("mrstream_job_restarts_total", "Restarts after a failure.", job.restarts);
    series.gauge("mrstream_job_pending_files", "Changed files not yet stored.", job.pending_files);
    series.gauge("mrstream_job_pending_bytes", "Input bytes not yet stored.", job.pending_bytes);
    series.real("mrstream_job_lag_seconds", "Age of the oldest unpublished change.", job.lag_seconds);
    series.gauge("mrstream_job_input_files", "Files that the state holds.", job.input_files);
    series.gauge("mrstream_job_input_bytes", "Size of the files that the state holds.", job.input_bytes);
    series.gauge("mrstream_job_runs", "Sorted runs on disk.", job.runs);
    series.gauge("mrstream_job_run_bytes", "Size of the sorted runs.", job.run_bytes);
    series.count("mrstream_job_compactions_total", "Merges of runs into fewer.", job.compactions);
    series.gauge("mrstream_job_generation", "The number of the published generation.", job.generation);
    series.gauge("mrstream_job_output_rows", "Rows in the output.", job.output_rows);
    series.gauge("mrstream_job_output_bytes", "Size of the output's parts.", job.output_bytes);
    series.gauge("mrstream_job_rejected_records", "Records and files that stand rejected.", job.rejected);
    if let Some(time) = job.published_at {
        series.real("mrstream_job_last_publish_timestamp_seconds", "When it last published.", time);
        series.real("mrstream_job_last_publish_duration_seconds", "How long that took.", job.publish_seconds);
    }
}

fn actor(series: &mut Series, actor: &ActorReport) {
    series.count("mrstream_actor_records_total", "Records that the actor has passed on.", actor.records);
    series.count("mrstream_actor_bytes_total", "Bytes that the actor has passed on.", actor.bytes);
    series.seconds("mrstream_actor_busy_seconds_total", "Time at work.", actor.busy_seconds);
    series.seconds("mrstream_actor_blocked_seconds_total", "Time waiting for room.", actor.blocked_seconds);
    series.gauge("mrstream_actor_queued_bytes", "Bytes sent to it and not yet done.", actor.queued_bytes);
    series.gauge("mrstream_actor_queue_capacity_bytes", "The queue's limit.", actor.queue_capacity_bytes);
}

/// The names are those of Prometheus' own client libraries.
fn process(series: &mut Series) {
    let process = metrics_process::collector::collect();
    if let Some(seconds) = process.cpu_seconds_total {
        series.seconds("process_cpu_seconds_total", "User and system CPU time.", seconds);
    }
    for (name, help, value) in [
        ("process_resident_memory_bytes", "Resident memory.", process.resident_memory_bytes),
        ("process_virtual_memory_bytes", "Virtual memory.", process.virtual_memory_bytes),
        ("process_open_fds", "Open file descriptors.", process.open_fds),
        ("process_max_fds", "The limit on open file descriptors.", process.max_fds),
        ("process_threads", "Threads.", process.threads),
        ("process_start_time_seconds", "When the process started.", process.start_time_seconds),
    ] {
        if let Some(value) = value {
            series.gauge(name, help, value);
        }
    }
}

/// One scrape's series.
struct Sheet {
    recorder: PrometheusRecorder,
    /// The `metrics` crate counts in whole numbers, so these counters are kept as gauges until the end.
    fractional_counters: BTreeSet<&'static str>,
}

impl Sheet {
    fn new() -> Self {
        Self { recorder: PrometheusBuilder::new().build_recorder(), fractional_counters: BTreeSet::new() }
    }

    fn under(&mut self, labels: &[(&'static str, &str)]) -> Series<'_> {
        // The exporter takes a backslash for an escape where it can, which would merge distinct names.
        let labels = labels.iter().map(|(name, value)| Label::new(*name, value.replace('\\', r"\\")));
        Series { sheet: self, labels: labels.collect() }
    }

    fn render(self) -> String {
        self.fractional_counters.iter().fold(self.recorder.handle().render(), |text, name| {
            text.replacen(&format!("# TYPE {name} gauge\n"), &format!("# TYPE {name} counter\n"), 1)
        })
    }
}

/// The series that share some labels.
struct Series<'a> {
    sheet: &'a mut Sheet,
    labels: Vec<Label>,
}

const METADATA: Metadata = Metadata::new(module_path!(), Level::INFO, None);

impl Series<'_> {
    fn count(&mut self, name: &'static str, help: &'static str, total: u64) {
        let recorder = &self.sheet.recorder;
        recorder.describe_counter(name.into(), None, help.into());
        recorder.register_counter(&Key::from_parts(name, self.labels.clone()), &METADATA).absolute(total);
    }

    fn seconds(&mut self, name: &'static str, help: &'static str, total: f64) {
        self.sheet.fractional_counters.insert(name);
        self.real(name, help, total);
    }

    fn gauge(&mut self, name: &'static str, help: &'static str, value: impl Into<u64>) {
        self.real(name, help, value.into() as f64);
    }

    fn real(&mut self, name: &'static str, help: &'static str, value: f64) {
        let recorder = &self.sheet.recorder;
        recorder.describe_gauge(name.into(), None, help.into());
        recorder.register_gauge(&Key::from_parts(name, self.labels.clone()), &METADATA).set(value);
    }
}
