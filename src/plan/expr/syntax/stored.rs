//! The form in which a stored plan has its expressions. Nothing of it goes through the parser again.

use bumpalo::Bump;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::literal::Literal;
use super::{Form, Syntax};
use crate::value::Type;
use crate::value::key::{self, Order};

/// Under this name serde does not try to borrow it.
pub(super) type Symbol = &'static str;

pub(super) fn symbol<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Symbol, D::Error> {
    let text = String::deserialize(deserializer)?;
    let known =
        ["+", "-", "*", "/", "//", "%", "&", "|", "<<", ">>"].into_iter().find(|symbol| *symbol == text);
    known.ok_or_else(|| D::Error::custom(text))
}

/// Its parts, each before its operands and with their number. A tree would be too deep for readers of JSON.
impl Serialize for Syntax {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.walk().map(|part| (&part.form, part.operands.len(), part.is_instant)))
    }
}

impl<'de> Deserialize<'de> for Syntax {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (parts, mut built) = (Vec::<(Form, usize, bool)>::deserialize(deserializer)?, Vec::new());
        for (form, count, is_instant) in parts.into_iter().rev() {
            let operands = built.drain(built.len().saturating_sub(count)..).rev().collect();
            built.push(Self { is_instant, ..Self::new(form, operands) });
        }
        built.pop().ok_or_else(|| D::Error::custom("an empty expression"))
    }
}

/// Its type, and its key in hex.
impl Serialize for Literal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.kind().unwrap_or(Type::Text), hex::encode(self.key())).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (kind, text) = <(Type, String)>::deserialize(deserializer)?;
        let bytes = hex::decode(&text).map_err(D::Error::custom)?;
        Self::of(key::take(&mut &*bytes, kind, Order::Ascending, &Bump::new()))
            .ok_or_else(|| D::Error::custom(text))
    }
}
