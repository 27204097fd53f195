//! One table, saved as people and spreadsheets save it, gives the same rows, or a message whose cure does.

use crate::sandbox::Sandbox;

const FIELDS: &str = "fields = ['day date', 'shop', 'amount decimal']";
const CSV: &str = "day,shop,amount\n2024-01-05,Müller,1250.5\n2024-02-13,Ost,-7\n";
const JSONL: &str = r#"{"day":"2024-01-05","shop":"Müller","amount":1250.5}
{"day":"2024-02-13","shop":"Ost","amount":-7}
"#;
const ROWS: &str = "2024-01-05\tMüller\t1250.5\n2024-02-13\tOst\t-7\n";
const TABLE: &str = "format = 'csv'\nheader = true";

/// What editors do to any text.
fn resaved(text: &str) -> Vec<Vec<u8>> {
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace('\n', "\r"),
        text.replace('\n', " \n\n"),
        text.trim_end().into(),
        text.replace("day", "Day").replace("shop", "SHOP"),
    ];
    texts.into_iter().map(String::into_bytes).chain([utf16]).collect()
}

#[track_caller]
fn all_give_the_rows(keys: &str, files: Vec<Vec<u8>>) {
    let sandbox = Sandbox::with_job(&format!("{FIELDS}\n{keys}\nkey = ['file']"));
    files.iter().enumerate().for_each(|(name, file)| _ = sandbox.write(format!("in/{name:02}"), file));
    sandbox.once().succeeds();
    assert_eq!(sandbox.output("out"), ROWS.repeat(files.len()));
}

#[test]
fn csv_and_tsv_are_read_however_they_were_saved() {
    let exports = [
        CSV.replace(',', ";"),
        format!("sep=|\n{}", CSV.replace(',', "|")),
        format!("Sales in 2024,,\n,,\n{CSV},,\n"),
        CSV.replace('\n', ",,\n"),
        CSV.replace(',', " , "),
        CSV.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
        ",amount,note,shop,day\n0,1250.50,,Müller,2024/1/5\n1,-7.0,\"a\nb\",Ost,20240213\n".into(),
    ];
    let files = [resaved(CSV), resaved(&CSV.replace(',', "\t")), exports.map(String::into_bytes).into()];
    all_give_the_rows(TABLE, files.concat());
}

#[test]
fn json_lines_are_read_however_they_were_saved() {
    let exports = [
        JSONL.replace(':', " : ").replace('ü', "\\u00fc"),
        JSONL.replace("1250.5", "\"1250.50\"").replace("-7", "-0.7e1"),
        JSONL.replace('{', "{\"more\": {\"shop\": []}, "),
    ];
    all_give_the_rows("format = 'jsonl'", [resaved(JSONL), exports.map(String::into_bytes).into()].concat());
}

#[test]
fn what_needs_a_key_names_it() {
    let latin = CSV.chars().map(|letter| letter as u8).collect();
    let day_first = CSV.replace("2024-01-05", "05/01/2024").replace("2024-02-13", "13/02/2024");
    let cases: [(Vec<u8>, _, _); 6] = [
        (latin, "encoding", "encoding = 'windows-1252'"),
        (day_first.into(), "date_format, such as \"%d/%m/%Y\"", "date_format = '%d/%m/%Y'"),
        (CSV.replace(',', ";").replace('.', ",").into(), "decimal_comma = true", "decimal_comma = true"),
        (CSV.replace("1250.5", "\"1,250.5\"").into(), "thousands = \",\"", "thousands = ','"),
        (format!("{CSV}Total,,1243.5\n").into(), "skip_footer = 1", "skip_footer = 1"),
        (format!("{CSV}# checked\n").into(), "comment = \"#\"", "comment = '#'"),
    ];
    for (file, advice, cure) in cases {
        let sandbox = Sandbox::with_job(&format!("{FIELDS}\n{TABLE}"));
        sandbox.write("in/a", file).once().exits(3).says(advice);
        sandbox.job(&format!("{FIELDS}\n{TABLE}\n{cure}")).once().succeeds();
        assert_eq!(sandbox.output("out"), ROWS, "{cure}");
    }
}

#[test]
fn a_spreadsheets_day_number_has_a_cure() {
    let sandbox = Sandbox::with_job("fields = ['day date']");
    sandbox.write("in/a", "45296\n").once().exits(3).says("as int, and add it to DATE '1899-12-30'");
    sandbox.job("fields = ['day int']\nemit = [\"DATE '1899-12-30' + day\"]").once().succeeds();
    assert_eq!(sandbox.output("out"), "2024-01-05\n");
}

#[test]
fn a_file_in_utf_8_is_not_read_in_a_declared_encoding() {
    let cases =
        [("windows-1252", "café"), ("gbk", "张三"), ("shift_jis", "привет мир"), ("utf-16le", "word")];
    for (encoding, word) in cases {
        let sandbox = Sandbox::with_job(&format!("encoding = '{encoding}'"));
        sandbox.write("in/a", format!("{}{word}\n", "plain\n".repeat(9000)));
        sandbox.once().exits(3).says("in/a:0: the file is in UTF-8");
        assert_eq!(sandbox.output("out"), "");
        sandbox.write("in/a", format!("\u{FEFF}{word}\n")).once().succeeds();
        assert_eq!(sandbox.output("out"), format!("{word}\n"));
    }
}

#[test]
fn a_declared_encoding_is_judged_by_the_whole_file_however_it_grew() {
    let sandbox = Sandbox::with_job("encoding = 'windows-1252'");
    sandbox.write("in/a", "plain\n").write("in/b", b"caf\xE9\n").once().succeeds();
    sandbox.append("in/a", "é\n").append("in/b", "é\n").once().exits(3).says("in/a:0");
    assert_eq!(sandbox.output("out"), "café\nÃ©\n");
    // These two bytes are a character of UTF-8 too.
    let sandbox = Sandbox::with_job("encoding = 'gbk'");
    sandbox.write("in/a", b"\xC5\xAE\n").once().succeeds();
    assert_eq!(sandbox.output("out"), "女\n");
}
