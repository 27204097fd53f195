//! Joins a table of children and parents to itself, to find each child's grandparents.
//!
//! `cargo run --example grandparents config/in/family target/grandparents`

use std::iter::repeat_n;

use mrstream::{BoxError, Job};

/// Whether a relative is a child, and their name. `false` sorts first, and so do parents.
type Relative = (bool, String);

/// The key is a person and a relative; the value, how many rows say that they are related.
pub fn job() -> Job<(String, Relative), usize> {
    Job::new("grandparents", "1", |line, out| {
        let mut columns = line.split_whitespace();
        let (Some(child), Some(parent), None) = (columns.next(), columns.next(), columns.next()) else {
            return Err("expected a child and a parent".into());
        };
        out.emit((child, (false, parent)), 1);
        out.emit((parent, (true, child)), 1);
        Ok(())
    })
    .skip_header()
    .combine(|total, count| *total += count)
    .reduce_by_prefix(|_person, relatives, rows| {
        // Only the parents are held. The children stream past, however many there are.
        let mut parents = Vec::new();
        for ((is_child, name), count) in relatives {
            if is_child {
                for (parent, times) in &parents {
                    repeat_n((&name, parent), count * times).for_each(|row| rows.write(row));
                }
            } else {
                parents.push((name, count));
            }
        }
        Ok(())
    })
    .output_header("grandchild\tgrandparent")
}

fn main() -> Result<(), BoxError> {
    let args: Vec<String> = std::env::args().collect();
    let [_, input, output] = &args[..] else { return Err("usage: grandparents INPUT OUTPUT".into()) };
    println!("{}", job().input(input).output(output).run_once()?);
    Ok(())
}
