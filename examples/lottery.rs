//! Chooses each row's part: draws whose sixth column is over 15 go to the first, the rest to the second.
//!
//! `cargo run --example lottery config/in/lottery target/lottery`

use mrstream::{BoxError, Job};

/// The key holds the sum beside the line, since a partitioner sees only the key and cannot reject it.
pub fn job() -> Job<(String, i64), ()> {
    Job::new("lottery", "1", |line, out| {
        let sum = line.split('\t').nth(5).ok_or("expected six columns, with tabs between them")?;
        out.emit((line, sum.trim().parse::<i64>()?), ());
        Ok(())
    })
    .distinct()
    .reducers(2)
    .partition(|&(_, sum)| if sum > 15 { 0 } else { 1 })
    .reduce(|(line, _), _, rows| {
        rows.write(line);
        Ok(())
    })
}

fn main() -> Result<(), BoxError> {
    let args: Vec<String> = std::env::args().collect();
    let [_, input, output] = &args[..] else { return Err("usage: lottery INPUT OUTPUT".into()) };
    println!("{}", job().input(input).output(output).run_once()?);
    Ok(())
}
