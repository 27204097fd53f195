//! The environment variables in a config's paths: `${NAME}` and `${NAME:-default}`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const OPENING: &str = "${";

/// Those that a config mentions and that are set, as they were when it was read.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Variables(BTreeMap<String, String>);

impl Variables {
    /// Takes from the environment those that `text` mentions.
    pub fn capture(&mut self, text: &str) {
        for name in text.split(OPENING).skip(1).map(leading_name).filter(|name| !name.is_empty()) {
            self.0.extend(std::env::var(name).map(|value| (name.to_owned(), value)));
        }
    }

    /// As in a shell, the default also stands in for an empty value. `$${` is a plain `${`.
    pub fn expand(&self, mut path: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, after)) = path.split_once(OPENING) {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, OPENING]);
                path = after;
                continue;
            }
            let malformed =
                || "write a variable as ${NAME} or ${NAME:-default}, and a plain ${ as $${".to_owned();
            let (inside, rest) = after.split_once('}').ok_or_else(malformed)?;
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
            if name.is_empty() || leading_name(name) != name || inside.contains(OPENING) {
                return Err(malformed());
            }
            let value = match (self.0.get(name).map(String::as_str), default) {
                (None | Some(""), Some(default)) => default,
                (Some(value), _) => value,
                (None, None) => {
                    let cure = format!("set it, or write ${{{name}:-default}}");
                    return Err(format!("the environment variable {name} is not set; {cure}"));
                }
            };
            expanded.extend([before, value]);
            path = rest;
        }
        Ok(expanded + path)
    }
}

fn leading_name(text: &str) -> &str {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').next().unwrap_or_default()
}
