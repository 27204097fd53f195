//! Makes gauges and labels of a job's columns, by its key `metrics`.

use std::collections::HashMap;

use super::document::{KeyPath, Mistake};
use super::writing::chosen_columns;
use crate::plan::{Exported, Gauges, Job};
use crate::value::{Column, Type};

pub(super) fn of_job(
    job: &str,
    metrics: &[String],
    place: &KeyPath,
    columns: &[Column],
) -> Result<Gauges, Mistake> {
    let (columns, mut gauges) = (Column::with_unique_names(columns.to_vec()), Gauges::default());
    let chosen = chosen_columns(metrics, place, &columns)?;
    if chosen.is_empty() {
        return Ok(gauges);
    }
    for (column, Column { name, kind, .. }) in columns.iter().enumerate() {
        let item = chosen.iter().position(|chosen| *chosen == column);
        let (list, spelt) = match item {
            Some(_) if !is_measured(*kind) => {
                let message =
                    format!("`{name}` is {kind}, and a gauge is a number; CAST it, or leave it as a label");
                return Err(place.item(item).mistake(message));
            }
            Some(_) => (&mut gauges.values, format!("mrstream_result_{}_{}", plain(job), plain(name))),
            None if !plain(name).starts_with(char::is_numeric) => (&mut gauges.labels, plain(name)),
            None => (&mut gauges.labels, format!("_{}", plain(name))),
        };
        if plain(name).is_empty() || spelt.starts_with("__") || list.iter().any(|other| other.name == spelt) {
            let message =
                format!("`{name}` would be `{spelt}` to Prometheus, which will not do; rename it with AS");
            return Err(place.item(item).mistake(message));
        }
        list.push(Exported { column, name: spelt });
    }
    Ok(gauges)
}

/// Refuses a gauge that two jobs would have, as `a` with `b_c` and `a_b` with `c` do.
pub(super) fn check_apart(jobs: &[Job]) -> Result<(), Mistake> {
    let mut owners = HashMap::new();
    for job in jobs {
        for Exported { name, .. } in &job.output.gauges.values {
            if let Some(other) = owners.insert(name, &job.name) {
                let message = format!("job `{other}` has the gauge `{name}` too; rename a job or a column");
                return Err(KeyPath::job(&job.name).key("metrics").mistake(message));
            }
        }
    }
    Ok(())
}

fn is_measured(kind: Type) -> bool {
    use Type::{Bool, Date, Decimal, Float, Int, Interval, Timestamp};
    matches!(kind, Int | Decimal | Float | Bool | Date | Timestamp | Interval)
}

/// The name's ASCII letters, digits and `_`, with one `_` for whatever else stands between them.
fn plain(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    Vec::from_iter(words.filter(|word| !word.is_empty())).join("_")
}
