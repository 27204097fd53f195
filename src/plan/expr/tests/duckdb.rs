//! Every function beside DuckDB's, on seeded random values, NULLs and extremes. A failure counts as NULL on both
//! sides.

use std::process::{Command, Stdio};

use bumpalo::Bump;
use fastrand::Rng;

use super::super::{Expr, Literal, NameScope, functions, parse, read_literal};
use crate::value::time::{DAY, HOUR, MINUTE, SECOND};
use crate::value::{Timestamp, Type, Value};

#[path = "../../../../tests/it/skip.rs"]
mod skip;

const ROWS: usize = 400;

/// Each line has expressions between `;`. What follows `=>` is DuckDB's spelling, where that differs.
const EXPRESSIONS: &str = r#"
    i + j; i - j; i * k; i // j; i % nullif(j, -1); -i; +i; abs(i); sign(i); floor(k); ceil(k); trunc(i)
    d + k; d * k; sign(d); floor(d); ceil(d); ceiling(d); trunc(d); round(d); round(d, 2); abs(d); d // 4
    x + y; x - y; x * y; x / nullif(y, 0); x // nullif(y, 0); x % nullif(y, 0); -x; x + i; x * d; abs(x); sign(x)
    floor(x); ceil(x); trunc(x); round(x); round(x, k); sqrt(x); sqrt(i); power(x, k); pow(abs(d), y); exp(x)
    ln(x); log10(x); log(d); log2(x); isnan(x); isfinite(x)
    x < y; x = y; x >= d; x IN (0, 1.5); x BETWEEN k AND y; greatest(i, j, k); least(x, y); greatest(s, w)
    least(t, u); coalesce(i, j); ifnull(s, w); nullif(s, w); if(b, s, w); if(k = 0, error('no'), 1) => if(k = 0, NULL, 1)
    try(i // k) => i // nullif(k, 0)
    i IS DISTINCT FROM j; s IS NOT DISTINCT FROM w; b IS TRUE; b IS NOT TRUE; b IS FALSE; b IS NOT FALSE
    x::BIGINT; i::DOUBLE; d::DOUBLE; d::BIGINT; k::BOOLEAN; x::BOOLEAN; b::DOUBLE; d::DECIMAL(5, 1); k::DECIMAL(1)
    t::DATE; day::TIMESTAMP; t::VARCHAR; t::VARCHAR::TIMESTAMP; t::VARCHAR::DATE; x::VARCHAR::DOUBLE; b::TEXT::BOOL
    (t - u)::VARCHAR; (t - u)::VARCHAR::INTERVAL
    concat(s, k, w); concat_ws(w, s, k, s); left(s, k); right(s, k); lpad(s, k, w); rpad(s, k, w); ltrim(s); rtrim(s)
    ltrim(s, w); rtrim(s, w); trim(s, w); trim(LEADING w FROM s); trim(TRAILING w FROM s); trim(BOTH w FROM s)
    position(w IN s); strpos(s, w); instr(s, w); starts_with(s, w); ends_with(s, w); contains(s, w); md5(s)
    repeat(s, k); reverse(s); length(s); len(s); char_length(s); lower(s); upper(s); replace(s, w, '_')
    substring(s FROM abs(k) + 1 FOR 2); substring(s FROM 2); substring(s FOR 3); substr(s, 2, abs(k))
    split_part(s, 'b', k); regexp_matches(s, 'a.b'); regexp_extract(s, '(a+)(b)', 1)
    regexp_replace(s, '[ab]', w); regexp_replace(s, 'a+', '', 'g'); regexp_replace(s, '(A)(.)', '\2\\\1\0', 'gi')
    printf('%d|%5d|%-5d|%05d|%+d|%,d|%%', i, k, k, k, k, i); printf('%x %X %o %b', abs(i), 255, 8, abs(k))
    printf('%s|%6s|%-6s|%.2s', s, s, s, s); printf('%f|%.2f|%9.3f|%e|%g|%.3g', abs(d * y % 1e9), abs(x % 1e9), abs(x % 1e3) - 500, x, x, x)
    printf('%.1f', d) => printf('%.1f', d::DOUBLE)
    day + k; k + day; day - make_date(2000, abs(k), 30); t - u; t < u; day < t; day = t::DATE; t >= '2000-01-01'
    t + INTERVAL 90 MINUTE; t - INTERVAL '1 year 2 months 3 days 04:05:06.7'; INTERVAL '1.5 hours' + t
    day + INTERVAL '1' MONTH; day - INTERVAL (k) YEAR; t + INTERVAL (k) WEEK; t + k * INTERVAL '3 days ago'
    day <= DATE '1998-12-01' - INTERVAL '90' DAY; t - u > INTERVAL 30 MINUTE; (t - u) + (u - t); -(t - u)
    INTERVAL '1 month 1 day' * k; INTERVAL 7 MONTH / 4 - INTERVAL 1 DAY; epoch(t - u); epoch_ms(INTERVAL (k) DAY)
    epoch(INTERVAL (k * 5) MONTH); day(t - u); hour(t - u); minute(t - u); second(t - u); month(INTERVAL (k * 5) MONTH)
    year(day); quarter(day); month(day); day(day); year(t); isoyear(t); quarter(t); month(t); week(t); day(t)
    dayofweek(t); isodow(day); dayofyear(t); hour(t); minute(t); second(t); millisecond(t); microsecond(t)
    extract(YEAR FROM day); extract(dow FROM t); extract(epoch FROM t); date_part('doy', t); datepart('Minutes', t)
    epoch(t); epoch(day); epoch_ms(t); epoch_us(t); epoch_ms(i % 50000000000000)
    to_timestamp(i % 50000000000)::TIMESTAMP; to_timestamp(d / 10)::TIMESTAMP
    date_trunc(unit, t); datetrunc('month', day); date_diff(unit, t, u); datediff(unit, day, t::DATE)
    time_bucket(INTERVAL 15 MINUTE, t); time_bucket(INTERVAL 2 WEEK, day); time_bucket(INTERVAL 5 MONTH, t)
    time_bucket(INTERVAL 7 HOUR, t, u); time_bucket(INTERVAL 1 YEAR, t, u)
    strftime(t, '%a %A %b %B %d %-d %H %I %j %m %-m %M %p %S %u %U %V %w %W %y %Y %G %%')
    strftime(t, '%f %g %n %c %x %X %z'); strftime('%d.%m.%Y', day); try_strptime(s, '%Y')
    strptime(strftime(t, '%d/%b/%Y %I:%M:%S.%f %p'), '%d/%b/%Y %I:%M:%S.%f %p'); strptime(strftime(t, '%Y-%m'), '%Y-%m')
    strptime(strftime(t, '%c -0530'), '%c %z')::TIMESTAMP; strptime(strftime(t, '%H:%M'), '%H:%M')
    recent AT TIME ZONE zone => recent::TIMESTAMPTZ AT TIME ZONE zone
    timezone(zone, recent) => timezone(zone, recent::TIMESTAMPTZ)
    to_utc_timestamp(recent, zone) => (recent AT TIME ZONE zone)::TIMESTAMP
    json -> 'a'; json ->> 'a'; json -> k; json ->> k; json -> 'a' ->> 0; json -> '$.a[1]'; json ->> '$."b c".a'
    json_extract(json, '$[#-1]'); json_extract_string(json, '$'); json_array_length(json); json_valid(json)
    json -> '/a/1'; json ->> '/b c/a'; coalesce(json -> '/01', json -> '/0'); json_type(json); json_type(json, 'a'); json(json)
    json_array_length(json, '$.a'); get_json_object(json, '$.a[0]') => json ->> '$.a[0]'
    to_json(s); to_json(t); to_json(json -> 'a'); json_array(i, s, b, day, NULL); json_array()
    json_object('s', s, w, json_object('k', k), 'json', json(json))
    mod(i, nullif(k, -1)); mod(d, 4); x ^ k; -k ^ 2 * 3 ^ 2 ^ 2; log(x, y); cbrt(x); pi(); radians(x); degrees(x); isinf(x)
    sin(x); cos(x); tan(x); cot(x); asin(x); acos(x); atan(x); atan2(x, y); sinh(x); cosh(x); tanh(x)
    i & j; i | j; xor(i, j); ~i; ~k + 1 & 3; i << k * 6; i >> k * 6; k | 1 & 6 || s; bit_count(i); k & 4 = 4
    i DIV k => i // k; i <=> j => i IS NOT DISTINCT FROM j; nvl(s, w) => coalesce(s, w)
    k = '3'; k IN ('1', '2'); '2' * k; x < '1.5'; b = 'true'; coalesce(k, '0'); left(s, '2'); typeof(i) || typeof(x) || typeof(s)
    chr(k * k * 500); ascii(s); unicode(s); translate(s, w || 'a', 'xé'); hex(i); to_hex(s); sha1(s); sha256(s); strlen(s)
    url_encode(s || '/~+'); url_decode(url_encode(s) || '+%2' || w); levenshtein(s, w); lcase(s); ucase(s)
    initcap(s) => array_to_string([upper(it[1]) || lower(it[2:]) for it in regexp_extract_all(s, '\pL+|\PL')], '')
    regexp_full_match(s, 'a|a.*b'); regexp_full_match(s, 'a+', 'i'); regexp_matches(s, 'AB', 'i'); s SIMILAR TO '.b?'
    s ~ 'a' || 'b'; s !~ 'ab'; s ~* '^a'; s !~* '^a'; s RLIKE 'a.b' => s ~ 'a.b'; s NOT REGEXP 'b$' => s !~ 'b$'
    format('{} {{{}}} {}|{}', i, s, day, b); format('{1:>7}|{0:*^6}|{0:4}|{1:4}|{0:.2}', s, k); format('{:,}|{:+05d}|{:x}', i, k, k)
    format('{:,.2f}|{:9.3e}|{:.3g}', d, if(isfinite(x), x % 1e9 + 0.5, x), d)
    trunc(d, 1); trunc(d, -2); trunc(x, k); yearweek(t); date_add(t, k) => t::DATE + k
    date(t); date(t::TEXT); to_date(t) => t::DATE; date_add(day, k); date_add(t, INTERVAL (k) MONTH); age(t, u); age(day, t)
    date_sub(unit, t, u); date_sub('month', last_day(t) - 40 - abs(k) * 5, last_day(t)); last_day(day); dayname(t); monthname(day)
    date_sub(day, k) => day - k; datediff(t, day) => date_diff('day', day, t); dayofmonth(t); weekofyear(t); weekday(day)
    make_timestamp(i % 50000000000000000); make_timestamp(2024, k, 29, k * 2, k * 5, abs(d) % 60)
    date_bin(INTERVAL 7 HOUR, t, u) => time_bucket(INTERVAL 7 HOUR, t, u)
    add_months(day, k) => if(day = last_day(day), last_day(day + INTERVAL (k) MONTH), (day + INTERVAL (k) MONTH)::DATE)
    to_date(strftime(day, '%d.%m.%Y'), 'dd.mm.yyyy') => day; to_date(strftime(day, '%d %b %Y'), 'DD Mon YYYY') => day
    date_format(t, 'EEE, d MMMM yyyy ''at'' hh:mm:ss.SSS a') => strftime(t, '%a, %-d %B %Y at %I:%M:%S.%g %p')
    from_unixtime(i % 50000000000) => to_timestamp(i % 50000000000)::TIMESTAMP
    from_unixtime(k * 99999, 'yyyyMMdd HH') => strftime(to_timestamp(k * 99999)::TIMESTAMP, '%Y%m%d %H')
    unix_timestamp(t) => epoch(date_trunc('second', t))::BIGINT; unix_timestamp(trim(s) || day) => if(trim(s) = '', epoch(day)::BIGINT, NULL)
    unix_timestamp(strftime(day, '%d/%m/%Y 01 +0100'), 'dd/MM/yyyy HH Z') => epoch(day)::BIGINT
"#;

type Make = fn(&mut Rng) -> String;

const COLUMNS: [(&str, Type, &str, Make); 16] = [
    ("i", Type::Int, "BIGINT", int),
    ("j", Type::Int, "BIGINT", int),
    ("k", Type::Int, "INTEGER", |random| random.i32(-6..=12).to_string()),
    ("d", Type::Decimal, "DECIMAL(18, 3)", |random| {
        format!("{}.{}", int(random).parse::<i64>().unwrap() % 1_000_000, pick(random, "0|5|005|499|995"))
    }),
    ("x", Type::Float, "DOUBLE", float),
    ("y", Type::Float, "DOUBLE", float),
    ("b", Type::Bool, "BOOLEAN", |random| random.bool().to_string()),
    ("s", Type::Text, "VARCHAR", |random| text(random, 8)),
    ("w", Type::Text, "VARCHAR", |random| text(random, 2)),
    ("day", Type::Date, "DATE", |random| time(random)[..10].into()),
    ("t", Type::Timestamp, "TIMESTAMP", time),
    ("u", Type::Timestamp, "TIMESTAMP", time),
    ("recent", Type::Timestamp, "TIMESTAMP", |random| {
        let day = pick(random, "2024-03-31|2024-10-27|2024-03-10|2024-11-03|2024-04-07|1999-12-31");
        format!("{day} {:02}:{}:00", random.u8(..9), pick(random, "00|30|59"))
    }),
    ("zone", Type::Text, "VARCHAR", |random| {
        pick(random, "UTC|Europe/Oslo|America/New_York|Australia/Lord_Howe")
    }),
    ("unit", Type::Text, "VARCHAR", |random| {
        pick(random, "century|decade|year|quarter|MONTH|week|days|hour|minute|second|millisecond|microsecond")
    }),
    ("json", Type::Text, "VARCHAR", |random| match random.u8(..10) {
        0 => "{\"a\": ".into(),
        _ => json(random, 3),
    }),
];

fn pick(random: &mut Rng, choices: &str) -> String {
    random.choice(choices.split('|').collect::<Vec<_>>()).unwrap().into()
}

fn int(random: &mut Rng) -> String {
    let any = random.i64(..) >> random.u32(..64);
    random.choice([0, -1, i64::MIN, i64::MAX, any, any, any, any]).unwrap().to_string()
}

fn float(random: &mut Rng) -> String {
    match random.u8(..4) {
        0 => pick(random, "0|1.5|2.5|-0.5|NaN|inf|-inf|1.7976931348623157e308|5e-324|9223372036854775808"),
        1 => format!("{:e}", f64::from_bits(random.u64(..))),
        _ => format!("{:e}", (random.f64() - 0.4) * 10f64.powi(random.i32(-5..9))),
    }
}

fn text(random: &mut Rng, most: usize) -> String {
    (0..random.usize(..=most)).map(|_| pick(random, "a|a|b|A| |é|张|😀")).collect()
}

fn time(random: &mut Rng) -> String {
    let near = random.i64(-40 * DAY..40 * DAY) + random.choice([0, 11_016 * DAY, 19_723 * DAY]).unwrap();
    let micros = if random.bool() { near } else { random.i64(-300_000 * DAY..2_900_000 * DAY) };
    let unit = random.choice([1, 1000, SECOND, MINUTE, HOUR, DAY]).unwrap();
    Timestamp::from_micros(micros / unit * unit).unwrap().to_string()
}

fn json(random: &mut Rng, depth: u8) -> String {
    match random.u8(..if depth == 0 { 1 } else { 4 }) {
        0 => pick(random, r#"null|true|-7|1.5|""|"a \"b\" \\"|"张\n""#),
        1 => {
            format!("[ {} ]", Vec::from_iter((0..random.u8(..4)).map(|_| json(random, depth - 1))).join(", "))
        }
        _ => format!(r#"{{"b c": {}, "a" : {}}}"#, json(random, depth - 1), json(random, depth - 1)),
    }
}

fn values(row: &[Option<String>]) -> [Value<'_>; COLUMNS.len()] {
    let read = |index: usize| Some(read_literal(row[index].as_ref()?.as_bytes(), COLUMNS[index].1).unwrap());
    std::array::from_fn(|index| read(index).unwrap_or(Value::Null))
}

/// Ours and DuckDB's.
fn expressions() -> impl Iterator<Item = (&'static str, &'static str)> {
    let all = EXPRESSIONS.trim().split([';', '\n']).map(str::trim);
    all.map(|text| text.split_once(" => ").unwrap_or((text, text)))
}

/// Each expression's value for each row. `None` if there is no DuckDB.
fn ask_duckdb(rows: &[Vec<Option<String>>]) -> Option<Vec<Vec<Option<String>>>> {
    let python = |code| {
        let mut command = Command::new("python3");
        command.args(["-c", code]);
        command
    };
    let found = python("import duckdb").output().is_ok_and(|output| output.status.success());
    if !skip::can_run(found, "Python cannot import duckdb") {
        return None;
    }
    let expressions: Vec<_> = expressions().map(|(_, theirs)| theirs).collect();
    let request = serde_json::json!({"columns": COLUMNS.map(|it| (it.0, it.2)), "rows": rows, "expressions": expressions});
    let mut child =
        python(include_str!("evaluate.py")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    serde_json::to_writer(std::io::BufWriter::new(child.stdin.take().unwrap()), &request).unwrap();
    Some(serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap())
}

/// Libraries of mathematics may differ in the last bit.
fn agree(ours: Value, theirs: Option<Value>) -> bool {
    let is_near = |a: f64, b: f64| (a - b).abs() <= a.abs().min(b.abs()) * 2.0 * f64::EPSILON;
    Some(ours) == theirs
        || matches!((ours, theirs), (Value::Float(a), Some(Value::Float(b))) if is_near(a, b))
}

#[test]
fn functions_agree_with_duckdb() {
    let random = &mut Rng::with_seed(13);
    let mut row = || COLUMNS.iter().map(|column| (random.u8(..12) > 0).then(|| column.3(random))).collect();
    let rows: Vec<Vec<_>> = (0..ROWS).map(|_| row()).collect();
    let Some(answers) = ask_duckdb(&rows) else { return };
    let (mut scope, mut differences) = (COLUMNS.map(|(name, kind, ..)| (name, kind)), Vec::new());
    for ((text, _), answers) in expressions().zip(answers) {
        let syntax = parse(text).unwrap_or_else(|error| panic!("{text}: {error}")).syntax;
        assert_eq!(parse(&syntax.to_string()).unwrap().syntax, syntax);
        let expr =
            Expr::compile(&syntax, &mut scope, 1 << 16).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert!(answers.iter().any(Option::is_some) || text.starts_with("try_"), "{text} is always NULL");
        let arena = Bump::new();
        differences.extend(rows.iter().zip(&answers).find_map(|(row, answer)| {
            let ours = expr.eval(&values(row), &arena).unwrap_or(Value::Null);
            let theirs =
                answer.as_ref().map_or(Some(Value::Null), |it| read_literal(it.as_bytes(), expr.kind()));
            (!agree(ours, theirs)).then(|| {
                let slots = syntax.walk().filter_map(|part| scope.resolve(part).unwrap());
                let inputs: Vec<_> = slots.map(|slot| &row[slot.index]).collect();
                format!("{text} of {inputs:?} is {}, not {answer:?}", Literal::of(ours).unwrap())
            })
        }));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn every_function_is_compared() {
    let all = [EXPRESSIONS, include_str!("../../../../tests/it/nested/compare.py")].concat();
    let called = |name: &str| regex::Regex::new(&format!(r"\b{name}\(")).unwrap().is_match(&all);
    assert_eq!(functions::names().find(|name| !called(name)), None);
}
