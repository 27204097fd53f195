//! Reads the flags. They have one dash or two and come in any order, which clap cannot express.

use std::ffi::OsString;
use std::iter::Peekable;
use std::net::SocketAddr;
use std::str::FromStr;

use bytesize::ByteSize;

use super::Refusal;
use super::properties::{self as property, Property};
use crate::frontend::toml::{MAX_MEMORY, MAX_THREADS, MIN_MEMORY};
use crate::suggest;

#[derive(Debug, Default)]
pub(crate) struct Args {
    pub help: bool,
    pub verbose: bool,
    pub watch: bool,
    pub(super) inputs: Vec<String>,
    pub(super) output: Option<String>,
    pub(super) mapper: Option<String>,
    pub(super) combiner: Option<String>,
    pub(super) reducer: Option<String>,
    pub(super) lazy_output: bool,
    pub(super) env: Vec<(String, String)>,
    /// Each is a path with an optional `#alias`.
    pub(super) files: Vec<String>,
    pub(super) archives: Vec<String>,
    /// The three sources of properties. Each overrides those before it.
    pub(super) conf_files: Vec<String>,
    pub(super) defined: Vec<(String, String)>,
    pub(super) flagged: Vec<(Property, String)>,
    pub(super) state: Option<String>,
    pub(super) memory: Option<usize>,
    pub(super) threads: Option<usize>,
    pub(super) listen: Option<SocketAddr>,
}

