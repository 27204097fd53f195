//! Finds the store that a URL names.

use std::path::Path;

use super::store::Store;
use super::url::Url;
use crate::{Error, Result};

/// Asks nothing of it yet.
pub(crate) fn at(url: &Path) -> Result<&'static dyn Store> {
    let url = Url::of(url);
    url.as_ref().map(Url::check).transpose().map_err(Error::usage)?;
    match url.map(|url| url.scheme) {
        #[cfg(feature = "s3")]
        Some(super::url::Scheme::S3) => Ok(&super::s3::Bucket),
        #[cfg(feature = "hdfs")]
        Some(super::url::Scheme::Hdfs) => Ok(&super::hdfs::Hdfs),
        _ => {
            Err(Error::usage("this is not a store's URL; write s3://BUCKET/PREFIX or hdfs://HOST:PORT/PATH"))
        }
    }
}
