//! What is peculiar to HDFS: open files, the order of names, and its configuration.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::folder::{Folder, Store};
use super::proxy::{self, relay};
use super::{job, writing};
use crate::observe::lines;
use crate::sandbox::{CONFIG, Daemon, Process, Sandbox, eventually};

/// The binary with these properties in its `core-site.xml`.
fn configured(folder: &Folder, sandbox: &Sandbox, properties: &[(&str, String)]) -> std::process::Command {
    let property =
        |(name, value): &(_, _)| format!("<property><name>{name}</name><value>{value}</value></property>");
    let properties = String::from_iter(properties.iter().map(property));
    sandbox.write("conf/core-site.xml", format!("<configuration>{properties}</configuration>"));
    let mut command = folder.command(sandbox, &["--config", CONFIG]);
    command.env("HADOOP_CONF_DIR", sandbox.path("conf"));
    command
}

#[test]
fn a_file_that_is_open_is_read_as_far_as_it_is_flushed() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    // The first ends within a checksum's chunk, and the second goes beyond a block.
    for (name, is_append, step) in [("appended", true, 101), ("new", false, 60_001)] {
        let (sandbox, mut end) = (Sandbox::new(), if is_append { 3 } else { 0 });
        let file = format!("{name}/log");
        if is_append {
            folder.put(&file, lines(0..end));
        }
        let mut writer = folder.keep_open(&file, is_append);
        job(&sandbox, &format!("'{}/{name}'", folder.url()), "on_delete = 'keep'");
        for _ in 0..3 {
            folder.once(&sandbox).succeeds();
            assert!(sandbox.output("out") == lines(0..end), "{name} at {end}");
            writer.write(lines(end..end + step)).sync();
            end += step;
        }
        let alone = Sandbox::new();
        job(&alone, &format!("'{}/{file}'", folder.url()), "");
        folder.once(&alone).succeeds();
        assert!(alone.output("out") == lines(0..end), "{name} alone");
        writer.close();
        folder.once(&sandbox).succeeds();
        assert!(sandbox.output("out") == lines(0..end), "{name} closed");
    }
}

#[test]
fn rows_that_only_a_data_node_knows_of_are_read() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    let (sandbox, mut writer) = (Sandbox::new(), folder.keep_open("log", false));
    writer.write(lines(0..20_000));
    for input in [folder.url(), format!("{}/log", folder.url())] {
        job(&sandbox, &format!("'{input}'"), "where = 'length(line) = 7'");
        eventually(|| {
            folder.once(&sandbox).succeeds();
            sandbox.output("out").starts_with(&lines(0..10_000))
        });
    }
    writer.close();
}

#[test]
fn names_beyond_ascii_hide_no_others_even_if_a_listing_is_cut() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    let names = Vec::from_iter((0..1000).map(|n| format!("é{n}")).chain((0..5).map(|n| format!("ascii{n}"))));
    folder.put_all(names.iter().map(|name| (&name[..], if name.starts_with('a') { "1\n" } else { "" })));
    let is_cut = Arc::new(AtomicBool::new(false));
    let cuts = move |bytes: &mut [u8]| proxy::holds(bytes, "ascii") && !is_cut.swap(true, SeqCst);
    for server in [folder.server, relay(folder.server, |_| false, cuts)] {
        let sandbox = Sandbox::new();
        job(&sandbox, &format!("'hdfs://{server}/{}'", folder.name), "");
        folder.once(&sandbox).succeeds();
        assert_eq!(sandbox.output("out"), "1\n".repeat(5));
    }
}

#[test]
fn a_name_node_that_falls_silent_is_left_for_the_other() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    for starts_frozen in [true, false] {
        let (sandbox, is_frozen) = (Sandbox::new(), Arc::new(AtomicBool::new(starts_frozen)));
        let frozen = is_frozen.clone();
        let first = relay(folder.server, move |_| frozen.load(SeqCst), |_| false);
        let properties = [
            ("dfs.ha.namenodes.pair", "one,two".to_owned()),
            ("dfs.namenode.rpc-address.pair.one", first.to_string()),
            ("dfs.namenode.rpc-address.pair.two", folder.server.to_string()),
        ];
        let (name, url) = (format!("{starts_frozen}"), format!("hdfs://pair/{}", folder.name));
        sandbox.config(&format!(
            "rescan = '1h'\n[jobs.job]\ninput = '{url}/{name}'\noutput = '{url}/{name}-out'"
        ));
        folder.put(&format!("{name}/a"), "1\n");
        let daemon = Daemon::start(&mut configured(&folder, &sandbox, &properties));
        sandbox.sync().succeeds();
        is_frozen.store(true, SeqCst);
        folder.put(&format!("{name}/b"), "2\n");
        sandbox.sync().succeeds();
        assert_eq!(folder.output(&format!("{name}-out")), "1\n2\n", "{}", daemon.log());
    }
}

#[test]
fn the_umask_applies_to_files_and_folders() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    let sandbox = Sandbox::new();
    writing(sandbox.write("in/a", "a 1\n"), &folder.url(), "fields = ['k', 'n']\noutput_by = ['k']");
    let mut command = configured(&folder, &sandbox, &[("fs.permissions.umask-mode", "007".into())]);
    Process::spawn(command.arg("--once")).wait().succeeds();
    assert_eq!(
        ["out", "out/k=a", "out/k=a/part-r-00000"].map(|name| folder.mode(name)),
        [0o770, 0o770, 0o660]
    );
}

#[test]
fn a_host_without_a_port_has_the_usual_one_or_that_of_the_default_file_system() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    let sandbox = Sandbox::new();
    folder.put("a", "1\n");
    job(&sandbox, &format!("'hdfs://127.0.0.1/{}'", folder.name), "");
    let mut command = configured(&folder, &sandbox, &[("fs.defaultFS", format!("hdfs://{}", folder.server))]);
    let usual = TcpListener::bind("127.0.0.1:8020");
    if !crate::skip::can_run(usual.is_ok(), "port 8020 is taken") {
        return;
    }
    let usual = usual.unwrap();
    Process::spawn(command.arg("--once")).wait().succeeds();
    assert_eq!(sandbox.output("out"), "1\n");

    let _run = Process::spawn(&mut folder.command(&sandbox, &["--config", CONFIG, "--once"]));
    usual.set_nonblocking(true).unwrap();
    eventually(|| usual.accept().is_ok());
}

#[test]
fn a_kept_log_that_grows_and_is_rotated_between_two_listings_counts_once() {
    let Some(folder) = Folder::new(Store::Hdfs) else { return };
    let sandbox = Sandbox::new();
    job(&sandbox, &format!("'{}'", folder.url()), "on_delete = 'keep'");
    folder.put("app.log", lines(0..3));
    folder.once(&sandbox).succeeds();
    folder.append("app.log", &lines(3..5));
    folder.rename("app.log", "app.log.1");
    folder.put("app.log", lines(5..9));
    for _ in 0..2 {
        folder.once(&sandbox).succeeds();
        assert_eq!(sandbox.output("out"), lines(0..9));
    }
}
