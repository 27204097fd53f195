//! What is done with each row by itself.

use serde::{Deserialize, Serialize};

use super::{Compiled, Encoding, Formula};
use crate::plan::expr::Syntax;
use crate::plan::unnest::Splitter;
use crate::value::{Extremes, Type};

/// The slots of a table's row. Its fields come last.
pub(crate) const TABLE_FILE: usize = 0;
pub(crate) const TABLE_LINE: usize = 1;
pub(crate) const TABLE_FIELDS: usize = 2;
/// Beyond all other slots come the columns of its line, as text: `$1` and so on.
pub(crate) const TABLE_COLUMNS: usize = 1 << 30;
/// Just before them is `_row`.
pub(crate) const TABLE_ROW: usize = TABLE_COLUMNS - 1;

/// A row's columns are the first slots, and each value that a step makes takes the next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Steps {
    pub reads: Vec<Encoding>,
    /// Whether a table's rows may have faults and doubts, as a node's may.
    #[serde(skip)]
    pub reads_faults: bool,
    pub steps: Vec<Step>,
    /// How many of the steps make a value.
    pub made: usize,
    /// The slots that make up the result, and how each is written.
    pub gives: Vec<(usize, Encoding)>,
    /// Whether the first value that cannot be computed ends a row's way, whatever would have become of it. A table's
    /// row is then a bad record. All routes from that table have the same steps, which it takes once.
    #[serde(skip)]
    pub is_strict: bool,
    /// Of strict steps: the conditions, by their slots, that count the good records which meet them.
    #[serde(skip)]
    pub counters: Vec<(String, usize)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Step {
    Filter(Scalar),
    Compute(Scalar),
    /// Goes on once for each item of a list, or piece of a text.
    Unnest(Scalar, Splitter),
    /// Goes on as many times as this slot says.
    Repeat(usize),
    /// Fails the job at once if this is a fault.
    Require(Scalar),
}

/// An expression over slots.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scalar {
    pub spelling: String,
    /// The same with the columns' names, for messages.
    #[serde(rename = "_label")]
    pub label: String,
    #[serde(rename = "_expr")]
    pub expr: Compiled,
    /// The names and slots of the columns that it reads.
    #[serde(rename = "_operands")]
    pub operands: Vec<(String, usize)>,
    /// Whether it may be a fault where none of those is.
    #[serde(rename = "_can_fail")]
    pub can_fail: bool,
    /// Set if it is nothing but the value of this slot.
    #[serde(rename = "_slot")]
    pub slot: Option<usize>,
}

impl Scalar {
    pub fn of_slot(slot: usize, kind: Type) -> Self {
        let expr =
            Formula { syntax: Syntax::column(slot), kinds: [(slot, kind)].into(), max_text: 0 }.try_into();
        let (spelling, label, operands) = Default::default();
        Self {
            spelling,
            label,
            expr: expr.expect("a column compiles"),
            operands,
            can_fail: false,
            slot: Some(slot),
        }
    }
}

impl Steps {
    /// The slot of a value, which a new step computes unless it has one.
    pub fn slot_of(&mut self, scalar: Scalar) -> usize {
        scalar.slot.unwrap_or_else(|| self.make(Step::Compute(scalar)))
    }

    /// Adds a step that makes a value, and tells its slot.
    pub fn make(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.made += 1;
        self.reads.len() + self.made - 1
    }

    /// The slot that it reads and gives unchanged at some place, if it does.
    pub fn copied(&self, place: usize) -> Option<usize> {
        self.gives.get(place).map(|&(slot, _)| slot).filter(|&slot| slot < self.reads.len())
    }

    pub fn requires(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Require(_)))
    }

    /// Whether each row comes out once.
    pub fn keeps_all(&self) -> bool {
        self.steps.iter().all(|step| matches!(step, Step::Compute(_)))
    }

    /// Whether a sound row may come out with a fault or a doubt.
    pub fn can_fail(&self) -> bool {
        self.reads_faults
            || self.steps.iter().any(|step| match step {
                Step::Filter(scalar) | Step::Compute(scalar) => scalar.can_fail,
                Step::Unnest(scalar, splitter) => scalar.can_fail || matches!(splitter, Splitter::JsonArray),
                Step::Repeat(_) | Step::Require(_) => false,
            })
    }

    /// Whether a row whose first slots lie within `extremes` may come out, or fail the job on its way.
    pub fn may_pass(&self, extremes: &[Extremes]) -> bool {
        let may_pass = |step: &Step| !matches!(step, Step::Filter(it) if !it.expr.may_hold(extremes));
        self.is_strict || self.steps.iter().take_while(|step| !matches!(step, Step::Require(_))).all(may_pass)
    }

    /// Those of what it gives.
    pub fn extremes<'a>(&self, of_slots: &[Extremes<'a>]) -> Vec<Extremes<'a>> {
        self.gives.iter().map(|&(slot, _)| of_slots.get(slot).copied().flatten()).collect()
    }

    pub fn unnests(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Unnest(..)))
    }
}
