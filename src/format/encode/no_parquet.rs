//! Stands in for the Parquet writer in a build without the `parquet` feature.

use std::convert::Infallible;

use super::Compression;
use crate::value::Column;
use crate::{Error, Result};

pub(crate) struct Writer(Infallible);

impl Writer {
    pub fn new<W>(_: W, _: &[Column], _: Option<Compression>, _: usize, _: &std::path::Path) -> Result<Self> {
        Err(refusal())
    }

    pub fn push(&mut self, _: &[u8]) -> Result<()> {
        match self.0 {}
    }

    pub fn finish(self) -> Result<()> {
        match self.0 {}
    }
}

pub(crate) fn of_json<W>(_: W, _: &str, _: impl Iterator<Item = Result<serde_json::Value>>) -> Result<()> {
    Err(refusal())
}

fn refusal() -> Error {
    Error::usage("this build of mrstream cannot write Parquet; build it with the `parquet` feature")
}
