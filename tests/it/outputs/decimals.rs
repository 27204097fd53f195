//! The types that decimals have in Parquet and Delta, which lose no digit unasked.

use parquet::basic::Type as Physical;
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::Value;

use crate::sandbox::Sandbox;

const TABLE: &str = "[tables.t]\ninput = 'in'\nfields = ['k', 'x decimal', 'price decimal(7, 2)', 'n int']\n";
const USUAL: &str = "decimal(38,10)";

fn with_jobs(jobs: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "a 0.5 -12345.67 1\na 1.25 0.1 2\n").config(&format!("{TABLE}{jobs}"));
    sandbox
}

fn sql_job(name: &str, format: &str, sql: &str) -> String {
    format!("[jobs.{name}]\noutput = '{name}'\noutput_format = '{format}'\nsql = {sql:?}\n")
}

/// Those of the last part, as Delta calls them.
fn types(sandbox: &Sandbox, output: &str) -> Vec<String> {
    let part = sandbox.list(output).into_iter().rfind(|name| name.starts_with("part-")).unwrap();
    let file =
        SerializedFileReader::new(std::fs::File::open(sandbox.path(output).join(part)).unwrap()).unwrap();
    let columns = file.metadata().file_metadata().schema_descr().columns().iter();
    let types = columns.map(|column| match column.physical_type() {
        Physical::DOUBLE => "double".into(),
        _ => format!("decimal({},{})", column.type_precision(), column.type_scale()),
    });
    types.collect()
}

fn types_in_log(sandbox: &Sandbox, version: u64) -> Vec<String> {
    let log = sandbox.read(format!("out/_delta_log/{version:020}.json"));
    let metadata: Value =
        serde_json::from_str(log.lines().find(|it| it.contains("metaData")).unwrap()).unwrap();
    let schema: Value = serde_json::from_str(metadata["metaData"]["schemaString"].as_str().unwrap()).unwrap();
    schema["fields"].as_array().unwrap().iter().map(|field| field["type"].as_str().unwrap().into()).collect()
}

#[test]
fn a_column_has_its_type_through_subqueries_and_jobs() {
    let (calls, expected): (Vec<_>, Vec<_>) = [
        ("avg(n)", "double"),
        ("sum(x / 3) * 100", "double"),
        ("coalesce(sum(x) / nullif(sum(n), 0), 0)", "double"),
        ("max(avg(x)) OVER ()", "double"),
        ("(SELECT avg(x) FROM t)", "double"),
        ("min(price)", "decimal(7,2)"),
        ("CASE WHEN k = 'a' THEN max(price) END", "decimal(7,2)"),
        ("CAST(avg(x) / 3 AS DECIMAL(20, 15))", "decimal(20,15)"),
        ("sum(n)::DECIMAL(1)", "decimal(1,0)"),
        ("sum(price)", USUAL),
        ("min(price) * 2", USUAL),
        ("median(x)", USUAL),
    ]
    .into_iter()
    .unzip();
    let first = format!("SELECT {} FROM t GROUP BY k", calls.join(", "));
    let next = "WITH f AS (SELECT DISTINCT * FROM first) SELECT * FROM f UNION SELECT * FROM f";
    let sandbox = with_jobs(&(sql_job("first", "parquet", &first) + &sql_job("out", "delta", next)));
    sandbox.once().succeeds();
    assert_eq!(types(&sandbox, "first"), expected);
    assert_eq!(types(&sandbox, "out"), expected);
    assert_eq!(types_in_log(&sandbox, 0), expected);
    let row = "1.5 58.333333333333336 0.5833333333333334 0.875 0.875 -12345.67 0.1 0.291666666666667 3 -12345.57 \
               -24691.34 0.875\n";
    assert_eq!(sandbox.run(&["query", "SELECT * FROM 'first'"]).succeeds().stdout.replace('\t', " "), row);
}

#[test]
fn so_it_has_in_a_keyed_job() {
    let sandbox = with_jobs(
        "[jobs.job]\nfrom = 't'\noutput = 'out'\noutput_format = 'parquet'\nkey = ['price', 'x / 3 AS third']
         reduce = 'aggregate'\nemit = ['price', 'third', 'avg(n)', 'max(price)', 'sum(x)', 'sum(x) / 7']",
    );
    sandbox.once().succeeds();
    assert_eq!(types(&sandbox, "out"), ["decimal(7,2)", "double", "double", "decimal(7,2)", USUAL, "double"]);
}

#[test]
fn a_column_of_several_kinds_has_room_for_all() {
    let sql = "SELECT price, price, price FROM t UNION ALL SELECT x, x / 3, NULL FROM t";
    let sandbox = with_jobs(&sql_job("out", "parquet", sql));
    sandbox.once().succeeds();
    assert_eq!(types(&sandbox, "out"), [USUAL, "double", "decimal(7,2)"]);
}

#[test]
fn a_value_that_would_lose_a_digit_fails_the_job_with_a_cure_that_works() {
    for (format, keys) in [("parquet", ""), ("delta", ""), ("delta", "output_by = ['x']")] {
        let job = |x: &str| {
            format!("{TABLE}{}{keys}", sql_job("out", format, &format!("SELECT n, {x} AS x FROM t")))
        };
        let sandbox = Sandbox::new();
        sandbox.write("in/a", "a 0.00000000004 1 1\n").config(&job("x"));
        sandbox.once().exits(1).says("0.00000000004 in `x`").says("decimal(38,11)");
        sandbox.config(&job("CAST(x AS decimal(38,11))")).once().succeeds();
        assert_eq!(sandbox.mrstream(&["cat", "out"]).succeeds().stdout, "1\t0.00000000004\n");
    }
}

#[test]
fn another_declared_size_is_another_version_of_the_table() {
    let sandbox = with_jobs(&sql_job("out", "delta", "SELECT price FROM t"));
    sandbox.once().succeeds();
    sandbox.write("jobs.toml", sandbox.read("jobs.toml").replace("(7, 2)", "(9, 4)")).once().succeeds();
    assert_eq!([types_in_log(&sandbox, 0), types_in_log(&sandbox, 1)], [["decimal(7,2)"], ["decimal(9,4)"]]);
}

#[test]
fn a_value_that_does_not_fit_its_declared_size_is_a_bad_record() {
    let values = ["1.50", "1.500", "1.505", "100", "-99.99"];
    let csv = String::from_iter(values.map(|value| format!("{value}\n")));
    let json = String::from_iter(values.map(|value| format!("{{\"x\": {value}}}\n")));
    for (format, rows) in [("csv", csv), ("jsonl", json)] {
        let keys = "fields = ['x Decimal(4,2)']\nkey = []\nreduce = 'aggregate'\nemit = ['sum(x)']";
        let sandbox = Sandbox::with_job(&format!("format = '{format}'\n{keys}"));
        sandbox.write("in/a", rows.repeat(100)).once().exits(3).says("decimal(5, 3)");
        assert_eq!(sandbox.output("out"), "-9699\n");
    }
}
