//! What the log of a Delta table says, and what a table of many files takes.

#![cfg(feature = "parquet")]

use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn actions(sandbox: &Sandbox, version: u64, kind: &str) -> Vec<Value> {
    let log = sandbox.read(format!("out/_delta_log/{version:020}.json"));
    let actions = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[kind].take());
    actions.filter(|action| !action.is_null()).collect()
}

#[test]
fn a_folders_timestamp_has_its_zone_and_a_path_is_a_url() {
    let keys = "separator = ','\nfields = ['name', 'at timestamp', 'n int']\noutput_by = ['name', 'at']";
    let sandbox = Sandbox::with_job(&format!("{keys}\noutput_format = 'delta'"));
    sandbox.write("in/a", "é,2024-01-05T10:00:00.25+02:00,1\n").once().succeeds();
    let [add] = &actions(&sandbox, 0, "add")[..] else { panic!("not one file") };
    assert_eq!(add["partitionValues"], json!({ "name": "é", "at": "2024-01-05T08:00:00.250000Z" }));
    assert!(
        add["path"].as_str().unwrap().starts_with("name=%C3%A9/at=2024-01-05%2008%253A00%253A00.25"),
        "{add}"
    );
}

#[test]
fn the_last_checkpoint_is_named_and_has_tombstones() {
    let sandbox = Sandbox::with_job("output_format = 'delta'");
    for version in 0..=21 {
        sandbox.write("in/a", format!("{version}\n")).once().succeeds();
        assert_eq!(sandbox.path("out/_delta_log/_last_checkpoint").exists(), version >= 10);
    }
    let checkpoint = File::open(sandbox.path(format!("out/_delta_log/{:020}.checkpoint.parquet", 20)));
    let checkpoint = SerializedFileReader::new(checkpoint.unwrap()).unwrap();
    let rows = Vec::from_iter(checkpoint.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()));
    let pointer: Value = serde_json::from_str(&sandbox.read("out/_delta_log/_last_checkpoint")).unwrap();
    assert_eq!((pointer, rows.len()), (json!({ "version": 20, "size": 14 }), 14));
    for removal in (10..=20).flat_map(|version| actions(&sandbox, version, "remove")) {
        let tombstone = format!(
            "remove: {{path: {}, deletionTimestamp: {}",
            removal["path"], removal["deletionTimestamp"]
        );
        assert!(rows.iter().any(|row| row.contains(&tombstone)), "{tombstone} in {rows:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn sixty_thousand_files_stay_within_the_memory_bound() {
    use crate::memory::{MEMORY, resident_mib};
    let keys = "fields = ['k int', 'part int']\npartition = 'part'\nreducers = 6\noutput_by = ['k']";
    let sandbox = Sandbox::with_settings(MEMORY, &format!("{keys}\noutput_format = 'delta'"));
    sandbox.write("in/a", String::from_iter((0..60_000).map(|n| format!("{} {}\n", n / 6, n % 6))));
    let daemon = sandbox.daemon();
    // On a crowded disk so many files can take longer than the sandbox waits.
    let sync = || sandbox.command(&["sync", "--config", crate::sandbox::CONFIG]).output().unwrap().status;
    assert!(sync().success());
    sandbox.write("in/b", "0 0\n");
    assert!(sync().success());
    assert_eq!([0, 1].map(|version| actions(&sandbox, version, "add").len()), [60_000, 1]);
    // A debug build's code alone takes over half of the bound, so this leaves a release's its share.
    let peak = resident_mib(&daemon, "VmHWM") - resident_mib(&daemon, "RssFile");
    assert!(peak < 80, "the peak was {peak} MiB beside the code");
}
