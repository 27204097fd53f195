//! Gives a batch of lists or structs by column, straight from the levels and values of their leaves.
//!
//! A node has a slot for each entry of its leaves that repeats no list within it. So an empty list or a NULL takes up
//! one slot of its items, which no span has.

use bumpalo::Bump;

use super::column::LeafReader;
use super::meaning::Meaning;
use super::schema::{NodeShape, SchemaNode};
use crate::value::{NestedVector, Shape, Type, Value, Vector};

pub(super) struct NestedBatch<'r, 'a> {
    /// The loaded leaves of the outermost node, and the number of the first.
    pub leaves: &'a [LeafReader],
    pub first: usize,
    /// Gives a leaf's meaning in the table's time zone.
    pub in_zone: &'r dyn Fn(Meaning) -> Meaning,
    pub most_bytes: usize,
    pub arena: &'a Bump,
}

impl<'a> NestedBatch<'_, 'a> {
    /// The `slots` of a node that lies within so many `lists`. `None` unless all suit the type as they are.
    pub fn vector(&self, node: &SchemaNode, kind: Type, lists: i16, slots: usize) -> Option<Vector<'a>> {
        let lead = self.leaves.get(node.leaves.clone().next()? - self.first)?;
        let (definition, repetition) = lead.levels();
        let data = match (&node.shape, kind.shape()) {
            (NodeShape::Leaf(meaning), None) if node.defined == 0 || definition.len() == slots => {
                return lead.vector(
                    ((self.in_zone)(*meaning), kind),
                    (slots, self.most_bytes),
                    None,
                    self.arena,
                );
            }
            (NodeShape::Struct(nodes), Some(Shape::Struct(members))) => {
                let members = members.iter().map(|member| {
                    let mut alike = nodes.iter().filter(|node| node.name.eq_ignore_ascii_case(&member.name));
                    match (alike.next(), alike.next()) {
                        (None, _) => Some(Vector::repeat(Value::Null, slots, self.arena)),
                        (Some(node), None) => self.vector(node, member.kind, lists, slots),
                        _ => None,
                    }
                });
                NestedVector::structs(kind.nested()?, &members.collect::<Option<Vec<_>>>()?, self.arena)
            }
            (NodeShape::List { element, is_map: false, .. }, Some(&Shape::List(item))) => {
                let spans = self.arena.alloc_slice_fill_copy(slots + 1, (0, 0));
                let (mut slot, mut items) = (0, 0);
                // With no branch on the levels, which are as good as random. The first span is only room to write in.
                for (&defined, &repeated) in definition.iter().zip(repetition) {
                    let starts = repeated <= lists;
                    slot += usize::from(starts);
                    let span = spans.get_mut(slot)?;
                    span.0 = std::hint::select_unpredictable(starts, items, span.0);
                    items += u32::from(repeated <= lists + 1);
                    span.1 = items - u32::from(defined <= node.defined);
                }
                (slot == slots).then_some(())?;
                let items = self.vector(element, item, lists + 1, items as usize)?;
                NestedVector::lists(kind.nested()?, &spans[1..], items, self.arena)
            }
            _ => return None,
        };
        if definition.iter().fold(true, |all, &defined| all & (defined >= node.defined)) {
            return Some(Vector { data, nulls: None });
        }
        let starts =
            (0..definition.len()).filter(|&entry| repetition.get(entry).is_none_or(|&it| it <= lists));
        let nulls = Vec::from_iter(starts.map(|entry| definition[entry] < node.defined));
        (nulls.len() == slots).then(|| Vector { data, nulls: Some(self.arena.alloc_slice_copy(&nulls)) })
    }
}
