//! Checks a job that was built in Rust, and hands it to the engine.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use super::program::Closures;
use super::reduce::GroupedReducer;
use super::{Datum, Job, Report, Rows, Values};
use crate::actors::{Engine, Mode};
use crate::error::At;
use crate::format::{Header, Reading, ReadingOptions};
use crate::frontend::toml::Config;
use crate::frontend::toml::{self, MAX_MEMORY, MAX_REDUCERS, MAX_THREADS, MIN_MEMORY};
use crate::logging::{self, LogStyle};
use crate::plan::{self, Input, Numbering, Output, Settings};
use crate::shuffle::Combiner;
use crate::source::FileSet;
use crate::stores::Url;
use crate::{Error, Result, daemon};

/// Running the job. Both ways block the calling thread, and log through [`tracing`].
impl<K: Datum, V: Datum> Job<K, V> {
    /// Brings the output up to date, mapping only the input that has changed since the last run.
    ///
    /// Rejected lines are no error: see [`Report::rejected`]. After an error the last output stays. Signals
    /// are left alone, and the process may be killed at any moment without harm to state or output.
    pub fn run_once(self) -> Result<Report> {
        let (settings, job) = self.build()?;
        let engine = Engine::start(settings, vec![job], Mode::Once)?;
        let outcome = futures::executor::block_on(engine.sync());
        let status = engine.status().jobs.pop().expect("the engine has one job");
        engine.stop();
        Report::new(outcome, status)
    }

    /// Keeps the output up to date, and serves the status page and metrics, until SIGINT or SIGTERM.
    ///
    /// A job that fails is tried again, ever less often. The log goes to standard error, unless the program
    /// has set a subscriber. Call this from `main`, outside any async runtime.
    pub fn serve(self) -> Result<()> {
        let (settings, job) = self.build()?;
        logging::init(LogStyle::Timed);
        daemon::serve(&|| Ok(Config::of_job(&settings, &job).into_served()))
    }

    fn build(self) -> Result<(Settings, plan::Job)> {
        let name = format!("job {:?}", self.name);
        let base = std::env::current_dir().at(Path::new("."))?;
        self.build_in(&base).map_err(|why| Error::usage(why).within(name))
    }

    fn build_in(self, base: &Path) -> Result<(Settings, plan::Job), String> {
        toml::check_name(&self.name)?;
        check_range("memory", self.settings.memory, MIN_MEMORY..=MAX_MEMORY)?;
        check_range("threads", self.settings.threads, 1..=MAX_THREADS)?;
        check_range("reducers", self.mapping.reducers, 1..=MAX_REDUCERS)?;
        let input = self.checked_input(base)?;
        let output = self.output.ok_or("there is no output; call output(DIR)")?;
        let settings = Settings { state: toml::resolve(&base.join(&self.settings.state)), ..self.settings };
        let url = Url::of(&output).map(Url::to_output).transpose()?;
        let dir = match url {
            Some(_) => Output::copy_dir(&settings.state, &self.name),
            None => toml::resolve(&base.join(output)),
        };
        check_apart(&input.files, url.as_ref().unwrap_or(&dir), &settings.state)?;

        let header = self.output_header.map(|line| (line + "\n").into_bytes());
        let output = Output { header, url, changes: self.changes, ..Output::new(dir, self.mapping.parts()) };
        let numbering = match (self.numbered, &self.reducer, &self.mapping.combiner) {
            (false, ..) => Numbering::None,
            (true, None, Combiner::None) => Numbering::Records,
            (true, ..) => Numbering::Counted,
        };
        let print_pairs = |key: &K, values: Values<V>, rows: &mut Rows| {
            values.for_each(|value| rows.write((key, value)));
            Ok(())
        };
        let reducer = self.reducer.unwrap_or_else(|| GroupedReducer::boxed(print_pairs));
        let (reading, mapping) = (input.reading.clone(), Arc::new(self.mapping));
        let program = Arc::new(Closures { version: self.version, reading, mapping, reducer, numbering });
        Ok((settings, plan::Job::new(self.name, vec![input], program, output)))
    }

    fn checked_input(&self, base: &Path) -> Result<Input, String> {
        if self.inputs.is_empty() {
            return Err("there is no input; call input(PATH)".into());
        }
        let patterns = self.inputs.iter().map(|path| match path.to_str() {
            None | Some("") => Err(format!("the input {path:?} is empty or not UTF-8")),
            Some(pattern) => Ok(pattern.to_owned()),
        });
        let files = FileSet::new(base, &patterns.collect::<Result<Vec<_>, _>>()?, &[])?;
        let header = if self.skips_header { Header::Required } else { Header::None };
        let reading = Reading::new(&ReadingOptions { header, ..ReadingOptions::default() });
        Ok(Input::of_files(files, Arc::new(reading.map_err(|error| error.message)?)))
    }
}

fn check_range(name: &str, value: usize, range: RangeInclusive<usize>) -> Result<(), String> {
    match range.into_inner() {
        (least, _) if value < least => Err(format!("{name} must be at least {least}, and is {value}")),
        (_, most) if value > most => Err(format!("{name} may be at most {most}, and is {value}")),
        _ => Ok(()),
    }
}

fn check_apart(files: &FileSet, output: &Path, state: &Path) -> Result<(), &'static str> {
    let reads = |dir, file| {
        files.roots().iter().any(|root| toml::finder(files, root, toml::resolve(root))(dir, file))
    };
    if toml::overlap(output, state) {
        Err("the output overlaps the state directory; give it a directory of its own")
    } else if reads(output, "part-r-00000") || files.name_of(&output.join("part-r-00000")).is_some() {
        Err("the output overlaps the input, so the job would read what it writes; move it outside")
    } else if reads(state, "file") {
        Err("the input overlaps the state directory; call state(DIR) with a place outside it")
    } else {
        Ok(())
    }
}
