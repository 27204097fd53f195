//! Plans `reducers` and `partition`.

use super::error::PlanError;
use super::names::Names;
use super::options::PlanOptions;
use crate::plan::keyed::{Partition, PartitionRule, Stored};
use crate::value::Type;

pub(super) fn plan(options: &PlanOptions, names: &Names, key: &[Stored]) -> Result<Partition, PlanError> {
    let parts = options.reducers.unwrap_or(1);
    let mistake = |message| PlanError::new("partition", message);
    let rule = match options.partition.as_deref() {
        Some("hash") if parts > 1 => PartitionRule::Hash(key.to_vec()),
        None | Some("range" | "hash") => PartitionRule::Range,
        Some(_) if options.join.is_some() => {
            return Err(mistake(r#"both sides of a join must meet, so it takes "range" or "hash""#.into()));
        }
        Some(text) => {
            let forms = |cause| format!(r#"not "range", "hash" or an int expression: {cause}"#);
            let (syntax, expr) = names.typed(text, Type::Int).map_err(forms).map_err(mistake)?;
            PartitionRule::Computed(syntax, expr)
        }
    };
    Ok(Partition { parts, rule })
}
