//! Computes the value of a compiled expression for one record.
//!
//! The compiler has made the operands of each node agree in type, so only NULL needs a check here.

pub(super) mod extremes;
pub(super) mod vectors;

use std::cmp::Ordering;

use bumpalo::Bump;

use super::functions::cast;
use super::functions::nested::{self, Maker, list};
use super::functions::pattern::Pattern;
use super::functions::text::Room;
use super::functions::{Kernel, MAX_PARAMETERS, ScalarFunction};
use super::syntax::Comparison;
use super::syntax::literal::Literal;
use super::{Evaluated, Fault, Slots};
use crate::value::{Type, Value};

/// A longer constant text is computed for each row, so that no plan is large.
pub(crate) const MAX_FOLDED: usize = 4096;

/// The tag is explicit because one packed into a `Vec`'s capacity takes longer to read.
#[repr(u8)]
pub(crate) enum Node {
    Slot(usize),
    Literal(Literal),
    Cast {
        operand: Box<Node>,
        to: Type,
        or_null: bool,
    },
    Apply {
        function: &'static ScalarFunction,
        arguments: Vec<Node>,
        max_text: usize,
    },
    Rescale {
        operand: Box<Node>,
        precision: u8,
        scale: u8,
        or_null: bool,
    },
    /// Unlike a [`ScalarFunction`]'s, its kernel is given NULLs too.
    Variadic {
        apply: Kernel,
        arguments: Vec<Node>,
        max_text: usize,
    },
    /// The same for one whose result is of a `kind` that the types of its arguments have settled.
    Generic {
        apply: nested::Kernel,
        kind: Type,
        arguments: Vec<Node>,
        max_text: usize,
    },
    /// The member of a struct at this place.
    Member(Box<Node>, usize),
    /// That of a list or a map.
    Length(Box<Node>),
    /// There is one more result than there are tests: the `ELSE`.
    Case {
        subject: Option<Box<Node>>,
        tests: Vec<Node>,
        results: Vec<Node>,
    },
    Coalesce(Vec<Node>),
    NullIf(Box<[Node; 2]>),
    /// The text, the pattern and the number of the group.
    Extract(Box<(Pattern, [Node; 3])>),
    /// The text, the pattern and its replacement.
    Replace {
        parts: Box<(Pattern, [Node; 3])>,
        all: bool,
        max_text: usize,
    },
    /// The value that beats all others but NULL.
    Extreme(Comparison, Vec<Node>),
    /// Fails with this message.
    Fail(Box<Node>),
    /// NULL in place of a failure.
    Try(Box<Node>),

    CompareInt(Comparison, Box<Node>, i64),
    Compare(Comparison, Box<[Node; 2]>),
    /// `OR` if one true operand is decisive, `AND` if one false operand is.
    Logic {
        decisive: bool,
        operands: Vec<Node>,
    },
    Not(Box<Node>),
    IsNull(Box<Node>),
    IsDistinct(Box<[Node; 2]>),
    Between(Box<[Node; 3]>),
    In {
        needle: Box<Node>,
        sorted: Vec<Literal>,
        others: Vec<Node>,
    },
    Matches(Box<(Pattern, [Node; 2])>),
}

/// True, false or NULL.
type Truth = Result<Option<bool>, Fault>;

/// The slots under `try`, which must give the same in a block as in a single row.
struct Forgiving<'s, 'a>(&'s dyn Slots<'a>);

impl<'a> Slots<'a> for Forgiving<'_, 'a> {
    fn get(&self, index: usize) -> Value<'a> {
        self.0.get(index)
    }

    fn fault(&self, index: usize) -> Option<String> {
        self.0.fault(index)
    }

    fn forgives(&self) -> bool {
        true
    }
}

impl Node {
    pub fn literal(&self) -> Option<&Literal> {
        if let Self::Literal(literal) = self { Some(literal) } else { None }
    }

    /// The value of a node whose operands are constant. One that fails stays, to fail only if a row reaches it.
    pub fn folded(self) -> Self {
        let arena = Bump::new();
        let value = self.value(&[Value::Null; 0], &arena).ok();
        let short = value.filter(|value| match value {
            Value::Text(text) => text.len() <= MAX_FOLDED,
            Value::Nested(nested) => nested.key().len() <= MAX_FOLDED,
            _ => true,
        });
        short.and_then(Literal::of).map_or(self, Self::Literal)
    }

