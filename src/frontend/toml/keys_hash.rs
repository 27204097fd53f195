//! Sums up what a config says about each job, so that a reload can leave the unchanged ones running.

use toml::Table;
use twox_hash::XxHash3_64;

use super::ConfigFile;
use crate::plan::Job;

/// `jobs` have been built from `file`, and have the hash of their queries so far. TOML's comments and layout do not count.
pub(super) fn set(jobs: &mut [Job], file: &ConfigFile) {
    let included = file.included.iter().map(|(path, text)| (&**path, text));
    let texts = [("", &file.text)].into_iter().chain(included);
    let files: Vec<(_, Table)> = texts.map(|(path, text)| (path, text.parse().unwrap_or_default())).collect();
    let said = |kind: &str, name: &str| {
        files.iter().find_map(|(path, keys)| Some((path, keys.get(kind)?.get(name)?)))
    };
    for job in jobs {
        let keys = ["jobs", "tests"].map(|kind| said(kind, &job.name));
        let names = job.inputs.iter().flat_map(|input| &input.table).chain([&job.name]);
        let tables = Vec::from_iter(names.map(|name| said("tables", name)));
        let max_line = files[0].1.get("max_line");
        let all = format!("{keys:?} {} {} {tables:?} {max_line:?}", job.keys_hash, job.is_test);
        job.keys_hash = XxHash3_64::oneshot(all.as_bytes());
    }
}
