//! Frames: many records behind one checksum, the unit of sorted batches and of run files.
//!
//! ```text
//! payload length: u32   CRC-32 of the payload: u32   payload      little-endian
//! ```
//!
//! The payload of a frame of records ends in [`SLACK`] zero bytes.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

use crate::value::SLACK;

pub(crate) const HEADER: usize = 8;

/// Starts a frame at the end of `bytes`. It is built in place, since an `Encoder` would copy it.
pub(crate) fn begin(bytes: &mut Vec<u8>) -> usize {
    bytes.extend_from_slice(&[0; HEADER]);
    bytes.len() - HEADER
}

/// Pads and seals the frame that begins at `start`.
pub(crate) fn end(bytes: &mut Vec<u8>, start: usize) {
    bytes.extend_from_slice(&[0; SLACK]);
    let (header, payload) = bytes[start..].split_at_mut(HEADER);
    let len = u32::try_from(payload.len()).expect("a frame is under 4 GiB");
    header[..4].copy_from_slice(&len.to_le_bytes());
    header[4..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
}

/// A frame of one value, in postcard.
pub(crate) fn of(value: &impl serde::Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let start = begin(&mut bytes);
    let mut bytes = postcard::to_extend(value, bytes).expect("it can be encoded");
    end(&mut bytes, start);
    bytes
}

/// The value of such a frame, unless it is damaged.
pub(crate) fn value<T: serde::de::DeserializeOwned>(mut frame: BytesMut) -> Option<T> {
    postcard::from_bytes(&FrameCodec { longest: frame.len() }.decode(&mut frame).ok()??).ok()
}

/// Yields checked payloads, padding included.
pub(crate) struct FrameCodec {
    /// The longest frame that can be genuine.
    pub longest: usize,
}

impl FrameCodec {
    /// The length of the frame that `bytes` start with, once its header is there.
    pub fn frame_len(bytes: &[u8]) -> Option<usize> {
        let mut header = bytes.get(..HEADER)?;
        Some(HEADER + header.get_u32_le() as usize)
    }
}

impl Decoder for FrameCodec {
    type Item = Bytes;
    type Error = io::Error;

    fn decode(&mut self, bytes: &mut BytesMut) -> io::Result<Option<Bytes>> {
        let invalid = |cause| Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        match Self::frame_len(bytes) {
            Some(len) if len > self.longest || len < HEADER + SLACK => invalid("a frame has a wrong length"),
            Some(len) if len <= bytes.len() => {
                let mut frame = bytes.split_to(len).freeze();
                frame.advance(4);
                if frame.get_u32_le() != crc32fast::hash(&frame) {
                    return invalid("a frame fails its checksum");
                }
                Ok(Some(frame))
            }
            _ => Ok(None),
        }
    }
}
