//! The lab's jobs from and to a store, on more files than a listing's page holds, under seeded edits.

use std::collections::BTreeMap;

use super::folder::{Folder, Store};
use crate::sandbox::{CONFIG, Daemon, Sandbox};

const OUT: &str = "a b+c%20数据";
/// Each job's name, what it reads, and its keys. One reads another's output by its URL.
const JOBS: [(&str, &str, &str); 5] = [
    ("lines", "in", "emit = ['file', 'line']\nreducers = 3"),
    ("pairs", "in", "fields = ['child int', 'parent int']\nreduce = 'distinct'\nreducers = 2"),
    ("rank", "pairs", "fields = ['child int', 'parent int']\nemit = ['row_number()', 'child']"),
    (
        "grandparents",
        "pairs",
        "fields = ['child int', 'parent int']\nkey = ['parent']\njoin = { key = ['child'] }\nemit = ['child', 'other.parent']",
    ),
    (
        "words",
        "lines",
        "explode = 'words(line) AS w'\nkey = ['w']\nreduce = 'aggregate'\nemit = ['w', 'count(*)']",
    ),
];

fn configure(sandbox: &Sandbox, root: &str) {
    let table = |(name, input, keys): (&str, &str, &str)| {
        let input = if input == "in" { input.into() } else { format!("{OUT}/{input}") };
        format!("[jobs.{name}]\ninput = '{root}/{input}'\noutput = '{root}/{OUT}/{name}'\n{keys}\n")
    };
    sandbox.config(&format!("rescan = '1h'\n{}", JOBS.map(table).concat()));
}

fn follows_churn(store: Store) {
    let Some(folder) = Folder::new(store) else { return };
    let (sandbox, on_disk, mut random) = (Sandbox::new(), Sandbox::new(), fastrand::Rng::with_seed(15));
    let name = |n: usize| format!("in/{}{n}", ["a b", "c+d", "e%20f%", "数据"][n % 4]);
    let mut files: BTreeMap<_, _> = (0..1010).map(|n| (name(n), format!("{n} {}\n", n / 2))).collect();
    files.insert("in/deep/er/x".into(), "1 0".into());
    files.extend(
        ["_SUCCESS", "_logs/a", "a._COPYING_"].map(|name| (format!("in/{name}"), "skipped\n".into())),
    );
    folder.put_all(files.iter().map(|(name, rows)| (&name[..], &rows[..])));
    files.iter().for_each(|(name, rows)| _ = on_disk.write(name, rows));
    configure(&sandbox, &folder.url());
    configure(&on_disk, ".");

    let _daemon = Daemon::start(&mut folder.command(&sandbox, &["--config", CONFIG]));
    for round in 0..3 {
        sandbox.sync().succeeds();
        on_disk.once().succeeds();
        for output in JOBS.map(|(name, ..)| format!("{OUT}/{name}")) {
            let (found, expected) = (folder.output(&output), on_disk.output(&output));
            assert!(found == expected && found.lines().count() > 1000, "{output} in round {round}");
        }
        for _ in 0..12 {
            let name = name(random.usize(1000..1020));
            let new = match (random.u8(..3), files.remove(&name)) {
                (0, Some(_)) => {
                    folder.remove(&name);
                    on_disk.remove(&name);
                    continue;
                }
                (1, Some(old)) => format!("{old}{round} 7\n"),
                _ => format!("{} 3\n", random.u16(1000..2000)),
            };
            folder.put(&name, new.as_str());
            on_disk.write(&name, &new);
            files.insert(name, new);
        }
    }
}

#[test]
fn the_lab_follows_a_bucket() {
    follows_churn(Store::S3);
}

#[test]
fn the_lab_follows_hdfs() {
    follows_churn(Store::Hdfs);
}
