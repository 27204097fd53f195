//! Editing a file that a script imports runs its job again, and editing any other does not.

use crate::sandbox::{Sandbox, installed};

/// Checks that all rows follow an edit of the `VALUE` in `files`, which `command` prints.
#[track_caller]
fn follows(command: &str, files: &[(&str, &str)]) {
    let sandbox = Sandbox::with_job(&format!("map.command = {command}\nemit = ['key']"));
    // The edits are quick and keep the size, which Python's cache of compiled modules does not notice.
    for (value, input, rows) in [("old", "in/a", "old\n"), ("new", "in/b", "new\nnew\n")] {
        files.iter().for_each(|(name, text)| _ = sandbox.write(name, text.replace("VALUE", value)));
        sandbox.write(input, "1\n").once().succeeds();
        assert_eq!(sandbox.output("out"), rows, "{files:?}");
    }
}

#[test]
fn pythons_imports_are_followed() {
    if !installed("python3") {
        return;
    }
    const PYTHON: &str = "['python3', 'code/map.py']";
    const MODULE: &str = "word = 'VALUE'";
    for (script, module) in [
        ("import sys, words as w\nprint(w.word)", "words.py"),
        ("def main():\n    from words import word\n    print(word)\nmain()", "words.py"),
        ("from words import word\nprint(word)", "words/__init__.py"),
        ("import lib.words\nprint(lib.words.word)", "lib/words.py"),
        ("from lib import (\n    words,\n)\nprint(words.word)", "lib/words.py"),
        ("import importlib\nprint(importlib.import_module('words').word)", "words.py"),
        (
            "import sys\nsys.path.append(sys.path[0] + '/lib')\nimport words\nprint(words.word)",
            "lib/words.py",
        ),
    ] {
        follows(PYTHON, &[("code/map.py", script), (&format!("code/{module}"), MODULE)]);
    }
    let indirect = [
        ("code/map.py", "from lib.outer import word\nprint(word)"),
        ("code/lib/outer.py", "from .inner import word"),
        ("code/lib/inner.py", MODULE),
    ];
    follows(PYTHON, &indirect);
    follows("['python3', '-m', 'lib.map']", &[("lib/map.py", "print('VALUE')")]);
    let piped = [("map.py", "import words\nprint(words.word)"), ("words.py", MODULE)];
    follows("['sh', '-c', 'python3 map.py | cat']", &piped);
}

#[test]
fn what_a_shell_reads_or_runs_is_followed() {
    const SHELL: &str = "['sh', 'code/map.sh']";
    follows(SHELL, &[("code/map.sh", ". \"$(dirname \"$0\")/lib.sh\""), ("code/lib.sh", "echo VALUE")]);
    follows(SHELL, &[("code/map.sh", ". ./settings; echo $word"), ("settings", "word=VALUE")]);
    follows(SHELL, &[("code/map.sh", "awk -f code/map.awk"), ("code/map.awk", "{ print \"VALUE\" }")]);
}

#[test]
fn perls_modules_are_followed() {
    if installed("perl") {
        let files =
            [("map.pl", "use lib 'lib';\nuse My::Words;"), ("lib/My/Words.pm", "print \"VALUE\\n\"; 1;")];
        follows("['perl', 'map.pl']", &files);
    }
}

#[test]
fn a_reducers_import_is_followed_without_mapping_again() {
    let sandbox = Sandbox::with_job("map.command = ['sh', 'map.sh']\nreduce.command = ['sh', 'reduce.sh']");
    sandbox.write("map.sh", "# Comes before reduce.sh\necho >> mapped; cat").write("reduce.sh", ". ./lib.sh");
    let _daemon = sandbox.write("lib.sh", "echo old").write("in/a", "1\n").daemon();
    sandbox.sync().succeeds();
    sandbox.write("lib.sh", "echo new").write("unrelated.sh", "").sync().succeeds();
    assert_eq!((sandbox.output("out"), sandbox.read("mapped")), ("new\n".into(), "\n".into()));
}

#[test]
fn a_job_that_keeps_refuses_an_edited_import_until_it_is_undone() {
    let sandbox = Sandbox::with_job("map.command = ['sh', 'map.sh']\nemit = ['key']\non_delete = 'keep'");
    sandbox.write("map.sh", ". ./lib.sh").write("lib.sh", "cat").write("in/a", "1\n").once().succeeds();
    sandbox.remove("in/a").write("lib.sh", "rev").once().exits(2).says("undo the change");
    sandbox.write("lib.sh", "cat").once().succeeds();
    assert_eq!(sandbox.output("out"), "1\n");
}
