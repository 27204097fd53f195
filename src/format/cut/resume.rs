//! Where and how to go on reading once a file has grown.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::format::reading::positions::Positions;
use crate::format::reading::{Reading, Style};
use crate::format::stream::Charset;

/// Stored in the catalog.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Resume {
    /// The place in the file just after the last terminated row.
    pub offset: u64,
    /// The same place in the decoded text.
    pub(super) text_offset: u64,
    pub(super) line: u64,
    /// Whether that row ended in CR, so that an LF after it is part of the same ending.
    pub(super) after_cr: bool,
    /// The encoding that the file's BOM named, or its bytes bore out.
    pub(super) encoding: Option<String>,
    pub(super) shown: Shown,
}

/// What a file's first rows showed. The first two variants are stored as an `Option` is, which format 1 has here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Shown {
    #[default]
    Nothing,
    Header(Arc<Positions>),
    Separator(char, Option<Arc<Positions>>),
    /// The same, with the number of rows so far. Only a job that uses `_row` counts them.
    Counted(u64, Box<Shown>),
}

impl Shown {
    pub fn new(separator: Option<char>, positions: Option<Positions>) -> Self {
        match (separator, positions.map(Arc::new)) {
            (None, None) => Self::Nothing,
            (None, Some(positions)) => Self::Header(positions),
            (Some(separator), positions) => Self::Separator(separator, positions),
        }
    }
}

impl Resume {
    /// How the rest of the file is written.
    pub(super) fn style(&self, reading: &Reading) -> Arc<Style> {
        let mut style = reading.style.clone();
        if let Some(charset) = self.encoding.as_deref().and_then(|name| Charset::named(name).ok()) {
            Arc::make_mut(&mut style).charset = charset;
        }
        if let Shown::Separator(separator, _) = self.shown {
            Arc::make_mut(&mut style).dialect.separator = separator.to_string().into_bytes().into();
        }
        if let Shown::Header(positions) | Shown::Separator(_, Some(positions)) = &self.shown {
            Arc::make_mut(&mut style).positions = Positions::clone(positions);
        }
        style
    }
}
