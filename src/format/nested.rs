//! Reads JSON as a list, a struct or a map. This defines what such a field holds, in Parquet too, and what a cast from
//! text gives.

use std::borrow::Cow;

use super::json;
use super::notation::watch::Blanks;
use super::notation::{Notation, PLAIN};
use super::reading::Field;
use super::row::Cell;
use crate::spelling;
use crate::value::key::{self, Order};
use crate::value::nested::{END, MORE, Member};
use crate::value::{NestedType, Shape, Type, Value};

/// Why some JSON is no value of a type.
pub(super) struct Misfit {
    /// From the whole value to the part at fault, as in `.tags[0]`.
    path: String,
    cause: String,
}

impl Misfit {
    fn new(cause: impl Into<String>) -> Self {
        Self { path: String::new(), cause: cause.into() }
    }

    fn of(json: &[u8], kind: Type, cure: &str) -> Self {
        let text = json::string(json).unwrap_or(json.into());
        let (shown, article) = (spelling::shown(&String::from_utf8_lossy(&text)), kind.article());
        Self::new(format!("{shown} is not {article} {}; {cure}", kind.family()))
    }

    fn within(self, step: String) -> Self {
        Self { path: step + &self.path, ..self }
    }
}

/// The key of the value that `json` spells, if that takes at most `limit` bytes.
pub(crate) fn key_of_json(json: &[u8], kind: NestedType, limit: usize) -> Option<Vec<u8>> {
    let mut key = Vec::new();
    let decoder = NestedDecoder { notation: &PLAIN, is_typed: false, limit };
    simdutf8::basic::from_utf8(json).ok()?;
    decoder.put(json, kind, &mut key).ok().map(|()| key)
}

#[derive(Clone, Copy)]
pub(super) struct NestedDecoder<'a> {
    pub notation: &'a Notation,
    /// Whether the JSON is that of typed values, which no pattern applies to.
    pub is_typed: bool,
    /// The most bytes that a value may take.
    pub limit: usize,
}

type Decoded = Result<(), Misfit>;

impl NestedDecoder<'_> {
    /// Appends the ascending key of a value.
    fn put(self, json: &[u8], kind: NestedType, out: &mut Vec<u8>) -> Decoded {
        self.put_part(json.trim_ascii(), Type::Nested(kind), self.notation.blanks(), out)
    }

    /// The same for one that lies within a field.
    pub fn put_part(self, json: &[u8], kind: Type, blanks: &Blanks, out: &mut Vec<u8>) -> Decoded {
        Decoding { decoder: self, start: out.len(), out }.value(json, kind, blanks)
    }

    /// The cell of a field whose value is `json`, or a string that holds it. The cell lies in `text`.
    pub fn cell(
        self,
        (json, is_quoted): (&[u8], bool),
        field: &Field,
        text: &mut Vec<u8>,
    ) -> Result<Cell<'static>, String> {
        let (start, kind) = (text.len(), field.kind.nested().expect("the field is nested"));
        if is_quoted {
            self.notation.doubt();
            if json.trim_ascii().is_empty() || self.notation.is_null(json) {
                return Ok(Cell::Typed(Value::Null));
            }
        }
        self.put(json, kind, text)
            .map_err(|Misfit { path, cause }| format!("{}{path}: {cause}", field.name))?;
        Ok(if text[start] == key::NULL {
            Cell::Typed(Value::Null)
        } else {
            Cell::Nested((start, text.len()), kind)
        })
    }

    /// The value of a string's `text`, or of any other token, for a type that is neither text nor nested.
    #[inline]
    pub fn scalar(self, text: &[u8], is_quoted: bool, kind: Type) -> Option<Value<'static>> {
        let notation = self.notation;
        let value = if is_quoted { notation.value(text, kind) } else { notation.value_of_number(text, kind) };
        value.or_else(|| notation.value_of_typed(text, kind).filter(|_| self.is_typed))
    }
}

struct Decoding<'a> {
    decoder: NestedDecoder<'a>,
    out: &'a mut Vec<u8>,
    /// Where the value starts in `out`.
    start: usize,
}

