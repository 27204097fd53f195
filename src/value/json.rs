//! Spells a value as JSON. Numbers keep all their digits.

use super::Value;

/// What JSON has no type for is a string, spelled as in text.
pub(crate) fn put(out: &mut Vec<u8>, value: Value) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Text(text) => put_text(out, text),
        Value::Int(_) | Value::Decimal(_) | Value::Bool(_) | Value::Nested(_) => value.print(out),
        Value::Float(float) if float.is_finite() => value.print(out),
        _ => {
            out.push(b'"');
            value.print(out);
            out.push(b'"');
        }
    }
}

/// Any value as a string, as the key of an object must be.
pub(super) fn put_string(out: &mut Vec<u8>, value: Value) {
    let mut text = Vec::new();
    value.print(&mut text);
    put_text(out, &text);
}

/// Bytes that are not UTF-8 become U+FFFD.
pub(crate) fn put_text(out: &mut Vec<u8>, text: &[u8]) {
    serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("a Vec takes every write");
}
