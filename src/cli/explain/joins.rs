//! Says how each join would be done in a first run, by the sizes that the inputs have now.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::exec::relational::{Intake, RelationalProgram, Sources, Strategy};
use crate::plan::{Job, LookupPolicy};

/// Some lines for each stage that has a join.
pub(super) fn strategies(job: &Job, policy: LookupPolicy) -> Result<BTreeMap<usize, Vec<String>>> {
    let Some(joins) = RelationalProgram::of(&*job.program).map(RelationalProgram::joins) else {
        return Ok(BTreeMap::new());
    };
    let mut sizes = vec![0; job.inputs.len()];
    let mut order = Vec::from_iter((0..sizes.len()).filter(|&input| Intake::suits(job, input)));
    for &input in &order {
        job.inputs[input].files.scan(&mut |found| sizes[input] += found.stamp.size)?;
    }
    order.sort_by_key(|&input| sizes[input]);
    let name = |input: &usize| job.inputs[*input].files.display(b"");
    let (mut lines, mut bypassed) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for (place, &input) in order.iter().enumerate() {
        let intake = Intake { policy, input, unread: sizes[input], sizes: &sizes };
        let is_at_hand = |operand @ Sources { stage, inputs, .. }: &Sources| {
            let is_fit = |other| intake.may_rely_on(operand, other) && !bypassed.contains(&(other, *stage));
            inputs.iter().all(|&other| order[..place].contains(&other) && is_fit(other))
        };
        let mut others = BTreeMap::<_, BTreeSet<_>>::new();
        for Strategy { stage, is_bypass, sources } in joins.strategies(input, &is_at_hand) {
            others.entry((stage, is_bypass)).or_default().extend(sources.inputs);
        }
        for ((stage, is_bypass), others) in others {
            let (input_name, others) = (name(&input), Vec::from_iter(others.iter().map(name)).join(", "));
            bypassed.extend(is_bypass.then_some((input, stage)));
            lines.entry(stage).or_default().push(match is_bypass {
                true => format!("lookup: {input_name} is joined in memory with rows of {others}"),
                false => format!("sieve: {input_name} is stored only where it has keys of {others}"),
            });
        }
    }
    for stage in joins.stages().filter(|stage| bypassed.iter().all(|(_, other)| other != stage)) {
        lines.entry(stage).or_default().insert(0, "merge: both sides are sorted and stored".into());
    }
    Ok(lines)
}
