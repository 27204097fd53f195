//! Expressions from text to value, over one record.

mod duckdb;

use std::collections::BTreeSet;

use jiff::civil::date;
use rust_decimal::Decimal;

use super::*;

const MAX_TEXT: usize = 100;

const FIELDS: [(&str, Type, Value); 10] = [
    ("n", Type::Int, Value::Int(7)),
    ("none", Type::Int, Value::Null),
    ("price", Type::Decimal, Value::Decimal(Decimal::from_parts(250, 0, 0, false, 2))),
    ("date", Type::Date, Value::Date(date(2016, 2, 28))),
    ("user", Type::Text, Value::Text("Zoë".as_bytes())),
    ("first name", Type::Text, Value::Text(b"Al")),
    ("end", Type::Int, Value::Int(9)),
    ("from", Type::Text, Value::Text(b"(")),
    ("latin", Type::Text, Value::Text(b"a\xE9b")),
    ("$6", Type::Text, Value::Text(b"16")),
];

fn compile(text: &str) -> Result<Expr, String> {
    let syntax = parse(text)?.syntax;
    assert_eq!(parse(&syntax.to_string()).map(|it| it.syntax).as_ref(), Ok(&syntax), "{syntax} reads back");
    Expr::compile(&syntax, &mut FIELDS.map(|(name, kind, _)| (name, kind)), MAX_TEXT)
}

fn run(text: &str) -> Result<String, String> {
    let (expr, arena) = (compile(text).unwrap_or_else(|error| panic!("{text}: {error}")), Bump::new());
    let record = FIELDS.map(|(.., value)| value);
    let value = expr.eval(&record, &arena)?;
    assert_eq!(expr.holds(&record, &arena), Ok(value == Value::Bool(true)));
    let mut printed = if value == Value::Null { b"NULL".to_vec() } else { Vec::new() };
    value.print(&mut printed);
    Ok(String::from_utf8_lossy(&printed).into())
}

/// Each line is `EXPRESSION => EXPECTED`.
fn cases(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.trim().lines().map(|line| line.split_once("=>").unwrap()).map(|(a, b)| (a.trim(), b.trim()))
}

fn assert_values(table: &str) {
    for (text, value) in cases(table) {
        assert_eq!(run(text).as_deref(), Ok(value), "{text}");
    }
}

fn assert_errors<T>(attempt: impl Fn(&str) -> Result<T, String>, table: &str) {
    for (text, part) in cases(table) {
        let error = attempt(text).err().unwrap_or_else(|| panic!("{text} was accepted"));
        assert!(error.contains(part), "{text}: {error}");
    }
}

#[test]
fn arithmetic_is_exact() {
    assert_values(
        "
        1 + 2 * 3 - (4 - n) => 10
        -n % 4 => -3
        -(-5) => 5
        -9223372036854775808 % -1 => 0
        9007199254740993 + 0.0 => 9007199254740993
        9223372036854775808 - 1 => 9223372036854775807
        0.1 + 0.2 = 0.3 => true
        price * 4 => 10
        price % 0.75 => 0.25
        n / 2 => 3.5
        n // 2.0 + n // 2e0 => 7
        0 / -3 => 0
        2 / 3 => 0.6666666666666666666666666667
        -200 / 3 => -66.66666666666666666666666667
        1 / 3 + 1 => 1.333333333333333333333333333
        0.9999999999999999999999999999 + 9 => 10
        1e27 / 0.5 => 2000000000000000000000000000
        1e-28 / 1e27 => 0
        1e-28 * 0.5 => 0.0000000000000000000000000001
        abs(-price) + none => NULL
        round(price) => 3
        round(-price) => -3
        round(-0.4) => 0
        round(1.005, 2) => 1.01
        round(price, 99) => 2.5
        round(-1250, -2) => -1300
        round(1e27, -9223372036854775808) => 0
        ",
    );
}

#[test]
fn what_cannot_be_computed_is_an_error() {
    assert_errors(
        run,
        "
        9223372036854775807 + 1 => overflow
        -9223372036854775808 * -1 => overflow
        abs(-9223372036854775808) => overflow
        round(9223372036854775807, -1) => overflow
        9999999999999999999999999999 + 0.5 => 28 digits
        1e27 / 0.1 => 28 digits
        date + 9223372036854775807 => overflow
        date - 800000 => overflow
        n / 0 => division by zero
        n % 0 => division by zero
        price % 0.0 => division by zero
        CAST(user AS INT) => cannot CAST \"Zoë\" to int
        CAST('9223372036854775808' AS INT) => cannot CAST
        CAST('2015-02-29' AS DATE) => cannot CAST
        regexp_matches(user, from) => unclosed group
        regexp_extract(user, '(o)', n) => no group 7
        replace('aaaaaaaaaaa', 'a', '0123456789') => max_line (100 bytes)
        replace('aaaaaaaaaa', 'a', '0123456789') || 'x' => max_line
        ",
    );
}

