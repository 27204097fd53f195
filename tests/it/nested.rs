//! Lists, structs and maps: read, inferred, computed with and written.

use std::process::Command;

use crate::sandbox::{BINARY, Run, Sandbox, python_has};

const EVENTS: &str = r#"{"id": 1, "user": {"id": 7, "name": "ann"}, "tags": ["a", "b,c"], "attrs": {"x": 1}}
{"id": 2, "user": {"name": "bob", "id": 8}, "tags": [], "attrs": {}}
{"id": 3, "user": null, "tags": ["a", null]}
"#;
const FIELDS: &str = "format = 'jsonl'
fields = ['id int', 'user struct(id int, name text)', 'tags list(text)', 'attrs map(text, int)']\n";

fn query(sandbox: &Sandbox, sql: &str) -> Run {
    sandbox.run(&["query", "--format", "jsonl", sql])
}

#[test]
fn nested_values_agree_with_duckdb_from_json_and_parquet_and_read_back() {
    if !python_has("duckdb, pyarrow, deltalake") {
        return;
    }
    let (script, sandbox) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/nested/compare.py"), Sandbox::new());
    assert!(
        Command::new("python3").args(["-B", script, BINARY]).arg(sandbox.root()).status().unwrap().success()
    );
}

#[test]
fn a_keyed_job_explodes_groups_and_writes_them_as_json() {
    let keys = "explode = 'unnest(tags) AS tag'\nkey = ['tag']\nreduce = 'aggregate'
        emit = ['tag', 'list(user.id)', 'collect_set(attrs[''x''])', 'max(user)']";
    let sandbox = Sandbox::with_job(
        &(FIELDS.to_owned() + &keys.replace("'collect_set(attrs[''x''])'", "\"collect_set(attrs['x'])\"")),
    );
    sandbox.write("in/a", EVENTS).once().succeeds();
    let ann = r#"{"id":7,"name":"ann"}"#;
    assert_eq!(
        sandbox.output("out"),
        format!("a\t[7,null]\t[1]\t{ann}\nb,c\t[7]\t[1]\t{ann}\n\t[null]\t[]\t\n")
    );
}

