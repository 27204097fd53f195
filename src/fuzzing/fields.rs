use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::lines::rows;
use crate::format::{Reading, ReadingOptions};

/// An item of `fields` reads back from how it is spelt, and any text reads back from a folder's name.
pub fn fields(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    let declared = |item: &str| {
        let fields = Some(vec![item.into()]);
        Reading::new(&ReadingOptions { format: crate::format::Format::Jsonl, fields, ..Default::default() })
    };
    if let Some(reading) = declared(text).ok().filter(|reading| !reading.fields().is_empty()) {
        let item = reading.fields()[0].item();
        let again = declared(&item).ok().map(|it| it.meaning());
        assert_eq!(again, Some(reading.meaning()), "{text:?} as {item:?}");
    }

    let reading = Reading::new(&ReadingOptions { folder_fields: vec!["k".into()], ..Default::default() });
    let reading = reading.expect("the keys are sound");
    let read = |folder: &str| rows(&reading, &format!("{folder}/file"), b"row\n", 64);
    read(text);
    if text.starts_with(char::is_alphabetic) && text.trim() == text {
        let found =
            read(&format!("k={}", utf8_percent_encode(text, NON_ALPHANUMERIC))).expect("it has the folder");
        let expected = format!("{:?}", crate::value::Value::Text(data));
        assert!(found[0].contains(&expected), "{text:?} as {found:?}");
    }
}
