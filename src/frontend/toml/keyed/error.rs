//! Mistakes in a job's computing keys, and where they are.

/// A mistake in the config key at this dotted path below the job, such as `emit`, `join.key` or
/// `counters.NAME`; `item` is the place in its list.
#[derive(Debug)]
pub(crate) struct PlanError {
    pub key: String,
    pub item: Option<usize>,
    pub message: String,
}

impl PlanError {
    pub fn new(key: &str, message: impl Into<String>) -> Self {
        Self { key: key.into(), item: None, message: message.into() }
    }
}

/// Plans each item of the list under `key`.
pub(super) fn each<T>(
    key: &str,
    items: &[String],
    mut plan: impl FnMut(&str) -> Result<T, String>,
) -> Result<Vec<T>, PlanError> {
    let at = |item, message| PlanError { item: Some(item), ..PlanError::new(key, message) };
    items.iter().enumerate().map(|(item, text)| plan(text).map_err(|message| at(item, message))).collect()
}

/// Plans the value of `key`, if it has one.
pub(super) fn given<T>(
    key: &str,
    text: Option<&str>,
    plan: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, PlanError> {
    text.map(plan).transpose().map_err(|message| PlanError::new(key, message))
}
