//! What the items of `fields` and their neighbouring keys mean.

use crate::sandbox::Sandbox;

/// The rows of a job with these keys, with `|` for a tab.
#[track_caller]
pub(super) fn rows(keys: &str, file: &str) -> String {
    let sandbox = Sandbox::with_job(keys);
    sandbox.write("in/a", file).once().succeeds();
    sandbox.output("out").replace('\t', "|")
}

#[test]
fn a_field_named_line_or_file_wins_in_a_keyed_job() {
    let (keys, file) = ("format = 'csv'\nfields = ['Line', 'file', 'n int']", "red,x,1\nred,y,2\n");
    assert_eq!(
        rows(&format!("{keys}\nreduce = 'aggregate'\nkey = 'line'\nemit = ['line', 'sum(n)']"), file),
        "red|3\n"
    );
    assert_eq!(
        rows(&format!("{keys}\nemit = ['file', '_file', '_line']"), file),
        "x|a|red,x,1\ny|a|red,y,2\n"
    );
    assert_eq!(rows("fields = ['k']\nemit = ['_FILE', '_line']", "v\n"), "a|v\n");
}

#[test]
fn a_field_named_line_or_file_wins_in_sql_whether_or_not_the_table_keeps() {
    for on_delete in ["retract", "keep"] {
        let sandbox = Sandbox::new();
        sandbox.write("in/a", "red x\n");
        let answer = |fields: &str, columns: &str| {
            let name = format!("t{}", fields.len());
            let table = format!("[tables.{name}]\ninput = 'in'\non_delete = '{on_delete}'\n{fields}");
            let job = format!("[jobs.j]\noutput = 'out'\nsql = 'SELECT {columns} FROM {name}'");
            sandbox.config(&format!("{table}\n{job}")).once().succeeds();
            sandbox.output("out").replace('\t', "|")
        };
        let fields = "fields = ['line', 'file']";
        assert_eq!(answer(fields, "*, _line, _file"), "red|x|red x|a\n");
        assert_eq!(answer(fields, "upper(line)"), "RED\n");
        assert_eq!(answer(fields, "upper(_line)"), "RED X\n");
        assert_eq!(answer("fields = ['a', 'b']", "_line, line, _file, file"), "red x|red x|a|a\n");
        assert_eq!(answer("", "*, _line, _file"), "red x|red x|a\n");
    }
}

#[test]
fn a_spelling_of_null_holds_for_its_field_alone() {
    let fields = r#"fields = ["iso", "n int NULL 'NA', '-1'", "s NULL 'n''a'"]"#;
    let counts = "reduce = 'aggregate'\nkey = 'iso'\nemit = ['iso', 'count(n)', 'count(s)']";
    // Enough rows for blocks.
    let csv = "NA,NA,n'a\nNA,-1,NA\nNA,2,x\n".repeat(100);
    assert_eq!(rows(&format!("format = 'csv'\n{fields}\n{counts}"), &csv), "NA|100|200\n");
    let object = |n, s| format!("{{\"iso\":\"NA\",\"n\":{n},\"s\":\"{s}\"}}\n");
    let json = [object("\"NA\"", "n'a"), object("-1", "NA"), object("2", "x")].concat().repeat(100);
    assert_eq!(rows(&format!("format = 'jsonl'\n{fields}\n{counts}"), &json), "NA|100|200\n");
    Sandbox::with_job("fields = ['n int NULL NA']").once().exits(2).says("single quotes");
}

#[test]
fn pad_fills_a_short_row_with_nulls() {
    let keys = "format = 'csv'\nfields = ['a', 'b', 'n int']\nemit = ['a', 'b IS NULL', 'n']";
    assert_eq!(
        rows(&format!("{keys}\npad = true"), "w,x,1\nx\ny,\nz,z\n"),
        "w|false|1\nx|true|\ny|false|\nz|false|\n"
    );
    assert_eq!(rows(&format!("{keys}\npad = true\nheader = true"), "Title\nn,a,b\n1,x\n"), "x|true|1\n");
    let sandbox = Sandbox::with_job(&format!("{keys}\npad = true"));
    sandbox.write("in/a", "x\nx,y,1,2\n").once().exits(3).says("a:2: expected 3 columns, found 4");
    sandbox.job(keys).once().exits(3).says("pad = true");
    sandbox.job("fields = ['...', 'a']\npad = true").once().exits(2).says("last of the fields");
}

#[test]
fn a_folder_field_may_lie_in_the_input_itself() {
    let sandbox = Sandbox::new();
    sandbox.write("y=1/m=2/a", "x\n");
    let job = |input| {
        format!(
            "[jobs.j]\ninput = '{input}'\noutput = 'out'\nfields = ['a']\nfolder_fields = ['y int', 'm int']"
        )
    };
    sandbox.config(&job("y=1/*/a")).once().succeeds();
    assert_eq!(sandbox.output("out"), "x\t1\t2\n");
    sandbox.rename("y=1", "y=3").config(&job("y=3/*/a")).once().succeeds();
    assert_eq!(sandbox.output("out"), "x\t3\t2\n");
}

#[test]
fn json_keys_that_differ_in_case_go_to_their_own_fields() {
    let keys = "format = 'jsonl'\nfields = ['a int FROM t', 'b int FROM T', 'id int']";
    assert_eq!(rows(keys, "{\"t\":1,\"ID\":7}\n{\"T\":2}\n"), "1||7\n|2|\n");
}

#[test]
fn json_may_hold_numbers_that_are_not_finite_and_lines_of_null() {
    let file =
        "{\"x\":NaN,\"l\":[NaN,{\"a\":-Infinity},\"]\"]}\nnull\n {\"x\":-Infinity}\n null \n{\"x\":1}\n";
    let keys =
        "format = 'jsonl'\nfields = ['x float', 'y float FROM l[1].a']\nemit = ['x < 0', 'x = 1', 'y < 0']";
    assert_eq!(rows(keys, file), "true|false|\nfalse|true|\nfalse|false|true\n");
    assert_eq!(rows("format = 'jsonl'", file).lines().count(), 3);
    let sandbox = Sandbox::with_job(keys);
    sandbox.write("in/a", "{\"x\":1NaN}\n{\"x\":NaNa}\n{\"l\":[NaN,]}\n{\"l\":[NaN}\n").once().exits(3);
    assert_eq!(sandbox.counters("out")["REJECTED_RECORDS"], 4);
}

#[test]
fn a_json_key_that_appended_rows_lack_gets_a_warning() {
    let sandbox = Sandbox::with_job("format = 'jsonl'\nfields = ['amount int', 'tip OPTIONAL']");
    sandbox.write("in/a", "{\"amount\":1,\"tip\":1}\n").once().succeeds();
    let run = sandbox.append("in/a", "{\"sum\":2}\n").once().succeeds().says("a:2: no object has amount");
    assert!(!run.stderr.contains("tip"), "{}", run.stderr);
}
