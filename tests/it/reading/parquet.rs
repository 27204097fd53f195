//! Parquet from real writers.

use std::process::Command;
use std::sync::LazyLock;

use crate::sandbox::Sandbox;

type Files = Vec<(String, Vec<u8>)>;

/// What `write_parquet.py` writes: 600 rows in each file.
static FILES: LazyLock<Files> = LazyLock::new(|| {
    let sandbox = Sandbox::new();
    let mut python = Command::new("python3");
    let run = python.args(["-c", include_str!("write_parquet.py")]).arg(sandbox.root()).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    let file = |name: String| (name.clone(), std::fs::read(sandbox.path(name)).unwrap());
    sandbox.list(".").into_iter().map(file).collect()
});

/// A job over the files whose names start with `prefix`. `None` if the test is to be skipped.
fn with_files(prefix: &str, keys: &str) -> Option<Sandbox> {
    crate::sandbox::python_has("duckdb, pyarrow").then_some(())?;
    let sandbox = Sandbox::with_job(&format!("format = 'parquet'\n{keys}"));
    for (name, bytes) in FILES.iter().filter(|(name, _)| name.starts_with(prefix)) {
        sandbox.write(format!("in/{name}"), bytes);
    }
    Some(sandbox)
}

#[test]
fn every_writer_gives_the_same_rows() {
    let fields = r#"fields = [
        "n int", "small int", "big decimal", 'shop FROM "shop name"', "price decimal", "wide decimal", "ratio float",
        "ok boolean", "day date", "at timestamp", "clock", "user", "id int FROM user.id", "tag FROM user.tags[2]",
        "grid", "cell int FROM grid[0][1]", "pairs", "tip decimal OPTIONAL",
    ]"#;
    let columns = "small big shop price wide ratio ok day at clock user id tag grid cell pairs tip";
    let key: Vec<_> =
        ["n % 3".into()].into_iter().chain(columns.split(' ').map(|it| format!("\"{it}\""))).collect();
    let emit = [&key[..], &["count(*)".into(), "sum(n)".into()]].concat();
    let keys = format!("{fields}\nkey = {key:?}\nemit = {emit:?}\nreduce = 'aggregate'");
    let Some(sandbox) = with_files("", &keys) else { return };
    sandbox.once().succeeds();
    let expected = [
        concat!(
            r#"0|-128|18446744073709551615|张三|-1250.5|123456789012345678.0123456789|0.25|true|1969-12-31|"#,
            r#"1969-12-31 23:59:59.25|09:30:00|{"id":7,"tags":["a",null,"b\""]}|7|b"|[[1,2],[],null,[3]]|2|"#,
            r#"{"1":"x","2":null}||1600|477600"#
        ),
        concat!(
            r#"1|7|0||3|-0.5|-inf|false|2024-02-29|2024-01-05 10:00:00|00:00:01.5|{"id":null,"tags":[]}|||[[4]]||"#,
            "{}||1600|479200"
        ),
        "2||||||||||||||||||1600|480800",
    ];
    assert_eq!(sandbox.output("out").replace('\t', "|").lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_value_that_does_not_fit_its_field_is_a_bad_record() {
    let keys = "fields = ['n int', 'price int', 'small float', 'day timestamp']\nwhere = 'n < 3'";
    let Some(sandbox) = with_files("pages", keys) else { return };
    sandbox.once().exits(3);
    assert_eq!(sandbox.output("out"), "1\t3\t7\t2024-02-29 00:00:00\n2\t\t\t\n");
    let rejects = sandbox.rejects("out");
    assert!(rejects.iter().map(|reject| reject.line).eq((1..600).step_by(3)));
    assert_eq!(rejects[0].cause, "price: \"-1250.5\" is not an int; declare the field as decimal");

    sandbox.job("format = 'parquet'\nfields = ['n int', 'price int']\nkey = []\nreduce = 'aggregate'\nemit = ['sum(n)']");
    sandbox.once().exits(3);
    assert_eq!(sandbox.output("out"), "120000\n");
}

#[test]
fn a_missing_column_rejects_the_file_with_a_cure() {
    let Some(sandbox) = with_files("v2", r#"fields = ['"user.id" int']"#) else { return };
    sandbox.once().exits(3).says("\"user_id int FROM user.id\"");
    sandbox.job("format = 'parquet'\nfields = ['user_id int FROM user.id']").once().succeeds();
}

#[test]
fn a_damaged_file_is_rejected_whole() {
    let keys = "fields = ['n int', 'grid']\nkey = ['file']\nreduce = 'aggregate'\nemit = ['file', 'count(grid)', 'sum(n)']";
    let Some(sandbox) = with_files("pages", keys) else { return };
    let sound = std::fs::read(sandbox.path("in/pages.parquet")).unwrap();
    let footer = u32::from_le_bytes(*sound[sound.len() - 8..].first_chunk().unwrap()) as usize + 8;
    // The first row groups stay sound, and give rows before the damage is met.
    let mut torn = sound.clone();
    torn[(sound.len() - footer) * 3 / 4..sound.len() - footer].fill(0);
    sandbox.write("in/torn.parquet", torn).write("in/short.parquet", &sound[..sound.len() - 1]);
    sandbox.once().exits(3);
    assert_eq!(sandbox.output("out"), "pages.parquet\t400\t179700\n");
    let rejects: Vec<_> = sandbox.rejects("out").into_iter().map(|it| (it.file, it.line)).collect();
    assert_eq!(rejects, [("in/short.parquet".into(), 0), ("in/torn.parquet".into(), 0)]);

    sandbox.write("in/torn.parquet", &sound).remove("in/short.parquet").once().succeeds();
    assert_eq!(sandbox.output("out"), "pages.parquet\t400\t179700\ntorn.parquet\t400\t179700\n");
}

#[test]
fn infer_lists_the_columns() {
    let Some(sandbox) = with_files("", "") else { return };
    let table = super::infer::table(&sandbox, "in");
    let fields = "n int;small int;big decimal;\"Shop Name\";price decimal;wide decimal;ratio float;ok boolean;day date;\
                  at timestamp;clock;user struct(id int, tags list(text));grid list(list(int));pairs map(int, text)";
    assert_eq!(table["fields"], fields.split(';').collect::<Vec<_>>().into());
}

#[test]
fn integers_that_a_float_column_would_round_are_told() {
    const WRITE: &str = "
import sys, pyarrow as pa, pyarrow.parquet as pq
for number in range(10, 30):
    value = int(sys.argv[1]) if number == 20 else 1.5
    pq.write_table(pa.table({'n': [value]}), f'in/{number}.parquet')
";
    if !crate::sandbox::python_has("pyarrow") {
        return;
    }
    for (value, is_long) in
        [("9007199254740993", true), ("-9007199254740993", true), ("9007199254740992", false)]
    {
        let sandbox = Sandbox::with_job("format = 'parquet'\nfields = ['n decimal']");
        let mut python = Command::new("python3");
        assert!(
            python
                .args(["-c", WRITE, value])
                .current_dir(sandbox.mkdir("in").root())
                .status()
                .unwrap()
                .success()
        );
        let told = sandbox.run(&["query", "SELECT max(n) FROM 'in'"]).succeeds().stderr;
        assert_eq!(told.contains("in/20.parquet may have"), is_long, "{told}");
        assert_eq!(sandbox.run(&["infer", "in"]).succeeds().stdout.contains("rounds"), is_long);
        sandbox.once().succeeds();
        assert!(sandbox.output("out").contains(value));
    }
}

#[test]
fn columns_that_are_decoded_late_give_what_duckdb_reads() {
    if crate::sandbox::python_has("duckdb, pyarrow") {
        let (sandbox, mut python) = (Sandbox::new(), Command::new("python3"));
        python.args(["-c", include_str!("late_columns.py"), env!("CARGO_BIN_EXE_mrstream"), "10"]);
        let run = python.current_dir(sandbox.root()).output().unwrap();
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    }
}
