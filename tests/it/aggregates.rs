//! Aggregates beside DuckDB's.

use std::process::Command;

use fastrand::Rng;

use crate::sandbox::{Sandbox, python_has};

const FIELDS: &str = r#"
    format = "csv"
    null = [""]
    fields = ["k int", "n int", "s", "x decimal", "f float", "b boolean", "t timestamp"]
    key = ["k"]
    reduce = "aggregate"
"#;

/// Each with DuckDB's way to say the same, where it breaks ties by arrival or keeps a decimal's scale.
fn calls() -> Vec<(String, String)> {
    let functions = [
        ("count min max median", "n s f b t"),
        ("count min max sum avg", "x"),
        ("sum avg mean", "n f"),
        ("var_samp variance var_pop stddev_samp stddev stddev_pop", "n x f"),
        ("sum bool_and bool_or count_if", "b"),
        ("product", "n x"),
        ("avg", "t"),
    ];
    let mut calls = vec!["count(*)".to_owned(), "count(*) FILTER (WHERE n > 0)".into()];
    for (names, arguments) in functions {
        for (name, argument) in
            names.split(' ').flat_map(|name| arguments.split(' ').map(move |it| (name, it)))
        {
            calls.extend([
                format!("{name}({argument})"),
                format!("{name}(DISTINCT {argument})"),
                format!("{name}({argument}) FILTER (WHERE b)"),
            ]);
        }
    }
    for fraction in ["0", "0.1", "0.25", "0.7", "0.999", "1"] {
        calls.extend(["n", "f", "t", "DISTINCT n"].map(|it| format!("quantile_cont({it}, {fraction})")));
        calls.extend(["n", "s", "x", "DISTINCT f"].map(|it| format!("quantile_disc({it}, {fraction})")));
    }
    calls.extend(
        [
            "string_agg(s, '+' ORDER BY n DESC, f NULLS FIRST, s)",
            "string_agg(DISTINCT s, '' ORDER BY s DESC) FILTER (WHERE n < 9)",
            "string_agg(n ORDER BY n)",
            "listagg(s, '' ORDER BY s)",
            "first(s ORDER BY n DESC, s)",
            "first(f ORDER BY b NULLS FIRST, t, f) FILTER (WHERE n > 0)",
            "last(t ORDER BY s DESC, n NULLS FIRST, t)",
            "any_value(n ORDER BY s, n DESC)",
            "covar_pop(n, x)",
            "covar_samp(x, n) FILTER (WHERE b)",
            "corr(n % 7, x)",
            "regr_slope(n % 7, x)",
            "regr_intercept(x, n % 7)",
        ]
        .map(String::from),
    );
    let otherwise = [
        ("arg_min(s, n)", "arg_min(s, n ORDER BY s)"),
        ("arg_max(t, b)", "arg_max(t, b ORDER BY t)"),
        ("max_by(f, s) FILTER (WHERE b)", "max_by(f, s ORDER BY f) FILTER (WHERE b)"),
        ("sum(10 // n) FILTER (WHERE n <> 0)", "sum(10 // nullif(n, 0))"),
        ("mode(s)", "mode(s ORDER BY s)"),
        ("mode(n) FILTER (WHERE b)", "mode(n ORDER BY n) FILTER (WHERE b)"),
        ("approx_count_distinct(f)", "count(DISTINCT f)"),
        ("approx_quantile(n, 0.9)", "quantile_disc(n, 0.9)"),
        ("percentile(n, 0.9)", "quantile_cont(n, 0.9)"),
        ("median(x)", "median(x::DOUBLE)"),
        ("quantile_cont(x, 0.3)", "quantile_cont(x::DOUBLE, 0.3)"),
    ];
    let otherwise = otherwise.map(|(ours, theirs)| (ours.into(), theirs.into()));
    calls.into_iter().map(|call| (call.clone(), call)).chain(otherwise).collect()
}

/// Groups of all sizes, with NULLs, ties and extremes.
fn row(rng: &mut Rng) -> String {
    let size = rng.u32(..11);
    let values = [
        (size * 8 + rng.u32(..1 << (10 - size).min(3) >> 1 | 1)).to_string(),
        if rng.u8(..40) == 0 { rng.i64(..) >> 12 } else { rng.i64(-9..20) }.to_string(),
        rng.choice(["a", "b", "B", "é", "a b", "zz"]).unwrap().into(),
        format!("{}.{:03}", rng.i32(-50..5000), rng.u16(..1000)),
        format!("{:e}", f64::from(rng.u8(..30)) * rng.choice([0.1, 1.0, 1e-30, 1e100]).unwrap()),
        rng.bool().to_string(),
        format!("20{:02}-0{}-11 10:00:0{}", rng.u8(..40), rng.u8(1..10), rng.u8(..10)),
    ];
    values.map(|value| if rng.u8(..6) == 0 { String::new() } else { value }).join(",") + "\n"
}

/// DuckDB computes with floats, which it rounds at every step.
fn agree(ours: &str, theirs: &str) -> bool {
    let micros = |text: &str| {
        text.parse()
            .ok()
            .map(|time: jiff::civil::DateTime| time.duration_since(Default::default()).as_micros())
    };
    match (ours.parse::<f64>(), theirs.parse::<f64>(), micros(ours).zip(micros(theirs))) {
        (Ok(one), Ok(other), _) if one.is_nan() => other.is_nan(),
        (Ok(one), Ok(other), _) => (one - other).abs() <= 1e-9 * other.abs(),
        (.., Some((one, other))) => one.abs_diff(other) <= 1,
        _ => ours == theirs,
    }
}

