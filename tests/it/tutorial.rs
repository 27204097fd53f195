//! Types the tutorial's commands into a shell, and compares what they print with the page.

use std::path::Path;
use std::process::Command;

use regex::Regex;
use rustix::process::Signal;

use crate::sandbox::{BINARY, Daemon, Process, Sandbox};

const PAGE: &str = include_str!("../../docs/tutorial.md");
const CONFIG: &str = "lab/lab.toml";

/// Each command of the page's console blocks, with the text below it.
fn steps(page: &str) -> Vec<(String, String)> {
    let blocks = page.split("```console").skip(1).map(|rest| rest.split_once("\n```").unwrap().0);
    let step = |step: &str| {
        let (command, printed) = step.split_once('\n').unwrap_or((step, ""));
        (command.to_owned(), printed.trim_start().to_owned())
    };
    blocks.flat_map(|block| block.split("\n$ ").skip(1)).map(step).collect()
}

/// The text without what varies from run to run: times, and the spaces that align columns.
fn steady(text: &str) -> String {
    let timeless = Regex::new(r"\b[\d.]+ m?s\b").unwrap().replace_all(text, "TIME");
    timeless.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

/// On the page, a line of three dots stands for any lines.
fn matches(page: &str, printed: &str) -> bool {
    let line = |line: &str| if line == "..." { r"(.*\n)*".to_owned() } else { regex::escape(line) + r"\n" };
    let pattern: String = steady(page).lines().map(line).collect();
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(&steady(printed))
}

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    let sandbox = Sandbox::new();
    let path =
        format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let follow = |part: &str| {
        for (command, expected) in steps(part) {
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &format!("exec 2>&1; {command}")])
                .env("PATH", &path)
                .current_dir(sandbox.root());
            let printed = Process::spawn(&mut shell).wait().stdout;
            assert!(
                matches(&expected, &printed),
                "$ {command}\nThe page has:\n{expected}\nIt printed:\n{printed}"
            );
        }
    };
    let (before, rest) = PAGE.split_once(&format!("```console\n$ mrstream --config {CONFIG}\n```")).unwrap();
    let (meanwhile, after) = rest.split_once("Stop the daemon with Ctrl-C").unwrap();
    follow(before);
    // The default port may be someone else's.
    sandbox.write(CONFIG, format!("listen = \"127.0.0.1:0\"\n{}", sandbox.read(CONFIG)));
    let daemon = Daemon::start(&mut sandbox.command(&["--config", CONFIG]));
    follow(meanwhile);
    daemon.stop(Signal::INT).succeeds();
    let added = after.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0;
    sandbox.write(CONFIG, sandbox.read(CONFIG) + added);
    follow(after);
}
