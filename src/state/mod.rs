//! What a job remembers.
