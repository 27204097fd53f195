//! Recognises the Java classes that have a counterpart here, and refuses the others by name.

use super::Refusal;
use super::properties::{Properties, Property};

/// What the class that `property` names stands for, if it names one.
pub(super) fn choose<T: Copy>(
    properties: &mut Properties,
    property: Property,
    supported: &[(&str, T)],
) -> Result<Option<T>, Refusal> {
    let Some(class) = properties.get(property) else { return Ok(None) };
    let found = supported.iter().find(|(name, _)| is(&class, name));
    let names = || supported.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" or ");
    found.map(|(_, meaning)| Some(*meaning)).ok_or_else(|| unsupported(&class, &names()))
}

/// Whether `class` is Hadoop's class of that name, which may be in several of its packages.
pub(super) fn is(class: &str, name: &str) -> bool {
    match class.trim().rsplit_once('.') {
        Some((package, simple)) => package.starts_with("org.apache.hadoop.") && simple == name,
        None => class.trim() == name,
    }
}

/// Whether a command is spelt like `com.example.Mapper`, and unlike `mapper.py` or `mapper.R`.
pub(super) fn looks_like_one(command: &str) -> bool {
    let is_qualified = |(_, name): (_, &str)| name.len() > 1 && name.starts_with(char::is_uppercase);
    command.chars().all(|c| c.is_alphanumeric() || "._$".contains(c))
        && command.rsplit_once('.').is_some_and(is_qualified)
}

pub(super) fn unsupported(class: &str, instead: &str) -> Refusal {
    Refusal::config(format!("the Java class {class} is not supported; use {instead}"))
}
