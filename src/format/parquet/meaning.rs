//! What a column's stored values stand for.

use ethnum::I256;
use jiff::SignedDuration;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescriptor;
use rust_decimal::Decimal;

use super::float;
use crate::format::notation::time::in_zone;
use crate::value::time::DAY;
use crate::value::{Interval, Timestamp, Type, Value, key};

pub(super) const DECIMAL_DIGITS: u32 = 28;
const JULIAN_DAY_OF_1970: i64 = 2_440_588;
const MILLI: i64 = 1_000_000;
const MICRO: i64 = 1_000;

/// A value as it is stored.
#[derive(Clone, Copy)]
pub(super) enum Raw<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// INT96: a Julian day, and the nanoseconds in it.
    Moment(i32, i64),
    Float(f64),
    Bytes(&'a [u8]),
}

/// A `unit` is in nanoseconds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Bool,
    Int,
    Unsigned {
        bits: u32,
    },
    Float,
    Decimal {
        digits: u32,
        scale: u32,
    },
    Date,
    Timestamp {
        unit: i64,
        is_utc: bool,
    },
    Time {
        unit: i64,
    },
    Interval,
    Uuid,
    Text,
    Json,
    /// Bytes that nobody has promised to be text.
    Binary,
    /// The type of a column whose values are all NULL.
    Nothing,
}

