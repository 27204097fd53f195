//! Finds the files that a command's scripts import from their own folders, and notices edits to them.
//!
//! No interpreter is asked. A line that looks like an import is cut into names, and each is tried as a file beside
//! the script. To follow a file too many costs a run; to miss one would mix old and new code in an output.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use parking_lot::Mutex;
use regex::Regex;
use twox_hash::XxHash3_128;

use super::fingerprint::Fingerprint;

/// How much of a file is searched for imports.
const SEARCHED_BYTES: u64 = 1 << 20;

struct Language {
    interpreters: &'static [&'static str],
    extensions: &'static [&'static str],
    /// The files that stand for a folder that is imported.
    packages: &'static [&'static str],
}

/// A shell has no imports to speak of: any script that it names is one that it may run.
static SHELL: Language =
    Language { interpreters: &["sh"], extensions: &["sh", "bash", "zsh", "ksh"], packages: &[] };
static PYTHON: Language = Language {
    interpreters: &["python", "pypy"],
    extensions: &["py"],
    packages: &["__init__.py", "__main__.py"],
};
static LANGUAGES: [&Language; 9] = [
    &PYTHON,
    &Language {
        interpreters: &["node", "deno", "bun"],
        extensions: &["js", "mjs", "cjs", "ts"],
        packages: &["index.js", "index.ts"],
    },
    &Language { interpreters: &["perl"], extensions: &["pm", "pl"], packages: &[] },
    &Language { interpreters: &["ruby"], extensions: &["rb"], packages: &[] },
    &Language { interpreters: &["awk"], extensions: &["awk"], packages: &[] },
    &Language { interpreters: &["Rscript"], extensions: &["R", "r"], packages: &[] },
    &Language { interpreters: &["lua"], extensions: &["lua"], packages: &["init.lua"] },
    &Language { interpreters: &["php", "julia"], extensions: &["php", "jl"], packages: &[] },
    &SHELL,
];

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    let statement = r#"(?:^|[;:&|{"']|\b(?:then|do|else|python\S* .*?))\s*(?:import|use|source|load|\.|-m|@?include\w*|require\w*)\s"#;
    let call = r#"\b(?:import(?:_module)?|__import__|require(?:_\w+)?|include|source|dofile|from)\s*[("']"#;
    let python = r"\bfrom\s+[\w.]+\s+import\b|\bspec_from_file_location\b|\brun_path\b";
    Regex::new(&[statement, call, python].join("|")).expect("it is valid")
});
/// A line that may add a folder to those where modules are sought.
static SEARCH_PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"sys\.path|addsitedir|use lib|@INC|LOAD_PATH|\$:|[A-Z]PATH=|(?:5|RUBY)LIB=|\bcd\s")
        .expect("it is valid")
});

#[derive(Default)]
pub(crate) struct Imports {
    dir: PathBuf,
    words: Vec<String>,
    last: Mutex<Option<FoundImports>>,
}

/// What a search has found, which stands for as long as all that it has tried is as it was.
struct FoundImports {
    tried: Fingerprint,
    fingerprint: String,
    files: Vec<PathBuf>,
    description: String,
}

impl Imports {
    /// Of the command `words`, which starts in `dir`.
    pub fn new(dir: &Path, words: &[String]) -> Self {
        Self { dir: dir.to_owned(), words: words.to_vec(), last: Mutex::new(None) }
    }

    /// Without those that the command names itself.
    pub fn files(&self) -> Vec<PathBuf> {
        self.current(|found| found.files.clone())
    }

    /// A hash of what is now in the files, or nothing if there are none.
    pub fn description(&self) -> String {
        self.current(|found| found.description.clone())
    }

    fn current<T>(&self, take: impl FnOnce(&FoundImports) -> T) -> T {
        let mut last = self.last.lock();
        last.take_if(|found| found.tried.current() != found.fingerprint);
        take(last.get_or_insert_with(|| Search::run(&self.dir, &self.words)))
    }

    /// Python trusts a compiled module whose source has the same size and was changed in the same second, and would
    /// run the old code after a quick edit.
    pub fn drop_stale_bytecode(&self) {
        let files = self.last.lock().as_ref().map(|found| found.files.clone()).unwrap_or_default();
        let changed = |path: &Path| fs::metadata(path).ok().map(|it| (it.ctime(), it.ctime_nsec()));
        let folders =
            files.iter().filter(|it| it.extension() == Some("py".as_ref())).filter_map(|it| it.parent());
        for folder in BTreeSet::from_iter(folders) {
            for cached in entries(&folder.join("__pycache__")) {
                let source = folder.join(cached.file_prefix().unwrap_or_default()).with_extension("py");
                if files.contains(&source) && changed(&cached) <= changed(&source) {
                    fs::remove_file(cached).ok();
                }
            }
        }
    }
}

