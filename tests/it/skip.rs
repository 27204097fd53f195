//! The one way in which a test skips for want of a tool or a service. The library's tests use this file too.

use std::io::Write;

/// Whether a test can run. If not, says so and why, or in CI fails the test.
#[track_caller]
pub fn can_run(has_what_it_needs: bool, otherwise: &str) -> bool {
    if !has_what_it_needs {
        assert!(std::env::var_os("CI").is_none(), "{otherwise}");
        let line = format!("SKIPPED {}: {otherwise}\n", std::thread::current().name().unwrap_or("a test"));
        // The harness hides what a test that passes has printed with `eprintln!`.
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    has_what_it_needs
}
