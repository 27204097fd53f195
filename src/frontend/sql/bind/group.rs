//! Binds `GROUP BY`, and rewrites all that follows it in terms of its keys.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;

use sqlparser::ast::GroupByWithModifier::{Cube, Rollup};
use sqlparser::ast::{self, GroupByExpr, Spanned};
use sqlparser::tokenizer::Span;

use super::from::unnamed;
use super::level::{BoundWindowCall, Clause, Level, Phase};
use super::query::{Item, position, unbracketed};
use super::{Binder, Computed, MAX_COLUMNS};
use crate::frontend::sql::error::{Checked, refuse, unsupported};
use crate::frontend::sql::logical::{Call, Id, Node, Relation};
use crate::frontend::sql::scalar;
use crate::plan::expr::Syntax;

const MAX_SETS: usize = 256;

/// Grouping sets, each as places among the level's keys.
pub(super) type Sets = Vec<Vec<usize>>;

impl Binder<'_> {
    /// `None` if nothing is grouped by.
    pub(super) fn group_by(&mut self, group_by: &GroupByExpr, items: &[Item]) -> Checked<Option<Sets>> {
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = group_by;
        if let (GroupByExpr::Expressions(keys, _), [with @ (Rollup | Cube)]) = (group_by, &modifiers[..]) {
            let keys = keys.iter().map(|key| vec![key.clone()]).collect();
            let element = if *with == Rollup { ast::Expr::Rollup(keys) } else { ast::Expr::Cube(keys) };
            return self.group_by(&GroupByExpr::Expressions(vec![element], Vec::new()), items);
        }
        unsupported(group_by.span(), [(!modifiers.is_empty(), "this end of GROUP BY")])?;
        let level = self.level();
        level.clause = Clause::GroupBy;
        let GroupByExpr::Expressions(elements, _) = group_by else {
            let is_key = |item: &&Item| level.phase(&scalar::columns(&item.value)) == Some(Phase::Row);
            level.keys = items.iter().filter(is_key).map(|item| item.value.clone()).collect();
            return Ok((!level.keys.is_empty()).then(|| vec![(0..level.keys.len()).collect()]));
        };
        let mut sets = vec![vec![]];
        for element in elements {
            let more = self.element(element, items)?;
            if sets.len() * more.len() > MAX_SETS {
                return too_many(element.span());
            }
            sets =
                sets.iter().flat_map(|set| more.iter().map(move |more| [&set[..], more].concat())).collect();
        }
        Ok((!elements.is_empty()).then_some(sets))
    }

    fn element(&mut self, element: &ast::Expr, items: &[Item]) -> Checked<Sets> {
        let mut lists = |lists: &[Vec<ast::Expr>]| -> Checked<Sets> {
            lists.iter().map(|list| list.iter().map(|key| self.key(key, items)).collect()).collect()
        };
        match element {
            ast::Expr::GroupingSets(sets) if sets.len() <= MAX_SETS => {
                let each = sets.iter().map(|set| self.element(&as_element(set), items));
                Ok(each.collect::<Checked<Vec<_>>>()?.concat())
            }
            ast::Expr::Rollup(keys) if keys.len() < MAX_SETS => {
                let keys = lists(keys)?;
                Ok((0..=keys.len()).rev().map(|length| keys[..length].concat()).collect())
            }
            ast::Expr::Cube(keys) if keys.len() <= MAX_SETS.ilog2() as usize => {
                let with_and_without = |sets: Sets, key: &Vec<usize>| {
                    sets.into_iter().flat_map(|set| [[&set[..], key].concat(), set]).collect()
                };
                Ok(lists(keys)?.iter().fold(vec![vec![]], with_and_without))
            }
            ast::Expr::GroupingSets(_) | ast::Expr::Rollup(_) | ast::Expr::Cube(_) => {
                too_many(element.span())
            }
            ast::Expr::Tuple(keys) => lists(std::slice::from_ref(keys)),
            key => Ok(vec![vec![self.key(key, items)?]]),
        }
    }

    fn key(&mut self, written: &ast::Expr, items: &[Item]) -> Checked<usize> {
        let key = match position(written, items, "GROUP BY")? {
            Some(item) => self.copy_scalar(item.value.clone(), written.span())?,
            None => self.scalar(written, Phase::Row, "GROUP BY")?,
        };
        self.check(&key, Phase::Row, "GROUP BY")?;
        let level = self.level();
        if let Some(at) = level.keys.iter().position(|it| *it == key) {
            return Ok(at);
        }
        if level.keys.len() == MAX_COLUMNS {
            return refuse(written.span(), format!("GROUP BY may have {MAX_COLUMNS} keys"));
        }
        use ast::Expr::{CompoundIdentifier, Identifier, Value};
        if !matches!(unbracketed(written), Value(_) | Identifier(_) | CompoundIdentifier(_)) {
            level.written_keys.push((written.to_string(), key.clone()));
        }
        level.keys.push(key);
        Ok(level.keys.len() - 1)
    }

    /// Groups `node`. `later` are the scalars that are computed from the groups.
    pub(super) fn group(
        &mut self,
        node: Node,
        level: &mut Level,
        sets: Sets,
        mut later: Vec<&mut Syntax>,
    ) -> Checked<Node> {
        let (keys, mut aggregates) = (take(&mut level.keys), take(&mut level.aggregates));
        let arguments = aggregates.iter_mut().flat_map(|it| it.1.scalars_mut()).map(|it| &*it);
        let node = level.provide(node, keys.iter().chain(arguments));
        let mut computed = Computed::on(&node);
        let mut columns: Vec<_> = keys.iter().map(|key| computed.column(self, key)).collect();
        let calls = aggregates.iter().map(|(id, call)| (*id, self.place_call(call, &mut computed))).collect();
        let mut groupings = Vec::new();
        for (id, listed) in take(&mut level.groupings) {
            let places = listed.iter().map(|key| match keys.iter().position(|it| it == key) {
                Some(_) if *key == scalar::null() => {
                    refuse(key.place, "grouping cannot tell one bare NULL from another; cast it to a type")
                }
                Some(at) => Ok(at),
                None => refuse(key.place, "grouping takes only keys that GROUP BY lists"),
            });
            groupings.push((id, places.collect::<Checked<_>>()?));
        }
        let grouping = Grouping { calls, groupings };
        let node = node.extend(computed.columns);
        let place = keys.first().map_or(Span::empty(), |first| first.place);
        let node = match &sets[..] {
            [set] => grouping.of_set(node, &columns, set),
            _ => self.union_of_sets(node, &grouping, &mut columns, &sets, place)?,
        };

        let replacements: HashMap<_, _> =
            keys.iter().zip(&columns).map(|(key, &id)| (key, self.value(id))).collect();
        // A constant key stands for itself only as a whole: elsewhere an equal literal may have to stay one.
        let varies = |part: &Syntax| !scalar::columns(part).is_empty();
        let replacement = |part: &Syntax| replacements.get(part).map(|column| column.clone().at(part.place));
        let mut rewrite = |syntax: &mut Syntax| {
            *syntax = syntax.replace(&mut |part| replacement(part).filter(|_| varies(part)))
        };
        for syntax in &mut later {
            match replacement(syntax) {
                Some(column) => **syntax = column,
                None => rewrite(syntax),
            }
        }
        level.windows.iter_mut().flat_map(BoundWindowCall::scalars_mut).for_each(&mut rewrite);
        level.pending.iter_mut().for_each(|pending| pending.each_scalar(&mut rewrite));
        self.check_grouped(&node, level, later)?;
        level.phases.extend(columns.into_iter().map(|id| (id, Phase::Group)));
        Ok(node)
    }

    /// An aggregate for each set, in which the keys that it leaves out are NULL. `keys` become the union's.
    fn union_of_sets(
        &mut self,
        input: Node,
        grouping: &Grouping,
        keys: &mut Vec<Id>,
        sets: &Sets,
        place: Span,
    ) -> Checked<Node> {
        let input = self.reusable(input);
        let results: Vec<_> =
            grouping.calls.iter().map(|it| it.0).chain(grouping.groupings.iter().map(|it| it.0)).collect();
        let mut inputs = Vec::new();
        for set in sets {
            self.count_part(place)?;
            let (mut columns, mut nulls) = ([&keys[..], &results].concat(), Vec::new());
            for at in (0..keys.len()).filter(|at| !set.contains(at)) {
                let kind = self.plan.types[keys[at]];
                columns[at] = self.plan.new_column(kind);
                nulls.push((columns[at], scalar::null().cast(kind)));
            }
            let node = grouping.of_set(input.clone(), keys, set).extend(nulls);
            inputs.push(self.copy(&Relation { node, columns }, place)?);
        }
        for key in &mut *keys {
            let all = self.new_column((!self.untyped.contains(key)).then(|| self.plan.types[*key]));
            self.derive(all, [Syntax::column(std::mem::replace(key, all))]);
        }
        Ok(Node::Union { columns: [&keys[..], &results].concat(), inputs })
    }

    /// Refuses a column of the rows that was no key, and so is gone.
    fn check_grouped(&self, node: &Node, level: &mut Level, later: Vec<&mut Syntax>) -> Checked<()> {
        let mut known = node.column_set();
        known.extend(level.pending.iter().flat_map(|pending| pending.columns()));
        known.extend(level.windows.iter().map(|window| window.column));
        let mut first = None;
        let mut check = |syntax: &mut Syntax| {
            let is_gone = |id: &Id| level.phases.contains_key(id) && !known.contains(id);
            first = first.or_else(|| {
                syntax.walk().find_map(|part| Some((scalar::as_column(part).filter(is_gone)?, part.place)))
            });
        };
        later.into_iter().for_each(&mut check);
        level.windows.iter_mut().flat_map(BoundWindowCall::scalars_mut).for_each(&mut check);
        level.pending.iter_mut().for_each(|pending| pending.each_scalar(&mut check));
        let Some((id, place)) = first else { return Ok(()) };
        let name = self.plan.labels.get(&id).map_or("this".into(), |label| format!("`{label}`"));
        refuse(place, format!("{name} must be in GROUP BY, or inside an aggregate such as min"))
    }
}

