//! The stages that join rows with the clock.

use crate::plan::relational::{Join, Operator, Seek, Shuffle, Source};

/// One of them.
pub(crate) struct ClockStage {
    pub number: usize,
    /// Whether a tick costs only the rows that cross an edge.
    pub seeks: bool,
}

/// `input` is the clock.
pub(super) fn stages(shuffles: &[Shuffle], input: usize) -> Vec<ClockStage> {
    let (mut only_time, mut stages) = (vec![Source::Table(input)], Vec::new());
    for (number, shuffle) in shuffles.iter().enumerate() {
        let (timed, others): (Vec<_>, Vec<_>) =
            shuffle.operator.sources().partition(|it| only_time.contains(it));
        match (timed.is_empty(), others.is_empty(), &shuffle.operator) {
            (false, true, _) => only_time.push(Source::Stage(number)),
            (false, false, Operator::Join(join)) => {
                stages.push(ClockStage { number, seeks: has_only_thresholds(join) })
            }
            _ => {}
        }
    }
    stages
}

/// Whether nothing else of the right row goes on, which would change every pair.
fn has_only_thresholds(join: &Join) -> bool {
    matches!(join.seek, Some(Seek::Thresholds(count)) if join.left_width + count == join.columns.len())
}
