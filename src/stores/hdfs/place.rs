//! A file or folder on one name node.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;
use parking_lot::Mutex;

use super::client::{client, in_time};
use super::cluster::Cluster;
use super::open_block::OpenBlock;
use crate::Result;
use crate::error::At;
use crate::stores::request::{Reply, RequestError, unless_absent};
use crate::stores::url::{Scheme, Url};

/// A file's length and modification time.
pub(super) type Seen = (u64, u64);

pub(crate) fn version(status: &FileStatus) -> Seen {
    (status.length as u64, status.modification_time)
}

#[derive(Clone)]
pub(crate) struct HdfsPath {
    pub(super) client: Arc<Cluster>,
    pub(super) path: Arc<str>,
}

impl HdfsPath {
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
        F: Future<Output = Result<T, RequestError>> + Send + 'static,
    {
        let this = self.clone();
        Reply::to(Scheme::Hdfs, move || {
            let (attempt, client) = (call(this.clone()), this.client.clone());
            async move {
                let result = attempt.await;
                if matches!(result, Err(RequestError::Transient(_))) && client.has_standby() {
                    // The client leaves a silent name node only in a read, since a write may yet have been done.
                    let _ = in_time(client.get_file_info("/")).await;
                }
                result
            }
        })
    }

    pub async fn has(self, seen: Seen) -> Result<bool, RequestError> {
        Ok(self.status().await?.is_some_and(|status| version(&status) == seen))
    }

    pub async fn status(self) -> Result<Option<FileStatus>, RequestError> {
        unless_absent(in_time(self.client.get_file_info(&self.path)).await)
    }

    /// What asks for ranges of the file, unless that is no longer the one that was `seen`.
    pub fn open(
        self,
        seen: Seen,
    ) -> Result<Option<impl Fn(Range<u64>) -> Reply<Bytes> + Send + Sync>, RequestError> {
        let Some(blocks) = self.ask(move |place| place.blocks(seen)).wait()? else { return Ok(None) };
        let blocks = Arc::new(Mutex::new(blocks));
        Ok(Some(move |Range { start, end }: Range<u64>| {
            let (place, blocks) = (self.clone(), blocks.clone());
            Reply::to_read(Scheme::Hdfs, end - start, move || {
                let (place, blocks, tried) = (place.clone(), blocks.clone(), blocks.lock().clone());
                async move {
                    let bytes = tried.read(&place.client, start..end).await;
                    if bytes.is_err() {
                        // A reader never turns again to a data node that has failed it. Or the file may be deleted,
                        // whose blocks go some time after it.
                        let fresh = place.blocks(seen).await?.ok_or(RequestError::Changed)?;
                        *blocks.lock() = fresh;
                    }
                    bytes
                }
            })
        }))
    }

    /// Takes the file's blocks, which stay those of one version, and then makes sure of which.
    async fn blocks(self, seen: Seen) -> Result<Option<Arc<Blocks>>, RequestError> {
        let Some(complete) = unless_absent(in_time(self.client.read(&self.path)).await)? else {
            return Ok(None);
        };
        let ((len, modified), complete_len) = (seen, complete.file_length() as u64);
        if complete_len == len {
            return Ok(self.has(seen).await?.then(|| Arc::new(Blocks { complete, open: None })));
        }
        // A file keeps its time while it is open, and only grows.
        let Some(blocks) = self.clone().blocks_if_open().await? else { return Ok(None) };
        let open = OpenBlock::of(blocks);
        if self.status().await?.is_none_or(|status| status.modification_time != modified) {
            return Ok(None);
        }
        if complete_len < len && open.as_ref().is_none_or(|block| block.start() != complete_len) {
            let cause = "it is open for writing, and its last block cannot be read";
            return Err(RequestError::Transient(cause.into()));
        }
        Ok(Some(Arc::new(Blocks { complete, open })))
    }
}

/// Those of one version of a file.
struct Blocks {
    complete: FileReader,
    /// The one after those, if the version reaches into it.
    open: Option<OpenBlock>,
}

impl Blocks {
    async fn read(&self, cluster: &Cluster, Range { start, end }: Range<u64>) -> Result<Bytes, RequestError> {
        let border = (self.complete.file_length() as u64).clamp(start, end);
        let mut bytes = Bytes::new();
        if start < border {
            bytes = in_time(self.complete.read_range(start as usize, (border - start) as usize)).await?;
        }
        if let Some(open) = self.open.as_ref().filter(|_| border < end) {
            let rest = in_time(open.read(cluster, border..end)).await?;
            bytes = if bytes.is_empty() { rest } else { [&bytes[..], &rest].concat() }.into();
        }
        Ok(bytes)
    }
}
