//! Finds the name that a misspelt one was meant to be.

/// The candidate closest to `name`, if any is close.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let distances =
        candidates.into_iter().map(|it| (strsim::damerau_levenshtein(&name, &it.to_lowercase()), it));
    let (distance, candidate) = distances.min_by_key(|(distance, _)| *distance)?;
    (distance <= name.len().max(candidate.len()).div_ceil(3)).then_some(candidate)
}
