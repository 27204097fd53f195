//! Turns a chunk's rows into records, by the shortest way that the plan allows.

use std::sync::Arc;

use bumpalo::Bump;

use super::blocks::BlockEncoder;
use super::encoder::{Payload, RecordEncoder};
use super::subject::{Piece, Subject};
use crate::Result;
use crate::exec::aggregate::{Aggregates, Partials};
use crate::format::{BlockVisitor, Chunk, Padded, Row};
use crate::plan::keyed::{Explode, KeyedPlan, MapPlan, Recipe, Shortcut};
use crate::plan::{Map, MapOutput};
use crate::value::{Draft, Short, key};

/// Unless it is `SIGNED`, every row weighs 1.
pub(super) struct Mapper<const SIGNED: bool> {
    pub plan: Arc<KeyedPlan>,
    pub aggregates: Option<Arc<Aggregates>>,
    pub input: usize,
    pub file: Vec<u8>,
    /// Of the blocks so far, if the job aggregates.
    pub partials: Option<Partials>,
}

impl<const SIGNED: bool> Map for Mapper<SIGNED> {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        let (map, payload) = (&self.plan.maps[self.input], Payload::new(self.aggregates.as_deref(), SIGNED));
        let mut encoder = RecordEncoder::new(&self.plan, map, payload);
        let mut partials = self.partials.take();
        let mut blocks =
            BlockEncoder { plan: &self.plan, map, payload, file: &self.file, partials: &mut partials };
        let take_block: BlockVisitor<_> = &mut |block, out| blocks.take(block, out);
        let blocks =
            (!SIGNED && out.memory > 0 && BlockEncoder::suits(&self.plan, map)).then_some(take_block);
        match (&map.explode, self.bare_value(map, payload)) {
            (None, Some(value_len)) => {
                self.put_bare_rows(chunk, blocks, &map.recipes, value_len, &mut encoder, out)?
            }
            (None, None) => self.for_each_subject(
                chunk,
                blocks,
                out,
                #[inline(always)]
                |row, weight, out| encoder.take(row, weight, out),
            )?,
            (Some(explode), value_len) => {
                let is_key =
                    |recipe: &Recipe| matches!(&*recipe.columns, [it] if it.shortcut == Shortcut::Piece);
                let bare_value = value_len.filter(|_| matches!(&*map.recipes, [recipe] if is_key(recipe)));
                self.put_pieces(chunk, explode, bare_value, &mut encoder, out)?;
            }
        }
        encoder.finish(out);
        self.partials = partials;
        Ok(())
    }

    fn finish(&mut self, out: &mut MapOutput) -> Result<()> {
        match (&self.aggregates, self.partials.take()) {
            (Some(aggregates), Some(mut partials)) => partials.send(aggregates, out),
            _ => Ok(()),
        }
    }
}

impl<const SIGNED: bool> Mapper<SIGNED> {
    /// The length of each record's value, if every subject gives a record of each recipe and nothing else is done.
    fn bare_value(&self, map: &MapPlan, payload: Payload) -> Option<usize> {
        let Payload::Weight(len) = payload else { return None };
        (map.counters.is_empty() && map.filter.is_none() && !self.plan.partition.is_numbered()).then_some(len)
    }

