//! Decompresses a file according to its name, telling a failing disk from damaged data.

use std::io::{self, Read};

use super::ReadError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Codec {
    Gzip,
    Zstd,
    Bzip2,
}

impl Codec {
    pub fn of(name: &[u8]) -> Option<Self> {
        let has =
            |suffix: &[u8]| name[name.len().saturating_sub(suffix.len())..].eq_ignore_ascii_case(suffix);
        let codecs = [(".gz", Self::Gzip), (".zst", Self::Zstd), (".bz2", Self::Bzip2)];
        codecs.into_iter().find(|(suffix, _)| has(suffix.as_bytes())).map(|(_, codec)| codec)
    }
}

/// A file's bytes, as they were before any compression.
pub(super) struct Bytes<'a> {
    reader: Box<dyn Read + 'a>,
    codec: Option<Codec>,
}

impl<'a> Bytes<'a> {
    pub fn new(file: &'a mut dyn Read, name: &[u8], window_bytes: usize) -> Result<Self, ReadError> {
        let codec = Codec::of(name);
        let reader: Box<dyn Read> = match codec {
            None => Box::new(file),
            Some(Codec::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(Marking(file))),
            Some(Codec::Bzip2) => Box::new(bzip2::read::MultiBzDecoder::new(Marking(file))),
            Some(Codec::Zstd) => {
                let mut decoder = zstd::Decoder::new(Marking(file)).map_err(ReadError::Io)?;
                decoder.window_log_max(window_bytes.max(1).ilog2().clamp(10, 31)).map_err(ReadError::Io)?;
                Box::new(decoder)
            }
        };
        Ok(Self { reader, codec })
    }

    pub fn is_compressed(&self) -> bool {
        self.codec.is_some()
    }

    /// Reads some bytes, and none only at the end.
    pub fn read(&mut self, into: &mut [u8]) -> Result<usize, ReadError> {
        read_patiently(&mut self.reader, into).map_err(|error| {
            match (error.downcast::<Marked>(), self.codec) {
                (Ok(Marked(error)), _) | (Err(error), None) => ReadError::Io(error),
                (Err(error), Some(codec)) => ReadError::Rejected(cause(codec, &error)),
            }
        })
    }
}

fn cause(codec: Codec, error: &io::Error) -> String {
    let name = match codec {
        Codec::Gzip => "gzip",
        Codec::Zstd => "zstd",
        Codec::Bzip2 => "bzip2",
    };
    let cure = if error.kind() == io::ErrorKind::UnexpectedEof {
        "the file is cut short, so wait for the rest or copy it again"
    } else if error.to_string().contains("too much memory") {
        "its window does not fit, so raise memory or compress it without --long"
    } else {
        "copy the file again, or rename it if it is not compressed"
    };
    format!("cannot decompress as {name} ({error}); {cure}")
}

fn read_patiently(reader: &mut dyn Read, into: &mut [u8]) -> io::Result<usize> {
    loop {
        match reader.read(into) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Marks the file's own errors, so that they are known again after passing through a decompressor.
struct Marking<'a>(&'a mut dyn Read);

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Marked(io::Error);

impl Read for Marking<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        read_patiently(self.0, into).map_err(|error| io::Error::other(Marked(error)))
    }
}
