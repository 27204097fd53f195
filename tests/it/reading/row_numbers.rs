//! `_row`.

use crate::sandbox::Sandbox;

const TABLE: &str =
    "[tables.t]\ninput = 'in'\nformat = 'csv'\nheader = true\ncomment = '#'\nfields = ['a', 'n int']\n";

#[test]
fn only_rows_are_counted_and_a_reject_keeps_its_number() {
    let sandbox = Sandbox::new();
    let sql = "[jobs.sql]\noutput = 'sql'\nsql = 'SELECT file, _row, n FROM t'\n";
    let keyed =
        "[jobs.keyed]\noutput = 'keyed'\nfrom = 't'\nkey = ['file', '_row']\nemit = ['file', '_row', 'n']\n";
    sandbox.config(&format!("{TABLE}{sql}{keyed}"));
    sandbox
        .write("in/a", "A title\na,n\nx,10\n\n# a remark\n\"two\nlines\",20\nx,bad\nx,40\n")
        .write("in/b", "n,a\n50,x");
    sandbox.once().exits(3);
    let rows = "a\t1\t10\na\t2\t20\na\t4\t40\nb\t1\t50\n";
    assert_eq!([sandbox.output("sql"), sandbox.output("keyed")], [rows; 2]);
}

#[test]
fn the_count_goes_on_across_chunks_and_appends_beside_a_job_that_does_not_count() {
    let sandbox = Sandbox::new();
    let plain = "[jobs.a_plain]\noutput = 'plain'\nsql = 'SELECT count(*) FROM t'\n";
    let counting = "[jobs.counting]\noutput = 'out'\nsql = 'SELECT count(*), count_if(_row <> n) FROM t'\n";
    sandbox.config(&format!("memory = '32MiB'\n{TABLE}{plain}{counting}")).write("in/a", "a,n\n");
    let filler = "x".repeat(200);
    for numbers in [1..=20_000, 20_001..=20_002, 20_003..=20_050] {
        let (last, rows) = (*numbers.end(), numbers.map(|n| format!("\n{filler},{n}{}", "\n".repeat(n % 2))));
        sandbox.append("in/a", String::from_iter(rows)).once().succeeds();
        assert_eq!(sandbox.output("out"), format!("{last}\t0\n"));
    }
}

#[test]
fn objects_on_one_line_differ_and_a_column_of_that_name_wins() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", "[{\"a\": 7}, {\"a\": 8},\n\n{\"a\":\n9}]").write("b.csv", "_row\n5\n");
    let rows = |sql| sandbox.run(&["query", sql]).succeeds().stdout;
    assert_eq!(rows("SELECT _row, * FROM 'a.json'"), "1\t7\n2\t8\n3\t9\n");
    assert_eq!(rows("SELECT _row FROM 'b.csv'"), "5\n");
    assert_eq!(rows("SELECT -a AS _row FROM 'a.json' WHERE _row < -8"), "-9\n");
}
