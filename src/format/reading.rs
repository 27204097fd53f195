//! Checks the reading keys of a config, and settles what they mean together.

use super::columns::{Dialect, Split};
use super::decode::Charset;
use super::fields::{self, Layout};
use super::typed::{self, Notation};
use super::{Field, Format, Header, OptionError, ReadingOptions, Upstream, header};
use crate::value::Column;

const DEFAULT_MAX_LINE: usize = 16 << 20;
/// A record may hold its line more than once, and its lengths have 32 bits.
const LARGEST_MAX_LINE: usize = 1 << 30;

/// Checked reading options.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub(super) format: Format,
    pub(super) dialect: Dialect,
    pub(super) charset: Charset,
    pub(super) notation: Notation,
    /// What to look for atop each file.
    pub(super) header: Header,
    /// The layout of a file without a header of its own.
    pub(super) layout: Layout,
    pub(super) origin: Origin,
    fields: Vec<Field>,
    /// For each field, whether anyone looks at its value.
    pub(super) used: Vec<bool>,
    max_line: usize,
}

/// Who wrote the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Anyone,
    /// Another job, so what looks like a BOM or a header is data, but for the header atop its first part.
    Job {
        header: bool,
    },
}

impl Reading {
    pub fn new(options: &ReadingOptions) -> Result<Self, OptionError> {
        check(options)?;
        let (fields, layout) = match options.format {
            Format::KeyValue => fields::declare(&["key".into(), "value".into()])?,
            _ => fields::declare(options.fields.as_deref().unwrap_or_default())?,
        };
        if options.header == Header::Optional && fields.is_empty() {
            return Err(OptionError::new(
                "header",
                "an optional header is known by its names, so it needs fields",
            ));
        }
        if options.format == Format::Jsonl && (layout.width > fields.len() || layout.gap.is_some()) {
            let message = "JSON fields are picked by name, so \"_\" and \"...\" have nothing to skip";
            return Err(OptionError::new("fields", message));
        }
        let charset = Charset::named(options.encoding.as_deref().unwrap_or("utf-8"));
        let mut reading = Self {
            format: options.format,
            dialect: dialect(options),
            charset: charset.map_err(|message| OptionError::new("encoding", message))?,
            notation: Notation {
                decimal_comma: options.decimal_comma,
                date_format: options.date_format.clone(),
            },
            header: options.header,
            layout,
            origin: Origin::Anyone,
            used: vec![true; fields.len()],
            fields,
            max_line: options.max_line.unwrap_or(DEFAULT_MAX_LINE),
        };
        if let Some(upstream) = &options.upstream {
            reading.follow(upstream)?;
        }
        if reading.header == Header::Optional {
            let names = reading.fields.iter().map(|field| header::folded(&field.name));
            reading.layout.header = reading.layout.columns.iter().copied().zip(names).collect();
        }
        Ok(reading)
    }

    /// Reads the chunks of [`super::Chunk::of_tuples`], whose rows have these columns.
    pub fn typed(columns: &[Column]) -> Self {
        let options = ReadingOptions { format: Format::Tuples, ..ReadingOptions::default() };
        let fields = columns.iter().map(|it| Field { name: it.name.clone(), kind: it.kind }).collect();
        let bare = Self::new(&options).expect("the defaults are sound");
        Self { fields, used: vec![true; columns.len()], ..bare }
    }

    /// The same rows, good and bad, with less work: a field that `is_used` refuses is checked, but its value is
    /// not to be relied on. Where rows are not text, their `line` and columns use every field.
    pub fn using(&self, is_used: impl Fn(usize) -> bool) -> Self {
        Self { used: (0..self.fields.len()).map(is_used).collect(), ..self.clone() }
    }

    /// Another job's column names are known beforehand, and stand in for a header in each of its parts.
    fn follow(&mut self, upstream: &Upstream) -> Result<(), OptionError> {
        self.origin = Origin::Job { header: upstream.header };
        if self.charset != Charset::Bytes {
            self.charset = Charset::UTF_8;
        }
        if upstream.columns.is_empty() && !upstream.header {
            return Ok(());
        }
        let named =
            || header::pick(&self.fields, &upstream.columns).map(|it| Layout { header: vec![], ..it });
        match std::mem::take(&mut self.header) {
            Header::Required if !self.fields.is_empty() => {
                self.layout = named().map_err(|mismatch| {
                    let columns = upstream.columns.join(", ");
                    OptionError::new(
                        "fields",
                        format!("the job it reads {mismatch}; its columns are {columns}"),
                    )
                })?;
            }
            Header::Optional if upstream.header => self.layout = named().unwrap_or(self.layout.clone()),
            _ => {}
        }
        Ok(())
    }

