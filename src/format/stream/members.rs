//! Reads compressed members that lie end to end, and passes over the zeros with which tapes and `dd` pad them.

use std::io::{self, BufRead, Read};

pub(super) struct Members<R, D> {
    /// `None` after the last.
    member: Option<D>,
    open: fn(R) -> D,
    close: fn(D) -> R,
}

impl<R: BufRead, D: Read> Members<R, D> {
    /// `open` makes a decoder that takes no byte past its member, and `close` gives its input back.
    pub fn new(file: R, open: fn(R) -> D, close: fn(D) -> R) -> Self {
        Self { member: Some(open(file)), open, close }
    }
}

impl<R: BufRead, D: Read> Read for Members<R, D> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(mut member) = self.member.take() {
            let len = member.read(into)?;
            if len > 0 || into.is_empty() {
                self.member = Some(member);
                return Ok(len);
            }
            let mut file = (self.close)(member);
            while let zeros @ 1.. = file.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                file.consume(zeros);
            }
            if !file.fill_buf()?.is_empty() {
                self.member = Some((self.open)(file));
            }
        }
        Ok(0)
    }
}

/// For a decoder that takes the end of the file, in the middle of a member, for the end of the member.
pub(super) struct Unending<R>(pub R);

impl<R: Read> Read for Unending<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self.0.read(into)? {
            0 if !into.is_empty() => Err(io::Error::other("the file is cut short")),
            len => Ok(len),
        }
    }
}

impl<R: BufRead> BufRead for Unending<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf()
    }

    fn consume(&mut self, len: usize) {
        self.0.consume(len);
    }
}
