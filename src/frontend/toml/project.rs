//! Makes one set of keys of a config, the files that it includes and its models, with every path as the config itself
//! would spell it.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::document::{Document, KeyPath, Mistake, SqlFiles};
use super::keys::{ConfigKeys, IncludedKeys, JobKeys, Role, ViewKeys};
use super::values::List;
use super::variables::Variables;
use super::{ConfigFile, job};
use crate::{Error, Result};

pub(super) struct Project<'a> {
    pub file: &'a ConfigFile,
    /// The config, and then each file that it includes.
    documents: Vec<Document<'a>>,
}

impl<'a> Project<'a> {
    pub fn parse(file: &'a ConfigFile) -> Result<Self> {
        let included = file.included.iter().map(|(path, text)| (file.shown(path), text));
        let texts = [(file.path.clone(), &file.text)].into_iter().chain(included);
        let documents = texts.map(|(path, text)| Document::parse(path, text)).collect::<Result<_>>()?;
        Ok(Self { file, documents })
    }

    /// Tests are among the `jobs`, and so are the views whose rows a keyed job takes.
    pub fn keys(&self) -> Result<ConfigKeys> {
        let (variables, main) = (&self.file.variables, &self.documents[0]);
        let mut config: ConfigKeys = main.keys()?;
        let show = |document: &Document, mistake| document.show(mistake, &SqlFiles::new());
        let own = Spelling { dir: Path::new(""), variables };
        own.path(&mut config.state, &KeyPath::top("state")).map_err(|mistake| show(main, mistake))?;
        let entries = config.take_entries();
        own.add(entries, &mut config).map_err(|mistake| show(main, mistake))?;
        for (path, document) in self.file.included.keys().zip(&self.documents[1..]) {
            let spelling = Spelling { dir: Path::new(path).parent().unwrap_or(Path::new("")), variables };
            spelling.add(document.keys()?, &mut config).map_err(|mistake| show(document, mistake))?;
        }
        let mut files = BTreeMap::new();
        for path in &self.file.models {
            let name = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
            let added = match files.insert(name.to_lowercase(), path) {
                Some(twin) => Err(format!("{twin} has this name too; rename one")),
                None => add_model(&name, self.file.role_of(path), path, &mut config),
            };
            added.map_err(|why| Error::usage(why).within(self.file.shown(path).display()))?;
        }
        self.check_names(&config).map_err(|mistake| self.show(mistake))?;
        gather_jobs(&mut config);
        Ok(config)
    }

    fn check_names(&self, config: &ConfigKeys) -> Result<(), Mistake> {
        let tables = config.tables.keys().map(|name| (&**name, KeyPath::table(name)));
        let views = config.views.keys().map(|name| (&**name, Role::View.place(name)));
        let jobs = config.jobs.keys().map(|name| (&**name, KeyPath::job(name)));
        let tests = config.tests.keys().map(|name| (&**name, Role::Test.place(name)));
        let mut all = Vec::from_iter(tables.chain(views).chain(jobs).chain(tests));
        all.sort_by_cached_key(|(_, place)| self.position(place));
        job::check_names(all.into_iter())
    }

    /// The file that has the table of `place`, by its number.
    fn owner(&self, place: &KeyPath) -> Option<usize> {
        self.documents.iter().position(|document| document.has_table_of(place))
    }

    /// Sorts as the files have them.
    pub fn position(&self, place: &KeyPath) -> Option<(usize, usize)> {
        let owner = self.owner(place)?;
        Some((owner, self.documents[owner].span(place)?.start))
    }

    pub fn show(&self, mistake: Mistake) -> Error {
        match self.owner(&mistake.place) {
            Some(owner) if mistake.file().is_none() => self.documents[owner].show(mistake, &SqlFiles::new()),
            _ => self.documents[0].show(mistake, &self.file.sql_files),
        }
    }
}

/// How one file's paths are to be read.
struct Spelling<'a> {
    /// Its folder, as the config would spell it.
    dir: &'a Path,
    variables: &'a Variables,
}