    /// The named fields, in declared order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn max_line(&self) -> usize {
        self.max_line
    }

    /// Everything that decides which rows a file has, spelt the same way in every release.
    pub fn meaning(&self) -> String {
        let Self { format, dialect, charset, notation, header, layout, origin, fields, max_line, .. } = self;
        let format = match format {
            Format::Text => "text",
            Format::Csv => "csv",
            Format::Jsonl => "jsonl",
            Format::Lines => "lines",
            Format::KeyValue => "key-value",
            Format::Tuples => "tuples",
        };
        let header = match header {
            Header::None => "none",
            Header::Required => "required",
            Header::Optional => "optional",
        };
        let origin = match origin {
            Origin::Anyone => "anyone",
            Origin::Job { header: false } => "job",
            Origin::Job { header: true } => "job with header",
        };
        let fields: Vec<_> = fields.iter().map(|field| (&field.name, field.kind.to_string())).collect();
        let dialect = (&dialect.separator, dialect.quotes, dialect.trims, dialect.keeps_blank);
        let layout = (layout.width, layout.gap, &layout.columns);
        let notation = (notation.decimal_comma, &notation.date_format);
        serde_json::json!([
            format,
            dialect,
            charset.name(),
            notation,
            header,
            layout,
            origin,
            fields,
            max_line
        ])
        .to_string()
    }
}

/// Refuses values that are wrong, or that mean nothing in the chosen format.
fn check(options: &ReadingOptions) -> Result<(), OptionError> {
    let refuse = |key, message: &str| Err(OptionError::new(key, message));
    match (options.format, options.separator) {
        (_, Some('\n' | '\r')) => {
            return refuse("separator", "a line break ends a row, so it cannot separate columns");
        }
        (Format::Csv, Some('"')) => return refuse("separator", "in CSV the double quote encloses values"),
        (Format::Jsonl, Some(_)) => {
            return refuse("separator", "JSON lines have no separator; remove this key");
        }
        _ => {}
    }
    if options.format == Format::Jsonl && options.header != Header::None {
        return refuse("header", "JSON lines have no header; remove this key");
    }
    if options.max_line.is_some_and(|max_line| !(1..=LARGEST_MAX_LINE).contains(&max_line)) {
        return refuse("max_line", "the limit must be between 1 byte and 1 GiB");
    }
    let checked = options.date_format.as_deref().map_or(Ok(()), typed::check_date_format);
    checked.map_err(|message| OptionError::new("date_format", message))
}

fn dialect(options: &ReadingOptions) -> Dialect {
    let given = options.separator.map(String::from);
    let trimmed = |split, separator: &str| Dialect {
        split,
        separator: separator.as_bytes().into(),
        quotes: false,
        trims: true,
        keeps_blank: false,
    };
    let verbatim =
        |split, separator| Dialect { trims: false, keeps_blank: true, ..trimmed(split, separator) };
    let upstream =
        options.upstream.as_ref().filter(|it| given.as_ref().is_none_or(|given| *given == it.separator));
    match (options.format, given.as_deref(), upstream) {
        (Format::Text, _, Some(upstream)) if upstream.separator.is_empty() => verbatim(Split::Never, ""),
        (Format::Text, _, Some(Upstream { separator, quoted, .. })) => {
            Dialect { quotes: *quoted, keeps_blank: *quoted, ..verbatim(Split::AtSeparators, separator) }
        }
        (Format::Text, Some(separator), None) => trimmed(Split::AtSeparators, separator),
        (Format::Text, None, None) => trimmed(Split::AtSpaces, ""),
        (Format::Csv, given, _) => {
            Dialect { quotes: true, ..trimmed(Split::AtSeparators, given.unwrap_or(",")) }
        }
        (Format::Jsonl, ..) => trimmed(Split::Never, ""),
        (Format::Lines | Format::Tuples, ..) => verbatim(Split::Never, ""),
        (Format::KeyValue, given, _) => verbatim(Split::AtFirstSeparator, given.unwrap_or("\t")),
    }
}
