//! Parquet's narrow floats, long decimals and checksums.

use std::process::Command;

use crate::sandbox::{Process, Sandbox, python_has};

/// Has pyarrow write `in/a.parquet`, with a `table` and `options` as Python spells them. `None` without it.
pub fn written(table: &str, options: &str) -> Option<Sandbox> {
    python_has("pyarrow").then(|| {
        let sandbox = Sandbox::new();
        let script = format!(
            "import pyarrow as pa, pyarrow.parquet as pq; from decimal import Decimal\n\
             pq.write_table(pa.table({table}), 'in/a.parquet', {options})"
        );
        let mut python = Command::new("python3");
        Process::spawn(python.args(["-c", &script]).current_dir(sandbox.mkdir("in").root()))
            .wait()
            .succeeds();
        sandbox
    })
}

#[test]
fn a_narrow_float_is_the_number_that_it_prints_as() {
    let table = "{'s': pa.array([0.1, -59.99, 3e38, 1e-45, 16777216], pa.float32()),
                  'h': pa.array([0.1, -3.14, float('inf'), 0.001, 2048], pa.float32()).cast(pa.float16()),
                  'l': pa.array([[0.1]] * 5, pa.list_(pa.float32()))}";
    let Some(sandbox) = written(table, "") else { return };
    let query = |sql| sandbox.run(&["query", sql]).succeeds().stdout;
    assert_eq!(
        query("SELECT s, h FROM 'in'"),
        "-59.99\t-3.14\n1e-45\t0.001\n0.1\t0.1\n16777216\t2048\n3e38\tinf\n"
    );
    assert_eq!(query("SELECT count(*) FROM 'in' WHERE s = 0.1"), "1\n");
    assert_eq!(query("SELECT DISTINCT l FROM 'in'"), "[0.1]\n");
}

#[test]
fn a_decimal_of_38_digits_loses_only_places_and_says_so() {
    let table = "{'x': pa.array([Decimal('-41234567890.333333333333333335'), 2], pa.decimal128(38, 18))}";
    let Some(sandbox) = written(table, "") else { return };
    let run = sandbox.run(&["query", "SELECT count(*), sum(x) FROM 'in'"]).succeeds();
    assert_eq!(run.says("rounded to 28 digits").stdout, "2\t-41234567888.33333333333333334\n");
    sandbox.job("format = 'parquet'\nfields = ['x']").once().succeeds();
    assert_eq!(sandbox.output("out"), "-41234567890.333333333333333335\n2\n");
}

#[test]
fn a_query_reads_a_larger_one_as_text() {
    let Some(sandbox) = written("{'x': pa.array([10**30 + 1, 2], pa.decimal128(38, 0))}", "") else { return };
    let run = sandbox.run(&["query", "SELECT x FROM 'in'"]).succeeds();
    assert_eq!(run.stdout, "1000000000000000000000000000001\n2\n");
}

#[test]
fn a_page_with_a_wrong_checksum_rejects_its_file() {
    let options = "compression='none', write_page_checksum=True, write_statistics=False";
    let Some(sandbox) = written("{'s': ['sound']}", options) else { return };
    sandbox.job("format = 'parquet'\nfields = ['s']").once().succeeds();
    let mut bytes = std::fs::read(sandbox.path("in/a.parquet")).unwrap();
    let at = memchr::memmem::find(&bytes, b"sound").unwrap();
    bytes[at] = b'w';
    sandbox.write("in/b.parquet", bytes).once().exits(3).says("checksum");
    assert_eq!(sandbox.output("out"), "sound\n");
}
