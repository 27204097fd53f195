//! Runs jobs until a signal stops them, with their HTTP routes; and finds such a daemon from outside.

mod client;
mod contact;
mod reload;
mod signals;

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, select};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub(crate) use self::client::Client;
use self::contact::{Contact, Posted};
use self::signals::Request;
pub(crate) use self::signals::Signals;
use crate::actors::{Database, Engine, Live, Mode};
use crate::http::{Access, ReloadReply, Server};
use crate::plan::live::Planner;
use crate::plan::{Job, Settings};
use crate::{Error, Result, postgres};

type Load<'a> = &'a dyn Fn() -> Result<Served>;

/// What a config gives a daemon.
pub(crate) struct Served {
    pub settings: Settings,
    pub jobs: Vec<Job>,
    pub planner: Arc<dyn Planner>,
}

/// Enough for the most jobs that a config may have. Scripts inherit it, and some programs are slow under a huge one.
const OPEN_FILES: u64 = 65_536;
/// How often to try again to write the contact file.
const POST_INTERVAL: Duration = Duration::from_millis(500);

/// The usual soft limit of 1,024 is for programs that use `select`, and too low for a few hundred jobs.
pub(crate) fn raise_open_files_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|current| current.max(OPEN_FILES.min(maximum.unwrap_or(u64::MAX))));
    // Where that is refused, the limit that there is may well do.
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
}

/// Runs a command's work, which starts an engine and stops it at a signal.
pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    raise_open_files_limit();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::failed(format!("cannot start: {cause}")))?;
    let done = runtime.block_on(work);
    // After a second signal the engine may still be stopping, and is not waited for.
    runtime.shutdown_background();
    done
}

/// Serves until SIGINT or SIGTERM. `load` is called at the start and for every reload.
pub(crate) fn serve(load: Load) -> Result<()> {
    block_on(run(load))
}

async fn run(load: Load<'_>) -> Result<()> {
    // Listening starts before the engine does, so that no signal finds it unguarded.
    let mut signals = Signals::listen()?.and_reloads()?;
    let Served { mut settings, jobs, planner } = load()?;
    // A twin would mostly find its port taken too, but changing `listen` is not its cure.
    if let Ok(Some(twin)) = Contact::find(&settings.state) {
        return Err(Error::usage(format!(
            "{}: in use by the daemon at http://{} (process {}); stop it, or choose another `state`",
            settings.state.display(),
            twin.address,
            twin.pid
        )));
    }
    let listener = bind(settings.listen, "listen")?;
    let postgres_listener =
        settings.postgres_listen.map(|address| bind(address, "postgres_listen")).transpose()?;
    let access = Access::for_address(settings.listen)?;
    let engine = Engine::start(settings.clone(), jobs, Mode::Watch)?;

    let served = async {
        clear_scratch(&settings);
        let live = Arc::new(Live::new(reload::database(&engine, &settings, planner)));
        let mut server = Server::start(listener, engine.clone(), live.clone(), access.clone()).await?;
        let serve_postgres = |listener| postgres::serve(listener, live.clone(), &access.token);
        let postgres_address = postgres_listener.map(serve_postgres).transpose()?;
        let (address, needs_token) = (server.address, !access.is_open_to_owner);
        let mut contact = Contact::new(address, postgres_address, access.token, settings.config_checksum);
        let mut posted = Posted::new(&settings.state);
        posted.replace(&contact);
        tracing::info!(%address, "listening on http://{address}");
        if let Some(address) = postgres_address {
            let path = posted.path.display();
            tracing::info!(
                "PostgreSQL's clients connect to {address}, with the token in {path} as their password"
            );
        }
        if needs_token {
            tracing::info!("the status page and the API need the token in {}", posted.path.display());
        }
        while let (Request::Reload, reply) =
            next_signal_or_reload(next_request(&mut signals, &mut posted, &contact), &mut server).await
        {
            let reloaded = reload::reload(&engine, &live, &mut settings, load);
            match &reloaded {
                Ok(news) => {
                    contact.config_checksum = settings.config_checksum;
                    posted.replace(&contact);
                    tracing::info!("config reloaded: {news}");
                }
                Err(error) => tracing::error!("config not reloaded, so the running one stays: {error}"),
            }
            server.set_reload_error(reloaded.clone().err());
            // Whoever asked may have left.
            _ = reply.map(|reply| reply.send(reloaded));
        }
        tracing::info!("stopping");
        drop(posted);
        server.stop().await;
        clear_scratch(&settings);
        Ok(())
    };
    let served = served.await;
    signals.stop_engine(engine).await.and(served)
}

/// Removes what queries have left that did not end before their daemon did.
fn clear_scratch(settings: &Settings) {
    _ = std::fs::remove_dir_all(settings.state.join(Database::SCRATCH));
}

/// `key` is the one that has the address.
fn bind(address: SocketAddr, key: &str) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|cause| {
        let free = SocketAddr::new(address.ip(), 0);
        let advice = match cause.kind() {
            ErrorKind::AddrInUse => {
                format!("the port is in use; set `{key}` to another, or to \"{free}\" for any free one")
            }
            ErrorKind::AddrNotAvailable => format!("this machine has no such address; change `{key}`"),
            ErrorKind::PermissionDenied => format!("{cause}; set `{key}` to a port above 1023"),
            _ => cause.to_string(),
        };
        Error::usage(format!("cannot listen on {address}: {advice}"))
    })
}

/// Waits for a signal, and meanwhile keeps trying to write a contact file that could not be written.
async fn next_request(signals: &mut Signals, posted: &mut Posted, contact: &Contact) -> Request {
    while posted.is_behind {
        match tokio::time::timeout(POST_INTERVAL, signals.next()).await {
            Ok(request) => return request,
            Err(_) => posted.replace(contact),
        }
    }
    signals.next().await
}

/// A signal, or someone who asks for a reload and waits.
async fn next_signal_or_reload(
    signal: impl Future<Output = Request>,
    server: &mut Server,
) -> (Request, Option<ReloadReply>) {
    match select(pin!(signal), pin!(server.reloads.recv())).await {
        Either::Left((request, _)) => (request, None),
        Either::Right((reply, _)) => (Request::Reload, reply),
    }
}
