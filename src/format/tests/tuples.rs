//! Typed rows, and weights.

use super::*;
use crate::value::key::{self, Order};
use crate::value::{Column, Type, record};

fn key_of(values: &[Value]) -> Vec<u8> {
    let mut key = Vec::new();
    values.iter().for_each(|value| key::put(&mut key, *value, Order::Ascending));
    key
}

#[test]
fn typed_rows_come_back_with_their_weights() {
    let columns = [("a", Type::Text), ("n", Type::Int)].map(|(name, kind)| Column::new(name, kind));
    let long = [b'x'; 300];
    let texts = [Value::Null, Value::Text(b""), Value::Text(b"\xFF\0\n"), Value::Text(&long)];
    let rows: Vec<_> = (-500..500).map(|n| ([texts[n as usize % 4], Value::Int(n)], n * 3)).collect();
    let mut records = Vec::new();
    rows.iter().for_each(|(row, weight)| record::put(&mut records, &key_of(row), &weight.to_le_bytes()));

    let mut expected = rows.iter();
    let visited = Reading::typed(&columns).for_each_row(&Chunk::of_tuples(records), |row| {
        let (row, (values, weight)) = (row.ok().unwrap(), expected.next().unwrap());
        assert_eq!(([row.field(0), row.field(1)], row.weight()), (*values, *weight));
        assert_eq!(row.tuple(), Some(&*key_of(values)));
        let mut first = Vec::new();
        row.put_key(0, &mut first);
        assert_eq!(first, key_of(&values[..1]));
        assert_eq!(row.int_field(1), Some(weight / 3));
        assert!(row.line().ends_with(format!("\t{}", weight / 3).as_bytes()));
        Ok(())
    });
    assert!(visited.is_ok() && expected.next().is_none());
}

#[test]
fn rows_of_text_weigh_one_and_give_keys_too() {
    let reading = Reading::new(&options(Format::Csv, "a,n int")).unwrap();
    let mut keys = Vec::new();
    let visited = reading.for_each_row(&Chunk::of_lines(b"x,7\n\"y\"\"\",\n".into(), 1), |row| {
        let row = row.ok().unwrap();
        assert_eq!(row.weight(), 1);
        (0..2).for_each(|field| row.put_key(field, &mut keys));
        Ok(())
    });
    visited.unwrap();
    assert_eq!(keys, key_of(&[Value::Text(b"x"), Value::Int(7), Value::Text(b"y\""), Value::Null]));
}
