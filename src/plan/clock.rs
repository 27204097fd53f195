//! The time that `now()` gives: an input of one row, which a round replaces when the job's tick has passed.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::expr::read_literal;
use super::{Input, Job, Origin};
use crate::format::{Reading, tuples};
use crate::source::FileSet;
use crate::value::{Column, Timestamp, Type, Value};

pub(crate) const NAME: &str = "the clock";
pub(crate) const USUAL_TICK: Duration = Duration::from_mins(1);

pub(crate) fn real_time() -> Timestamp {
    let micros = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    i64::try_from(micros).ok().and_then(Timestamp::from_micros).unwrap_or(Timestamp::MAX)
}

/// How long before `time` the last tick was. Ticks count from the start of 1970.
pub(crate) fn since_tick(time: Timestamp, tick: Duration) -> Duration {
    Duration::from_micros(time.micros().rem_euclid(tick.as_micros() as i64) as u64)
}

/// The time so much earlier, or the earliest that there is.
pub(crate) fn before(time: Timestamp, span: Duration) -> Timestamp {
    Timestamp::from_micros(time.micros() - span.as_micros() as i64).unwrap_or(Timestamp::MIN)
}

/// As the API gives times.
pub(crate) fn unix_seconds(time: Timestamp) -> f64 {
    time.micros() as f64 / 1e6
}

/// Reads a time as a cast does.
pub(crate) fn parse(text: &str) -> Result<Timestamp, String> {
    match read_literal(text.as_bytes(), Type::Timestamp) {
        Some(Value::Timestamp(time)) => Ok(time),
        _ => Err("expected a time such as 2024-05-01T12:00:00Z; without an offset it is in UTC".into()),
    }
}

pub(crate) fn columns() -> Vec<Column> {
    vec![Column::new("now()", Type::Timestamp)]
}

/// The tuples that take it from the `old` time, if it had one, to the `new`.
pub(crate) fn change(old: Option<Timestamp>, new: Timestamp) -> Vec<u8> {
    let mut rows = Vec::new();
    for (time, weight) in old.map(|old| (old, -1)).into_iter().chain([(new, 1)]) {
        tuples::put(&mut rows, &[Value::Timestamp(time)], weight);
    }
    rows
}

impl Input {
    pub fn clock() -> Self {
        Self {
            origin: Origin::Clock,
            ..Self::of_files(FileSet::default(), Arc::new(Reading::typed(&columns())))
        }
    }
}

impl Job {
    /// Which of its inputs is the clock.
    pub fn clock_input(&self) -> Option<usize> {
        self.inputs.iter().position(|input| input.origin == Origin::Clock)
    }
}
