//! Merges files of dates and tags, dropping duplicates.
//!
//! `cargo run --example merge config/in/merge target/merge`

use mrstream::{BoxError, Job};

/// The whole row is the key, so equal rows meet in the sort and there is no value.
pub fn job() -> Job<(String, String), ()> {
    Job::new("merge", "1", |line, out| {
        let mut columns = line.split_whitespace();
        let (Some(date), Some(tag), None) = (columns.next(), columns.next(), columns.next()) else {
            return Err("expected a date and a tag".into());
        };
        out.emit((date, tag), ());
        Ok(())
    })
    .distinct()
    .reduce(|(date, tag), _, rows| {
        rows.write(format_args!("{date} {tag}"));
        Ok(())
    })
}

fn main() -> Result<(), BoxError> {
    let args: Vec<String> = std::env::args().collect();
    let [_, input, output] = &args[..] else { return Err("usage: merge INPUT OUTPUT".into()) };
    println!("{}", job().input(input).output(output).run_once()?);
    Ok(())
}
