//! Rows above a header, and rows that look like it.

use super::fields::rows;
use crate::sandbox::Sandbox;

const CSV: &str = "format = 'csv'\nheader = true";

#[test]
fn rows_above_the_header_are_rejects_if_they_fit_and_titles_if_not() {
    let sandbox = Sandbox::with_job(&format!("{CSV}\nfields = ['shop', 'n int']"));
    sandbox
        .write("in/a", "Sales\nReport,\n\"two\nlines\",3\nExported,today\n,4\nshop,n\nx,5\n")
        .write("in/b", "y;1\n2;z;y\nn;more;shop\n6;z;y\n")
        .write("in/c", "z,1\nshop,n");
    sandbox.once().exits(3).says("above the header");
    let rejected =
        || Vec::from_iter(sandbox.rejects("out").iter().map(|it| format!("{}:{}", it.file, it.line)));
    let expected = ["in/a:3", "in/a:6", "in/b:1", "in/b:2", "in/c:1"];
    assert_eq!((rejected(), &*sandbox.output("out")), (expected.map(String::from).into(), "x\t5\ny\t6\n"));
    sandbox.append("in/a", "x,7\n").append("in/c", "\nz,8\n").once().exits(3);
    assert_eq!(rejected(), expected);
    assert_eq!(sandbox.output("out"), "x\t5\nx\t7\ny\t6\nz\t8\n");
}

#[test]
fn a_value_that_spells_its_column_is_a_row() {
    let words = "Word\nhello\nword\n";
    assert_eq!(
        rows(&format!("{CSV}\nfields = ['word']"), "word\nhello\nword\n\"Word\"\n\u{FEFF}word\n"),
        words
    );
    assert_eq!(rows("header = 'optional'\nfields = ['word']", "hello\nword\nWord\n"), words);
    assert_eq!(rows(&format!("{CSV}\nfields = ['n int']"), "n\n1\nN\n2\n"), "1\n2\n");
}

#[test]
fn only_the_very_header_is_skipped_where_it_could_be_data_and_that_is_told() {
    let sandbox = Sandbox::with_job(&format!("{CSV}\nfields = ['name', 'type']"));
    sandbox
        .write("in/a", "Name,Type\nname,type\nName,Type\n")
        .once()
        .succeeds()
        .says("a:3: the row is skipped");
    assert_eq!(sandbox.output("out"), "name\ttype\n");
}

#[test]
fn columns_that_share_a_name_or_have_none_are_picked_by_number() {
    let fields = r#"fields = ['a FROM n[0]', 'b FROM n[1]', 'c FROM ""[0]', 'd FROM ""[1]']"#;
    assert_eq!(rows(&format!("{CSV}\n{fields}"), "n,,n,\n1,2,3,4\n"), "1|3|2|4\n");
    let keys = format!("{CSV}\nrow_names = true\nfields = ['row FROM \"\"[0]', 'n int', 'shop']");
    assert_eq!(rows(&keys, "shop,n\nr1,x,1\nshop,n\nr2,y,2\n"), "r1|1|x\nr2|2|y\n");
}

#[test]
fn a_later_header_in_another_order_fails_the_job() {
    let usual = "x,y,z\n".repeat(200);
    for (keys, other) in [
        ("", "to,from,via"),
        ("", "from,via,to"),
        ("", "\"via\",\"to\",\"from\""),
        ("", "to ,from,via"),
        ("", "\u{FEFF}via,from,to"),
        ("pad = true", "via,from"),
    ] {
        let sandbox = Sandbox::with_job(&format!("{CSV}\nfields = ['from', 'to']\n{keys}"));
        sandbox.write("in/a", format!("from,to,via\n{usual}")).once().succeeds();
        let before = sandbox.output("out");
        sandbox.append("in/a", format!("{usual}{other}\n{usual}"));
        sandbox.once().exits(1).says("in/a: line 402 is another header");
        assert_eq!(sandbox.output("out"), before);
    }
    let sandbox = Sandbox::with_job(&format!("{CSV}\nfields = ['x int', 'y int']"));
    sandbox.write("in/a", "x,y\n1,2\nY,X\n4,3\n").once().exits(1).says("line 3 is another header");
    sandbox.write("in/a", "x,y\n1,2\ny,x\n4,3\n");
    sandbox.run(&["query", "SELECT sum(x::int) FROM 'in'"]).exits(1).says("line 3 is another header");
}

#[test]
fn a_row_with_only_some_of_the_names_is_data() {
    let keys = format!("{CSV}\nfields = ['from', 'to']");
    assert_eq!(rows(&keys, "from,to\nto,to\nto,x\nTo,From\n"), "To|From\nto|to\nto|x\n");
}
