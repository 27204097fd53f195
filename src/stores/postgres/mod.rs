//! Names a table of a PostgreSQL database, and connects to its server.

mod tls;
mod url;

use std::error::Error as _;
use std::time::Duration;

use futures::FutureExt;
use futures::future::RemoteHandle;
use tokio_postgres::Client;

pub(crate) use self::url::{TableUrl, check_name, hide_passwords};
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Dropping it closes the socket, whatever the server is doing.
pub(crate) struct Connection {
    pub client: Client,
    _socket: RemoteHandle<()>,
}

impl Connection {
    /// Needs a tokio runtime.
    pub async fn open(url: &TableUrl) -> Result<Self, Failure> {
        // The library's own limit does not cover a server that accepts and then says nothing.
        let patience = url.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let connected = tokio::time::timeout(patience, url.config.connect(url.trust.connector()?)).await;
        let silent = |_| Error::failed(format!("the server has not answered in {} s", patience.as_secs()));
        let (client, socket) = connected.map_err(silent)??;
        // The client's next request tells of an error here.
        let (serve, _socket) = socket.map(drop).remote_handle();
        tokio::spawn(serve);
        Ok(Self { client, _socket })
    }
}

/// An [`Error`] to which the client's convert as well. That type is public, and so cannot take them itself.
pub(crate) struct Failure(pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let words: Vec<_> = match error.as_db_error() {
            Some(told) => {
                [Some(told.message()), told.detail()].into_iter().flatten().map(String::from).collect()
            }
            None => {
                let causes = std::iter::successors(error.source(), |cause| (*cause).source());
                [error.to_string()].into_iter().chain(causes.map(ToString::to_string)).collect()
            }
        };
        Self(Error::failed(words.join(": ")))
    }
}
