//! Turns JSON documents into JSON lines: one line for each object at the top, or each element of an array there.
//!
//! Only strings and brackets are followed, so that this keeps up with all the mappers, which check the rest.

use std::collections::VecDeque;

use super::{Pending, ReadError, TextStream};

const BLOCK: usize = 32 << 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Nesting {
    #[default]
    Top,
    /// In an array at the top: after its `[`, after a comma, or after an element.
    First,
    Next,
    After,
}

/// The bytes that end a run of those that are copied as they are, inside an element and outside its strings.
const MATTERS: [bool; 256] = {
    let (mut table, mut bytes) = ([false; 256], b"\"{}[]\r\n".as_slice());
    while let [byte, rest @ ..] = bytes {
        (table[*byte as usize], bytes) = (true, rest);
    }
    table
};

#[derive(Default)]
pub(crate) struct Objects {
    block: Vec<u8>,
    lines: Pending,
    scanner: Scanner,
}

#[derive(Default)]
struct Scanner {
    /// For each line that was begun and that nobody has taken off this list, the file's line on which it starts.
    numbers: VecDeque<u64>,
    place: Nesting,
    /// How many brackets of the current element are open.
    depth: usize,
    in_string: bool,
    after_backslash: bool,
    /// Whether the element is a number or a word.
    in_word: bool,
    /// Whether white space is being dropped, after a line ending within an element.
    in_indent: bool,
    /// The last byte of the element so far that a line ending followed.
    before_indent: u8,
    endings: u64,
    after_cr: bool,
}

impl Objects {
    /// The file's lines on which the next so many lines start.
    pub fn take_numbers(&mut self, lines: usize) -> Vec<u64> {
        self.scanner.numbers.drain(..lines).collect()
    }
    /// Reads some text, and none only at the end.
    pub fn read(&mut self, stream: &mut TextStream, into: &mut [u8]) -> Result<usize, ReadError> {
        while self.lines.is_empty() {
            self.block.resize(BLOCK, 0);
            let len = stream.read(&mut self.block)?;
            if len == 0 {
                return self.scanner.end().map(|()| 0).map_err(ReadError::Rejected);
            }
            let lines = self.lines.refill();
            lines.clear();
            self.scanner.scan(&self.block[..len], lines).map_err(|why| {
                let line = self.scanner.endings + 1;
                ReadError::Rejected(format!(
                    "the file is not valid JSON: line {line} {why}; mend it or, if each line holds one object, \
                     set format = \"jsonl\" to lose only the bad lines"
                ))
            })?;
        }
        Ok(self.lines.give(into))
    }
}

impl Scanner {
    fn scan(&mut self, mut text: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
        while let [byte, ..] = *text {
            let after_cr = std::mem::replace(&mut self.after_cr, byte == b'\r');
            let len = if self.in_string {
                self.string(text, out)?
            } else if self.in_word {
                self.word(text, out)
            } else if matches!(byte, b'\r' | b'\n') {
                self.endings += u64::from(byte == b'\r' || !after_cr);
                self.in_indent = self.depth > 0;
                1
            } else if matches!(byte, b' ' | b'\t') && (self.in_indent || self.depth == 0) {
                1
            } else if self.depth > 0 {
                self.element(text, out)
            } else {
                self.between(byte, out)?
            };
            // A word ends before the byte that ends it, which is then looked at again.
            self.after_cr &= len > 0;
            text = &text[len..];
        }
        Ok(())
    }

    /// Each of these four takes some of the text, and tells how much.
    fn string(&mut self, text: &[u8], out: &mut Vec<u8>) -> Result<usize, &'static str> {
        let escaped = usize::from(std::mem::take(&mut self.after_backslash) && text[0] >= b' ');
        let stop = text[escaped..].iter().position(|byte| matches!(byte, b'"' | b'\\' | b'\r' | b'\n'));
        let len = stop.map_or(text.len(), |stop| escaped + stop + 1);
        out.extend_from_slice(&text[..len]);
        match stop.map(|_| text[len - 1]) {
            Some(b'"') => {
                (self.in_string, self.before_indent) = (false, b'"');
                self.end_if_closed(out);
            }
            Some(b'\\') => self.after_backslash = true,
            Some(_) => return Err("ends inside a string"),
            None => {}
        }
        Ok(len)
    }

    fn word(&mut self, text: &[u8], out: &mut Vec<u8>) -> usize {
        let len = text.iter().take_while(|&&byte| is_in_word(byte)).count();
        out.extend_from_slice(&text[..len]);
        if len < text.len() {
            self.in_word = false;
            self.end_if_closed(out);
        }
        len
    }

    fn element(&mut self, text: &[u8], out: &mut Vec<u8>) -> usize {
        // Two numbers with no comma between them must not become one.
        if std::mem::take(&mut self.in_indent) && is_in_word(self.before_indent) && is_in_word(text[0]) {
            out.push(b' ');
        }
        let plain = text.iter().take_while(|&&byte| !MATTERS[usize::from(byte)]).count();
        let len = plain + usize::from(text.get(plain).is_some_and(|byte| !matches!(byte, b'\r' | b'\n')));
        out.extend_from_slice(&text[..len]);
        self.before_indent = text[len - 1];
        match self.before_indent {
            b'"' => self.in_string = true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => {
                self.depth -= 1;
                self.end_if_closed(out);
            }
            _ => {}
        }
        len
    }

    fn between(&mut self, byte: u8, out: &mut Vec<u8>) -> Result<usize, &'static str> {
        self.place = match (self.place, byte) {
            (Nesting::Top, b'[') => Nesting::First,
            (Nesting::After, b',') => Nesting::Next,
            (Nesting::First | Nesting::After, b']') => Nesting::Top,
            (Nesting::Top, b'{') | (Nesting::First | Nesting::Next, _) => {
                match byte {
                    b'{' | b'[' => self.depth = 1,
                    b'"' => self.in_string = true,
                    _ if is_in_word(byte) => self.in_word = true,
                    _ => return Err("lacks an element of the array"),
                }
                self.before_indent = byte;
                out.push(byte);
                self.numbers.push_back(self.endings + 1);
                if self.place == Nesting::Top { Nesting::Top } else { Nesting::After }
            }
            (Nesting::Top, _) => return Err("has text outside any object or array"),
            (Nesting::After, _) => return Err("lacks a comma between two elements of the array"),
        };
        Ok(1)
    }

    fn end_if_closed(&self, out: &mut Vec<u8>) {
        if self.depth == 0 {
            out.push(b'\n');
        }
    }

    fn end(&self) -> Result<(), String> {
        if self.depth == 0 && self.place == Nesting::Top {
            return Ok(());
        }
        Err("the JSON is cut short, or a bracket is not closed; wait for the rest or copy the file again"
            .into())
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')
}
