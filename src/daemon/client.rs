//! Asks the running daemon, through its JSON API.

use std::fmt::Display;
use std::io::BufReader;
use std::time::Duration;

use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::{Method, Request};

use super::contact::Contact;
use crate::actors::Outcome;
use crate::http::{Report, Synced};
use crate::plan::Settings;
use crate::{Error, Result};

/// For what the daemon answers at once, however busy it is.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Client(Contact);

impl Client {
    /// `None` if no daemon runs on the state.
    pub fn connect(settings: &Settings) -> Result<Option<Self>> {
        Ok(Contact::find(&settings.state)?.map(Self))
    }

    /// An edit takes effect only on SIGHUP, which is easily forgotten.
    pub fn warn_if_config_differs(settings: &Settings) {
        if let Ok(Some(Contact { pid, config_checksum, .. })) = Contact::find(&settings.state)
            && config_checksum.is_some_and(|loaded| Some(loaded) != settings.config_checksum)
        {
            tracing::warn!(
                "the config has changed since the daemon loaded it; reload it with `kill -HUP {pid}`"
            );
        }
    }

    /// Waits for as long as the jobs take.
    pub fn sync(&self) -> Result<Outcome> {
        self.ask(Method::POST, "sync", None).map(|synced: Synced| synced.outcome)
    }

    pub fn status(&self) -> Result<Report> {
        self.ask(Method::GET, "status", Some(PATIENCE))
    }

    fn ask<T: DeserializeOwned>(&self, method: Method, route: &str, limit: Option<Duration>) -> Result<T> {
        let Contact { address, token, .. } = &self.0;
        let unanswered = |cause: &dyn Display| {
            Error::failed(format!("no answer from the daemon at http://{address}: {cause}; see its log"))
        };
        // By default ureq would hand the request, token and all, to the proxy that the environment names.
        let config = Agent::config_builder().proxy(None).max_redirects(0);
        let agent = Agent::from(config.timeout_connect(Some(PATIENCE)).timeout_global(limit).build());

        let mut request = Request::builder().method(method).uri(format!("http://{address}/api/v1/{route}"));
        if let Some(token) = token {
            request = request.header("Authorization", token.as_header());
        }
        let request = request.body(()).map_err(|cause| unanswered(&cause))?;
        let body = agent.run(request).map_err(|cause| unanswered(&cause))?.into_body();
        serde_json::from_reader(BufReader::new(body.into_reader())).map_err(|cause| unanswered(&cause))
    }
}
