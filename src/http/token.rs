//! The secret that the API asks for.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::{Error, Result};

const VARIABLE: &str = "MRSTREAM_TOKEN";

/// Nothing slows down guessing, so the length has to.
const MIN_LENGTH: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Token(String);

impl Token {
    /// The user's token if there is one; otherwise a new one, unless only this machine can connect.
    pub fn for_address(address: SocketAddr) -> Result<Option<Self>> {
        match std::env::var_os(VARIABLE) {
            Some(chosen) => Self::parse(&chosen.to_string_lossy()).map(Some),
            None if address.ip().to_canonical().is_loopback() => Ok(None),
            None => Self::generate().map(Some),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        if text.len() < MIN_LENGTH || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::usage(format!(
                "{VARIABLE} must be at least {MIN_LENGTH} ASCII characters, without spaces; \
                 `openssl rand -hex 16` makes one"
            )));
        }
        Ok(Self(text.to_owned()))
    }

    fn generate() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)
            .map_err(|cause| Error::failed(format!("cannot make a token: {cause}; set {VARIABLE}")))?;
        Ok(Self(hex::encode(bytes)))
    }

    /// The value of an `Authorization` header.
    pub fn as_header(&self) -> String {
        format!("Bearer {}", self.0)
    }

    pub(super) fn matches_header(&self, header: &str) -> bool {
        header.split_once(' ').is_some_and(|(scheme, offered)| {
            scheme.eq_ignore_ascii_case("Bearer") && offered.trim().as_bytes().ct_eq(self.0.as_bytes()).into()
        })
    }
}
