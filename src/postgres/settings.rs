//! What `SET` sets and `SHOW` shows. Only `statement_timeout` has an effect.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio_postgres::error::SqlState;

use super::refusal::{Refusal, Refused};

/// The release whose catalogs it has.
pub(super) const VERSION: &str = concat!("15.0 (mrstream ", env!("CARGO_PKG_VERSION"), ")");

/// These say how the server behaves, so no `SET` changes them. Clients are told the first ones unasked.
const FIXED: [(&str, &str); 18] = [
    ("server_version", VERSION),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("TimeZone", "UTC"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
    ("is_superuser", "off"),
    ("in_hot_standby", "off"),
    ("default_transaction_read_only", "on"),
    ("transaction_read_only", "on"),
    ("default_transaction_isolation", "read committed"),
    ("transaction_isolation", "read committed"),
    ("server_version_num", "150000"),
    ("search_path", "public"),
    ("max_identifier_length", "100"),
    ("max_index_keys", "32"),
];
const REPORTED: usize = 11;

const DEFAULTS: [(&str, &str); 3] = [("application_name", ""), ("extra_float_digits", "1"), (TIMEOUT, "0")];
const TIMEOUT: &str = "statement_timeout";
const MOST_BYTES: usize = 4 << 10;

#[derive(Clone)]
pub(super) struct Settings {
    pub user: String,
    pub database: String,
    /// By their names in lower case.
    chosen: BTreeMap<String, String>,
    pub timeout: Option<Duration>,
}

impl Settings {
    /// Of the `parameters` of a startup.
    pub fn new(parameters: &BTreeMap<String, String>) -> Self {
        let user = parameters.get("user").cloned().unwrap_or_default();
        let database = parameters.get("database").unwrap_or(&user).clone();
        let chosen = DEFAULTS.map(|(name, value)| (name.into(), value.into())).into();
        let mut settings = Self { user, database, chosen, timeout: None };
        let options = parameters.get("options").into_iter().flat_map(|options| options.split_whitespace());
        let options = options
            .filter_map(|option| option.trim_start_matches("-c").trim_start_matches('-').split_once('='));
        let given = parameters.iter().map(|(name, value)| (&**name, &**value)).chain(options);
        for (name, value) in given.filter(|(name, _)| !["user", "database", "options"].contains(name)) {
            // A setting is no reason to turn a client away.
            _ = settings.set(&name.to_lowercase(), value);
        }
        settings
    }

    pub fn reported() -> impl Iterator<Item = (&'static str, &'static str)> {
        FIXED.into_iter().take(REPORTED)
    }

    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        let chosen = self.chosen.iter().map(|(name, value)| (&**name, &**value));
        FIXED.iter().map(|&(name, value)| (name, value)).chain(chosen)
    }

    /// Its usual spelling, and its value.
    pub fn get(&self, name: &str) -> Option<(&str, &str)> {
        self.all().find(|(known, _)| known.eq_ignore_ascii_case(name))
    }

    pub fn set(&mut self, name: &str, value: &str) -> Refused<()> {
        if FIXED.iter().any(|(fixed, _)| fixed.eq_ignore_ascii_case(name)) {
            return Ok(());
        }
        let others = self.chosen.iter().filter(|(other, _)| *other != name);
        if others.map(|(name, value)| name.len() + value.len()).sum::<usize>() + name.len() + value.len()
            > MOST_BYTES
        {
            let message = format!("a connection's settings may have {} KiB", MOST_BYTES >> 10);
            return Err(Refusal::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        if name == TIMEOUT {
            let wrong = || {
                Refusal::new(SqlState::INVALID_PARAMETER_VALUE, "write a time such as 500, '30s' or '2min'")
            };
            self.timeout = Some(duration(value).ok_or_else(wrong)?).filter(|time| !time.is_zero());
        }
        self.chosen.insert(name.into(), value.into());
        Ok(())
    }
}

/// A bare number counts milliseconds.
fn duration(text: &str) -> Option<Duration> {
    let (count, unit) =
        text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let units = [("", 1), ("ms", 1), ("s", 1000), ("min", 60_000), ("h", 3_600_000)];
    let (_, millis) = units.into_iter().find(|(name, _)| *name == unit.trim())?;
    Some(Duration::from_millis(u64::from(count.parse::<u32>().ok()?) * millis))
}
