//! What the chunks of one file share: the values of its folders, and what its rows give cause to warn of.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;

use super::reading::{Field, Format, Reading};
use crate::spelling;
use crate::value::key::{self, Order};
use crate::value::{Type, Value};

/// What Hive calls the folder of NULL.
const NULL_FOLDER: &[u8] = b"__HIVE_DEFAULT_PARTITION__";
/// A million files with one flaw must not fill the log.
const MAX_WARNINGS: usize = 20;

pub(super) struct FileContext {
    name: Vec<u8>,
    /// The folder fields, as ascending keys.
    pub folder_keys: Vec<Vec<u8>>,
    warnings: Arc<AtomicUsize>,
    pub warned_of_quote: AtomicBool,
    /// The JSON fields, with their places, that no object has had so far.
    unseen: Mutex<Vec<(usize, Field)>>,
    has_objects: AtomicBool,
    /// Whether the file has been cut from its start to its end.
    pub is_whole: AtomicBool,
}

impl FileContext {
    /// The error is why the file is rejected.
    pub fn new(reading: &Reading, name: &[u8]) -> Result<Self, String> {
        let folder_keys = reading.folder_fields().iter().map(|field| folder_key(reading, field, name));
        let is_json = matches!(reading.format, Format::Json | Format::Jsonl);
        let expected =
            reading.row_fields().iter().enumerate().filter(|(_, field)| is_json && !field.optional);
        Ok(Self {
            name: name.into(),
            folder_keys: folder_keys.collect::<Result<_, _>>()?,
            warnings: reading.warnings.clone(),
            warned_of_quote: AtomicBool::new(false),
            unseen: Mutex::new(expected.map(|(place, field)| (place, field.clone())).collect()),
            has_objects: AtomicBool::new(false),
            is_whole: AtomicBool::new(false),
        })
    }

    /// Notes which fields some objects had.
    pub fn saw(&self, seen: &[bool]) {
        self.has_objects.store(true, Relaxed);
        self.unseen.lock().retain(|(place, _)| !seen[*place]);
    }

    pub fn warn(&self, line: Option<u64>, warning: impl Display) {
        if self.warnings.fetch_add(1, Relaxed) < MAX_WARNINGS {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            tracing::warn!("{}{line}: {warning}", String::from_utf8_lossy(&self.name).escape_debug());
        }
    }
}

/// Only when the last chunk is done with is it known what no row has.
impl Drop for FileContext {
    fn drop(&mut self) {
        if !self.is_whole.load(Relaxed) || !self.has_objects.load(Relaxed) {
            return;
        }
        for (_, field) in self.unseen.lock().iter() {
            let cure = match field.as_nested() {
                Some(nested) => format!("for a nested value, write the field as {}", nested.toml()),
                None => "check its spelling, give its path with FROM, or mark it OPTIONAL".into(),
            };
            self.warn(None, format!("no object has {}, so it is always NULL; {cure}", field.path));
        }
    }
}

/// Each `name=value` folder above a file, decoded, from the outermost in.
pub(super) fn folders(file: &[u8]) -> impl DoubleEndedIterator<Item = (String, Option<Vec<u8>>)> {
    let above = &file[..memchr::memrchr(b'/', file).unwrap_or(0)];
    above.split(|&byte| byte == b'/').filter_map(|folder| {
        let (name, value) = folder.split_at(memchr::memchr(b'=', folder)?);
        let value =
            (&value[1..] != NULL_FOLDER).then(|| percent_encoding::percent_decode(&value[1..]).collect());
        Some((percent_encoding::percent_decode(name).decode_utf8_lossy().into_owned(), value))
    })
}

fn folder_key(reading: &Reading, field: &Field, file: &[u8]) -> Result<Vec<u8>, String> {
    let wanted = field.path.flat();
    let text = match folders(file).rfind(|(name, _)| name.to_lowercase() == wanted.to_lowercase()) {
        Some((_, text)) => text,
        None if field.optional => None,
        None => {
            return Err(format!(
                "no folder {wanted}=... lies between the input and the file; let `input` start above those \
                 folders, exclude the file, or mark the folder field OPTIONAL"
            ));
        }
    };
    let value = match (text.as_deref(), field.kind) {
        (None, _) => Some(Value::Null),
        (Some(text), _) if reading.notation.is_null(text) => Some(Value::Null),
        (Some(text), Type::Text) => str::from_utf8(text).is_ok().then_some(Value::Text(text)),
        // Hive writes its folders one way, however the files in them write their values.
        (Some(text), kind) => {
            reading.notation.value_of_typed(text, kind).or_else(|| reading.notation.value(text, kind))
        }
    };
    let value = value.ok_or_else(|| {
        let text = spelling::shown(&String::from_utf8_lossy(text.as_deref().unwrap_or_default()));
        let kind = field.kind;
        format!(
            "the folder's {wanted}, {text}, is no {kind}; rename the folder, or give the field another type"
        )
    })?;
    let mut encoded = Vec::new();
    key::put(&mut encoded, value, Order::Ascending);
    Ok(encoded)
}
