//! Keys that do nothing are allowed, with a warning whose cure works.

use crate::sandbox::Sandbox;

/// The warnings of `check`, which a run must give too.
fn warnings(keys: &str) -> Vec<String> {
    let sandbox = Sandbox::with_job(&format!("fields = ['k', 'n int']\n{keys}"));
    let checked = sandbox.write("in/a", "a 1\n").mrstream(&["check"]).succeeds().stderr;
    let warnings =
        Vec::from_iter(checked.lines().map(|line| line.rsplit_once("job: ").unwrap().1.to_owned()));
    let log = sandbox.once().succeeds().stderr;
    assert!(warnings.iter().all(|warning| log.matches(warning).count() == 1), "{log}");
    warnings
}

#[test]
fn keys_that_do_nothing_are_named() {
    let sum = "reduce = 'aggregate'\nemit = ['sum(n)']";
    let cases = [
        (format!("{sum}\nkey = ['k']\nlimit = 1"), "`limit` acts within each key"),
        (format!("{sum}\nkey = ['k']\norder = ['n DESC']"), "`order` acts within each key"),
        (format!("{sum}\nlimit = 1"), "write key = [] in its place"),
        (sum.into(), "write key = [] for one total"),
        ("reduce = 'distinct'\nkey = ['k']\nlimit = 2".into(), "does not limit the output"),
        ("key = ['2 DESC']".into(), "is the number 2 in every row"),
        ("order = ['1']".into(), "or $1 for that column"),
        ("reduce = 'aggregate'\norder = ['n']\nemit = ['string_agg(k ORDER BY k)']".into(), "`order` acts"),
    ];
    for (keys, expected) in cases {
        let warnings = warnings(&keys);
        assert!(matches!(&*warnings, [warning] if warning.contains(expected)), "{keys}: {warnings:?}");
    }
}

#[test]
fn keys_that_do_something_are_not() {
    let cases = [
        "reduce = 'aggregate'\nkey = []\nemit = ['sum(n)']",
        "reduce = 'aggregate'\nkey = ['k']\norder = ['n']\nemit = ['string_agg(k)']",
        "key = ['$2 DESC']\nlimit = 1",
        "key = ['1']\njoin = { key = ['1'] }\nemit = ['k', 'other.k']",
    ];
    for keys in cases {
        assert_eq!(warnings(keys), [""; 0], "{keys}");
    }
}

#[test]
fn a_streaming_option_past_the_key_is_named() {
    let run = |more: &[&str]| {
        let sandbox = Sandbox::new();
        let mut args =
            vec!["streaming", "-D", "mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator"];
        args.extend(["-D", "mapreduce.partition.keycomparator.options=-k2,2n"].iter().chain(more));
        args.extend(["-input", "in", "-output", "out", "-mapper", "cat"]);
        let log = sandbox.write("in/a", "a\t10\nb\t9\n").run(&args).succeeds().stderr;
        (log.contains("set stream.num.map.output.key.fields=2"), sandbox.read("out/part-00000"))
    };
    assert_eq!(run(&[]), (true, "a\t10\nb\t9\n".into()));
    assert_eq!(run(&["-D", "stream.num.map.output.key.fields=2"]), (false, "b\t9\t\na\t10\t\n".into()));
}

#[test]
fn a_filter_on_the_other_side_of_a_join_is_sent_to_having() {
    let job = |within: &str, beside: &str| {
        let other = format!("input = 'other', fields = ['k', 'm int'], key = ['k']{within}");
        Sandbox::with_job(&format!(
            "fields = ['k']\nkey = ['k']\nemit = ['other.m']\njoin = {{ {other} }}\n{beside}"
        ))
    };
    job(", where = 'm > 1'", "").mrstream(&["check"]).exits(2).says("with `having`");
    let cured = job("", "having = 'other.m > 1'");
    cured.write("in/a", "a\n").write("other/b", "a 1\na 2\n").once().succeeds();
    assert_eq!(cured.output("out"), "2\n");
}
