//! The clients that are in use, and what their errors mean.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt};
use hdfs_native::HdfsError;
use parking_lot::Mutex;

use super::cluster::Cluster;
use crate::stores::request::RequestError;

/// The client itself would try a name node for many minutes.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const DENIAL: &str = ".AccessControlException";
const REFUSALS: [&str; 2] = ["QuotaExceededException", "ParentNotDirectoryException"];

static CLIENTS: Mutex<BTreeMap<String, Arc<Cluster>>> = Mutex::new(BTreeMap::new());

/// An empty `authority` stands for `fs.defaultFS`.
pub(super) fn client(authority: &str) -> Result<Arc<Cluster>, RequestError> {
    let mut clients = CLIENTS.lock();
    if let Some(client) = clients.get(authority) {
        return Ok(client.clone());
    }
    let client = Arc::new(Cluster::new(authority)?);
    clients.insert(authority.to_owned(), client.clone());
    Ok(client)
}

/// The client's futures are large. Boxed, they are not compiled into every caller's.
pub(super) fn in_time<'a, T: 'a>(
    call: impl Future<Output = Result<T, HdfsError>> + Send + 'a,
) -> BoxFuture<'a, Result<T, RequestError>> {
    let late = |_| {
        // A client keeps a connection that has gone silent, so later requests get a new one.
        CLIENTS.lock().clear();
        RequestError::Transient(format!("no answer within {TIME_LIMIT:?}"))
    };
    tokio::time::timeout(TIME_LIMIT, call.boxed()).map(move |answer| Ok(answer.map_err(late)??)).boxed()
}

impl From<HdfsError> for RequestError {
    fn from(error: HdfsError) -> Self {
        // A server's message goes on with its stack, and the client's with all that it knows of each data node.
        let text = error.to_string();
        let line = text.lines().next().unwrap_or_default();
        let cause = line.split_once(": [Datanode").map_or(line, |(start, _)| start).to_owned();
        match error {
            HdfsError::FileNotFound(_) => Self::Absent(cause),
            HdfsError::RPCError(class, _) if class.ends_with(".FileNotFoundException") => Self::Absent(cause),
            HdfsError::PermissionDenied(_) => Self::Denied(cause),
            HdfsError::RPCError(class, _) if class.ends_with(DENIAL) => Self::Denied(cause),
            HdfsError::RPCError(class, _) if REFUSALS.iter().any(|it| class.ends_with(it)) => {
                Self::Refused(cause)
            }
            HdfsError::AlreadyExists(_) => Self::Changed,
            HdfsError::InvalidPath(_) | HdfsError::InvalidArgument(_) | HdfsError::UnsupportedFeature(_) => {
                Self::Refused(cause)
            }
            _ => Self::Transient(cause),
        }
    }
}
