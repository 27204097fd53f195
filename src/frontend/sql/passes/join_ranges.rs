//! Has a join on inequalities seek its pairs. Its sides compute what is compared, as columns by which they are stored.
//!
//! `left <= right` says that a left interval starts no later than a right one ends, and `left >= right` the reverse.
//! With both, the intervals overlap. With one, they have no other bound.

use std::collections::BTreeSet;

use super::band::Band;
use crate::frontend::sql::inequality::{self, Compared};
use crate::frontend::sql::logical::{Id, JoinKind, JoinSeek, Logical, Node};
use crate::frontend::sql::scalar;
use crate::plan::expr::{Syntax, fork};
use crate::plan::relational::{AsOf, Bounds, Overlap, Seek, Shape};
use crate::value::Type;
use crate::value::key::Order;

/// Of a join's inequalities, the best two are chosen among so many.
const MOST_INEQUALITIES: usize = 32;

pub(super) fn run(plan: &mut Logical) {
    plan.rewrite(rewrite);
}

fn rewrite(plan: &mut Logical, node: Node) -> Node {
    let mut node = node.map_inputs(|input| rewrite(plan, input));
    let Node::Join { kind, left, right, keys, residual: Some(residual), seek: seek @ None } = &mut node
    else {
        return node;
    };
    if let JoinKind::AsOf { sums_up } = *kind {
        let nearest = Compared::of(residual, &right.column_set(), &plan.types).expect("it has an inequality");
        let columns = [&nearest.left, &nearest.right].map(|time| Vec::from_iter(scalar::as_column(time)));
        let order = if nearest.is_left_less() { Order::Descending } else { Order::Ascending };
        *seek = Some(JoinSeek {
            columns,
            order,
            way: Seek::AsOf(AsOf { is_strict: nearest.is_strict(), sums_up }),
        });
    } else if !(left.is_unique_by(&keys.iter().map(|key| key.left).collect())
        && right.is_unique_by(&keys.iter().map(|key| key.right).collect()))
    {
        *seek = overlap(plan, [left, right], residual);
    }
    node
}

/// What one of a join's conditions says of its sides' order.
struct Inequality {
    compared: Compared,
    /// The condition's place.
    condition: usize,
    /// Whether it is that condition, and does not just follow from it.
    is_written: bool,
    /// How many inequalities say all that the condition does, if any do.
    parts: Option<usize>,
}

/// Whether the condition has an inequality by which a join could seek.
pub(super) fn can_seek(condition: &Syntax, right: &Node, types: &[Type]) -> bool {
    !inequalities(&inequality::conjuncts(condition.clone()), &right.column_set(), types).is_empty()
}

fn overlap(plan: &mut Logical, sides: [&mut Node; 2], residual: &mut Syntax) -> Option<JoinSeek> {
    let mut conditions = inequality::conjuncts(residual.clone());
    let all = inequalities(&conditions, &sides[1].column_set(), &plan.types);
    let going = |is_left_less| all.iter().filter(move |it| it.compared.is_left_less() == is_left_less);
    let pairs = going(true).flat_map(|below| going(false).map(move |above| [below, above]));
    // Two bounds on one value are sure to belong together.
    let best = pairs.filter(|[below, above]| below.compared.kind == above.compared.kind).min_by_key(|pair| {
        let [below, above] = pair.map(|it| &it.compared);
        below.left != above.left && below.right != above.right
    });
    let first = all.first()?;
    let [below, above] = best.map_or(
        [true, false].map(|way| Some(first).filter(|it| it.compared.is_left_less() == way)),
        |pair| pair.map(Some),
    );
    let kind = below.or(above)?.compared.kind;

    let [left, right] = sides;
    let [below_compared, above_compared] = [below, above].map(|it| Some(&it?.compared));
    let left = SideBounds::add(plan, left, [below_compared, above_compared].map(|it| Some(&it?.left)), kind);
    let right =
        SideBounds::add(plan, right, [above_compared, below_compared].map(|it| Some(&it?.right)), kind);
    for (inequality, columns) in [(below, left.start.zip(right.end)), (above, left.end.zip(right.start))] {
        if let Some((Inequality { compared, condition, is_written: true, .. }, (left, right))) =
            inequality.zip(columns)
        {
            conditions[*condition] =
                scalar::compare(Syntax::column(left), compared.comparison, Syntax::column(right));
        }
    }
    let is_exact = (0..conditions.len()).all(|place| {
        let own = Vec::from_iter([below, above].into_iter().flatten().filter(|it| it.condition == place));
        own.first().is_some_and(|first| first.parts == Some(own.len()))
    });
    *residual = Syntax::all(conditions);
    let shapes = [(&left, below_compared), (&right, above_compared)].map(|(side, start)| Shape {
        bounds: side.bounds,
        is_strict: start.is_some_and(Compared::is_strict),
    });
    let way = Seek::Overlap(Overlap { shapes, is_exact, hidden: 0 });
    Some(JoinSeek { columns: [left.columns, right.columns], order: Order::Ascending, way })
}

/// The columns that give one side's intervals.
struct SideBounds {
    start: Option<Id>,
    end: Option<Id>,
    bounds: Bounds,
    /// As they are stored.
    columns: Vec<Id>,
}

impl SideBounds {
    fn add(plan: &mut Logical, side: &mut Node, [start, end]: [Option<&Syntax>; 2], kind: Type) -> Self {
        let is_point = start == end;
        let start = start.map(|value| plan.column_for(side, value, kind));
        let end = if is_point { start } else { end.map(|value| plan.column_for(side, value, kind)) };
        let (bounds, columns) = match (start, end) {
            (Some(point), _) if is_point => (Bounds::Point, vec![point]),
            (Some(start), Some(end)) => {
                let fork = Syntax::call(fork::NAME, vec![Syntax::column(start), Syntax::column(end)]);
                (Bounds::Both, vec![plan.add_column(side, fork, Type::Text), start, end])
            }
            (Some(start), None) => (Bounds::Start, vec![start]),
            (None, end) => (Bounds::End, Vec::from_iter(end)),
        };
        Self { start, end, bounds, columns }
    }
}

fn inequalities(conditions: &[Syntax], rights: &BTreeSet<Id>, types: &[Type]) -> Vec<Inequality> {
    let of_condition = |(place, condition)| match Compared::of(condition, rights, types) {
        Some(compared) if compared.is_inequality() => {
            vec![Inequality { compared, condition: place, is_written: true, parts: Some(1) }]
        }
        _ => Band::of(condition, rights, types).map_or(vec![], |Band { bounds, is_exact }| {
            let parts = is_exact.then_some(bounds.len());
            let inequality = |compared| Inequality { compared, condition: place, is_written: false, parts };
            bounds.into_iter().map(inequality).collect()
        }),
    };
    conditions.iter().enumerate().flat_map(of_condition).take(MOST_INEQUALITIES).collect()
}