#[derive(Default)]
struct Search {
    /// Where modules are sought, besides the folder of the file that imports them.
    folders: Vec<PathBuf>,
    tried: BTreeSet<PathBuf>,
    /// The files that are accounted for, with links resolved.
    seen: HashSet<PathBuf>,
    files: Vec<PathBuf>,
    unread: VecDeque<(PathBuf, &'static Language)>,
}

impl Search {
    fn run(dir: &Path, words: &[String]) -> FoundImports {
        let mut search = Self { folders: vec![dir.to_owned()], ..Self::default() };
        for path in possible_paths(words).map(|path| dir.join(path)) {
            search.seen.extend(path.canonicalize());
            if let Some(language) = Language::of_script(&path) {
                search.add_script(&path, language);
                search.tried.insert(path);
            }
        }
        search.read(&words.join(" "), dir, &SHELL);
        while let Some((path, language)) = search.unread.pop_front() {
            search.read(&start_of(&path, SEARCHED_BYTES), path.parent().unwrap_or(dir), language);
        }
        let tried = Fingerprint::new(dir, &search.tried);
        // In this order, an edit in between leads to another search.
        let (fingerprint, contents) = (tried.current(), Fingerprint::new(dir, &search.files).current());
        let description = match search.files[..] {
            [] => String::new(),
            _ => format!("; imports {:032x}", XxHash3_128::oneshot(contents.as_bytes())),
        };
        FoundImports { tried, fingerprint, files: search.files, description }
    }

    /// For a file that an interpreter is started on, which has it look for modules there.
    fn add_script(&mut self, path: &Path, language: &'static Language) {
        let linked = path.canonicalize().ok().filter(|_| path.is_symlink());
        let folders = [path].into_iter().chain(linked.as_deref()).filter_map(Path::parent);
        folders.for_each(|folder| self.add_folder(folder));
        self.unread.push_back((path.to_owned(), language));
    }

    fn add_folder(&mut self, folder: &Path) {
        if folder.is_dir() && !self.folders.iter().any(|known| known == folder) {
            self.folders.push(folder.to_owned());
        }
    }

    /// Tries what the `text` of a file in `folder` may import.
    fn read(&mut self, text: &str, folder: &Path, language: &'static Language) {
        let is_comment = |line: &&str| line.starts_with('#') || line.starts_with("//");
        let lines = text.lines().map(str::trim).filter(|line| !is_comment(line));
        let mut lines = lines.map(|line| line.split_once("  # ").map_or(line, |(code, _)| code));
        while let Some(line) = lines.next() {
            if SEARCH_PATH.is_match(line) {
                names(line).for_each(|name| self.add_folder(&joined(folder, name)));
            }
            let is_shell = std::ptr::eq(language, &SHELL);
            for name in names(line).filter(|_| is_shell) {
                let Some(language) = Language::of_name(Path::new(name)) else { continue };
                for path in self.places(folder, name) {
                    if self.try_file(&path) {
                        self.add_script(&path, language);
                    }
                }
            }
            if IMPORT.is_match(line) {
                let mut statement = line.to_owned();
                while (statement.ends_with('\\') || statement.contains('(') && !statement.contains(')'))
                    && let Some(line) = lines.next()
                {
                    statement += &format!(" {line}");
                }
                // A shell's line may hold Python, after `-c` or `-m`.
                let is_python = is_shell && PYTHON.interpreters.iter().any(|it| text.contains(it));
                self.try_statement(&statement, folder, if is_python { &PYTHON } else { language });
                if is_shell {
                    self.try_sourced(&statement, folder);
                }
            }
        }
    }

    /// What a shell reads by `.` or `source` need have no extension.
    fn try_sourced(&mut self, line: &str, folder: &Path) {
        let words = Vec::from_iter(names(line));
        for pair in words.windows(2).filter(|pair| matches!(pair[0], "." | "source")) {
            for path in self.places(folder, pair[1]) {
                self.try_module(path, &SHELL);
            }
        }
    }

