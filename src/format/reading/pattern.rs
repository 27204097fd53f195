//! The `pattern` of the regex format.

use regex::bytes::{Regex, RegexBuilder};

use super::fields::Field;
use super::options::OptionError;
use super::positions::Positions;

#[derive(Clone, Debug)]
pub(crate) struct LinePattern {
    pub text: String,
    /// Matches whole lines only.
    pub regex: Regex,
}

impl LinePattern {
    pub fn new(text: &str, is_unicode: bool) -> Result<Self, OptionError> {
        let compile = |text: &str| {
            RegexBuilder::new(text).unicode(is_unicode).build().map_err(|error| {
                let error = error.to_string();
                let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                OptionError::new("pattern", format!("not a regular expression: {why}"))
            })
        };
        compile(text)?;
        // The line break ends any comment of a verbose pattern, and the flag before it hides it from any other.
        Ok(Self { text: text.into(), regex: compile(&format!("\\A(?:{text}(?x)\n)\\z"))? })
    }

    /// Takes the groups for columns.
    pub fn positions(&self, fields: &[Field]) -> Result<Positions, OptionError> {
        let group = |(place, field): (usize, &Field)| {
            let (wanted, mut names) = (field.path.flat(), self.regex.capture_names());
            let exact = names.clone().position(|name| name == Some(&wanted));
            let found =
                exact.or_else(|| names.position(|it| it.is_some_and(|it| it.eq_ignore_ascii_case(&wanted))));
            found.or(field.optional.then_some(Positions::ABSENT)).ok_or_else(|| OptionError {
                key: "fields",
                item: Some(place),
                message: format!("the pattern has no group of this name; write one as (?<{wanted}>...)"),
            })
        };
        let columns = fields.iter().enumerate().map(group).collect::<Result<_, _>>()?;
        Ok(Positions { width: self.regex.captures_len(), columns, ..Positions::default() })
    }
}
