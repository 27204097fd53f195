//! Makes a **node** of each sub-plan that several jobs have: a hidden job, whose rows they follow.
//!
//! A job keeps its choice of nodes for as long as its query is the same, and its plan names only the columns that it
//! takes of them. So no other job's coming or going changes what it stores.

mod candidates;
mod canonical;
mod divide;
mod jobs;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::logical::{Attribute, Id, Logical, Node};
use super::{Options, Simplified, SqlError, Table, on_large_stack};
use crate::plan::{Input, Job, Settings};

/// A hash of what a table or a sub-plan gives. Here a scan names its table or node by this.
type Signature = usize;
/// That of the clock.
const CLOCK: Signature = 0;
type Tables = HashMap<Signature, (Table, Input)>;

/// Gives the choice that a job or a node was built with, by its name.
type Recorded<'a> = &'a (dyn Fn(&str) -> String + Sync);
/// By the names of their jobs.
pub(crate) type Queries = HashMap<String, Simplified>;

/// A job or a node.
struct Sharer {
    name: String,
    plan: Logical,
    options: Options,
    /// Tables that the query names and makes no use of. They are read for their rejects.
    unused: Vec<Signature>,
    /// Of a node, the columns by which its readers' messages name a row.
    key: Vec<Id>,
    choice: Choice,
}

impl Sharer {
    /// Takes the choice that its state was built with, and tells whether there is one for this query.
    fn resume(&mut self, recorded: Recorded) -> bool {
        let choice = serde_json::from_str::<Choice>(&recorded(&self.name)).ok();
        choice.filter(|it| it.query == self.choice.query).map(|choice| self.choice = choice).is_some()
    }
}

/// All that decides a sharer's plan, beside its query.
#[derive(Default, Serialize, Deserialize)]
struct Choice {
    query: Signature,
    nodes: BTreeSet<Signature>,
    /// Of its inputs, when it was first planned.
    sizes: BTreeMap<Signature, u64>,
    /// Those that a node gives.
    columns: BTreeSet<Id>,
}

/// Each node comes before the first job that reads it.
pub(crate) fn share(
    jobs: Vec<Job>,
    queries: Queries,
    settings: &Settings,
    recorded: Recorded,
) -> Result<Vec<Job>, SqlError> {
    on_large_stack("", move || {
        let divided = divide::divide(&jobs, queries, recorded);
        jobs::assemble(jobs, divided, settings)
    })
}

fn hash(text: String) -> Signature {
    XxHash3_64::oneshot(text.as_bytes()) as Signature
}

fn for_each_scan(plan: &mut Logical, mut visit: impl FnMut(&mut Signature, &mut Vec<(Id, Attribute)>)) {
    for subplan in plan.shared.iter_mut().chain([&mut plan.root]) {
        subplan.node.walk_mut(&mut |node| {
            if let Node::Scan { table, columns } = node {
                visit(table, columns);
            }
        });
    }
}
