//! Spells out everything that decides which records, counts and rejects a file gives, alike in every release.

use std::collections::BTreeMap;

use serde_json::json;

use crate::exec::aggregate::Aggregates;
use crate::plan::keyed::{KeyColumn, KeyedPlan, MapPlan, Recipe, Reduction};

pub(super) fn of(plan: &KeyedPlan, aggregates: Option<&Aggregates>, is_signed: bool) -> String {
    // What a combiner may have dropped is gone for good, so this holds even while there is none.
    let kept = match (&plan.reduction, plan.projection.limit) {
        (Reduction::Aggregate(_), _) if is_signed => "signed totals".into(),
        (Reduction::Aggregate(_), _) => "totals".into(),
        _ if is_signed => "weights".into(),
        (Reduction::All, Some(limit)) => format!("first {limit}"),
        (Reduction::All | Reduction::Join(_), _) => "all".into(),
        (Reduction::Distinct, _) => "distinct".into(),
    };
    let of_map = |map: &MapPlan| {
        let counters = map.counters.iter().map(|(name, condition)| (name, &condition.spelling));
        json!([
            map.reading.meaning(),
            map.explode.as_ref().map(|explode| &explode.spelling),
            BTreeMap::from_iter(counters),
            map.filter.as_ref().map(|condition| &condition.spelling),
            plan.partition.to_string(),
            Vec::from_iter(map.recipes.iter().flat_map(|recipe| records(plan, recipe, aggregates))),
        ])
    };
    json!([kept, plan.projection.grouping.key.len(), Vec::from_iter(plan.maps.iter().map(of_map))])
        .to_string()
}

/// The columns and the value of each kind of record that a recipe gives.
fn records(plan: &KeyedPlan, recipe: &Recipe, aggregates: Option<&Aggregates>) -> Vec<Vec<String>> {
    let key = || recipe.columns.iter().map(KeyColumn::to_string);
    let Some(aggregates) = aggregates else { return vec![key().collect()] };
    let tag = |tag| KeyColumn::tag(tag).to_string();
    let states = match Vec::from_iter(aggregates.with_states().map(|it| it.spelling.clone())) {
        states if states == ["count(*)"] => vec!["one".into()],
        states => states,
    };
    let mut records = vec![key().chain(aggregates.lists().first().map(|_| tag(0))).chain(states).collect()];
    for list in aggregates.lists() {
        let columns = list.columns.iter().enumerate().map(|(place, it)| {
            let column = plan.arguments[it.index].clone().sorted(it.order);
            KeyColumn { is_required: place >= list.optional, ..column }.to_string()
        });
        let value = list.is_counted.then(|| "one".into());
        records.push(key().chain([tag(list.tag)]).chain(columns).chain(value).collect());
    }
    records
}
