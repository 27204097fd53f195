//! Sorts integers into three parts, and numbers them through all three.
//!
//! `cargo run --example rank config/in/rank target/rank`

use mrstream::{BoxError, Job};

/// With no reducer, each pair that is emitted becomes a row.
pub fn job() -> Job<i64, ()> {
    Job::new("rank", "1", |line, out| {
        out.emit(line.trim().parse::<i64>()?, ());
        Ok(())
    })
    .reducers(3)
    .number_rows()
}

fn main() -> Result<(), BoxError> {
    let args: Vec<String> = std::env::args().collect();
    let [_, input, output] = &args[..] else { return Err("usage: rank INPUT OUTPUT".into()) };
    println!("{}", job().input(input).output(output).run_once()?);
    Ok(())
}
