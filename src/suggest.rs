//! Finds the name that a misspelt one was meant to be.

/// Asks whether one of the `candidates` was meant, if any is close.
pub(crate) fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(name, candidates).map(|meant| format!("did you mean `{meant}`?"))
}

/// The candidate closest to `name`, if any is close.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (name, length) = (name.to_lowercase(), name.chars().count());
    let close = candidates.into_iter().filter_map(|candidate| {
        let other = candidate.chars().count();
        let allowed = length.max(other).div_ceil(3);
        // The distance takes quadratic time, and is never less than the difference in length.
        let distance = (length.abs_diff(other) <= allowed)
            .then(|| strsim::damerau_levenshtein(&name, &candidate.to_lowercase()))?;
        (distance <= allowed).then_some((distance, candidate))
    });
    close.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate)
}
