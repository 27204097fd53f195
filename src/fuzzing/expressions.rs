use bumpalo::Bump;
use jiff::civil::Date;
use rust_decimal::Decimal;

use crate::plan::expr::{Expr, parse};
use crate::value::{Type, Value};

const FIELDS: [(&str, Type); 4] =
    [("t", Type::Text), ("n", Type::Int), ("x", Type::Decimal), ("d", Type::Date)];

/// Any text is refused, or reads back from its canonical spelling and gives only values of its type.
pub fn expressions(data: &[u8]) {
    let Ok(item) = parse(&String::from_utf8_lossy(data)) else { return };
    let spelling = item.syntax.to_string();
    match parse(&spelling) {
        Ok(again) => assert_eq!(again.syntax, item.syntax, "{spelling}"),
        // The canonical spelling may have more brackets.
        Err(error) => assert!(error.contains("levels deep"), "{spelling}: {error}"),
    }
    let Ok(expr) = Expr::compile(&item.syntax, &mut { FIELDS }, 1 << 12) else { return };
    let decimal = |mantissa, scale| Value::Decimal(Decimal::from_i128_with_scale(mantissa, scale));
    let records = [
        [Value::Null; 4],
        [Value::Text(b"12"), Value::Int(0), decimal(-25, 1), Value::Date(Date::ZERO)],
        [Value::Text(b""), Value::Int(i64::MAX), decimal(1, 28), Value::Date(Date::MAX)],
        [Value::Text(b"\xC3\xA9,\xFF"), Value::Int(i64::MIN), decimal(10i128.pow(28) - 1, 0), Value::Null],
    ];
    for record in records {
        if let Some(kind) = expr.eval(&record, &Bump::new()).ok().and_then(|value| value.kind()) {
            assert_eq!(kind, expr.kind(), "{spelling}");
        }
    }
}
