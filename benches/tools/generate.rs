//! Writes a benchmark input: `generate SHAPE SIZE FIRST ROWS FILES DIR`.
//!
//! SIZE is the number of rows of the whole data set, which decides how many different keys it has. Rows FIRST
//! to FIRST + ROWS are written. A row depends on its number alone, so the same rows can be spread over any
//! number of files, and rows past SIZE are more of the same.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::thread;

const SORT_KEYS: u64 = 100_000;
const SCORES: u64 = 1_000_000;
const VOCABULARY: u64 = 500_000;
const URL: &str = "https://www.example.org/catalogue/products/by-category/";

/// The wyrand generator.
struct Random(u64);

impl Random {
    fn seeded(seed: u64) -> Self {
        Self(Self(seed).next())
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x2d35_8dcc_aa6c_78a5);
        let wide = u128::from(self.0) * u128::from(self.0 ^ 0x8bb8_4b93_962e_acc9);
        (wide >> 64) as u64 ^ wide as u64
    }

    fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(bound)) >> 64) as u64
    }

    /// Like `below`, with each number about as likely as its reciprocal, as words are.
    fn zipf(&mut self, bound: u64) -> u64 {
        (self.next() as f64 / u64::MAX as f64 * (bound as f64).log2()).exp2() as u64 - 1
    }
}

/// The word with this number: `shortest` lower-case letters, and up to five more.
struct Word {
    id: u64,
    shortest: u64,
}

impl Word {
    fn write(&self, out: &mut Vec<u8>) {
        let mut random = Random::seeded(!self.id);
        let len = self.shortest + random.below(6);
        out.extend((0..len).map(|_| b'a' + random.below(26) as u8));
    }
}

/// Appends the row with this number, without its ending.
type Shape = Box<dyn Fn(u64, &mut Random, &mut Vec<u8>) -> io::Result<()> + Sync>;

fn shape(name: &str, size: u64) -> Option<Shape> {
    let half = (size / 2).max(1);
    Some(match name {
        "dedup" => Box::new(move |_, random, out| {
            let id = random.below(half);
            let mut date = Random::seeded(id + size);
            write!(
                out,
                "{} ",
                (2015 + date.below(10)) * 10_000 + (1 + date.below(12)) * 100 + 1 + date.below(28)
            )?;
            Word { id, shortest: 5 }.write(out);
            Ok(())
        }),
        "rank" => Box::new(|_, random, out| write!(out, "{}", random.next() as i32)),
        "grandparents" => Box::new(move |row, random, out| {
            Word { id: row / 2, shortest: 7 }.write(out);
            out.push(b' ');
            Word { id: random.below(half), shortest: 7 }.write(out);
            Ok(())
        }),
        "partition" => Box::new(lottery_draw),
        "wordcount" => Box::new(|_, random, out| {
            for _ in 0..10 {
                Word { id: random.zipf(VOCABULARY), shortest: 2 }.write(out);
                out.push(b' ');
            }
            out.pop();
            Ok(())
        }),
        "secondary" => Box::new(|_, random, out| score(random.below(SORT_KEYS), random, out)),
        "prefix" => Box::new(|_, random, out| {
            out.extend_from_slice(URL.as_bytes());
            score(random.below(SORT_KEYS), random, out)
        }),
        "hot" => Box::new(|_, random, out| {
            let keys = if random.below(10) < 9 { 3 } else { SORT_KEYS };
            score(random.below(keys), random, out)
        }),
        "amounts" => Box::new(move |_, random, out| {
            Word { id: random.below(half), shortest: 7 }.write(out);
            write!(out, "\t{}", random.below(100))
        }),
        "sorted" => sorted_scores(size, |row| row),
        "reversed" => sorted_scores(size, move |row| size - 1 - row),
        _ => return None,
    })
}

fn lottery_draw(row: u64, random: &mut Random, out: &mut Vec<u8>) -> io::Result<()> {
    let [id, day, hour, minute, a, b, c] = [100_000_000, 28, 24, 60, 10, 10, 10].map(|n| random.below(n));
    let (day, draw, sum) = (day + 1, 800_000 + row, a + b + c);
    write!(out, "{id}\t0\t1\t2017-07-{day:02} {hour:02}:{minute:02}:00\t{draw}\t{sum}\t{a}+{b}+{c}={sum}\t")?;
    Word { id: random.next(), shortest: 4 }.write(out);
    Ok(())
}

fn score(key: u64, random: &mut Random, out: &mut Vec<u8>) -> io::Result<()> {
    Word { id: key, shortest: 3 }.write(out);
    write!(out, "\t{}", random.below(SCORES))
}

/// Rows like those of `score`, where `place` gives a row's place in the secondary sort's order.
fn sorted_scores(size: u64, place: impl Fn(u64) -> u64 + Sync + 'static) -> Shape {
    let mut keys = vec![Vec::new(); SORT_KEYS as usize];
    keys.iter_mut().zip(0..).for_each(|(key, id)| Word { id, shortest: 3 }.write(key));
    keys.sort();
    keys.dedup();
    let per_key = size.div_ceil(keys.len() as u64);
    let step = SCORES / per_key;
    Box::new(move |row, random, out| {
        let place = place(row);
        out.extend_from_slice(&keys[(place / per_key) as usize]);
        write!(out, "\t{}", SCORES - 1 - place % per_key * step - random.below(step))
    })
}

fn write_file(path: &Path, header: &str, shape: &Shape, rows: std::ops::Range<u64>) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
    file.write_all(header.as_bytes())?;
    let mut line = Vec::new();
    for row in rows {
        line.clear();
        shape(row, &mut Random::seeded(row), &mut line)?;
        line.push(b'\n');
        file.write_all(&line)?;
    }
    file.flush()
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [name, size, first, rows, files, dir] = &args[..] else {
        return Err("usage: generate SHAPE SIZE FIRST ROWS FILES DIR".into());
    };
    let (first, rows, files): (u64, u64, u64) = (first.parse()?, rows.parse()?, files.parse()?);
    let shape = shape(name, size.parse()?).ok_or("unknown shape")?;
    let header = if name == "grandparents" { "child parent\n" } else { "" };
    let write = |file: u64| {
        let path = Path::new(dir).join(format!("{first}-{file:06}.txt"));
        write_file(&path, header, &shape, first + rows * file / files..first + rows * (file + 1) / files)
    };
    fs::create_dir_all(dir)?;
    let threads = thread::available_parallelism()?.get();
    thread::scope(|scope| {
        let share = |start| scope.spawn(move || (start as u64..files).step_by(threads).try_for_each(write));
        let workers: Vec<_> = (0..threads).map(share).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("writing does not panic"))
    })?;
    Ok(())
}
