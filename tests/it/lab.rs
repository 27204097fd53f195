//! The jobs of a first MapReduce lab, through the binary.

use crate::sandbox::Sandbox;

/// Runs a job on some files with each number of reducers, and expects the same rows every time.
#[track_caller]
fn check(keys: &str, files: &[&str], expected: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for (number, text) in files.iter().enumerate() {
        sandbox.write(format!("in/{number}.txt"), text);
    }
    for reducers in [1, 3, 25] {
        sandbox.job(&format!("reducers = {reducers}\n{keys}")).once().succeeds();
        assert_eq!(sandbox.output("out"), expected, "with {reducers} reducers");
        assert_eq!(sandbox.parts("out").len(), reducers);
    }
    sandbox
}

const GRANDPARENTS: &str = r#"
    fields = ["child", "parent"]
    header = true
    key = ["parent"]
    join = { key = ["child"] }
    emit = ["child AS grandchild", "other.parent AS grandparent"]
    output_header = true
"#;

const WORD_COUNT: &str = r#"
    explode = "words(line) AS word"
    key = ["word"]
    reduce = "aggregate"
    emit = ["word", "count(*)"]
"#;

#[test]
fn merging_drops_duplicates_within_and_across_files() {
    let keys = "fields = ['day', 'tag']\nreduce = 'distinct'\noutput_separator = ' '";
    let sandbox = check(keys, &["tue b\nmon a\nmon  a\n", "mon ab\ntue\tb\n"], "mon a\nmon ab\ntue b\n");
    let counters = sandbox.counters("out");
    let names = ["MAP_INPUT_RECORDS", "MAP_OUTPUT_RECORDS", "REDUCE_OUTPUT_RECORDS", "REJECTED_RECORDS"];
    assert_eq!(names.map(|name| counters[name]), [5, 5, 3, 0]);
}

#[test]
fn rows_are_numbered_through_all_parts() {
    let numbers =
        |parity| (1..=300).rev().filter(|n| n % 2 == parity).map(|n| format!("{}\n", n * 7)).collect();
    let files: [String; 2] = [0, 1].map(numbers);
    let expected: String = (1..=300).map(|n| format!("{n}\t{}\n", n * 7)).collect();
    let sandbox =
        check("fields = ['n int']\nemit = ['row_number()', 'n']", &[&files[0], &files[1]], &expected);
    assert!(sandbox.parts("out").iter().all(|part| (4..=24).contains(&part.lines().count())));
}

#[test]
fn equal_numbers_share_a_rank_however_they_are_spelt() {
    let keys =
        "fields = ['n int']\nemit = ['n', 'row_number()', 'rank()', 'dense_rank()']\noutput_separator = ' '";
    let files =
        ["9007199254740993\n+5\n9223372036854775807\n0\n", "005\n-0\n9007199254740992\n-9223372036854775808"];
    let expected = "-9223372036854775808 1 1 1\n0 2 2 2\n0 3 2 2\n5 4 4 3\n5 5 4 3\n\
                    9007199254740992 6 6 4\n9007199254740993 7 7 5\n9223372036854775807 8 8 6\n";
    check(keys, &files, expected);
}

#[test]
fn a_self_join_finds_grandparents_across_files_under_one_header() {
    let files =
        ["child parent\nIvo Mia\nAda Mia\nMia Zoe#2\n", "child parent\nMia Abe\nAbe Old\nLone Nobody\n"];
    let expected = "grandchild\tgrandparent\nMia\tOld\nAda\tAbe\nAda\tZoe#2\nIvo\tAbe\nIvo\tZoe#2\n";
    check(GRANDPARENTS, &files, expected);
}

