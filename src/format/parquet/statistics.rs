//! What a row group's metadata tells of its fields, without a look at its pages.

use parquet::file::statistics::Statistics;

use super::footer::RowGroup;
use super::meaning::{Meaning, Raw, int_ends};
use super::members::Pruner;
use super::schema::{NodeShape, SchemaNode};
use crate::format::reading::{Field, Reading};
use crate::value::{Extremes, Type, Variety};

impl RowGroup {
    /// Whether no value of `node` can be bad for a field that takes it whole.
    pub(super) fn always_fits(&self, node: &SchemaNode, field: &Field, reading: &Reading) -> bool {
        match node.shape {
            _ if field.variety != Variety::Plain => false,
            _ if field.kind.nested().is_some() => {
                Pruner { group: self, zone: &reading.notation.zone }.always_fits(node, field.kind)
            }
            NodeShape::Leaf(meaning) => {
                meaning.always_fits(field.kind, self.statistics(node), &reading.notation.zone)
            }
            _ => field.kind == Type::Text,
        }
    }

    pub(super) fn statistics(&self, node: &SchemaNode) -> Option<&Statistics> {
        self.metadata().column(node.leaves.start).statistics()
    }

    /// Those of each field of a row, unless a row may be bad or the file has changed.
    pub(in crate::format) fn extremes(&self, reading: &Reading) -> Option<Vec<Extremes<'static>>> {
        let of_field = |(place, field): (usize, &Field)| match self.footer.root.find(&field.path.0) {
            Some(_) if reading.ignores(place) => Some(None),
            Some((node, [])) => {
                self.always_fits(node, field, reading).then(|| self.extremes_of(node, field, reading))
            }
            Some(_) => None,
            None => Some(None),
        };
        let extremes = reading.row_fields().iter().enumerate().map(of_field).collect::<Option<_>>()?;
        self.footer.object.is_unchanged().ok()?.then_some(extremes)
    }

    /// Only signed ints are ordered alike by all writers, and only some meanings keep their order.
    fn extremes_of(&self, node: &SchemaNode, field: &Field, reading: &Reading) -> Extremes<'static> {
        let NodeShape::Leaf(
            meaning @ (Meaning::Int
            | Meaning::Date
            | Meaning::Decimal { .. }
            | Meaning::Timestamp { is_utc: true, .. }),
        ) = node.shape
        else {
            return None;
        };
        let [least, greatest] = int_ends(self.statistics(node)).map(|end| {
            meaning
                .value(Raw::Int(end?), &reading.notation.zone)
                .filter(|value| value.kind() == Some(field.kind))
        });
        Some([least?, greatest?])
    }
}