impl Spelling<'_> {
    fn add(&self, mut entries: IncludedKeys, config: &mut ConfigKeys) -> Result<(), Mistake> {
        for (name, table) in &mut entries.tables {
            self.inputs(Some(&mut table.input), table.exclude.as_mut(), &KeyPath::table(name))?;
        }
        for (name, view) in &mut entries.views {
            self.path(&mut view.sql_file, &Role::View.place(name).key("sql_file"))?;
        }
        for (name, test) in &mut entries.tests {
            self.path(&mut test.sql_file, &Role::Test.place(name).key("sql_file"))?;
        }
        for (name, job) in &mut entries.jobs {
            let place = KeyPath::job(name);
            self.inputs(job.input.as_mut(), job.exclude.as_mut(), &place)?;
            if let Some(join) = &mut job.join {
                self.inputs(join.input.as_mut(), join.exclude.as_mut(), &place.key("join"))?;
            }
            self.path(&mut job.output, &place.key("output"))?;
            self.path(&mut job.sql_file, &place.key("sql_file"))?;
            job.dir = self.dir.to_owned();
        }
        merge("tables", entries.tables, &mut config.tables)?;
        merge("views", entries.views, &mut config.views)?;
        merge("jobs", entries.jobs, &mut config.jobs)?;
        merge("tests", entries.tests, &mut config.tests)
    }

    fn path(&self, path: &mut Option<String>, place: &KeyPath) -> Result<(), Mistake> {
        let Some(path) = path else { return Ok(()) };
        *path = from_config(self.dir, &self.variables.expand(path).map_err(|why| place.mistake(why))?);
        Ok(())
    }

    fn inputs(
        &self,
        input: Option<&mut List>,
        exclude: Option<&mut List>,
        table: &KeyPath,
    ) -> Result<(), Mistake> {
        let dir = PathBuf::from(globset::escape(&self.dir.to_string_lossy()));
        let expand = |key, item, pattern: &str| {
            self.variables.expand(pattern).map_err(|why| table.key(key).item(item).mistake(why))
        };
        for (item, pattern) in input.into_iter().flat_map(|list| &mut list.0).enumerate() {
            *pattern = from_config(&dir, &expand("input", item, pattern)?);
        }
        let Some(List(excluded)) = exclude else { return Ok(()) };
        // Each may be a name, a path below the input, or one from the file.
        for item in 0..excluded.len() {
            excluded[item] = expand("exclude", item, &excluded[item])?;
            let as_path = from_config(&dir, &excluded[item]);
            if as_path != excluded[item] {
                excluded.push(as_path);
            }
        }
        Ok(())
    }
}

/// `dir` has no links in it, so a `..` may take a step off it. What is no relative path stays, to be judged as it is.
fn from_config(dir: &Path, path: &str) -> String {
    if dir == ""
        || path.contains("://")
        || path.trim() != path
        || path.is_empty()
        || path.starts_with(['~', '$'])
    {
        return path.to_owned();
    }
    let (mut dir, mut rest) = (dir.to_owned(), Path::new(path).components().peekable());
    while let Some(step) = rest.next_if(|step| matches!(step, Component::CurDir | Component::ParentDir)) {
        if step == Component::ParentDir && !(dir.file_name().is_some() && dir.pop()) {
            dir.push(step);
        }
    }
    dir.extend(rest);
    if dir.as_os_str().is_empty() { ".".into() } else { dir.to_string_lossy().into_owned() }
}

fn merge<T>(kind: &str, more: BTreeMap<String, T>, all: &mut BTreeMap<String, T>) -> Result<(), Mistake> {
    for (name, keys) in more {
        if all.insert(name.clone(), keys).is_some() {
            return Err(KeyPath::top(kind).key(&name).mistake("another file has this name too; rename one"));
        }
    }
    Ok(())
}

fn add_model(name: &str, role: Role, path: &str, config: &mut ConfigKeys) -> Result<(), String> {
    job::check_name(name)?;
    let (has_source, sql_file) = match role {
        Role::Job => {
            let job = config.jobs.entry(name.into()).or_default();
            job.output.get_or_insert_with(|| format!("out/{name}"));
            (job.sql.is_some() || job.input.is_some() || job.from.is_some(), &mut job.sql_file)
        }
        Role::View => {
            let view = config.views.entry(name.into()).or_default();
            (view.sql.is_some(), &mut view.sql_file)
        }
        Role::Test => {
            let test = config.tests.entry(name.into()).or_default();
            (test.sql.is_some(), &mut test.sql_file)
        }
    };
    if has_source || sql_file.replace(path.into()).is_some_and(|other| other != path) {
        let table = role.place(name);
        return Err(format!("[{table}] has a query or an input of its own; take that out, or rename one"));
    }
    Ok(())
}

/// A keyed job takes rows, which a view has only if it is run as a job.
fn gather_jobs(config: &mut ConfigKeys) {
    let sides =
        config.jobs.values().flat_map(|job| job.from.iter().chain(job.join.iter().flat_map(|it| &it.from)));
    let read = Vec::from_iter(sides.map(|name| name.to_lowercase()));
    for (name, ViewKeys { sql, sql_file }) in &config.views {
        if read.contains(&name.to_lowercase()) {
            let (sql, sql_file) = (sql.clone(), sql_file.clone());
            config
                .jobs
                .insert(name.clone(), JobKeys { sql, sql_file, role: Role::View, ..JobKeys::default() });
        }
    }
    config.jobs.extend(std::mem::take(&mut config.tests).into_iter().map(|(name, test)| (name, test.into())));
}
