//! The running `driver.py`, which answers requests over a Unix socket. Each is a line of JSON.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::submit::SparkSubmit;
use super::task::Failure;
use crate::cancel::KillSwitch;
use crate::cluster::scratch::ScratchFolder;
use crate::error::At;
use crate::exec::script::ProcessGroup;
use crate::spelling::count;
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(5);
/// How long Spark may take to stop before it is killed.
const GRACE: Duration = Duration::from_secs(20);
const QUOTED_LINES: usize = 5;

pub(super) struct SparkDriver {
    socket: Mutex<UnixStream>,
    next_id: AtomicU64,
    /// By the ids of their requests, until they are taken.
    answers: Arc<Mutex<HashMap<u64, DriverReply>>>,
    group: Mutex<ProcessGroup>,
    log: PathBuf,
    _files: TempDir,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum DriverReply {
    Done(Value),
    Failed(Failure),
}

impl SparkDriver {
    /// Returns once an executor has run a task.
    pub fn start(submission: &SparkSubmit, scratch: Option<&ScratchFolder>) -> Result<Self> {
        let (start, log) = (Instant::now(), submission.log.clone());
        tracing::info!("waiting for executors from {}; Spark's log is {}", submission.master, log.display());
        let mut private = tempfile::Builder::new();
        private.prefix("mrstream-").permissions(std::fs::Permissions::from_mode(0o700));
        let files = private.tempdir().at(&std::env::temp_dir())?;
        let path = files.path().join("socket");
        let listener = UnixListener::bind(&path).at(&path)?;
        listener.set_nonblocking(true).at(&path)?;
        let group = Mutex::new(submission.start(files.path(), &path, scratch)?);

        let (socket, _) = wait_for(&group, &log, || match listener.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            accepted => Some(accepted.at(&path)),
        })??;
        let incoming = socket.set_nonblocking(false).and_then(|()| socket.try_clone()).at(&path)?;
        let (next_id, answers) = Default::default();
        let driver = Self { socket: socket.into(), next_id, answers, group, log, _files: files };
        let answers = driver.answers.clone();
        std::thread::spawn(move || {
            let lines = BufReader::new(incoming).lines().map_while(std::io::Result::ok);
            for (id, answer) in lines.map_while(|line| serde_json::from_str(&line).ok()) {
                answers.lock().insert(id, answer);
            }
        });

        let (cores, seconds) = (driver.cores()?, start.elapsed().as_secs_f64());
        tracing::info!(cores, seconds, "Spark is ready after {seconds:.1} s, with {}", count(cores, "core"));
        Ok(driver)
    }

    pub fn cores(&self) -> Result<usize> {
        self.ask(json!({}))
    }

    pub fn ask<T: DeserializeOwned>(&self, request: Value) -> Result<T> {
        let id = self.next_id.fetch_add(1, Relaxed);
        // A driver that cannot be written to is ending, and its log says more than this error would.
        let _ = self.socket.lock().write_all(format!("{}\n", json!([id, request])).as_bytes());
        match wait_for(&self.group, &self.log, || self.answers.lock().remove(&id))? {
            DriverReply::Done(value) => serde_json::from_value(value)
                .map_err(|cause| Error::failed(format!("Spark's answer is unreadable: {cause}"))),
            DriverReply::Failed(Failure { kind, message }) => Err(Error::new(kind, message)),
        }
    }
}

/// The end of the requests tells the driver to cancel its tasks and stop.
impl Drop for SparkDriver {
    fn drop(&mut self) {
        let _ = self.socket.lock().shutdown(Shutdown::Both);
        let start = Instant::now();
        while start.elapsed() < GRACE && matches!(self.group.lock().exit(), Ok(None)) {
            std::thread::sleep(POLL);
        }
    }
}

/// Waits until something is `found`, unless Spark ends or the work is abandoned first.
fn wait_for<T>(spark: &Mutex<ProcessGroup>, log: &Path, mut found: impl FnMut() -> Option<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(found) = found() {
            return Ok(found);
        }
        KillSwitch::check_current()?;
        if let Some(exit) = spark.lock().exit().at(log)? {
            let (log, cause) = (log.display(), last_words(log));
            return Err(Error::failed(format!("spark-submit {exit}; its log is {log}, and says:\n{cause}")));
        }
        std::thread::sleep((start.elapsed() / 100).clamp(POLL, 20 * POLL));
    }
}

/// The end of the log, without routine messages and the frames of stack traces.
fn last_words(log: &Path) -> String {
    let bytes = std::fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let is_telling =
        |line: &&str| line.starts_with(|it: char| !it.is_whitespace()) && !line.contains(" INFO ");
    let lines: Vec<_> = text.lines().filter(is_telling).collect();
    lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n")
}
