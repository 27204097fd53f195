//! Describes stages as format 2 did. Its states hold no query, so this is how one is known to be theirs.

use serde_json::{Value, from_value, json};

use crate::plan::aggregate::{Argument, Function};
use crate::plan::relational::Encoding;
use crate::plan::unnest::Splitter;
use crate::value::key::Order;

pub(super) fn describe(mut value: Value) -> Value {
    if let Some(Ok(splitter)) = value.pointer("/Unnest/1").cloned().map(from_value) {
        value["Unnest"][1] = json!(match splitter {
            Splitter::Words => "words".into(),
            Splitter::Separator(separator) => format!("split at {}", separator.needle().escape_ascii()),
            Splitter::Characters => "characters".into(),
            Splitter::Matches(regex, group) => format!("group {group} of {regex}"),
            Splitter::JsonArray | Splitter::Items => "JSON array".into(),
        });
    }
    match value {
        Value::Object(_) if value.get("nulls_first").is_some() => {
            let Encoding { kind, order, nulls_first } = from_value(value).expect("it is an encoding");
            let order = if order == Order::Descending { " desc" } else { "" };
            json!(format!("{kind}{order}{}", if nulls_first { " nulls first" } else { "" }))
        }
        Value::Object(call) if call.contains_key("fraction") => {
            let function: Function = from_value(call["function"].clone()).expect("it is an aggregate");
            let [arguments, order] = ["arguments", "order"].map(|name| {
                let arguments: Vec<Argument> = from_value(call[name].clone()).expect("it is an aggregate");
                Vec::from_iter(arguments.iter().map(|it| (it.index, it.order == Order::Descending)))
            });
            json!((
                function.name(),
                &call["distinct"],
                arguments,
                order,
                (&call["separator"], &call["fraction"])
            ))
        }
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, describe(field))).collect(),
        Value::Array(items) => items.into_iter().map(describe).collect(),
        _ => value,
    }
}
