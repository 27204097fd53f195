use super::Choices;
use crate::format::{ChunkLimits, Chunker, Format, Header, Reading, ReadingOptions};

/// However a file is read, its rows do not depend on where it is cut into chunks.
pub fn lines(data: &[u8]) {
    let mut choices = Choices(data);
    let fields = [&[][..], &["a", "b"], &["a int", "...", "b decimal"], &["_", "a date"]];
    let fields = choices.among(&fields).iter().map(|field| field.to_string());
    let options = ReadingOptions {
        fields: Some(fields.collect::<Vec<_>>()).filter(|fields| !fields.is_empty()),
        format: choices.among(&[Format::Text, Format::Csv, Format::Jsonl, Format::Lines]),
        separator: choices.among(&[None, None, Some(","), Some("\t"), Some("§")]).map(Into::into),
        encoding: choices.among(&[None, None, Some("bytes"), Some("gbk"), Some("utf-16le")]).map(Into::into),
        header: choices.among(&[Header::None, Header::Required, Header::Optional]),
        max_line: choices.among(&[None, Some(40)]),
        ..ReadingOptions::default()
    };
    let Ok(reading) = Reading::new(&options) else { return };
    let (chunk_bytes, file) = (choices.byte(), choices.0);
    assert_eq!(rows(&reading, file, chunk_bytes), rows(&reading, file, 4 * file.len() + 1), "{options:?}");
}

/// `None` if the file is rejected whole.
fn rows(reading: &Reading, mut file: &[u8], chunk_bytes: usize) -> Option<Vec<String>> {
    let limits = ChunkLimits { chunk_bytes, window_bytes: 1 << 20 };
    let mut chunker = Chunker::new(&mut file, b"file", reading, None, limits).ok()?;
    let (mut rows, mut buffer) = (Vec::new(), Vec::new());
    while let Some(chunk) = chunker.next(buffer).ok()? {
        let visited = reading.for_each_row(&chunk, |row| {
            rows.push(match row {
                Ok(row) => {
                    let fields: Vec<_> = (0..reading.fields().len()).map(|index| row.field(index)).collect();
                    format!("{} {} {fields:?} {:?}", row.number, row.line().escape_ascii(), row.column(1))
                }
                Err(bad) => format!("{} {}", bad.number, bad.cause),
            });
            Ok(())
        });
        visited.expect("only the visitor can fail");
        buffer = chunk.into_buffer();
    }
    Some(rows)
}
