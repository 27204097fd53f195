//! Stands between the client and HTTP, for what the client would get wrong or cannot see.

use std::io::{self, ErrorKind};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use jiff::SignedDuration;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions, HeaderMap};
use parking_lot::Mutex;
use regex::bytes::Regex;

/// How far an upload has come cannot be seen, so it is given the time that it takes at this many bytes a second.
const SLOWEST_UPLOAD: u64 = 32 << 10;
/// A copy is answered only when it is done.
const COPY_TIME: Duration = Duration::from_secs(60);
const MOST_RESERVED: usize = 16 << 20;

/// Where a server has said that the bucket is.
pub(super) type Region = Arc<Mutex<Option<String>>>;

#[derive(Debug)]
pub(super) struct Connector(pub Region);

impl HttpConnector for Connector {
    /// The client's time-out is for a whole request, which a slow link would never end. Here it is for silence.
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let timeout = options.get_config_value(&ClientConfigKey::Timeout).unwrap_or_default();
        let silence = timeout.parse().map(SignedDuration::unsigned_abs).map_err(|_| {
            let source = format!("AWS_TIMEOUT is {timeout:?}; write a time such as 30s").into();
            object_store::Error::Generic { store: "S3", source }
        })?;
        let http = ReqwestConnector::default().connect(&options.clone().with_timeout_disabled())?;
        Ok(HttpClient::new(Transport { http, silence, region: self.0.clone() }))
    }
}

#[derive(Debug)]
struct Transport {
    http: HttpClient,
    silence: Duration,
    region: Region,
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let [is_copy, is_range] = ["x-amz-copy-source", "range"].map(|it| request.headers().contains_key(it));
        let is_post = request.method() == "POST";
        let work = match is_copy {
            true => COPY_TIME,
            false => Duration::from_secs(request.body().content_length() as u64 / SLOWEST_UPLOAD),
        };
        let response = within(self.silence + work, self.http.execute(request)).await?;
        if is_range && response.status() == 200 {
            // This is the whole object, which the client will not take.
            return Ok(response);
        }
        let (mut head, body) = response.into_parts();
        let length = head.headers.get("content-length").and_then(|it| it.to_str().ok()?.parse().ok());
        let (mut chunks, mut body) = (body.bytes_stream(), BytesMut::new());
        while let Some(chunk) = within(self.silence, chunks.try_next()).await? {
            body.reserve(length.filter(|_| body.is_empty()).map_or(0, |it: usize| it.min(MOST_RESERVED)));
            body.extend_from_slice(&chunk);
        }
        let mut body = body.freeze();
        if matches!(head.status.as_u16(), 301 | 307 | 400) {
            named_region(&head.headers, &body).into_iter().for_each(|it| *self.region.lock() = Some(it));
        } else if head.status.is_success() && (is_copy || is_post) {
            // These are answered with 200 at once, and with their outcome later.
            let is_cut = is_copy && memchr::memmem::find(&body, b"CopyObjectResult").is_none();
            if is_cut || is_error(&body) {
                head.status = 500.try_into().expect("it is a status");
            } else {
                body = without_alarms(&body);
            }
        }
        Ok(HttpResponse::from_parts(head, body.into()))
    }
}

async fn within<T>(
    limit: Duration,
    step: impl Future<Output = Result<T, HttpError>>,
) -> Result<T, HttpError> {
    tokio::time::timeout(limit, step).await.unwrap_or_else(|_| {
        let cause =
            io::Error::new(ErrorKind::TimedOut, format!("timed out after {limit:?} without an answer"));
        Err(HttpError::new(HttpErrorKind::Timeout, cause))
    })
}

fn named_region(headers: &HeaderMap, body: &[u8]) -> Option<String> {
    static IN_BODY: LazyLock<Regex> = LazyLock::new(|| Regex::new("<Region>([^<]+)").expect("it is valid"));
    let in_header = headers.get("x-amz-bucket-region").map(|region| region.as_bytes());
    let region = in_header.or_else(|| Some(IN_BODY.captures(body)?.get(1)?.as_bytes()))?;
    // It becomes part of a host's name.
    let is_plain =
        !region.is_empty() && region.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-');
    is_plain.then(|| String::from_utf8_lossy(region).into_owned())
}

fn is_error(xml: &[u8]) -> bool {
    static ROOT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\A\s*(<\?[^>]*>\s*)?<Error[\s>]").expect("it is valid"));
    ROOT.is_match(xml)
}

/// The client takes an answer for an error if it has one of these words anywhere, even in a key that it repeats. A
/// character reference hides them, and parses alike.
fn without_alarms(xml: &[u8]) -> Bytes {
    let xml = String::from_utf8_lossy(xml);
    xml.replace("InternalError", "Internal&#69;rror").replace("SlowDown", "Slow&#68;own").into()
}
