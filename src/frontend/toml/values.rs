//! The kinds of value that keys take. Each refuses a wrong one by saying what a right one looks like.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::net::SocketAddr;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Value;

use crate::format;

/// Gives a type the schema that follows, written out wherever the type is used.
macro_rules! schema {
    ($([$($generics:tt)*])? for $name:ty: $schema:tt) => {
        impl$(<$($generics)*>)? JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Count<const MIN: i64, const MAX: i64>(pub u64);

schema!([const MIN: i64, const MAX: i64] for Count<MIN, MAX>:
    { "type": "integer", "minimum": MIN, "maximum": MAX });

impl<const MIN: i64, const MAX: i64> TryFrom<Value> for Count<MIN, MAX> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Integer(count) if count < MIN => Err(format!("must be at least {MIN}")),
            Value::Integer(count) if count > MAX => Err(format!("is over the limit of {MAX}")),
            Value::Integer(count) => Ok(Self(count.unsigned_abs())),
            Value::String(_) => Err("expected a whole number, without quotes".into()),
            _ => Err("expected a whole number".into()),
        }
    }
}

/// Bytes.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Size<const MIN: usize, const MAX: usize>(pub usize);

schema!([const MIN: usize, const MAX: usize] for Size<MIN, MAX>:
    { "type": ["string", "integer"], "examples": ["64MiB", "2GB"] });

impl<const MIN: usize, const MAX: usize> TryFrom<Value> for Size<MIN, MAX> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let bytes = match value {
            Value::Integer(bytes) => u64::try_from(bytes).ok(),
            Value::String(text) => text.trim().parse().ok().map(|size: ByteSize| size.0),
            _ => None,
        };
        let bytes = bytes.ok_or(r#"expected a size, such as "64MiB" or "1.5GB""#)?;
        match usize::try_from(bytes) {
            Ok(size) if size < MIN => {
                Err(format!("must be at least {}, and this is {}", spell(MIN), ByteSize(bytes)))
            }
            Ok(size) if size <= MAX => Ok(Self(size)),
            _ => Err(format!("is over the limit of {}", spell(MAX))),
        }
    }
}

/// A round size, as a config would give it.
fn spell(bytes: usize) -> String {
    ByteSize(bytes as u64).to_string().replace(".0", "").replace(' ', "")
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Time<const MIN_MILLIS: u64>(pub Duration);

schema!([const MIN_MILLIS: u64] for Time<MIN_MILLIS>: { "type": "string", "examples": ["500ms", "30s", "5m"] });

impl<const MIN_MILLIS: u64> TryFrom<Value> for Time<MIN_MILLIS> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        // Far enough for "never", and near enough that adding it to the clock cannot overflow.
        const MAX_HOURS: u64 = 100_000;
        let time = value.as_str().and_then(|text| text.trim().to_lowercase().parse::<SignedDuration>().ok());
        let time = time.ok_or(r#"expected a time with its unit, such as "500ms", "30s", "5m" or "24h""#)?;
        match Duration::try_from(time) {
            Ok(time) if time > Duration::from_hours(MAX_HOURS) => {
                Err(format!("is over the limit of {MAX_HOURS}h"))
            }
            Ok(time) if time >= Duration::from_millis(MIN_MILLIS) => Ok(Self(time)),
            _ => Err(format!("must be at least {MIN_MILLIS}ms")),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Address(pub SocketAddr);

schema!(for Address: { "type": "string", "examples": ["127.0.0.1:9464", "[::1]:0"] });

impl TryFrom<Value> for Address {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = value.as_str().unwrap_or_default().trim().to_lowercase();
        let address = text.replace("localhost:", "127.0.0.1:").parse();
        address.map(Self).map_err(|_| r#"expected an IP address and a port, such as "127.0.0.1:9464""#)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Character(pub char);

schema!(for Character: { "type": "string", "minLength": 1, "maxLength": 1 });

impl TryFrom<String> for Character {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self).map_err(|_| r#"expected one character; a tab is "\t", in double quotes"#)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Header(pub format::Header);

schema!(for Header: { "enum": [true, false, "optional"] });

impl TryFrom<Value> for Header {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::Boolean(true) => Ok(Self(format::Header::Required)),
            Value::Boolean(false) => Ok(Self(format::Header::None)),
            Value::String(word) if word == "optional" => Ok(Self(format::Header::Optional)),
            _ => Err(r#"expected true or false, without quotes, or "optional""#),
        }
    }
}

/// Strings. One alone needs no brackets.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct List(pub Vec<String>);

schema!(for List: { "type": ["array", "string"], "items": { "type": "string" } });

impl TryFrom<Value> for List {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let strings: Option<_> = items.iter().map(|item| item.as_str().map(str::to_owned)).collect();
        strings.map(Self).ok_or(r#"expected a string or a list of strings, such as ["a", "b"]"#)
    }
}

/// A program that speaks Hadoop Streaming's line protocol.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { command = ["python3", "x.py"] }"#)]
pub(super) struct Script {
    /// The program and its arguments, started in this file's directory without a shell.
    pub command: Vec<String>,
    /// How long the script may make no progress before it is killed; 0s sets no limit. Default: 10m.
    pub timeout: Option<Time<0>>,
    /// How often a script that failed is started again. Default: 0.
    pub retries: Option<Count<0, 100>>,
}

/// A stage that is either built in or the user's own.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub(super) enum OrScript<T> {
    BuiltIn(T),
    Script(Script),
}

impl<T: Copy> OrScript<T> {
    pub fn built_in(&self) -> Option<T> {
        if let Self::BuiltIn(choice) = self { Some(*choice) } else { None }
    }

    pub fn script(&self) -> Option<&Script> {
        if let Self::Script(script) = self { Some(script) } else { None }
    }
}

// Written out, since `serde(untagged)` would say only that no variant matched.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for OrScript<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OrScriptVisitor(PhantomData))
    }
}

struct OrScriptVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for OrScriptVisitor<T> {
    type Value = OrScript<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"a built-in choice or a table such as { command = ["python3", "x.py"] }"#)
    }

    fn visit_bool<E: serde::de::Error>(self, truth: bool) -> Result<Self::Value, E> {
        T::deserialize(truth.into_deserializer()).map(OrScript::BuiltIn)
    }

    fn visit_str<E: serde::de::Error>(self, word: &str) -> Result<Self::Value, E> {
        T::deserialize(word.into_deserializer()).map(OrScript::BuiltIn)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        Script::deserialize(MapAccessDeserializer::new(table)).map(OrScript::Script)
    }
}
