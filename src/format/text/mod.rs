//! Searches UTF-8 text for line endings, white space, separators and quotes.

pub(super) mod dialect;
pub(super) mod lines;
pub(super) mod quotes;
pub(super) mod space;
pub(super) mod span;
pub(super) mod window;