#[test]
fn every_aggregate_agrees_with_duckdb() {
    if !python_has("duckdb") {
        return;
    }
    let (mut rng, calls) = (Rng::with_seed(7), calls());
    let rows = Vec::from_iter((0..100).map(|_| row(&mut rng)));
    let emit = Vec::from_iter(calls.iter().map(|(ours, _)| ours));
    let sandbox = Sandbox::with_job(&format!("{FIELDS}\nemit = {emit:?}"));
    for (file, rows) in rows.chunks(30).enumerate() {
        sandbox.write(format!("in/{file}.csv"), rows.concat());
    }
    sandbox.write("all.csv", rows.concat()).once().succeeds();

    let queries = calls.iter().map(|(_, theirs)| format!("SELECT {theirs} FROM t GROUP BY k ORDER BY k"));
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("aggregates.py")]).arg(sandbox.path("all.csv"));
    let printed = python.arg(serde_json::Value::from_iter(queries).to_string()).output().unwrap();
    assert!(printed.status.success(), "{}", String::from_utf8_lossy(&printed.stderr));
    let expected: Vec<Vec<[Option<String>; 1]>> = serde_json::from_slice(&printed.stdout).unwrap();

    let (output, mut differences) = (sandbox.output("out"), Vec::new());
    for (column, ((call, _), expected)) in calls.iter().zip(expected).enumerate() {
        assert_eq!(output.lines().count(), expected.len());
        for (line, [theirs]) in output.lines().zip(expected) {
            let (ours, theirs) = (line.split('\t').nth(column).unwrap(), theirs.unwrap_or_default());
            differences.extend((!agree(ours, &theirs)).then(|| format!("{call}: {ours}, not {theirs}")));
        }
    }
    assert_eq!(differences, [""; 0]);
}

#[test]
fn quantiles_follow_changes_to_a_group_that_spans_many_runs() {
    let emit =
        r#"emit = ["median(n)", "quantile_disc(n, 0.01)", "quantile_cont(DISTINCT n // 2, 1)", "max(n)"]"#;
    let sandbox = Sandbox::with_job(&format!("fields = ['n int']\nkey = []\nreduce = 'aggregate'\n{emit}"));
    for file in 0..4 {
        let numbers = (1..=10_000).map(|n| format!("{}\n", n * 4 - file));
        sandbox.write(format!("in/{file}"), String::from_iter(numbers)).once().succeeds();
    }
    assert_eq!(sandbox.output("out"), "20000.5\t400\t20000\t40000\n");
    sandbox.remove("in/0").once().succeeds();
    assert_eq!(sandbox.output("out"), "20000\t399\t19999\t39999\n");
}

#[test]
fn calls_that_mean_nothing_are_refused() {
    let refusals = [
        ("quantile_cont(n, 95)", "from 0 to 1"),
        ("quantile_cont(n, x)", "expected quantile_cont(EXPR, FRACTION)"),
        ("quantile_disc(n)", "expected quantile_disc(EXPR, FRACTION)"),
        ("arg_max(n)", "expected arg_max(EXPR, BY)"),
        ("stddev(s)", "needs a number"),
        ("bool_or(n)", "needs a condition"),
        ("count_if(n)", "needs a condition"),
        ("corr(n)", "expected corr(Y, X)"),
        ("corr(n, s)", "needs a number"),
        ("first(n)", "expected first(EXPR ORDER BY KEY)"),
        ("sum(*)", "expected sum(EXPR)"),
        ("sum(n ORDER BY s)", "remove ORDER BY"),
        ("sum(n) FILTER (WHERE n)", "expected a condition"),
        ("string_agg(DISTINCT s, ',' ORDER BY n)", "with DISTINCT"),
    ];
    for (call, message) in refusals {
        Sandbox::with_job(&format!("{FIELDS}\nemit = [{call:?}]"))
            .mrstream(&["check"])
            .exits(2)
            .says(message);
    }
}

#[test]
fn unnest_makes_a_record_of_each_item() {
    let pieces = |list: &str, input: &str, code| {
        let keys =
            format!("explode = {:?}\nemit = [\"coalesce(item, '?')\"]", format!("unnest({list}) AS item"));
        let sandbox = Sandbox::with_job(&keys);
        sandbox.write("in/a", input).once().exits(code);
        sandbox.output("out").replace('\n', "|")
    };
    let arrays = "[\"b\\u00e9\", 1.50 , null,{\"a\": [1, 2]},\"\"]\n []\nnull\n\n";
    assert_eq!(pieces("line", arrays, 0), "|1.50|bé|{\"a\": [1, 2]}|?|");
    assert_eq!(pieces("line", "[1, 2\n{}\na,b\n[3]\n", 3), "3|");
    assert_eq!(pieces("string_split(line, ', ')", "b, a, \n", 0), "|a|b|");
    assert_eq!(pieces("string_split(line, '')", "éa\n", 0), "a|é|");
    assert_eq!(pieces("regexp_extract_all(line, '#(\\w+)|!', 1)", "#b! and #a\n", 0), "a|b|?|");
}
