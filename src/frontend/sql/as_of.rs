//! Makes an as-of join, which pairs each left row with the nearest right row that an inequality admits.

use super::inequality::{self, Compared, side_of};
use super::logical::{Id, JoinKind, Logical, Node};
use super::scalar;
use crate::plan::expr::{Comparison, Syntax};
use crate::value::Type;

/// The conditions of one, sorted by their roles.
pub(super) struct AsOfConditions {
    /// The equalities, each with whether NULLs match.
    pub keys: Vec<(Compared, bool)>,
    pub nearest: Compared,
    of_left: Vec<Syntax>,
    of_right: Vec<Syntax>,
}

/// Why conditions are not those of an as-of join.
pub(super) enum Unfit {
    NoInequality,
    SecondInequality(Syntax),
    OfBothSides(Syntax),
}

/// The right side of one, with the columns that the conditions compare.
pub(super) struct AsOfRight {
    pub node: Node,
    pub keys: Vec<Id>,
    pub time: Id,
}

impl AsOfConditions {
    pub fn of(conditions: Vec<Syntax>, right: &Node, types: &[Type]) -> Result<Self, Unfit> {
        let (rights, mut nearest) = (right.column_set(), None);
        let (mut keys, mut of_left, mut of_right) = (Vec::new(), Vec::new(), Vec::new());
        for condition in conditions.into_iter().flat_map(inequality::conjuncts) {
            let key = scalar::key(&condition).and_then(|(one, other, nulls_match)| {
                let equality = scalar::compare(one.clone(), Comparison::Equal, other.clone());
                Some((Compared::of(&equality, &rights, types)?, nulls_match))
            });
            match Compared::of(&condition, &rights, types).filter(Compared::is_inequality) {
                _ if key.is_some() => keys.extend(key),
                Some(_) if nearest.is_some() => return Err(Unfit::SecondInequality(condition)),
                Some(inequality) => nearest = Some(inequality),
                None if scalar::uses_only(&condition, &rights) => of_right.push(condition),
                None if side_of(&condition, &rights).is_some() => of_left.push(condition),
                None => return Err(Unfit::OfBothSides(condition)),
            }
        }
        Ok(Self { keys, nearest: nearest.ok_or(Unfit::NoInequality)?, of_left, of_right })
    }

    pub fn right(&self, plan: &mut Logical, right: Node) -> AsOfRight {
        let mut node = right.filter(self.of_right.clone());
        let mut column = |compared: &Compared| plan.column_for(&mut node, &compared.right, compared.kind);
        let (keys, time) = (self.keys.iter().map(|(key, _)| column(key)).collect(), column(&self.nearest));
        AsOfRight { node, keys, time }
    }

    /// A left join, whose conditions compare nothing but columns, so that no pass can make others of them.
    pub fn join(self, plan: &mut Logical, mut left: Node, right: AsOfRight, sums_up: bool) -> Node {
        let of_left = scalar::conjunction(self.of_left);
        let mut on = Vec::new();
        for ((Compared { left: key, kind, .. }, nulls_match), other) in self.keys.into_iter().zip(right.keys)
        {
            let key = of_left.clone().map_or(key.clone(), |conditions| scalar::guarded(conditions, key));
            let test = if nulls_match { scalar::same } else { scalar::equal };
            on.push(test(plan.column_for(&mut left, &key, kind), other));
        }
        let Compared { left: time, comparison, kind, .. } = self.nearest;
        let time = of_left.map_or(time.clone(), |conditions| scalar::case(conditions, time, scalar::null()));
        let time = Syntax::column(plan.column_for(&mut left, &time, kind));
        on.push(scalar::compare(time, comparison, Syntax::column(right.time)));
        left.join(JoinKind::AsOf { sums_up }, right.node, on)
    }
}

impl AsOfRight {
    /// The condition that leaves the left rows which have a match.
    pub fn is_matched(&self) -> Syntax {
        scalar::is_null(Syntax::column(self.time)).negated()
    }
}
