//! Finds keys that are allowed, but cannot do what they were likely meant to.

use super::aggregate::Calls;
use super::options::{PlanOptions, Reduce};
use crate::plan::expr::{self, Form, Item, Literal};
use crate::value::key::Order;

/// Each says what to do about it.
pub(super) fn find(options: &PlanOptions, calls: &Calls) -> Vec<String> {
    let mut warnings = Vec::from_iter(numbers(options));
    let reduce = match options.reduce {
        Reduce::All => return warnings,
        Reduce::Distinct => "distinct",
        Reduce::Aggregate => "aggregate",
    };
    let idle = [
        ("order", !options.order.is_empty() && !calls.use_job_order, "sort"),
        ("limit", options.limit.is_some_and(|limit| limit > 0), "limit"),
    ];
    let keep_key = if options.key.is_none() { ", write key = [] in its place," } else { "" };
    for (key, _, verb) in idle.into_iter().filter(|(_, is_idle, _)| *is_idle) {
        warnings.push(format!(
            "`{key}` acts within each key, where reduce = \"{reduce}\" gives one row, so it does not {verb} the \
             output; remove it{keep_key} and have a second job {verb} this one's rows, or use `sql`"
        ));
    }
    if options.reduce == Reduce::Aggregate
        && options.key.is_none()
        && options.order.is_empty()
        && options.limit.is_none()
    {
        warnings.push(
            "without `key`, each different row is aggregated alone; name the fields to group by in `key`, or write \
             key = [] for one total"
                .into(),
        );
    }
    warnings
}

/// A number that is meant as a column's position. Without `DESC`, one in `key` may be a constant to join by.
fn numbers(options: &PlanOptions) -> impl Iterator<Item = String> {
    let keys = options.key.iter().flatten().map(|text| ("key", text));
    keys.chain(options.order.iter().map(|text| ("order", text))).filter_map(|(key, text)| {
        let Item { syntax, order, .. } = expr::parse(text).ok()?;
        let Form::Literal(Literal::Int(number)) = syntax.form else { return None };
        (key == "order" || order == Some(Order::Descending)).then(|| {
            format!(
                "\"{text}\" in `{key}` is the number {number} in every row, and sorts nothing; write a field's name, \
                 or ${} for that column as text",
                number.max(1)
            )
        })
    })
}
