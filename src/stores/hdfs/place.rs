//! A file or folder on one name node.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use hdfs_native::Client;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;
use parking_lot::Mutex;

use super::client::{client, in_time};
use crate::Result;
use crate::error::At;
use crate::stores::request::{Fault, Reply, unless_absent};
use crate::stores::url::{Scheme, Url};

/// A file's length and modification time.
pub(super) type Seen = (u64, u64);

pub(crate) fn version(status: &FileStatus) -> Seen {
    (status.length as u64, status.modification_time)
}

#[derive(Clone)]
pub(crate) struct Place {
    pub(super) client: Arc<Client>,
    pub(super) path: Arc<str>,
}

impl Place {
    pub fn of(path: &Path) -> Result<Self> {
        let url = Url::of(path).expect("HDFS's paths are URLs");
        Ok(Self { client: client(url.authority).at(path)?, path: format!("/{}", url.key).into() })
    }

    /// Another on the same name node.
    pub fn at(&self, path: &str) -> Self {
        Self { client: self.client.clone(), path: path.into() }
    }

    /// Starts a request, of which `call` makes each try.
    pub fn ask<T: Send + 'static, F>(&self, call: impl Fn(Self) -> F + Send + 'static) -> Reply<T>
    where
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        let this = self.clone();
        Reply::to(Scheme::Hdfs, move || call(this.clone()))
    }

    pub async fn has(self, seen: Seen) -> Result<bool, Fault> {
        Ok(self.status().await?.is_some_and(|status| version(&status) == seen))
    }

    pub async fn status(self) -> Result<Option<FileStatus>, Fault> {
        unless_absent(in_time(self.client.get_file_info(&self.path)).await)
    }

    /// What asks for ranges of the file, unless that is no longer the one that was `seen`.
    pub fn open(
        self,
        seen: Seen,
    ) -> Result<Option<impl Fn(Range<u64>) -> Reply<Bytes> + Send + Sync>, Fault> {
        let Some(blocks) = self.ask(move |place| place.blocks(seen)).wait()? else { return Ok(None) };
        let blocks = Arc::new(Mutex::new(blocks));
        Ok(Some(move |Range { start, end }: Range<u64>| {
            let (place, blocks) = (self.clone(), blocks.clone());
            Reply::to_read(Scheme::Hdfs, end - start, move || {
                let (place, blocks, tried) = (place.clone(), blocks.clone(), blocks.lock().clone());
                async move {
                    let bytes = in_time(tried.read_range(start as usize, (end - start) as usize)).await;
                    if bytes.is_err() {
                        // A reader never turns again to a data node that has failed it. Or the file may be deleted,
                        // whose blocks go some time after it.
                        let fresh = place.blocks(seen).await?.ok_or(Fault::Changed)?;
                        *blocks.lock() = fresh;
                    }
                    bytes
                }
            })
        }))
    }

    /// Takes the file's blocks, which stay those of one version, and then makes sure of which.
    async fn blocks(self, seen: Seen) -> Result<Option<Arc<FileReader>>, Fault> {
        let blocks = unless_absent(in_time(self.client.read(&self.path)).await)?;
        let is_seen = self.has(seen).await?;
        Ok(blocks.filter(|blocks| is_seen && blocks.file_length() as u64 >= seen.0).map(Arc::new))
    }
}
