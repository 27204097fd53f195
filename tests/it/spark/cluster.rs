//! A real standalone cluster on loopback: a master, and two workers with a core each.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::sandbox::{Process, Sandbox, eventually};

/// A JVM, in a process group with the executors that it starts. Dropping it kills them all.
pub struct Node(Process);

impl Node {
    fn start(home: &Sandbox, class: &str, args: &[&str]) -> Self {
        let mut command = Command::new("spark-class");
        command.arg(format!("org.apache.spark.deploy.{class}"));
        command.args(["--host", "127.0.0.1", "--port", "0", "--webui-port", "0"]).args(args);
        command.env("SPARK_LOCAL_IP", "127.0.0.1").env("SPARK_LOCAL_DIRS", home.root());
        command.env("SPARK_DAEMON_JAVA_OPTS", "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1");
        Self(Process::spawn(command.current_dir(home.root()).stdin(Stdio::null()).process_group(0)))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // It fails only if they have all ended.
        let _ = kill_process_group(Pid::from_raw(self.0.id() as i32).unwrap(), Signal::KILL);
    }
}

pub struct Cluster {
    pub url: String,
    pub workers: Vec<Node>,
    _master: Node,
    _home: Sandbox,
}

impl Cluster {
    pub fn start() -> Self {
        let home = Sandbox::new();
        let master = Node::start(&home, "master.Master", &[]);
        let address = Regex::new(r"(spark://127\.0\.0\.1:\d+)\s").unwrap();
        eventually(|| address.is_match(&master.0.log()));
        let url = address.captures(&master.0.log()).unwrap()[1].to_owned();
        let worker = |name: &str| {
            let dir = home.path(name).display().to_string();
            Node::start(&home, "worker.Worker", &["--cores", "1", "--memory", "1g", "--work-dir", &dir, &url])
        };
        let workers = vec![worker("first"), worker("second")];
        eventually(|| master.0.log().matches("Registering worker").count() == 2);
        Self { url, workers, _master: master, _home: home }
    }
}
