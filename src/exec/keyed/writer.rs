//! Filters, limits, numbers and prints rows.

use std::iter::repeat_n;

use bumpalo::Bump;

use super::cell::{self, Cell};
use super::digits;
use super::operands::Operands;
use crate::Result;
use crate::format::{Delimited, Encoder, tuples};
use crate::plan::ReduceOutput;
use crate::plan::expr::Expr;
use crate::plan::keyed::{Emit, Number, Operand, Projection, Side, Stored};
use crate::value::key::{self, Order};
use crate::value::{Draft, Previous, Short, Type, Value, record};

/// A way to print a value that is quicker than making a [`Value`] of it.
#[derive(Clone, Copy)]
enum Shortcut {
    Text(Side, usize),
    Int(Side, usize, Order),
    Number(Number),
    None,
}

pub(super) struct Writer<'a> {
    projection: &'a Projection,
    cells: [Box<[Cell]>; 2],
    /// For each column of a line, also what follows it, if that is one byte.
    shortcuts: Box<[(Shortcut, Option<u8>)]>,
    /// How many more rows the group may have.
    allowed: u64,
    tie: Previous,
    /// The value of each [`Number`].
    numbers: [u64; 3],
    arena: Bump,
}

impl<'a> Writer<'a> {
    pub fn new(projection: &'a Projection, encoder: &Encoder) -> Self {
        let format = cell::quick_format(projection, encoder);
        let cell = |side, (index, stored): (usize, &Stored)| {
            let is_it =
                |emit: &&Emit| matches!(emit.operand, Operand::Column(s, i) if (s, i) == (side, index));
            let quotes = |format: &&Delimited| {
                projection.emit.iter().filter(is_it).any(|it| cell::may_be_quoted(it, format))
            };
            Cell::new(*stored, format.filter(quotes))
        };
        let cells = [Side::This, Side::Other].map(|side| {
            projection.columns[side].iter().enumerate().map(|column| cell(side, column)).collect()
        });
        let plain_ints = !format.is_none_or(Delimited::may_quote_ints);
        let shortcut = |emit: &Emit| match emit.operand {
            _ if format.is_none() => Shortcut::None,
            Operand::Column(side, index) => match projection.columns[side][index] {
                Stored { kind: Type::Text, .. } => Shortcut::Text(side, index),
                Stored { kind: Type::Int, order } if plain_ints => Shortcut::Int(side, index, order),
                _ => Shortcut::None,
            },
            Operand::Number(number) if plain_ints => Shortcut::Number(number),
            _ => Shortcut::None,
        };
        let endings =
            repeat_n(format.and_then(Delimited::only_byte), projection.emit.len() - 1).chain([Some(b'\n')]);
        Self {
            projection,
            cells,
            shortcuts: projection.emit.iter().map(shortcut).zip(endings).collect(),
            allowed: u64::MAX,
            tie: Previous::default(),
            numbers: [0; 3],
            arena: Bump::new(),
        }
    }

    #[inline(always)]
    pub fn begin_group(&mut self) {
        self.allowed = self.projection.limit.unwrap_or(u64::MAX);
    }

