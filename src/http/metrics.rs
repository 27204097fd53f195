//! `/metrics`: what the actors have recorded, and the engine's status at this moment, as Prometheus reads them.

use std::collections::HashSet;

use actix_web::web::{self, Data};
use actix_web::{HttpRequest, HttpResponse};
use metrics::{Label, Unit, counter, describe_counter, describe_gauge, gauge};
use metrics_exporter_prometheus::LabelSet;
use metrics_exporter_prometheus::formatting::{write_help_line, write_metric_line, write_type_line};

use super::{AppState, Problem, Report, guard};
use crate::actors::{Engine, Figure, JobState, JobStatus, MetricSample, Registry};

pub(super) async fn scrape(app: Data<AppState>, request: HttpRequest) -> Result<HttpResponse, Problem> {
    let may_read = guard::may_read(&app.access, &request);
    let gather = move || {
        // A new registry for each scrape, so that a removed job or counter leaves no series behind.
        let (status, mut samples) = (Registry::default(), app.engine.samples());
        let report = if may_read { app.report() } else { without_data(app.report(), &app.engine) };
        status.record(|| record(&report));
        status.record(crate::stores::record_metrics);
        samples.append(&mut status.samples());
        samples.append(&mut app.gauges.samples(&app.engine.jobs(), may_read));
        render(samples)
    };
    let text = web::block(gather).await?;
    Ok(HttpResponse::Ok().content_type("text/plain; version=0.0.4; charset=utf-8").body(text))
}

/// A script or a Rust job may name its counters after what is in the rows. Only those that the config names stay.
fn without_data(mut report: Report, engine: &Engine) -> Report {
    let jobs = engine.jobs();
    for JobStatus { name, counters, .. } in &mut report.jobs {
        let job = jobs.iter().find(|it| it.job.name == *name);
        let named: HashSet<_> = job.into_iter().flat_map(|it| it.job.program.counter_names()).collect();
        counters.retain(|counter, _| named.contains(counter));
    }
    report
}

fn render(mut samples: Vec<MetricSample>) -> String {
    samples.sort_by(|one, other| one.key.name().cmp(other.key.name()));
    let mut text = String::new();
    for family in samples.chunk_by(|one, next| one.key.name() == next.key.name()) {
        let MetricSample { key, help, figure } = &family[0];
        let kind = match figure {
            Figure::Counter(_) => "counter",
            Figure::Gauge(_) => "gauge",
            Figure::Histogram(_) => "histogram",
        };
        write_help_line(&mut text, key.name(), None, None, help);
        write_type_line(&mut text, key.name(), None, None, kind);
        family.iter().for_each(|sample| write_sample(&mut text, sample));
        text.push('\n');
    }
    text
}

fn write_sample(text: &mut String, MetricSample { key, figure, .. }: &MetricSample) {
    // The exporter takes a backslash for an escape where it can, which would merge distinct names.
    let labels = key.labels().map(|it| Label::new(it.key().to_owned(), it.value().replace('\\', r"\\")));
    let labels = LabelSet::from_key_and_global(&("", labels.collect::<Vec<_>>()).into(), &Default::default());
    let mut line = |suffix, bound: Option<String>, value: f64| {
        write_metric_line(text, key.name(), suffix, &labels, bound.map(|bound| ("le", bound)), value, None);
    };
    match figure {
        Figure::Counter(value) | Figure::Gauge(value) => line(None, None, *value),
        Figure::Histogram(values) => {
            let buckets = values.buckets().map(|(bound, count)| (bound.to_string(), count));
            for (bound, count) in buckets.chain([("+Inf".to_owned(), values.count)]) {
                line(Some("bucket"), Some(bound), count as f64);
            }
            line(Some("sum"), None, values.sum);
            line(Some("count"), None, values.count as f64);
        }
    }
}

fn record(report: &Report) {
    process(&Series::under(&[]));
    daemon(&Series::under(&[]), report);
    let version = Series::under(&[("version", &report.version)]);
    version.gauge("mrstream_build_info", "Always 1; the version is a label.", 1_u64);
    for it in &report.jobs {
        let name = ("job_name", it.name.as_str());
        job(&Series::under(&[name]), it);
        for (series, help, counters) in [
            ("mrstream_job_counters", "The job's own counters, as published.", &it.counters),
            ("mrstream_job_built_in_counters", "The built-in counters, as published.", &it.built_in_counters),
        ] {
            for (counter, total) in counters {
                Series::under(&[name, ("counter", counter)]).real(series, help, *total as f64);
            }
        }
    }
}

fn daemon(series: &Series, report: &Report) {
    series.gauge("mrstream_memory_budget_bytes", "The `memory` setting.", report.memory_budget_bytes);
    series.gauge("mrstream_memory_reserved_bytes", "The budget in use.", report.memory_reserved_bytes);
    let has_failed = report.reload_error.is_some();
    series.gauge("mrstream_reload_failed", "1 if the last reload was refused.", has_failed);
}

fn job(series: &Series, job: &JobStatus) {
    series.gauge("mrstream_job_ready", "1 once the output has been up to date.", job.ready);
    series.gauge("mrstream_job_failed", "1 while the job is failed.", job.state == JobState::Failed);
    series.gauge("mrstream_job_waiting", "1 while it waits for another job.", job.state == JobState::Waiting);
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
    if let Some(test) = &job.test {
        series.gauge("mrstream_test_failing", "1 while the test gives rows.", test.failing);
    }
    if let Some(time) = job.published_at {
        series.real("mrstream_job_last_publish_timestamp_seconds", "When it last published.", time);
        series.real("mrstream_job_last_publish_duration_seconds", "How long that took.", job.publish_seconds);
    }
}

/// The names are those of Prometheus' own client libraries.
fn process(series: &Series) {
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

/// The series that share some labels.
struct Series(Vec<Label>);

impl Series {
    fn under(labels: &[(&'static str, &str)]) -> Self {
        Self(labels.iter().map(|&(name, value)| Label::new(name, value.to_owned())).collect())
    }

    fn count(&self, name: &'static str, help: &'static str, total: u64) {
        describe_counter!(name, help);
        counter!(name, self.0.clone()).absolute(total);
    }

    fn seconds(&self, name: &'static str, help: &'static str, total: f64) {
        describe_counter!(name, Unit::Nanoseconds, help);
        counter!(name, self.0.clone()).absolute((total * 1e9) as u64);
    }

    fn gauge(&self, name: &'static str, help: &'static str, value: impl Into<u64>) {
        self.real(name, help, value.into() as f64);
    }

    fn real(&self, name: &'static str, help: &'static str, value: f64) {
        describe_gauge!(name, help);
        gauge!(name, self.0.clone()).set(value);
    }
}
