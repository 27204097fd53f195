//! Aligned columns for the terminal, and the spelling of what goes in them.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use console::{Alignment, measure_text_width, pad_str};

use crate::actors::{JobState, JobStatus};
use crate::spelling::as_column;

pub(super) struct TextTable {
    alignments: Vec<Alignment>,
    /// The headings first.
    rows: Vec<Vec<String>>,
    is_ruled: bool,
}

impl TextTable {
    /// A heading that starts with `>` aligns its column on the right.
    pub fn new<const N: usize>(headings: [&str; N]) -> Self {
        let columns = headings
            .map(|it| it.strip_prefix('>').map_or((it, Alignment::Left), |it| (it, Alignment::Right)));
        Self { is_ruled: false, ..Self::ruled(columns) }
    }

    /// With a line under each heading.
    pub fn ruled<'a>(columns: impl IntoIterator<Item = (&'a str, Alignment)>) -> Self {
        let (headings, alignments) =
            columns.into_iter().map(|(name, alignment)| (as_column(name), alignment)).unzip();
        Self { alignments, rows: vec![headings], is_ruled: true }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().map(|cell| as_column(&cell)).collect());
    }
}

impl fmt::Display for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// A longer cell juts out, so that the rows around it still fit on a line.
        const MAX_WIDTH: usize = 100;
        let width = |i: usize| self.rows.iter().map(|row| measure_text_width(&row[i])).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.alignments.len()).map(|i| width(i).min(MAX_WIDTH)).collect();
        let rule = self.is_ruled.then(|| widths.iter().map(|&width| "-".repeat(width)).collect());
        self.rows[..1].iter().chain(&rule).chain(&self.rows[1..]).try_for_each(|row| {
            let cells =
                row.iter().enumerate().map(|(i, cell)| pad_str(cell, widths[i], self.alignments[i], None));
            writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())
        })
    }
}

/// A test that is current goes by its result.
pub(super) fn state(job: &JobStatus) -> &'static str {
    match &job.test {
        Some(test) if job.state == JobState::Current => {
            if test.failing {
                "failing"
            } else {
                "passing"
            }
        }
        _ => job.state.name(),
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
