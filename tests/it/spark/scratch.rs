//! Spark with no shared file system: inputs and all that tasks exchange lie in a store.

#![cfg(all(feature = "s3", feature = "hdfs", target_os = "linux"))]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};

use super::twins::Twins;
use super::{configure, turn_at_spark};
use crate::sandbox::{BINARY, CONFIG, Process, Sandbox, eventually, installed};
use crate::sources::stores::folder::{Folder, Store};

/// A query of several stages, a job that reads it, and one whose mapper starts with `TROUBLE`.
const JOBS: &str = r#"
[tables.orders]
input = "URL/orders"
fields = ["id int", "shop int", "amount decimal"]

[tables.shops]
input = "URL/shops"
fields = ["shop int", "town"]

[jobs.towns]
output = "out/towns"
reducers = 2
sql = "SELECT town, sum(amount) AS total, rank() OVER (ORDER BY total DESC) FROM orders JOIN shops USING (shop) GROUP BY town"

[jobs.totals]
from = "towns"
output = "out/totals"
key = ["total"]
reduce = "aggregate"
emit = ["total", "count(*)"]

[jobs.script]
input = "URL/shops"
output = "out/script"
map = { command = ["sh", "-c", "TROUBLE; cat"] }
"#;

fn orders(ids: std::ops::Range<usize>) -> String {
    ids.map(|id| format!("{id} {} {}.5\n", id * 7 % 300, id % 90)).collect()
}

fn lay_out(folder: &Folder, trouble: &str) -> Twins {
    let shops: String = (0..250).map(|shop| format!("{shop} town-{}\n", shop % 40)).collect();
    folder.put_all([("shops/a", &*shops), ("orders/a", &orders(0..3000)), ("orders/b", &orders(3000..5000))]);
    let (twins, jobs) = (Twins::new(), JOBS.replace("URL", &folder.url()));
    twins.spark.config(&jobs.replace("TROUBLE", trouble));
    twins.local.config(&jobs.replace("TROUBLE", ":"));
    twins
}

/// All that is not the driver's goes into `nodes`.
fn start(folder: &Folder, driver: &Sandbox, master: &str, settings: &[&str], nodes: &Sandbox) -> Process {
    let scratch = format!("{}/scratch", folder.url());
    let mut command =
        folder.command(driver, &["spark", "--config", CONFIG, "--master", master, "--scratch", &scratch]);
    configure(&mut command, settings, nodes);
    Process::spawn(&mut command)
}

/// Spark has left the right rows, nothing in the store, and a state from which one machine carries on.
fn check(folder: &Folder, twins: &Twins) {
    folder.once(&twins.local).succeeds();
    twins.compare();
    assert_eq!(twins.spark.output("out/towns").lines().count(), 40);
    assert_eq!(folder.list("scratch/"), [""; 0]);

    folder.put("orders/c", orders(5000..5100));
    folder.remove("orders/b");
    let log = folder.once(&twins.spark).succeeds().says("towns: published generation 2").stderr;
    assert!(!log.contains("script: published"), "{log}");
    folder.once(&twins.local).succeeds();
    twins.compare();
}

/// The executor that a process descends from.
fn executor_above(pid: &str) -> Pid {
    let read =
        |name: &str| String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).unwrap()).into_owned();
    if read("cmdline").contains("CoarseGrainedExecutorBackend") {
        return Pid::from_raw(pid.parse().unwrap()).unwrap();
    }
    executor_above(read("status").lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim())
}

#[test]
fn executors_use_only_the_bucket_and_one_of_them_may_die() {
    let (Some(folder), true) = (Folder::new(Store::S3), installed("strace")) else { return };
    let Some(_turn) = turn_at_spark() else { return };
    let nodes = Sandbox::new();
    let home = nodes.root().display();
    // Every task is a child of its executor's Python.
    let traced = format!(
        "#!/bin/sh\nexec strace -f --seccomp-bpf -e trace=%file -o {home}/traces/$$ python3 \"$@\"\n"
    );
    nodes.mkdir("traces").write("python", traced);
    fs::set_permissions(nodes.path("python"), Permissions::from_mode(0o700)).unwrap();
    let stall = format!("cd {home}; [ -e pid ] || {{ echo $$ > new; mv new pid; exec sleep 600; }}");
    let twins = lay_out(&folder, &stall);

    let settings = [&*format!("spark.pyspark.python={home}/python"), "spark.pyspark.driver.python=python3"];
    let running = start(&folder, &twins.spark, "local-cluster[2,1,1024]", &settings, &nodes);
    eventually(|| nodes.path("pid").exists());
    kill_process(executor_above(nodes.read("pid").trim()), Signal::KILL).unwrap();
    running.wait().succeeds().says("towns: stage 1 (").says("totals: rows of ");
    assert!(twins.spark.read(".mrstream/jobs/spark.log").contains("Lost executor"));

    let calls: String =
        nodes.list("traces").iter().map(|name| nodes.read(format!("traces/{name}"))).collect();
    assert!(calls.contains("spark-task") && calls.contains(".run"), "the tasks were not traced");
    let of_driver = [twins.spark.root().to_str().unwrap(), BINARY];
    assert_eq!(calls.lines().find(|call| of_driver.iter().any(|path| call.contains(path))), None);
    check(&folder, &twins);
}

#[test]
fn tasks_exchange_runs_through_hdfs_and_a_killed_one_is_tried_again() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    let Some(_turn) = turn_at_spark() else { return };
    let nodes = Sandbox::new();
    let die_once = format!("cd {}; [ -e died ] || {{ touch died; kill -9 $PPID; }}", nodes.root().display());
    let twins = lay_out(&folder, &die_once);
    start(&folder, &twins.spark, "local[2]", &[], &nodes).wait().succeeds();
    assert!(twins.spark.read(".mrstream/jobs/spark.log").contains("a task was killed by signal 9"));
    check(&folder, &twins);
}
