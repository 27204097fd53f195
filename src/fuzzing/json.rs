use serde_json::Value as Json;

use crate::format::{Chunk, Format, Reading, ReadingOptions};
use crate::value::Value;

/// An object that serde_json reads gives the same strings at a key, a member and an item.
pub fn json(data: &[u8]) {
    let fields = ["a", "m FROM b.c", "i FROM b[1]"].map(String::from).into();
    let options = ReadingOptions { format: Format::Jsonl, fields: Some(fields), ..ReadingOptions::default() };
    let reading = Reading::new(&options).expect("the keys are sound");
    let line: Vec<u8> = data.iter().copied().filter(|byte| !b"\r\n".contains(byte)).collect();
    let theirs = serde_json::from_slice::<Json>(&line).ok().filter(Json::is_object);
    let visited = reading.for_each_row(&Chunk::of_lines([&line[..], b"\n"].concat(), 1), |row| {
        let (Some(object), shown) = (&theirs, line.escape_ascii()) else { return Ok(()) };
        let row = row.unwrap_or_else(|bad| panic!("{shown}: {}", bad.cause));
        for (place, theirs) in [&object["a"], &object["b"]["c"], &object["b"][1]].into_iter().enumerate() {
            if let Json::String(text) = theirs {
                assert_eq!(row.field(place), Value::Text(text.as_bytes()), "{shown}");
            }
        }
        Ok(())
    });
    visited.expect("only the visitor can fail");
}
