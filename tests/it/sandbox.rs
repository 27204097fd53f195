//! A temporary directory in which a test writes files and runs the binary. Paths are relative to it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::{NamedTempFile, TempDir};

use crate::skip::can_run;

pub const BINARY: &str = env!("CARGO_BIN_EXE_mrstream");
pub const CONFIG: &str = "jobs.toml";

/// Only a hang should reach this, even on a crowded machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Waits for `condition`, and fails the test if it never holds.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    assert!(wait_for(|| condition().then_some(())).is_some(), "the condition never held");
}

fn wait_for<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(found) = attempt() {
            return Some(found);
        }
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
    None
}

/// Whether a test that needs `program` can run. In CI it has to.
#[track_caller]
pub fn installed(program: &str) -> bool {
    can_run(Command::new(program).arg("--version").output().is_ok(), &format!("{program} is not on PATH"))
}

/// The same for Python's modules, named as `import` takes them.
pub fn python_has(modules: &str) -> bool {
    let imported = Command::new("python3").arg("-c").arg(format!("import {modules}")).output();
    can_run(imported.is_ok_and(|it| it.status.success()), &format!("Python cannot import {modules}"))
}

/// Gives a program mounts and limits of its own.
pub const NAMESPACE: [&str; 3] = ["unshare", "--map-root-user", "--mount"];

/// The same for that launcher.
pub fn has_namespaces() -> bool {
    let tried = Command::new(NAMESPACE[0]).args(&NAMESPACE[1..]).arg("true").output();
    can_run(tried.is_ok_and(|it| it.status.success()), "user namespaces are not allowed")
}

