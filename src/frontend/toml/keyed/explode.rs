//! Makes a record of each piece of a text.

use bumpalo::Bump;
use memchr::memmem::Finder;

use super::column::{Column, Shortcut};
use super::map::Subject;
use super::names::{self, Names, OTHER};
use crate::Result;
use crate::format::{Padded, for_each_word};
use crate::plan::expr::{Item, Reference};
use crate::value::{Type, Value};

const FORMS: &str = r#"expected "words(EXPR) AS name" or "split(EXPR, 'SEP') AS name""#;

/// Some text, or a piece of it.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub text: Padded<'a>,
    /// Whether it is fit for [`crate::value::key::put_plain_text`].
    pub is_plain: bool,
}

impl<'a> Piece<'a> {
    #[inline(always)]
    pub fn of(text: &'a [u8]) -> Self {
        Self { text: Padded::bare(text), is_plain: false }
    }
}

pub(super) struct Explode {
    pub spelling: String,
    text: Column,
    /// `None` for words.
    separator: Option<Finder<'static>>,
}

impl Explode {
    /// Adds the piece to `names`.
    pub fn new(text: &str, names: &mut Names) -> Result<Self, String> {
        let Item { syntax, alias: Some(alias), .. } = names::unordered(text)? else {
            return Err(FORMS.into());
        };
        let Some(Reference::Call { name, arguments, distinct: false, .. }) = syntax.reference() else {
            return Err(FORMS.into());
        };
        let (text, separator) = match (name, arguments) {
            ("words", [text]) => (text, None),
            ("split", [text, separator]) => match separator.string() {
                None | Some("") => return Err("the separator must be some text in single quotes".into()),
                Some(separator) => (text, Some(Finder::new(separator).into_owned())),
            },
            _ => return Err(FORMS.into()),
        };
        names::expect(names.compile(text)?, Type::Text)?;
        if names.find(&alias).is_ok() || names::same_name(&alias, OTHER) {
            return Err(format!("the name `{alias}` is taken; choose another for the pieces"));
        }
        let explode =
            Self { spelling: format!("{syntax} AS {alias}"), text: Column::of(names, text)?, separator };
        names.piece = Some(alias);
        Ok(explode)
    }

    /// The text to cut. NULL has no pieces.
    #[inline(always)]
    pub fn whole<'a>(&'a self, subject: &Subject<'a>, arena: &'a Bump) -> Result<Option<Piece<'a>>, String> {
        let plain = match self.text.shortcut {
            Shortcut::Line => subject.row.plain_line(),
            Shortcut::TextField(index) => subject.row.plain_field(index),
            _ => None,
        };
        Ok(match plain {
            Some(text) => Some(Piece { text, is_plain: true }),
            None => match self.text.value(subject, arena)? {
                Value::Text(text) => Some(Piece::of(text)),
                _ => None,
            },
        })
    }

    #[inline(always)]
    pub fn cut<'a>(&self, whole: Padded<'a>, mut visit: impl FnMut(Padded<'a>) -> Result<()>) -> Result<()> {
        let Some(separator) = &self.separator else { return for_each_word(whole, visit) };
        let mut start = 0;
        for end in separator.find_iter(whole.bytes()).chain([whole.len]) {
            visit(Padded { padded: &whole.padded[start..], len: end - start })?;
            start = end + separator.needle().len();
        }
        Ok(())
    }
}
