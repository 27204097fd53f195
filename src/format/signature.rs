//! Knows by its first bytes a file that is not the text it was taken for.
//!
//! Such a file is rejected whole. Line by line, the pieces of it that happen to decode would pass for rows.

use encoding_rs::{UTF_16BE, UTF_16LE};

use super::decode::Charset;

/// How many bytes are looked at.
pub(super) const LEN: usize = 16;

const SIGNATURES: [(&[u8], &str); 10] = [
    (b"\xFF\xFE\0\0", "the file's encoding is UTF-32; save it as UTF-8"),
    (b"\0\0\xFE\xFF", "the file's encoding is UTF-32; save it as UTF-8"),
    (b"\x1F\x8B\x08", "the file is compressed with gzip; end its name in .gz"),
    (b"\x28\xB5\x2F\xFD", "the file is compressed with zstd; end its name in .zst"),
    (b"BZh91AY&SY", "the file is compressed with bzip2; end its name in .bz2"),
    (b"\xFD7zXZ\0", "the file is compressed with xz; unpack it, or use gzip, zstd or bzip2"),
    (b"PK\x03\x04", "the file is a zip archive or a workbook; unpack it, save it as CSV, or exclude it"),
    (b"\xD0\xCF\x11\xE0", "the file is a workbook or another Office document; save it as CSV, or exclude it"),
    (b"PAR1\x15", "the file is in Parquet format; export it as CSV or JSON lines, or exclude it"),
    (b"%PDF-1.", "the file is a PDF document; exclude it"),
];

/// The cause for which a file that starts with `first` cannot be read as `charset`.
pub(super) fn refusal(first: &[u8], charset: Charset) -> Option<String> {
    if charset == Charset::Bytes {
        return None;
    }
    if let Some((_, cause)) = SIGNATURES.iter().find(|(signature, _)| first.starts_with(signature)) {
        return Some((*cause).into());
    }
    let label = unmarked_utf16(first, charset).filter(|_| first.len() >= LEN)?;
    Some(format!("the file looks like UTF-16 without a BOM; set encoding = {label:?}, or save it as UTF-8"))
}

/// Whether a file that has whole lines is still so short that more bytes could get it refused.
pub(super) fn is_undecided(first: &[u8], charset: Charset) -> bool {
    first.len() < LEN && unmarked_utf16(first, charset).is_some()
}

/// ASCII in UTF-16 is valid in most other encodings too, with a NUL beside every character.
fn unmarked_utf16(first: &[u8], charset: Charset) -> Option<&'static str> {
    if [Charset::Bytes, Charset::Text(UTF_16LE), Charset::Text(UTF_16BE)].contains(&charset) {
        return None;
    }
    let has_nuls_at = |parity| {
        let fits = |(at, byte): (usize, &u8)| if at % 2 == parity { *byte == 0 } else { *byte >= b'\t' };
        first.iter().take(LEN).enumerate().all(fits)
    };
    [(1, "utf-16le"), (0, "utf-16be")].into_iter().find(|(parity, _)| has_nuls_at(*parity)).map(|it| it.1)
}