pub struct Sandbox {
    root: PathBuf,
    _dir: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let dir = TempDir::with_prefix("mrstream-").unwrap();
        Self { root: dir.path().canonicalize().unwrap(), _dir: dir }
    }

    /// A sandbox whose config has the one job `job`, which reads `in` and writes `out`.
    pub fn with_job(keys: &str) -> Self {
        let sandbox = Self::new();
        sandbox.job(keys);
        sandbox
    }

    /// Writes or rewrites the config of [`Sandbox::with_job`].
    pub fn job(&self, keys: &str) -> &Self {
        self.mkdir("in").config(&format!("[jobs.job]\ninput = \"in\"\noutput = \"out\"\n{keys}\n"))
    }

    /// Writes the config, with a free port unless it names one.
    pub fn config(&self, text: &str) -> &Self {
        let has_port = text.lines().any(|line| line.trim_start().starts_with("listen"));
        let listen = if has_port { "" } else { "listen = \"127.0.0.1:0\"\n" };
        self.write(CONFIG, format!("{listen}{text}"))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub fn mkdir(&self, path: impl AsRef<Path>) -> &Self {
        fs::create_dir_all(self.path(path)).unwrap();
        self
    }

    fn with_parent(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path(path);
        self.mkdir(path.parent().unwrap());
        path
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.with_parent(path), content).unwrap();
        self
    }

    pub fn append(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let mut file = File::options().create(true).append(true).open(self.with_parent(path)).unwrap();
        file.write_all(content.as_ref()).unwrap();
        self
    }

    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> &Self {
        fs::rename(self.path(from), self.with_parent(to)).unwrap();
        self
    }

    /// Removes a file, or a directory with all in it.
    pub fn remove(&self, path: impl AsRef<Path>) -> &Self {
        let path = self.path(path);
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(cause) => panic!("{}: {cause}", path.display()),
        }
    }

    /// The sorted names in a directory; none if it is missing.
    pub fn list(&self, dir: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.path(dir)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|it| it.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    /// The text of each part of an output, in order; none before it is published.
    pub fn parts(&self, output: &str) -> Vec<String> {
        let names = self.list(output).into_iter().filter(|name| name.starts_with("part-"));
        names.map(|name| self.read(Path::new(output).join(name))).collect()
    }

    /// The parts, concatenated.
    pub fn output(&self, output: &str) -> String {
        self.parts(output).concat()
    }

    #[track_caller]
    pub fn counters(&self, output: &str) -> BTreeMap<String, i64> {
        let text = self.read(format!("{output}/_COUNTERS"));
        let pairs = text.lines().map(|line| line.rsplit_once('\t').unwrap());
        pairs.map(|(name, total)| (name.to_owned(), total.parse().unwrap())).collect()
    }

    /// The lines of `_REJECTED`; none if it is missing.
    pub fn rejects(&self, output: &str) -> Vec<Reject> {
        let bytes = fs::read(self.path(output).join("_REJECTED")).unwrap_or_default();
        let parse = |line: &str| {
            let mut columns = line.splitn(3, '\t').map(str::to_owned);
            let mut next = || columns.next().unwrap();
            Reject { file: next(), line: next().parse().unwrap(), cause: next() }
        };
        String::from_utf8_lossy(&bytes).lines().map(parse).collect()
    }

    /// The text of each row that `mrstream rejects` prints.
    #[track_caller]
    pub fn rejected_rows(&self, job: &str) -> Vec<String> {
        let printed = self.mrstream(&["rejects", job]).succeeds().stdout;
        printed.lines().map(|line| line.splitn(4, '\t').nth(3).unwrap().to_owned()).collect()
    }

    /// The binary, set to start in the sandbox, for tests that change its environment.
    pub fn command(&self, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).current_dir(&self.root).stdin(Stdio::null());
        command
    }

    /// Runs the binary with exactly these arguments.
    #[track_caller]
    pub fn run(&self, args: &[impl AsRef<OsStr>]) -> Run {
        Process::spawn(&mut self.command(args)).wait()
    }

    /// Runs the binary with these arguments and the config.
    #[track_caller]
    pub fn mrstream(&self, args: &[&str]) -> Run {
        self.run(&[args, &["--config", CONFIG]].concat())
    }

    #[track_caller]
    pub fn once(&self) -> Run {
        self.mrstream(&["--once"])
    }

    #[track_caller]
    pub fn sync(&self) -> Run {
        self.mrstream(&["sync"])
    }

    #[track_caller]
    pub fn daemon(&self) -> Daemon {
        Daemon::start(&mut self.command(&["--config", CONFIG]))
    }

    /// Starts the daemon from a shell that first runs `setup`, and is itself started by `launcher`.
    pub fn daemon_after(&self, launcher: &[&str], setup: &str) -> Daemon {
        let script = format!(r#"{setup} && exec "$0" --config "$1""#);
        let words = [launcher, &["sh", "-c", &script, BINARY, CONFIG]].concat();
        Daemon::start(Command::new(words[0]).args(&words[1..]).current_dir(self.root()))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Reject {
    pub file: String,
    pub line: u64,
    pub cause: String,
}

/// What a finished process left behind.
#[derive(Debug)]
pub struct Run {
    /// As a shell gives it: 128 and the signal's number for a process that was killed.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "wrong exit code\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Asserts that standard error contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} in:\n{}", self.stderr);
        self
    }
}

/// Any running program, killed when dropped. Its output goes to files, so that it never waits for a reader.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        Self { child: child.unwrap(), stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Standard output so far.
    pub fn printed(&self) -> String {
        text_of(&self.stdout)
    }

    /// Standard error so far.
    pub fn log(&self) -> String {
        text_of(&self.stderr)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    #[track_caller]
    pub fn wait(mut self) -> Run {
        use std::os::unix::process::ExitStatusExt;
        let Some(status) = wait_for(|| self.status()) else { panic!("the process never ended") };
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap());
        Run { code, stdout: text_of(&self.stdout), stderr: self.log() }
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("log of process {}:\n{}", self.id(), self.log());
        }
        // Both fail only if the process is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A process that serves HTTP.
pub struct Daemon {
    process: Process,
    /// `HOST:PORT`.
    pub address: String,
}

impl std::ops::Deref for Daemon {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Daemon {
    /// Returns once the command has logged its address.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let address = wait_for(|| {
            assert_eq!(process.status(), None, "the daemon ended");
            let log = process.log();
            let (_, rest) = log.split_once("listening on http://")?;
            Some(rest[..rest.find(['/', '"', ' ', ',', ';', '\n'])?].to_owned())
        });
        Self { address: address.expect("the daemon never logged its address"), process }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The status code and body of a GET.
    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        let mut response = http().get(self.url(path)).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// The body of a GET that succeeds.
    #[track_caller]
    pub fn json(&self, path: &str) -> serde_json::Value {
        let (code, body) = self.get(path);
        assert_eq!(code, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Sends the signal and waits for the end.
    #[track_caller]
    pub fn stop(self, signal: Signal) -> Run {
        self.signal(signal);
        self.process.wait()
    }
}

/// A client that uses no proxy and takes any status code for an answer.
pub fn http() -> ureq::Agent {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    config.timeout_global(Some(PATIENCE)).build().into()
}
