//! What a protocol must provide, so that an engine and the load generator can both speak it.

use std::io;
use std::ops::ControlFlow;
use std::time::Duration;

use crate::remote::Address;
use crate::stream::{Chunk, Counter};
use crate::{EngineError, Tensor, TensorSpec, TensorView};

/// A stream with more bytes than this is taken to be endless.
pub const LONGEST_STREAM: usize = 1 << 30;

/// One blocking connection to one model on a server. It connects on first use, and again after a
/// failure. Making a client must cost nothing.
pub trait Client: Send {
    /// Callers encode off the clock, and may send the result many times, through any client of
    /// the same model.
    fn encode(&self, request: Request<'_>) -> Vec<u8>;

    /// Connects now, so that the next call does not have to.
    fn connect(&mut self) -> Result<(), CallError>;

    /// Waits for the whole reply. If the protocol lacks the type of `expected` and carries it as
    /// another, the reply is given that type back.
    fn call<'a>(
        &'a mut self,
        request: &[u8],
        expected: Option<&'a TensorSpec>,
    ) -> Result<TensorView<'a>, CallError>;

    /// Passes on each chunk as it arrives, and returns the server's own counts, if it gives any.
    /// `Break` abandons the stream. A stream that the server cuts short is an error.
    fn stream(
        &mut self,
        request: &[u8],
        receive: &mut dyn FnMut(Chunk<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Counter>, CallError>;

    /// A reply's type and shape in the protocol's own words, such as `float32[1, 10]`.
    fn describe(&self, reply: TensorView<'_>) -> String;
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub inputs: &'a [Tensor],
    /// It is sent in place of tensors.
    pub prompt: Option<&'a str>,
    pub max_tokens: Option<u32>,
    /// Whether it is for `stream`, and not for `call`.
    pub streams: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("cannot connect to {address}: {cause}")]
    Unreachable { address: Address, cause: io::Error },
    /// The server sent an error in place of a reply.
    #[error("the server answered: {text}")]
    Refused { text: String, cause: Refusal },
    #[error("the reply did not come within {0:?}")]
    TimedOut(Duration),
    #[error("the connection ended before the reply did ({0})")]
    Lost(io::Error),
    #[error("the reply is malformed: {0}")]
    Malformed(String),
}

/// Why a server refused a request.
#[derive(Debug)]
pub enum Refusal {
    BadRequest { remedy: String },
    ModelNotLoaded,
    ServerFailed,
}

impl From<CallError> for EngineError {
    fn from(error: CallError) -> Self {
        match &error {
            CallError::Unreachable { .. } => {
                Self::unavailable(error.to_string(), "start the server, or correct `address`")
            }
            CallError::Refused { cause, .. } => match cause {
                Refusal::BadRequest { remedy } => Self::invalid(format!("{error}; {remedy}")),
                Refusal::ModelNotLoaded => {
                    Self::unavailable(error.to_string(), "load the model on the server")
                }
                Refusal::ServerFailed => Self::Failed(error.into()),
            },
            CallError::Malformed(_) => Self::Misbehaved(error.to_string()),
            CallError::TimedOut(_) | CallError::Lost(_) => Self::Failed(error.into()),
        }
    }
}
