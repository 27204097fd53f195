//! Runs one `SELECT` as a job in a temporary directory. It sets nothing for the whole process, which may have jobs of
//! its own at work.

mod scratch;
mod tables;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::sync::Arc;

pub(crate) use self::scratch::Scratch;
use self::tables::Tables;
use super::toml::{Config, OneOff, OutputFormat};
use crate::actors::{Budget, Engine, Finished, Load, Status};
use crate::cancel::KillSwitch;
use crate::error::Kind;
use crate::plan::{Job, Settings};
use crate::{Error, Result, logging};

/// What a query is given to run with.
pub(crate) struct Resources<'a> {
    pub budget: Arc<Budget>,
    /// Stops the query, and nothing else that shares the budget.
    pub kill: KillSwitch,
    pub scratch: &'a Scratch,
    /// What `FROM '-'` reads.
    pub input: &'a mut dyn Read,
    pub observer: &'a dyn Observer,
}

/// Follows each step of a query, until what it has given for that step is dropped.
pub(crate) trait Observer {
    /// A pass through so many bytes for their types. It hears how many more are done.
    fn finding_types(&self, bytes: u64) -> Box<dyn Fn(u64) + Sync>;

    fn running(&self) -> Box<dyn FnMut(&Status)>;
}

/// The rows are the job's output, for as long as the scratch directory lasts.
pub(crate) struct Answer {
    pub settings: Settings,
    pub job: Job,
    pub finished: Finished,
    pub has_read_input: bool,
}

/// Blocks until the rows are written, in `format`.
pub(crate) fn run(mut query: OneOff, format: OutputFormat, mut resources: Resources) -> Result<Answer> {
    query.settings.memory = resources.budget.memory;
    let mut tables = Tables::sample(&query, || resources.scratch.save(&mut resources.input))?;
    loop {
        let (answer, log) = logging::holding(|| attempt(&query, &tables, format, &resources));
        // A reject, a failure and even a mistake in the query may come of what a sample did not show.
        let stands = match &answer {
            Ok(answer) => answer.finished.outcome.exit_code() == 0 && !tables.are_in_doubt(),
            Err(error) => error.kind() == Kind::Cancelled,
        };
        if stands || !settle(&mut tables, &query, &resources)? {
            tables.log_notes();
            log.print();
            return answer;
        }
        resources.scratch.clear()?;
    }
}

/// Runs nothing, but gives a config that would keep the query current.
pub(crate) fn to_config(query: &OneOff, format: OutputFormat, observer: &dyn Observer) -> Result<String> {
    let cure = "a config cannot read standard input; save it as a file, and name that";
    let mut tables = Tables::sample(query, || Err(Error::usage(cure)))?;
    // Those in doubt come first, and then the rest.
    while tables.settle(query.settings.threads, observer)? {}
    tables.log_notes();
    query.to_toml(&tables.known, format)
}

/// Reading all the files is heavy work, like a job's.
fn settle(tables: &mut Tables, query: &OneOff, resources: &Resources) -> Result<bool> {
    let _share = resources.budget.take(Load::Heavy, "query", &resources.kill)?;
    let outer = KillSwitch::current();
    resources.kill.enter();
    let has_changed = tables.settle(query.settings.threads, resources.observer);
    outer.enter();
    resources.kill.check().and(has_changed)
}

/// Runs the query with its tables as they are known.
fn attempt(query: &OneOff, tables: &Tables, format: OutputFormat, resources: &Resources) -> Result<Answer> {
    let Resources { budget, kill, scratch, observer, .. } = resources;
    let Config { settings, jobs, .. } = query.config(&tables.known, format, scratch.path())?;
    if tables.are_in_doubt() {
        return Err(Error::failed("a sample does not settle the columns that the query uses"));
    }
    let job = jobs.last().expect("the query is a job").clone();
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(Error::failed)?;
    let finished = scratch.writing(|| {
        let engine = Engine::start_within(budget.clone(), settings.clone(), jobs)?;
        let finished = runtime.block_on(engine.finish(kill, observer.running()));
        engine.stop();
        finished
    })?;
    Ok(Answer { settings, job, finished, has_read_input: query.paths().any(tables::is_standard_input) })
}
