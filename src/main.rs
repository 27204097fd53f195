//! The `mrstream` command.

fn main() -> std::process::ExitCode {
    mrstream::run_command()
}
