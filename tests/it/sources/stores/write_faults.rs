//! Whatever happens while a generation is sent, readers find the old one or the new one, and nothing is left over.

use std::collections::{BTreeSet, HashSet};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

use super::folder::{Folder, Store};
use super::proxy::{self, Action, BUSY, EXPIRED, Proxy};
use super::{metric, writing};
use crate::observe::lines;
use crate::sandbox::{CONFIG, Daemon, Process, Sandbox, eventually};

/// Two parts, of which only the second ever changes.
const KEYS: &str = "fields = ['n int']\nreducers = 2\npartition = 'CASE WHEN n < 0 THEN 0 ELSE 1 END'\n";

/// More than one request takes.
fn large() -> String {
    (0..600).map(|n| format!("{n:04}{}\n", "x".repeat(10_000))).collect()
}

fn has_unfinished_uploads(folder: &Folder) -> bool {
    let mut curl = Command::new("curl");
    curl.args(["-sf", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "test:test"]);
    curl.args([
        "-H",
        "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        &format!("http://{}/test?uploads=", folder.server),
    ]);
    Process::spawn(&mut curl).wait().succeeds().stdout.contains(&folder.name)
}

#[test]
fn each_write_survives_a_503_and_a_lost_answer() {
    let Some(folder) = Folder::new(Store::S3) else { return };
    let (mut refused, mut lost, mut stall) = (HashSet::new(), HashSet::new(), Some(Action::Stall));
    let proxy = Proxy::new(&folder, move |request| match request.is_write() {
        true if refused.insert(request.line().to_owned()) => BUSY,
        // That would begin an upload whose id nobody knows, which stays empty.
        true if !request.has("?uploads") && lost.insert(request.line().to_owned()) => Action::Lose,
        true => stall.take_if(|_| request.name() == "_SUCCESS").unwrap_or(Action::Pass),
        false => Action::Pass,
    });
    let sandbox = Sandbox::new();
    writing(sandbox.write("in/a", large()), &folder.url(), "");
    let daemon = Daemon::start(proxy.command(&sandbox, &[]).env("AWS_TIMEOUT", "3s"));
    sandbox.sync().succeeds();
    assert!(folder.output("out") == large());
    assert!(metric(&daemon, "retries", "s3") >= 15 && !daemon.log().contains("error"), "{}", daemon.log());
    assert!(!has_unfinished_uploads(&folder));
}

#[test]
fn a_lasting_fault_keeps_the_old_generation_and_leaves_no_upload() {
    let Some(folder) = Folder::new(Store::S3) else { return };
    let sandbox = Sandbox::new();
    writing(sandbox.write("in/a", "1\n"), &folder.url(), "");
    folder.once(&sandbox).succeeds();
    let before = folder.list("");
    sandbox.write("in/a", large());

    let proxy =
        Proxy::new(&folder, |request| if request.has("partNumber=2") { EXPIRED } else { Action::Pass });
    let run = proxy.once(&sandbox).exits(1).says("generation-2/part-r-00000").says("token has expired");
    assert!(!run.stderr.contains("dummy-token"), "{}", run.stderr);
    assert_eq!((folder.list(""), has_unfinished_uploads(&folder)), (before, false));
    assert_eq!(folder.run(&sandbox, &["cat", "--config", CONFIG, "job"]).succeeds().stdout, "1\n");

    let proxy =
        Proxy::new(&folder, |request| if request.has("partNumber=2") { Action::Stall } else { Action::Pass });
    let killed = Process::spawn(&mut proxy.command(&sandbox, &["--once"]));
    eventually(|| proxy.requests().iter().any(|request| request.has("partNumber=2")));
    drop(killed);
    assert!(has_unfinished_uploads(&folder));
    folder.once(sandbox.write("in/a", "2\n")).succeeds();
    assert_eq!((folder.output("out").as_str(), has_unfinished_uploads(&folder)), ("2\n", false));
}

#[test]
fn a_pointer_that_has_changed_meanwhile_is_not_overwritten() {
    let Some(folder) = Folder::new(Store::S3) else { return };
    let (sandbox, other) = (Sandbox::new(), folder.clone());
    let mut numbers = 70..;
    let proxy = Proxy::new(&folder, move |request| {
        if request.is_write() && request.name() == "_LATEST" {
            other.put("out/_LATEST", format!("generation-{}", numbers.next().unwrap()));
        }
        Action::Pass
    });
    writing(sandbox.write("in/a", "1\n"), &folder.url(), "");
    for current in ["out/generation-70/", "out/generation-71/"] {
        proxy.once(&sandbox).exits(1).says("another writer");
        assert_eq!(folder.current("out"), current);
    }
}

#[test]
fn a_rename_whose_answer_is_lost_is_not_made_twice() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    let (renames, cuts) = (Arc::new(AtomicI64::new(0)), Arc::new(AtomicBool::new(false)));
    let (counted, cutting) = (renames.clone(), cuts.clone());
    let sees = move |bytes: &[u8]| {
        // Every other one that switches, which leaves the repeats alone.
        if proxy::holds(bytes, "rename2")
            && !proxy::holds(bytes, "_COPYING_")
            && counted.fetch_add(1, SeqCst) % 2 == 0
        {
            cutting.store(true, SeqCst);
        }
        false
    };
    let relay = proxy::relay(folder.server, sees, move |_| cuts.swap(false, SeqCst));
    let sandbox = Sandbox::new();
    for count in 1..3 {
        writing(
            sandbox.write("in/a", "-1\n").write("in/b", "5\n".repeat(count)),
            &format!("hdfs://{relay}/{}", folder.name),
            KEYS,
        );
        folder.once(&sandbox).succeeds();
        assert_eq!(folder.output("out"), format!("-1\n{}", "5\n".repeat(count)));
    }
    assert!(renames.load(SeqCst) >= 4);
}

