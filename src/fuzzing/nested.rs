use bumpalo::Bump;

use crate::format::{Format, Reading, ReadingOptions, key_of_json};
use crate::value::key::{self, Order};
use crate::value::{Nested, NestedType, Type, Value};

/// The first line is a type, and each other some JSON. A type reads back from its name, and a value from its JSON and
/// from its key in either direction, whose order the direction reverses.
pub fn nested(data: &[u8]) {
    let mut lines = data.split(|byte| *byte == b'\n');
    let Some(kind) = lines.next().and_then(|name| named(str::from_utf8(name).ok()?)) else { return };
    assert_eq!(named(&kind.to_string()), Some(kind));
    let stored = postcard::to_stdvec(&kind).expect("a type is stored");
    assert_eq!(postcard::from_bytes(&stored).ok(), Some(kind));
    let keys = Vec::from_iter(
        lines.filter_map(|json| key_of_json(json, kind, 1 << 20)).filter(|key| *key != [key::NULL]),
    );
    let descending = Vec::from_iter(keys.iter().map(|key| check(Nested::new(kind, key))));
    for (pair, flipped) in keys.windows(2).zip(descending.windows(2)) {
        assert_eq!(pair[0].cmp(&pair[1]), flipped[1].cmp(&flipped[0]));
        assert!(pair[0] == pair[1] || !pair[0].starts_with(&pair[1]));
    }
}

fn named(name: &str) -> Option<NestedType> {
    let fields = Some(vec![format!("a {name}")]);
    let reading =
        Reading::new(&ReadingOptions { format: Format::Jsonl, fields, ..ReadingOptions::default() });
    reading.ok()?.fields()[0].kind.nested()
}

/// Gives its descending key.
fn check(nested: Nested) -> Vec<u8> {
    let (value, mut json) = (Value::Nested(nested), Vec::new());
    value.print(&mut json);
    assert_eq!(key_of_json(&json, nested.kind(), usize::MAX).as_deref(), Some(nested.key()), "{value:?}");
    let [_, descending] = [Order::Ascending, Order::Descending].map(|order| {
        let (mut bytes, kind, arena) = (Vec::new(), Type::Nested(nested.kind()), Bump::new());
        key::put(&mut bytes, value, order);
        let followed = [&bytes[..], &[0xAB; 9]].concat();
        assert_eq!(key::len(&followed, kind, order), bytes.len());
        assert_eq!(key::take(&mut &followed[..], kind, order, &arena), value);
        bytes
    });
    descending
}
