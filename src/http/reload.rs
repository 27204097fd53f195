//! `POST /api/v1/reload`, which does what SIGHUP does and tells what came of it.

use std::fmt::{self, Display};

use actix_web::http::StatusCode;
use actix_web::web::{Data, Json};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::{AppState, Problem};
use crate::Result;

/// Someone who waits for a reload.
pub(crate) type ReloadReply = oneshot::Sender<Result<Reloaded>>;

/// What a reload has done, by the names of jobs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reloaded {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    pub settings_changed: bool,
}

impl Display for Reloaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [("added", &self.added), ("changed", &self.changed), ("removed", &self.removed)];
        let lists = lists.into_iter().filter(|(_, jobs)| !jobs.is_empty());
        let mut news = Vec::from_iter(lists.map(|(verb, jobs)| format!("{verb} {}", jobs.join(", "))));
        news.extend(self.settings_changed.then(|| "the settings have changed".to_owned()));
        if news.is_empty() { f.write_str("no job has changed") } else { f.write_str(&news.join("; ")) }
    }
}

pub(super) async fn answer(app: Data<AppState>) -> Result<Json<Reloaded>, Problem> {
    let (reply, done) = oneshot::channel();
    let asked = async { app.reloads.send(reply).await.ok().and(done.await.ok()) };
    match app.waiters.admit(asked).await? {
        Some(Ok(reloaded)) => Ok(Json(reloaded)),
        Some(Err(error)) => {
            Err(Problem::bad(format!("config not reloaded, so the running one stays: {error}")))
        }
        None => Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the daemon is stopping")),
    }
}
