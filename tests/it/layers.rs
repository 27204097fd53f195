//! Dependencies run one way: the front ends use the actors, and the actors use the rest.

use std::fs;
use std::path::Path;

use regex::Regex;

const FRONT_ENDS: [&str; 5] = ["api", "cli", "daemon", "http", "spark"];
const ABOVE_ACTORS: [&str; 2] = ["actix_web", "run_command"];
const ABOVE_THE_REST: [&str; 2] = ["actors", "actix"];

/// The crates and top-level modules that `code` names at the start of a path.
fn dependencies(code: &str) -> Vec<String> {
    let code = Regex::new(r"(?m)^\s*//.*").unwrap().replace_all(code, "");
    let starts = Regex::new(r"\b(?:crate::|(?:super::)+)(\w+|\{[^;]*;)|\b(actix\w*)").unwrap();
    let in_list = Regex::new(r"[{,]\s*(\w+)").unwrap();
    let mut names = Vec::new();
    for found in starts.captures_iter(&code) {
        let start = found.get(1).or(found.get(2)).unwrap().as_str();
        names.push(start.to_owned());
        names.extend(in_list.captures_iter(start).map(|item| item[1].to_owned()));
    }
    names
}

fn forbidden(path: &Path, code: &str) -> Vec<String> {
    let module = path.strip_prefix("src").unwrap_or(path).iter().next().unwrap().to_str().unwrap();
    let above = match module {
        "lib.rs" | "main.rs" => vec![],
        _ if FRONT_ENDS.contains(&module) => vec![],
        "actors" => [&FRONT_ENDS[..], &ABOVE_ACTORS].concat(),
        _ => [&FRONT_ENDS[..], &ABOVE_ACTORS, &ABOVE_THE_REST].concat(),
    };
    dependencies(code).into_iter().filter(|name| above.contains(&&name[..])).collect()
}

#[test]
fn no_module_uses_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = ["src", "actors"].into_iter().flat_map(|dir| walkdir::WalkDir::new(root.join(dir)));
    for path in entries.map(|entry| entry.unwrap().into_path()) {
        if path.extension().is_some_and(|extension| extension == "rs") {
            let code = fs::read_to_string(&path).unwrap();
            assert_eq!(forbidden(path.strip_prefix(root).unwrap(), &code), [""; 0], "{}", path.display());
        }
    }
}

#[test]
fn each_way_of_naming_a_higher_module_is_noticed() {
    let state = Path::new("src/state/store.rs");
    assert_eq!(forbidden(state, "use actix::Actor;"), ["actix"]);
    assert_eq!(forbidden(state, "use crate::{\n    Error,\n    actors::Engine,\n};"), ["actors"]);
    assert_eq!(forbidden(state, "fn f() { super::super::cli::main() }"), ["cli"]);
    assert_eq!(forbidden(Path::new("actors/job.rs"), "use actix::Actor; use crate::http;"), ["http"]);
}
