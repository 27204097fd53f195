//! `on_delete = "keep"`: the rows of deleted files stay, and their only copy is never given up silently.

use std::process::Command;

use crate::observe::{STATE, watched};
use crate::sandbox::Sandbox;

const KEEP: &str = "on_delete = 'keep'";

/// A job that has read a file which is now gone.
fn with_only_copy(keys: &str, text: &str) -> Sandbox {
    let sandbox = Sandbox::with_job(&format!("{KEEP}\n{keys}"));
    sandbox.write("in/a", text).once().succeeds();
    sandbox.remove("in/a").once().succeeds();
    sandbox
}

#[test]
fn a_drop_folder_can_be_emptied_and_its_names_used_again() {
    let (sandbox, _daemon) = watched(KEEP);
    sandbox.write("in/a", "1\n2").sync().succeeds();
    sandbox.remove("in/a").sync().succeeds();
    sandbox.write("in/a", "1\n2").shows("1\n1\n2\n2\n");
    sandbox.remove("in/a").write("in/a", "3\n").shows("1\n1\n2\n2\n3\n");
    assert_eq!(sandbox.counters("out")["MAP_INPUT_RECORDS"], 5);
}

#[test]
fn an_edit_in_place_still_replaces_a_files_rows() {
    let (sandbox, _daemon) = watched(KEEP);
    sandbox.write("in/a", "old\n").shows("old\n").write("in/a", "new\n").shows("new\n");
}

#[test]
fn rotation_by_rename_counts_each_line_once() {
    let (sandbox, _daemon) = watched(KEEP);
    let mut rows = String::new();
    sandbox.write("in/log", "").write("in/log.1", "");
    for day in 0..5 {
        sandbox.append("in/log", format!("{day} early\n")).rename("in/log.1", "in/log.2");
        // The writer has yet to reopen its log.
        sandbox.rename("in/log", "in/log.1").write("in/log", "").append("in/log.1", format!("{day} late\n"));
        rows += &format!("{day} early\n{day} late\n");
        sandbox.sync().succeeds();
        assert_eq!(sandbox.output("out"), rows);
    }
}

#[test]
fn a_file_that_is_moved_out_and_back_counts_once() {
    let sandbox = Sandbox::with_job(KEEP);
    sandbox.write("in/a", "1\n").once().succeeds();
    sandbox.rename("in/a", "aside").once().succeeds();
    sandbox.append("aside", "2\n").rename("aside", "in/b").once().succeeds();
    assert_eq!(sandbox.output("out"), "1\n2\n");
}

#[test]
fn a_copy_of_the_whole_directory_counts_nothing_twice() {
    let (sandbox, copy) = (with_only_copy("", "gone\n"), Sandbox::new());
    sandbox.write("in/b", "here\n").once().succeeds();
    assert!(Command::new("cp").arg("-a").arg(sandbox.path(".")).arg(copy.root()).status().unwrap().success());
    copy.once().succeeds();
    copy.append("in/b", "more\n").once().succeeds();
    assert_eq!(copy.output("out"), "gone\nhere\nmore\n");
}

#[test]
fn a_change_that_needs_a_rebuild_is_refused_until_it_is_undone_or_forced() {
    let sandbox = with_only_copy("", "gone\n");
    for keys in ["on_delete = 'keep'\nwhere = \"line <> ''\"", "", "where = \"line <> ''\""] {
        sandbox.job(keys).once().exits(2).says("reset --force job");
        sandbox.mrstream(&["reset", "job"]).exits(2).says("--force");
        assert_eq!(sandbox.output("out"), "gone\n");
    }
    sandbox.job(KEEP).remove("out").write("in/b", "here\n").once().succeeds();
    assert_eq!(sandbox.output("out"), "gone\nhere\n");
    sandbox.job("").mrstream(&["reset", "--force", "job"]).succeeds();
    sandbox.once().succeeds();
    assert_eq!(sandbox.output("out"), "here\n");
}

#[test]
fn the_cuts_between_parts_do_not_outlive_a_reset_and_a_new_meaning() {
    let keys = |kind| format!("fields = ['k', 'n {kind}']\nkey = ['k', 'n']\nreducers = 2");
    let sandbox = with_only_copy(&keys("text"), "a 1\na 2\n");
    let totals = "fields = ['k', 'n']\nkey = ['k']\norder = ['n']\nlimit = 1\nreducers = 2\ncombine = false";
    sandbox.job(&format!("{KEEP}\n{totals}")).mrstream(&["reset", "--force", "job"]).succeeds();
    sandbox.write("in/b", "a 1\na 2\n").once().succeeds();
    assert_eq!(sandbox.output("out"), "a\t1\n");
}

#[test]
fn after_a_reset_a_failed_run_with_a_new_meaning_is_no_cause_for_a_refusal() {
    let sandbox = with_only_copy("", "gone\n");
    sandbox.mrstream(&["reset", "--force", "job"]).succeeds();
    sandbox.job(&format!("{KEEP}\nreduce = 'distinct'")).remove("in").once().exits(1);
    sandbox.write("in/b", "b\nb\n").once().succeeds();
    assert_eq!(sandbox.output("out"), "b\n");
}

#[test]
fn a_state_that_is_missing_or_older_than_the_output_is_refused() {
    let (sandbox, catalog) = (with_only_copy("", "gone\n"), format!("{STATE}/catalog.redb"));
    let older = std::fs::read(sandbox.path(&catalog)).unwrap();
    sandbox.write("in/b", "later\n").once().succeeds();
    sandbox.write(&catalog, older).once().exits(2).says("older than the output");
    sandbox.remove(".mrstream").once().exits(2).says("catalog.redb");
    // The output remembers, whatever the config says now.
    sandbox.job("").once().exits(2).says("reset --force");
    assert_eq!(sandbox.output("out"), "gone\nlater\n");
}

#[test]
fn keeping_can_begin_without_a_rebuild() {
    let sandbox = Sandbox::with_job("");
    sandbox.write("in/a", "a\n").once().succeeds();
    sandbox.job(KEEP).remove("in/a").once().succeeds();
    assert_eq!(sandbox.output("out"), "a\n");
}

#[test]
fn another_jobs_generations_cannot_be_kept() {
    let sandbox = Sandbox::with_job(&format!("[jobs.next]\ninput = 'out'\noutput = 'next'\n{KEEP}"));
    sandbox.once().exits(2).says("would be counted again");
}

#[test]
fn a_damaged_summary_is_dropped() {
    let sandbox = Sandbox::with_job("on_delete = 'keep'\nreduce = 'distinct'");
    let keys: String = (0..4000).map(|key| format!("{key:0100}\n")).collect();
    let daemon = sandbox.write("in/a", &keys).write("in/b", &keys).write("in/c", &keys).daemon();
    sandbox.sync().succeeds();
    let runs = sandbox.list(".mrstream/jobs/jobs/job/runs");
    let stored = daemon.json("/api/v1/jobs/job")["runs"].as_u64().unwrap() as usize;
    assert!(runs.len() > stored, "there is no summary");
    for name in &runs[stored..] {
        let path = sandbox.path(".mrstream/jobs/jobs/job/runs").join(name);
        sandbox.write(&path, vec![0; path.metadata().unwrap().len() as usize]);
    }
    sandbox.write("in/.d", "0\n").rename("in/.d", "in/d").sync().succeeds();
    assert!(sandbox.output("out") == format!("0\n{keys}"));
}