#[test]
fn logic_has_three_values_and_stops_early() {
    assert_values(
        "
        CASE WHEN CAST($6 AS INT) > 15 THEN 0 ELSE 1 END => 0
        n > 5 AND n >= 7 AND n <= 7 AND n <> 8 AND n != 6 AND n < 8 AND n == 7 => true
        n > 7 OR n < 7 OR n = 8 OR 7 <> n => false
        none > 5 => NULL
        NOT none > 5 => NULL
        none > 5 OR TRUE => true
        none > 5 OR FALSE => NULL
        none > 5 AND FALSE => false
        TRUE OR FALSE AND FALSE => true
        FALSE AND FALSE OR TRUE => true
        n = 7 OR n / 0 > 1 => true
        NULL = NULL => NULL
        none IS NULL AND n IS NOT NULL => true
        n IN (9, 7.0, 1) => true
        n IN (1, end - 2) => true
        n NOT IN (1, NULL) => NULL
        none IN (1) => NULL
        user IN ('b', 'a', 'Zoë') => true
        n BETWEEN 7 AND 7.5 AND n NOT BETWEEN 8 AND none => true
        CASE WHEN none > 1 THEN 1 / 0 WHEN n > 1 THEN price END => 2.5
        CASE n WHEN 1 THEN 'one' WHEN 7 THEN 'seven' ELSE 'many' END => seven
        CASE none WHEN NULL THEN 1 END => NULL
        coalesce(none, n, 1 / 0) => 7
        n / nullif(n - 7, 0) => NULL
        nullif(price, 2.5) => NULL
        'B' < 'a' AND 'z' < 'é' => true
        ",
    );
}

#[test]
fn casts_and_dates() {
    assert_values(
        "
        CAST(' -007 ' AS INT) => -7
        CAST('' AS INT) => NULL
        CAST('-2.5' AS INTEGER) => -3
        CAST(price AS INT) => 3
        '1.50'::decimal => 1.5
        CAST(n > 1 AS INT) => 1
        TRY_CAST('-' AS INT) => NULL
        CAST('2016/2/9' AS DATE) => 2016-02-09
        substr(CAST(date AS TEXT), 1, 7) => 2016-02
        date BETWEEN '2016-01-01' AND DATE '2016-02-28' => true
        date + 2 => 2016-03-01
        date - '2015-02-28' => 365
        year(date) * 10000 + month(date) * 100 + day(date) => 20160228
        ",
    );
}

#[test]
fn text_is_counted_in_characters() {
    assert_values(
        r#"
        "first name" || ' ' || n + 1 || price || 'it''s' => Al 82.5it's
        user || none => NULL
        upper(user) || lower('AB') || lower('É') || upper(latin) => ZOËabéA�B
        length(user) || length(latin) || length('') => 330
        '[' || trim('　 a b ') || trim('  ') || ']' => [a b]
        trim('ë.a.ë', '.ë') => a
        substr(user, 3) || substr(user, -2, 1) || substr(user, 0, 2) || substr(user, 3, -2) => ëoZZo
        substr(user, -9223372036854775808, -1) || substr(user, 9223372036854775807) =>
        split_part('a::b::c', '::', 2) || split_part('a,b', ',', -2) || split_part('a', '', 1) => baa
        split_part('a,b', ',', 3) || split_part('a,b', ',', 0) || split_part('a,b', ',', -3) =>
        replace('aaa', 'aa', 'b') || replace('x', '', 'y') => bax
        user LIKE 'Zo_' AND user LIKE '%o%' AND '' LIKE '%' AND latin LIKE 'a%b' => true
        user LIKE 'zo%' OR user LIKE 'Zo__' OR user LIKE 'Z.ë' OR user LIKE '%o' OR user LIKE 'o%' => false
        user ILIKE 'zOË' AND from LIKE from => true
        '5%' LIKE '5!%' ESCAPE '!' AND '55' NOT LIKE '5!%' ESCAPE '!' => true
        regexp_matches('a 503', ' 5\d\d$') AND NOT regexp_matches(user, '^o') => true
        regexp_extract('k=v', '(\w)=(\w)', 2) || regexp_extract('a12', '\d' || '+') => v12
        regexp_extract('b', '(a)|b', 1) || regexp_extract('b', 'c') =>
        regexp_matches(user, NULL) => NULL
        "#,
    );
}

