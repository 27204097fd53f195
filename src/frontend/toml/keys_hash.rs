//! Sums up what a config says about each job, so that a reload can leave the unchanged ones running.

use toml::{Table, Value};
use twox_hash::XxHash3_64;

use super::document::SqlFiles;
use crate::plan::Job;

/// `jobs` have been built from `text`. Comments and layout do not count.
pub(super) fn set(jobs: &mut [Job], text: &str, sql_files: &SqlFiles) {
    let config: Table = text.parse().unwrap_or_default();
    for job in jobs {
        let keys = config.get("jobs").and_then(|jobs| jobs.get(&job.name));
        let query = keys.and_then(|keys| sql_files.get(keys.get("sql_file")?.as_str()?));
        let names = job.inputs.iter().flat_map(|input| &input.table).chain([&job.name]);
        let tables: Vec<Option<&Value>> = names.map(|name| config.get("tables")?.get(name)).collect();
        let said = format!("{keys:?} {query:?} {tables:?} {:?}", config.get("max_line"));
        job.keys_hash = XxHash3_64::oneshot(said.as_bytes());
    }
}
