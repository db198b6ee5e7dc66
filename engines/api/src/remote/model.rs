//! A model behind any `Client`, measured and checked like one in this process.

use std::ops::ControlFlow;

use anyhow::anyhow;

use super::client::{Client, LONGEST_STREAM, Request};
use crate::remote::{self, Remote};
use crate::stream::{Chunk, Counter};
use crate::{Facts, Instance, POISON, Result, Task, Tensor, TensorView};

pub struct RemoteModel {
    remote: Remote,
    client: Box<dyn Client>,
    sets: Vec<InputSet>,
    reply: Option<Tensor>,
}

#[derive(Clone)]
struct InputSet {
    inputs: Vec<Tensor>,
    /// The encoded requests for one reply and for a stream, unless the inputs have changed since.
    requests: [Option<Vec<u8>>; 2],
}

impl RemoteModel {
    pub fn connect(task: &Task, remote: &Remote, mut client: Box<dyn Client>) -> Result<Self> {
        client.connect()?;
        let set = InputSet {
            inputs: task.inputs.iter().cloned().map(Tensor::zeroed).collect(),
            requests: [None, None],
        };
        Ok(Self {
            remote: remote.clone(),
            client,
            sets: vec![set; task.input_sets.max(1)],
            reply: None,
        })
    }
}

impl InputSet {
    fn request(&mut self, remote: &Remote, client: &dyn Client, streams: bool) -> &[u8] {
        let request = Request {
            streams,
            ..remote.request(&self.inputs)
        };
        self.requests[usize::from(streams)].get_or_insert_with(|| client.encode(request))
    }
}

impl Instance for RemoteModel {
    fn input_mut(&mut self, set: usize, index: usize) -> &mut [u8] {
        self.sets[set].requests = [None, None];
        &mut self.sets[set].inputs[index].bytes
    }

    fn poison(&mut self) -> Result<()> {
        if let Some(reply) = &mut self.reply {
            reply.bytes.fill(POISON);
        }
        Ok(())
    }

    /// The next call must pay neither for encoding, nor for the connection that an abandoned
    /// stream has closed.
    fn reset(&mut self) -> Result<()> {
        for set in &mut self.sets {
            set.request(&self.remote, &*self.client, self.remote.streams);
        }
        Ok(self.client.connect()?)
    }

    fn run(&mut self, set: usize) -> Result<()> {
        if self.remote.streams {
            return self
                .stream(set, &mut |_| ControlFlow::Continue(()))
                .map(drop);
        }
        let request = self.sets[set].request(&self.remote, &*self.client, false);
        let reply = self.client.call(request, None)?;
        match &mut self.reply {
            Some(last) if last.spec == *reply.spec => last.bytes.copy_from_slice(reply.bytes),
            other => *other = Some(reply.to_tensor()),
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
                format!("the reply is {}", self.client.describe(reply.view()))
            }
        }));
        facts
    }

    fn stream(
        &mut self,
        set: usize,
        receive: &mut dyn FnMut(Chunk<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Counter>> {
        let request = self.sets[set].request(&self.remote, &*self.client, true);
        let mut text = Vec::new();
        let counters = self.client.stream(request, &mut |chunk| {
            text.extend_from_slice(chunk.bytes);
            if text.len() > LONGEST_STREAM {
                return ControlFlow::Break(());
            }
            receive(chunk)
        })?;
        if text.len() > LONGEST_STREAM {
            return Err(anyhow!("the stream is past the limit of 1 GiB").into());
        }
        self.reply = Some(Tensor {
            spec: remote::text_spec(&text),
            bytes: text.as_slice().into(),
        });
        Ok(counters)
    }
}
