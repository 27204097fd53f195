//! When work that has failed is tried again, and how long a stream of changes waits between rounds.

use std::time::{Duration, Instant};

/// Events come in bursts: a file is made, written and closed.
pub(super) const DEBOUNCE: Duration = Duration::from_millis(5);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A change of the input may be the cure, so it cuts a backoff down to this.
const HINTED_BACKOFF: Duration = Duration::from_secs(1);

/// A change that is noticed this long after the last round is not part of a stream.
const LULL: Duration = Duration::from_millis(100);
/// So many rounds may follow each other closely before any waits.
const UNPACED_ROUNDS: u32 = 8;
/// A pause is this many times the last round, so that a stream takes a tenth of the time.
const PAUSE_FACTOR: u32 = 9;
/// Unless the round itself took longer.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Doubles with each failure in a row. A success replaces it with the default.
#[derive(Default)]
pub(super) struct Backoff(Option<(Instant, Duration)>);

impl Backoff {
    pub fn fail(&mut self, now: Instant) {
        self.0 = Some((now, self.0.map_or(FIRST_BACKOFF, |(_, delay)| (2 * delay).min(LONGEST_BACKOFF))));
    }

    /// When to try again, if the last try failed.
    pub fn end(&self, hinted_at: Option<Instant>) -> Option<Instant> {
        let (failed, delay) = self.0?;
        let hinted = hinted_at.map(|hinted| (failed + HINTED_BACKOFF).max(hinted + DEBOUNCE));
        hinted.into_iter().chain([failed + delay]).min()
    }
}

/// Spaces out the rounds of a steady stream of changes by what they cost, and leaves lone changes alone.
#[derive(Default)]
pub(super) struct Pace {
    /// How many rounds have followed each other closely.
    streak: u32,
    /// When the last ended, and what it took.
    last: Option<(Instant, Duration)>,
}

impl Pace {
    /// When to start the round for a change that was `noticed` then.
    pub fn due(&self, noticed: Instant) -> Instant {
        let paused = self.last.filter(|_| self.pauses(noticed));
        let paused = paused.map(|(end, cost)| end + (PAUSE_FACTOR * cost).min(cost.max(LONGEST_PAUSE)));
        paused.unwrap_or(noticed).max(noticed + DEBOUNCE)
    }

    /// Notes a round that has published the changes that were noticed from `first` to `last`.
    pub fn note(&mut self, (first, last): (Instant, Instant), start: Instant, end: Instant) {
        // Whoever waits for each result before the next change gains nothing from a pause.
        let paused_in_vain = self.pauses(first) && last - first <= DEBOUNCE;
        self.streak = if self.follows_closely(first) && !paused_in_vain { self.streak + 1 } else { 0 };
        self.last = Some((end, end - start));
    }

    fn pauses(&self, noticed: Instant) -> bool {
        self.streak >= UNPACED_ROUNDS && self.follows_closely(noticed)
    }

    fn follows_closely(&self, noticed: Instant) -> bool {
        self.last.is_some_and(|(end, _)| noticed < end + LULL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// Plays rounds of 20 ms, with `gap` from each one's end to the next change. In a stream, more changes come until
    /// the round starts. Returns how long each round's first change waited.
    fn waits(pace: &mut Pace, now: &mut Instant, rounds: u32, gap: Duration, stream: bool) -> Vec<Duration> {
        let round = |_| {
            let first = *now + gap;
            let start = pace.due(first);
            *now = start + 20 * MS;
            pace.note((first, if stream { start } else { first }), start, *now);
            start - first
        };
        (0..rounds).map(round).collect()
    }

    #[test]
    fn a_stream_is_paced_by_its_cost_and_the_first_change_after_it_is_not() {
        let (mut pace, mut now) = (Pace::default(), Instant::now());
        assert_eq!(waits(&mut pace, &mut now, 30, Duration::ZERO, true)[10..], [180 * MS; 20]);
        assert_eq!(waits(&mut pace, &mut now, 30, LULL, false), [DEBOUNCE; 30]);
    }

    #[test]
    fn changes_that_wait_for_their_results_are_seldom_held_up() {
        let waits = waits(&mut Pace::default(), &mut Instant::now(), 90, MS, false);
        assert!(waits.iter().filter(|wait| **wait > DEBOUNCE).count() <= 10);
    }

    #[test]
    fn a_backoff_doubles_up_to_its_limit_and_a_change_cuts_it_short() {
        let (mut backoff, now) = (Backoff::default(), Instant::now());
        assert_eq!(backoff.end(Some(now)), None);
        let mut fail = |_| {
            backoff.fail(now);
            (backoff.end(None).unwrap() - now).as_millis()
        };
        let delays: Vec<_> = (0..11).map(&mut fail).collect();
        assert_eq!((&delays[..3], &delays[8..]), (&[100, 200, 400][..], &[25_600, 30_000, 30_000][..]));
        assert_eq!(backoff.end(Some(now)), Some(now + HINTED_BACKOFF));
        assert_eq!(backoff.end(Some(now + 5000 * MS)), Some(now + 5005 * MS));
    }
}