impl Meaning {
    pub fn of(column: &ColumnDescriptor) -> Self {
        let unit = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => MILLI,
            TimeUnit::MICROS => MICRO,
            TimeUnit::NANOS => 1,
        };
        let decimal = |digits: i32, scale: i32| Self::Decimal { digits: digits as u32, scale: scale as u32 };
        match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Timestamp(it)), ..) => {
                Self::Timestamp { unit: unit(&it.unit), is_utc: it.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Time(it)), ..) => Self::Time { unit: unit(&it.unit) },
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (Some(LogicalType::Float16), ..) => Self::Float,
            (Some(LogicalType::Unknown), ..) => Self::Nothing,
            (_, ConvertedType::DECIMAL, _) => decimal(column.type_precision(), column.type_scale()),
            (_, ConvertedType::DATE, _) => Self::Date,
            (_, ConvertedType::TIMESTAMP_MILLIS, _) => Self::Timestamp { unit: MILLI, is_utc: true },
            (_, ConvertedType::TIMESTAMP_MICROS, _) => Self::Timestamp { unit: MICRO, is_utc: true },
            (_, ConvertedType::TIME_MILLIS, _) => Self::Time { unit: MILLI },
            (_, ConvertedType::TIME_MICROS, _) => Self::Time { unit: MICRO },
            (_, ConvertedType::UINT_32, _) => Self::Unsigned { bits: 32 },
            (_, ConvertedType::UINT_64, _) => Self::Unsigned { bits: 64 },
            (_, ConvertedType::INTERVAL, _) => Self::Interval,
            (_, ConvertedType::UTF8 | ConvertedType::ENUM, _) => Self::Text,
            (_, ConvertedType::JSON, _) => Self::Json,
            (.., Physical::BOOLEAN) => Self::Bool,
            (.., Physical::INT32 | Physical::INT64) => Self::Int,
            (.., Physical::INT96) => Self::Timestamp { unit: 1, is_utc: true },
            (.., Physical::FLOAT | Physical::DOUBLE) => Self::Float,
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Self::Binary,
        }
    }

    /// The type of field that suits it.
    pub fn kind(self) -> Type {
        match self {
            Self::Bool => Type::Bool,
            Self::Int | Self::Unsigned { bits: 32 } => Type::Int,
            Self::Unsigned { .. } | Self::Decimal { .. } => Type::Decimal,
            Self::Float => Type::Float,
            Self::Date => Type::Date,
            Self::Timestamp { .. } => Type::Timestamp,
            _ => Type::Text,
        }
    }

    /// Whether its values need no conversion for a field of this type, nor a time zone.
    pub fn is_plainly(self, kind: Type) -> bool {
        let is_plain = matches!(
            self,
            Self::Int
                | Self::Float
                | Self::Decimal { .. }
                | Self::Date
                | Self::Timestamp { is_utc: true, .. }
                | Self::Text
        );
        is_plain && self.kind() == kind
    }

    /// Whether each value of a column with these statistics is sure to be good for a field of this type.
    pub fn always_fits(self, kind: Type, statistics: Option<&Statistics>, zone: &TimeZone) -> bool {
        match (self, kind) {
            (Self::Binary, _) => false,
            (Self::Nothing, _) | (_, Type::Text) => true,
            (Self::Int | Self::Unsigned { .. }, Type::Decimal | Type::Float) => true,
            (Self::Decimal { digits, scale }, Type::Decimal) => {
                digits <= DECIMAL_DIGITS || digits.saturating_sub(scale) < DECIMAL_DIGITS
            }
            (Self::Date, Type::Date) | (Self::Timestamp { .. }, Type::Timestamp) => int_ends(statistics)
                .into_iter()
                .all(|end| end.is_some_and(|end| self.value(Raw::Int(end), zone).is_some())),
            _ => self.kind() == kind,
        }
    }

    /// `None` for bytes that are text, and for what no type holds. `zone` is that of a time that is not in UTC.
    #[inline(always)]
    pub fn value(self, raw: Raw, zone: &TimeZone) -> Option<Value<'static>> {
        Some(match (raw, self) {
            (Raw::Null, _) | (_, Self::Nothing) => Value::Null,
            (Raw::Int(int), Self::Int) => Value::Int(int),
            (Raw::Float(float), _) => Value::Float(float),
            (Raw::Bool(truth), _) => Value::Bool(truth),
            (Raw::Bytes(_), Self::Text) => return None,
            _ => return self.rare_value(raw, zone),
        })
    }

    #[inline(never)]
    fn rare_value(self, raw: Raw, zone: &TimeZone) -> Option<Value<'static>> {
        Some(match (raw, self) {
            (Raw::Int(int), Self::Decimal { scale, .. }) => Value::Decimal(decimal(int.into(), scale)?),
            (Raw::Bytes(bytes), Self::Decimal { scale, .. }) => {
                Value::Decimal(decimal(i128::from_be_bytes(sign_extended(bytes)?), scale)?)
            }
            (Raw::Int(days), Self::Date) => key::of_word(Type::Date, key::word_of_days(days)?),
            (Raw::Int(ticks), Self::Timestamp { unit, is_utc }) => {
                let clock = instant(ticks, unit)?;
                let is_instant = is_utc || *zone == TimeZone::UTC;
                Value::Timestamp(if is_instant { clock } else { in_zone(clock.civil(), zone)? })
            }
            (Raw::Moment(day, nanos), _) => {
                let micros = (i64::from(day) - JULIAN_DAY_OF_1970).checked_mul(DAY)?;
                Value::Timestamp(Timestamp::from_micros(micros.checked_add(nanos.div_euclid(MICRO))?)?)
            }
            (Raw::Int(int), Self::Unsigned { bits: 32 }) => Value::Int((int as u32).into()),
            (Raw::Int(int), Self::Unsigned { .. }) => Value::Decimal((int as u64).into()),
            (Raw::Bytes(&[low, high]), Self::Float) => {
                Value::Float(float::of_half(u16::from_le_bytes([low, high])))
            }
            _ => return None,
        })
    }

    /// A decimal that is too long for [`Self::value`], without its last places. It is rounded as a product would be.
    pub fn rounded(self, raw: Raw) -> Option<Decimal> {
        let (Raw::Bytes(bytes), Self::Decimal { scale, .. }) = (raw, self) else { return None };
        let mantissa = I256::from_be_bytes(sign_extended(bytes)?);
        let digits = mantissa.unsigned_abs().to_string().len() as u32;
        let excess = digits.max(scale).checked_sub(DECIMAL_DIGITS)?;
        let unit = I256::new(10).checked_pow(excess)?;
        let kept = mantissa.checked_add(unit / 2 * mantissa.signum())? / unit;
        decimal(kept.try_into().ok()?, scale.checked_sub(excess)?)
    }

    /// Whether a column with these statistics has a number with more digits before its point than a decimal holds.
    pub fn is_too_large(self, statistics: &Statistics) -> bool {
        let is_long = matches!(statistics, Statistics::ByteArray(_) | Statistics::FixedLenByteArray(_));
        let mut ends =
            [statistics.min_bytes_opt(), statistics.max_bytes_opt()].into_iter().flatten().map(Raw::Bytes);
        is_long
            && matches!(self, Self::Decimal { .. })
            && ends.any(|end| self.value(end, &TimeZone::UTC).is_none() && self.rounded(end).is_none())
    }

    /// Whether a column of exact numbers may have one with more digits than a float keeps.
    pub fn may_be_long(self, physical: Physical, statistics: Option<&Statistics>) -> bool {
        const EXACT: u64 = 1 << f64::MANTISSA_DIGITS;
        let is_long = |end: &i64| match self {
            Self::Unsigned { .. } => end.cast_unsigned() > EXACT,
            _ => end.unsigned_abs() > EXACT,
        };
        match (self, statistics) {
            (Self::Decimal { digits, .. }, _) if digits <= 15 => false,
            (Self::Int | Self::Unsigned { .. } | Self::Decimal { .. }, Some(Statistics::Int64(known))) => {
                [known.min_opt(), known.max_opt()].into_iter().flatten().any(is_long)
            }
            (Self::Int | Self::Unsigned { .. } | Self::Decimal { .. }, _) => physical != Physical::INT32,
            _ => false,
        }
    }

    /// Appends any value as text.
    pub fn spell(self, raw: Raw, zone: &TimeZone, out: &mut Vec<u8>) {
        if let Some(value) = self.value(raw, zone) {
            return value.print(out);
        }
        let text = match (raw, self) {
            (Raw::Int(ticks), Self::Time { unit }) => Time::midnight()
                .wrapping_add(SignedDuration::from_nanos(ticks.wrapping_mul(unit)))
                .to_string(),
            (Raw::Int(int), Self::Decimal { scale, .. }) => long_decimal(int.into(), scale),
            (Raw::Bytes(bytes), Self::Decimal { scale, .. }) => sign_extended(bytes)
                .map_or_else(|| hex::encode(bytes), |it| long_decimal(I256::from_be_bytes(it), scale)),
            (Raw::Bytes(bytes), Self::Uuid) if bytes.len() == 16 => {
                [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-")
            }
            (Raw::Bytes(bytes), Self::Interval) => {
                interval(bytes).map_or_else(|| hex::encode(bytes), |it| it.to_string())
            }
            (Raw::Bytes(bytes), _) => return out.extend_from_slice(bytes),
            // What is left is a date or a time outside the years 0 to 9999, as writers store an infinite one.
            (Raw::Int(..0) | Raw::Moment(..2_440_588, _), _) => "-infinity".into(),
            _ => "infinity".into(),
        };
        out.extend_from_slice(text.as_bytes());
    }
}

