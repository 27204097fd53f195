//! The secret that the API asks for, and of whom.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::plan::Settings;
use crate::{Error, Result};

const VARIABLE: &str = Settings::TOKEN_VARIABLE;

/// Nothing slows down guessing, so the length has to.
const MIN_LENGTH: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Token(String);

/// Who may use the API.
#[derive(Clone)]
pub(crate) struct Access {
    pub token: Token,
    /// Whether the daemon's own user and root need no token.
    pub is_open_to_owner: bool,
}

impl Access {
    /// A token that the user has chosen is asked of all, since a proxy in front may run as root.
    pub fn for_address(address: SocketAddr) -> Result<Self> {
        let Some(chosen) = std::env::var_os(VARIABLE) else {
            let is_open_to_owner = address.ip().to_canonical().is_loopback();
            return Ok(Self { token: Token::generate()?, is_open_to_owner });
        };
        Ok(Self { token: Token::parse(&chosen.to_string_lossy())?, is_open_to_owner: false })
    }
}

impl Token {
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

    pub fn as_str(&self) -> &str {
        &self.0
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
