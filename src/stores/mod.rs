//! Clients of the stores that a URL can name, and the one way in which they are asked for anything.

#[cfg(feature = "hdfs")]
pub(crate) mod hdfs;
mod meter;
pub(crate) mod names;
pub(crate) mod postgres;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod request;
#[cfg(feature = "s3")]
pub(crate) mod s3;
mod store;
mod transfer;
mod url;
mod which;

pub(crate) use meter::record_metrics;
#[cfg(any(feature = "s3", feature = "hdfs"))]
pub(crate) use request::{Reply, RequestError};
pub(crate) use store::{Listed, ObjectVersion, RangeReader, Store};
pub(crate) use url::{Scheme, Url};
pub(crate) use which::at;