#[test]
fn mistakes_are_refused_at_load_with_a_cure() {
    assert_errors(
        compile,
        r#"
        user > 5 => declare the field as "user int", or write CAST(user AS INT)
        $6 + 1 => write CAST($6 AS INT)
        user + 'x' => joined with ||
        n = '7.5' => a number has no quotes
        coalesce(n, '?') => write CAST(n AS TEXT)
        CASE WHEN n THEN 1 END => WHEN needs a condition, but `n` is int
        CASE WHEN n > 1 THEN 1 ELSE date END => cannot mix
        n LIKE '1%' => CAST(n AS TEXT)
        date > '31.12.2015' => is not a date
        CAST(date AS INT) => cannot be cast to int
        CAST(n AS BLOB) => the types are
        CAST(n AS DECIMAL(2, 3)) => a scale from 0
        lenght(user) => did you mean `length`?
        nvl2(user, 'x', 'y') => write if(
        substr(user) => substr(text, int) or substr(text, int, int)
        nullif(n) => nullif(a, b)
        lower(DISTINCT user) => neither DISTINCT
        sum(n) => cannot be used here
        nobody => unknown name `nobody`
        regexp_matches(user, '(') => unclosed group
        regexp_extract(user, 'a', 1) => no group 1
        user LIKE 'a!' ESCAPE '!' => ends with its ESCAPE
        $0 => columns are $1
        10000000000000000000000000000 => at most 28 digits
        n > 1 && n < 3 => write AND
        n, user => its own string
        first name => double quotes
        now() => only SQL has it
        random() => depend on the input alone
        date + n / 86400000 => `n / 86400000` is decimal; divide with //
        rank() OVER (ORDER BY n) => ranks follow
        * => list the fields
        n + => expected an expression at the end
        CASE WHEN n > 1 THEN 1 => expected END
        'open => unterminated
        (1, 2) => not supported
        "#,
    );
}

#[test]
fn an_item_has_a_name_and_a_direction() {
    let item = parse(r#"(COUNT( distinct other.x )) as "how many" desc"#).unwrap();
    assert_eq!(item.syntax, parse("count(DISTINCT other.x)").unwrap().syntax);
    assert_eq!(item.syntax.to_string(), "count(DISTINCT other.x)");
    assert_eq!(item.alias.as_deref(), Some("how many"));
    assert_eq!(item.order, Some(crate::value::key::Order::Descending));
}

#[test]
fn depth_is_limited_to_64_levels() {
    let nestings = [("(", ")"), ("abs(", ")"), ("- ", ""), ("", " + 1"), ("", "::int"), ("(1 + ", ")")];
    let conditions = [("NOT ", ""), ("", " IS NULL"), ("CASE WHEN ", " THEN TRUE END"), ("", " IN (TRUE)")];
    let shapes = nestings.map(|it| (it, "n")).into_iter().chain(conditions.map(|it| (it, "TRUE")));
    for ((before, after), core) in shapes {
        let nested = |levels| format!("{}{core}{}", before.repeat(levels), after.repeat(levels));
        assert!(run(&nested(64)).is_ok());
        for levels in [65, 20_000] {
            let refusal = parse(&nested(levels)).err();
            assert_eq!(refusal, Some(syntax::dialect::too_deep()), "{before}{core}{after}");
        }
    }
}

#[test]
fn times_floats_and_json() {
    assert_values(
        r#"
        TIMESTAMP '2024-01-31T10:00:00.50+01:00' + INTERVAL 1 MONTH => 2024-02-29 09:00:00.5
        date - TIMESTAMP '2016-03-01 01:30:00' => -2 days -01:30:00
        INTERVAL '14 months 36 hours' => 1 year 2 months 1 day 12:00:00
        TIMESTAMP '9999-12-31 12:00:00' AT TIME ZONE 'America/New_York' => 9999-12-31 17:00:00
        strptime('1 Jul 2024 12 Europe/Oslo', '%d %b %Y %H %Z') => 2024-07-01 10:00:00
        DATE '1970-01-01' + 172800001 // 86400000 => 1970-01-03
        0.1::FLOAT + 0.2 => 0.30000000000000004
        1e100 || ' ' || 1e-7::FLOAT || ' ' || 4::REAL || ' ' || -(0::FLOAT) => 1e100 1e-7 4 0
        (1 / 3::FLOAT)::DECIMAL || ' ' || 1e-40::DECIMAL => 0.3333333333333333 0
        -NULL + abs(NULL) => NULL
        '{"a": [1.10, {"b": "\u00e9"}]}' -> 'a' -> -1 ->> 'b' => é
        "#,
    );
    assert_errors(
        run,
        "
        date + INTERVAL 8000 YEAR => a year must be from 0 to 9999
        epoch_ms(9223372036854775807) => overflow
        INTERVAL 99999 YEAR * n => under 100,000 years
        1e100 / 0 => division by zero
        1e100::DECIMAL => cannot CAST
        999.95::DECIMAL(4, 1) => DECIMAL(4, 1)
        lpad(user, 9223372036854775807, 'x') => max_line
        repeat(user, 9223372036854775807) => max_line
        printf('%99999999999999999999d', n) => max_line
        user -> 'a' => is not JSON
        format('{:99999999999999999999}', n) => max_line
        n << 61 => overflow
        chr(55296) => no character
        url_decode('%ff') => not UTF-8
        json_object(NULL, 1) => cannot be NULL
        make_timestamp(2024, 1, 1, 24, 1, 0) => no time 24:01:00
        ",
    );
    assert_errors(
        compile,
        "
        date_trunc('fortnight', date) => the units are
        date AT TIME ZONE 'Oslo' => unknown time zone
        strftime(date, '%q') => unknown code
        user -> '$.a[' => bad JSON path
        printf('%d %d', n) => more arguments
        printf('%d', user) => cannot print text
        format('{} {}', n) => more arguments
        format('{:d}', price) => cannot print decimal
        format('{', n) => written twice
        date_format(date, 'yyyy-ww') => unknown code at 'w'
        date_format(date, '%Y') => use strftime
        asinh(n) => other engines have it
        extract(era FROM date) => one of year
        hour(n) => to_timestamp(seconds)
        date + INTERVAL '3 moons' => is not an interval
        lower(user) FILTER (WHERE n > 1) => no aggregate
        ",
    );
}

#[test]
fn words_of_newer_syntax_are_still_names() {
    let words = "at both double extract filter first float for from interval leading order position substring time \
                 timestamp trim unknown where within year zone";
    for word in words.split(' ') {
        for shape in
            ["# - 1", "trim(#)", "trim(#, #)", "f(#, # || 'x')", "# IN (#)", "CASE # WHEN # THEN # END"]
        {
            let spelling = parse(&shape.replace('#', word)).map(|item| item.syntax.to_string());
            assert_eq!(spelling, Ok(shape.replace('#', word)));
        }
    }
}

#[test]
fn an_aggregate_keeps_its_order_and_filter() {
    let text = "string_agg(DISTINCT a, ',' ORDER BY b DESC NULLS FIRST, c) FILTER (WHERE d > 1)";
    assert_eq!(parse(&text.to_lowercase()).unwrap().syntax.to_string(), text);
}

#[test]
fn a_list_too_long_for_the_memory_bound_is_refused() {
    let list = |items| format!("n IN ({})", vec!["7"; items].join(","));
    assert_eq!(run(&list(50_001)).as_deref(), Ok("true"));
    assert!(parse(&list(400_000)).err().unwrap().contains("more than 50,000 commas"));
}

#[test]
fn the_manual_lists_every_function_and_no_other() {
    let nested = include_str!("../../../../docs/nested.md").split_once("## Functions").unwrap();
    let manual = [include_str!("../../../../docs/functions.md"), nested.1].concat();
    let first_cells = manual.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let call = regex::Regex::new(r"`(\w+)\(").unwrap();
    let listed: BTreeSet<_> =
        first_cells.flat_map(|cell| call.captures_iter(cell)).map(|it| it.extract::<1>().1[0]).collect();
    assert_eq!(listed, functions::names().chain(["extract"]).collect());
}

#[test]
fn a_long_list_is_one_level() {
    let alternatives: Vec<_> = (0..2000).rev().map(|it| format!("n = {it}")).collect();
    assert_eq!(run(&alternatives.join(" OR ")).as_deref(), Ok("true"));
}
