//! Starts and stops the actors of every job.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use actix::{Addr, System};
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{BoxFuture, Shared, join_all};
use parking_lot::Mutex;

use super::budget::Budget;
use super::crew::{self, Crew, block_on};
use super::job::{Site, Supervisor, Sync};
use super::{Cluster, Outcome, Status};
use crate::cancel::KillSwitch;
use crate::catalog::Store;
use crate::plan::{Job, OnDelete, Settings};
use crate::publish::OutputDir;
use crate::storage::Lock;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Jobs work only when asked to sync.
    Once,
    /// Jobs watch their inputs, and restart when they fail.
    Watch,
}

/// A handle to running jobs, usable from any thread. They run on threads of their own.
#[derive(Clone)]
pub(crate) struct Engine {
    mode: Mode,
    /// Locked while jobs are replaced.
    running: Arc<futures::lock::Mutex<Option<Running>>>,
    /// The same jobs' sites, for those who cannot wait.
    sites: Arc<Mutex<Vec<Arc<Site>>>>,
    state_lock: Arc<Mutex<Option<Lock>>>,
}

/// One actix system. Dropping it stops its actors.
struct Running {
    settings: Settings,
    jobs: Vec<(Arc<Site>, Addr<Supervisor>)>,
    kill: KillSwitch,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Engine {
    /// Locks the state and the outputs. `jobs` come after the jobs that they read.
    pub fn start(settings: Settings, jobs: Vec<Job>, mode: Mode) -> Result<Self> {
        Self::start_on(None, settings, jobs, mode)
    }

    /// The same, leaving the heavy work to a cluster if there is one.
    pub fn start_on(
        cluster: Option<Arc<dyn Cluster>>,
        settings: Settings,
        jobs: Vec<Job>,
        mode: Mode,
    ) -> Result<Self> {
        let state_lock = lock_state(&settings)?;
        let running = Running::start(settings, jobs, mode, cluster)?;
        Ok(Self {
            mode,
            sites: Arc::new(Mutex::new(running.sites())),
            running: Arc::new(Some(running).into()),
            state_lock: Arc::new(Mutex::new(Some(state_lock))),
        })
    }

    /// Rescans, and ends when every output reflects the files present now, or its job has failed.
    /// Needs no particular runtime.
    pub async fn sync(&self) -> Outcome {
        loop {
            let Some((jobs, kill)) =
                self.running.lock().await.as_ref().map(|it| (it.jobs.clone(), it.kill.clone()))
            else {
                return Outcome::Failed;
            };
            // After a reload, it is the new jobs' turn.
            match sync_in_order(jobs).await {
                None if kill.check().is_err() => {}
                outcome => return outcome.unwrap_or(Outcome::Failed),
            }
        }
    }

    /// Answers at once, however busy the jobs are.
    pub fn status(&self) -> Status {
        let sites = self.sites.lock().clone();
        Status {
            memory_budget: sites.first().map_or(0, |site| site.budget.memory as u64),
            memory_reserved: sites.first().map_or(0, |site| site.budget.reserved() as u64),
            jobs: sites.iter().map(|site| site.telemetry.report()).collect(),
        }
    }

    /// Replaces the jobs and settings, blocking meanwhile. On an error the old ones go on.
    pub fn reload(&self, settings: Settings, jobs: Vec<Job>) -> Result<()> {
        // A stray file in an output would keep the old jobs from starting again too, so look before they stop.
        jobs.iter().try_for_each(|job| OutputDir::check(&job.output.dir))?;
        let mut running = block_on(self.running.lock());
        let old = running.take().ok_or_else(|| Error::failed("the jobs have stopped; restart the daemon"))?;
        let (old_settings, old_sites) = (old.settings.clone(), old.sites());
        drop(old);
        let (new, result) = match Running::start(settings, jobs, self.mode, None) {
            Ok(new) => (new, Ok(())),
            Err(error) => {
                let old_jobs = old_sites.iter().map(|site| Job::clone(&site.job)).collect();
                let old = Running::start(old_settings, old_jobs, self.mode, None).inspect_err(|cause| {
                    let cause = format!("stopped by a failed reload: {cause}; then restart the daemon");
                    old_sites.iter().for_each(|site| site.telemetry.status().fail(&cause));
                });
                (old?, Err(error))
            }
        };
        *self.sites.lock() = running.insert(new).sites();
        result
    }

    /// Abandons uncommitted work, waits for the actors to end, and releases the locks.
    pub fn stop(&self) {
        *block_on(self.running.lock()) = None;
        *self.state_lock.lock() = None;
    }

    /// Discards a job's state. Refused while a daemon runs, or under `on_delete = "keep"` without `force`.
    pub fn reset(settings: &Settings, job: &Job, force: bool) -> Result<()> {
        let _lock = lock_state(settings)?;
        let published = OutputDir::claim(&job.output.dir)?.marker()?.map(|marker| marker.state);
        let dir = state_dir(settings, job);
        let keeps =
            job.on_delete == OnDelete::Keep || published.is_some_and(|it| it.keeps) || Store::keeps(&dir);
        if keeps && !force {
            return Err(Error::usage(format!(
                "under on_delete = \"keep\" the state of `{}` may hold the only copy of deleted files' rows; \
                 add --force to give them up",
                job.name
            )));
        }
        Store::create(&dir, job, published).map(drop)
    }
}

fn lock_state(settings: &Settings) -> Result<Lock> {
    Lock::take(&settings.state, &format!("the state {}", settings.state.display()))
}

pub(super) fn state_dir(settings: &Settings, job: &Job) -> PathBuf {
    settings.state.join("jobs").join(&job.name)
}

/// Syncs each job as soon as those that it reads are done. `None` if one was stopped.
async fn sync_in_order(jobs: Vec<(Arc<Site>, Addr<Supervisor>)>) -> Option<Outcome> {
    let mut syncs: HashMap<String, Shared<BoxFuture<Option<Outcome>>>> = HashMap::new();
    for (site, supervisor) in jobs {
        let upstream = join_all(site.upstream.iter().map(|upstream| syncs[&upstream.job.name].clone()));
        let sync = upstream.then(move |_| supervisor.send(Sync)).map(|reply| reply.ok().flatten());
        syncs.insert(site.job.name.clone(), sync.boxed().shared());
    }
    join_all(syncs.into_values()).await.into_iter().try_fold(Outcome::Done, |worst, it| Some(worst.max(it?)))
}

impl Running {
    fn start(
        settings: Settings,
        jobs: Vec<Job>,
        mode: Mode,
        cluster: Option<Arc<dyn Cluster>>,
    ) -> Result<Self> {
        let outputs = jobs.iter().map(|job| OutputDir::claim(&job.output.dir)).collect::<Result<Vec<_>>>()?;
        let (kill, budget) = (KillSwitch::default(), Arc::new(Budget::new(&settings)));
        let mut sites: Vec<Arc<Site>> = Vec::new();
        for job in jobs {
            let upstream =
                sites.iter().filter(|site| job.upstream.contains(&site.job.name)).cloned().collect();
            let site = Site::new(&settings, job, mode, budget.clone(), kill.clone());
            sites.push(Arc::new(Site { upstream, cluster: cluster.clone(), ..site }));
        }

        let ((stop, stopped), (started, jobs)) = (oneshot::channel::<()>(), mpsc::channel());
        let mut crew = Crew::new(&kill);
        let system = move || {
            let system = System::with_tokio_rt(|| crew::runtime().expect("it needs only memory"));
            let _ = started.send(hire_supervisors(&mut crew, sites, outputs));
            let _ = system.block_on(stopped);
            drop(crew);
        };
        let cannot_start =
            |cause: &dyn std::fmt::Display| Error::failed(format!("cannot start a thread: {cause}"));
        let thread = std::thread::Builder::new()
            .name("engine".into())
            .spawn(system)
            .map_err(|it| cannot_start(&it))?;
        let mut running = Self { settings, jobs: Vec::new(), kill, thread: Some((stop, thread)) };
        running.jobs = jobs.recv().map_err(|it| cannot_start(&it))??;
        Ok(running)
    }

    fn sites(&self) -> Vec<Arc<Site>> {
        self.jobs.iter().map(|(site, _)| site.clone()).collect()
    }
}

/// Starts with the last job, so that each can be told who reads it.
fn hire_supervisors(
    crew: &mut Crew,
    sites: Vec<Arc<Site>>,
    outputs: Vec<OutputDir>,
) -> Result<Vec<(Arc<Site>, Addr<Supervisor>)>> {
    let mut jobs: Vec<(Arc<Site>, Addr<Supervisor>)> = Vec::new();
    for (site, output) in sites.into_iter().zip(outputs).rev() {
        let readers = jobs.iter().filter(|(reader, _)| reader.job.upstream.contains(&site.job.name));
        let downstream =
            readers.map(|(reader, address)| (reader.clone(), address.clone().recipient())).collect();
        let supervisor = Supervisor::new(site.clone(), output, downstream)?;
        jobs.insert(0, (site, crew.hire("job", || supervisor)?));
    }
    Ok(jobs)
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill.throw(Error::cancelled());
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
