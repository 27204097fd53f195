//! Finds which members of its nested columns a row's steps look at.

use super::{Scalar, Step, Steps};
use crate::plan::expr::{Form, Syntax};
use crate::value::nested::Usage;

impl Steps {
    /// Adds to that of each slot that it reads.
    pub fn add_usage(&self, of_reads: &mut [Usage]) {
        let mut slots = vec![Usage::default(); self.reads.len() + self.made];
        self.gives.iter().for_each(|&(slot, _)| note(&Syntax::column(slot), Usage::Whole, &mut slots));
        for step in self.steps.iter().rev() {
            match step {
                Step::Compute(scalar) | Step::Unnest(scalar, _) => {
                    let made = slots.pop().expect("the step makes the last slot");
                    note_scalar(scalar, made, &mut slots);
                }
                Step::Filter(scalar) | Step::Require(scalar) => note_scalar(scalar, Usage::Whole, &mut slots),
                Step::Repeat(_) => {}
            }
        }
        of_reads.iter_mut().zip(slots).for_each(|(known, usage)| known.add(usage));
    }
}

fn note_scalar(scalar: &Scalar, usage: Usage, slots: &mut [Usage]) {
    match scalar.expr.syntax() {
        Some(syntax) => note(syntax, usage, slots),
        None => slots.fill(Usage::Whole),
    }
}

/// `usage` is that of the value of `syntax`.
fn note(syntax: &Syntax, usage: Usage, slots: &mut [Usage]) {
    match (&syntax.form, &syntax.operands[..]) {
        (Form::Column(slot), _) => {
            slots.get_mut(*slot).into_iter().for_each(|known| known.add(usage.clone()))
        }
        (Form::Call { name, .. }, [whole, member])
            if let ("struct_extract", Some(member)) = (&**name, member.string()) =>
        {
            note(whole, Usage::of_member(member, usage), slots)
        }
        (Form::IsNull, [whole]) => note(whole, Usage::default(), slots),
        (_, operands) => operands.iter().for_each(|operand| note(operand, Usage::Whole, slots)),
    }
}