    /// Whether the group has reached its limit.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.allowed == 0
    }

    /// Finds the columns of the tuple that one side of the next rows will have.
    #[inline(always)]
    pub fn locate(&mut self, side: Side, padded: &[u8]) {
        let mut start = self.projection.grouping.start;
        for cell in &mut self.cells[side] {
            start = cell.locate(padded, start);
        }
    }

    /// Where the first so many columns of the located tuple end.
    #[inline(always)]
    pub fn end(&self, side: Side, columns: usize) -> usize {
        self.cells[side][..columns].last().map_or(self.projection.grouping.start, |cell| cell.end)
    }

    /// Writes a row that has one side.
    #[inline(never)]
    pub fn write_one(&mut self, padded: &[u8], weight: i64, out: &mut ReduceOutput) -> Result<()> {
        self.locate(Side::This, padded);
        self.write([padded, &[]], Side::This, weight, out)
    }

    /// Writes the row of two located tuples, `weight` times. `leading` is the one that holds its key.
    #[inline(always)]
    pub fn write(
        &mut self,
        tuples: [&[u8]; 2],
        leading: Side,
        weight: i64,
        out: &mut ReduceOutput,
    ) -> Result<()> {
        match weight {
            1 => self.write_once(tuples, leading, out),
            _ => self.write_weighted(tuples, leading, weight, out),
        }
    }

    /// Only a difference has negative weights. It is written as tuples, and has neither limit nor numbers.
    #[inline(never)]
    fn write_weighted(
        &mut self,
        tuples: [&[u8]; 2],
        leading: Side,
        weight: i64,
        out: &mut ReduceOutput,
    ) -> Result<()> {
        let Projection { having, numbers, .. } = self.projection;
        let times = weight.unsigned_abs().min(self.allowed);
        if times == 0 || !having.as_ref().map_or(Ok(true), |having| self.passes(having, tuples))? {
            return Ok(());
        }
        if !matches!(out.encoder, Encoder::Tuples) || !numbers.is_empty() || out.counting {
            assert!(weight > 0, "only tuples can be taken back");
            return (0..times).try_for_each(|_| self.write_once(tuples, leading, out));
        }
        self.allowed -= times;
        self.arena.reset();
        self.put_tuple(tuples, times as i64 * weight.signum() * out.sign, &mut out.bytes)?;
        out.end_rows(times)
    }

    #[inline(always)]
    fn write_once(&mut self, tuples: [&[u8]; 2], leading: Side, out: &mut ReduceOutput) -> Result<()> {
        let projection = self.projection;
        if self.is_full() {
            return Ok(());
        }
        if let Some(having) = &projection.having
            && !self.passes(having, tuples)?
        {
            return Ok(());
        }
        self.allowed -= 1;
        self.numbers[Number::Row as usize] = out.tally.rows + 1;
        if let Some(ties) = projection.ties
            && !self.tie.starts(tuples[leading])
        {
            self.tie.set(tuples[leading], self.end(leading, ties[leading]));
            out.tally.ranks += 1;
            self.numbers[Number::Rank as usize] = out.tally.rows + 1;
            self.numbers[Number::DenseRank as usize] = out.tally.ranks;
        }
        if !out.counting
            && !Short::append(
                &mut out.bytes,
                #[inline(always)]
                |line| self.print_line_quickly(tuples, line),
            )
        {
            self.encode(tuples, out)?;
        }
        out.end_row()
    }

    #[inline(always)]
    fn print_line_quickly(&self, tuples: [&[u8]; 2], line: &mut Short) -> Option<()> {
        for &(shortcut, after) in &self.shortcuts {
            self.print_quickly(shortcut, tuples, line)?;
            line.push(after?)?;
        }
        Some(())
    }

    #[inline(always)]
    fn print_quickly(&self, shortcut: Shortcut, tuples: [&[u8]; 2], out: &mut Short) -> Option<()> {
        match shortcut {
            Shortcut::Text(side, index) => match self.cells[side][index] {
                Cell { is_plain: true, start, end, .. } => out.copy(&tuples[side][start..], end - start - 1),
                _ => None,
            },
            Shortcut::Int(side, index, order) => match &tuples[side][self.cells[side][index].start..] {
                [key::NULL, ..] => Some(()),
                mut column => digits::put_int(out, key::take_int(&mut column, order)),
            },
            Shortcut::Number(number) => digits::put(out, self.numbers[number as usize]),
            Shortcut::None => None,
        }
    }

    #[inline(never)]
    fn encode(&mut self, tuples: [&[u8]; 2], out: &mut ReduceOutput) -> Result<()> {
        self.arena.reset();
        match out.encoder {
            Encoder::Delimited(format) => self.print_line(format, tuples, &mut out.bytes),
            Encoder::Tuples => self.put_tuple(tuples, out.sign, &mut out.bytes),
            encoder => {
                let row = self.arena.alloc_slice_fill_copy(self.projection.emit.len(), Value::Null);
                for (value, emit) in row.iter_mut().zip(&self.projection.emit) {
                    *value = self.value(emit, tuples)?;
                }
                encoder.put(&mut out.bytes, row);
                Ok(())
            }
        }
    }

    fn print_line(&mut self, format: &Delimited, tuples: [&[u8]; 2], out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        for (emit, &(shortcut, _)) in self.projection.emit.iter().zip(&self.shortcuts) {
            if !Short::append(out, |short| self.print_quickly(shortcut, tuples, short)) {
                self.arena.reset();
                match self.value(emit, tuples)? {
                    value if cell::may_be_quoted(emit, format) => format.put(out, value),
                    value => value.print(out),
                }
            }
            format.separate(out);
        }
        format.end_line(out, start);
        Ok(())
    }

    /// An ascending column is copied as it is stored.
    fn put_tuple(&self, tuples: [&[u8]; 2], weight: i64, out: &mut Vec<u8>) -> Result<()> {
        let draft = Draft::begin(out);
        for emit in &self.projection.emit {
            if let Operand::Column(side, index) = emit.operand
                && let Cell { stored: Stored { order: Order::Ascending, .. }, start, end, .. } =
                    self.cells[side][index]
            {
                record::append(out, &tuples[side][start..], end - start);
            } else {
                key::put(out, self.value(emit, tuples)?, Order::Ascending);
            }
        }
        tuples::end(out, draft, weight);
        Ok(())
    }

    fn value<'v>(&'v self, emit: &'v Emit, tuples: [&'v [u8]; 2]) -> Result<Value<'v>> {
        let row = self.operands(tuples);
        let value = row.read(&emit.operand);
        row.check(format_args!("emit {}", emit.name)).map(|()| value)
    }

    #[inline]
    fn operands<'v>(&'v self, tuples: [&'v [u8]; 2]) -> Operands<'v> {
        let Self { projection, cells, numbers, arena, .. } = self;
        Operands { projection, cells, numbers, arena, tuples, failure: Default::default() }
    }

    #[inline(never)]
    fn passes(&mut self, having: &Expr, tuples: [&[u8]; 2]) -> Result<bool> {
        self.arena.reset();
        let row = self.operands(tuples);
        let passes = row.compute(having) == Value::Bool(true);
        row.check("having").map(|()| passes)
    }
}