    /// Leaves are read in place, with no call.
    #[inline(always)]
    pub fn value<'a>(&'a self, slots: &impl Slots<'a>, arena: &'a Bump) -> Evaluated<'a> {
        match self {
            Self::Slot(index) => match slots.get(*index) {
                Value::Null if let Some(cause) = slots.fault(*index) => Err(Fault::new(cause)),
                value => Ok(value),
            },
            Self::Literal(literal) => Ok(literal.value()),
            _ => self.compute(slots, arena),
        }
    }

    /// The commonest condition is decided in place, with no call.
    #[inline(always)]
    pub fn truth<'a>(&'a self, slots: &impl Slots<'a>, arena: &'a Bump) -> Truth {
        let Self::CompareInt(comparison, left, right) = self else { return self.decide(slots, arena) };
        Ok(match left.value(slots, arena)? {
            Value::Int(left) => Some(comparison.accepts(left.cmp(right))),
            _ => None,
        })
    }

    /// Whether it is true. `NULL AND x` is not, whatever `x` may be, and so here NULL settles it too.
    #[inline(always)]
    pub fn holds<'a>(&'a self, slots: &impl Slots<'a>, arena: &'a Bump) -> Result<bool, Fault> {
        match self.truth(slots, arena) {
            Err(_) if slots.forgives() => self.is(true, slots, arena),
            truth => Ok(truth? == Some(true)),
        }
    }

    #[cold]
    fn is<'a>(&'a self, wanted: bool, slots: &impl Slots<'a>, arena: &'a Bump) -> Result<bool, Fault> {
        let truth = match self {
            Self::Not(operand) => return operand.is(!wanted, slots, arena),
            Self::Logic { decisive, operands } => {
                let each = operands.iter().map(|operand| operand.is(wanted, slots, arena).map(Some));
                return Ok(logic(*decisive == wanted, each, true)? == Some(true));
            }
            _ => self.truth(slots, arena)?,
        };
        Ok(truth == Some(wanted))
    }

    fn compute<'a>(&'a self, slots: &impl Slots<'a>, arena: &'a Bump) -> Evaluated<'a> {
        match self {
            Self::Cast { operand, to, or_null } => {
                cast::cast(operand.value(slots, arena)?, *to, *or_null, arena)
            }
            Self::Case { subject: None, tests, results } => {
                for (test, result) in tests.iter().zip(results) {
                    if test.holds(slots, arena)? {
                        return result.value(slots, arena);
                    }
                }
                results[tests.len()].value(slots, arena)
            }
            Self::Apply { function, arguments, max_text } if let [only] = &arguments[..] => {
                match only.value(slots, arena)? {
                    Value::Null => Ok(Value::Null),
                    value => (function.apply)(&[value], Room { arena, max_text: *max_text }),
                }
            }
            Self::Apply { function, arguments, max_text } if let [left, right] = &arguments[..] => {
                match pair(left.value(slots, arena), right.value(slots, arena), slots.forgives())? {
                    [Value::Null, _] | [_, Value::Null] => Ok(Value::Null),
                    values => (function.apply)(&values, Room { arena, max_text: *max_text }),
                }
            }
            _ => self.compute_rarer(slots, arena),
        }
    }

    /// Kept apart so that the nodes above do not pay for its stack frame.
    #[inline(never)]
    fn compute_rarer<'a>(&'a self, slots: &impl Slots<'a>, arena: &'a Bump) -> Evaluated<'a> {
        let value = |node: &'a Node| node.value(slots, arena);
        match self {
            Self::Apply { function, arguments, max_text } => {
                let values = &mut [Value::Null; MAX_PARAMETERS][..arguments.len()];
                let room = Room { arena, max_text: *max_text };
                let failed = fill(values, arguments, value);
                match failed {
                    Err(fault) if !slots.forgives() => Err(fault),
                    _ if values.contains(&Value::Null) => Ok(Value::Null),
                    _ => failed.and_then(|()| (function.apply)(values, room)),
                }
            }
            Self::Variadic { apply, arguments, max_text } => {
                let values = arena.alloc_slice_fill_copy(arguments.len(), Value::Null);
                fill(values, arguments, value)?;
                apply(values, Room { arena, max_text: *max_text })
            }
            Self::Generic { apply, kind, arguments, max_text } => {
                let values = arena.alloc_slice_fill_copy(arguments.len(), Value::Null);
                fill(values, arguments, value)?;
                apply(values, Maker { room: Room { arena, max_text: *max_text }, kind: *kind })
            }
            Self::Member(whole, place) => match value(whole)? {
                Value::Nested(whole) => Ok(whole.part(*place).value(arena)),
                _ => Ok(Value::Null),
            },
            Self::Length(whole) => Ok(list::length(value(whole)?)),
            Self::Rescale { operand, precision, scale, or_null } => {
                cast::rescale(value(operand)?, *precision, *scale, *or_null)
            }
            Self::Extreme(beats, nodes) => nodes.iter().try_fold(Value::Null, |best, node| {
                let next = value(node)?;
                let wins = next.compare(best).map_or(best == Value::Null, |it| beats.accepts(it));
                Ok(if wins { next } else { best })
            }),
            Self::Fail(message) => match value(message)? {
                Value::Text(message) => Err(Fault::new(String::from_utf8_lossy(message))),
                _ => Ok(Value::Null),
            },
            Self::Try(operand) => Ok(operand.value(&Forgiving(slots), arena).unwrap_or(Value::Null)),
            Self::Replace { parts, all, max_text } => {
                match (value(&parts.1[0])?, value(&parts.1[1])?, value(&parts.1[2])?) {
                    (Value::Text(text), Value::Text(source), Value::Text(with)) => {
                        parts.0.replace([text, source, with], *all, Room { arena, max_text: *max_text })
                    }
                    _ => Ok(Value::Null),
                }
            }
            Self::Case { subject: Some(subject), tests, results } => {
                let subject = value(subject)?;
                for (test, result) in tests.iter().zip(results) {
                    if subject.compare(value(test)?) == Some(Ordering::Equal) {
                        return value(result);
                    }
                }
                value(&results[tests.len()])
            }
            Self::Coalesce(nodes) => {
                nodes.iter().map(value).find(|it| !matches!(it, Ok(Value::Null))).unwrap_or(Ok(Value::Null))
            }
            Self::NullIf(pair) => {
                let first = value(&pair[0])?;
                Ok(if first == value(&pair[1])? { Value::Null } else { first })
            }
            Self::Extract(parts) => match (value(&parts.1[0])?, value(&parts.1[1])?, value(&parts.1[2])?) {
                (Value::Text(text), Value::Text(source), Value::Int(group)) => {
                    parts.0.extract(text, source, group)
                }
                _ => Ok(Value::Null),
            },
            _ => Ok(self.truth(slots, arena)?.map_or(Value::Null, Value::Bool)),
        }
    }

    #[inline(never)]
    fn decide<'a>(&'a self, slots: &impl Slots<'a>, arena: &'a Bump) -> Truth {
        let (value, forgives) = (|node: &'a Node| node.value(slots, arena), slots.forgives());
        let test = |left, comparison: Comparison, right: &'a Node| {
            let [left, right] = pair(left, value(right), forgives)?;
            Ok(left.compare(right).map(|ordering| comparison.accepts(ordering)))
        };
        match self {
            Self::Compare(comparison, sides) => test(value(&sides[0]), *comparison, &sides[1]),
            Self::Logic { decisive, operands } => {
                logic(*decisive, operands.iter().map(|it| it.truth(slots, arena)), forgives)
            }
            Self::Not(operand) => Ok(operand.truth(slots, arena)?.map(|truth| !truth)),
            Self::IsNull(operand) => Ok(Some(matches!(value(operand)?, Value::Null))),
            Self::IsDistinct(sides) => Ok(Some(value(&sides[0])? != value(&sides[1])?)),
            Self::Between(parts) => {
                let middle = value(&parts[0])?;
                let bounds = [(Comparison::AtLeast, &parts[1]), (Comparison::AtMost, &parts[2])];
                let truths =
                    bounds.into_iter().map(|(comparison, bound)| test(Ok(middle), comparison, bound));
                logic(false, truths, forgives)
            }
            Self::In { needle, sorted, others } => {
                let needle = value(needle)?;
                if matches!(needle, Value::Null) {
                    return Ok(None);
                }
                let against = |item: &Literal| item.value().compare(needle).expect("neither is NULL");
                if sorted.binary_search_by(against).is_ok() {
                    return Ok(Some(true));
                }
                logic(true, others.iter().map(|other| test(Ok(needle), Comparison::Equal, other)), forgives)
            }
            Self::Matches(parts) => match pair(value(&parts.1[0]), value(&parts.1[1]), forgives)? {
                [Value::Text(text), Value::Text(source)] => parts.0.matches(text, source).map(Some),
                _ => Ok(None),
            },
            _ => Ok(if let Value::Bool(truth) = value(self)? { Some(truth) } else { None }),
        }
    }
}

