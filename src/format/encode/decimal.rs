//! The type that a column of decimals has in Parquet and Delta, where all its values need the same number of places.

use std::fmt::{self, Display, Formatter};

use rust_decimal::Decimal;

use crate::value::{Column, Type, Variety};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct DecimalType {
    pub precision: u8,
    pub scale: u8,
}

impl DecimalType {
    /// It has room for the 28 digits that a decimal can have before its point.
    pub const USUAL: Self = Self { precision: 38, scale: 10 };

    /// `None` if the column has no decimals, or has quotients, which are written as floats.
    pub fn of(column: &Column) -> Option<Self> {
        match (column.kind, column.variety) {
            (Type::Decimal, Variety::Fixed { precision, scale }) => Some(Self { precision, scale }),
            (Type::Decimal, Variety::Plain) => Some(Self::USUAL),
            _ => None,
        }
    }

    /// How many of the type's last place a value of the column `name` comes to, unless that would lose a digit.
    pub fn units(self, decimal: Decimal, name: &str) -> Result<i128, String> {
        let decimal = if decimal.scale() > self.scale.into() { decimal.normalize() } else { decimal };
        let zeros = u32::from(self.scale).checked_sub(decimal.scale());
        let units = zeros.and_then(|zeros| decimal.mantissa().checked_mul(10i128.pow(zeros)));
        units.filter(|units| units.abs() < 10i128.pow(self.precision.into())).ok_or_else(|| {
            let wider = Self { precision: 38, scale: decimal.scale() as u8 };
            format!(
                "{decimal} in `{name}` would lose digits as a {self}; declare or CAST the column as {wider}, CAST \
                 it AS DOUBLE, or round() it"
            )
        })
    }
}

impl Display for DecimalType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "decimal({},{})", self.precision, self.scale)
    }
}