#[test]
fn a_file_that_a_data_node_drops_is_sent_again() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    let (sandbox, answers) = (Sandbox::new(), Arc::new(AtomicI64::new(0)));
    let counted = answers.clone();
    let url = proxy::with_data_relay(&folder, move |_| [1, 12, 30].contains(&counted.fetch_add(1, SeqCst)));
    writing(sandbox.write("in/a", large()), &url, "");
    folder.once(&sandbox).succeeds();
    assert!(folder.output("out") == large() && answers.load(SeqCst) > 30);
    assert_eq!(folder.list("").len(), 4);
}

/// The files that the versions of a Delta table have added and not removed, and how many versions there are.
fn table_files(folder: &Folder) -> (BTreeSet<String>, usize) {
    let (mut files, log) = (BTreeSet::new(), folder.list("out/_delta_log/"));
    let commits = Vec::from_iter(log.iter().filter(|name| name.ends_with(".json")));
    for name in &commits {
        let bytes = folder.get(&format!("out/_delta_log/{name}")).unwrap();
        for action in serde_json::Deserializer::from_slice(&bytes).into_iter::<serde_json::Value>().flatten()
        {
            files.extend(action["add"]["path"].as_str().map(String::from));
            action["remove"]["path"].as_str().inspect(|path| _ = files.remove(*path));
        }
    }
    (files, commits.len())
}

/// Kills a run before its first write, the next before its second, and so on until one gets through.
fn survives_crashes(store: Store, format: &str) {
    let Some(folder) = Folder::new(store) else { return };
    let (sandbox, allowed) = (Sandbox::new(), Arc::new(AtomicI64::new(i64::MAX)));
    let [for_proxy, for_relay] = [allowed.clone(), allowed.clone()];
    let proxy = Proxy::new(&folder, move |request| {
        if request.is_write() && for_proxy.fetch_sub(1, SeqCst) <= 0 { Action::Stall } else { Action::Pass }
    });
    let is_write = |bytes: &[u8]| proxy::holds(bytes, "rename2") || proxy::holds(bytes, "delete");
    let relay =
        proxy::relay(folder.server, move |it| is_write(it) && for_relay.fetch_sub(1, SeqCst) <= 0, |_| false);
    let url = if folder.is_bucket() { folder.url() } else { format!("hdfs://{relay}/{}", folder.name) };
    writing(
        sandbox.write("in/a", "-1\n").write("in/b", "0\n"),
        &url,
        &format!("{KEYS}output_format = '{format}'"),
    );
    proxy.once(&sandbox).succeeds();

    for step in 1.. {
        let [old, new] = [step - 1, step].map(|n| format!("-1\n{n}\n"));
        sandbox.write("in/b", lines(step..step + 1));
        allowed.store(step as i64 - 1, SeqCst);
        let run = Process::spawn(&mut proxy.command(&sandbox, &["--once"]));
        eventually(|| allowed.load(SeqCst) < 0 || run.log().contains("published generation"));
        let is_through = run.log().contains("published generation");
        drop(run);
        if format == "delta" {
            let (files, all) = (table_files(&folder).0, folder.list("out/"));
            assert!(files.len() == 2 && files.iter().all(|file| all.contains(file)), "step {step}: {all:?}");
        } else {
            let (rows, is_aside) =
                (folder.output("out"), !folder.is_bucket() && folder.list("out/").is_empty());
            assert!(rows == old || rows == new || is_aside, "step {step}: {rows:?}");
        }

        allowed.store(i64::MAX, SeqCst);
        proxy.once(&sandbox).succeeds();
        let (current, all) = (folder.current("out"), folder.list(""));
        let is_left_over =
            |name: &String| !name.starts_with("out/") || name.contains("_next") || name.contains("COPYING");
        assert!(!all.iter().any(is_left_over), "step {step}: {all:?}");
        if format == "delta" {
            assert!(all.contains(&format!("out/_delta_log/{step:020}.json")), "step {step}: {all:?}");
            assert_eq!(table_files(&folder).1, step + 1, "step {step}");
            assert_eq!(folder.run(&sandbox, &["cat", "--config", CONFIG, "job"]).succeeds().stdout, new);
        } else {
            assert_eq!((folder.output("out"), folder.list(&current).len()), (new, 5), "step {step}");
        }
        if is_through {
            return assert!(step > 6, "{step}");
        }
    }
}

#[test]
fn generations_in_a_bucket_survive_a_crash_at_every_write() {
    survives_crashes(Store::S3, "text");
}

#[test]
fn a_switch_on_hdfs_survives_a_crash_at_every_write() {
    survives_crashes(Store::Hdfs, "text");
}

#[test]
#[cfg(feature = "parquet")]
fn a_table_in_a_bucket_survives_a_crash_at_every_write() {
    survives_crashes(Store::S3, "delta");
}

#[test]
#[cfg(feature = "parquet")]
fn a_table_on_hdfs_survives_a_crash_at_every_write() {
    survives_crashes(Store::Hdfs, "delta");
}
