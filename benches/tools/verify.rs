//! Checks a secondary sort without sorting: `verify INPUT_DIR OUTPUT_DIR`.
//!
//! The parts must be in order and hold the input's lines, which a sum of their hashes shows. That takes seconds
//! where a peer would take minutes.

use std::cmp::Reverse;
use std::error::Error;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{BufRead, BufReader};
use std::thread;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The sum of the hashes of the lines in the files of `dir` whose names start with `prefix`.
fn sum_lines(dir: &str, prefix: &str, mut visit: impl FnMut(&str) -> Result<()>) -> Result<u64> {
    let mut entries = fs::read_dir(dir)?.collect::<std::io::Result<Vec<_>>>()?;
    entries.retain(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    let (mut sum, mut line) = (0u64, String::new());
    for entry in entries {
        let mut file = BufReader::with_capacity(1 << 16, File::open(entry.path())?);
        while file.read_line(&mut line)? > 0 {
            let mut hasher = DefaultHasher::new();
            hasher.write(line.as_bytes());
            sum = sum.wrapping_add(hasher.finish());
            visit(&line)?;
            line.clear();
        }
    }
    Ok(sum)
}

fn sum_sorted_parts(dir: &str) -> Result<u64> {
    let (mut last_key, mut last_score) = (String::new(), u64::MAX);
    sum_lines(dir, "part-", |line| {
        let (key, score) = line.trim_end().split_once('\t').ok_or("a row has no tab")?;
        let score = score.parse()?;
        if (key, Reverse(score)) < (&last_key, Reverse(last_score)) {
            return Err(format!("{line:?} is out of order").into());
        }
        key.clone_into(&mut last_key);
        last_score = score;
        Ok(())
    })
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [input, output] = &args[..] else { return Err("usage: verify INPUT_DIR OUTPUT_DIR".into()) };
    thread::scope(|scope| {
        let read = scope.spawn(|| sum_lines(input, "", |_| Ok(())));
        if sum_sorted_parts(output)? != read.join().expect("reading does not panic")? {
            return Err("the output does not hold the lines of the input".into());
        }
        Ok(())
    })
}
