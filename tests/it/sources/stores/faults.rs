//! A store's fault is retried, or fails the job with its cause. None loses a row or publishes half a result.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::folder::{Folder, Store};
use super::proxy::{self, Action, BUSY, EXPIRED, Proxy};
use super::{job, metric};
use crate::observe::lines;
use crate::sandbox::{Daemon, Process, Sandbox};

fn reading(folder: &Folder, keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    job(&sandbox, &format!("'{}'", folder.url()), keys);
    sandbox
}

#[test]
fn passing_faults_are_retried_and_counted() {
    let Some(folder) = Folder::new(Store::S3) else { return };
    folder.put("a", lines(0..1000));
    let [mut listings, mut reads] = [(); 2].map(|()| [BUSY, Action::Cut, Action::Stall].into_iter());
    let proxy = Proxy::new(&folder, move |request| {
        let faults = if request.is_listing() { &mut listings } else { &mut reads };
        request.has("GET ").then(|| faults.next()).flatten().unwrap_or(Action::Pass)
    });
    let sandbox = reading(&folder, "");
    let daemon = Daemon::start(proxy.command(&sandbox, &[]).env("AWS_TIMEOUT", "2s"));
    sandbox.sync().succeeds();
    assert_eq!(sandbox.output("out"), lines(0..1000));
    let [requests, retries] = ["requests", "retries"].map(|name| metric(&daemon, name, "s3"));
    assert!(retries >= 6 && requests > retries, "{requests} and {retries}");
    assert!(!daemon.log().contains("error"), "{}", daemon.log());
}

#[test]
fn a_lasting_fault_fails_the_job_with_its_cause_and_no_secret() {
    let Some(folder) = Folder::new(Store::S3) else { return };
    let sandbox = reading(&folder, "");
    folder.put("a", "1\n");
    folder.once(&sandbox).succeeds();
    folder.put_all([("a", "2\n"), ("b", "3\n")]);

    let proxy = Proxy::new(&folder, |request| match request.name().as_str() {
        "b" => EXPIRED,
        _ => Action::Pass,
    });
    let run = proxy.once(&sandbox).exits(1).says(&format!("{}/b", folder.url())).says("token has expired");
    assert!(!run.stderr.contains("dummy-token"), "{}", run.stderr);
    assert_eq!(sandbox.output("out"), "1\n");

    let mut command = folder.command(&sandbox, &["--config", "jobs.toml", "--once"]);
    let run = Process::spawn(command.env("AWS_ACCESS_KEY_ID", "dummy-unknown")).wait().exits(1).says("403");
    assert!(!run.stderr.contains("dummy-unknown"), "{}", run.stderr);
    assert_eq!(sandbox.output("out"), "1\n");
    folder.once(&sandbox).succeeds();
    assert_eq!(sandbox.output("out"), "2\n3\n");
}

#[test]
fn a_listing_that_fails_on_its_second_page_deletes_nothing() {
    let Some(folder) = Folder::new(Store::S3) else { return };
    // Only the last is read, but all are listed.
    let names: Vec<_> = (0..1000).map(|n| format!("_{n}")).chain(["z".into()]).collect();
    folder.put_all(names.iter().map(|name| (&name[..], "1\n")));
    let sandbox = reading(&folder, "");
    folder.once(&sandbox).succeeds();
    let proxy =
        Proxy::new(&folder, |request| if request.has("continuation-token") { BUSY } else { Action::Pass });
    proxy.once(&sandbox).exits(1).says("SlowDown");
    assert_eq!(sandbox.output("out"), "1\n");
}

#[test]
fn an_object_that_is_replaced_or_deleted_while_it_is_read_is_never_mixed() {
    let rows = |mark: char, count| format!("{mark} {}\n", "x".repeat(997)).repeat(count);
    for (next, counts) in [(Some(rows('b', 9000)), "b\t9000\n"), (Some(rows('b', 2)), "b\t2\n"), (None, "")] {
        let Some(folder) = Folder::new(Store::S3) else { return };
        folder.put("a", rows('a', 9000));
        let (writer, mut change) = (folder.clone(), Some(next));
        let proxy = Proxy::new(&folder, move |request| {
            match change.take_if(|_| request.has("bytes=") && !request.has("bytes=0-")) {
                Some(Some(rows)) => writer.put("a", rows),
                Some(None) => writer.remove("a"),
                None => {}
            }
            Action::Pass
        });
        let keys = "fields = ['k', '_']\nkey = ['k']\nreduce = 'aggregate'\nemit = ['k', 'count(*)']";
        let sandbox = reading(&folder, keys);
        proxy.once(&sandbox).succeeds();
        assert_eq!(sandbox.output("out"), counts);
    }
}

#[test]
fn a_name_node_that_drops_the_connection_in_a_listing_is_asked_again() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    folder.put_all([("first", "1\n"), ("sub/second", "2\n")]);
    let listings = Arc::new(AtomicUsize::new(0));
    let counted = listings.clone();
    let relay = proxy::relay(
        folder.server,
        |_| false,
        move |bytes| proxy::holds(bytes, "second") && counted.fetch_add(1, Relaxed) < 2,
    );
    let sandbox = Sandbox::new();
    job(&sandbox, &format!("'hdfs://{relay}/{}'", folder.name), "");
    folder.once(&sandbox).succeeds();
    assert_eq!(sandbox.output("out"), "1\n2\n");
    assert!(listings.load(Relaxed) > 2);
}

#[test]
fn a_data_node_that_drops_the_connection_in_a_file_is_asked_again() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    folder.put("a", lines(0..50_000));
    let (sandbox, cuts) = (Sandbox::new(), Arc::new(AtomicUsize::new(usize::MAX)));
    let left = cuts.clone();
    let url = proxy::with_data_relay(&folder, move |bytes| {
        proxy::holds(bytes, "002500") && left.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)).is_ok()
    });
    job(&sandbox, &format!("'{url}'"), "");
    folder.once(&sandbox).exits(1).says(&format!("{url}/a")).says("tried 7 times");
    assert!(!sandbox.path("out").exists());
    cuts.store(2, Relaxed);
    folder.once(&sandbox).succeeds();
    assert!(sandbox.output("out") == lines(0..50_000) && cuts.load(Relaxed) == 0);
}

#[test]
fn a_key_that_a_server_repeats_is_blotted_out() {
    let Some(folder) = Folder::new(Store::S3) else { return };
    let refusal = "<Error><Code>AccessDenied</Code><Message>dummy-unknown may not list</Message></Error>";
    let (sandbox, proxy) =
        (reading(&folder, ""), Proxy::new(&folder, |_| Action::Refuse("403 Forbidden", refusal)));
    let daemon = Daemon::start(proxy.command(&sandbox, &[]).env("AWS_ACCESS_KEY_ID", "dummy-unknown"));
    sandbox.sync().exits(1);
    for text in [daemon.log(), daemon.get("/api/v1/status").1] {
        assert!(text.contains("*** may not list") && !text.contains("dummy-unknown"), "{text}");
    }
}
