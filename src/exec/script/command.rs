//! A user's command, and how it is started.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::io::Errno;

use super::fingerprint::Fingerprint;
use super::guard;
use super::imports::{Imports, possible_paths};
use crate::plan::{MapTask, Settings};
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Script {
    /// The program, then its arguments.
    pub words: Vec<String>,
    /// Where it is started. Absolute.
    pub dir: PathBuf,
    pub env: Vec<(String, String)>,
    /// What comes before the input's path in the environment.
    pub file_scheme: &'static str,
    /// How long it may go without reading or printing anything.
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub ignore_status: bool,
    pub max_line: usize,
    files: Fingerprint,
    imports: Imports,
}

/// The work that a process is started for. A mapper's has the place in the file's text at which its first line starts.
#[derive(Clone, Copy)]
pub(super) enum Invocation<'a> {
    Map(&'a MapTask, u64),
    Combine { attempt: u32 },
    Reduce { part: usize, attempt: u32 },
}

impl Invocation<'_> {
    pub fn role(self) -> &'static str {
        match self {
            Self::Map(..) => "mapper",
            Self::Combine { .. } => "combiner",
            Self::Reduce { .. } => "reducer",
        }
    }
}

impl Script {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

    /// `words` may not be empty.
    pub fn new(words: Vec<String>, dir: PathBuf, max_line: usize) -> Self {
        let (files, imports) = (Fingerprint::new(&dir, possible_paths(&words)), Imports::new(&dir, &words));
        Self { words, dir, timeout: Some(Self::DEFAULT_TIMEOUT), max_line, files, imports, ..Self::default() }
    }

    /// The command, and what is now in the files that it names.
    pub fn meaning(&self) -> String {
        format!("{} {}", serde_json::Value::from(self.words.clone()), self.files.current())
    }

    /// What is now in the files that those import, or nothing if there are none.
    pub fn imports(&self) -> String {
        self.imports.description()
    }

    /// Starts the command in a process group of its own, with all three streams piped.
    pub(super) fn spawn(&self, task: Invocation) -> Result<Child> {
        let name = Path::new(&self.words[0]);
        let local = self.dir.join(name);
        let program = if name.components().count() > 1 || local.is_file() { &local } else { name };
        self.imports.drop_stale_bytecode();
        let start = |command: &mut Command| {
            command.args(&self.words[1..]).current_dir(&self.dir).env_remove(Settings::TOKEN_VARIABLE);
            command.envs(self.env.iter().map(|(name, value)| (name, value))).envs(self.task_env(task));
            guard::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))
        };
        match start(&mut Command::new(program)) {
            // By POSIX's rule, an executable without a `#!` line is a shell script.
            Err(cause) if Errno::from_io_error(&cause) == Some(Errno::NOEXEC) => {
                start(Command::new("/bin/sh").arg(program))
            }
            started => started,
        }
        .map_err(|cause| {
            let cure = self.cure(&cause, &local);
            Error::failed(format!("the {} {self} could not be started: {cause}{cure}", task.role()))
        })
    }

    fn cure(&self, cause: &io::Error, local: &Path) -> &'static str {
        match cause.kind() {
            io::ErrorKind::NotFound if local.is_file() => {
                "; check that its #! line names an installed program and does not end in CRLF"
            }
            io::ErrorKind::NotFound if self.words[0].contains(' ') => {
                "; no shell runs it, so give the program and each argument as a word of its own"
            }
            io::ErrorKind::NotFound => "; it is sought in the directory where it starts, then on PATH",
            io::ErrorKind::PermissionDenied => "; make it executable, or put its interpreter before it",
            _ => "",
        }
    }

    /// Hadoop's variables for a task, under their present and their old names.
    fn task_env(&self, task: Invocation) -> impl Iterator<Item = (&'static str, OsString)> {
        let (kind, number, attempt) = match task {
            Invocation::Map(task, _) => ('m', task.number, task.attempt),
            Invocation::Combine { attempt } => ('m', 0, attempt),
            Invocation::Reduce { part, attempt } => ('r', part, attempt),
        };
        let job = format!("local{}_0001", std::process::id());
        let id = format!("{job}_{kind}_{number:06}");
        let mut variables: Vec<(_, OsString)> = vec![
            (["mapreduce_job_id", "mapred_job_id"], format!("job_{job}").into()),
            (["mapreduce_task_id", "mapred_tip_id"], format!("task_{id}").into()),
            (["mapreduce_task_attempt_id", "mapred_task_id"], format!("attempt_{id}_{attempt}").into()),
            (["mapreduce_task_partition", "mapred_task_partition"], number.to_string().into()),
            (["mapreduce_task_ismap", "mapred_task_is_map"], (kind == 'm').to_string().into()),
            (["mapreduce_job_local_dir", "job_local_dir"], std::env::temp_dir().into()),
        ];
        if let Invocation::Map(task, start) = task {
            let scheme = if task.path.is_absolute() { self.file_scheme } else { "" };
            let file = [OsStr::new(scheme), task.path.as_os_str()].into_iter().collect();
            variables.push((["mapreduce_map_input_file", "map_input_file"], file));
            variables.push((["mapreduce_map_input_start", "map_input_start"], start.to_string().into()));
        }
        variables.into_iter().flat_map(|(names, value)| names.map(|name| (name, value.clone())))
    }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_bare = |word: &str| word.chars().all(|c| c.is_ascii_graphic()) && !word.is_empty();
        let shown = |word: &String| if is_bare(word) { word.clone() } else { format!("{word:?}") };
        write!(f, "`{}`", self.words.iter().map(shown).collect::<Vec<_>>().join(" "))
    }
}
