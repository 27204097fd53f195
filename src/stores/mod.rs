//! Clients of the stores that a URL can name, and the one way in which they are asked for anything.

#[cfg(feature = "hdfs")]
pub(crate) mod hdfs;
mod meter;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod request;
#[cfg(feature = "s3")]
pub(crate) mod s3;
mod url;

pub(crate) use meter::record_metrics;
#[cfg(any(feature = "s3", feature = "hdfs"))]
pub(crate) use request::{Fault, Reply};
pub(crate) use url::{Scheme, Url};
