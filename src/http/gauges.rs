//! Jobs' rows as gauges. They are read at the first scrape of each generation, so no round waits for that.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use bumpalo::Bump;
use metrics::{Key, Label};
use parking_lot::Mutex;

use crate::actors::{Figure, JobContext, MetricSample};
use crate::format::{Encoder, tuples};
use crate::plan::{Exported, Gauges, Job};
use crate::publish::{Lookup, Publication};
use crate::spelling::as_column;
use crate::value::time::SECOND;
use crate::value::{Timestamp, Value, float};
use crate::{Error, Result};

const MAX_LABEL_BYTES: usize = 1024;

/// What was last read of each job, by its name.
#[derive(Default)]
pub(super) struct ResultGauges(Mutex<HashMap<String, ReadRows>>);

struct ReadRows {
    context: Weak<JobContext>,
    generation: u64,
    rows: Result<Rows>,
}

/// The values of each row, by its labels.
type Rows = BTreeMap<Vec<Arc<str>>, Vec<Option<f64>>>;

impl ResultGauges {
    /// Without `may_read` it says only that they are not exported, since labels and values are the jobs' data.
    pub fn samples(&self, jobs: &[Arc<JobContext>], may_read: bool) -> Vec<MetricSample> {
        let (mut known, mut samples) = (self.0.lock(), Vec::new());
        known.retain(|_, read| jobs.iter().any(|context| read.context.as_ptr() == Arc::as_ptr(context)));
        for context in jobs.iter().filter(|context| !context.job.output.gauges.values.is_empty()) {
            let rows = may_read.then(|| current(&mut known, context)).flatten();
            samples.push(MetricSample {
                key: Key::from_parts(
                    "mrstream_job_result_exported",
                    vec![Label::new("job_name", context.job.name.clone())],
                ),
                help: "1 if this scrape has the job's `metrics`.".into(),
                figure: Figure::Gauge(rows.is_some().into()),
            });
            samples.extend(
                rows.into_iter().flatten().flat_map(|(labels, values)| of_row(context, labels, values)),
            );
        }
        samples
    }
}

fn current<'a>(known: &'a mut HashMap<String, ReadRows>, context: &Arc<JobContext>) -> Option<&'a Rows> {
    // A job warns of too many rows as it publishes them.
    let publication = context.publication().ok()?.filter(|last| last.marker.rows() <= Gauges::MAX_ROWS)?;
    let (job, generation) = (&context.job.name, publication.marker.generation);
    let last = known.get(job);
    if last.is_none_or(|last| last.generation != generation) {
        let rows = read(&context.job, publication);
        if let Err(why) = &rows
            && last.is_none_or(|last| last.rows.is_ok())
        {
            tracing::warn!(job, "{job}: exports no `metrics`: {why}");
        }
        known.insert(job.clone(), ReadRows { context: Arc::downgrade(context), generation, rows });
    }
    known[job].rows.as_ref().ok()
}

fn read(job: &Job, publication: Arc<Publication>) -> Result<Rows> {
    let (columns, Gauges { values, labels }) = (job.program.columns(), &job.output.gauges);
    let (mut rows, mut arena) = (Rows::new(), Bump::new());
    Lookup::default().find(job, || Ok(Some(publication)), &Encoder::Tuples, &mut |found| {
        let (tuple, weight) = tuples::iter(found).next().expect("it is one row");
        arena.reset();
        let row = Vec::from_iter(tuples::values(tuple, &columns, &arena));
        let texts: Vec<_> =
            labels.iter().map(|label| label_text(label, row[label.column])).collect::<Result<_>>()?;
        if weight > 1 || rows.contains_key(&texts) {
            let pairs = labels.iter().zip(&texts).map(|(label, text)| format!("{}={text:?}", label.name));
            let pairs = as_column(&Vec::from_iter(pairs).join(", "));
            return Err(Error::failed(format!("two rows have the labels {{{pairs}}}; group by them")));
        }
        rows.insert(texts, values.iter().map(|value| measure(row[value.column])).collect());
        Ok(true)
    })?;
    Ok(rows)
}

/// NULL is empty, which Prometheus takes for no label.
fn label_text(label: &Exported, value: Value) -> Result<Arc<str>> {
    let mut text = Vec::new();
    value.print(&mut text);
    if text.len() > MAX_LABEL_BYTES {
        return Err(Error::failed(format!("a label `{}` is over 1 KiB; shorten it with left()", label.name)));
    }
    Ok(String::from_utf8_lossy(&text).into())
}

/// Times are in seconds, as is Prometheus' custom.
fn measure(value: Value) -> Option<f64> {
    let seconds = |micros: i64| micros as f64 / SECOND as f64;
    Some(match value {
        Value::Int(int) => int as f64,
        Value::Decimal(decimal) => float::of_decimal(decimal),
        Value::Float(float) => float,
        Value::Bool(truth) => truth.into(),
        Value::Date(date) => seconds(Timestamp::midnight(date)?.micros()),
        Value::Timestamp(time) => seconds(time.micros()),
        Value::Interval(interval) => seconds(interval.length()),
        _ => return None,
    })
}

fn of_row(context: &JobContext, texts: &[Arc<str>], values: &[Option<f64>]) -> Vec<MetricSample> {
    let (job, gauges) = (&context.job.name, &context.job.output.gauges);
    let labels =
        gauges.labels.iter().zip(texts).map(|(label, text)| Label::new(label.name.clone(), text.clone()));
    let sample = |(gauge, value): (&Exported, &Option<f64>)| {
        let key = Key::from_parts(gauge.name.clone(), Vec::from_iter(labels.clone()));
        Some(MetricSample {
            key,
            help: format!("A column of job `{job}`.").into(),
            figure: Figure::Gauge((*value)?),
        })
    };
    gauges.values.iter().zip(values).filter_map(sample).collect()
}
