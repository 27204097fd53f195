//! The lists or structs of many rows, held by column, so that taking a member or unnesting decodes nothing.

use bumpalo::Bump;

use crate::value::key::{self, Order};
use crate::value::nested::{END, MORE, Nested, NestedType};
use crate::value::{Data, Type, Value, Vector};

#[derive(Clone, Copy)]
pub(crate) struct NestedVector<'a> {
    kind: NestedType,
    layout: Layout<'a>,
    /// For the values that have to be put together after all.
    arena: &'a Bump,
}

#[derive(Clone, Copy)]
enum Layout<'a> {
    /// Where each row's items start and end among all. A NULL has none.
    List { spans: &'a [(u32, u32)], items: Vector<'a> },
    /// All members of a NULL are NULL. `rows` have been picked, but from no member yet.
    Struct { members: &'a [Vector<'a>], rows: Option<&'a [u32]> },
}

impl<'a> NestedVector<'a> {
    pub fn lists(kind: NestedType, spans: &'a [(u32, u32)], items: Vector<'a>, arena: &'a Bump) -> Data<'a> {
        Data::Nested(arena.alloc(Self { kind, layout: Layout::List { spans, items }, arena }))
    }

    pub fn structs(kind: NestedType, members: &[Vector<'a>], arena: &'a Bump) -> Data<'a> {
        let layout = Layout::Struct { members: arena.alloc_slice_copy(members), rows: None };
        Data::Nested(arena.alloc(Self { kind, layout, arena }))
    }

    pub(in crate::value) fn pick(&self, picked: &[u32], arena: &'a Bump) -> &'a Self {
        let picked = picked.iter().map(|&row| row as usize);
        let layout = match self.layout {
            Layout::List { spans, items } => {
                Layout::List { spans: arena.alloc_slice_fill_iter(picked.map(|row| spans[row])), items }
            }
            Layout::Struct { members, rows } => {
                let rows = picked.map(|row| rows.map_or(row as u32, |rows| rows[row]));
                Layout::Struct { members, rows: Some(arena.alloc_slice_fill_iter(rows)) }
            }
        };
        arena.alloc(Self { kind: self.kind, layout, arena })
    }

    /// One member of each struct.
    pub fn member(&self, place: usize) -> Vector<'a> {
        let Layout::Struct { members, rows } = self.layout else { unreachable!("types are checked") };
        rows.map_or(members[place], |rows| members[place].pick(rows, self.arena))
    }

    /// That of a row which is not NULL.
    #[inline(never)]
    pub(in crate::value) fn value(&self, row: usize) -> Value<'a> {
        let mut key = Vec::with_capacity(64);
        self.put(row, &mut key);
        Value::Nested(Nested::new(self.kind, self.arena.alloc_slice_copy(&key)))
    }

    fn put(&self, row: usize, out: &mut Vec<u8>) {
        let put_part = |part: &Vector, row: usize, out: &mut Vec<u8>| match part.data {
            Data::Nested(inner) if !part.is_null(row) => inner.put(row, out),
            _ => key::put(out, part.value(row), Order::Ascending),
        };
        match self.layout {
            Layout::List { spans, items } => {
                for item in spans[row].0..spans[row].1 {
                    out.push(MORE);
                    put_part(&items, item as usize, out);
                }
                out.push(END);
            }
            Layout::Struct { members, rows } => {
                let row = rows.map_or(row, |rows| rows[row] as usize);
                out.push(MORE);
                members.iter().for_each(|member| put_part(member, row, out));
            }
        }
    }
}

/// The items of the lists of a block.
pub(crate) struct Items<'a> {
    pub values: Vector<'a>,
    /// For each, the row that has it.
    pub rows: &'a [u32],
}

impl<'a> Vector<'a> {
    /// Those of its first `rows`, which are lists. `None` if they are more than `most`.
    pub fn items(&self, rows: usize, most: usize, arena: &'a Bump) -> Option<Items<'a>> {
        if let Data::Nested(NestedVector { layout: Layout::List { spans, items }, .. }) = self.data {
            let count: usize = spans[..rows].iter().map(|(start, end)| (end - start) as usize).sum();
            (count <= most).then_some(())?;
            let [owners, places] = [(); 2].map(|()| arena.alloc_slice_fill_copy(count, 0));
            let mut next = 0;
            for (row, &(start, end)) in spans[..rows].iter().enumerate() {
                for place in start..end {
                    (owners[next], places[next], next) = (row as u32, place, next + 1);
                }
            }
            return Some(Items { values: items.pick(places, arena), rows: owners });
        }
        let (mut values, mut owners) = (Vec::new(), Vec::new());
        for row in 0..rows {
            let Value::Nested(list) = self.value(row) else { continue };
            values.extend(list.parts().map(|item| item.value(arena)).take(most + 1));
            (values.len() <= most).then(|| owners.resize(values.len(), row as u32))?;
        }
        let values = Self::of(arena.alloc_slice_copy(&values), arena);
        Some(Items { values, rows: arena.alloc_slice_copy(&owners) })
    }

    /// Its first `rows`, with nested values put together. `None` if those or its texts take more than `most_bytes`.
    pub fn bounded(self, rows: usize, most_bytes: usize, arena: &'a Bump) -> Option<Self> {
        let mut left = most_bytes;
        let mut counted = |row| {
            let value = self.value(row);
            let len = match value {
                Value::Text(text) => text.len(),
                Value::Nested(nested) => nested.key().len(),
                _ => 0,
            };
            left = left.checked_sub(len)?;
            Some(value)
        };
        match self.data {
            Data::Words(..) | Data::Decimals(..) => Some(self),
            Data::Texts(_, spans) => (spans.iter().map(|(start, end)| (end - start) as usize).sum::<usize>()
                <= most_bytes)
                .then_some(self),
            Data::Values(_) => (0..rows).all(|row| counted(row).is_some()).then_some(self),
            Data::Nested(_) => {
                let values = (0..rows).map(counted).collect::<Option<Vec<_>>>()?;
                Some(Self { data: Data::Values(arena.alloc_slice_copy(&values)), ..self })
            }
        }
    }

    /// The number of items in each list, if they are held by column.
    pub fn lengths(&self, arena: &'a Bump) -> Option<Self> {
        let Data::Nested(NestedVector { layout: Layout::List { spans, .. }, .. }) = self.data else {
            return None;
        };
        let lengths = arena.alloc_slice_fill_iter(spans.iter().map(|(start, end)| i64::from(end - start)));
        Some(Self { data: Data::Words(Type::Int, lengths), nulls: self.nulls })
    }
}
