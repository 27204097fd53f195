//! The file in the state directory that says how to reach its daemon.
//!
//! The daemon holds a lock on the file. One that is not locked was left by a killed daemon, whose port may
//! belong to some other program by now.

use std::fs::{self, File, TryLockError};
use std::io::{BufReader, ErrorKind, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::At;
use crate::http::Token;
use crate::{Error, Result};

const NAME: &str = "daemon.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Contact {
    /// Where a client on the same machine connects.
    pub address: SocketAddr,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub postgres_address: Option<SocketAddr>,
    pub pid: u32,
    pub token: Token,
    /// Of the config that it runs.
    pub config_checksum: Option<u32>,
}

impl Contact {
    pub fn new(
        mut address: SocketAddr,
        postgres_address: Option<SocketAddr>,
        token: Token,
        config_checksum: Option<u32>,
    ) -> Self {
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        Self { address, postgres_address, pid: std::process::id(), token, config_checksum }
    }

    /// The daemon that runs on `state` now, if any.
    pub fn find(state: &Path) -> Result<Option<Self>> {
        let path = state.join(NAME);
        let file = match File::open(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                return Err(Error::usage(format!("{}: {cause}; run as the daemon's user", path.display())));
            }
            opened => opened.at(&path)?,
        };
        let opened = file.metadata().at(&path)?.ino();
        match file.try_lock_shared() {
            // A reload has replaced it meanwhile.
            Ok(()) if fs::metadata(&path).is_ok_and(|named| named.ino() != opened) => Self::find(state),
            Ok(()) => Ok(None),
            Err(TryLockError::WouldBlock) => serde_json::from_reader(BufReader::new(file)).at(&path),
            Err(TryLockError::Error(cause)) => Err(cause).at(&path),
        }
    }

    /// The file appears whole and locked.
    fn write(&self, path: &Path) -> Result<File> {
        let draft = path.with_extension("new");
        // A leftover would keep its old permissions.
        _ = fs::remove_file(&draft);
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft).at(&draft)?;
        file.lock().at(&draft)?;
        serde_json::to_writer_pretty(&file, self).at(&draft)?;
        writeln!(file).at(&draft)?;
        fs::rename(&draft, path).at(path)?;
        Ok(file)
    }
}

/// Removes the file when dropped.
pub(super) struct Posted {
    pub path: PathBuf,
    lock: Option<File>,
    /// Whether the last write failed.
    pub is_behind: bool,
}

impl Posted {
    /// Nothing is written yet. The caller holds the state's lock.
    pub fn new(state: &Path) -> Self {
        Self { path: state.join(NAME), lock: None, is_behind: false }
    }

    /// A full disk is no reason for the daemon to stop, so a failure only warns.
    pub fn replace(&mut self, contact: &Contact) {
        let written = contact.write(&self.path);
        let was_behind = std::mem::replace(&mut self.is_behind, written.is_err());
        match written {
            Ok(lock) => self.lock = Some(lock),
            Err(_) if was_behind => {}
            Err(error) => {
                tracing::warn!("{error}; `sync` and `status` may not find the daemon until it is written")
            }
        }
    }
}

impl Drop for Posted {
    fn drop(&mut self) {
        // If it stays, it is not locked, and so is ignored.
        _ = fs::remove_file(&self.path);
    }
}
