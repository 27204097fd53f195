//! Uploads a large file in parts.
//!
//! The parts of an upload that is never completed take room, but no listing shows them. So a note beside the file
//! has the upload's id for as long as it lasts, and whoever removes that note ends the upload.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::multipart::MultipartStore;

use super::place::ObjectPath;
use crate::Result;
use crate::error::At;
use crate::stores::meter::StoreMeter;
use crate::stores::request::{RequestError, unless_absent};
use crate::stores::transfer::{self, BLOCK_BYTES};
use crate::stores::url::Scheme;

const MOST_PARTS: u64 = 10_000;

pub(super) fn begin(url: &Path) -> Result<String> {
    let begun =
        ObjectPath::of(url)?.ask(|client, key| async move { Ok(client.create_multipart(&key).await?) });
    begun.wait().at(url)
}

pub(super) fn send(path: &Path, len: u64, url: &Path, id: &str) -> Result<()> {
    let (file, place) = (File::open(path).at(path)?, ObjectPath::of(url)?);
    let parts = transfer::in_blocks(len, BLOCK_BYTES.max(len.div_ceil(MOST_PARTS)), |number, block| {
        let mut bytes = vec![0; (block.end - block.start) as usize];
        file.read_exact_at(&mut bytes, block.start).at(path)?;
        let (bytes, id) = (Bytes::from(bytes), id.to_owned());
        let sent = place.ask(move |client, key| {
            let (bytes, id) = (bytes.clone(), id.clone());
            StoreMeter::of(Scheme::S3).written_bytes.fetch_add(bytes.len() as u64, Relaxed);
            async move { Ok(client.put_part(&key, &id, number, bytes.into()).await?) }
        });
        sent.wait().at(url)
    })?;
    let id = id.to_owned();
    let completed = place.ask(move |client, key| {
        let (id, parts) = (id.clone(), parts.clone());
        async move {
            match client.complete_multipart(&key, &id, parts).await.map_err(RequestError::from) {
                // An earlier try has done it, and its answer was lost.
                Err(RequestError::Absent(_)) if client.head(&key).await?.size == len => Ok(()),
                result => result.map(drop),
            }
        }
    });
    completed.wait().at(url)
}

pub(super) fn abort(url: &Path, id: String) -> Result<()> {
    let aborted = ObjectPath::of(url)?.ask(move |client, key| {
        let id = id.clone();
        async move { Ok(client.abort_multipart(&key, &id).await?) }
    });
    unless_absent(aborted.wait()).map(drop).at(url)
}
