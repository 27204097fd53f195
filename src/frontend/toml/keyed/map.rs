//! Turns rows into records: explode, count, filter, partition and encode.

use std::collections::BTreeMap;
use std::sync::Arc;

use bumpalo::Bump;

use super::column::Shortcut;
use super::explode::{Explode, Piece};
use super::names::{Leaf, Names};
use super::partition::Partition;
use super::recipe::Recipe;
use crate::Result;
use crate::exec::reduce::ONE;
use crate::format::{Chunk, Padded, Reading, Row};
use crate::plan::expr::{Expr, Slots};
use crate::plan::{Map, MapOutput};
use crate::value::{Draft, Short, Type, Value, key};

/// What is done with the rows of one input.
pub(super) struct Mapping {
    pub reading: Arc<Reading>,
    pub explode: Option<Explode>,
    pub counters: Vec<(String, Condition)>,
    pub filter: Option<Condition>,
    pub partition: Arc<Partition>,
    pub recipes: Vec<Recipe>,
}

impl Mapping {
    /// Everything that decides which records, counts and rejects a file gives.
    pub fn meaning(&self) -> serde_json::Value {
        let counters = self.counters.iter().map(|(name, condition)| (name, &condition.spelling));
        serde_json::json!([
            self.reading.meaning(),
            self.explode.as_ref().map(|explode| &explode.spelling),
            counters.collect::<BTreeMap<_, _>>(),
            self.filter.as_ref().map(|condition| &condition.spelling),
            self.partition.to_string(),
            self.recipes.iter().map(Recipe::meaning).collect::<Vec<_>>(),
        ])
    }

    /// The recipes, if every subject gives a record of each and nothing else is to be done.
    fn bare_recipes(&self) -> Option<&[Recipe]> {
        let is_bare = self.counters.is_empty() && self.filter.is_none() && !self.partition.is_numbered();
        is_bare.then_some(&self.recipes)
    }

    /// The length of each record's value, if all that a piece needs is to become the key of one.
    fn value_of_bare_pieces(&self) -> Option<usize> {
        let [Recipe { columns, value, .. }] = self.bare_recipes()? else { return None };
        value.fixed_len().filter(|_| matches!(&**columns, [column] if column.shortcut == Shortcut::Piece))
    }
}

pub(super) struct Condition {
    spelling: String,
    expr: Expr,
}

impl Condition {
    pub fn new(text: &str, names: &Names) -> Result<Self, String> {
        names.typed(text, Type::Bool).map(|(syntax, expr)| Self { spelling: syntax.to_string(), expr })
    }
}

/// A row, or one piece of it, as expressions see it.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub row: &'a Row<'a>,
    pub piece: Piece<'a>,
    file: &'a [u8],
}

impl<'a> Subject<'a> {
    #[inline(always)]
    pub fn leaf(&self, leaf: Leaf) -> Value<'a> {
        match leaf {
            Leaf::Field(index) => self.row.field(index),
            Leaf::Piece => Value::Text(self.piece.text.bytes()),
            Leaf::Column(index) => self.row.column(index),
            Leaf::Line => Value::Text(self.row.line()),
            Leaf::File => Value::Text(self.file),
        }
    }
}

impl<'a> Slots<'a> for Subject<'a> {
    #[inline]
    fn get(&self, index: usize) -> Value<'a> {
        self.leaf(Leaf::in_slot(index))
    }
}

pub(super) struct Mapper {
    pub mapping: Arc<Mapping>,
    pub file: Vec<u8>,
}

impl Map for Mapper {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        let mut encoder = Encoder::new(&self.mapping);
        match (&self.mapping.explode, self.mapping.bare_recipes()) {
            (None, Some(recipes)) => self.put_bare_rows(chunk, recipes, &mut encoder, out)?,
            (None, None) => self.for_each_subject(
                chunk,
                out,
                #[inline(always)]
                |row, out| encoder.take(row, out),
            )?,
            (Some(explode), _) => {
                let (mut arena, bare_value) = (Bump::new(), self.mapping.value_of_bare_pieces());
                self.for_each_subject(chunk, out, |row, out| {
                    arena.reset();
                    match (explode.whole(row, &arena), bare_value) {
                        (Ok(Some(Piece { text, is_plain: true })), Some(value_len)) => {
                            put_bare_pieces(explode, text, value_len, out)?;
                        }
                        (Ok(Some(Piece { text, is_plain })), _) => explode.cut(text, |text| {
                            encoder.take(&Subject { piece: Piece { text, is_plain }, ..*row }, out)
                        })?,
                        (Ok(None), _) => {}
                        (Err(cause), _) => out.reject(row.row.number, cause, row.row.line()),
                    }
                    Ok(())
                })?;
            }
        }
        for ((name, _), count) in self.mapping.counters.iter().zip(&encoder.counts) {
            out.counters.add(name, count.total);
        }
        Ok(())
    }
}

