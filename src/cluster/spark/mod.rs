//! Apache Spark as the engine's cluster.
//!
//! ```text
//! mrstream spark ⇄ driver.py, under spark-submit → executors → mrstream spark-task, once for each attempt
//! ```
//!
//! Spark ships the binary, schedules the tasks and retries them. It sees only the paths of orders and the names
//! of attempts: records go from task to task through the shared file system, or the scratch folder.

mod driver;
mod shipment;
mod submit;
mod task;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::json;

use self::driver::SparkDriver;
use self::submit::SparkSubmit;
pub(crate) use self::task::run as run_task;
use super::remote::Cluster;
use super::scratch::ScratchFolder;
use crate::frontend::toml::ConfigFile;
use crate::plan::Settings;
use crate::spelling::count;
use crate::{Error, Result, stores};

/// One Spark application, which all jobs share. It starts when the first of them has work.
pub(crate) struct Spark {
    submission: SparkSubmit,
    /// The URL below which to take a scratch folder, and where to note which.
    scratch: Option<(PathBuf, PathBuf)>,
    running: OnceLock<Result<Running>>,
}

/// The driver is dropped first, so that no task writes to a folder that is being removed.
struct Running {
    driver: SparkDriver,
    scratch: Option<ScratchFolder>,
}

/// A task's attempt that succeeded.
#[derive(Deserialize)]
struct Attempt {
    name: String,
    /// The end of its standard error.
    log: String,
}

impl Spark {
    /// Fails if Spark is not installed. `options` are for spark-submit.
    pub fn new(
        config: ConfigFile,
        settings: &Settings,
        master: String,
        scratch: Option<PathBuf>,
        options: Vec<OsString>,
    ) -> Result<Self> {
        scratch.as_deref().map(stores::at).transpose().map_err(|error| error.within("--scratch"))?;
        let scratch = scratch.map(|url| (url, settings.state.join("spark.scratch")));
        let submission = SparkSubmit::new(config, settings.state.join("spark.log"), master, options)?;
        Ok(Self { submission, scratch, running: OnceLock::new() })
    }

    fn running(&self) -> Result<&Running> {
        let start = || {
            let scratch =
                self.scratch.clone().map(|(url, note)| ScratchFolder::create(&url, note)).transpose()?;
            Ok(Running { driver: SparkDriver::start(&self.submission, scratch.as_ref())?, scratch })
        };
        self.running.get_or_init(start).as_ref().map_err(Error::clone)
    }
}

impl Cluster for Spark {
    fn cores(&self) -> Result<usize> {
        self.running()?.driver.cores()
    }

    fn scratch(&self) -> Result<Option<&ScratchFolder>> {
        Ok(self.running()?.scratch.as_ref())
    }

    fn run(&self, title: &str, orders: &[PathBuf]) -> Result<Vec<String>> {
        tracing::info!(tasks = orders.len(), "{title}, in {}", count(orders.len(), "task"));
        // A path may hold any bytes, and JSON may not.
        let orders: Vec<_> = orders.iter().map(|path| hex::encode(path.as_os_str().as_bytes())).collect();
        let Running { driver, scratch } = self.running()?;
        let link = shipment::binary_link(scratch.as_ref())?;
        let attempts: Vec<Attempt> = driver.ask(json!({ "title": title, "orders": orders, "link": link }))?;
        for line in attempts.iter().flat_map(|attempt| attempt.log.lines()) {
            tracing::info!("{line}");
        }
        Ok(attempts.into_iter().map(|attempt| attempt.name).collect())
    }
}
