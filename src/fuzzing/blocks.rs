use super::choices::Choices;
use super::lines::rows;
use crate::format::{Format, Reading, ReadingOptions};

/// Any text reads back from Hadoop's blocks of Snappy or LZ4, and is rejected if the last block is cut short.
pub fn blocks(data: &[u8]) {
    let mut choices = Choices(data);
    let name = choices.among(&["file.snappy", "file.lz4"]);
    let (block_len, piece_len, place) =
        (1 + choices.byte(), 1 + choices.byte(), choices.byte() << 8 | choices.byte());
    let options =
        ReadingOptions { format: Format::Lines, encoding: Some("bytes".into()), ..Default::default() };
    let reading = Reading::new(&options).expect("the keys are sound");
    let (text, read) = ([b"text ", choices.0].concat(), |name, file: &[u8]| rows(&reading, name, file, 64));

    let mut file = Vec::new();
    for block in text.chunks(block_len) {
        file.extend((block.len() as u32).to_be_bytes());
        for piece in block.chunks(piece_len) {
            let packed = match name {
                "file.lz4" => lz4_flex::block::compress(piece),
                _ => snap::raw::Encoder::new().compress_vec(piece).expect("a piece is small"),
            };
            file.extend((packed.len() as u32).to_be_bytes().into_iter().chain(packed));
        }
    }
    assert_eq!(read(name, &file), read("file", &text));
    assert_eq!(read(name, &file[..file.len() - 1]), None);
    // The format has no checksum, so other damage may give other rows, but never a panic.
    let at = place % file.len();
    file[at] ^= piece_len as u8;
    read(name, &file);
}
