//! Has reducers write the next generation of an output, and switches to it in one step.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, AsyncContext, Context, Handler};

use super::cluster::Remote;
use super::crew::{Crew, guarded, reply};
use super::job::Site;
use super::messages::replies;
use super::reducer::{Count, Merger, Write};
use super::{Mode, Role};
use crate::Result;
use crate::catalog::Snapshot;
use crate::publish::{Draft, Layout, Marker, OutputDir};

/// How long a replaced generation stays, for those who are still reading it.
const GRACE: Duration = Duration::from_secs(10);
const SWEEP_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Publisher {
    site: Arc<Site>,
    output: OutputDir,
    /// Goes on counting should the output be deleted.
    generation: u64,
    sweeping: bool,
}

/// Asks what is published.
pub(super) struct Inspect;
/// Asks for the output to show a snapshot.
pub(super) struct Publish(pub Arc<Snapshot>);
replies!(Inspect => Result<Option<Marker>>, Publish => Result<Published>);

pub(super) struct Published {
    pub marker: Marker,
    /// `None` if the output was already right.
    pub took: Option<Duration>,
}

impl Actor for Publisher {
    type Context = Context<Self>;
}

impl Handler<Inspect> for Publisher {
    type Result = Result<Option<Marker>>;

    fn handle(&mut self, _: Inspect, _: &mut Self::Context) -> Self::Result {
        self.output.marker()
    }
}

impl Handler<Publish> for Publisher {
    type Result = Result<Published>;

    fn handle(&mut self, Publish(snapshot): Publish, context: &mut Self::Context) -> Self::Result {
        let published = guarded(|| self.publish(&snapshot));
        if self.site.mode == Mode::Watch && !self.sweeping {
            self.sweep(context);
        }
        published
    }
}

impl Publisher {
    pub fn new(site: Arc<Site>, output: OutputDir) -> Self {
        Self { site, output, generation: 0, sweeping: false }
    }

    fn publish(&mut self, snapshot: &Snapshot) -> Result<Published> {
        let (start, mut old) = (Instant::now(), self.output.marker()?);
        self.generation = self.generation.max(old.as_ref().map_or(0, |old| old.generation));
        if let Some(marker) =
            old.take_if(|old| Layout::is_current(&self.site.job, snapshot, old, self.output.path()))
        {
            return self.output.sync().map(|()| Published { marker, took: None });
        }
        self.site.telemetry.status().begin(super::JobState::Publishing);
        let staging = self.output.stage()?;
        let marker = guarded(|| self.write(snapshot, old.as_ref(), &staging)).and_then(|marker| {
            let _unread = self.site.output_lock.write();
            self.output.switch(&staging).map(|()| marker)
        });
        let marker = marker.inspect_err(|_| self.output.discard(staging))?;
        self.generation = marker.generation;
        Ok(Published { marker, took: Some(start.elapsed()) })
    }

    fn write(&self, snapshot: &Snapshot, old: Option<&Marker>, staging: &Path) -> Result<Marker> {
        let Site { job, budget, telemetry, kill, .. } = &*self.site;
        let layout = Layout::new(job, snapshot, old, self.output.path())?;
        if let Some(remote) = Remote::of(&self.site, &snapshot.run_dir)? {
            return remote.write(&snapshot.views, layout, staging)?.finish(snapshot, self.generation + 1);
        }
        let (_share, reducers, sizes) = budget.for_merge(&snapshot.views, layout.bytes(&snapshot.views));
        let mut draft =
            Arc::new(Draft::new(job.clone(), staging.to_owned(), snapshot.views.clone(), layout, sizes)?);

        let mut crew = Crew::new(kill).on_cores(budget.threads);
        let hire = |index| {
            let desk = crew.desk(telemetry.meter(Role::Reducer, index));
            crew.hire(Role::Reducer.name(), || Merger { desk })
        };
        let reducers = (0..reducers.min(draft.ranges())).map(hire).collect::<Result<Vec<_>>>()?;
        if draft.needs_counting() {
            let counts: Vec<_> = reducers.iter().map(|reducer| reducer.send(Count(draft.clone()))).collect();
            counts.into_iter().try_for_each(reply)?;
            Arc::get_mut(&mut draft).expect("the reducers have replied").add_up();
        }
        let writes: Vec<_> = reducers.iter().map(|reducer| reducer.send(Write(draft.clone()))).collect();
        writes.into_iter().try_for_each(reply)?;
        crew.kill.check()?;
        Arc::into_inner(draft).expect("the reducers have replied").finish(snapshot, self.generation + 1)
    }

    fn sweep(&mut self, context: &mut Context<Self>) {
        self.sweeping = self.output.sweep(GRACE);
        if self.sweeping {
            context.run_later(SWEEP_INTERVAL, Self::sweep);
        }
    }
}
