//! Whole files on HDFS. Each is written under another name, and then renamed.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use hdfs_native::WriteOptions;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileWriter;

use super::client::in_time;
use super::cluster::Cluster;
use super::entries::{Entries, name};
use super::place::{HdfsPath, version};
use crate::Result;
use crate::error::At;
use crate::stores::meter::StoreMeter;
use crate::stores::names::UNFINISHED;
use crate::stores::request::{RequestError, unless_absent};
use crate::stores::store::{Listed, ObjectVersion, RangeReader, Store};
use crate::stores::transfer::{self, BLOCK_BYTES};
use crate::stores::url::Scheme;

const WRITE_BYTES: u64 = 512 << 10;
/// Before the umask.
const FOLDER_MODE: u32 = 0o777;

pub(in crate::stores) struct Hdfs;

impl Store for Hdfs {
    fn get(&self, url: &Path) -> Result<Option<(Bytes, ObjectVersion)>> {
        let place = HdfsPath::of(url)?;
        while let Some(status) = place.ask(HdfsPath::status).wait().at(url)? {
            if let Some(fetch) = place.clone().open(version(&status)).at(url)? {
                let len = status.length as u64;
                let bytes = if len == 0 { Bytes::new() } else { fetch(0..len).wait().at(url)? };
                return Ok(Some((bytes, token(&status))));
            }
        }
        Ok(None)
    }

    fn put(&self, url: &Path, bytes: Bytes) -> Result<()> {
        write(&HdfsPath::of(url)?, move || Ok(Cursor::new(bytes.clone())), true).at(url)
    }

    fn put_if(&self, url: &Path, bytes: Bytes, expected: Option<&ObjectVersion>) -> Result<bool> {
        let (place, content) = (HdfsPath::of(url)?, bytes.clone());
        if expected.is_some()
            && place.ask(HdfsPath::status).wait().at(url)?.map(|it| token(&it)).as_ref() != expected
        {
            return Ok(false);
        }
        match write(&place, move || Ok(Cursor::new(content.clone())), expected.is_some()) {
            // It may have been an earlier try, whose answer was lost.
            Err(RequestError::Changed) => Ok(self.get(url)?.is_some_and(|(now, _)| now == bytes)),
            result => result.map(|()| true).at(url),
        }
    }

    fn upload(&self, file: &Path, url: &Path) -> Result<()> {
        // About as much as the client queues for a data node.
        let (_room, file) =
            (transfer::room(file.metadata().at(file)?.len().min(2 * BLOCK_BYTES)), file.to_owned());
        write(&HdfsPath::of(url)?, move || File::open(&file), true).at(url)
    }

    fn open(&self, url: &Path) -> Result<(u64, RangeReader)> {
        let place = HdfsPath::of(url)?;
        let status = place.ask(HdfsPath::status).wait().at(url)?.ok_or(io::ErrorKind::NotFound).at(url)?;
        let fetch =
            place.open(version(&status)).and_then(|fetch| fetch.ok_or(RequestError::Changed)).at(url)?;
        let url = url.to_owned();
        Ok((status.length as u64, Box::new(move |range| fetch(range).wait().at(&url))))
    }

    fn copy(&self, _: &Path, _: &Path, _: u64) -> Result<bool> {
        Ok(false)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let target = HdfsPath::of(to)?;
        HdfsPath::of(from)?.ask(move |place| rename(place, target.clone())).wait().at(from)
    }

    fn list(&self, folder: &Path) -> Result<Vec<Listed>> {
        let (mut all, mut folders) = (Vec::new(), vec![String::new()]);
        while let Some(below) = folders.pop() {
            let (files, inner) = self.children(&folder.join(&below))?;
            let placed = |file: Listed| Listed { name: format!("{below}{}", file.name), ..file };
            all.extend(files.into_iter().map(placed));
            folders.extend(inner.iter().map(|name| format!("{below}{name}/")));
        }
        Ok(all)
    }

