//! One job in a temporary directory: its files in `in`, and all that the engine writes in `disk`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::actors::{Engine, Executor, Local, Mode, Outcome};
use crate::catalog::{Cursor, Start};
use crate::frontend::toml::Config;
use crate::plan::{Job, Settings};
use crate::publish::Changes;
use crate::{Error, Result, disk};

pub struct Rig {
    pub settings: Settings,
    pub job: Job,
    /// The jobs that it reads.
    upstream: Vec<Job>,
    /// The generation from which its feed is followed, if it is.
    pub follows_from: Option<u64>,
    pub input: PathBuf,
    pub disk: PathBuf,
    pub executor: Arc<dyn Executor>,
    _dir: TempDir,
}

/// What the promise covers of an output.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shown {
    pub rows: String,
    pub counters: Vec<String>,
    pub rejects: Vec<String>,
    pub feed: Option<Feed>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Feed {
    /// How many times each row has been added since the generation that is followed.
    pub net: Result<BTreeMap<String, i64>, String>,
    /// Of the state. A rebuild gives another.
    id: u64,
}

/// Stops the engine when dropped.
pub struct Started(pub Engine);

impl Rig {
    pub fn new(keys: &str) -> Self {
        Self::behind("", &format!("input = 'in'\n{keys}"))
    }

    /// With the tables and jobs of `others`, which the job reads.
    pub fn behind(others: &str, keys: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let (input, disk, path) = (root.join("in"), root.join("disk"), root.join("jobs.toml"));
        let job = format!("{others}\n[jobs.job]\noutput = 'disk/outputs/out'\n{keys}");
        fs::write(&path, format!("state = 'disk/state'\n{job}")).unwrap();
        fs::create_dir(&input).and_then(|()| fs::create_dir(&disk)).unwrap();
        Self::of(Config::load(&path).unwrap(), input, disk, dir)
    }

    /// One job of an archive in `tests/stored`, as an earlier release left it.
    pub fn stored(archive: &str, job: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(archive);
        let mut tar = std::process::Command::new("tar");
        tar.arg("-xzf").arg(archive).arg("--exclude=day=7").current_dir(&root);
        assert!(tar.status().unwrap().success());
        let config = Config::load(&root.join("jobs.toml")).and_then(|config| config.select(&[job.into()]));
        Self::of(config.unwrap(), root.join("in"), root, dir)
    }

    fn of(Config { settings, mut jobs, .. }: Config, input: PathBuf, disk: PathBuf, dir: TempDir) -> Self {
        let settings = Settings { threads: 2, memory: 1 << 20, ..settings };
        let (job, executor) = (jobs.pop().unwrap(), Arc::new(Local));
        Self { settings, job, upstream: jobs, follows_from: None, input, disk, executor, _dir: dir }
    }

    /// Makes the file if need be.
    pub fn append(&self, name: &str, text: &str) {
        let path = self.input.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        File::options().create(true).append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn start(&self, mode: Mode) -> Result<Started> {
        let jobs = self.upstream.iter().chain([&self.job]).cloned().collect();
        Engine::start_on(self.executor.clone(), self.settings.clone(), jobs, mode).map(Started)
    }

    pub fn once(&self) -> Result<(), String> {
        self.start(Mode::Once).map_err(|error| error.to_string())?.sync()
    }

    /// `None` if there is no output. A file that is missing from it reads as empty.
    pub fn shown(&self) -> Option<Shown> {
        let dir = &self.job.output.dir;
        let read = |name: &str| String::from_utf8(fs::read(dir.join(name)).unwrap_or_default()).unwrap();
        let lines = |name| read(name).lines().map(str::to_owned).collect::<Vec<_>>();
        dir.exists().then(|| Shown {
            rows: names(dir).iter().filter(|name| name.starts_with("part-")).map(|name| read(name)).collect(),
            counters: lines("_COUNTERS").into_iter().filter(|line| !line.starts_with("COMBINE_")).collect(),
            rejects: lines("_REJECTED"),
            feed: self.follows_from.map(|since| {
                let marker: Value = serde_json::from_str(&read("_MRSTREAM")).unwrap();
                Feed { net: self.replay(since), id: marker["content"]["state"]["id"].as_u64().unwrap() }
            }),
        })
    }

    fn replay(&self, since: u64) -> Result<BTreeMap<String, i64>, String> {
        let (job, state_dir) = (&self.job, &self.settings.state_of(&self.job.name));
        let changes =
            Changes { job, state_dir, limit: None, publication: &|| Ok(None), report_damage: &|| {} };
        let (mut lines, mut net) = (Vec::new(), BTreeMap::new());
        let written = changes.end().and_then(|end| {
            let since = if since == 0 { Cursor::default() } else { Cursor { generation: since, ..end } };
            changes.write(&Start::Since(since), &mut |bytes| lines.write_all(bytes).map_err(Error::failed))
        });
        written.map_err(|error| error.to_string())?;
        for line in String::from_utf8(lines).unwrap().lines() {
            let change: Value = serde_json::from_str(line).unwrap();
            *net.entry(change["row"].to_string()).or_default() += change["diff"].as_i64().unwrap();
        }
        net.retain(|_, count| *count != 0);
        Ok(net)
    }

    /// Fails if anything is left that a clean stop would not leave.
    pub fn check_tidy(&self, runs: u64) -> Result<(), String> {
        let (outputs, state) =
            (self.job.output.dir.parent().unwrap(), self.settings.state_of(&self.job.name));
        let found = (names(outputs), names(&state), names(&state.join("runs")));
        let has_rejects = self.job.output.dir.join("_REJECTED").exists();
        let state = ["catalog.redb", "changes", "rejects", "runs", "sharing.json"].into_iter();
        let state = state.filter(|name| *name != "sharing.json" || !self.job.sharing.choice.is_empty());
        let state = state.filter(|name| *name != "rejects" || has_rejects);
        let state = state.filter(|name| *name != "changes" || self.job.output.changes > 0);
        let is_tidy = found.0.iter().all(|name| !name.starts_with('.'))
            && found.1 == Vec::from_iter(state)
            && found.2.len() as u64 == runs;
        is_tidy.then_some(()).ok_or(format!("there should be {runs} runs and nothing stray: {found:?}"))
    }
}

fn names(dir: &Path) -> Vec<String> {
    disk::list(dir).unwrap_or_default().into_iter().map(|name| name.into_string().unwrap()).collect()
}

impl Started {
    /// Gives the job's error unless it publishes.
    pub fn sync(&self) -> Result<(), String> {
        let error = || self.0.status().jobs.into_iter().find_map(|job| job.error);
        match futures::executor::block_on(self.0.sync()) {
            Outcome::Done | Outcome::Rejects => Ok(()),
            _ => Err(error().expect("a failed job says why")),
        }
    }

    /// Stops, and returns how many runs the state has.
    pub fn stop(self) -> u64 {
        self.0.stop();
        self.0.status().jobs.last().unwrap().runs
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// Waits for `condition`, for so long that only a hang can make this false.
pub fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > Duration::from_secs(60) {
            return false;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}
