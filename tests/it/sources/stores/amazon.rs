//! Answers that Amazon's documents describe, and its profiles. These need no server but one in memory.

use std::process::Command;
use std::time::{Duration, Instant};

use super::folder::{Folder, Store};
use super::proxy::{Action, BUSY, Proxy, Request};
use super::{job, writing};
use crate::sandbox::{Daemon, Process, Run, Sandbox, eventually};

const DENIED: Action = Action::Refuse("403 Forbidden", "<Error><Code>AccessDenied</Code></Error>");

/// A job over `in`, which has one object.
fn reading(keys: &str) -> (Folder, Sandbox) {
    let (folder, sandbox) = (Folder::in_memory(), Sandbox::new());
    folder.put("in/a", "1\n");
    job(&sandbox, &format!("'{}/in'", folder.url()), keys);
    (folder, sandbox)
}

fn run(command: &mut Command) -> Run {
    Process::spawn(command).wait()
}

#[test]
fn an_object_that_never_opens_as_listed_fails_the_job() {
    for fault in [|| Action::Weaken, || Action::Refuse("404 Not Found", "")] {
        let (folder, sandbox) = reading("");
        folder.once(&sandbox).succeeds();
        folder.put("in/b", "2\n");
        let proxy =
            Proxy::new(&folder, move |request| if request.name() == "b" { fault() } else { Action::Pass });
        proxy.once(&sandbox).exits(1).says("in/b is listed, but");
        let daemon = Daemon::start(&mut proxy.command(&sandbox, &[]));
        eventually(|| daemon.json("/api/v1/status")["jobs"][0]["state"] == "failed");
        drop(daemon);
        assert_eq!(sandbox.output("out"), "1\n");
        folder.once(&sandbox).succeeds();
        assert_eq!(sandbox.output("out"), "1\n2\n");
    }
}

#[test]
fn a_prefix_that_has_lost_all_objects_is_missing_unless_rows_are_kept() {
    for folder in Folder::new(Store::S3).into_iter().chain([Folder::in_memory()]) {
        let sandbox = Sandbox::new();
        job(&sandbox, &format!("'{}/in'", folder.url()), "");
        folder.put_all([("in/a", "1\n"), ("in-other/a", "7\n")]);
        folder.once(&sandbox).succeeds();
        folder.remove("in/a");
        for _ in 0..2 {
            folder.once(&sandbox).exits(1).says("/in is missing").says("in/_EMPTY");
            assert_eq!(sandbox.output("out"), "1\n");
        }
        folder.put("in/_EMPTY", "");
        folder.once(&sandbox).succeeds();
        assert_eq!(sandbox.output("out"), "");
    }

    let (folder, sandbox) = reading("on_delete = 'keep'");
    folder.once(&sandbox).succeeds();
    folder.remove("in/a");
    folder.once(&sandbox).succeeds();
    assert_eq!(sandbox.output("out"), "1\n");
}

#[test]
fn an_empty_page_with_a_token_is_not_the_last() {
    const EMPTY: &str =
        "<ListBucketResult><NextContinuationToken>t</NextContinuationToken></ListBucketResult>";
    let (folder, sandbox) = reading("");
    let proxy =
        Proxy::new(&folder, |request| match request.is_listing() && !request.has("continuation-token") {
            true => Action::Refuse("200 OK", EMPTY),
            false => Action::Pass,
        });
    for input in ["in", "in/a"] {
        job(&sandbox, &format!("'{}/{input}'", folder.url()), "");
        proxy.once(&sandbox).succeeds();
        assert_eq!(sandbox.output("out"), "1\n");
    }
}

#[test]
fn a_policy_may_allow_listing_only_the_input() {
    for (input, allowed) in [("in", "%2Fin%2F"), ("in/a", "%2Fin%2Fa&"), ("in/a", "%2Fin%2F")] {
        let (folder, sandbox) = reading("");
        let is_refused =
            move |it: &Request| it.is_listing() && !it.line().replace(' ', "&").contains(allowed);
        let proxy =
            Proxy::new(&folder, move |request| if is_refused(request) { DENIED } else { Action::Pass });
        let url = format!("{}/{input}", folder.url());
        job(&sandbox, &format!("'{url}'"), "");
        proxy.once(&sandbox).succeeds();
        assert_eq!(sandbox.output("out"), "1\n");
        assert!(input != "in" || !proxy.requests().iter().any(is_refused));
        // This also looks for a table's log above the input.
        let query = format!("SELECT count(*) FROM '{url}'");
        assert_eq!(run(&mut proxy.command(&sandbox, &["query", &query])).succeeds().stdout, "1\n");
    }
}

#[test]
fn a_copy_that_fails_after_its_200_is_made_again() {
    let (folder, sandbox) = (Folder::in_memory(), Sandbox::new());
    writing(
        sandbox.write("in/a", "0\n1\n"),
        &folder.url(),
        "fields = ['n int']\nreducers = 2\npartition = 'n % 2'",
    );
    folder.once(&sandbox).succeeds();
    let mut faults =
        ["<?xml version=\"1.0\"?>\n<Error><Code>ServiceUnavailable</Code></Error>", " "].into_iter();
    let proxy = Proxy::new(&folder, move |request| {
        let fault = request.header("x-amz-copy-source").and_then(|_| faults.next());
        fault.map_or(Action::Pass, |body| Action::Refuse("200 OK", body))
    });
    proxy.once(sandbox.write("in/b", "3\n")).succeeds();
    assert_eq!(
        (folder.current("out").as_str(), folder.output("out").as_str()),
        ("out/generation-2/", "0\n1\n3\n")
    );
}