#[test]
fn an_expression_chooses_the_part_and_spare_parts_are_empty() {
    let sandbox = Sandbox::with_job(
        r#"separator = "\t"
           reduce = "distinct"
           reducers = 3
           partition = "CASE WHEN CAST($3 AS INT) > 15 THEN 0 ELSE 1 END""#,
    );
    sandbox.write("in/draws", "b\tx y\t16\nc\t\t15\na\tx\t120\nb\tx y\t16\nd\tx\t9 \n").once().succeeds();
    assert_eq!(sandbox.parts("out"), ["a\tx\t120\nb\tx y\t16\n", "c\t\t15\nd\tx\t9 \n", ""]);
}

#[test]
fn too_few_reducers_share_the_partitions_and_a_record_without_one_is_bad() {
    let sandbox =
        Sandbox::with_job("format = 'csv'\nfields = ['id', 'n int']\nreducers = 3\npartition = 'n'");
    sandbox.write("in/a", "a,7\nb,3\nc,-1\nd,\ne,1\nf,9223372036854775806\n").once().exits(3).says("a:3: ");
    assert_eq!(sandbox.parts("out"), ["b\t3\nf\t9223372036854775806\n", "a\t7\ne\t1\n", ""]);
    let rejects = sandbox.rejects("out");
    assert!(rejects[0].cause.contains("-1") && rejects[1].cause.contains("NULL"), "{rejects:?}");
}

#[test]
fn a_secondary_sort_orders_each_key_and_counts() {
    let keys = r#"fields = ["letter", "n int"]
                  key = ["letter"]
                  order = ["n DESC"]
                  counters = { over_five = "n > 5", never = "n > 500" }"#;
    let files = ["y 2\nx -4\ny 11\n", "x 6\nxx 5\ny 9\nx 6\n"];
    let sandbox = check(keys, &files, "x\t6\nx\t6\nx\t-4\nxx\t5\ny\t11\ny\t9\ny\t2\n");
    assert_eq!(["over_five", "never"].map(|name| sandbox.counters("out")[name]), [4, 0]);
    let holds_y = |part: &&String| part.contains('y');
    assert_eq!(sandbox.parts("out").iter().filter(holds_y).count(), 1, "a key is never split");
}

#[test]
fn words_are_counted() {
    let files = ["to be\u{3000}or  not\n\n", " to\tbe é"];
    let counters = check(WORD_COUNT, &files, "be\t2\nnot\t1\nor\t1\nto\t2\né\t1\n").counters("out");
    assert_eq!([counters["MAP_INPUT_RECORDS"], counters["MAP_OUTPUT_RECORDS"]], [2, 7]);
}

#[test]
fn hashing_places_keys_as_hadoop_does() {
    // A key of one byte b hashes to 31 + b, and each further one to 31 times that plus itself, signed.
    let sandbox = Sandbox::with_job(&format!("{WORD_COUNT}reducers = 4\npartition = 'hash'"));
    sandbox.write("in/a", "a b c d e a é\n").once().succeeds();
    assert_eq!(sandbox.parts("out"), ["a\t2\ne\t1\n", "b\t1\n", "c\t1\n", "d\t1\né\t1\n"]);

    sandbox.job("fields = ['letter', 'n int']\nreducers = 4\npartition = 'hash'");
    sandbox.write("in/a", "a 1\na 02\nb 1\n").once().succeeds();
    assert_eq!(sandbox.parts("out"), ["a\t1\n", "a\t2\nb\t1\n", "", ""]);
}

#[test]
fn no_input_gives_empty_parts() {
    let sandbox = check("", &[], "");
    assert!(sandbox.path("out/_SUCCESS").exists());
    check(GRANDPARENTS, &[], "grandchild\tgrandparent\n");
}

#[test]
fn a_bad_line_is_reported_and_the_rest_is_published() {
    let sandbox = Sandbox::with_job("fields = ['n int']");
    sandbox.write("in/a.txt", "8\nfive\n\n9223372036854775808\n3\n").once().exits(3).says("a.txt:2: ");
    assert_eq!(sandbox.output("out"), "3\n8\n");
    assert_eq!(sandbox.rejects("out").iter().map(|reject| reject.line).collect::<Vec<_>>(), [2, 4]);
}
