//! The client of a bucket, set up by the `AWS_*` variables, and what its errors mean.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, LazyLock};

use object_store::RetryConfig;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use parking_lot::Mutex;
use regex::Regex;

use super::profile::Profile;
use super::transport::{Connector, Region};
use crate::stores::request::RequestError;

struct Known {
    client: Arc<AmazonS3>,
    /// The region that the server had named when the client was made, and the one that it has named last.
    made_for: Option<String>,
    region: Region,
}

pub(super) fn client(bucket: &str) -> Result<Arc<AmazonS3>, RequestError> {
    static CLIENTS: Mutex<BTreeMap<String, Known>> = Mutex::new(BTreeMap::new());
    let mut clients = CLIENTS.lock();
    let region = clients.get(bucket).map(|known| known.region.clone()).unwrap_or_default();
    let made_for = region.lock().clone();
    if let Some(known) = clients.get(bucket).filter(|known| known.made_for == made_for) {
        return Ok(known.client.clone());
    }
    let mut builder = AmazonS3Builder::from_env();
    if let Some(profile) = Profile::named() {
        builder = profile.apply(builder).map_err(RequestError::Refused)?;
    }
    if let Some(region) = &made_for {
        builder = builder.with_region(region);
    }
    // Retries are made and counted in one place for all stores.
    let builder = builder.with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
    let built = builder.with_bucket_name(bucket).with_http_connector(Connector(region.clone())).build();
    let client = Arc::new(built.map_err(|cause| RequestError::Refused(without_secrets(cause.to_string())))?);
    clients.insert(bucket.to_owned(), Known { client: client.clone(), made_for, region });
    Ok(client)
}

impl From<object_store::Error> for RequestError {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error::{AlreadyExists, NotFound, PermissionDenied, Precondition, Unauthenticated};
        let cause = without_secrets(describe(&error));
        // Only its text tells what a listing or a deletion was answered.
        let answer = cause.strip_prefix("the store answered ").unwrap_or_default();
        match error {
            NotFound { .. } => Self::Absent(cause),
            // Another write to that key is under way, and may yet fail.
            AlreadyExists { .. } if answer.starts_with("409") => Self::Transient(cause),
            Precondition { .. } | AlreadyExists { .. } => Self::Changed,
            PermissionDenied { .. } | Unauthenticated { .. } => Self::Denied(cause),
            _ if answer.starts_with("401") || answer.starts_with("403") => Self::Denied(cause),
            _ if answer.contains(": NoSuchBucket") || answer.contains(": ExpiredToken") => {
                Self::Refused(cause)
            }
            _ => Self::Transient(cause),
        }
    }
}

/// Of a server's reply only the code and the message are kept, since the rest may repeat a key or a token.
fn describe(error: &object_store::Error) -> String {
    static REPLY: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r"status code: (\d+[^:]*)", "<Code>([^<]*)", "<Message>([^<]*)"]
            .map(|it| Regex::new(it).expect("it is valid"))
    });
    let text = error.to_string();
    let parts: Vec<_> =
        REPLY.iter().filter_map(|part| Some(part.captures(&text)?.get(1)?.as_str())).collect();
    if !parts.is_empty() {
        return format!("the store answered {}", parts.join(": "));
    }
    let root = std::iter::successors(error.source(), |&cause| cause.source()).last().map(ToString::to_string);
    match root.filter(|root| !text.contains(root)) {
        Some(root) => format!("{text}: {root}"),
        None => text,
    }
}

/// Some servers repeat a key in their message. A very short one is no secret, and would blot out other words.
fn without_secrets(text: String) -> String {
    let secrets = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(std::env::var);
    let secrets = secrets.into_iter().flatten().chain(Profile::secrets());
    secrets.filter(|it| it.len() >= 8).fold(text, |text, secret| text.replace(&secret, "***"))
}
