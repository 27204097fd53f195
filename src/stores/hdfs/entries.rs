//! Lists one folder, page by page.

use std::sync::Arc;

use hdfs_native::client::{FileStatus, ListStatusIterator};

use super::client::in_time;
use super::place::Place;
use crate::stores::request::Fault;

/// So many entries are handed over at a time. A name node's pages have as many by default.
const PAGE: usize = 1000;

pub(crate) fn name(entry: &FileStatus) -> &str {
    entry.path.rsplit('/').next().unwrap_or_default()
}

pub(crate) struct Entries {
    pub place: Place,
    page: std::vec::IntoIter<FileStatus>,
    cursor: Cursor,
    is_done: bool,
}

/// How far a listing has come. The client's iterator ends at an error, so a retry starts another and skips to
/// `last`, as entries come in the order of their names.
#[derive(Clone, Default)]
struct Cursor {
    entries: Arc<parking_lot::Mutex<Option<ListStatusIterator>>>,
    last: String,
}

impl Cursor {
    async fn page(self, place: Place) -> Result<Vec<FileStatus>, Fault> {
        let entries = self.entries.lock().take();
        let entries = entries.unwrap_or_else(|| place.client.list_status_iter(&place.path, false));
        let mut page = Vec::new();
        while page.len() < PAGE
            && let Some(entry) = in_time(async { entries.next().await.transpose() }).await?
        {
            // A file that has taken a folder's place lists itself.
            page.extend(Some(entry).filter(|entry| entry.path > self.last && *entry.path != *place.path));
        }
        *self.entries.lock() = Some(entries);
        Ok(page)
    }
}

impl Entries {
    pub fn of(place: Place) -> Self {
        Self { place, page: Vec::new().into_iter(), cursor: Cursor::default(), is_done: false }
    }

    /// Fails with [`Fault::Absent`] if the folder is not there.
    pub fn next(&mut self) -> Result<Option<FileStatus>, Fault> {
        if self.page.len() == 0 && !self.is_done {
            let cursor = self.cursor.clone();
            let page = self.place.ask(move |place| cursor.clone().page(place)).wait()?;
            self.cursor.last = page.last().map(|entry| entry.path.clone()).unwrap_or_default();
            (self.is_done, self.page) = (page.len() < PAGE, page.into_iter());
        }
        Ok(self.page.next())
    }
}
