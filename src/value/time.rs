//! Instants and lengths of time, both counted in microseconds.

use std::fmt::{self, Display, Formatter};

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;
/// How long a month is where there is no calendar to ask.
pub(crate) const MONTH: i64 = 30 * DAY;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// An instant in the years 0 to 9999, UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Timestamp(pub(super) i64);

impl Timestamp {
    pub const MIN: Self = Self(-719_528 * DAY);
    pub const MAX: Self = Self(2_932_897 * DAY - 1);

    /// Counted from the start of 1970.
    #[inline]
    pub fn from_micros(micros: i64) -> Option<Self> {
        (Self::MIN.0..=Self::MAX.0).contains(&micros).then_some(Self(micros))
    }

    #[inline]
    pub fn micros(self) -> i64 {
        self.0
    }

    /// The instant at which a clock in UTC shows `time`. Nanoseconds are dropped.
    pub fn from_civil(time: DateTime) -> Option<Self> {
        let nanos = time.duration_since(EPOCH).as_nanos();
        Self::from_micros(nanos.div_euclid(1000) as i64)
    }

    /// What a clock in UTC shows.
    pub fn civil(self) -> DateTime {
        EPOCH.checked_add(SignedDuration::from_micros(self.0)).expect("the years are within jiff's")
    }

    pub fn midnight(date: Date) -> Option<Self> {
        Self::from_civil(date.into())
    }
}

impl Display for Timestamp {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.civil().date(), clock(self.0.rem_euclid(DAY)))
    }
}

/// Some months and some microseconds. Ordered by length, and a month after the 30 days that it counts as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Interval {
    pub(super) length: i64,
    pub(super) months: i32,
}

impl Interval {
    /// `None` if either part is more than about 100,000 years.
    pub fn new(months: i64, micros: i64) -> Option<Self> {
        const MAX_MONTHS: u64 = 1_200_000;
        let fits = months.unsigned_abs() <= MAX_MONTHS && micros.unsigned_abs() <= MAX_MONTHS * MONTH as u64;
        fits.then(|| Self { length: months * MONTH + micros, months: months as i32 })
    }

    pub fn months(self) -> i64 {
        self.months.into()
    }

    /// Those beside the months.
    pub fn micros(self) -> i64 {
        self.length - self.months() * MONTH
    }

    /// In microseconds, with months of 30 days.
    pub fn length(self) -> i64 {
        self.length
    }
}

/// `1 year 2 months 3 days 04:05:06.7`, without the parts that are zero.
impl Display for Interval {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let counts =
            [(self.months() / 12, "year"), (self.months() % 12, "month"), (self.micros() / DAY, "day")];
        let mut gap = "";
        for (count, unit) in counts.into_iter().filter(|(count, _)| *count != 0) {
            write!(f, "{gap}{count} {unit}{}", if count.abs() == 1 { "" } else { "s" })?;
            gap = " ";
        }
        match self.micros() % DAY {
            0 if !gap.is_empty() => Ok(()),
            rest => write!(f, "{gap}{}{}", if rest < 0 { "-" } else { "" }, clock(rest.abs())),
        }
    }
}

/// `10:00:00`, with a fraction only if there is one.
fn clock(micros: i64) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "{:02}:{:02}:{:02}", micros / HOUR, micros / MINUTE % 60, micros / SECOND % 60)?;
        let (mut fraction, mut width) = (micros % SECOND, 6);
        if fraction == 0 {
            return Ok(());
        }
        while fraction % 10 == 0 {
            (fraction, width) = (fraction / 10, width - 1);
        }
        write!(f, ".{fraction:0width$}")
    })
}