#[test]
fn a_conflict_on_the_pointer_is_tried_again() {
    let (folder, sandbox) = (Folder::in_memory(), Sandbox::new());
    let mut tries = 0..;
    let proxy = Proxy::new(&folder, move |request| {
        match request.is_write() && request.name() == "_LATEST" && tries.next().unwrap() % 2 == 0 {
            true => Action::Refuse("409 Conflict", "<Error><Code>ConditionalRequestConflict</Code></Error>"),
            false => Action::Pass,
        }
    });
    for rows in ["1\n", "22\n"] {
        writing(sandbox.write("in/a", rows), &folder.url(), "");
        proxy.once(&sandbox).succeeds();
        assert_eq!(folder.output("out"), rows);
    }
}

#[test]
fn five_busy_seconds_and_a_slow_body_are_waited_for() {
    let ((folder, sandbox), rows) = (reading(""), "1\n".repeat(5000));
    folder.put("in/a", rows.as_str());
    let mut start = None;
    let proxy = Proxy::new(&folder, move |request| match start.get_or_insert_with(Instant::now).elapsed() {
        busy if busy < Duration::from_secs(5) => BUSY,
        _ if request.is_listing() => Action::Pass,
        _ => Action::Trickle,
    });
    run(proxy.command(&sandbox, &["--once"]).env("AWS_TIMEOUT", "3s")).succeeds();
    assert!(sandbox.output("out") == rows);
}

#[test]
fn a_bucket_is_found_in_another_region() {
    for (status, body) in [
        (
            "301 Moved Permanently\r\nx-amz-bucket-region: eu-north-1",
            "<Error><Code>PermanentRedirect</Code></Error>",
        ),
        (
            "400 Bad Request",
            "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-north-1</Region></Error>",
        ),
    ] {
        let (folder, sandbox) = reading("");
        let proxy = Proxy::new(&folder, move |request| match request.has("/eu-north-1/s3/") {
            true => Action::Pass,
            false => Action::Refuse(status, body),
        });
        proxy.once(&sandbox).succeeds();
        assert_eq!(sandbox.output("out"), "1\n");
    }
}

#[test]
#[cfg(feature = "parquet")]
fn keys_that_look_like_errors_are_deleted() {
    let (folder, sandbox) = (Folder::in_memory(), Sandbox::new());
    let keys = "fields = ['code', 'n']\noutput_by = ['code']\noutput_format = 'delta'";
    writing(sandbox.write("in/a", "InternalError 1\nSlowDown 2\n"), &folder.url(), keys);
    folder.once(&sandbox).succeeds();
    writing(sandbox.write("in/a", "fine\n"), &folder.url(), "");
    folder.once(&sandbox).succeeds();
    assert!(folder.list("").iter().all(|name| !name.contains("code=")), "{:?}", folder.list(""));
}

#[test]
fn a_profile_gives_its_keys_or_is_refused() {
    let (folder, sandbox) = reading("");
    let keys =
        |name: &str| format!("[{name}]\naws_access_key_id = dummy-{name}\naws_secret_access_key = dummy\n");
    sandbox.write(".aws/credentials", ["default", "work", "role", "barred"].map(keys).concat());
    let config =
        "[profile work]\ns3 =\n  region = no\nregion = eu-west-3\n[profile role]\nrole_arn = arn:dummy\n";
    sandbox.write(".aws/config", config);
    let proxy = Proxy::new(&folder, |request| match request.has("dummy-barred") {
        true => Action::Refuse("403 Forbidden", "<Error><Message>not dummy-barred</Message></Error>"),
        false => Action::Pass,
    });
    let once = |profile: &str| {
        let mut command = proxy.command(&sandbox, &["--once"]);
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        run(command.env("HOME", sandbox.root()).env("AWS_PROFILE", profile))
    };
    once("role").exits(1).says("`role_arn` is not supported");
    once("typo").exits(1).says("AWS_PROFILE is `typo`, which is in neither");
    assert!(proxy.requests().is_empty());
    once("work").succeeds();
    assert!(proxy.requests().iter().all(|it| it.has("Credential=dummy-work/") && it.has("/eu-west-3/s3/")));
    assert_eq!(sandbox.output("out"), "1\n");
    once("barred").exits(1).says("not ***");
}

#[test]
fn an_input_inside_a_table_is_refused_in_a_store() {
    for folder in Folder::in_each_store().chain([Folder::in_memory()]) {
        folder.put_all(crate::sources::lakes::FILES.map(|name| (name, "n\n1\n")));
        crate::sources::lakes::check_queries(&folder.url(), |query| {
            folder.run(&Sandbox::new(), &["query", query])
        });
    }
}
