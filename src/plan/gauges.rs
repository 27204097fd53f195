//! What a job's columns are called as Prometheus' gauges and labels.

#[derive(Clone, Debug, Default)]
pub(crate) struct Gauges {
    /// Empty unless the job has `metrics`.
    pub values: Vec<Exported>,
    pub labels: Vec<Exported>,
}

#[derive(Clone, Debug)]
pub(crate) struct Exported {
    pub column: usize,
    /// As Prometheus allows it.
    pub name: String,
}

impl Gauges {
    /// A job with more exports none, since each row is a series that Prometheus has to keep.
    pub const MAX_ROWS: u64 = 1000;
}