/// The operands of a node that is NULL if either is. Where failures are forgiven, so is one beside a NULL.
#[inline(always)]
fn pair<'a>(left: Evaluated<'a>, right: Evaluated<'a>, forgives: bool) -> Result<[Value<'a>; 2], Fault> {
    match (left, right) {
        (Ok(left), Ok(right)) => Ok([left, right]),
        (Ok(Value::Null), _) | (_, Ok(Value::Null)) if forgives => Ok([Value::Null; 2]),
        (Err(fault), _) | (_, Err(fault)) => Err(fault),
    }
}

/// Computes each of `nodes` into `values`, and gives the first failure. Those that fail are left as something other
/// than NULL.
fn fill<'a>(
    values: &mut [Value<'a>],
    nodes: &'a [Node],
    value: impl Fn(&'a Node) -> Evaluated<'a>,
) -> Result<(), Fault> {
    let mut failed = None;
    for (place, node) in values.iter_mut().zip(nodes) {
        *place = value(node).unwrap_or_else(|fault| {
            failed.get_or_insert(fault);
            Value::Bool(false)
        });
    }
    failed.map_or(Ok(()), Err)
}

/// Stops at the first `decisive` truth. Without one, a failure decides, and else any NULL.
fn logic(decisive: bool, truths: impl Iterator<Item = Truth>, forgives: bool) -> Truth {
    let mut result = Ok(Some(!decisive));
    for truth in truths {
        match truth {
            Ok(Some(truth)) if truth == decisive => return Ok(Some(decisive)),
            Err(fault) if !forgives => return Err(fault),
            Ok(None) | Err(_) if result.is_ok() => result = truth,
            _ => {}
        }
    }
    result
}

impl Comparison {
    #[inline(always)]
    pub(crate) fn accepts(self, ordering: Ordering) -> bool {
        self as u8 >> (ordering as i8 + 1) & 1 == 1
    }
}
