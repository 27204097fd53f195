/// Takes settings from the front of a fuzzer's input, and leaves the rest.
pub(super) struct Choices<'a>(pub &'a [u8]);

impl Choices<'_> {
    pub fn byte(&mut self) -> usize {
        self.0.split_off_first().map_or(0, |&byte| byte.into())
    }

    pub fn among<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.byte() % options.len()]
    }
}
