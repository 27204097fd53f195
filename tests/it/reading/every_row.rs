//! A query over a path is right for the rows that its sample leaves out, and `infer` prints its table.

use crate::sandbox::{Run, Sandbox};

/// Twenty files of `usual` rows, but for the `odd` one, which no sample takes.
fn files(usual: &str, odd: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    (10..30).for_each(|number| _ = sandbox.write(format!("in/{number}"), usual));
    sandbox.write("in/20", odd);
    sandbox
}

/// Also checks that a query over the table that `infer` prints gives the same rows.
#[track_caller]
fn query(sandbox: &Sandbox, sql: &str) -> Run {
    let mut run = sandbox.run(&["query", "--format", "csv", &sql.replace("FROM t", "FROM 'in'")]).succeeds();
    let table = sandbox.run(&["infer", "in", "--name", "t"]).succeeds().stdout;
    let declared =
        sandbox.write("t.toml", &table).run(&["query", "--format", "csv", "--config", "t.toml", sql]);
    assert_eq!(declared.succeeds().stdout, run.stdout, "{table}");
    assert!(!run.stderr.contains("error"), "{}", run.stderr);
    run.stdout = run.stdout.replace('\n', " ");
    run
}

#[test]
fn a_late_value_widens_its_column() {
    let cases = [
        ("12", "012", "012 12"),
        ("12", "-01", "-01 12"),
        ("12", "+47", "+47 12"),
        ("12", "2.5", "2.5 12"),
        ("12", "1e3", "12 1000"),
        ("12", "12E3", "12 12E3"),
        ("12", "99999999999999999999", "12 99999999999999999999"),
        ("12", "NA", "12 \"\""),
        ("12", "\"007\"", "007 12"),
        ("1.50", "01.5", "01.5 1.50"),
        ("1.5e3", "007", "007 1.5e3"),
        ("true", "no", "no true"),
        ("2024-01-05", "20240106", "2024-01-05 20240106"),
        ("2024-01-05", "2024-01-06 10:00", "2024-01-05 00:00:00 2024-01-06 10:00:00"),
        ("02/01/2024", "13/01/2024", "2024-01-02 2024-01-13"),
        ("\"1,250\"", "\"1,250,000\"", "1250 1250000"),
        ("x", "\\N", "x \"\""),
        ("", "1.50", "1.5 \"\""),
        ("NA", "7", "7 \"\""),
    ];
    for (usual, odd, expected) in cases {
        let rows = |value, count| format!("1,{value}\n").repeat(count);
        // The odd value lies inside a block.
        let odd = format!("id,v\n{0}{1}{0}", rows(usual, 70), rows(odd, 1));
        let sandbox = files(&format!("id,v\n{}", rows(usual, 3)), odd);
        assert_eq!(query(&sandbox, "SELECT DISTINCT v FROM t").stdout, format!("v {expected} "));
    }
}

