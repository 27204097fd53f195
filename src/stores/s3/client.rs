//! The client of a bucket, set up by the `AWS_*` variables.

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{GetOptions, ListResult, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use parking_lot::Mutex;
use regex::Regex;

use crate::Result;
use crate::error::At;
use crate::stores::request::{Fault, Reply};
use crate::stores::url::{Scheme, Url};

/// An object or a prefix in one bucket.
#[derive(Clone)]
pub(crate) struct Place {
    pub client: Arc<AmazonS3>,
    pub key: Key,
}

impl Place {
    pub fn of(path: &Path) -> Result<Self> {
        let url = Url::of(path).expect("a bucket's paths are URLs");
        let key = Key::parse(url.key).map_err(std::io::Error::other).at(path)?;
        Ok(Self { client: client(url.authority).at(path)?, key })
    }

    /// Starts a request, of which `call` makes each try.
    pub fn ask<T: Send + 'static, F>(&self, call: impl Fn(Self) -> F + Send + 'static) -> Reply<T>
    where
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        let this = self.clone();
        Reply::to(Scheme::S3, move || call(this.clone()))
    }

    /// What the keys in this folder start with.
    pub fn prefix(&self) -> String {
        if self.key.as_ref().is_empty() { String::new() } else { format!("{}/", self.key) }
    }

    /// The first object whose key starts with this one. A key sorts before all that it is the start of.
    pub fn first(&self) -> Result<Option<ObjectMeta>, Fault> {
        let options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        Ok(self.page(self.key.to_string(), options).wait()?.result.objects.into_iter().next())
    }

    /// The pages of this folder's listing, each asked for while the one before is looked at.
    pub fn pages(&self, options: PaginatedListOptions) -> impl Iterator<Item = Result<ListResult, Fault>> {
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
        self.ask(move |Self { client, .. }| {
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
            let (Self { client, key }, range, is_seen) = (this.clone(), range.clone(), is_seen.clone());
            async move {
                let options = GetOptions { range: Some(range.into()), ..GetOptions::default() };
                match client.get_opts(&key, options).await.map_err(Fault::from) {
                    Ok(reply) if is_seen(&reply.meta) => Ok(reply.bytes().await?),
                    Ok(_) | Err(Fault::Absent(_)) => Err(Fault::Changed),
                    // The range may lie past the end of a shorter object.
                    Err(Fault::Transient(cause)) => match client.head(&key).await {
                        Ok(object) if !is_seen(&object) => Err(Fault::Changed),
                        _ => Err(Fault::Transient(cause)),
                    },
                    Err(fault) => Err(fault),
                }
            }
        })
    }
}

fn client(bucket: &str) -> Result<Arc<AmazonS3>, Fault> {
    static CLIENTS: Mutex<BTreeMap<String, Arc<AmazonS3>>> = Mutex::new(BTreeMap::new());
    let mut clients = CLIENTS.lock();
    if let Some(client) = clients.get(bucket) {
        return Ok(client.clone());
    }
    // Retries are made and counted in one place for all stores.
    let retries = RetryConfig { max_retries: 0, ..RetryConfig::default() };
    let client = Arc::new(AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retries).build()?);
    clients.insert(bucket.to_owned(), client.clone());
    Ok(client)
}

impl From<object_store::Error> for Fault {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error::{AlreadyExists, NotFound, PermissionDenied, Precondition, Unauthenticated};
        let cause = without_secrets(describe(&error));
        match error {
            NotFound { .. } => Self::Absent(cause),
            Precondition { .. } | AlreadyExists { .. } => Self::Changed,
            PermissionDenied { .. } | Unauthenticated { .. } => Self::Refused(cause),
            _ => Self::Transient(cause),
        }
    }
}

/// Of a server's reply only the code and the message are kept, since the rest may repeat a key or a token.
fn describe(error: &object_store::Error) -> String {
    static REPLY: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r"status code: (\d+[^:]*)", "<Code>([^<]*)", "<Message>([^<]*)"]
            .map(|it| Regex::new(it).expect("it is valid"))
    });
    let text = error.to_string();
    let parts: Vec<_> =
        REPLY.iter().filter_map(|part| Some(part.captures(&text)?.get(1)?.as_str())).collect();
    if !parts.is_empty() {
        return format!("the store answered {}", parts.join(": "));
    }
    let root = std::iter::successors(error.source(), |&cause| cause.source()).last().map(ToString::to_string);
    match root.filter(|root| !text.contains(root)) {
        Some(root) => format!("{text}: {root}"),
        None => text,
    }
}

/// Some servers repeat a key in their message. A very short one is no secret, and would blot out other words.
fn without_secrets(text: String) -> String {
    let secrets = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(std::env::var);
    secrets.iter().flatten().filter(|it| it.len() >= 8).fold(text, |text, secret| text.replace(secret, "***"))
}
