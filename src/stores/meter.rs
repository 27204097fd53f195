//! What this process has asked of each kind of store.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use metrics::{counter, describe_counter};

use super::url::Scheme;

#[derive(Default)]
pub(super) struct StoreMeter {
    pub requests: AtomicU64,
    pub retries: AtomicU64,
    pub read_bytes: AtomicU64,
    pub written_bytes: AtomicU64,
}

impl StoreMeter {
    pub fn of(scheme: Scheme) -> &'static Self {
        static METERS: LazyLock<[StoreMeter; 2]> = LazyLock::new(Default::default);
        &METERS[scheme as usize]
    }
}

/// Gives the totals to the current recorder.
pub(crate) fn record_metrics() {
    for scheme in [Scheme::S3, Scheme::Hdfs] {
        let StoreMeter { requests, retries, read_bytes, written_bytes } = StoreMeter::of(scheme);
        for (name, help, total) in [
            ("mrstream_store_requests_total", "Requests to a store, retries included.", requests),
            ("mrstream_store_retries_total", "Requests that repeated one that had failed.", retries),
            ("mrstream_store_read_bytes_total", "Bytes of files fetched from a store.", read_bytes),
            ("mrstream_store_written_bytes_total", "Bytes of files sent to a store.", written_bytes),
        ] {
            describe_counter!(name, help);
            counter!(name, "store" => scheme.name()).absolute(total.load(Relaxed));
        }
    }
}
