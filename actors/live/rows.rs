//! A query's rows, which are read only as fast as they are asked for. In between they hold no thread.

use std::any::Any;
use std::sync::Arc;

use bumpalo::Bump;

use crate::Result;
use crate::actors::context::Publications;
use crate::actors::runtime::{Budget, Load, Share};
use crate::cancel::KillSwitch;
use crate::format::tuples;
use crate::plan::expr::Literal;
use crate::plan::live::Scan;
use crate::publish::{Publication, RowCursor};
use crate::value::key::{self, Order};
use crate::value::{Extent, Type, Value};

pub(crate) struct Rows {
    /// Of the jobs that they come from.
    pub generations: Vec<(String, u64)>,
    /// How many records and files of tables could not be read, and are left out.
    pub rejected: u64,
    /// Without one, the rows are given as they are.
    scan: Option<Arc<Scan>>,
    arguments: Vec<Literal>,
    /// Those of the cursor's rows, as far as they are looked at.
    kinds: Vec<Type>,
    cursor: Option<RowCursor>,
    /// Tuples, the start of the next, and how many of that one's copies are behind.
    batch: Vec<u8>,
    next: usize,
    passed: u64,
    /// How many rows are yet to be left out, and to be given.
    offset: u64,
    limit: u64,
    budget: Arc<Budget>,
    has_begun: bool,
    /// The right to keep the cursor's buffers between batches.
    buffers: Option<Share>,
    arena: Bump,
    /// What the cursor reads, which therefore goes last.
    _scratch: Option<Box<dyn Any + Send>>,
}

impl Rows {
    fn new(publications: &Publications, budget: &Arc<Budget>) -> Self {
        let generations = publications.iter().map(|(name, last)| (name.clone(), last.marker.generation));
        Self {
            generations: generations.collect(),
            rejected: 0,
            scan: None,
            arguments: Vec::new(),
            kinds: Vec::new(),
            cursor: None,
            batch: Vec::new(),
            next: 0,
            passed: 0,
            offset: 0,
            limit: u64::MAX,
            budget: budget.clone(),
            has_begun: false,
            buffers: None,
            arena: Bump::new(),
            _scratch: None,
        }
    }

    /// `None` if they would have to be sorted.
    pub(super) fn of_scan(
        scan: Arc<Scan>,
        publications: &Publications,
        arguments: &[Literal],
        budget: &Arc<Budget>,
    ) -> Result<Option<Self>> {
        let mut rows = Self::new(publications, budget);
        (rows.offset, rows.limit) = (scan.offset, scan.limit.unwrap_or(u64::MAX));
        if let Some(job) = &scan.job {
            let (publication, sorted_by) = (publications[job].clone(), publications[job].sorted_by());
            if !scan.is_in_order(if publication.is_sorted_throughout() { &sorted_by } else { &[] }) {
                return Ok(None);
            }
            rows.kinds = kinds(&publication).take(scan.used.len()).collect();
            rows.cursor = Some(if scan.filter.is_some() {
                RowCursor::new(publication, &scan.seek.ranges(&sorted_by, arguments))?
            } else {
                let (cursor, passed) = RowCursor::near(publication, scan.offset);
                rows.offset -= passed;
                cursor
            });
        } else {
            tuples::put(&mut rows.batch, &[], 1);
        }
        (rows.scan, rows.arguments) = (Some(scan), arguments.to_vec());
        Ok(Some(rows))
    }

    /// All those of a query's own job, which has read `publications` and lies in `scratch`.
    pub(super) fn of_job(
        result: Arc<Publication>,
        scratch: Box<dyn Any + Send>,
        publications: &Publications,
        budget: &Arc<Budget>,
    ) -> Self {
        let mut rows = Self::new(publications, budget);
        (rows.kinds, rows._scratch) = (kinds(&result).collect(), Some(scratch));
        rows.cursor = Some(RowCursor::all(result));
        rows
    }

    pub fn have_ended(&self) -> bool {
        self.limit == 0
            || self.next == self.batch.len() && self.cursor.as_ref().is_none_or(RowCursor::has_ended)
    }

    /// Offers `take` the next few rows, if any, for as long as it wants more. That takes only a moment, unless the job has
    /// a large group. It heeds the thread's kill switch.
    pub fn give(&mut self, mut take: impl FnMut(&[Value]) -> bool) -> Result<()> {
        let kill = KillSwitch::current();
        kill.check()?;
        // A look-up waits for nobody. Long scans take turns, so that they leave the processor to rounds too.
        let is_long = std::mem::replace(&mut self.has_begun, true);
        let _turn = is_long.then(|| self.budget.take(Load::Scan, "", &kill)).transpose()?;
        if self.next == self.batch.len() && self.limit > 0 {
            self.fetch()?;
        }
        let mut wants_more = true;
        while wants_more && self.limit > 0 && self.next < self.batch.len() {
            self.arena.reset();
            let Self { batch, arguments, arena, .. } = &*self;
            let (tuple, weight) = tuples::iter(&batch[self.next..]).next().expect("a batch has whole rows");
            let (mut row, copies) = (self.decode(tuple), weight as u64);
            if self.scan.as_ref().map_or(Ok(true), |scan| scan.keeps(arguments, row, arena))? {
                let left_out = self.offset.min(copies - self.passed);
                let (mut passed, mut limit) = (self.passed + left_out, self.limit);
                if let Some(scan) = self.scan.as_ref().filter(|_| passed < copies) {
                    row = scan.project(arguments, row, arena)?;
                }
                while wants_more && limit > 0 && passed < copies {
                    (wants_more, limit, passed) = (take(row), limit - 1, passed + 1);
                }
                (self.offset, self.limit, self.passed) = (self.offset - left_out, limit, passed);
                if passed < copies {
                    break;
                }
            }
            (self.next, self.passed) = (Extent::at(&self.batch, self.next).end, 0);
        }
        Ok(())
    }

    fn fetch(&mut self) -> Result<()> {
        let Some(cursor) = &mut self.cursor else { return Ok(()) };
        self.next = 0;
        cursor.next(&mut self.batch)?;
        if self.buffers.is_none() && !cursor.has_ended() {
            self.buffers = self.budget.try_take(Load::Cursor, "");
        }
        if self.buffers.is_none() {
            cursor.rest();
        }
        Ok(())
    }

    #[inline]
    fn decode<'a>(&'a self, mut tuple: &'a [u8]) -> &'a [Value<'a>] {
        let used = self.scan.as_ref().map_or(&[][..], |scan| &scan.used);
        self.arena.alloc_slice_fill_with(self.kinds.len(), |column| {
            let kind = self.kinds[column];
            if used.get(column) == Some(&false) {
                tuple = &tuple[key::len(tuple, kind, Order::Ascending)..];
                return Value::Null;
            }
            key::take(&mut tuple, kind, Order::Ascending, &self.arena)
        })
    }
}

fn kinds(publication: &Publication) -> impl Iterator<Item = Type> + use<> {
    publication.job().program.columns().into_iter().map(|column| column.kind)
}
