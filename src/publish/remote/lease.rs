//! Keeps a second writer away from an output in a store, by a file that names the first and is renewed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::cancel::KillSwitch;
use crate::error::At;
use crate::spelling::as_line;
use crate::stores::{self, Store};
use crate::{Error, Result};

/// A lease that has not been renewed for this long is anybody's.
const TERM: Duration = Duration::from_secs(60);
const RENEWAL: Duration = Duration::from_secs(20);
/// Its holder counts on it only this long, which leaves the rest for slow requests and for clocks that differ.
const TRUST: Duration = Duration::from_secs(30);
/// How long a process that ends waits to give it back.
const PARTING: Duration = Duration::from_secs(5);
const CANCEL_INTERVAL: Duration = Duration::from_millis(50);

/// The file's JSON.
#[derive(Serialize, Deserialize)]
struct LeaseRecord {
    format: u32,
    host: String,
    /// The local copy. Whoever has locked that knows that its last user has ended, and need not wait for the term.
    copy: String,
    process: u32,
    /// Milliseconds since 1970.
    renewed: u64,
}

pub(super) struct Lease {
    holder: Arc<Holder>,
    /// Dropping it has the thread give the lease back, and then close `ended`.
    stop: Option<Sender<()>>,
    ended: Mutex<Receiver<()>>,
}

struct Holder {
    store: &'static dyn Store,
    output: PathBuf,
    file: PathBuf,
    copy: String,
    /// What it last wrote, and when.
    held: Mutex<Option<(Bytes, SystemTime)>>,
}

impl Lease {
    /// It is not taken yet.
    pub fn new(output: &Path, file: PathBuf, copy: &Path) -> Result<Self> {
        let (store, copy) = (stores::at(output)?, copy.display().to_string());
        let holder =
            Arc::new(Holder { store, output: output.to_owned(), file, copy, held: Mutex::default() });
        let ((stop, stopped), (end, ended), keeper) = (channel(), channel(), holder.clone());
        let keep = move || {
            while stopped.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
                let mut held = keeper.held.lock();
                if held.is_some() {
                    // The next write meets the same fault, and reports it.
                    let _ = keeper.renew(&mut held);
                }
            }
            let _ = keeper.give_back();
            drop(end);
        };
        std::thread::Builder::new().name("lease".into()).spawn(keep).at(output)?;
        Ok(Self { holder, stop: Some(stop), ended: Mutex::new(ended) })
    }

    /// Takes it if need be. Call this before each write.
    pub fn hold(&self) -> Result<()> {
        loop {
            if let Some(mut held) = self.holder.held.try_lock_for(CANCEL_INTERVAL) {
                let is_fresh =
                    held.as_ref().is_some_and(|(_, since)| since.elapsed().is_ok_and(|it| it < TRUST));
                return if is_fresh { Ok(()) } else { self.holder.renew(&mut held) };
            }
            KillSwitch::check_current()?;
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.stop = None;
        let _ = self.ended.get_mut().recv_timeout(PARTING);
    }
}

impl Holder {
    fn renew(&self, held: &mut Option<(Bytes, SystemTime)>) -> Result<()> {
        const ATTEMPTS: usize = 3;
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        for _ in 0..ATTEMPTS {
            let (now, found) = (SystemTime::now(), self.store.get(&self.file)?);
            let renewed = now.duration_since(UNIX_EPOCH).map_or(0, |it| it.as_millis() as u64);
            let (host, copy) = (host.clone(), self.copy.clone());
            let own = LeaseRecord { format: 1, host, copy, process: std::process::id(), renewed };
            let other =
                found.as_ref().and_then(|(bytes, _)| serde_json::from_slice::<LeaseRecord>(bytes).ok());
            if let Some(other) = other.filter(|it| (&it.host, &it.copy) != (&own.host, &own.copy))
                && let Some(left) = other.renewed.saturating_add(TERM.as_millis() as u64).checked_sub(renewed)
            {
                *held = None;
                return Err(Error::usage(format!(
                    "the output {} is locked: another mrstream process is already using it (process {} on {}); stop \
                     that process, or if it has been killed, try again in {} seconds",
                    self.output.display(),
                    other.process,
                    as_line(&other.host),
                    left.div_ceil(1000)
                )));
            }
            let bytes = Bytes::from(serde_json::to_vec(&own).expect("it can be encoded"));
            if self.store.put_if(&self.file, bytes.clone(), found.as_ref().map(|(_, version)| version))? {
                *held = Some((bytes, now));
                return Ok(());
            }
        }
        Err(Error::failed(format!("{}: the store turns down every conditional write", self.file.display())))
    }

    fn give_back(&self) -> Result<()> {
        let Some((own, _)) = self.held.lock().take() else { return Ok(()) };
        if self.store.get(&self.file)?.is_some_and(|(bytes, _)| bytes == own) {
            self.store.remove(std::slice::from_ref(&self.file))?;
        }
        self.file.parent().map_or(Ok(()), |folder| self.store.prune(folder))
    }
}
