//! What to say of a function that there is not.

use super::names;
use crate::plan::aggregate::Function;
use crate::plan::expr::excerpt;
use crate::suggest;

/// What other engines have and this one has not, each perhaps with what to write after a `:`. None of them is a slip of
/// the pen, however like one of ours it looks.
const ELSEWHERE: &str = include_str!("elsewhere.txt");

/// `others` are the functions that are neither scalars nor aggregates.
pub(super) fn message(name: &str, others: impl Iterator<Item = &'static str>) -> String {
    let name = excerpt(name);
    let entry = ELSEWHERE.lines().find_map(|line| {
        let (theirs, cure) = line.split_once(": ").unwrap_or((line, ""));
        theirs.split(' ').any(|known| known == name).then_some(cure)
    });
    let cure = match entry {
        Some("") => Some("other engines have it, but it is not supported here".into()),
        Some(cure) => Some(format!("write {cure}")),
        None => suggest::did_you_mean(&name, names().chain(Function::names()).chain(others)),
    };
    format!("unknown function `{name}`{}", cure.map_or(String::new(), |cure| format!("; {cure}")))
}
