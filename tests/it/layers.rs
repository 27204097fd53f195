//! Dependencies run one way: each floor uses only those below it, and no modules form a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

/// From the ground up. Modules of one floor may use each other, but not in a cycle.
const FLOORS: [&[&str]; 12] = [
    &["error", "cancel", "cpu", "spelling", "suggest", "logging"],
    &["value", "disk", "stores"],
    &["source"],
    &["format", "shuffle"],
    &["plan"],
    &["catalog"],
    &["exec"],
    &["publish"],
    &["actors"],
    &["daemon", "http", "postgres"],
    // A Rust job runs and serves itself.
    &["frontend"],
    &["cli", "cluster", "fuzzing"],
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

/// Spells out `a::{b, c::{d, e as f}}` as `a::b`, `a::c::d` and `a::c::e=f`.
fn flatten(path: &str) -> Vec<String> {
    let mut path: String = path.replace(" as ", "=").split_whitespace().collect();
    while let Some(close) = path.find('}') {
        let Some(open) = path[..close].rfind('{') else { break };
        let start = path[..open].rfind([',', '{']).map_or(0, |before| before + 1);
        let items = path[open + 1..close].split(',').filter(|item| !item.is_empty());
        let items: Vec<_> = items.map(|item| format!("{}{item}", &path[start..open])).collect();
        path.replace_range(start..=close, &items.join(","));
    }
    path.split(',').map(String::from).collect()
}

/// A path that `module` has written, from the crate's root, and the name that a `use` of it would give.
fn resolve(module: &Module, path: &str) -> (Module, String) {
    let (path, alias) = path.split_once('=').map_or((path, None), |(path, alias)| (path, Some(alias)));
    let is_absolute = path.starts_with("crate::") || path.starts_with("actix");
    let mut resolved = if is_absolute { Vec::new() } else { module.clone() };
    for segment in path.split("::") {
        match segment {
            "super" => drop(resolved.pop()),
            "crate" | "self" => {}
            _ => resolved.push(segment.to_owned()),
        }
    }
    let name = alias.map(String::from).or(resolved.last().cloned());
    (resolved, name.unwrap_or_default())
}

/// A module's code without its comments, and without its tests, which may name anything.
fn product(code: &str) -> String {
    let lines = code.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// Follows a path through the `use` statements of the modules along it, to where its item is defined.
fn follow(mut path: Module, imports: &BTreeMap<Module, Module>) -> Module {
    let mut seen = BTreeSet::new();
    while let Some(len) = (1..=path.len()).find(|&len| imports.contains_key(&path[..len]))
        && seen.insert(path[..len].to_vec())
    {
        path = [&imports[&path[..len]], &path[len..]].concat();
    }
    path
}

fn uses_of<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Uses {
    let statement = Regex::new(r"(?m)^(?:pub\S* (?:[a-z_:]+\) )?)?use ([^;]*);").unwrap();
    let named = Regex::new(r"(?-u)\b(?:crate|super|actix\w*)::[\w:]*").unwrap();
    let files: BTreeMap<_, _> =
        files.into_iter().map(|(file, code)| (module_of(file), product(code))).collect();
    let (mut imports, mut uses) = (BTreeMap::new(), Uses::new());
    for (module, code) in &files {
        let paths = uses.entry(module.clone()).or_default();
        for written in statement.captures_iter(code).flat_map(|it| flatten(&it[1])) {
            let (path, name) = resolve(module, &written);
            let name = [&module[..], &[name]].concat();
            if !files.contains_key(&name) {
                imports.insert(name, path.clone());
            }
            paths.insert(path);
        }
        let rest = statement.replace_all(code, "");
        paths.extend(named.find_iter(&rest).map(|path| resolve(module, path.as_str()).0));
    }
    for paths in uses.values_mut() {
        let defined: Vec<_> = paths.iter().map(|path| follow(path.clone(), &imports)).collect();
        paths.extend(defined);
    }
    uses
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
fn no_modules_form_a_cycle() {
    let uses = uses_of_the_project();
    let cyclic = in_cycles(&uses);
    let named = |module: &Module| Some(module.join("::")).filter(|name| cyclic.contains(name));
    let edges = |(module, used): (&Module, &BTreeSet<Module>)| {
        let used: Vec<_> = used.iter().filter(|it| named(it).is_some()).flat_map(|it| it.last()).collect();
        Some(format!("{} uses {used:?}\n", named(module)?))
    };
    assert!(cyclic.is_empty(), "\n{}", siblings(&uses).iter().filter_map(edges).collect::<String>());
}

#[test]
fn each_way_of_naming_a_higher_module_is_noticed() {
    let used = |code| upward(&uses_of([("src/catalog/store.rs", code)]));
    assert_eq!(used("use actix::Actor;"), ["catalog::store uses actix::Actor"]);
    assert_eq!(used("use crate::{\n  Error,\n  actors::Engine,\n};"), ["catalog::store uses actors::Engine"]);
    assert_eq!(used("fn f() { super::super::cli::main() }"), ["catalog::store uses cli::main"]);
}

#[test]
fn a_sibling_is_noticed_behind_its_parents_reexport() {
    for named in ["use super::Store;", "use crate::catalog::{Other, Renamed};", "fn f(_: super::Store) {}"] {
        let files = [
            ("src/catalog/mod.rs", "pub(crate) use runs::Runs;\nuse self::store::{Store, Store as Renamed};"),
            ("src/catalog/store.rs", "use super::Runs;"),
            ("src/catalog/runs.rs", named),
        ];
        assert_eq!(in_cycles(&uses_of(files)), ["catalog::runs", "catalog::store"], "{named}");
    }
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
