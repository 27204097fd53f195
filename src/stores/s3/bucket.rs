//! Whole objects in a bucket. A folder is a prefix of keys.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::list::PaginatedListOptions;
use object_store::signer::{Method, Signer};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};

use super::multipart;
use super::place::ObjectPath;
use crate::Result;
use crate::error::At;
use crate::stores::meter::StoreMeter;
use crate::stores::names::UNFINISHED;
use crate::stores::request::{RequestError, unless_absent};
use crate::stores::store::{Listed, ObjectVersion, RangeReader, Store};
use crate::stores::transfer::{self, BLOCK_BYTES};
use crate::stores::url::Scheme;

/// A copy is one request, and a larger one might not end before its time-out.
const LARGEST_COPY: u64 = 1 << 30;
const KEYS_IN_A_DELETE: usize = 1000;
const LINK_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

pub(in crate::stores) struct Bucket;

impl Store for Bucket {
    fn get(&self, url: &Path) -> Result<Option<(Bytes, ObjectVersion)>> {
        let got = ObjectPath::of(url)?.ask(|client, key| async move {
            let reply = client.get(&key).await?;
            let (version, bytes) = (version(&reply.meta), reply.bytes().await?);
            StoreMeter::of(Scheme::S3).read_bytes.fetch_add(bytes.len() as u64, Relaxed);
            Ok((bytes, version))
        });
        unless_absent(got.wait()).at(url)
    }

    fn put(&self, url: &Path, bytes: Bytes) -> Result<()> {
        put(&ObjectPath::of(url)?, bytes, PutMode::Overwrite).at(url)
    }

    fn put_if(&self, url: &Path, bytes: Bytes, expected: Option<&ObjectVersion>) -> Result<bool> {
        let update = |ObjectVersion(tag): &ObjectVersion| UpdateVersion {
            e_tag: Some(format!("\"{tag}\"")),
            version: None,
        };
        let mode = expected.map(update).map_or(PutMode::Create, PutMode::Update);
        match put(&ObjectPath::of(url)?, bytes.clone(), mode) {
            // It may have been an earlier try, whose answer was lost.
            Err(RequestError::Changed) => Ok(self.get(url)?.is_some_and(|(now, _)| now == bytes)),
            result => result.map(|()| true).at(url),
        }
    }

    fn upload(&self, file: &Path, url: &Path) -> Result<()> {
        let len = file.metadata().at(file)?.len();
        if len <= BLOCK_BYTES {
            let _room = transfer::room(len);
            return self.put(url, fs::read(file).at(file)?.into());
        }
        let (id, note) = (multipart::begin(url)?, PathBuf::from(format!("{}{UNFINISHED}", url.display())));
        self.put(&note, id.clone().into())?;
        multipart::send(file, len, url, &id)?;
        delete(&[note])
    }

    fn open(&self, url: &Path) -> Result<(u64, RangeReader)> {
        let place = ObjectPath::of(url)?;
        let object = place.ask(|client, key| async move { Ok(client.head(&key).await?) });
        let object = object.wait().at(url)?;
        let seen = version(&object);
        let is_seen = move |object: &ObjectMeta| version(object) == seen;
        let url = url.to_owned();
        Ok((object.size, Box::new(move |range| place.read(range, is_seen.clone()).wait().at(&url))))
    }

    fn link(&self, url: &Path) -> Result<Option<String>> {
        let signed = ObjectPath::of(url)?
            .ask(|client, key| async move { Ok(client.signed_url(Method::GET, &key, LINK_LIFE).await?) });
        Ok(Some(signed.wait().at(url)?.into()))
    }

    fn copy(&self, from: &Path, to: &Path, bytes: u64) -> Result<bool> {
        if bytes > LARGEST_COPY { Ok(false) } else { copy(from, to).map(|()| true) }
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        copy(from, to)?;
        delete(&[from.to_owned()])
    }

    fn list(&self, folder: &Path) -> Result<Vec<Listed>> {
        list(folder, PaginatedListOptions::default()).map(|(files, _)| files)
    }

    fn children(&self, folder: &Path) -> Result<(Vec<Listed>, Vec<String>)> {
        list(folder, PaginatedListOptions { delimiter: Some("/".into()), ..Default::default() })
    }

    fn remove(&self, files: &[PathBuf]) -> Result<()> {
        for note in files {
            if let Some(url) = note.to_string_lossy().strip_suffix(UNFINISHED)
                && let Some((id, _)) = self.get(note)?
            {
                multipart::abort(Path::new(url), String::from_utf8_lossy(&id).into_owned())?;
            }
        }
        files.chunks(KEYS_IN_A_DELETE).try_for_each(delete)
    }

    fn remove_folder(&self, folder: &Path) -> Result<()> {
        self.remove(&Vec::from_iter(self.list(folder)?.iter().map(|file| folder.join(&file.name))))
    }
}

fn version(object: &ObjectMeta) -> ObjectVersion {
    ObjectVersion(object.e_tag.as_deref().unwrap_or_default().trim_matches('"').to_owned())
}

fn put(place: &ObjectPath, bytes: Bytes, mode: PutMode) -> Result<(), RequestError> {
    let sent = place.ask(move |client, key| {
        let (bytes, mode) = (bytes.clone(), mode.clone());
        StoreMeter::of(Scheme::S3).written_bytes.fetch_add(bytes.len() as u64, Relaxed);
        async move { Ok(client.put_opts(&key, bytes.into(), mode.into()).await?) }
    });
    sent.wait().map(drop)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let original = ObjectPath::of(from)?.key;
    let copied = ObjectPath::of(to)?.ask(move |client, key| {
        let original = original.clone();
        async move { Ok(client.copy(&original, &key).await?) }
    });
    copied.wait().at(to)
}

/// Of one bucket, and at least one.
fn delete(files: &[PathBuf]) -> Result<()> {
    let keys: Vec<_> = files.iter().map(|url| Ok(ObjectPath::of(url)?.key)).collect::<Result<_>>()?;
    let deleted = ObjectPath::of(&files[0])?.ask(move |client, _| {
        let deleted = client.delete_stream(stream::iter(keys.clone()).map(Ok).boxed());
        async move { Ok(deleted.try_collect::<Vec<_>>().await?) }
    });
    deleted.wait().map(drop).at(&files[0])
}

fn list(folder: &Path, options: PaginatedListOptions) -> Result<(Vec<Listed>, Vec<String>)> {
    let (place, mut files, mut folders) = (ObjectPath::of(folder)?, Vec::new(), Vec::new());
    let prefix = place.prefix();
    let below = |key: &str| key.strip_prefix(&prefix).map(str::to_owned);
    for page in place.pages(options) {
        let page = page.at(folder)?;
        folders.extend(page.common_prefixes.iter().filter_map(|key| below(key.as_ref())));
        files.extend(page.objects.iter().filter_map(|object| {
            let (name, modified) = (below(object.location.as_ref())?, object.last_modified.into());
            Some(Listed { name, bytes: object.size, modified, version: version(object) })
        }));
    }
    Ok((files, folders))
}
