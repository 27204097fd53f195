//! Notices that a client has left while its answer is being made.

use std::any::Any;
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::dev::Extensions;

/// A client that has only closed its sending side, as `nc` may, looks the same. It gets an answer that is this quick.
const GRACE: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A second handle to a connection, since the server does not tell a route of its end.
struct Connection(TcpStream);

pub(super) fn remember(connection: &dyn Any, data: &mut Extensions) {
    let stream = connection.downcast_ref::<tokio::net::TcpStream>();
    if let Some(handle) = stream.and_then(|stream| stream.as_fd().try_clone_to_owned().ok()) {
        data.insert(Connection(handle.into()));
    }
}

/// Ends when the client has left.
pub(super) async fn left(request: &HttpRequest) {
    let has_ended = |Connection(stream): &Connection| matches!(stream.peek(&mut [0]), Ok(0));
    tokio::time::sleep(GRACE).await;
    while !request.conn_data().is_some_and(has_ended) {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
