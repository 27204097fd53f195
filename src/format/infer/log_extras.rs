//! The fields that a web server logs after the usual ones, such as `"10.0.0.7" 0.003 upstream=api`.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// Any more are left in the rest.
const MOST: usize = 50;
const QUOTED: &str = r#"(?:[^"\\]|\\.)*"#;
/// Without `=`, so that no field can be read both with a key and without.
const BARE: &str = r#"[^ "=]+"#;
const AFTER_KEY: &str = r#"[^ "]*"#;

static NEXT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(
        r#"^ (?:(?:([A-Za-z_][A-Za-z0-9_]*)=)?"({QUOTED})"|([A-Za-z_][A-Za-z0-9_]*)=({AFTER_KEY})|({BARE}))(?: |$)"#
    );
    Regex::new(&pattern).expect("the pattern is sound")
});

/// How one of them is written.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Extra {
    Field {
        key: Option<String>,
        is_quoted: bool,
    },
    /// All that follows, which the lines do not write alike.
    Rest,
}

/// Those of a line, each with its value. `tail` is what follows its usual fields.
pub(super) fn split(tail: &[u8]) -> Vec<(Extra, &[u8])> {
    let (mut tail, mut extras) = (tail.trim_ascii_end(), Vec::new());
    while !tail.is_empty() {
        let Some(found) = NEXT.captures(tail).filter(|_| extras.len() < MOST) else {
            extras.push((Extra::Rest, tail));
            break;
        };
        let key =
            found.get(1).or(found.get(3)).map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
        let value = found.get(2).or(found.get(4)).or(found.get(5)).expect("each form has a value");
        let is_quoted = found.get(2).is_some();
        extras.push((Extra::Field { key, is_quoted }, value.as_bytes()));
        tail = &tail[value.end() + usize::from(is_quoted)..];
    }
    extras
}

/// Makes `known` suit the lines that have `more` too. A line may end early.
pub(super) fn merge(known: &mut Vec<Extra>, more: impl IntoIterator<Item = Extra>) {
    for (place, extra) in more.into_iter().enumerate() {
        match known.get(place) {
            None => known.push(extra),
            Some(same) if *same == extra && extra != Extra::Rest => {}
            Some(_) => {
                known.truncate(place);
                return known.push(Extra::Rest);
            }
        }
    }
}

/// The end of a line's pattern, in which the groups of `extras` have these `names`.
pub(super) fn pattern(extras: &[Extra], names: &[String]) -> String {
    let each = extras.iter().zip(names).map(|(extra, name)| match extra {
        Extra::Rest => format!("(?: (?<{name}>.*)"),
        Extra::Field { key, is_quoted } => {
            let start = key.as_ref().map_or(String::new(), |key| format!("{key}="));
            match (is_quoted, key) {
                (true, _) => format!(r#"(?: {start}"(?<{name}>{QUOTED})""#),
                (false, Some(_)) => format!("(?: {start}(?<{name}>{AFTER_KEY})"),
                (false, None) => format!("(?: (?<{name}>{BARE})"),
            }
        }
    });
    String::from_iter(each) + &")?".repeat(extras.len()) + r"\s*"
}

/// Each one's key, unless that is `taken`, or else its number.
pub(super) fn names(extras: &[Extra], taken: &[&str]) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for (place, extra) in extras.iter().enumerate() {
        let mut name = match extra {
            Extra::Field { key: Some(key), .. } => key.clone(),
            Extra::Field { key: None, .. } => format!("extra_{}", place + 1),
            Extra::Rest => "rest".into(),
        };
        while names
            .iter()
            .map(String::as_str)
            .chain(taken.iter().copied())
            .any(|used| used.eq_ignore_ascii_case(&name))
        {
            name.push('_');
        }
        names.push(name);
    }
    names
}
