//! A model behind a server: its address, its token, and the client that reaches it.

pub mod client;
mod model;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{DType, Tensor, TensorSpec};
use client::Request;
pub use model::RemoteModel;

/// Holds the token that a server demands and a client sends. It is in no plan and no record.
pub const TOKEN_VARIABLE: &str = "BENCHLAB_KAPSL_TOKEN";

/// Lists the addresses, separated by commas, to which a client may send the token.
pub const TOKEN_ADDRESSES_VARIABLE: &str = "BENCHLAB_KAPSL_TOKEN_FOR";

/// The name of a remote model's one output.
pub const OUTPUT_NAME: &str = "reply";

/// The task's first input is the request's main tensor; the others travel under their names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    pub address: Address,
    pub dialect: Dialect,
    pub model_id: u32,
    /// Whether replies come as a stream of tokens.
    pub streams: bool,
    /// Sent as the main tensor, by a task that has no inputs.
    pub prompt: Option<String>,
    pub max_tokens: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Address {
    Socket(PathBuf),
    /// The whole name, as `\\.\pipe\models`.
    Pipe(String),
    /// As `host:port`.
    Tcp(String),
}

/// How a request's payload opens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// With the request itself: kapsl-ipc up to 0.3.
    Bare,
    /// With `KIRQ` and a version: kapsl-ipc 0.4.
    #[default]
    #[serde(alias = "KIRQ")]
    Kirq,
}

impl Remote {
    pub fn request<'a>(&'a self, inputs: &'a [Tensor]) -> Request<'a> {
        Request {
            inputs,
            prompt: self.prompt.as_deref(),
            max_tokens: self.max_tokens,
            streams: self.streams,
        }
    }
}

/// The text of a stream is checked as one row of bytes.
pub fn text_spec(text: &[u8]) -> TensorSpec {
    TensorSpec::new(OUTPUT_NAME, DType::U8, [text.len()])
}

/// The token in this process's environment, for a server to demand. An empty one is none.
pub fn token() -> Option<String> {
    std::env::var(TOKEN_VARIABLE)
        .ok()
        .filter(|token| !token.is_empty())
}

/// The token, if the user has tied it to this address. Anyone can write a workload file, so an
/// address in one earns no trust.
pub fn token_for(address: &Address) -> Option<String> {
    let listed = std::env::var(TOKEN_ADDRESSES_VARIABLE).ok()?;
    let mut trusted = listed
        .split(',')
        .filter_map(|text| text.trim().parse().ok());
    token().filter(|_| trusted.any(|own| address.is_same_as(&own)))
}

/// The token for an address on the command line, which is the user's own choice. A list of
/// addresses, if the user has set one, still has the last word.
pub fn token_for_typed(address: &Address) -> Option<String> {
    match std::env::var_os(TOKEN_ADDRESSES_VARIABLE) {
        Some(listed) if !listed.is_empty() => token_for(address),
        _ => token(),
    }
}

impl Address {
    /// Host names are not looked up, because the answer could change before the connection.
    fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Socket(one), Self::Socket(other)) => {
                let real = one.canonicalize().ok();
                real.is_some() && real == other.canonicalize().ok()
            }
            (Self::Tcp(one), Self::Tcp(other)) | (Self::Pipe(one), Self::Pipe(other)) => {
                one.eq_ignore_ascii_case(other)
            }
            _ => false,
        }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_tcp = |text: &str| {
            let has_port =
                |(host, port): (&str, &str)| !host.is_empty() && port.parse::<u16>().is_ok();
            !text.contains(['/', '\\']) && text.rsplit_once(':').is_some_and(has_port)
        };
        let bare = text.strip_prefix("tcp://").unwrap_or(text);
        if is_tcp(bare) {
            Ok(Self::Tcp(bare.to_owned()))
        } else if text.starts_with(r"\\.\pipe\") {
            Ok(Self::Pipe(text.to_owned()))
        } else if text.is_empty() || text.contains("://") {
            Err(format!(
                r"`{text}` is not an address; write a socket's path, tcp://HOST:PORT or \\.\pipe\NAME"
            ))
        } else {
            Ok(Self::Socket(text.into()))
        }
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Socket(path) => path.display().fmt(formatter),
            Self::Pipe(name) => name.fmt(formatter),
            Self::Tcp(place) => write!(formatter, "tcp://{place}"),
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_known_by_its_form() {
        for (text, address) in [
            ("run/a.sock", Address::Socket("run/a.sock".into())),
            ("./a:1", Address::Socket("./a:1".into())),
            ("localhost:80", Address::Tcp("localhost:80".into())),
            ("tcp://[::1]:80", Address::Tcp("[::1]:80".into())),
            (r"\\.\pipe\a", Address::Pipe(r"\\.\pipe\a".into())),
        ] {
            assert_eq!(text.parse().as_ref(), Ok(&address));
            assert_eq!(address.to_string().parse(), Ok(address));
        }
        for text in ["", "tcp://localhost", "tcp://a:70000", "http://a:80"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
