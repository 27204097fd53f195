//! Counts and filters a subject, and makes its records.

use bumpalo::Bump;

use super::subject::Subject;
use crate::Result;
use crate::exec::aggregate::Aggregates;
use crate::exec::hadoop::hash_part;
use crate::plan::MapOutput;
use crate::plan::keyed::{Condition, KeyedPlan, MapPlan, PartitionRule};
use crate::value::{Draft, Value, key};

/// What a record has beside its key.
#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    /// So many bytes of its row's weight: none or all.
    Weight(usize),
    Aggregates(&'a Aggregates),
}

impl<'a> Payload<'a> {
    pub fn new(aggregates: Option<&'a Aggregates>, is_signed: bool) -> Self {
        match aggregates {
            Some(aggregates) if !aggregates.only_count_rows() => Self::Aggregates(aggregates),
            None if !is_signed => Self::Weight(0),
            _ => Self::Weight(size_of::<i64>()),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Count {
    total: i64,
    /// Whether the current subject meets the condition. It counts only if it turns out to be good.
    is_met: bool,
}

pub(super) struct RecordEncoder<'a> {
    plan: &'a KeyedPlan,
    map: &'a MapPlan,
    payload: Payload<'a>,
    counts: Box<[Count]>,
    arena: Bump,
    text: Vec<u8>,
}

impl<'a> RecordEncoder<'a> {
    pub fn new(plan: &'a KeyedPlan, map: &'a MapPlan, payload: Payload<'a>) -> Self {
        let counts = vec![Count::default(); map.counters.len()].into();
        Self { plan, map, payload, counts, arena: Bump::new(), text: Vec::new() }
    }

    /// A bad subject leaves no trace but its reject.
    #[inline(always)]
    pub fn take(&mut self, subject: &Subject, weight: i64, out: &mut MapOutput) -> Result<()> {
        let start = out.bytes.len();
        match self.encode(subject, weight, &mut out.bytes) {
            Ok(records) => {
                self.counts.iter_mut().for_each(|count| count.total += weight * i64::from(count.is_met));
                out.output_records = out.output_records.wrapping_add_signed(records.map_or(0, |_| weight));
                out.wrote(records.unwrap_or(0))
            }
            Err(cause) => {
                out.bytes.truncate(start);
                out.reject_weighted(subject.row.number, cause, subject.row.line(), weight);
                Ok(())
            }
        }
    }

    pub fn finish(self, out: &mut MapOutput) {
        for ((name, _), count) in self.map.counters.iter().zip(&self.counts) {
            out.counters.add(name, count.total);
        }
    }

    /// Returns how many records it appended, or `None` if `where` drops the subject.
    #[inline(always)]
    fn encode(&mut self, subject: &Subject, weight: i64, out: &mut Vec<u8>) -> Result<Option<u64>, String> {
        let MapPlan { counters, filter, recipes, .. } = self.map;
        self.arena.reset();
        let holds = |condition: &Condition| condition.expr.holds(subject, &self.arena);
        for (count, (_, condition)) in self.counts.iter_mut().zip(counters) {
            count.is_met = holds(condition)?;
        }
        if !filter.as_ref().map_or(Ok(true), holds)? {
            return Ok(None);
        }
        let (mut records, is_numbered) = (0, self.plan.partition.is_numbered());
        for recipe in recipes {
            let (draft, mut is_wanted) = (Draft::begin(out), true);
            if is_numbered {
                key::put_part(out, 0);
            }
            for column in &recipe.columns {
                is_wanted &= subject.put(column, &self.arena, out)?;
            }
            if !is_wanted {
                draft.abandon(out);
                continue;
            }
            if is_numbered {
                self.number(&mut out[draft.key_start()..], subject)?;
            }
            records += match self.payload {
                Payload::Weight(len) => {
                    if len > 0 {
                        out.extend_from_slice(&weight.to_le_bytes());
                    }
                    draft.end(out, len);
                    1
                }
                Payload::Aggregates(aggregates) => {
                    self.put_aggregates(aggregates, subject, weight, draft, out)?
                }
            };
        }
        Ok(Some(records))
    }

    #[inline(never)]
    fn put_aggregates(
        &self,
        aggregates: &Aggregates,
        subject: &Subject,
        weight: i64,
        draft: Draft,
        out: &mut Vec<u8>,
    ) -> Result<u64, String> {
        aggregates.put(out, draft, weight, |index| subject.value(&self.plan.arguments[index], &self.arena))
    }

    /// Fills in the part's number at the start of `record`.
    #[inline(never)]
    fn number(&mut self, record: &mut [u8], subject: &Subject) -> Result<(), String> {
        let ((number, columns), parts) = (record.split_at_mut(key::PART_LEN), self.plan.partition.parts);
        let part = match &self.plan.partition.rule {
            PartitionRule::Range => 0,
            PartitionRule::Hash(key) => {
                let mut columns = &*columns;
                self.text.clear();
                for stored in key {
                    stored.take(&mut columns, &self.arena).print(&mut self.text);
                    self.text.push(b'\t');
                }
                self.text.pop();
                hash_part(&self.text, parts)
            }
            PartitionRule::Computed(_, expr) => match expr.eval(subject, &self.arena)? {
                Value::Int(part @ 0..) if part < parts as i64 => part as usize,
                Value::Int(part @ 0..) => (part % parts as i64) as usize,
                Value::Int(part) => {
                    return Err(format!("partition is {part}; keep it from being negative with abs()"));
                }
                _ => return Err("partition is NULL; give it a default with coalesce() or ELSE".into()),
            },
        };
        number.copy_from_slice(&(part as u16).to_be_bytes());
        Ok(())
    }
}