#[derive(Clone, Copy)]
enum Flag {
    Switch(fn(&mut Args) -> &mut bool),
    Single(fn(&mut Args) -> &mut Option<String>),
    /// Takes one value.
    Value(Take),
    /// Takes every word up to the next flag, since a shell may have expanded a glob.
    Values(Take),
    /// Takes a value for these properties.
    Sets(&'static [Property]),
    Refused(&'static str),
}

type Take = fn(&mut Args, String) -> Result<(), String>;

const NO_JAVA: &str = "no Java code runs here";
const NO_DEBUG: &str = "a failed script's last lines on stderr are shown in the error";

const FLAGS: &[(&str, Flag)] = &[
    ("-input", Flag::Values(|args, path| add(&mut args.inputs, [path]))),
    ("-output", Flag::Single(|args| &mut args.output)),
    ("-mapper", Flag::Single(|args| &mut args.mapper)),
    ("-combiner", Flag::Single(|args| &mut args.combiner)),
    ("-reducer", Flag::Single(|args| &mut args.reducer)),
    ("-numReduceTasks", Flag::Sets(&[property::REDUCES])),
    ("-partitioner", Flag::Sets(&[property::PARTITIONER])),
    ("-inputformat", Flag::Sets(&[property::INPUT_FORMAT])),
    ("-outputformat", Flag::Sets(&[property::OUTPUT_FORMAT])),
    ("-io", Flag::Sets(&property::PROTOCOLS)),
    ("-fs", Flag::Sets(&[property::FILE_SYSTEM])),
    ("-jt", Flag::Value(|_, at| if at == "local" { Ok(()) } else { Err("only local is supported".into()) })),
    ("-lazyOutput", Flag::Switch(|args| &mut args.lazy_output)),
    ("-cmdenv", Flag::Values(|args, text| add(&mut args.env, [assignment(&text)?]))),
    ("-D", Flag::Value(|args, text| add(&mut args.defined, [assignment(&text)?]))),
    ("-jobconf", Flag::Values(|args, text| add(&mut args.defined, [assignment(&text)?]))),
    ("-conf", Flag::Value(|args, path| add(&mut args.conf_files, [path]))),
    ("-file", Flag::Values(|args, path| add(&mut args.files, [path]))),
    ("-files", Flag::Value(|args, paths| add(&mut args.files, list(&paths)))),
    ("-cacheFile", Flag::Values(|args, paths| add(&mut args.files, list(&paths)))),
    ("-archives", Flag::Value(|args, paths| add(&mut args.archives, list(&paths)))),
    ("-cacheArchive", Flag::Values(|args, paths| add(&mut args.archives, list(&paths)))),
    ("-verbose", Flag::Switch(|args| &mut args.verbose)),
    ("-h", Flag::Switch(|args| &mut args.help)),
    ("-help", Flag::Switch(|args| &mut args.help)),
    ("-info", Flag::Switch(|args| &mut args.help)),
    ("-libjars", Flag::Refused(NO_JAVA)),
    ("-inputreader", Flag::Refused(NO_JAVA)),
    ("-mapdebug", Flag::Refused(NO_DEBUG)),
    ("-reducedebug", Flag::Refused(NO_DEBUG)),
    ("-background", Flag::Refused("the job runs in this process, so end the command with &")),
    ("--watch", Flag::Switch(|args| &mut args.watch)),
    ("--state", Flag::Single(|args| &mut args.state)),
    ("--memory", Flag::Value(|args, text| memory(&text).map(|bytes| args.memory = Some(bytes)))),
    ("--threads", Flag::Value(|args, text| threads(&text).map(|count| args.threads = Some(count)))),
    ("--listen", Flag::Value(|args, text| parse(&text, "IP:PORT").map(|at| args.listen = Some(at)))),
];

impl Args {
    pub fn parse(words: Vec<OsString>) -> Result<Self, Refusal> {
        let words = words.into_iter().map(OsString::into_string).collect::<Result<Vec<_>, _>>();
        let words = words.map_err(|word| Refusal::config(format!("{word:?} is not UTF-8")))?;
        let (mut args, mut words) = (Self::default(), words.into_iter().peekable());
        while let Some(word) = words.next() {
            args.take(&word, &mut words).map_err(Refusal::config)?;
        }
        Ok(args)
    }

    fn take(&mut self, word: &str, rest: &mut Peekable<impl Iterator<Item = String>>) -> Result<(), String> {
        let (name, mut attached) = match (word.strip_prefix("-D"), word.split_once('=')) {
            (Some(definition), _) if !definition.is_empty() => ("-D", Some(definition.to_owned())),
            (_, Some((name, value))) => (name, Some(value.to_owned())),
            _ => (word, None),
        };
        let flag = find(name).ok_or_else(|| unknown(word))?;
        if matches!(flag, Flag::Switch(_)) && attached.is_some() {
            return Err(format!("{name} takes no value"));
        }
        let mut value = || {
            let value = attached.take().or_else(|| rest.next_if(|next| find(next).is_none()));
            value.ok_or_else(|| format!("{name} needs a value"))
        };
        let mut give = |take: Take, value: String| {
            take(self, value.clone()).map_err(|problem| format!("{name} {value}: {problem}"))
        };
        match flag {
            Flag::Value(take) => give(take, value()?)?,
            Flag::Values(take) => {
                give(take, value()?)?;
                while let Some(value) = rest.next_if(|next| !next.starts_with('-')) {
                    give(take, value)?;
                }
            }
            Flag::Switch(field) => *field(self) = true,
            Flag::Single(field) => match (value()?, field(self)) {
                (_, Some(first)) => tracing::warn!("{name} is given twice; the first, {first}, counts"),
                (value, empty) => *empty = Some(value),
            },
            Flag::Sets(properties) => {
                let value = value()?;
                self.flagged.extend(properties.iter().map(|property| (*property, value.clone())));
            }
            Flag::Refused(why) => return Err(format!("{name} is not supported: {why}")),
        }
        Ok(())
    }
}

fn find(word: &str) -> Option<Flag> {
    let name = word.strip_prefix('-')?.trim_start_matches('-');
    FLAGS.iter().find(|(known, _)| known.trim_start_matches('-') == name).map(|(_, flag)| *flag)
}

fn unknown(word: &str) -> String {
    match suggest::nearest(word, FLAGS.iter().map(|(name, _)| *name)) {
        _ if !word.starts_with('-') => {
            format!("{word:?} follows no flag; put a command with its arguments in quotes")
        }
        Some(nearest) => format!("unknown flag {word}; did you mean {nearest}?"),
        None => format!("unknown flag {word}; `mrstream streaming -help` lists them"),
    }
}

fn add<T>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Result<(), String> {
    list.extend(items);
    Ok(())
}

fn list(text: &str) -> impl Iterator<Item = String> {
    text.split(',').filter(|item| !item.is_empty()).map(str::to_owned)
}

fn assignment(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
    pair.map(|(name, value)| (name.trim().into(), value.into())).ok_or_else(|| "expected NAME=VALUE".into())
}

fn parse<T: FromStr>(text: &str, expected: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("expected {expected}"))
}

fn memory(text: &str) -> Result<usize, String> {
    let size: ByteSize = parse(text, "a size such as 2GiB")?;
    let bytes = (size.as_u64() as usize).min(MAX_MEMORY);
    if bytes < MIN_MEMORY { Err(format!("the least is {}", ByteSize(MIN_MEMORY as u64))) } else { Ok(bytes) }
}

fn threads(text: &str) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| (1..=MAX_THREADS).contains(count));
    count.ok_or_else(|| format!("expected a number from 1 to {MAX_THREADS}"))
}
