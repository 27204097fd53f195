//! Patterns of text and of time.

use crate::sandbox::Sandbox;

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let calls = Vec::from_iter(cases.iter().map(|(call, _)| *call));
    let row = Sandbox::new().run(&["query", &format!("SELECT {}", calls.join(", "))]).succeeds().stdout;
    assert_eq!(Vec::from_iter(calls.into_iter().zip(row.trim_end_matches('\n').split('\t'))), cases);
}

#[test]
fn a_match_never_divides_a_character() {
    check(&[
        ("regexp_replace('éè', '', '-', 'g')", "-é-è-"),
        ("regexp_replace('éa张😀', 'a*', '-', 'g')", "-é-张-😀-"),
        (r"regexp_replace('é张', '(x?)', '<\1>', 'g')", "<>é<>张<>"),
        (r"regexp_replace('é b', '\b', '|', 'g')", "|é| |b|"),
        (r"regexp_replace('a张b', '(?-u:[\x80-\xFF])', '?', 'g')", "a?b"),
        (r"regexp_replace('ab', '(a)|(b)', '\2\1\1', 'g')", "aab"),
        ("regexp_extract('张三', '(?-u:.)')", "张"),
        ("regexp_extract('张三', '(?-u:.(.))', 1)", "张"),
        ("(SELECT count(*) FROM unnest(regexp_extract_all('éè', 'x*')))", "3"),
        ("(SELECT string_agg(c) FROM unnest(regexp_extract_all('éè', '(?-u:.)')) c)", "è,é"),
    ]);
}

#[test]
fn a_week_is_its_first_day() {
    check(&[
        ("strptime('2024-W10', '%G-W%V')", "2024-03-04 00:00:00"),
        ("strptime('2025-W01 10', '%G-W%V %H')", "2024-12-30 10:00:00"),
        ("strptime('2024-W10-7', '%G-W%V-%u')", "2024-03-10 00:00:00"),
        ("strptime('2021', '%G')", "2021-01-04 00:00:00"),
        ("strptime('10', '%V')", "1900-03-05 00:00:00"),
        ("strptime('2024 10', '%Y %W')", "2024-03-04 00:00:00"),
        ("strptime('2024 10', '%Y %U')", "2024-03-10 00:00:00"),
        ("strptime('2023 00', '%Y %W')", "2022-12-26 00:00:00"),
        ("strptime('2024 10 3', '%Y %W %w')", "2024-03-06 00:00:00"),
        ("strptime('060', '%j')", "1900-03-01 00:00:00"),
        ("strptime('2024-03', '%Y-%m')", "2024-03-01 00:00:00"),
        ("try_strptime('2024-W53', '%G-W%V')", ""),
        ("try_strptime('2024-03', '%G-%m')", ""),
        ("try_strptime('2023 366', '%Y %j')", ""),
    ]);
    Sandbox::new().run(&["query", "SELECT strptime('2024 10', '%Y %V')"]).exits(1).says("is %G");
}

#[test]
fn an_offset_may_have_any_form() {
    check(&[
        ("strptime('10:00+02:00', '%H:%M%z')", "1900-01-01 08:00:00"),
        ("strptime('10:00 -0530', '%H:%M %z')", "1900-01-01 15:30:00"),
        ("strptime('10:00+02', '%H:%M%z')", "1900-01-01 08:00:00"),
        ("strptime('10:00Z', '%H:%M%z')", "1900-01-01 10:00:00"),
        ("strptime('10:00-00:00:30', '%H:%M%z')", "1900-01-01 10:00:30"),
        ("strptime('%z 10 +02:00 2024', '%%z %H %z %Y')", "2024-01-01 08:00:00"),
        ("try_strptime('10:00+02:0', '%H:%M%z')", ""),
        ("try_strptime('10:00', '%H:%M%z')", ""),
    ]);
}

#[test]
fn fields_are_read_by_weeks_and_offsets_too() {
    let keys = "fields = ['week date', 'at timestamp']\ndate_format = '%G-W%V'\ntimestamp_format = '%d.%m.%YT%H:%M%z'";
    let sandbox = Sandbox::with_job(keys);
    let rows =
        "2024-W10 01.02.2024T10:00+02:00\n2025-W01 01.02.2024T10:00+0200\n2025-W02 01.02.2024T10:00Z\n";
    sandbox.write("in/a", rows).once().succeeds();
    let expected =
        "2024-03-04\t2024-02-01 08:00:00\n2024-12-30\t2024-02-01 08:00:00\n2025-01-06\t2024-02-01 10:00:00\n";
    assert_eq!(sandbox.output("out"), expected);
}

/// A job that counts the lines which match any of 300 patterns.
fn searching(pattern: impl Fn(usize) -> String) -> Sandbox {
    let tests = Vec::from_iter((0..300).map(|n| format!("regexp_matches(line, '{}')", pattern(n))));
    let sandbox = Sandbox::new();
    sandbox.mkdir("in").config(&format!(
        "memory = '32MiB'\n[jobs.job]\ninput = 'in'\noutput = 'out'\nwhere = {:?}
         key = []\nreduce = 'aggregate'\nemit = ['count(*)']",
        tests.join(" OR ")
    ));
    sandbox
}

/// Each of these makes a new state of its automaton of nearly every byte.
#[test]
#[cfg(target_os = "linux")]
fn hundreds_of_patterns_stay_within_the_memory_bound() {
    let sandbox = searching(|n| format!("a[ab]{{20}}[^ab]{{{}}}", n % 30 + 1) + &"x?".repeat(n / 30));
    let mut rng = fastrand::Rng::with_seed(1);
    let line = String::from_iter((0..4000).map(|_| if rng.bool() { 'a' } else { 'b' }));
    let daemon = sandbox.write("in/a", format!("{line}\n{}c\n", "a".repeat(30))).daemon();
    sandbox.sync().succeeds();
    assert_eq!(sandbox.output("out"), "1\n");
    crate::memory::assert_within_bound(&daemon);
}

#[test]
fn patterns_that_are_too_large_together_are_refused() {
    searching(|n| format!(r"\w{{60}}{n}")).mrstream(&["check"]).exits(2).says("raise memory");
}
