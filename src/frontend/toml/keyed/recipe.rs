//! How one kind of record is made.

use bumpalo::Bump;

use super::column::{Column, Term};
use super::map::Subject;
use crate::exec::reduce::{Function, ONE, describe};
use crate::value::{Record, Short, key};

#[derive(Clone)]
pub(super) struct Recipe {
    /// What `explain` calls such a record, where a job has several kinds.
    pub title: Option<String>,
    pub columns: Vec<Column>,
    pub value: Payload,
}

/// What a record has beside its key.
#[derive(Clone)]
pub(super) enum Payload {
    Nothing,
    /// A count of one.
    One,
    States(Vec<Call>),
}

impl Payload {
    /// How much of [`ONE`] it is, if it is the same for every record.
    #[inline(always)]
    pub fn fixed_len(&self) -> Option<usize> {
        match self {
            Self::Nothing => Some(0),
            Self::One => Some(ONE.len()),
            Self::States(_) => None,
        }
    }
}

/// An aggregate function and its argument.
#[derive(Clone)]
pub(super) struct Call {
    pub spelling: String,
    pub function: Function,
    pub argument: Column,
}

impl Recipe {
    pub fn new(columns: Vec<Column>) -> Self {
        Self { title: None, columns, value: Payload::Nothing }
    }

    /// Writes the columns and the value, if all have shortcuts. Returns the value's length.
    #[inline(always)]
    pub fn put_quickly(&self, subject: &Subject, out: &mut Short) -> Option<usize> {
        let value_len = self.value.fixed_len()?;
        for column in &self.columns {
            column.put_quickly(subject, out)?;
        }
        out.put(&ONE, value_len).map(|()| value_len)
    }

    /// Appends the columns and the value. Returns the value's length, or `None` if the record is pointless.
    #[inline]
    pub fn put(&self, subject: &Subject, arena: &Bump, out: &mut Vec<u8>) -> Result<Option<usize>, String> {
        let mut is_wanted = true;
        for column in &self.columns {
            is_wanted &= column.put(subject, arena, out)?;
        }
        let key_end = out.len();
        match &self.value {
            Payload::Nothing => {}
            Payload::One => out.extend_from_slice(&ONE),
            Payload::States(calls) => put_states(calls, subject, arena, out)?,
        }
        Ok(is_wanted.then_some(out.len() - key_end))
    }

    /// All that decides its bytes.
    pub fn meaning(&self) -> Vec<String> {
        let value = match &self.value {
            Payload::Nothing => vec![],
            Payload::One => vec!["one".into()],
            Payload::States(calls) => calls.iter().map(|call| call.spelling.clone()).collect(),
        };
        self.columns.iter().map(Column::to_string).chain(value).collect()
    }

    /// A record without its part's number in words, if it is of this kind.
    pub fn describe(&self, Record { key: mut columns, value: mut states }: Record) -> Option<String> {
        let (arena, mut words) = (Bump::new(), Vec::from_iter(self.title.iter().map(|it| format!("{it}:"))));
        for column in &self.columns {
            match column.term {
                Term::Tag(tag) if key::take_int(&mut columns, column.stored.order) != tag => return None,
                Term::Tag(_) => {}
                _ => words.push(format!(
                    "{}={}",
                    column.name(),
                    describe(column.stored.take(&mut columns, &arena))
                )),
            }
        }
        let mut show = |spelling: &str, function: &Function| {
            let mut result = Vec::new();
            let shown = function.finish(function.take(&mut states), &mut result);
            let shown = shown.map(|()| describe(function.result().take(&mut &result[..], &arena)));
            words.push(format!("{spelling}={}", shown.unwrap_or_else(|cause| format!("({cause})"))));
        };
        match &self.value {
            Payload::Nothing => {}
            Payload::One => show("count(*)", &Function::Count),
            Payload::States(calls) => calls.iter().for_each(|call| show(&call.spelling, &call.function)),
        }
        Some(words.join(" "))
    }
}

#[inline(never)]
fn put_states(calls: &[Call], subject: &Subject, arena: &Bump, out: &mut Vec<u8>) -> Result<(), String> {
    for Call { function, argument, .. } in calls {
        function.start(out, argument.value(subject, arena)?);
    }
    Ok(())
}