#[test]
fn they_pass_through_chains_and_the_feed() {
    let sandbox = Sandbox::new();
    sandbox.config(&format!(
        "[tables.events]\ninput = 'in'\n{FIELDS}
        [jobs.users]\noutput = 'users'\noutput_format = 'csv'\nchanges = 5
        sql = 'SELECT user, list(tags ORDER BY id) AS lists FROM events WHERE user IS NOT NULL GROUP BY user'
        [jobs.names]\nfrom = 'users'\noutput = 'names'\nemit = ['user.name', 'len(flatten(lists))']"
    ));
    sandbox.write("in/a", EVENTS).once().succeeds();
    sandbox.write("in/b", r#"{"id": 4, "user": {"id": 8, "name": "bob"}, "tags": ["z"]}"#).once().succeeds();
    assert_eq!(sandbox.output("names"), "ann\t2\nbob\t1\n");
    assert!(
        sandbox
            .output("users")
            .ends_with("\"{\"\"id\"\":8,\"\"name\"\":\"\"bob\"\"}\",\"[[],[\"\"z\"\"]]\"\n")
    );
    let found = sandbox.mrstream(&["get", "users", r#"{"id":7,"name":"ann"}"#]).succeeds().stdout;
    assert!(found.contains("b,c") && !found.contains("bob"), "{found}");
    let feed = sandbox.mrstream(&["changes", "users", "--last", "1"]).succeeds().stdout;
    assert!(feed.contains(r#"{"user":{"id":8,"name":"bob"},"lists":[[],["z"]]}"#), "{feed}");
}

#[test]
fn a_value_that_does_not_fit_is_rejected_by_its_path() {
    let sandbox = Sandbox::with_job(&format!("{FIELDS}emit = ['id']\nmax_line = '200B'"));
    let good = EVENTS.repeat(20);
    let long = format!(r#"{{"attrs": {{}}, "tags": [{}1]}}"#, "1,".repeat(80));
    let bad = [
        r#"{"user": {"id": "x"}}"#,
        r#"{"tags": {"a": 1}}"#,
        r#"{"attrs": {"k": 1, "k": 2}}"#,
        r#"{"attrs": {"k": [1]}}"#,
        &long,
    ];
    sandbox.write("in/a", bad.map(|line| format!("{good}{line}\n")).concat()).once().exits(3);
    let causes = Vec::from_iter(sandbox.rejects("out").into_iter().map(|reject| reject.cause));
    let starts = [
        r#"user.id: "x" is not an int"#,
        "tags: ",
        "attrs: a map has one of its keys twice",
        r#"attrs["k"]: "#,
        "tags[",
    ];
    assert!(
        causes.len() == 5 && causes.iter().zip(starts).all(|(cause, start)| cause.starts_with(start)),
        "{causes:#?}"
    );
    assert!(causes[4].ends_with("raise max_line"), "{}", causes[4]);
    assert_eq!(sandbox.output("out").lines().count(), 5 * 60);
}

#[test]
fn a_list_that_outgrows_max_line_fails_until_it_shrinks() {
    for (sql, cause) in [
        ("SELECT list(n) FROM t", "list(n): the list is longer than 100 B; raise max_line"),
        (
            "SELECT [n] || string_split(repeat(',', n), ',')::INT[] FROM t",
            "a computed list is longer than max_line",
        ),
    ] {
        let sandbox = Sandbox::new();
        let table = "[tables.t]\ninput = 'in'\nfields = ['n int']\nmax_line = '100B'";
        sandbox.config(&format!("{table}\n[jobs.j]\noutput = 'out'\nsql = \"{sql}\""));
        sandbox.write("in/a", "1\n").write("in/b", "60\n".repeat(60)).once().exits(1).says(cause);
        sandbox.remove("in/b").once().succeeds();
        assert!(sandbox.output("out").starts_with("[1"));
    }
}

/// A job by itself reads only the members that it uses.
#[test]
fn members_of_parquet_are_left_out_unless_they_might_be_bad_or_a_message_shows_them() {
    let sandbox = Sandbox::new();
    let sql = "SELECT [{'a': n, 'b': 'x' || n, 'c': if(n = 7, 'no', '1')}] AS l FROM range(3000) n";
    sandbox
        .config(&format!("[jobs.made]\noutput = 'in'\noutput_format = 'parquet'\nsql = \"{sql}\""))
        .once()
        .succeeds();
    let run = |c: &str, selected: &str| {
        let table =
            format!("input = 'in'\nformat = 'parquet'\nfields = ['l list(struct(a int, b text, c {c}))']");
        let job = format!("output = 'out'\nsql = 'SELECT {selected} FROM t, unnest(l) i'");
        sandbox.config(&format!("[tables.t]\n{table}\n[jobs.j]\n{job}")).once()
    };
    run("text", "sum(i.a)").succeeds();
    assert_eq!(sandbox.output("out"), "4498500\n");
    run("int", "sum(i.a)").exits(3);
    assert_eq!(sandbox.output("out"), "4498493\n");
    run("text", "sum(1 // (i.a - 2500))").exits(1).says(r#"{"a":2500,"b":"x2500","c":"1"}"#);
}

#[test]
fn infer_finds_lists_structs_and_maps() {
    let sandbox = Sandbox::new();
    let keyed = Vec::from_iter((0..201).map(|key| format!(r#""k{key}": {key}"#))).join(",");
    let deep = "[".repeat(20) + &"]".repeat(20);
    sandbox.write("a.jsonl", format!(
        r#"{{"u": {{"b": 1, "a b": ["2024-01-05"]}}, "m": {{{keyed}}}, "mixed": [1, [2]], "e": [], "deep": {deep}}}
        {{"u": {{"c": null, "b": 1.5}}, "m": {{}}, "mixed": []}}"#
    ));
    let printed = sandbox.run(&["infer", "a.jsonl"]).succeeds().stdout;
    let deep = format!("deep {}text{}", "list(".repeat(16), ")".repeat(16));
    for field in [
        r#"u struct(b decimal, "a b" list(date), c text)"#,
        "m map(text, int)",
        "mixed list(text)",
        "e list(text)",
        &deep,
    ] {
        assert!(printed.replace("\\\"", "\"").contains(field), "{field} in {printed}");
    }
}

#[test]
fn a_query_sees_what_only_a_late_row_has() {
    let usual =
        format!(r#"{{"u": {{"n": 1, "l": [], "o": {{}}}}, "t": null, "pad": "{}"}}"#, "x".repeat(1000))
            + "\n";
    for (late, selected, expected) in [
        (r#"{"u": {"n": 1.5}}"#, "max(u.n)", "1.5"),
        (r#"{"u": {"new": true}}"#, "max(u)", r#"{"n":null,"l":null,"o":null,"new":true}"#),
        (r#"{"u": {"l": [10, 9]}}"#, "max(list_max(u.l))", "10"),
        (r#"{"u": {"o": {"a": "b"}}}"#, "min(u.o)", r#"{"a":"b"}"#),
        (r#"{"t": ["x"]}"#, "max(t)", r#"["x"]"#),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("a.jsonl", usual.repeat(2500) + late);
        let run = query(&sandbox, &format!("SELECT {selected} AS x FROM 'a.jsonl'")).succeeds();
        assert_eq!(run.stdout, format!("{{\"x\":{expected}}}\n"), "{late}");
    }
}

#[test]
fn a_function_of_text_takes_a_nested_value_as_its_json() {
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", EVENTS);
    let sql = "SELECT user ->> 'name' AS a, json_array_length(tags) AS b, '=' || tags AS c, tag FROM 'a.jsonl', unnest(tags) tag
        WHERE tags LIKE '%\"b,c\"%' AND tags <> '[]' AND tag <> 'a'";
    let expected = r#"{"a":"ann","b":2,"c":"=[\"a\",\"b,c\"]","tag":"b,c"}"#;
    assert_eq!(query(&sandbox, sql).succeeds().stdout.trim(), expected);
}

#[test]
fn mistakes_name_their_cure() {
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", EVENTS);
    let (deep, levels) = ("[".repeat(17) + "1" + &"]".repeat(17), "[]".repeat(50_000));
    for (selected, said) in [
        ("user.nmae", "`user` has no member `nmae`; did you mean `name`?"),
        ("tags.a", "a member needs a struct, but `tags` is list(text)"),
        ("user.name.first", "if it holds JSON, CAST it"),
        ("unnest(user)", "NAME.* gives all of a struct's members"),
        ("tags = [1]", "cannot compare these"),
        ("sum(tags)", "sum needs a number"),
        ("{'a': 1, 'A': 2}", "two members called `A`"),
        (&deep, "at most 16 levels deep"),
        (&format!("NULL::INT{levels}"), "levels deep"),
    ] {
        query(&sandbox, &format!("SELECT {selected} FROM 'a.jsonl'")).exits(2).says(said);
    }
    query(&sandbox, "SELECT map([id, 2], [1, 1]) FROM 'a.jsonl'")
        .exits(1)
        .says("a map cannot have a key twice");
    for (keys, said) in [
        ("format = 'csv'\nfields = ['a list(int)']", "use CAST(a AS INT[])"),
        ("format = 'json'\nfields = ['a list(integer)']", "did you mean \"int\"?"),
        ("format = 'json'\nfields = ['a struct(b int']", "write a nested type as"),
        (&format!("{FIELDS}output_format = 'parquet'\noutput_by = ['tags']"), "cannot name a folder"),
    ] {
        sandbox.job(keys).once().exits(2).says(said);
    }
}

#[test]
fn a_member_hides_no_column_of_its_name_from_a_sort_key() {
    let from = "FROM (VALUES ({'id': 2}, 1), ({'id': 1}, 2), ({'id': 1}, 3)) t(u, id)";
    for (sql, rows) in [
        (format!("SELECT u.id {from} ORDER BY id"), "2\n1\n1\n"),
        (format!("SELECT DISTINCT ON (id) u.id {from} ORDER BY id"), "2\n1\n1\n"),
        (format!("SELECT u.id AS id {from} ORDER BY id"), "1\n1\n2\n"),
        (format!("SELECT * EXCLUDE (u) REPLACE (u.id AS id) {from} ORDER BY id"), "1\n1\n2\n"),
        (format!("SELECT u.id FROM (SELECT u {from}) ORDER BY id DESC"), "2\n1\n1\n"),
    ] {
        let run = Sandbox::new().run(&["query", "--format", "csv", &sql]).succeeds();
        assert_eq!(run.stdout, format!("id\n{rows}"), "{sql}");
    }
    Sandbox::new().run(&["query", "SELECT repeat([1], 2)"]).exits(2).says("list_concat");
}