    fn try_statement(&mut self, statement: &str, folder: &Path, language: &'static Language) {
        // `from package import module` names a folder, and then what is in it.
        let mut packages: Vec<PathBuf> = Vec::new();
        for name in names(statement) {
            let dotted = name.trim_start_matches('.');
            let mut paths = self.places(folder, name);
            if !name.contains('/') {
                let module = dotted.replace("::", "/").replace('.', "/");
                match name.len() - dotted.len() {
                    0 => paths.extend(self.places(folder, &module)),
                    dots => paths.extend(folder.ancestors().nth(dots - 1).map(|it| joined(it, &module))),
                }
                // Each package on the way to a module is run too.
                let outer =
                    module.match_indices('/').flat_map(|(end, _)| self.places(folder, &module[..end]));
                for package in Vec::from_iter(outer) {
                    language.packages.iter().for_each(|file| self.try_module(package.join(file), language));
                }
            }
            paths.extend(packages.iter().map(|package| joined(package, name)));
            for path in paths {
                for extension in language.extensions {
                    self.try_module(path.with_added_extension(extension), language);
                }
                if path.is_dir() {
                    language.packages.iter().for_each(|file| self.try_module(path.join(file), language));
                    packages.extend((!packages.contains(&path)).then_some(path));
                } else if let Some(language) = Language::of_name(&path) {
                    self.try_module(path, language);
                }
            }
        }
        for package in packages.iter().filter(|_| statement.contains("import *")) {
            let modules = entries(package).into_iter().filter(|path| path.extension() == Some("py".as_ref()));
            modules.for_each(|path| self.try_module(path, language));
        }
    }

    /// Where `name` may be, for a file in `folder`. One that starts with `/` may follow a variable.
    fn places(&self, folder: &Path, name: &str) -> Vec<PathBuf> {
        let folders = [folder].into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        let rest = name.split_once('/').map(|(_, rest)| rest).filter(|_| name.starts_with(['/', '$']));
        let place = |folder| match Path::new(name).starts_with(folder) {
            true => name.into(),
            false => joined(folder, rest.unwrap_or(name)),
        };
        folders.map(place).collect()
    }

    fn try_module(&mut self, path: PathBuf, language: &'static Language) {
        if self.try_file(&path) {
            self.unread.push_back((path, language));
        }
    }

    /// Whether it is a file that is not yet accounted for.
    fn try_file(&mut self, path: &Path) -> bool {
        let is_new = self.tried.insert(path.to_owned())
            && path.is_file()
            && path.canonicalize().is_ok_and(|path| self.seen.insert(path));
        self.files.extend(is_new.then(|| path.to_owned()));
        is_new
    }
}

impl Language {
    fn of_name(path: &Path) -> Option<&'static Self> {
        let extension = path.extension().and_then(OsStr::to_str)?;
        LANGUAGES.into_iter().find(|language| language.extensions.contains(&extension))
    }

    /// By its name, or else by its `#!` line.
    fn of_script(path: &Path) -> Option<&'static Self> {
        Self::of_name(path).or_else(|| {
            let start = start_of(path, 256);
            let line = start.strip_prefix("#!")?.lines().next()?;
            LANGUAGES.into_iter().find(|language| language.interpreters.iter().any(|it| line.contains(it)))
        })
    }
}

/// Whatever in a command may name a file: each word, and the value of an `--option=value`.
pub(crate) fn possible_paths(words: &[String]) -> impl Iterator<Item = &str> {
    let values = words.iter().filter_map(|word| Some(word.split_once('=')?.1));
    words.iter().map(String::as_str).chain(values)
}

/// Whatever in a line may name a module or a file.
fn names(line: &str) -> impl Iterator<Item = &str> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$?[\w./-]+(?:::\w+)*").expect("it is valid"));
    NAME.find_iter(line).map(|name| name.as_str())
}

/// Without `.` and `..`, so that a file has one path however it is named.
fn joined(folder: &Path, name: &str) -> PathBuf {
    let mut path = folder.to_owned();
    for step in Path::new(name).components() {
        match step {
            Component::Normal(step) => path.push(step),
            Component::ParentDir => _ = path.pop(),
            _ => {}
        }
    }
    path
}

fn entries(folder: &Path) -> BTreeSet<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Nothing for what is no regular file, which it might block to open.
fn start_of(path: &Path, bytes: u64) -> String {
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path).and_then(|file| file.take(bytes).read_to_end(&mut start)).ok();
    }
    String::from_utf8_lossy(&start).into_owned()
}
