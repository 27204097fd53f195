//! An object or a prefix in one bucket.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{GetOptions, ListResult, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::client::client;
use crate::Result;
use crate::error::At;
use crate::stores::request::{Reply, RequestError};
use crate::stores::url::{Scheme, Url};

#[derive(Clone)]
pub(crate) struct ObjectPath {
    bucket: Arc<str>,
    pub(super) key: Key,
}

impl ObjectPath {
    pub fn of(path: &Path) -> Result<Self> {
        let url = Url::of(path).expect("a bucket's paths are URLs");
        let key = Key::parse(url.key).map_err(std::io::Error::other).at(path)?;
        Ok(Self { bucket: url.authority.into(), key })
    }

    /// Starts a request, of which `call` makes each try. Each gets the client anew, as the last may have found the
    /// bucket to be in another region.
    pub(super) fn ask<T: Send + 'static, F>(
        &self,
        call: impl Fn(Arc<AmazonS3>, Key) -> F + Send + 'static,
    ) -> Reply<T>
    where
        F: Future<Output = Result<T, RequestError>> + Send + 'static,
    {
        let Self { bucket, key } = self.clone();
        Reply::to(Scheme::S3, move || {
            let attempt = client(&bucket).map(|client| call(client, key.clone()));
            async move { attempt?.await }
        })
    }

    /// What the keys in this folder start with.
    pub fn prefix(&self) -> String {
        if self.key.as_ref().is_empty() { String::new() } else { format!("{}/", self.key) }
    }

    /// The object of this key, as a listing shows it. A key sorts before all that it is the start of.
    pub fn object(&self) -> Result<Option<ObjectMeta>, RequestError> {
        let first = if self.key.as_ref().is_empty() { None } else { self.first(self.key.to_string())? };
        Ok(first.filter(|object| object.location == self.key))
    }

    pub fn is_empty_folder(&self) -> Result<bool, RequestError> {
        self.first(self.prefix()).map(|first| first.is_none())
    }

    /// Any page may be empty and yet not the last, as where the server has passed over deleted keys.
    fn first(&self, prefix: String) -> Result<Option<ObjectMeta>, RequestError> {
        let mut options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        loop {
            let PaginatedListResult { result, page_token } = self.page(prefix.clone(), options).wait()?;
            if !result.objects.is_empty() || page_token.is_none() {
                return Ok(result.objects.into_iter().next());
            }
            options = PaginatedListOptions { page_token, ..Default::default() };
        }
    }

    /// The pages of this folder's listing, each asked for while the one before is looked at.
    pub fn pages(
        &self,
        options: PaginatedListOptions,
    ) -> impl Iterator<Item = Result<ListResult, RequestError>> {
        let mut next = Some(self.page(self.prefix(), options.clone()));
        std::iter::from_fn(move || {
            Some(next.take()?.wait().map(|PaginatedListResult { result, page_token }| {
                let after = |token| PaginatedListOptions { page_token: Some(token), ..options.clone() };
                next = page_token.map(|token| self.page(self.prefix(), after(token)));
                result
            }))
        })
    }

    fn page(&self, prefix: String, options: PaginatedListOptions) -> Reply<PaginatedListResult> {
        self.ask(move |client, _| {
            let (prefix, options) = (prefix.clone(), options.clone());
            async move { Ok(client.list_paginated(Some(&prefix), options).await?) }
        })
    }

    /// Asks for a range of the version that `is_seen`. Each reply comes with its object's ETag and size.
    pub fn read(
        &self,
        range: Range<u64>,
        is_seen: impl Fn(&ObjectMeta) -> bool + Clone + Send + Sync + 'static,
    ) -> Reply<Bytes> {
        let this = self.clone();
        Reply::to_read(Scheme::S3, range.end - range.start, move || {
            let (Self { bucket, key }, range, is_seen) = (this.clone(), range.clone(), is_seen.clone());
            async move {
                let client = client(&bucket)?;
                let options = GetOptions { range: Some(range.into()), ..GetOptions::default() };
                match client.get_opts(&key, options).await.map_err(RequestError::from) {
                    Ok(reply) if is_seen(&reply.meta) => Ok(reply.bytes().await?),
                    Ok(_) | Err(RequestError::Absent(_)) => Err(RequestError::Changed),
                    // The range may lie past the end of a shorter object.
                    Err(RequestError::Transient(cause)) => match client.head(&key).await {
                        Ok(object) if !is_seen(&object) => Err(RequestError::Changed),
                        _ => Err(RequestError::Transient(cause)),
                    },
                    Err(fault) => Err(fault),
                }
            }
        })
    }
}
