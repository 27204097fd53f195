//! An S3 bucket as a source. A folder is a prefix of keys, so there is always one, though it may be empty.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use twox_hash::XxHash3_64;

use super::fetched::Fetched;
use super::object::{Entry, Likeness, Listing, Object, Source};
use super::stamp::{Identity, Stamp};
use crate::Result;
use crate::error::At;
use crate::stores::{Fault, Reply, Scheme, Url, s3};

#[derive(Debug)]
pub(super) struct Bucket;

impl Source for Bucket {
    /// By a listing, so that an idle job makes no other request. A key sorts before all that it is the start of.
    fn stat(&self, _root: &Path, path: &Path) -> Result<Option<Entry>> {
        let (client, key) = locate(path)?;
        let folder = Entry::Folder(Identity { inode: 0, born: None });
        if key.is_empty() {
            return Ok(Some(folder));
        }
        let first = page(&client, key, PaginatedListOptions { max_keys: Some(1), ..Default::default() });
        let objects = first.wait().at(path)?.result.objects;
        let file = objects.iter().find(|object| object.location.as_ref() == key && is_file(object));
        Ok(Some(file.map_or(folder, |object| Entry::File(stamp(object)))))
    }

    fn list(&self, root: &Path, below: &Path, listing: &mut Listing) -> Result<()> {
        let (client, key) = locate(root)?;
        let start = if key.is_empty() { 0 } else { key.len() + 1 };
        let prefix = Path::new(key).join(below).join("").to_string_lossy().into_owned();
        let mut next = Some(page(&client, &prefix, PaginatedListOptions::default()));
        while let Some(reply) = next {
            let PaginatedListResult { result, page_token } = reply.wait().at(root)?;
            let after = |token| PaginatedListOptions { page_token: Some(token), ..Default::default() };
            next = page_token.map(|token| page(&client, &prefix, after(token)));
            for object in result.objects.iter().filter(|object| is_file(object)) {
                let below = object.location.as_ref().get(start..).map(Path::new);
                if let Some(below) = below.filter(|below| (listing.admits)(below)) {
                    (listing.offer)(root.join(below), below.to_owned(), stamp(object))?;
                }
            }
        }
        Ok(())
    }

    /// Asks nothing yet. Each range comes with its object's ETag, which must be the one that was seen.
    fn open(&self, path: &Path, seen: &Stamp) -> Result<Option<Arc<dyn Object>>> {
        let ((client, key), seen) = (locate(path)?, *seen);
        let key = object_store::path::Path::parse(key).map_err(std::io::Error::other).at(path)?;
        let fetch = move |range: Range<u64>| {
            let (client, key) = (client.clone(), key.clone());
            Reply::to_read(Scheme::S3, range.end - range.start, move || {
                fetch(client.clone(), key.clone(), range.clone(), seen)
            })
        };
        Ok(Some(Arc::new(Fetched::new(seen, true, fetch))))
    }

    /// An object that comes after its key was deleted is another one.
    fn likeness(&self, _: &Path, _: Identity, _: Identity) -> Likeness {
        Likeness::Other
    }
}

fn locate(path: &Path) -> Result<(Arc<AmazonS3>, &str)> {
    let url = Url::of(path).expect("a bucket's paths are URLs");
    Ok((s3::client(url.authority).at(path)?, url.key))
}

fn page(client: &Arc<AmazonS3>, prefix: &str, options: PaginatedListOptions) -> Reply<PaginatedListResult> {
    let (client, prefix) = (client.clone(), prefix.to_owned());
    Reply::to(Scheme::S3, move || {
        let (client, prefix, options) = (client.clone(), prefix.clone(), options.clone());
        async move { Ok(client.list_paginated(Some(&prefix), options).await?) }
    })
}

async fn fetch(
    client: Arc<AmazonS3>,
    key: object_store::path::Path,
    range: Range<u64>,
    seen: Stamp,
) -> Result<bytes::Bytes, Fault> {
    let is_seen = |object: &ObjectMeta| (token(object), object.size) == (seen.modified, seen.size);
    let get = |options| client.get_opts(&key, options);
    match get(GetOptions { range: Some(range.into()), ..GetOptions::default() }).await.map_err(Fault::from) {
        Ok(reply) if is_seen(&reply.meta) => Ok(reply.bytes().await?),
        Ok(_) | Err(Fault::Absent(_)) => Err(Fault::Changed),
        // The range may lie past the end of a shorter object.
        Err(Fault::Transient(cause)) => match get(GetOptions { head: true, ..GetOptions::default() }).await {
            Ok(reply) if !is_seen(&reply.meta) => Err(Fault::Changed),
            _ => Err(Fault::Transient(cause)),
        },
        Err(fault) => Err(fault),
    }
}

/// Tools mark folders with empty objects, which the client does not tell from empty files.
fn is_file(object: &ObjectMeta) -> bool {
    object.size > 0
}

/// An object is known by its key. In place of a modification time it has a hash of its ETag.
fn stamp(object: &ObjectMeta) -> Stamp {
    let identity = Identity { inode: XxHash3_64::oneshot(object.location.as_ref().as_bytes()), born: None };
    let changed = object.last_modified.timestamp_nanos_opt().unwrap_or_default();
    Stamp { identity, size: object.size, modified: token(object), changed }
}

fn token(object: &ObjectMeta) -> i64 {
    let hash = |tag: &String| XxHash3_64::oneshot(tag.trim_matches('"').as_bytes()).cast_signed();
    object.e_tag.as_ref().map_or(object.last_modified.timestamp(), hash)
}
