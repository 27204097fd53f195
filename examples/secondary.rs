//! Sorts letters upwards and each letter's numbers downwards, counting the numbers over five.
//!
//! `cargo run --example secondary config/in/secondary target/secondary`

use std::cmp::Reverse;

use mrstream::{BoxError, Job};

/// A reducer gets its values in order, so their type is all that a secondary sort needs.
pub fn job() -> Job<String, Reverse<i64>> {
    Job::new("secondary", "1", |line, out| {
        let mut columns = line.split_ascii_whitespace();
        let (Some(letter), Some(number), None) = (columns.next(), columns.next(), columns.next()) else {
            return Err("expected a letter and a number".into());
        };
        let number: i64 = number.parse()?;
        out.count("over_five", (number > 5).into());
        out.emit(letter, Reverse(number));
        Ok(())
    })
    .reduce(|letter, numbers, rows| {
        for Reverse(number) in numbers {
            rows.write((letter, number));
        }
        Ok(())
    })
}

fn main() -> Result<(), BoxError> {
    let args: Vec<String> = std::env::args().collect();
    let [_, input, output] = &args[..] else { return Err("usage: secondary INPUT OUTPUT".into()) };
    println!("{}", job().input(input).output(output).run_once()?);
    Ok(())
}