impl Mapper {
    /// Short rows are so little work that the checks for unused features would be much of it.
    #[inline(never)]
    fn put_bare_rows(
        &self,
        chunk: &Chunk,
        recipes: &[Recipe],
        encoder: &mut Encoder,
        out: &mut MapOutput,
    ) -> Result<()> {
        self.for_each_subject(
            chunk,
            out,
            #[inline(always)]
            |row, out| {
                let start = out.bytes.len();
                for recipe in recipes {
                    if !Short::append_record(
                        &mut out.bytes,
                        #[inline(always)]
                        |short| recipe.put_quickly(row, short),
                    ) {
                        out.bytes.truncate(start);
                        return encoder.take_slowly(Row::clone(row.row), &self.file, out);
                    }
                }
                out.output_records += 1;
                out.wrote(recipes.len() as u64)
            },
        )
    }

    /// Visits the good rows, and rejects the bad.
    #[inline(always)]
    fn for_each_subject(
        &self,
        chunk: &Chunk,
        out: &mut MapOutput,
        mut visit: impl FnMut(&Subject, &mut MapOutput) -> Result<()>,
    ) -> Result<()> {
        self.mapping.reading.for_each_row(chunk, |row| {
            out.input_records += 1;
            match row {
                Ok(row) => visit(&Subject { row, piece: Piece::of(&[]), file: &self.file }, out)?,
                Err(bad) => out.reject(bad.number, bad.cause, bad.text),
            }
            Ok(())
        })
    }
}

/// The same for a line's many words.
#[inline(always)]
fn put_bare_pieces(explode: &Explode, whole: Padded, value_len: usize, out: &mut MapOutput) -> Result<()> {
    const REPORTED_AT_ONCE: u64 = 32;
    let mut pieces = 0;
    explode.cut(
        whole,
        #[inline(always)]
        |piece| {
            let is_short = Short::append_record(
                &mut out.bytes,
                #[inline(always)]
                |short| {
                    key::put_plain_text(short, piece.padded, piece.len)?;
                    short.put(&ONE, value_len).map(|()| value_len)
                },
            );
            if !is_short {
                put_long_piece(piece.bytes(), &ONE[..value_len], &mut out.bytes);
            }
            pieces += 1;
            if pieces % REPORTED_AT_ONCE == 0 { out.wrote(REPORTED_AT_ONCE) } else { Ok(()) }
        },
    )?;
    out.output_records += pieces;
    out.wrote(pieces % REPORTED_AT_ONCE)
}

#[cold]
fn put_long_piece(piece: &[u8], value: &[u8], out: &mut Vec<u8>) {
    let draft = Draft::begin(out);
    key::put_text(out, piece, key::Order::Ascending);
    out.extend_from_slice(value);
    draft.end(out, value.len());
}

#[derive(Clone, Copy, Default)]
struct Count {
    total: i64,
    /// Whether the current subject meets the condition. It counts only if it turns out to be good.
    is_met: bool,
}

struct Encoder<'a> {
    mapping: &'a Mapping,
    counts: Box<[Count]>,
    arena: Bump,
    text: Vec<u8>,
}

impl<'a> Encoder<'a> {
    fn new(mapping: &'a Mapping) -> Self {
        let counts = vec![Count::default(); mapping.counters.len()].into();
        Self { mapping, counts, arena: Bump::new(), text: Vec::new() }
    }

    /// A bad subject leaves no trace but its reject.
    #[inline(always)]
    fn take(&mut self, subject: &Subject, out: &mut MapOutput) -> Result<()> {
        let start = out.bytes.len();
        match self.encode(subject, &mut out.bytes) {
            Ok(records) => {
                self.counts.iter_mut().for_each(|count| count.total += i64::from(count.is_met));
                out.output_records += u64::from(records.is_some());
                out.wrote(records.unwrap_or(0))
            }
            Err(cause) => {
                out.bytes.truncate(start);
                out.reject(subject.row.number, cause, subject.row.line());
                Ok(())
            }
        }
    }

    /// Takes the row by value, so that the caller's may stay in registers.
    #[inline(never)]
    fn take_slowly(&mut self, row: Row, file: &[u8], out: &mut MapOutput) -> Result<()> {
        self.take(&Subject { row: &row, piece: Piece::of(&[]), file }, out)
    }

    /// Returns how many records it appended, or `None` if `where` drops the subject.
    #[inline(always)]
    fn encode(&mut self, subject: &Subject, out: &mut Vec<u8>) -> Result<Option<u64>, String> {
        let Mapping { counters, filter, partition, recipes, .. } = self.mapping;
        self.arena.reset();
        let holds = |condition: &Condition| condition.expr.holds(subject, &self.arena);
        for (count, (_, condition)) in self.counts.iter_mut().zip(counters) {
            count.is_met = holds(condition)?;
        }
        if !filter.as_ref().map_or(Ok(true), holds)? {
            return Ok(None);
        }
        let mut records = 0;
        for recipe in recipes {
            let draft = Draft::begin(out);
            if partition.is_numbered() {
                key::put_part(out, 0);
            }
            let Some(value_len) = recipe.put(subject, &self.arena, out)? else {
                draft.abandon(out);
                continue;
            };
            if partition.is_numbered() {
                partition.number(&mut out[draft.key_start()..], subject, &self.arena, &mut self.text)?;
            }
            draft.end(out, value_len);
            records += 1;
        }
        Ok(Some(records))
    }
}
