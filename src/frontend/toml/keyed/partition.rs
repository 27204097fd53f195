//! Chooses a record's part.

use std::fmt;

use bumpalo::Bump;

use super::map::Subject;
use super::names::Names;
use super::{PlanError, PlanOptions};
use crate::exec::hadoop::hash_part;
use crate::exec::reduce::Stored;
use crate::plan::Parts;
use crate::plan::expr::{Expr, Syntax};
use crate::value::{Type, Value, key};

pub(super) struct Partition {
    parts: usize,
    rule: Rule,
}

enum Rule {
    /// The engine cuts the sorted keys, so records do not say where they go.
    Range,
    /// Of the key, which has these columns.
    Hash(Vec<Stored>),
    Computed(Syntax, Expr),
}

impl Partition {
    pub fn new(options: &PlanOptions, names: &Names, key: &[Stored]) -> Result<Self, PlanError> {
        let parts = options.reducers.unwrap_or(1);
        let mistake = |message| PlanError::new("partition", message);
        let rule = match options.partition.as_deref() {
            Some("hash") if parts > 1 => Rule::Hash(key.to_vec()),
            None | Some("range" | "hash") => Rule::Range,
            Some(_) if options.join.is_some() => {
                return Err(mistake(
                    r#"both sides of a join must meet, so it takes "range" or "hash""#.into(),
                ));
            }
            Some(text) => {
                let forms = |cause| format!(r#"not "range", "hash" or an int expression: {cause}"#);
                let (syntax, expr) = names.typed(text, Type::Int).map_err(forms).map_err(mistake)?;
                Rule::Computed(syntax, expr)
            }
        };
        Ok(Self { parts, rule })
    }

    pub fn parts(&self) -> Parts {
        if self.is_numbered() { Parts::Numbered(self.parts) } else { Parts::Range(self.parts) }
    }

    /// Whether every record starts with its part's number.
    #[inline(always)]
    pub fn is_numbered(&self) -> bool {
        !matches!(self.rule, Rule::Range)
    }

    /// Fills in the number at the start of `record`. `text` is a buffer to work in.
    #[inline(never)]
    pub fn number(
        &self,
        record: &mut [u8],
        subject: &Subject,
        arena: &Bump,
        text: &mut Vec<u8>,
    ) -> Result<(), String> {
        let (number, columns) = record.split_at_mut(key::PART_LEN);
        let part = match &self.rule {
            Rule::Range => 0,
            Rule::Hash(key) => {
                let mut columns = &*columns;
                text.clear();
                for stored in key {
                    stored.take(&mut columns, arena).print(text);
                    text.push(b'\t');
                }
                text.pop();
                hash_part(text, self.parts)
            }
            Rule::Computed(_, expr) => match expr.eval(subject, arena)? {
                Value::Int(part @ 0..) if part < self.parts as i64 => part as usize,
                Value::Int(part @ 0..) => (part % self.parts as i64) as usize,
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

/// All that decides the numbers.
impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.rule {
            Rule::Range => f.write_str("range"),
            Rule::Hash(_) => write!(f, "hash of {}", self.parts),
            Rule::Computed(syntax, _) => write!(f, "({syntax}) of {}", self.parts),
        }
    }
}
