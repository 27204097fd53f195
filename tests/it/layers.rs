//! Dependencies run one way: each floor uses only those below it, and no modules form a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

/// From the ground up. Modules of one floor may use each other, but not in a cycle.
const FLOORS: [&[&str]; 11] = [
    &["error", "cancel", "spelling", "suggest", "logging"],
    &["value", "storage"],
    &["source"],
    &["format", "shuffle"],
    &["plan"],
    &["catalog"],
    &["exec"],
    &["publish"],
    &["actors"],
    &["frontend"],
    &["cli", "cluster", "daemon", "http", "fuzzing"],
];

/// Crates, each with the lowest module that may use it.
const CRATES: [(&str, &str); 2] = [("actix", "actors"), ("actix_web", "http")];

type Module = Vec<String>;
/// For each module, the paths that its code names.
type Uses = BTreeMap<Module, BTreeSet<Module>>;

fn module_of(file: &str) -> Module {
    let path = file.trim_start_matches("src/").trim_end_matches(".rs").trim_end_matches("/mod");
    path.split('/').map(String::from).collect()
}

/// Spells out `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`.
fn flatten(path: &str) -> Vec<String> {
    let innermost = Regex::new(r"([\w:]*)\{([^{}]*)\}").unwrap();
    let mut path = Regex::new(r"\s+as\s+\w+|\s").unwrap().replace_all(path, "").into_owned();
    while let Some(list) = innermost.captures(&path) {
        let items = list[2].split(',').filter(|item| !item.is_empty());
        let items: Vec<_> = items.map(|item| format!("{}{item}", &list[1])).collect();
        path = path.replacen(&list[0], &items.join(","), 1);
    }
    path.split(',').map(String::from).collect()
}

/// The paths that `code` names, from the crate's root. Its tests may name any.
fn paths_in(module: &Module, code: &str) -> BTreeSet<Module> {
    let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = Regex::new(r"(?m)^\s*//.*").unwrap().replace_all(code, "");
    let named = Regex::new(r"\b(?:crate|super|actix\w*)::[\w:]*(?:\{[^;]*\})?").unwrap();
    let resolve = |path: String| {
        let mut resolved = if path.starts_with("super") { module.clone() } else { Vec::new() };
        for segment in path.split("::") {
            match segment {
                "super" => drop(resolved.pop()),
                "crate" | "self" => {}
                _ => resolved.push(segment.to_owned()),
            }
        }
        resolved
    };
    named.find_iter(&code).flat_map(|found| flatten(found.as_str())).map(resolve).collect()
}

fn uses_of<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Uses {
    files.into_iter().map(|(file, code)| (module_of(file), paths_in(&module_of(file), code))).collect()
}

fn uses_of_the_project() -> Uses {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = ["src", "actors"].into_iter().flat_map(|dir| walkdir::WalkDir::new(root.join(dir)));
    let names = entries.map(|entry| entry.unwrap().path().strip_prefix(root).unwrap().display().to_string());
    let is_module = |name: &String| {
        name.ends_with(".rs") && !name.contains("/tests") && !["src/lib.rs", "src/main.rs"].contains(&&**name)
    };
    let files: Vec<_> =
        names.filter(is_module).map(|name| (fs::read_to_string(root.join(&name)).unwrap(), name)).collect();
    uses_of(files.iter().map(|(code, name)| (&**name, &**code)))
}

fn upward(uses: &Uses) -> Vec<String> {
    let floor = |name: &str| {
        let name = CRATES.iter().find(|(it, _)| *it == name).map_or(name, |(_, lowest)| lowest);
        FLOORS.iter().position(|floor| floor.contains(&name))
    };
    let mut found = Vec::new();
    for (module, paths) in uses {
        let own = floor(&module[0]).unwrap_or_else(|| panic!("`{}` is on no floor", module[0]));
        let above = paths.iter().filter(|path| path.first().and_then(|it| floor(it)) > Some(own));
        found.extend(above.map(|path| format!("{} uses {}", module.join("::"), path.join("::"))));
    }
    found
}

/// Which modules use which of their siblings, at any depth.
fn siblings(uses: &Uses) -> BTreeMap<Module, BTreeSet<Module>> {
    let mut graph = BTreeMap::<_, BTreeSet<_>>::new();
    for (module, paths) in uses {
        for path in paths {
            let shared = module.iter().zip(path).take_while(|(one, other)| one == other).count();
            if shared < module.len().min(path.len()) && uses.contains_key(&path[..=shared]) {
                graph.entry(module[..=shared].to_vec()).or_default().insert(path[..=shared].to_vec());
            }
        }
    }
    graph
}

/// The modules that use themselves by way of their siblings.
fn in_cycles(uses: &Uses) -> Vec<String> {
    let graph = siblings(uses);
    let reaches_itself = |start: &&Module| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![*start]);
        while let Some(module) = pending.pop() {
            pending.extend(graph.get(module).into_iter().flatten().filter(|next| seen.insert(*next)));
        }
        seen.contains(start)
    };
    graph.keys().filter(reaches_itself).map(|module| module.join("::")).collect()
}

#[test]
fn no_module_uses_one_above_it() {
    assert_eq!(upward(&uses_of_the_project()), [""; 0]);
}

#[test]
fn no_top_level_modules_form_a_cycle() {
    let cyclic: Vec<_> =
        in_cycles(&uses_of_the_project()).into_iter().filter(|it| !it.contains("::")).collect();
    assert_eq!(cyclic, [""; 0]);
}

#[test]
#[ignore]
fn no_modules_form_a_cycle() {
    assert_eq!(in_cycles(&uses_of_the_project()), [""; 0]);
}

#[test]
fn each_way_of_naming_a_higher_module_is_noticed() {
    let used = |code| upward(&uses_of([("src/catalog/store.rs", code)]));
    assert_eq!(used("use actix::Actor;"), ["catalog::store uses actix::Actor"]);
    assert_eq!(used("use crate::{\n  Error,\n  actors::Engine,\n};"), ["catalog::store uses actors::Engine"]);
    assert_eq!(used("fn f() { super::super::cli::main() }"), ["catalog::store uses cli::main"]);
}

#[test]
fn a_cycle_is_noticed_at_any_depth() {
    let files = [
        ("actors/job.rs", "use super::runtime::{budget::Budget, credit};"),
        ("actors/runtime/mod.rs", ""),
        ("actors/runtime/budget.rs", "use crate::actors::job::Job;"),
        ("actors/reader.rs", "use super::job::Job;"),
    ];
    assert_eq!(in_cycles(&uses_of(files)), ["actors::job", "actors::runtime"]);
}
