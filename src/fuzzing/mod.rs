//! The checks that the targets in `fuzz/` run. Each takes any bytes, and panics if it finds a bug.

mod expressions;
mod lines;
mod runs;

pub use expressions::expressions;
pub use lines::lines;
pub use runs::runs;

/// Takes settings from the front of a fuzzer's input, and leaves the rest.
struct Choices<'a>(&'a [u8]);

impl Choices<'_> {
    fn byte(&mut self) -> usize {
        self.0.split_off_first().map_or(0, |&byte| byte.into())
    }

    fn among<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.byte() % options.len()]
    }
}

/// Keeps the checks working between runs of the fuzzer.
#[test]
fn the_checks_pass_on_random_bytes() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let byte = |_| if random.bool() { random.u8(..) } else { random.choice(*b"n1+ ,\"\r\n").unwrap() };
        let data: Vec<_> = (0..200).map(byte).collect();
        lines(&data);
        runs(&data);
        expressions(&data[..random.usize(..4)]);
    }
}
