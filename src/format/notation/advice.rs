//! Says what would read a value that does not fit its type. Where it can, it tries each cure before naming it.

use super::totals::TOTALS;
use super::{Notation, PLAIN, plain_value};
use crate::value::{Type, Value, Variety};

/// Words for a missing value, in lower case.
const MISSING: [&str; 13] =
    ["null", "na", "n/a", "#n/a", "n.a.", "nan", "nat", "none", "nil", "\\n", "-", "?", "<na>"];

impl Notation {
    /// Whether programs and people write `text` for a missing value.
    pub fn suggests_null(text: &str) -> bool {
        text.len() < 5 && MISSING.iter().any(|word| word.eq_ignore_ascii_case(text))
    }

    pub fn cure(&self, text: &str, kind: Type) -> String {
        let reads_as = |kind| self.value(text.as_bytes(), kind).is_some();
        if Self::suggests_null(text) {
            let nulls: Vec<_> = self.nulls.iter().map(String::as_str).chain([text]).collect();
            return format!("if it stands for a missing value, set null = {nulls:?}");
        }
        if TOTALS.iter().any(|word| word.eq_ignore_ascii_case(text.trim_end_matches(':'))) {
            return "if the row is a total that ends the file, set skip_footer = 1".into();
        }
        let of_any_size = Self { variety: Variety::Plain, ..self.clone() };
        if let Some(cure) = self.size_cure(of_any_size.value(text.as_bytes(), kind)) {
            return cure;
        }
        let is_serial = text.len() == 5 && text.bytes().all(|byte| byte.is_ascii_digit());
        match (kind, &self.date_format, &self.timestamp_format) {
            (Type::Date, ..) if is_serial => {
                "if it is a spreadsheet's day number, declare the field as int, and add it to DATE '1899-12-30'".into()
            }
            (Type::Bool, ..) => {
                "write true or false, yes or no, or 1 or 0, or declare the field as text".into()
            }
            (Type::Date, Some(pattern), _) => {
                format!("it must be a real day that matches date_format = {pattern:?}")
            }
            (Type::Date, None, _) if reads_as(Type::Timestamp) => {
                "it has a time of day, so declare the field as timestamp".into()
            }
            (Type::Date, None, _) => {
                "it must be a real day, year first; for other forms set date_format, such as \"%d/%m/%Y\""
                    .into()
            }
            (Type::Timestamp, _, Some(pattern)) => {
                format!("it must be a real time that matches timestamp_format = {pattern:?}")
            }
            (Type::Timestamp, _, None) if text.parse::<i64>().is_ok() => {
                "for seconds since 1970 set timestamp_format = \"%s\"; for milliseconds declare the field as \
                 int, and use epoch_ms()"
                    .into()
            }
            (Type::Timestamp, _, None) => "it must be a real time in ISO 8601; for other forms set \
                                           timestamp_format, such as \"%d/%m/%Y %H:%M\""
                .into(),
            _ => self.number_cure(text, kind),
        }
    }

    /// The same for a value that its format has given a type, so that no key changes how it is spelt.
    pub fn typed_cure(&self, text: &str, kind: Type) -> String {
        if let Some(cure) = self.size_cure(plain_value(text.as_bytes(), kind)) {
            return cure;
        }
        let others = [Type::Decimal, Type::Float, Type::Bool, Type::Date, Type::Timestamp];
        let fits = |&other: &Type| other != kind && plain_value(text.as_bytes(), other).is_some();
        match (kind, others.into_iter().find(fits)) {
            _ if text.starts_with(['{', '[']) => {
                "pick a value inside it with FROM, or declare the field as text".into()
            }
            (Type::Date | Type::Timestamp, Some(Type::Decimal)) => self.cure(text, kind),
            (_, Some(other)) => format!("declare the field as {other}"),
            (_, None) => "declare the field as text".into(),
        }
    }

    /// For a decimal that is good but for its field's size.
    fn size_cure(&self, value: Option<Value>) -> Option<String> {
        let (Variety::Fixed { precision, scale }, Value::Decimal(decimal)) = (self.variety, value?) else {
            return None;
        };
        let whole = decimal.trunc().mantissa().unsigned_abs().checked_ilog10().map_or(0, |log| log + 1);
        let places = decimal.normalize().scale().max(scale.into());
        Some(match whole.max((precision - scale).into()) + places {
            digits @ ..=38 => format!("declare the field as decimal({digits}, {places})"),
            _ => "declare the field as decimal, with no size".into(),
        })
    }

    /// Names every reading that fits, since `1,250` is over a thousand in London and under two in Berlin.
    fn number_cure(&self, text: &str, kind: Type) -> String {
        let (mut values, mut cures) = (Vec::new(), Vec::new());
        let mut offer = |cure: String, value: Option<Value<'static>>| {
            if let Some(value) = value.filter(|value| !values.contains(value)) {
                let mut printed = Vec::new();
                value.print(&mut printed);
                cures.push(format!("{cure} to read it as {}", String::from_utf8_lossy(&printed)));
                values.push(value);
            }
        };
        let is_in_text =
            |mark: &Option<char>| mark.is_none_or(|mark| text.contains(mark) || !text.is_ascii());
        let marks = [None, Some(','), Some('.'), Some(' '), Some('\'')].into_iter().filter(is_in_text);
        let styles = [self.decimal_comma, !self.decimal_comma].into_iter().flat_map(|comma| {
            let fitting = marks.clone().filter(move |&mark| mark != Some(if comma { ',' } else { '.' }));
            fitting.map(move |thousands| Self { decimal_comma: comma, thousands, ..PLAIN.clone() })
        });
        let styles: Vec<_> = styles.collect();
        for style in &styles {
            offer(self.changes_to(style), style.number(text.as_bytes(), kind));
        }
        if kind == Type::Int {
            let fraction = |style: &Self| style.number(text.as_bytes(), Type::Decimal);
            offer("declare the field as decimal".into(), fraction(self));
        }
        if !cures.is_empty() {
            let is_long = text.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit());
            return if is_long { "it does not fit in 64 bits, so " } else { "" }.to_owned()
                + &cures.join(", or ");
        }
        let as_decimal = styles.iter().find(|style| style.number(text.as_bytes(), Type::Decimal).is_some());
        match (as_decimal, self.number(text.as_bytes(), Type::Float)) {
            (Some(style), _) => format!("declare the field as decimal, and {}", self.changes_to(style)),
            (_, Some(Value::Float(float))) if float.is_finite() => {
                "it needs more than 28 digits, so declare the field as float or text".into()
            }
            (_, Some(_)) => "declare the field as float".into(),
            _ => "write a plain number, with no unit and any '-' first, or declare the field as text".into(),
        }
    }

    fn changes_to(&self, other: &Self) -> String {
        let thousands = (other.thousands != self.thousands).then(|| match other.thousands {
            Some(mark) => format!("set thousands = \"{mark}\""),
            None => "remove thousands".into(),
        });
        let comma = other.decimal_comma;
        let comma = (comma != self.decimal_comma).then(|| format!("set decimal_comma = {comma}"));
        thousands.into_iter().chain(comma).collect::<Vec<_>>().join(" and ")
    }
}
