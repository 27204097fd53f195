//! Keeps out other web pages, and other users who lack the token.

use std::net::IpAddr;

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::uri::Authority;
use actix_web::http::{StatusCode, header};
use actix_web::middleware::{DefaultHeaders, Next};
use actix_web::web::Data;
use actix_web::{Error, HttpRequest};

use super::{Access, AppState, Problem, owner};

/// The page may load only its own files, may not be framed, and cannot turn a string into markup.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'";

pub(super) fn browser_rules() -> DefaultHeaders {
    DefaultHeaders::new()
        .add((header::CONTENT_SECURITY_POLICY, POLICY))
        .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .add((header::CROSS_ORIGIN_RESOURCE_POLICY, "same-origin"))
        .add((header::CACHE_CONTROL, "no-store"))
}

/// A page from elsewhere shows in `Origin`; or in `Host`, if it has pointed its own name at this machine.
/// Where all need the token any name will do, since such a page does not have the token.
pub(super) async fn refuse_other_sites(
    app: Data<AppState>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    // Not `connection_info`, which believes the `Forwarded` header that any page may set.
    let (host, origin) = (text(request.request(), header::HOST), text(request.request(), header::ORIGIN));
    let refusal = if app.access.is_open_to_owner && !host.is_none_or(is_local) {
        "the Host is not this machine; use localhost, or set MRSTREAM_TOKEN to serve other names"
    } else if origin.is_some_and(|origin| !host.is_some_and(|host| is_origin_of(origin, host))) {
        "the Origin is not the Host; other web pages may not use this server"
    } else {
        return next.call(request).await;
    };
    Ok(request.error_response(Problem::new(StatusCode::FORBIDDEN, refusal)))
}

pub(super) async fn require_token(
    app: Data<AppState>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    if may_read(&app.access, request.request()) {
        return next.call(request).await;
    }
    let advice = "send `Authorization: Bearer TOKEN`, with the token in the state directory's daemon.json";
    Ok(request.error_response(Problem::new(StatusCode::UNAUTHORIZED, advice)))
}

/// Whether the client may see what comes from the jobs' data.
pub(super) fn may_read(access: &Access, request: &HttpRequest) -> bool {
    let is_owner = |client| owner::is_own_or_root(client, request.app_config().local_addr());
    access.token.matches_header(text(request, header::AUTHORIZATION).unwrap_or_default())
        || access.is_open_to_owner && request.peer_addr().is_some_and(is_owner)
}

/// A header that is not ASCII counts as empty, which passes no check.
fn text(request: &HttpRequest, name: header::HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The port does not matter, and differs at the end of a tunnel.
fn is_local(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
    })
}

fn is_origin_of(origin: &str, host: &str) -> bool {
    matches!(origin.split_once("://"), Some(("http" | "https", rest)) if rest.eq_ignore_ascii_case(host))
}
