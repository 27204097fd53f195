//! The table of a job's files, and its indexes by name and by inode.

use std::path::Path;

use super::state::{FileId, FileState};
use crate::Result;
use crate::catalog::database::{ReadTable, Reader, TableName, Transaction, WriteTable};
use crate::source::FileSet;

/// Each file's state, by its number.
pub(in crate::catalog) const FILES: TableName = TableName::new("files");
/// The number of each file that is present, by input and name.
const NAMES: TableName = TableName::new("names");
/// Each file's number, by input, inode and number.
const INODES: TableName = TableName::new("inodes");

/// What the keys of an input's files start with.
pub(super) fn input_key(input: usize) -> [u8; 2] {
    (input as u16).to_be_bytes()
}

fn name_key(input: usize, name: &[u8]) -> Vec<u8> {
    [&input_key(input), name].concat()
}

fn inode_key(input: usize, inode: u64) -> Vec<u8> {
    [&input_key(input)[..], &inode.to_be_bytes()].concat()
}

/// A file's name and number.
type Named = Result<(Vec<u8>, FileId)>;

pub(super) struct FileIndex {
    files: ReadTable,
    names: ReadTable,
    inodes: ReadTable,
}

impl FileIndex {
    pub fn open(catalog: &Reader) -> Result<Self> {
        let [files, names, inodes] = [FILES, NAMES, INODES].map(|name| catalog.table(name));
        Ok(Self { files: files?, names: names?, inodes: inodes? })
    }

    pub fn get(&self, id: FileId) -> Result<FileState> {
        self.files.expect(&id.0.to_be_bytes())
    }

    pub fn find(&self, id: FileId) -> Result<Option<FileState>> {
        self.files.get(&id.0.to_be_bytes())
    }

    pub fn all(&self) -> Result<impl Iterator<Item = Result<(FileId, FileState)>>> {
        Ok(self.files.numbered()?.map(|row| row.map(|(id, state)| (FileId(id), state))))
    }

    pub fn named(&self, input: usize, name: &[u8]) -> Result<Option<FileId>> {
        self.names.get(&name_key(input, name))
    }

    /// The files that are present under names that start with `prefix`.
    pub fn names(&self, input: usize, prefix: &[u8]) -> Result<impl Iterator<Item = Named> + use<>> {
        let without_input = move |(mut key, id): (Vec<u8>, FileId)| {
            key.drain(..input_key(input).len());
            (key, id)
        };
        Ok(self.names.starting(&name_key(input, prefix))?.map(move |row| row.map(without_input)))
    }

    /// The files that are present at or below `path`. Each comes at least once.
    pub fn at(&self, input: usize, files: &FileSet, path: &Path) -> Result<impl Iterator<Item = Named>> {
        let mut lists = Vec::new();
        for name in files.names_at(path) {
            let folder = if name.is_empty() { Vec::new() } else { [&name[..], b"/"].concat() };
            let itself = self.named(input, &name)?.map(|id| Ok((name, id)));
            lists.push(itself.into_iter().chain(self.names(input, &folder)?));
        }
        // In a list of inputs, the empty name is also that of the config's own folder.
        let is_inside = move |(name, _): &(Vec<u8>, _)| files.path(name).starts_with(path);
        Ok(lists.into_iter().flatten().filter(move |row| row.as_ref().map_or(true, is_inside)))
    }

    pub fn with_inode(&self, input: usize, inode: u64) -> Result<impl Iterator<Item = Result<FileId>>> {
        Ok(self.inodes.starting(&inode_key(input, inode))?.map(|row| row.map(|(_, id)| id)))
    }
}

pub(super) struct IndexMut<'a> {
    files: WriteTable<'a>,
    names: WriteTable<'a>,
    inodes: WriteTable<'a>,
}

/// What a file's new state has taken the place of.
pub(super) struct Replaced {
    pub state: Option<FileState>,
    /// Another file that had the name.
    pub namesake: Option<FileId>,
}

impl<'a> IndexMut<'a> {
    pub fn open(transaction: &'a Transaction) -> Result<Self> {
        let [files, names, inodes] = [FILES, NAMES, INODES].map(|name| transaction.table(name));
        Ok(Self { files: files?, names: names?, inodes: inodes? })
    }

    /// `None` removes the file.
    pub fn replace(&mut self, id: FileId, new: Option<&FileState>) -> Result<Replaced> {
        let old = self.files.replace(&id.0.to_be_bytes(), new)?;
        let inode = |it: &FileState| {
            [&inode_key(it.input, it.stamp.identity.inode)[..], &id.0.to_be_bytes()].concat()
        };
        let (was, is) = (old.as_ref().map(inode), new.map(inode));
        if was != is {
            was.iter().try_for_each(|key| self.inodes.remove(key))?;
            is.iter().try_for_each(|key| self.inodes.put(key, &id))?;
        }
        let name = |it: &FileState| it.present.then(|| name_key(it.input, &it.name));
        let (was, is) = (old.as_ref().and_then(name), new.and_then(name));
        let mut namesake = None;
        if was != is {
            // Another file may have taken the old name in this transaction.
            if let Some(key) = was
                && self.names.get(&key)? == Some(id)
            {
                self.names.remove(&key)?;
            }
            if let Some(key) = is {
                namesake = self.names.replace(&key, Some(&id))?;
            }
        }
        Ok(Replaced { state: old, namesake })
    }

    /// Whether a file that is present has lost its name to another.
    pub fn is_displaced(&self, id: FileId) -> Result<bool> {
        let Some(state) = self.files.get::<FileState>(&id.0.to_be_bytes())? else { return Ok(false) };
        Ok(state.present && self.names.get(&name_key(state.input, &state.name))? != Some(id))
    }
}
