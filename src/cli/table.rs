//! Aligned columns for the terminal, and the spelling of what goes in them.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use console::{Alignment, measure_text_width, pad_str};

use crate::spelling::as_column;

pub(super) struct Table<const N: usize> {
    alignments: [Alignment; N],
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    /// A heading that starts with `>` aligns its column on the right.
    pub fn new(headings: [&str; N]) -> Self {
        Self {
            alignments: headings
                .map(|it| if it.starts_with('>') { Alignment::Right } else { Alignment::Left }),
            rows: vec![headings.map(|it| it.trim_start_matches('>').to_owned())],
        }
    }

    pub fn push(&mut self, row: [String; N]) {
        self.rows.push(row.map(|cell| as_column(&cell)));
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: [usize; N] = std::array::from_fn(|i| {
            self.rows.iter().map(|row| measure_text_width(&row[i])).max().unwrap_or(0)
        });
        self.rows.iter().try_for_each(|row| {
            let cells: Vec<_> =
                (0..N).map(|i| pad_str(&row[i], widths[i], self.alignments[i], None)).collect();
            writeln!(f, "{}", cells.join("  ").trim_end())
        })
    }
}

pub(super) fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{} ms", duration.as_millis()),
        1..60 => format!("{:.1} s", duration.as_secs_f64()),
        _ => indicatif::HumanDuration(duration).to_string(),
    }
}

/// An absolute path, from the working directory if it lies below.
pub(super) fn path(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}
