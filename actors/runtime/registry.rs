//! A recorder for the `metrics` crate whose series can be read back.
//!
//! Each job has its own, so a removed job leaves no series behind, and a program that uses the Rust API keeps the
//! global recorder for itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use metrics::{Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use parking_lot::Mutex;

/// The upper bounds of every histogram's buckets, in seconds.
const BOUNDS: [f64; 14] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 1800.0];

#[derive(Default)]
pub struct Registry {
    series: Mutex<BTreeMap<Key, Metric>>,
    descriptions: Mutex<BTreeMap<KeyName, (Option<Unit>, SharedString)>>,
}

#[derive(Clone)]
enum Metric {
    Counter(Arc<AtomicU64>),
    Gauge(Arc<AtomicU64>),
    Histogram(Arc<Buckets>),
}

#[derive(Default)]
struct Buckets(Mutex<Distribution>);

#[derive(Clone, Default)]
pub struct Distribution {
    /// How many values were at most each bound.
    counts: [u64; BOUNDS.len()],
    pub count: u64,
    pub sum: f64,
}

/// One series at one moment.
pub struct MetricSample {
    pub key: Key,
    pub help: SharedString,
    pub figure: Figure,
}

pub enum Figure {
    /// Counters are whole numbers, so one of time is described as of nanoseconds. It is read in seconds.
    Counter(f64),
    Gauge(f64),
    Histogram(Box<Distribution>),
}

impl Distribution {
    /// Each bound, and how many values were at most that.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        BOUNDS.into_iter().zip(self.counts)
    }
}

impl HistogramFn for Buckets {
    fn record(&self, value: f64) {
        let Distribution { counts, count, sum } = &mut *self.0.lock();
        counts[BOUNDS.partition_point(|&bound| bound < value)..].iter_mut().for_each(|count| *count += 1);
        (*count, *sum) = (*count + 1, *sum + value);
    }
}

impl Registry {
    /// Has the `metrics` macros in `work` record here.
    pub fn record<T>(&self, work: impl FnOnce() -> T) -> T {
        metrics::with_local_recorder(self, work)
    }

    /// A counter's or a gauge's value, in the unit in which it is recorded.
    pub fn value(&self, key: &Key) -> u64 {
        match self.series.lock().get(key) {
            Some(Metric::Counter(total)) => total.load(Relaxed),
            Some(Metric::Gauge(bits)) => f64::from_bits(bits.load(Relaxed)) as u64,
            Some(Metric::Histogram(_)) | None => 0,
        }
    }

    pub fn samples(&self) -> Vec<MetricSample> {
        let descriptions = self.descriptions.lock();
        let sample = |(key, cell): (&Key, &Metric)| {
            let (unit, help) = descriptions.get(key.name()).cloned().unwrap_or_default();
            let scale = if unit == Some(Unit::Nanoseconds) { 1e9 } else { 1.0 };
            let figure = match cell {
                Metric::Counter(total) => Figure::Counter(total.load(Relaxed) as f64 / scale),
                Metric::Gauge(bits) => Figure::Gauge(f64::from_bits(bits.load(Relaxed))),
                Metric::Histogram(buckets) => Figure::Histogram(Box::new(buckets.0.lock().clone())),
            };
            MetricSample { key: key.clone(), help, figure }
        };
        self.series.lock().iter().map(sample).collect()
    }

    fn cell(&self, key: &Key, new: impl FnOnce() -> Metric) -> Metric {
        self.series.lock().entry(key.clone()).or_insert_with(new).clone()
    }
}

/// A name that is registered as two kinds keeps its first.
impl Recorder for Registry {
    fn describe_counter(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.descriptions.lock().insert(name, (unit, help));
    }

    fn describe_gauge(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.descriptions.lock().insert(name, (unit, help));
    }

    fn describe_histogram(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.descriptions.lock().insert(name, (unit, help));
    }

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        match self.cell(key, || Metric::Counter(Arc::default())) {
            Metric::Counter(total) => Counter::from_arc(total),
            _ => Counter::noop(),
        }
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        match self.cell(key, || Metric::Gauge(Arc::default())) {
            Metric::Gauge(bits) => Gauge::from_arc(bits),
            _ => Gauge::noop(),
        }
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        match self.cell(key, || Metric::Histogram(Arc::default())) {
            Metric::Histogram(buckets) => Histogram::from_arc(buckets),
            _ => Histogram::noop(),
        }
    }
}