#[test]
fn a_value_past_the_sample_of_one_file_widens_it_too() {
    let sandbox = Sandbox::new();
    let filler = "x".repeat(200);
    sandbox.write(
        "in/a.csv",
        format!("s,zip,tip\n{}y,02134,9\ny,1,10\n", format!("{filler},90210,\n").repeat(12_000)),
    );
    assert_eq!(query(&sandbox, "SELECT min(zip) AS z, max(tip) AS m FROM t").stdout, "z,m 02134,10 ");
    let fields = |sample| sandbox.run(&["infer", "in", "--sample", sample]).succeeds().stdout;
    assert!(fields("10kB").contains(r#"["s", "zip int", "tip"]"#));
    assert!(fields("1GB").contains(r#"["s", "zip", "tip int"]"#));
    let config = sandbox.run(&["query", "--to-config", "SELECT s FROM 'in'"]).succeeds().stdout;
    assert!(config.contains(r#"["s", "zip", "tip int"]"#), "{config}");
}

#[test]
fn a_late_column_or_layout_widens_the_table() {
    let log = r#"h - - [05/Jan/2024:00:10:00 +0000] "GET / HTTP/1.1" 200 5"#;
    let (usual, object) = ("a,n\nx,1\n", "{\"a\":\"x\",\"n\":1}\n");
    let cases = [
        (usual, "a,n,tip\ny,2,3\n", "*", "a,n,tip x,1, y,2,3"),
        (usual, "a,n,tip\ny,2,3\n", "tip + 1 AS m", "m 4 \"\""),
        (usual, "a,n,line\ny,2,red\n", "line", "line red \"\""),
        (usual, "Title\nN\n2\n", "*", "a,n x,1 ,2"),
        (usual, "n;a\n2;y\n", "*", "a,n x,1 y,2"),
        (usual, "a,n,n\ny,2,3\n", "*", "a,n,n_1 x,1, y,2,3"),
        (usual, "a,n\ny\nz,2\n", "*", "a,n x,1 y, z,2"),
        (usual, "a,n\n# a remark\ny,2\n", "*", "a,n x,1 y,2"),
        (usual, "a,n\n\"y \\\"z\\\"\",2\n", "length(a) AS m", "m 1 5"),
        ("x,1\nx,1\n", "y,2,3\n", "*", "column1,column2,column3 x,1, y,2,3"),
        (object, "{\"a\":\"y\",\"tip\":3}\n", "*", "a,n,tip x,1, y,,3"),
        (object, "{\"a\":\"y\",\"n\":2,\"N\":3}\n", "*", "a,n,N_ x,1, y,2,3"),
        (object, "{\"A\":\"y\",\"n\":2}\n", "*", "a,n x,1 y,2"),
        (object, &"{\"a\":\"y\",\"n\":\"02\"}\n".repeat(70), "n", "n 02 1"),
        (object, &"{\"a\":\"y\",\"n\":\"20\"}\n".repeat(70), "n || '' AS m", "m 1 20"),
        (object, "null\n{\"a\":\"y\",\"n\":NaN}\n", "n", "n 1 NaN"),
        (object, "[\n{\"a\":\"y\",\n\"n\":2}]\n", "*", "a,n x,1 y,2"),
        ("{\"n\":null}\n", "{\"n\":9}\n{\"n\":10}\n", "max(n) AS m", "m 10"),
        (log, &format!(r#"{log} "-" "curl""#), "agent", "agent curl \"\""),
        (log, &format!("{log} 0.5"), "extra_1", "extra_1 0.5 \"\""),
        (&format!("{} t=1", log.trim_end()), &format!("{log} t=1.5"), "t", "t 1 1.5"),
    ];
    for (usual, odd, columns, expected) in cases {
        let rows = query(&files(usual, odd), &format!("SELECT DISTINCT {columns} FROM t")).stdout;
        assert_eq!(rows.trim_end(), expected, "{odd}");
    }
}

#[test]
fn a_row_that_spells_the_header_counts_once_its_column_is_text() {
    assert_eq!(query(&files("n\n1\n", "n\nx\nn\n"), "SELECT count(*) AS c FROM t").stdout, "c 21 ");
}

#[test]
#[cfg(target_os = "linux")]
fn files_that_hold_no_surprise_are_read_once() {
    let filler = "x".repeat(300);
    let csv = format!("-7,0.5,1.5e3,true,2024-01-05,2024-01-05 10:00,NA,,{filler}\n0,2,1,FALSE,,,1,,\"y\"\n");
    let json = format!("{{\"i\":-7,\"x\":0.5,\"d\":\"2024-01-05\",\"e\":null,\"s\":\"{filler}\"}}\n");
    for (header, rows) in [("i,x,f,b,d,t,na,e,s\n", csv), ("", json)] {
        let large = header.to_owned() + &rows.repeat(10_000);
        let sandbox = files(&(header.to_owned() + &rows), &large);
        // A shell's count includes the children that it has waited for.
        let script = "\"$0\" query \"SELECT DISTINCT * FROM 'in'\" > /dev/null && cat /proc/$$/io";
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", script, crate::sandbox::BINARY]).current_dir(sandbox.root());
        let counts = crate::sandbox::Process::spawn(&mut shell).wait().succeeds().stdout;
        let read: usize = counts.split_whitespace().nth(1).unwrap().parse().unwrap();
        assert!((large.len()..large.len() * 3 / 2).contains(&read), "{read} of {}", large.len());
    }
}

#[test]
fn an_empty_value_is_null_under_both_tables() {
    assert_eq!(query(&files("s,n\n,1\n", "s,n\nx,1\n"), "SELECT count(s) AS c FROM t").stdout, "c 1 ");
}

#[test]
fn an_unused_column_costs_no_row() {
    let sandbox = files("a,n,m\nx,1,1\n", b"a,n,m\ncaf\xE9,1,many\n");
    assert_eq!(sandbox.run(&["query", "SELECT sum(n) FROM 'in'"]).succeeds().stdout, "20\n");
    let used = sandbox.run(&["query", "SELECT count(a) FROM 'in'"]).exits(3).says("in/20 is not UTF-8");
    assert_eq!((&*used.stdout, used.stderr.matches("in/20:2").count()), ("19\n", 1));
}

#[test]
fn a_late_doubt_is_told() {
    for (usual, odd, note) in [
        ("a,n\nx,1\n", "a,n\ny,#DIV/0!\n", "n has \"#DIV/0!\" among"),
        ("a,n\nx,1\n", "a,n\ny,2\nTotal,2\n,\n", "in/20:3 ends its file and looks like a total"),
        ("n,a\n1,x\n", "n,a\n2,y\n2,Total sales\n", "in/20:3 ends its file and looks like a total"),
        ("a,n\nx,1\n", "a,n\ny,\"4,10\"\n", "n has 4,10, whose comma"),
        ("a;n\nx;1\n", "a;n\ny;1.200\n", "if its point parts thousands"),
        ("a,n\nx,1\n", "a,n\ny,123 456 789\n", "digits in groups"),
    ] {
        let run = query(&files(usual, odd), "SELECT max(n) FROM t");
        assert_eq!(run.stderr.matches(note).count(), 1, "{}", run.stderr);
    }
}

#[test]
fn a_mistake_or_a_failure_that_no_row_mends_is_told_once() {
    let sandbox = files("a,n\nx,1\n", "a,n\ny,0\n");
    sandbox.run(&["query", "SELECT tip FROM 'in'"]).exits(2).says("tip");
    let run = sandbox.run(&["query", "SELECT 1 / min(n) FROM 'in'"]).exits(1);
    assert_eq!(run.stderr.matches("division by zero").count(), 1, "{}", run.stderr);
}

#[test]
#[cfg(feature = "parquet")]
fn a_late_parquet_file_widens_the_table() {
    let written = |columns: &str| {
        let sandbox = Sandbox::new();
        let job = format!("[jobs.j]\noutput = 'out'\noutput_format = 'parquet'\nsql = 'SELECT {columns}'");
        sandbox.config(&job).once().succeeds();
        let part = sandbox.list("out").into_iter().find(|name| name.ends_with(".parquet")).unwrap();
        std::fs::read(sandbox.path("out").join(part)).unwrap()
    };
    let usual = written("1 AS n");
    for (odd, expected) in [("2.5 AS n", "n 1 2.5 "), ("2 AS n, 3 AS tip", "n,tip 1, 2,3 ")] {
        let sandbox = Sandbox::new();
        (10..30).for_each(|number| _ = sandbox.write(format!("in/{number}"), &usual));
        assert_eq!(query(sandbox.write("in/20", written(odd)), "SELECT DISTINCT * FROM t").stdout, expected);
    }
}

#[test]
fn every_folder_counts_and_so_do_those_in_the_path() {
    let sandbox = Sandbox::new();
    (10..30).for_each(|number| _ = sandbox.write(format!("y=2024/k={number}/a=b.csv"), "n\n1\n"));
    sandbox.rename("y=2024/k=20", "y=2024/k=20x");
    let rows = |sql| sandbox.run(&["query", sql]).succeeds().stdout;
    assert_eq!(rows("SELECT y, count(*) FROM 'y=2024/*/*.csv' WHERE k >= '20' GROUP BY y"), "2024\t10\n");
    assert_eq!(rows("FROM 'y=2024/k=11/a=b.csv'"), "1\t2024\t11\n");
}

#[test]
fn a_column_that_is_text_only_for_its_signs_or_for_one_file_is_told() {
    for (usual, odd, note) in [
        ("12", "+5", "\"+5\", which is no plain number"),
        ("$9", "$10", "which is no plain number"),
        ("9%", "9.5%", "which is no plain number"),
        ("13/02/2024", "02/13/2024", "another type or pattern"),
        ("#DIV/0!\n1,#DIV/0!\n1,3", "4", "#DIV/0!"),
    ] {
        let sandbox = files(&format!("id,v\n1,{usual}\n"), format!("id,v\n1,{odd}\n"));
        query(&sandbox, "SELECT max(v) FROM t").says(note);
    }
    let sandbox = files("id,v\n1,+4712345678\n", "id,v\n1,007\n");
    assert_eq!(query(&sandbox, "SELECT max(v) FROM t").stderr, "");
}

#[test]
fn a_first_row_that_may_number_the_columns_is_told() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.csv", "shop,1,2,3\nx,10,7,4\ny,8,20,1\n");
    query(&sandbox, "SELECT count(*) FROM t").says("may number the columns");
}

#[test]
fn a_total_above_remarks_or_without_a_label_is_told_with_a_cure_that_works() {
    for (ending, rows) in [
        ("Total,5.5\nSource: the shops\n", 2),
        ("Total,5.5\n\nTotal excludes tax,\n,\nAs of May,\n", 3),
        ("Total,5.5\nPrinted 2024, page 1, of 2\n", 2),
        (",5.5\n", 1),
        (",5.50\nEnd of report,\n", 2),
    ] {
        let odd = format!("a,n\ny,2\nz,3.5\n{ending}");
        let cure = format!("looks like a total; if it is no data, set skip_footer = {rows}");
        let sandbox = files("a,n\nx,1.5\n", &odd);
        let told = sandbox.run(&["query", "SELECT sum(n) FROM 'in'"]).stderr;
        assert!(told.contains("in/20:4 ends") && told.contains(&cure), "{ending}: {told}");
        assert!(sandbox.run(&["infer", "in"]).stdout.contains("in/20:4 ends"), "{ending}");

        let keys =
            format!("format = 'csv'\nheader = true\nfields = ['a', 'n decimal']\nskip_footer = {rows}");
        let sandbox = Sandbox::with_job(&keys);
        sandbox.write("in/a", &odd).once().succeeds();
        assert_eq!(sandbox.output("out").lines().count(), 2, "{ending}");
    }
    for odd in ["a,n\ny,2\nz,3\n,6\n", "a,n\ny,2\n,2\n", "a,n\nTotal,2\nz,3\n", "a,n\ny,2\nz,3\nw,5\n"] {
        assert_eq!(query(&files("a,n\nx,1\n", odd), "SELECT sum(n) FROM t").stderr, "", "{odd}");
    }
    let sandbox = files("a,b\nx,y\n", "a,b\nTotal,oil\nShell,oil\n");
    assert!(!query(&sandbox, "SELECT max(a) FROM t").stderr.contains("total"));
}

#[test]
fn a_long_integer_among_floats_keeps_its_digits() {
    for (start, end) in [("k,n\na,", "\n"), ("{\"n\":", "}\n")] {
        for float in ["1.5", "1.5e300"] {
            let [float, long] = [float, "9007199254740993"].map(|it| format!("{start}{it}{end}"));
            for sandbox in [files(&float, &long), files(&long, &float)] {
                let rows = query(&sandbox, "SELECT DISTINCT n FROM t").stdout;
                assert!(rows.contains("9007199254740993"), "{float}: {rows}");
            }
        }
    }
}
