//! Finds the header among rows of columns, and gathers the values below it.

use std::collections::HashMap;

use super::table::{Column, Spelt};
use super::types;
use crate::format::notation::{Notation, plain_value};
use crate::value::Type;

/// How many rows a guess is judged by, and how many may be titles.
pub(super) const JUDGED_ROWS: usize = 500;
pub(super) const TITLE_ROWS: usize = 20;

pub(super) type Row = Vec<Spelt>;

/// The rows of one file.
pub(super) struct Rows {
    pub rows: Vec<Row>,
    /// The usual number of columns.
    pub width: usize,
    /// Whether anything shows that this is a table, and not prose or a log.
    pub is_table: bool,
}

enum Verdict {
    Header,
    /// A header, for this reason, which data could also meet.
    Likely(&'static str),
    Data,
}

impl Rows {
    /// The header's place: that of the first row that is filled in, if it is unlike those below it.
    pub fn header(&self, notes: &mut Vec<String>) -> Option<usize> {
        let filled = |row: &Row| row.iter().filter(|it| !it.text.is_empty()).count();
        let fullest = self.rows.iter().filter(|row| row.len() == self.width).map(filled).max()?;
        // pandas and R give the column of their index no name.
        let named = |row: &Row| filled(row) + usize::from(row.len() > 1 && row[0].text.is_empty());
        let is_candidate = |row: &Row| {
            filled(row) > 0 && named(row) > fullest / 2 && (row.len() == self.width || filled(row) == fullest)
        };
        let mut places = (0..self.rows.len().min(TITLE_ROWS)).filter(|&it| is_candidate(&self.rows[it]));
        let first = places.next()?;
        let (place, why) = match self.judge(first) {
            Verdict::Header => return Some(first),
            Verdict::Likely(why) => (first, why),
            Verdict::Data => {
                (places.find(|&it| self.is_below_titles(it))?, "the rows above it do not fit the columns")
            }
        };
        notes.push(format!(
            "the row that starts with {:?} is taken for the header, since {why}; if it is data, set header = false",
            self.rows[place][0].text
        ));
        Some(place)
    }

    fn judge(&self, place: usize) -> Verdict {
        let below = self.sample_below(place);
        let (values, words): (Vec<_>, Vec<_>) = below.iter().partition(|it| is_value(&it.name));
        let unlike = words.iter().filter(|it| stands_out(&it.name, it)).count();
        let is_year = |text: &str| text.parse().is_ok_and(|year| (1900..=2100).contains(&year));
        let names_a_year = |it: &&Column| is_year(&it.name) && !it.values.iter().all(|it| is_year(&it.text));
        let is_name = |it: &&Column| it.values.iter().all(|value| value.text != it.name);
        match values.len() {
            0 if unlike > 0 => Verdict::Header,
            0 if self.is_table && words.len() == self.width && words.iter().all(is_name) => {
                Verdict::Likely("every column is text")
            }
            2.. if values.iter().all(names_a_year) => Verdict::Likely("its numbers look like years"),
            count @ 1.. if unlike > count || unlike == count && place == 0 => {
                Verdict::Likely("it has words above numbers or times")
            }
            _ => Verdict::Data,
        }
    }

    fn is_below_titles(&self, place: usize) -> bool {
        let below = self.sample_below(place);
        let is_title = |row: &Row| {
            row.iter().all(|it| it.text.is_empty())
                || row.iter().zip(&below).any(|(cell, column)| stands_out(&cell.text, column))
        };
        matches!(self.judge(place), Verdict::Header) && self.rows[..place].iter().all(is_title)
    }

    fn sample_below(&self, place: usize) -> Vec<Column> {
        let rows = self.rows[place..].iter().take(JUDGED_ROWS).cloned().collect();
        Self { rows, ..*self }.columns(Some(0), &mut Vec::new())
    }

    pub fn columns(&self, header: Option<usize>, notes: &mut Vec<String>) -> Vec<Column> {
        let Self { rows, width, .. } = self;
        let texts = |row: &Row| row.iter().map(|it| it.text.clone()).collect::<Vec<_>>();
        let mut names = match header {
            Some(place) => rows.get(place).map(texts).unwrap_or_default(),
            None => (1..=*width).map(|place| format!("column{place}")).collect(),
        };
        while names.pop_if(|name| name.is_empty()).is_some() {}
        let fits = |row: &&Row| {
            row.get(names.len()..).is_some_and(|extra| extra.iter().all(|it| it.text.is_empty()))
        };
        let repeats =
            |row: &&Row| header.is_some() && row.iter().map(|it| &it.text).take(names.len()).eq(&names);
        let data: Vec<_> =
            rows.iter().skip(header.map_or(0, |it| it + 1)).filter(|it| fits(it) && !repeats(it)).collect();
        let mut uses = HashMap::<_, usize>::new();
        names.iter().for_each(|name| *uses.entry(name).or_default() += 1);
        let column = |(place, name): (usize, &String)| {
            if uses[name] > 1 {
                notes.push(format!(
                    "several columns are named {name:?}, so none of them is read; rename them"
                ));
                return None;
            }
            let values =
                data.iter().map(|row| &row[place]).filter(|it| !it.text.trim().is_empty()).cloned().collect();
            Some(Column { name: name.clone(), values, files: 0 })
        };
        names.iter().enumerate().filter_map(column).collect()
    }

    /// Whether the first row has words above numbers or times, though it is not taken for a header.
    pub fn may_have_header(&self) -> bool {
        let below = Self { rows: self.rows.iter().skip(1).take(JUDGED_ROWS).cloned().collect(), ..*self };
        let mut pairs = self.rows.iter().take(1).flatten().zip(below.columns(None, &mut Vec::new()));
        pairs.any(|(cell, column)| !is_value(&cell.text) && stands_out(&cell.text, &column))
    }
}

fn is_value(text: &str) -> bool {
    [Type::Float, Type::Timestamp].iter().any(|&kind| plain_value(text.as_bytes(), kind).is_some())
}

fn stands_out(text: &str, column: &Column) -> bool {
    !text.is_empty() && !Notation::suggests_null(text) && types::stands_out(text, column)
}