/// The least and the greatest value of a column of ints, as far as they are given.
pub(super) fn int_ends(statistics: Option<&Statistics>) -> [Option<i64>; 2] {
    match statistics {
        Some(Statistics::Int32(it)) => [it.min_opt(), it.max_opt()].map(|end| end.map(|&it| it.into())),
        Some(Statistics::Int64(it)) => [it.min_opt().copied(), it.max_opt().copied()],
        _ => [None; 2],
    }
}

#[inline(always)]
pub(super) fn instant(ticks: i64, unit: i64) -> Option<Timestamp> {
    let micros = if unit < MICRO { ticks.div_euclid(MICRO) } else { ticks.checked_mul(unit / MICRO)? };
    Timestamp::from_micros(micros)
}

pub(super) fn sign_extended<const LEN: usize>(bytes: &[u8]) -> Option<[u8; LEN]> {
    let mut wide = [(*bytes.first()? as i8 >> 7) as u8; LEN];
    wide[LEN.checked_sub(bytes.len())?..].copy_from_slice(bytes);
    Some(wide)
}

/// With no zeros at its end, as one that was read from text.
fn decimal(mut mantissa: i128, mut scale: u32) -> Option<Decimal> {
    if let (Ok(mut short), ..=DECIMAL_DIGITS) = (i64::try_from(mantissa), scale) {
        while scale > 0 && short % 10 == 0 {
            (short, scale) = (short / 10, scale - 1);
        }
        return Some(Decimal::new(short, scale));
    }
    while (1..100).contains(&scale) && mantissa % 10 == 0 {
        (mantissa, scale) = (mantissa / 10, scale - 1);
    }
    let fits = mantissa.unsigned_abs() < 10u128.pow(DECIMAL_DIGITS);
    Decimal::try_from_i128_with_scale(mantissa, scale).ok().filter(|_| fits)
}

fn long_decimal(mantissa: I256, scale: u32) -> String {
    let (sign, scale) = (if mantissa < 0 { "-" } else { "" }, scale as usize);
    if scale > 100 {
        return format!("{mantissa}e-{scale}");
    }
    let digits = format!("{:0>1$}", mantissa.unsigned_abs().to_string(), scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    format!("{sign}{whole}.{}", fraction.trim_end_matches('0')).trim_end_matches('.').into()
}

/// Months, days and milliseconds.
fn interval(bytes: &[u8]) -> Option<Interval> {
    let &[months, days, millis] = bytes.as_chunks().0 else { return None };
    let [months, days, millis] = [months, days, millis].map(|part| i64::from(u32::from_le_bytes(part)));
    Interval::new(months, days.checked_mul(DAY)?.checked_add(millis * 1000)?)
}

/// A decimal's units, if they fit in 64 bits.
#[inline(always)]
pub(super) fn narrow(bytes: &[u8]) -> Option<i64> {
    i128::from_be_bytes(sign_extended(bytes)?).try_into().ok()
}
