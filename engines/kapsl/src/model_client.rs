//! The lab's `Client` for one model on a Kapsl server.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::time::Duration;

use benchlab_engine::remote::client::{CallError, Client, Request};
use benchlab_engine::remote::{self, Remote};
use benchlab_engine::stream::{Chunk, Counter};
use benchlab_engine::{Tensor, TensorSpec, TensorView};

use crate::wire::{self, Frame, Metadata, Operation, Packet};

pub struct ModelClient {
    remote: Remote,
    token: Option<String>,
    connection: crate::Client,
    /// The type and shape of the last reply.
    spec: TensorSpec,
    /// The data of the last reply that came as base64.
    decoded: Vec<u8>,
}

impl ModelClient {
    /// The timeout is the longest that the server may stay silent.
    pub fn new(remote: Remote, token: Option<String>, timeout: Option<Duration>) -> Self {
        Self {
            connection: crate::Client::new(remote.address.clone(), timeout),
            remote,
            token,
            spec: remote::text_spec(&[]),
            decoded: Vec::new(),
        }
    }
}

impl Client for ModelClient {
    fn encode(&self, request: Request<'_>) -> Vec<u8> {
        let mut payload =
            wire::Request::of(request.inputs.iter().map(Tensor::view), request.prompt);
        payload.metadata = Metadata {
            token: self.token.as_deref(),
            max_tokens: request.max_tokens,
        };
        let operation = if request.streams {
            Operation::Stream
        } else {
            Operation::Infer
        };
        let frame = payload.frame(self.remote.model_id, operation, self.remote.dialect);
        frame.to_vec()
    }

    fn connect(&mut self) -> Result<(), CallError> {
        self.connection.connect()
    }

    fn call<'a>(
        &'a mut self,
        request: &[u8],
        expected: Option<&'a TensorSpec>,
    ) -> Result<TensorView<'a>, CallError> {
        let packet = self
            .connection
            .infer(&Frame::encoded(request))?
            .with_true_shape();
        let dtype = packet.element.dtype();
        let restored = expected.filter(|spec| spec.dtype != dtype && packet.carries(spec));
        self.spec.dtype = dtype;
        self.spec.shape = packet.shape;
        let bytes = match packet.data {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => {
                self.decoded = bytes;
                &self.decoded
            }
        };
        let spec = restored.unwrap_or(&self.spec);
        Ok(TensorView { spec, bytes })
    }

    /// The protocol counts no tokens, so a chunk is one, unless it is the first and repeats the prompt.
    fn stream(
        &mut self,
        request: &[u8],
        receive: &mut dyn FnMut(Chunk<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Counter>, CallError> {
        let prompt = self.remote.prompt.as_deref().map(str::as_bytes);
        let mut is_first = true;
        self.connection.stream(&Frame::encoded(request), |packet| {
            let is_prompt = is_first && prompt == Some(&packet.data);
            is_first &= packet.data.is_empty();
            receive(Chunk {
                tokens: 1,
                is_prompt,
                bytes: &packet.data,
            })
        })?;
        Ok(Vec::new())
    }

    fn describe(&self, reply: TensorView<'_>) -> String {
        Packet::of(reply).to_string()
    }
}