    fn children(&self, folder: &Path) -> Result<(Vec<Listed>, Vec<String>)> {
        let (mut entries, mut files, mut folders) =
            (Entries::of(HdfsPath::of(folder)?), Vec::new(), Vec::new());
        while let Some(entry) = unless_absent(entries.next()).at(folder)?.flatten() {
            let (name, modified) =
                (name(&entry).to_owned(), UNIX_EPOCH + Duration::from_millis(entry.modification_time));
            if entry.isdir {
                folders.push(name);
            } else {
                files.push(Listed { name, bytes: entry.length as u64, modified, version: token(&entry) });
            }
        }
        Ok((files, folders))
    }

    fn remove(&self, files: &[PathBuf]) -> Result<()> {
        files.iter().try_for_each(|file| delete(file, false))
    }

    fn remove_folder(&self, folder: &Path) -> Result<()> {
        delete(folder, true)
    }

    fn prune(&self, folder: &Path) -> Result<()> {
        let mut entries = Entries::of(HdfsPath::of(folder)?);
        let is_empty = matches!(unless_absent(entries.next()).at(folder)?, Some(None));
        if is_empty { delete(folder, false) } else { Ok(()) }
    }
}

fn token(status: &FileStatus) -> ObjectVersion {
    ObjectVersion(format!("{:?}", version(status)))
}

fn delete(url: &Path, with_content: bool) -> Result<()> {
    let deleted = HdfsPath::of(url)?.ask(move |HdfsPath { client, path }| async move {
        in_time(client.delete(&path, with_content)).await
    });
    deleted.wait().map(drop).at(url)
}

async fn rename(from: HdfsPath, to: HdfsPath) -> Result<(), RequestError> {
    let HdfsPath { client, path } = &from;
    let Err(fault) = in_time(client.rename(path, &to.path, true)).await else { return Ok(()) };
    if from.clone().status().await?.is_none() {
        // An earlier try may have done it, whose answer was lost.
        return to.status().await?.map(drop).ok_or(fault);
    }
    make_way(client, &to.path).await?;
    in_time(client.rename(path, &to.path, true)).await
}

async fn make_way(client: &Cluster, path: &str) -> Result<(), RequestError> {
    let folder = Path::new(path).parent().and_then(Path::to_str).unwrap_or("/");
    in_time(client.mkdirs(folder, FOLDER_MODE, true)).await
}

/// The folders that a name node makes on the way to a file take their parent's mode, whatever the umask.
async fn create(client: &Cluster, path: &str) -> Result<FileWriter, RequestError> {
    let options = WriteOptions::default().create_parent(!client.has_umask());
    if let Some(file) = unless_absent(in_time(client.create(path, &options)).await)? {
        return Ok(file);
    }
    make_way(client, path).await?;
    in_time(client.create(path, &options)).await
}

/// Fails with [`RequestError::Changed`] if there is a file that it may not replace.
fn write<R: Read + Send + 'static>(
    place: &HdfsPath,
    open: impl Fn() -> io::Result<R> + Send + 'static,
    replaces: bool,
) -> Result<(), RequestError> {
    let written = place.ask(move |HdfsPath { client, path }| {
        let content = open();
        async move {
            let local = |cause: io::Error| RequestError::Refused(cause.to_string());
            // A try that failed may still hold the lease on its name.
            let random = getrandom::u32().map_err(|cause| RequestError::Refused(cause.to_string()))?;
            let (temporary, mut content) =
                (format!("{path}.{random:x}{UNFINISHED}"), content.map_err(local)?);
            let written = async {
                let mut file = create(&client, &temporary).await?;
                loop {
                    let mut bytes = Vec::new();
                    if (&mut content).take(WRITE_BYTES).read_to_end(&mut bytes).map_err(local)? == 0 {
                        break;
                    }
                    StoreMeter::of(Scheme::Hdfs).written_bytes.fetch_add(bytes.len() as u64, Relaxed);
                    in_time(file.write_bytes(bytes.into())).await?;
                }
                in_time(file.close()).await?;
                in_time(client.rename(&temporary, &path, replaces)).await
            };
            let written = written.await;
            if written.is_err() {
                // If this fails too, it goes with its folder.
                let _ = in_time(client.delete(&temporary, false)).await;
            }
            written
        }
    });
    written.wait()
}
