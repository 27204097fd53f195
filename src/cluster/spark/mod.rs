//! Apache Spark as the engine's cluster.
//!
//! ```text
//! mrstream spark ⇄ driver.py, under spark-submit → executors → mrstream spark-task, once for each attempt
//! ```
//!
//! Spark ships the binary, schedules the tasks and retries them. It sees only the paths of orders and the names
//! of attempts: records go from task to task through the shared file system.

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

use self::driver::Driver;
use self::submit::Submission;
pub(crate) use self::task::run as run_task;
use super::remote::Cluster;
use crate::frontend::toml::ConfigFile;
use crate::plan::Settings;
use crate::spelling::count;
use crate::{Error, Result};

/// One Spark application, which all jobs share. It starts when the first of them has work.
pub(crate) struct Spark {
    submission: Submission,
    driver: OnceLock<Result<Driver>>,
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
        options: Vec<OsString>,
    ) -> Result<Self> {
        let submission = Submission::new(config, settings.state.join("spark.log"), master, options)?;
        Ok(Self { submission, driver: OnceLock::new() })
    }

    fn driver(&self) -> Result<&Driver> {
        self.driver.get_or_init(|| Driver::start(&self.submission)).as_ref().map_err(Error::clone)
    }
}

impl Cluster for Spark {
    fn cores(&self) -> Result<usize> {
        self.driver()?.cores()
    }

    fn run(&self, title: &str, orders: &[PathBuf]) -> Result<Vec<String>> {
        tracing::info!(tasks = orders.len(), "{title}, in {}", count(orders.len(), "task"));
        // A path may hold any bytes, and JSON may not.
        let orders: Vec<_> = orders.iter().map(|path| hex::encode(path.as_os_str().as_bytes())).collect();
        let attempts: Vec<Attempt> = self.driver()?.ask(json!({ "title": title, "orders": orders }))?;
        for line in attempts.iter().flat_map(|attempt| attempt.log.lines()) {
            tracing::info!("{line}");
        }
        Ok(attempts.into_iter().map(|attempt| attempt.name).collect())
    }
}
