//! The client of a bucket, set up by the `AWS_*` variables.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, LazyLock};

use object_store::RetryConfig;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use parking_lot::Mutex;
use regex::Regex;

use super::request::Fault;

pub(crate) fn client(bucket: &str) -> Result<Arc<AmazonS3>, Fault> {
    static CLIENTS: Mutex<BTreeMap<String, Arc<AmazonS3>>> = Mutex::new(BTreeMap::new());
    let mut clients = CLIENTS.lock();
    if let Some(client) = clients.get(bucket) {
        return Ok(client.clone());
    }
    // Retries are made and counted in one place for all stores.
    let retries = RetryConfig { max_retries: 0, ..RetryConfig::default() };
    let client = Arc::new(AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retries).build()?);
    clients.insert(bucket.to_owned(), client.clone());
    Ok(client)
}

impl From<object_store::Error> for Fault {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error::{NotFound, PermissionDenied, Precondition, Unauthenticated};
        let cause = describe(&error);
        match error {
            NotFound { .. } => Self::Absent(cause),
            Precondition { .. } => Self::Changed,
            PermissionDenied { .. } | Unauthenticated { .. } => Self::Refused(cause),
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
