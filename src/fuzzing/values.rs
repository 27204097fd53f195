use crate::format::plain_value;
use crate::value::Type;

/// A text that reads as a number, a truth or a time is printed as one that reads back as the same.
pub fn values(data: &[u8]) {
    for kind in [Type::Int, Type::Decimal, Type::Float, Type::Bool, Type::Date, Type::Timestamp] {
        let Some(value) = plain_value(data, kind) else { continue };
        let mut printed = Vec::new();
        value.print(&mut printed);
        assert_eq!(plain_value(&printed, kind), Some(value), "{} as {kind}", data.escape_ascii());
    }
}
