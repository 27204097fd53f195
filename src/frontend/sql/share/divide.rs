//! Chooses the nodes, and puts a scan of each in the place of its sub-plan.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::canonical::Canonical;
use super::{CLOCK, Choice, Queries, Recorded, Sharer, Signature, Tables, candidates, for_each_scan, hash};
use crate::frontend::sql::logical::{Attribute, Id, Logical, Node};
use crate::frontend::sql::{Options, Simplified, passes, scalar};
use crate::plan::{Job, OnDelete, Origin, Sharing};

#[derive(Default)]
pub(super) struct Divided {
    pub tables: Tables,
    /// Those that have a sub-plan to share, whether or not they do.
    pub jobs: Vec<Sharer>,
    /// Each comes before those that it reads.
    pub nodes: Vec<Sharer>,
    /// How many jobs have each sub-plan.
    jobs_with: HashMap<Signature, usize>,
    /// Nodes that are yet to be divided, with the columns that are taken of them so far.
    wanted: BTreeMap<Signature, Sharer>,
}

pub(super) fn divide(jobs: &[Job], mut queries: Queries, recorded: Recorded) -> Divided {
    let mut all = Divided::default();
    let sharers = Vec::from_iter(jobs.iter().filter_map(|job| all.enter(job, queries.remove(&job.name)?)));
    for mut job in sharers {
        let is_kept = job.resume(recorded);
        all.divide(&mut job, is_kept, 1);
        all.jobs.push(job);
    }
    // Only a larger node can read another, so all the readers of the largest are known.
    while let Some((&signature, _)) = all.wanted.iter().max_by_key(|(_, node)| size(&node.plan.root.node)) {
        let mut node = all.wanted.remove(&signature).expect("it was just found");
        let taken = node.choice.columns.clone();
        let is_kept = node.resume(recorded);
        // Other columns mean a rebuild, so spare ones stay until more are wanted.
        if !node.choice.columns.is_superset(&taken) {
            node.choice.columns = taken;
        }
        node.plan.root.columns = Vec::from_iter(node.choice.columns.iter().copied());
        passes::prune::run(&mut node.plan);
        all.divide(&mut node, is_kept, all.jobs_with.get(&signature).copied().unwrap_or(1));
        all.nodes.push(node);
    }
    all
}

impl Divided {
    /// Counts a job's sub-plans, if it has any to share.
    fn enter(
        &mut self,
        job: &Job,
        Simplified { mut plan, tables, options, .. }: Simplified,
    ) -> Option<Sharer> {
        // Kept rows must stay in the job's own state. And if the order of joins matters, the text must decide it.
        if job.on_delete == OnDelete::Keep || !passes::is_any_order_alike(&plan, tables.len()) {
            return None;
        }
        let mut signatures = Vec::new();
        for (table, input) in tables.into_iter().zip(&job.inputs) {
            let (size, reading) = (table.size, &table.reading);
            let read = (reading.meaning(), reading.detects_separator(), reading.given_folders());
            let own =
                if input.origin == Origin::Clock { CLOCK } else { hash(format!("{} {read:?}", table.name)) };
            let signature = *signatures.push_mut(own);
            let (known, _) = self.tables.entry(signature).or_insert((table, input.clone()));
            known.size = known.size.max(size);
        }
        let (mut unused, mut found) = (signatures.clone(), BTreeSet::new());
        for_each_scan(&mut plan, |table, _| {
            *table = signatures[*table];
            unused.retain(|other| other != table);
        });
        for subplan in plan.shared.iter().chain([&plan.root]) {
            candidates::offer(&mut subplan.node.clone(), &mut |node| {
                found.insert(self.canonical(node, &plan, &options).0);
                false
            });
        }
        found.iter().for_each(|&signature| *self.jobs_with.entry(signature).or_default() += 1);
        let choice = Choice { query: hash(format!("{plan} {found:?}")), ..Choice::default() };
        (!found.is_empty()).then(|| Sharer {
            name: job.name.clone(),
            plan,
            options,
            unused,
            key: Vec::new(),
            choice,
        })
    }

    fn canonical(&self, node: &Node, plan: &Logical, options: &Options) -> (Signature, Canonical) {
        let canonical = Canonical::of(node.clone(), plan, &self.tables);
        let limits = (options.max_text, options.max_iterations);
        (hash(format!("{} {limits:?}", canonical.signature(plan))), canonical)
    }

    /// Takes the nodes of a choice that `is_kept`, or else those that others have too, beside the `own_jobs` that it
    /// works for.
    fn divide(&mut self, sharer: &mut Sharer, is_kept: bool, own_jobs: usize) {
        let Sharer { plan, options, choice, .. } = sharer;
        let whole = plan.clone();
        for subplan in plan.shared.iter_mut().chain([&mut plan.root]) {
            candidates::offer(&mut subplan.node, &mut |node| {
                let (signature, canonical) = self.canonical(node, &whole, options);
                let is_common = self.jobs_with.get(&signature).is_some_and(|&jobs| jobs > own_jobs);
                if !is_kept && (is_common || self.wanted.contains_key(&signature)) {
                    choice.nodes.insert(signature);
                }
                if !choice.nodes.contains(&signature) {
                    return false;
                }
                let column = |id| (id, Attribute::Shared(canonical.ids[&id]));
                *node = Node::Scan {
                    table: signature,
                    columns: node.columns().into_iter().map(column).collect(),
                };
                self.wanted.entry(signature).or_insert_with(|| {
                    let key = key(&canonical.node);
                    let choice = Choice {
                        query: signature,
                        columns: key.iter().copied().collect(),
                        ..Choice::default()
                    };
                    let (name, plan) = (Sharing::node_name(signature), canonical.into_plan(&whole));
                    Sharer { name, plan, options: *options, unused: Vec::new(), key, choice }
                });
                true
            });
        }
        passes::prune::run(plan);
        for_each_scan(plan, |table, columns| {
            if let Some(node) = self.wanted.get_mut(table) {
                node.choice.columns.extend(columns.iter().filter_map(|(_, attribute)| attribute.shared()));
            }
        });
    }
}

fn key(node: &Node) -> Vec<Id> {
    match node {
        Node::Aggregate { keys, .. } | Node::Window { partition: keys, .. } => keys.clone(),
        Node::Join { residual: Some(on), .. } => {
            let mut equated =
                on.walk().filter_map(scalar::equated_columns).map(|(one, other)| one.min(other));
            let columns = node.column_set();
            Vec::from_iter(equated.find(|id| columns.contains(id)))
        }
        _ => Vec::new(),
    }
}

fn size(node: &Node) -> usize {
    1 + node.inputs().into_iter().map(size).sum::<usize>()
}
