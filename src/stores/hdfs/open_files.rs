//! Finds the files that are open for writing, whose listed lengths leave out what has been flushed since.

use std::collections::HashMap;

use hdfs_native::client::FileStatus;

use super::client::in_time;
use super::entries::name;
use super::messages::{BlockLocations, Blocks, GetBlockLocations, GetListing, Listing};
use super::open_block::OpenBlock;
use super::place::HdfsPath;
use crate::stores::request::{RequestError, unless_absent};

/// Those of one folder: by name, each one's modification time and last block.
pub(crate) struct OpenFiles(HashMap<Vec<u8>, (u64, OpenBlock)>);

impl OpenFiles {
    /// Only a listing with every file's blocks tells.
    pub fn of(folder: &HdfsPath) -> Result<Self, RequestError> {
        let (mut open, mut next) = (HashMap::new(), folder.client.shows_open_blocks().then(Vec::new));
        while let Some(after) = next.take() {
            let listing = folder.ask(move |HdfsPath { client, path }| {
                let request =
                    GetListing { folder: path.to_string(), after: after.clone(), with_blocks: true };
                async move { in_time(client.call::<Listing>("getListing", request)).await }
            });
            let Some(page) = unless_absent(listing.wait())?.and_then(|listing| listing.page) else { break };
            next = page.files.last().filter(|_| page.remaining > 0).map(|file| file.name.clone());
            let files = page.files.into_iter();
            open.extend(files.filter_map(|it| Some((it.name, (it.modified, OpenBlock::of(it.blocks?)?)))));
        }
        Ok(Self(open))
    }

    /// Gives an entry of the folder the length that can be read.
    pub fn correct(&mut self, place: &HdfsPath, entry: FileStatus) -> Result<FileStatus, RequestError> {
        let open =
            self.0.remove(name(&entry).as_bytes()).filter(|(time, _)| *time == entry.modification_time);
        place.lengthened(entry, open.map(|(_, block)| block))
    }
}

impl HdfsPath {
    /// Its status, with the length that can be read.
    pub fn readable(&self) -> Result<Option<FileStatus>, RequestError> {
        let status = self.ask(Self::status).wait()?;
        let Some(file) = status.clone().filter(|status| !status.isdir) else { return Ok(status) };
        let block = self.ask(Self::blocks_if_open).wait()?.and_then(OpenBlock::of);
        self.lengthened(file, block).map(Some)
    }

    pub(super) async fn blocks_if_open(self) -> Result<Option<Blocks>, RequestError> {
        if !self.client.shows_open_blocks() {
            return Ok(None);
        }
        // Any range comes with the last block.
        let request = GetBlockLocations { path: self.path.to_string(), offset: 0, len: 1 };
        let found =
            unless_absent(in_time(self.client.call::<BlockLocations>("getBlockLocations", request)).await)?;
        Ok(found.and_then(|found| found.blocks).filter(|blocks| blocks.is_open))
    }

    fn lengthened(&self, status: FileStatus, block: Option<OpenBlock>) -> Result<FileStatus, RequestError> {
        let Some(block) = block else { return Ok(status) };
        let end = self.ask(move |Self { client, .. }| {
            let block = block.clone();
            async move { in_time(block.end(&client)).await }
        });
        Ok(FileStatus { length: status.length.max(end.wait()? as usize), ..status })
    }
}
