//! Finds spark-submit and starts it.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::shipment;
use crate::cluster::scratch::ScratchFolder;
use crate::error::At;
use crate::exec::script::ProcessGroup;
use crate::frontend::toml::ConfigFile;
use crate::plan::Settings;
use crate::{Error, Result, disk};

const DRIVER: &str = include_str!("driver.py");
/// Spark's own, on a cluster.
const DEFAULT_ATTEMPTS: &str = "4";

pub(super) struct SparkSubmit {
    program: PathBuf,
    pub master: String,
    options: Vec<OsString>,
    config: ConfigFile,
    /// Takes all that Spark prints.
    pub log: PathBuf,
}

impl SparkSubmit {
    pub fn new(config: ConfigFile, log: PathBuf, master: String, options: Vec<OsString>) -> Result<Self> {
        let words: Vec<_> = options.iter().map(|word| word.to_string_lossy()).collect();
        if format!(" {} ", words.join(" ")).replace('=', " ").contains(" --deploy-mode cluster ") {
            return Err(Error::usage("Spark's driver has to run beside mrstream; leave out --deploy-mode"));
        }
        let master = with_retries(master, &words);
        Ok(Self { program: find_program()?, master, options, config, log })
    }

    /// Starts a driver that will connect to `socket`. Its files go into `dir`.
    pub fn start(&self, dir: &Path, socket: &Path, scratch: Option<&ScratchFolder>) -> Result<ProcessGroup> {
        let (driver, shipped) = (dir.join("driver.py"), shipment::pack(&self.config, dir, scratch)?);
        fs::write(&driver, DRIVER).at(&driver)?;
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(disk::file_mode(&self.log));
        let log = options.open(&self.log).at(&self.log)?;
        let mut command = Command::new(&self.program);
        command.args(["--master", &self.master, "--deploy-mode", "client", "--name", "mrstream"]);
        command.args(["--conf", "spark.ui.showConsoleProgress=false"]).args(&self.options);
        command.arg(driver).arg(socket).args(shipped).env_remove(Settings::TOKEN_VARIABLE);
        command.stdin(Stdio::null()).stdout(log.try_clone().at(&self.log)?).stderr(log);
        // In a group of its own it does not get the terminal's signals, and is stopped in order.
        command.process_group(0).spawn().map(ProcessGroup::led_by).at(&self.program)
    }
}

/// A local master takes no notice of `spark.task.maxFailures`, and tries each task once unless its name says more.
fn with_retries(master: String, options: &[Cow<str>]) -> String {
    let bracketed = master.strip_prefix("local[").and_then(|rest| rest.strip_suffix(']'));
    let threads = if master == "local" { Some("1") } else { bracketed };
    let given = options.iter().rev().find_map(|word| Some(word.split_once("spark.task.maxFailures=")?.1));
    match threads.filter(|threads| !threads.contains(',')) {
        Some(threads) => format!("local[{threads},{}]", given.unwrap_or(DEFAULT_ATTEMPTS)),
        None => master,
    }
}

fn find_program() -> Result<PathBuf> {
    const NAME: &str = "spark-submit";
    let home = std::env::var_os("SPARK_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let (dirs, problem) = match home {
        Some(home) => {
            (vec![home.join("bin")], format!("is not in the bin of SPARK_HOME, {}", home.display()))
        }
        None => (std::env::split_paths(&path).collect(), "is not on PATH".to_owned()),
    };
    dirs.iter().map(|dir| dir.join(NAME)).find(|program| program.is_file()).ok_or_else(|| {
        Error::usage(format!(
            "{NAME} {problem}; get it with `pip install pyspark`, or set SPARK_HOME to where Spark is installed"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_master_retries_as_a_cluster_does() {
        let master =
            |given: &str, option: &str| with_retries(given.into(), &["--conf".into(), option.into()]);
        for (given, run) in [("local", "local[1,4]"), ("local[2]", "local[2,4]"), ("local[*]", "local[*,4]")]
        {
            assert_eq!(master(given, ""), run);
        }
        assert_eq!(master("local[2]", "spark.task.maxFailures=9"), "local[2,9]");
        for given in ["local[2,1]", "local-cluster[2,1,1024]", "yarn"] {
            assert_eq!(master(given, "spark.task.maxFailures=9"), given);
        }
    }
}
