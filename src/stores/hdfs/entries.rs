//! Lists one folder, page by page.

use std::sync::Arc;

use hdfs_native::client::{FileStatus, ListStatusIterator};

use super::client::in_time;
use super::place::HdfsPath;
use crate::stores::request::RequestError;

/// So many entries are handed over at a time. A name node's pages have as many by default.
const PAGE: usize = 1000;

pub(crate) fn name(entry: &FileStatus) -> &str {
    entry.path.rsplit('/').next().unwrap_or_default()
}

pub(crate) struct Entries {
    pub place: HdfsPath,
    page: std::vec::IntoIter<FileStatus>,
    cursor: ListingCursor,
    is_done: bool,
}

/// How far a listing has come. The client's iterator ends at an error, so a retry starts another and skips to
/// `last`, as entries come in the order of their names' bytes. Those are Java's, which have a sign.
#[derive(Clone, Default)]
struct ListingCursor {
    entries: Arc<parking_lot::Mutex<Option<ListStatusIterator>>>,
    last: String,
}

impl ListingCursor {
    async fn page(self, place: HdfsPath) -> Result<Vec<FileStatus>, RequestError> {
        let entries = self.entries.lock().take();
        let mut is_behind = entries.is_none() && !self.last.is_empty();
        let entries = entries.unwrap_or_else(|| place.client.list_status_iter(&place.path, false));
        let mut page = Vec::new();
        while page.len() < PAGE
            && let Some(entry) = in_time(async { entries.next().await.transpose() }).await?
        {
            is_behind = is_behind && signed(&entry.path).le(signed(&self.last));
            // A file that has taken a folder's place lists itself.
            page.extend(Some(entry).filter(|entry| !is_behind && *entry.path != *place.path));
        }
        *self.entries.lock() = Some(entries);
        Ok(page)
    }
}

fn signed(path: &str) -> impl Iterator<Item = i8> {
    path.bytes().map(u8::cast_signed)
}

impl Entries {
    pub fn of(place: HdfsPath) -> Self {
        Self { place, page: Vec::new().into_iter(), cursor: ListingCursor::default(), is_done: false }
    }

    /// Fails with [`RequestError::Absent`] if the folder is not there.
    pub fn next(&mut self) -> Result<Option<FileStatus>, RequestError> {
        if self.page.len() == 0 && !self.is_done {
            let cursor = self.cursor.clone();
            let page = self.place.ask(move |place| cursor.clone().page(place)).wait()?;
            self.cursor.last = page.last().map(|entry| entry.path.clone()).unwrap_or_default();
            (self.is_done, self.page) = (page.len() < PAGE, page.into_iter());
        }
        Ok(self.page.next())
    }
}
