//! Asks the running daemon, through its JSON API.

use std::fmt::Display;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::response::Parts;
use ureq::http::{HeaderMap, Method, Request};
use ureq::{Agent, AsSendBody, BodyReader};

use super::contact::Contact;
use crate::actors::Outcome;
use crate::catalog::{Cursor, Start};
use crate::http::{QueryFormat, QueryRequest, REJECTED, Reloaded, Report, Synced};
use crate::plan::Settings;
use crate::plan::live::{Cause, QueryError};
use crate::publish::{Printing, Take};
use crate::value::{Column, Timestamp};
use crate::{Error, Result};

/// For what the daemon answers at once, however busy it is.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Client(Contact);

impl Client {
    /// `None` if no daemon runs on the state.
    pub fn connect(settings: &Settings) -> Result<Option<Self>> {
        Ok(Contact::find(&settings.state)?.map(Self))
    }

    pub fn has_loaded(&self, config_checksum: u32) -> bool {
        self.0.config_checksum == Some(config_checksum)
    }

    /// An edit takes effect only on a reload, which is easily forgotten.
    pub fn warn_if_config_differs(settings: &Settings) {
        if let Ok(Some(Contact { pid, config_checksum, .. })) = Contact::find(&settings.state)
            && config_checksum.is_some_and(|loaded| Some(loaded) != settings.config_checksum)
        {
            let cure = format!("reload it with `mrstream reload`, or `kill -HUP {pid}`");
            tracing::warn!("the config has changed since the daemon loaded it; {cure}");
        }
    }

    /// Waits for as long as the jobs take.
    pub fn sync(&self) -> Result<Outcome> {
        self.ask(Method::POST, "sync", None).map(|synced: Synced| synced.outcome)
    }

    pub fn reload(&self) -> Result<Reloaded> {
        self.ask(Method::POST, "reload", None)
    }

    pub fn status(&self) -> Result<Report> {
        self.ask(Method::GET, "status", Some(PATIENCE))
    }

    /// Gives `write` the lines of the rows that have `key`, until it answers false.
    pub fn rows(&self, job: &str, key: &[String], printing: Printing, write: Take) -> Result<()> {
        let encoded = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let keys: String = key.iter().map(|value| format!("&key={}", encoded(value))).collect();
        let format = if matches!(printing, Printing::Text) { "text" } else { "output" };
        let (_, mut lines) =
            self.request(Method::GET, &format!("jobs/{}/rows?format={format}{keys}", encoded(job)), None)?;
        loop {
            let bytes = lines.fill_buf().map_err(|cause| self.unanswered(cause))?;
            let len = bytes.len();
            if len == 0 || !write(bytes)? {
                return Ok(());
            }
            lines.consume(len);
        }
    }

    /// Lines of a job's feed, and the cursor that they lead to. If there are none, it `waits` a while for some.
    pub fn changes(&self, job: &str, start: &Start, waits: bool) -> Result<(impl BufRead + use<>, Cursor)> {
        let start = match start {
            Start::Since(cursor) => format!("since={cursor}"),
            Start::Last(count) => format!("last={count}"),
        };
        let wait = if waits { PATIENCE.as_secs() } else { 0 };
        let route =
            format!("jobs/{}/changes?{start}&wait={wait}", utf8_percent_encode(job, NON_ALPHANUMERIC));
        let (headers, lines) = self.request(Method::GET, &route, None)?;
        let cursor = headers.get("Mrstream-Cursor").and_then(|it| it.to_str().ok()?.parse().ok());
        Ok((lines, cursor.ok_or_else(|| self.unanswered("it names no cursor"))?))
    }

    /// A live query's columns, how many rejects it leaves out, and its lines.
    pub fn query(
        &self,
        sql: &str,
        now: Option<Timestamp>,
        format: QueryFormat,
    ) -> Result<(Vec<Column>, u64, impl BufRead + use<>), QueryError> {
        let now = now.map(|time| time.to_string());
        let request =
            QueryRequest { sql: sql.into(), now, parameters: Vec::new(), format, lists_columns: true };
        let request = serde_json::to_vec(&request).expect("a request can be encoded");
        let (head, mut lines) = self.exchange(Method::POST, "query", request, None)?;
        if !head.status.is_success() {
            let Refusal { error, span } =
                serde_json::from_reader(lines).map_err(|_| self.unanswered(head.status))?;
            let byte = |character| sql.char_indices().nth(character).map_or(sql.len(), |(at, _)| at);
            let span = span.map(|span| byte(span.start)..byte(span.end));
            return Err(QueryError { span, ..QueryError::new(Cause::Failed, error) });
        }
        let mut columns = String::new();
        lines.read_line(&mut columns).map_err(|cause| self.unanswered(cause))?;
        let rejected = head.headers.get(REJECTED).and_then(|count| count.to_str().ok()?.parse().ok());
        Ok((
            serde_json::from_str(&columns).map_err(|cause| self.unanswered(cause))?,
            rejected.unwrap_or(0),
            lines,
        ))
    }

    fn ask<T: DeserializeOwned>(&self, method: Method, route: &str, limit: Option<Duration>) -> Result<T> {
        serde_json::from_reader(self.request(method, route, limit)?.1).map_err(|cause| self.unanswered(cause))
    }

    /// The headers and body of an answer. A request that is refused is an error of usage.
    fn request(
        &self,
        method: Method,
        route: &str,
        limit: Option<Duration>,
    ) -> Result<(HeaderMap, impl BufRead + use<>)> {
        let (head, body) = self.exchange(method, route, (), limit)?;
        if head.status.is_success() {
            return Ok((head.headers, body));
        }
        Err(match serde_json::from_reader(body) {
            Ok(Refusal { error, .. }) if head.status.is_client_error() => Error::usage(error),
            Ok(Refusal { error, .. }) => Error::failed(error),
            Err(_) => self.unanswered(head.status),
        })
    }

    fn exchange(
        &self,
        method: Method,
        route: &str,
        body: impl AsSendBody,
        limit: Option<Duration>,
    ) -> Result<(Parts, BufReader<BodyReader<'static>>)> {
        let Contact { address, token, .. } = &self.0;
        // By default ureq would hand the request, token and all, to the proxy that the environment names.
        let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let agent = Agent::from(config.timeout_connect(Some(PATIENCE)).timeout_global(limit).build());

        let request = Request::builder().method(method).uri(format!("http://{address}/api/v1/{route}"));
        let request = request.header("Authorization", token.as_header()).body(body);
        let request = request.map_err(|cause| self.unanswered(cause))?;
        let (head, body) = agent.run(request).map_err(|cause| self.unanswered(cause))?.into_parts();
        Ok((head, BufReader::new(body.into_reader())))
    }

    fn unanswered(&self, cause: impl Display) -> Error {
        Error::failed(format!("no answer from the daemon at http://{}: {cause}; see its log", self.0.address))
    }
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
    span: Option<Range<usize>>,
}
