//! Tells a job where to look for changes: where the file system says, and every so often everywhere.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Recipient};
use notify::event::{CreateKind, ModifyKind};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::job::{Site, Wake};
use super::messages::replies;
use crate::catalog::Hints;
use crate::source::Identity;

/// A file made in a new directory before that is watched gives no event, so it is looked for after this long.
const WATCH_DELAY: Duration = Duration::from_millis(200);
/// An input that is missing cannot be watched, so it is looked for this often.
const RETURN_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Watcher {
    site: Arc<Site>,
    job: Recipient<Wake>,
    events: Option<RecommendedWatcher>,
    /// Each watched directory, and which one had that path when the watch was set.
    watched: HashMap<PathBuf, Identity>,
    follow_up: bool,
    /// The inputs whose return is awaited.
    missing: Vec<PathBuf>,
}

/// Asks for the inputs to be watched, should they have been made or replaced.
pub(super) struct Rewatch;
struct NewDirectory;
replies!(Rewatch => (), NewDirectory => ());

impl Actor for Watcher {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        context.run_interval(self.site.rescan, |this, _| this.look_everywhere());
        let (site, job, this) = (self.site.clone(), self.job.clone(), context.address().downgrade());
        let on_event = move |event: notify::Result<Event>| {
            let Some(Event { kind, paths, .. }) = event.ok().filter(|event| !event.need_rescan()) else {
                return site.hint(Hints::Everywhere, &job);
            };
            let concerns = |path: &PathBuf| site.job.inputs.iter().any(|input| input.files.concerns(path));
            let paths: std::collections::BTreeSet<_> = paths.into_iter().filter(concerns).collect();
            let may_be_new = matches!(
                kind,
                EventKind::Create(CreateKind::Folder) | EventKind::Modify(ModifyKind::Name(_))
            );
            if may_be_new && paths.iter().any(|path| path.is_dir()) {
                this.upgrade().inspect(|this| this.do_send(NewDirectory));
            }
            if !paths.is_empty() {
                site.hint(Hints::Paths(paths), &job);
            }
        };
        // The default would also report every read, ours among them.
        let events =
            RecommendedWatcher::new(on_event, Config::default().with_event_kinds(EventKindMask::CORE));
        self.events = events.inspect_err(|error| self.warn(error)).ok();
    }
}

impl Handler<Rewatch> for Watcher {
    type Result = ();

    fn handle(&mut self, _: Rewatch, context: &mut Self::Context) {
        let roots = self.site.job.inputs.iter().flat_map(|input| input.files.roots());
        let (present, missing): (Vec<_>, Vec<_>) = roots.partition(|root| root.exists());
        if !missing.is_empty() {
            if self.missing.is_empty() {
                context.run_later(RETURN_INTERVAL, Self::await_return);
            }
            self.missing = missing;
        }
        for root in present {
            // A single file is watched through its directory, since saving it may replace it.
            let (dir, depth) = match root.parent() {
                Some(parent) if root.is_file() => (parent.to_owned(), RecursiveMode::NonRecursive),
                _ => (root, RecursiveMode::Recursive),
            };
            let (Some(events), Ok(metadata)) = (&mut self.events, dir.metadata()) else { continue };
            let identity = Identity::of(&metadata);
            if self.watched.insert(dir.clone(), identity) != Some(identity) || !is_watched(events, &dir) {
                let _ = events.unwatch(&dir);
                if let Err(error) = events.watch(&dir, depth)
                    && matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
                {
                    self.warn(&error);
                    self.events = None;
                }
            }
        }
    }
}

impl Handler<NewDirectory> for Watcher {
    type Result = ();

    fn handle(&mut self, _: NewDirectory, context: &mut Self::Context) {
        if !std::mem::replace(&mut self.follow_up, true) {
            context.run_later(WATCH_DELAY, |this, _| {
                this.follow_up = false;
                this.look_everywhere();
            });
        }
    }
}

impl Watcher {
    pub fn new(site: Arc<Site>, job: Recipient<Wake>) -> Self {
        Self { site, job, events: None, watched: HashMap::new(), follow_up: false, missing: Vec::new() }
    }

    fn await_return(&mut self, context: &mut Context<Self>) {
        if self.missing.iter().all(|root| root.exists()) {
            self.missing.clear();
            self.look_everywhere();
        } else {
            context.run_later(RETURN_INTERVAL, Self::await_return);
        }
    }

    fn look_everywhere(&self) {
        self.site.hint(Hints::Everywhere, &self.job);
    }

    fn warn(&self, error: &notify::Error) {
        let (name, rescan) = (&self.site.job.name, self.site.rescan);
        tracing::warn!(
            job = name,
            "{name}: cannot watch the input ({error}); changes will be seen within {rescan:?}"
        );
    }
}

/// A directory that is moved away and back has lost its watch.
fn is_watched(events: &RecommendedWatcher, dir: &std::path::Path) -> bool {
    events.watched_paths().is_ok_and(|watched| watched.iter().any(|it| it.path == dir))
}