    /// Short rows are so little work that the checks for unused features would be much of it.
    #[inline(never)]
    fn put_bare_rows<'o>(
        &self,
        chunk: &Chunk,
        blocks: Option<BlockVisitor<MapOutput<'o>>>,
        recipes: &[Recipe],
        value_len: usize,
        encoder: &mut RecordEncoder,
        out: &mut MapOutput<'o>,
    ) -> Result<()> {
        self.for_each_subject(
            chunk,
            blocks,
            out,
            #[inline(always)]
            |row, weight, out| {
                let start = out.bytes.len();
                for recipe in recipes {
                    if !Short::append_record(
                        &mut out.bytes,
                        #[inline(always)]
                        |short| {
                            for column in &recipe.columns {
                                row.put_quickly(column, short)?;
                            }
                            short.put(&weight.to_le_bytes(), value_len).map(|()| value_len)
                        },
                    ) {
                        out.bytes.truncate(start);
                        return self.put_slowly(Row::clone(row.row), weight, encoder, out);
                    }
                }
                out.output_records = out.output_records.wrapping_add_signed(weight);
                out.wrote(recipes.len() as u64)
            },
        )
    }

    /// Takes the row by value, so that the caller's may stay in registers.
    #[inline(never)]
    fn put_slowly(
        &self,
        row: Row,
        weight: i64,
        encoder: &mut RecordEncoder,
        out: &mut MapOutput,
    ) -> Result<()> {
        encoder.take(&Subject { row: &row, piece: None, file: &self.file }, weight, out)
    }

    /// `bare_value` is set if all that a piece needs is to become the key of a record.
    #[inline(never)]
    fn put_pieces(
        &self,
        chunk: &Chunk,
        explode: &Explode,
        bare_value: Option<usize>,
        encoder: &mut RecordEncoder,
        out: &mut MapOutput,
    ) -> Result<()> {
        let mut arena = Bump::new();
        self.for_each_subject(chunk, None, out, |row, weight, out| {
            arena.reset();
            match (row.whole(explode, &arena), bare_value) {
                (Ok(Some(Piece { text, is_plain: true })), Some(value_len)) => {
                    put_bare_pieces(explode, text, weight, value_len, out)?;
                }
                (Ok(Some(Piece { text, is_plain })), _) => explode.splitter.cut(text, &arena, |text| {
                    let piece = text.map(|text| Piece { text, is_plain });
                    encoder.take(&Subject { piece, ..*row }, weight, out)
                })?,
                (Ok(None), _) => {}
                (Err(cause), _) => out.reject_weighted(row.row.number, cause, row.row.line(), weight),
            }
            Ok(())
        })
    }

    /// Visits the good rows that `blocks` does not take, with their weights, and rejects the bad.
    #[inline(always)]
    fn for_each_subject<'o>(
        &self,
        chunk: &Chunk,
        blocks: Option<BlockVisitor<MapOutput<'o>>>,
        out: &mut MapOutput<'o>,
        mut visit: impl FnMut(&Subject, i64, &mut MapOutput) -> Result<()>,
    ) -> Result<()> {
        self.plan.maps[self.input].reading.for_each(chunk, out, blocks, |row, out| {
            let weight = if SIGNED { row.as_ref().map_or(chunk.sign(), |row| row.weight()) } else { 1 };
            out.input_records = out.input_records.wrapping_add_signed(weight);
            match row {
                Ok(row) => visit(&Subject { row, piece: None, file: &self.file }, weight, out)?,
                Err(bad) => out.reject_weighted(bad.number, bad.cause, bad.text, weight),
            }
            Ok(())
        })
    }
}

/// The same as bare rows, for a line's many words.
#[inline(always)]
fn put_bare_pieces(
    explode: &Explode,
    whole: Padded,
    weight: i64,
    value_len: usize,
    out: &mut MapOutput,
) -> Result<()> {
    const REPORTED_AT_ONCE: u64 = 32;
    let (mut pieces, value) = (0, weight.to_le_bytes());
    explode.splitter.cut_plainly(
        whole,
        #[inline(always)]
        |piece| {
            let is_short = Short::append_record(
                &mut out.bytes,
                #[inline(always)]
                |short| {
                    key::put_plain_text(short, piece.padded, piece.len)?;
                    short.put(&value, value_len).map(|()| value_len)
                },
            );
            if !is_short {
                put_long_piece(piece.bytes(), &value[..value_len], &mut out.bytes);
            }
            pieces += 1;
            if pieces % REPORTED_AT_ONCE == 0 { out.wrote(REPORTED_AT_ONCE) } else { Ok(()) }
        },
    )?;
    out.output_records = out.output_records.wrapping_add_signed(weight * pieces as i64);
    out.wrote(pieces % REPORTED_AT_ONCE)
}

#[cold]
fn put_long_piece(piece: &[u8], value: &[u8], out: &mut Vec<u8>) {
    let draft = Draft::begin(out);
    key::put_text(out, piece, key::Order::Ascending);
    out.extend_from_slice(value);
    draft.end(out, value.len());
}
