//! JSON, in lines and in documents.

use serde_json::{Value as Json, json};

use super::Format::Jsonl;
use super::properties::{Trickle, for_each_seed, pick};
use super::*;

#[test]
fn json_fields_are_exact_and_may_be_missing() {
    let file = r#"{"S": " a\u00e9\n", "n": 9007199254740993, "d": 0.1000000000000000000001}
        { "s" : [1, {"n": 2}], "n": "-7", "d": null }
        {"s": "exact", "S": "other", "d": 1e2}
        {}
        {"n": 1.5}
        {"n": 1} {"n": 2}
        {"n": 1,}
        {"s": "\ud800"}
        {"x": tru}"#;
    let good =
        [" aé\n|9007199254740993|0.1000000000000000000001", "[1, {\"n\": 2}]|-7|NULL", "exact|NULL|100"];
    let rest = ["NULL|NULL|NULL", "5: n: *", "6: *JSON*", "7: *JSON*", "8: *Unicode*", "9: *JSON*"];
    check(&options(Jsonl, "s,n int,d decimal"), "a", file, &[&good[..], &rest].concat());
}

#[test]
fn a_path_leads_to_a_nested_value() {
    let keys =
        options(Jsonl, r#"id int FROM user.id,user,t FROM user.tags[1]."a.b",ok boolean FROM "is ok""#);
    let file = r#"{"user": {"ID": 1, "tags": [0, {"a.b": "x"}]}, "is ok": true}
        {"User": {"id": 2, "tags": [0, {"a.b": 5}]}, "user": {"id": 3.0}, "USER": {"id": 4}}
        {"user": [1], "is ok": "no"}
        {"user": {"id": {}}}"#;
    let expected = ["1|{*}|x|true", r#"3|{"id": 3.0}|NULL|NULL"#, "NULL|[1]|NULL|false", "4: id: *FROM*"];
    check(&keys, "a", file, &expected);
}

#[test]
fn the_keys_of_notation_are_about_strings() {
    let notation = "thousands = '.'\ndecimal_comma = true\nnull = ['NA']";
    let keys = keys(&format!("format = 'jsonl'\nfields = ['x decimal', 's']\n{notation}"));
    let file = "{\"x\": 1.250}\n{\"x\": \"1.250,5\"}\n{\"x\": \"NA\", \"s\": \"NA\"}";
    check(&keys, "a", file, &["1.25|NULL", "1250.5|NULL", "NULL|NA"]);
}

#[test]
fn a_bad_element_costs_one_row_and_a_bad_document_all() {
    let keys = options(Format::Json, "a int");
    let file = "[{\"a\": 1}, 7,\r\n {\"a\":\n \"x\"}, {\"a\": 1\n2}, \"]\"] []\n{\"a\": 2}{}";
    let expected = ["1", "1: *not a JSON object*", "2: a: *", "3: *not valid*", "4: *", "2", "NULL"];
    check(&keys, "a", file, &expected);
    for (file, cause) in [
        ("[{\"a\": 1}", "cut short"),
        ("{\"a\": [1}", "cut short"),
        ("[{},\n]", "line 2 lacks an element"),
        ("[{} {}]", "lacks a comma"),
        ("{}\n{\"a\n{}", "line 2 ends inside a string"),
        ("a,b", "text outside"),
    ] {
        check(&keys, "a", file, &[&format!("0: *{cause}*")]);
    }
    let short = ReadingOptions { max_line: Some(8), ..keys };
    check(&short, "a", "[{\"a\": 123456789},\n{\"a\":1}]", &["1: *max_line", "1"]);
}

#[test]
fn documents_give_their_objects_wherever_they_are_cut() {
    for_each_seed(200, |random| {
        let values =
            [json!("]}\\"), json!("\"{[\n"), json!([[], {"b": [1.5, null]}]), json!(-7), json!(" 表 ")];
        let objects: Vec<_> =
            (0..random.usize(..9)).map(|_| json!({"a": values[random.usize(..5)], "z": true})).collect();
        let spell = pick(random, &[serde_json::to_string, serde_json::to_string_pretty as fn(&Json) -> _]);
        let each = Vec::from_iter(objects.iter().map(|it| spell(it).unwrap()));
        let text = match random.bool() {
            true => spell(&json!(objects)).unwrap(),
            false => each.join(pick(random, &["", "\n"])),
        };
        let text = text.replace('\n', pick(random, &["\n", "\r\n", "\r"]));
        let reading = Reading::new(&options(Format::Json, "")).unwrap();
        let pass = read(&reading, ("a", Trickle(text.as_bytes(), random.fork())), random.usize(1..99), None)
            .unwrap();
        let lines: Vec<_> = text.replace("\r\n", "\n").split(['\n', '\r']).map(String::from).collect();
        let object = |row: &Seen| match row {
            Seen::Good { line, number, .. } if lines[*number as usize - 1].contains('{') => {
                serde_json::from_slice(line).unwrap()
            }
            other => panic!("{other:?}"),
        };
        assert_eq!(pass.rows.iter().map(object).collect::<Vec<Json>>(), objects, "{text}");
    });
}
