//! What is known of a column's values beyond their type. It changes neither how they compare nor how they are stored.
//! That of a nested column holds for the decimals within it or, if there are none, for its times.

use serde::{Deserialize, Serialize};

use super::{Type, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Variety {
    #[default]
    Plain,
    /// Decimals that come from a division, and so may have any number of places.
    Quotient,
    /// Decimals that are declared or cast as `decimal(precision, scale)`.
    Fixed { precision: u8, scale: u8 },
    /// Dates or timestamps that are what some clock shows, rather than instants.
    Clock,
}

impl Variety {
    /// Reads the `12, 2` of `decimal(12, 2)`, or the `12` of `decimal(12)`.
    pub fn fixed(digits: &str) -> Result<Self, String> {
        let (precision, scale) = digits.split_once(',').unwrap_or((digits, "0"));
        match (precision.trim().parse(), scale.trim().parse()) {
            (Ok(precision @ 1..=38), Ok(scale)) if scale <= precision => Ok(Self::Fixed { precision, scale }),
            _ => Err("DECIMAL(p, s) needs a precision from 1 to 38, and a scale from 0 to that".into()),
        }
    }

    /// Whether a column of this variety can have the value without losing a digit.
    #[inline]
    pub fn admits(self, value: &Value) -> bool {
        let (Self::Fixed { precision, scale }, Value::Decimal(decimal)) = (self, value) else { return true };
        let places =
            if decimal.scale() > scale.into() { decimal.normalize().scale() } else { decimal.scale() };
        let digits = decimal.mantissa().unsigned_abs().checked_ilog10().map_or(0, |log| log + 1);
        places <= scale.into() && digits.saturating_sub(decimal.scale()) <= (precision - scale).into()
    }

    /// That of a column whose values are taken from others.
    pub fn mixed(sources: impl IntoIterator<Item = Self>) -> Self {
        let mix = |one, other| match (one, other) {
            _ if one == other => one,
            (Self::Quotient, _) | (_, Self::Quotient) => Self::Quotient,
            _ => Self::Plain,
        };
        sources.into_iter().reduce(mix).unwrap_or_default()
    }

    /// What of it holds for values of this type, which are taken from those that have it or are made of them.
    pub fn within(self, kind: Type) -> Self {
        let applies = match self {
            Self::Clock => !kind.has(Type::Decimal) && (kind.has(Type::Date) || kind.has(Type::Timestamp)),
            _ => kind.has(Type::Decimal),
        };
        if applies { self } else { Self::Plain }
    }

    /// That of what is computed from such values, which may take more digits.
    pub fn computed(self) -> Self {
        if let Self::Fixed { .. } = self { Self::Plain } else { self }
    }
}
