//! A file or folder on one name node.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use hdfs_native::Client;
use hdfs_native::client::FileStatus;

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

    /// What asks for ranges of the file, unless that is no longer the one that was `seen`. It takes the file's blocks,
    /// which stay those of one version, and then makes sure of which.
    pub fn open(
        self,
        seen: Seen,
    ) -> Result<Option<impl Fn(Range<u64>) -> Reply<Bytes> + Send + Sync>, Fault> {
        let opened = self.ask(move |place| async move {
            let blocks = unless_absent(in_time(place.client.read(&place.path)).await)?;
            let is_seen = place.has(seen).await?;
            Ok(blocks.filter(|blocks| is_seen && blocks.file_length() as u64 >= seen.0))
        });
        Ok(opened.wait()?.map(Arc::new).map(|blocks| {
            move |Range { start, end }: Range<u64>| {
                let (place, blocks) = (self.clone(), blocks.clone());
                Reply::to_read(Scheme::Hdfs, end - start, move || {
                    let (place, blocks) = (place.clone(), blocks.clone());
                    async move {
                        match in_time(blocks.read_range(start as usize, (end - start) as usize)).await {
                            // The blocks of a deleted file go some time after it.
                            Err(fault) => Err(if place.has(seen).await? { fault } else { Fault::Changed }),
                            bytes => bytes,
                        }
                    }
                })
            }
        }))
    }
}
