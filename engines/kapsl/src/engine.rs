//! The `kapsl` engine: a model on a server, measured and checked like one in this process.

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::anyhow;
use benchlab_engine::remote::{self, OUTPUT_NAME, Remote};
use benchlab_engine::stream::{Chunk, Counter};
use benchlab_engine::{
    Device, DeviceKind, Engine, EngineError, Facts, Instance, POISON, Precision, Result, Task,
    Tensor, TensorView, Work, WorkKind,
};

use crate::wire::{LARGEST_PAYLOAD, Metadata, Operation, Packet, Request};
use crate::{CallError, Client};

pub struct Kapsl;

struct RemoteModel {
    remote: Remote,
    token: Option<String>,
    client: Client,
    input_sets: Vec<Vec<Tensor>>,
    reply: Option<Tensor>,
}

impl Engine for Kapsl {
    fn name(&self) -> &str {
        "kapsl"
    }

    fn runs(&self, kind: WorkKind) -> bool {
        kind == WorkKind::Remote
    }

    fn devices(&self) -> Result<Vec<Device>> {
        Ok(vec![Device {
            index: 0,
            name: "Kapsl server".into(),
            kind: DeviceKind::Remote,
            driver: None,
            pci_address: None,
            memory_bytes: None,
        }])
    }

    fn load(&self, task: &Task, _device: &Device, _cache: &Path) -> Result<Box<dyn Instance>> {
        let Work::Remote(remote) = &task.work else {
            return Err(EngineError::unsupported("kapsl runs only remote models"));
        };
        if task.precision != Precision::F32 || !task.options.is_empty() {
            return Err(EngineError::unsupported(
                "a server chooses its own precision and options",
            ));
        }
        let sizes = task.inputs.iter().map(|spec| spec.byte_len());
        if sizes.fold(0, usize::saturating_add) > LARGEST_PAYLOAD {
            return Err(EngineError::unsupported(
                "the inputs are past the protocol's limit of 1 GiB",
            ));
        }
        // As with any engine, the deadline for a call is the caller's to keep.
        let mut client = Client::new(remote.address.clone(), None);
        client.connect()?;
        let inputs = task.inputs.iter().cloned().map(Tensor::zeroed).collect();
        Ok(Box::new(RemoteModel {
            remote: remote.clone(),
            token: remote::token_for(&remote.address),
            client,
            input_sets: vec![inputs; task.input_sets.max(1)],
            reply: None,
        }))
    }
}

impl Instance for RemoteModel {
    fn input_mut(&mut self, set: usize, index: usize) -> &mut [u8] {
        &mut self.input_sets[set][index].bytes
    }

    fn poison(&mut self) -> Result<()> {
        if let Some(reply) = &mut self.reply {
            reply.bytes.fill(POISON);
        }
        Ok(())
    }

    /// An abandoned stream leaves no connection, and the next call must not pay for a new one.
    fn reset(&mut self) -> Result<()> {
        Ok(self.client.connect()?)
    }

    fn run(&mut self, set: usize) -> Result<()> {
        if self.remote.streams {
            return self
                .stream(set, &mut |_| ControlFlow::Continue(()))
                .map(drop);
        }
        let remote = &self.remote;
        let request = request(remote, &self.input_sets[set], self.token.as_deref());
        let frame = request.frame(remote.model_id, Operation::Infer, remote.dialect);
        let packet = self.client.infer(&frame)?;
        match &mut self.reply {
            Some(reply) if packet.carries(&reply.spec) => reply.bytes.copy_from_slice(&packet.data),
            other => *other = Some(packet.to_tensor(OUTPUT_NAME)),
        }
        Ok(())
    }

    fn outputs(&mut self) -> Result<Vec<TensorView<'_>>> {
        Ok(self.reply.iter().map(Tensor::view).collect())
    }

    fn facts(&mut self) -> Facts {
        let Remote {
            address,
            dialect,
            model_id,
            ..
        } = &self.remote;
        let mut facts = Facts::default();
        let server = format!("{address}, model {model_id}, dialect {dialect}");
        facts.details.insert("server".into(), server);
        facts.notes.extend(self.reply.as_ref().map(|reply| {
            if self.remote.streams {
                "the reply is a stream, of which each chunk counts as one token".into()
            } else {
                format!("the reply is {}", Packet::of(reply.view()))
            }
        }));
        facts
    }

    fn stream(
        &mut self,
        set: usize,
        receive: &mut dyn FnMut(Chunk<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Counter>> {
        let remote = &self.remote;
        let request = request(remote, &self.input_sets[set], self.token.as_deref());
        let frame = request.frame(remote.model_id, Operation::Stream, remote.dialect);
        let mut text = Vec::new();
        self.client.stream(&frame, |packet| {
            let chunk = chunk(&packet, remote.prompt.as_deref(), text.is_empty());
            text.extend_from_slice(chunk.bytes);
            if text.len() > LARGEST_PAYLOAD {
                return ControlFlow::Break(());
            }
            receive(chunk)
        })?;
        if text.len() > LARGEST_PAYLOAD {
            return Err(anyhow!("the stream is past the limit of 1 GiB").into());
        }
        self.reply = Some(Packet::text(&text).to_tensor(OUTPUT_NAME));
        Ok(Vec::new())
    }
}

/// What a remote model is sent for one set of inputs.
pub fn request<'a>(
    remote: &'a Remote,
    inputs: &'a [Tensor],
    token: Option<&'a str>,
) -> Request<'a> {
    Request {
        metadata: Metadata {
            token,
            max_tokens: remote.max_tokens,
        },
        ..Request::of(inputs.iter().map(Tensor::view), remote.prompt.as_deref())
    }
}

/// The protocol counts no tokens, so a chunk is one, unless it is the first and repeats the prompt.
pub fn chunk<'a>(packet: &'a Packet<'_>, prompt: Option<&str>, is_first: bool) -> Chunk<'a> {
    Chunk {
        tokens: 1,
        is_prompt: is_first && prompt.is_some_and(|prompt| prompt.as_bytes() == &*packet.data),
        bytes: &packet.data,
    }
}

impl From<CallError> for EngineError {
    fn from(error: CallError) -> Self {
        match (&error, error.remedy()) {
            (CallError::Unreachable { .. }, _) => {
                Self::unavailable(error.to_string(), "start the server, or correct `address`")
            }
            (CallError::Refused(text), _) if text.starts_with("Model not loaded") => {
                Self::unavailable(error.to_string(), "load the model on the server")
            }
            (CallError::Malformed(_), _) => Self::Misbehaved(error.to_string()),
            (_, Some(remedy)) => Self::invalid(format!("{error}; {remedy}")),
            (_, None) => Self::Failed(error.into()),
        }
    }
}
