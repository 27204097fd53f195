//! The command line.

/// Runs the `mrstream` command on the process's arguments.
pub fn main() -> std::process::ExitCode {
    todo!()
}