/// One of `GROUPING SETS`, where sqlparser takes `ROLLUP` and `CUBE` for calls.
fn as_element(set: &[ast::Expr]) -> ast::Expr {
    if let [call @ ast::Expr::Function(function)] = set
        && let ast::FunctionArguments::List(list) = &function.args
        && let Some(keys) = unnamed(&list.args)
    {
        let listed =
            |key: &ast::Expr| if let ast::Expr::Tuple(keys) = key { keys.clone() } else { vec![key.clone()] };
        let keys: Vec<_> = keys.into_iter().map(listed).collect();
        let is_meant = |element: &ast::Expr| {
            element.to_string().replacen(' ', "", 1).eq_ignore_ascii_case(&call.to_string())
        };
        let elements = [ast::Expr::Rollup(keys.clone()), ast::Expr::Cube(keys)];
        if let Some(element) = elements.into_iter().find(is_meant) {
            return element;
        }
    }
    ast::Expr::Tuple(set.to_vec())
}

fn too_many<T>(place: Span) -> Checked<T> {
    refuse(place, format!("GROUP BY may make {MAX_SETS} grouping sets"))
}

/// What is computed for each group.
struct Grouping {
    calls: Vec<(Id, Call)>,
    /// Calls of `grouping`, each with the places of its keys.
    groupings: Vec<(Id, Vec<usize>)>,
}

impl Grouping {
    fn of_set(&self, input: Node, keys: &[Id], set: &[usize]) -> Node {
        let mut seen = BTreeSet::new();
        let keys = set.iter().map(|&at| keys[at]).filter(|&key| seen.insert(key)).collect();
        let bits =
            |places: &[usize]| places.iter().fold(0, |bits, at| bits << 1 | i64::from(!set.contains(at)));
        let groupings = self.groupings.iter().map(|(id, places)| (*id, scalar::int(bits(places)))).collect();
        Node::Aggregate { input: input.into(), keys, calls: self.calls.clone() }.extend(groupings)
    }
}