impl Decoding<'_> {
    fn value(&mut self, json: &[u8], kind: Type, blanks: &Blanks) -> Decoded {
        match (kind.shape(), json.first()) {
            _ if json == b"null" => self.out.push(key::NULL),
            (None, _) => self.leaf(json, kind, blanks)?,
            (Some(&Shape::List(item)), Some(b'[')) => self.list(json, item, blanks)?,
            (Some(Shape::Struct(members)), Some(b'{')) => self.members(json, members, blanks)?,
            (Some(&Shape::Map { key, value }), Some(b'{')) => self.map(json, key, value, blanks)?,
            _ => return Err(Misfit::of(json, kind, "to take any JSON, declare it as text")),
        }
        if self.out.len() - self.start > self.decoder.limit {
            let limit = bytesize::ByteSize(self.decoder.limit as u64);
            return Err(Misfit::new(format!("the value takes more than {limit}; raise max_line")));
        }
        Ok(())
    }

    fn leaf(&mut self, json: &[u8], kind: Type, blanks: &Blanks) -> Decoded {
        let (notation, is_quoted) = (self.decoder.notation, json.starts_with(b"\""));
        let text = if is_quoted { json::string(json).ok_or_else(not_unicode)? } else { json.into() };
        if kind == Type::Text {
            notation.watch_leaf(blanks, &text, is_quoted);
            key::put_text(self.out, &text, Order::Ascending);
            return Ok(());
        }
        let value = self.decoder.scalar(&text, is_quoted, kind).ok_or_else(|| {
            let text = String::from_utf8_lossy(&text);
            let cure =
                if is_quoted { notation.cure(text.trim(), kind) } else { notation.typed_cure(&text, kind) };
            Misfit::of(json, kind, &cure.replace("the field", "it"))
        })?;
        key::put(self.out, value, Order::Ascending);
        Ok(())
    }

    fn list(&mut self, json: &[u8], item: Type, blanks: &Blanks) -> Decoded {
        let (mut result, mut index) = (Ok(()), 0);
        let is_valid = json::for_each_element(json, |element| {
            self.out.push(MORE);
            result = self.value(element, item, blanks.part(0));
            index += usize::from(result.is_ok());
            result.is_ok().then_some(())
        });
        self.out.push(END);
        result.map_err(|misfit| misfit.within(format!("[{index}]")))?;
        is_valid.ok_or_else(not_json)
    }

    /// As with fields, a key matches in any ASCII letter case, and an exact match wins.
    fn members(&mut self, json: &[u8], members: &[Member], blanks: &Blanks) -> Decoded {
        let (mut found, mut next) = (vec![(&b"null"[..], false); members.len()], 0);
        let is_valid = json::for_each_member(json, |key, value| {
            let mut places = (next..members.len()).chain(0..next);
            let place = places.find(|&place| members[place].name.as_bytes().eq_ignore_ascii_case(key));
            let is_exact = place.is_some_and(|place| members[place].name.as_bytes() == key);
            if !is_exact {
                self.decoder.notation.doubt();
            }
            if let Some(place) = place.filter(|&place| is_exact || !found[place].1) {
                (found[place], next) = ((value, is_exact), place + 1);
            }
            Some(())
        });
        is_valid.ok_or_else(not_json)?;
        self.out.push(MORE);
        for (place, (member, (value, _))) in members.iter().zip(found).enumerate() {
            let within = |misfit: Misfit| misfit.within(format!(".{}", member.quoted_name()));
            self.value(value, member.kind, blanks.part(place)).map_err(within)?;
        }
        Ok(())
    }

    fn map(&mut self, json: &[u8], key_kind: Type, value_kind: Type, blanks: &Blanks) -> Decoded {
        let (mut result, mut keys) = (Ok(()), Vec::new());
        let is_valid = json::for_each_member(json, |key, value| {
            let start = self.out.len();
            self.out.push(MORE);
            result = self.key(key, key_kind).and_then(|()| {
                keys.push(start..self.out.len());
                self.value(value, value_kind, blanks.part(0))
            });
            if let Err(misfit) = &mut result {
                misfit.path.insert_str(0, &format!("[{}]", spelling::shown(&String::from_utf8_lossy(key))));
            }
            result.is_ok().then_some(())
        });
        self.out.push(END);
        result?;
        is_valid.ok_or_else(not_json)?;
        let mut keys = Vec::from_iter(keys.into_iter().map(|range| &self.out[range]));
        keys.sort_unstable();
        if keys.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Misfit::new("a map has one of its keys twice; to take any JSON, declare it as text"));
        }
        Ok(())
    }

    fn key(&mut self, text: &[u8], kind: Type) -> Decoded {
        let json = match kind {
            Type::Text => {
                key::put_text(self.out, text, Order::Ascending);
                return Ok(());
            }
            Type::Nested(_) => Cow::Borrowed(text),
            _ => [b"\"", text, b"\""].concat().into(),
        };
        let start = self.out.len();
        self.value(&json, kind, Blanks::none())?;
        if self.out[start] == key::NULL { Err(Misfit::new("a map's key cannot be NULL")) } else { Ok(()) }
    }
}

fn not_unicode() -> Misfit {
    Misfit::new("a JSON string is not valid Unicode; mend its \\u escapes")
}

fn not_json() -> Misfit {
    Misfit::new("the value is not valid JSON; mend it, or declare it as text")
}
