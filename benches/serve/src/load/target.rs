//! A model under load: what to send it, and which replies are right.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use benchlab_engine::remote::Remote;
use benchlab_engine::remote::client::Client;
use benchlab_engine::{Tensor, TensorSpec, TensorView};
use benchlab_kapsl::ModelClient;
use benchlab_measure::check::{Answers, Expected, Tolerance, compare};
use benchlab_measure::inputs;
use benchlab_measure::plan::Job;

pub struct Target {
    pub remote: Remote,
    /// The longest that the server may stay silent.
    pub timeout: Duration,
    token: Option<String>,
    pub(super) sets: Vec<Set>,
    /// The type and shape behind a reply, where the server is ours.
    output: Option<TensorSpec>,
    tolerance: Tolerance,
    is_checked: bool,
    /// Whether replies are compared with more than the first of their kind.
    pub has_reference: bool,
    /// As a share of the tolerance, by its bits, which sort as floats of one sign do.
    worst_error: AtomicU64,
}

/// One set of inputs.
pub(super) struct Set {
    pub request: Vec<u8>,
    /// With no reference, the first reply.
    expected: OnceLock<Expected>,
    /// The first reply that was right. Most others equal it, which is quick to see.
    accepted: OnceLock<Tensor>,
}

impl Target {
    pub fn new(
        job: &Job,
        answers: &Answers,
        remote: Remote,
        token: Option<String>,
        output: Option<TensorSpec>,
    ) -> Result<Self> {
        // A reference holds a model's outputs, and a stream holds text.
        let is_reply = |expected: &Expected| {
            let name = &expected.tensor().spec.name;
            !remote.streams && output.as_ref().is_none_or(|output| output.name == *name)
        };
        let encoder = client(&remote, &token, job.deadlines.run);
        let set = |data| {
            let expected = answers.read(data)?.into_iter().flatten().find(is_reply);
            Ok(Set {
                request: encoder.encode(remote.request(&inputs::tensors(job, data)?)),
                expected: expected.map_or_else(OnceLock::new, OnceLock::from),
                accepted: OnceLock::new(),
            })
        };
        let sets: Vec<_> = (0..job.recipe.task.input_sets)
            .map(set)
            .collect::<Result<_>>()?;
        Ok(Self {
            timeout: job.deadlines.run,
            tolerance: job.tolerance,
            is_checked: *answers != Answers::None,
            has_reference: sets.iter().all(|set| set.expected.get().is_some()),
            worst_error: AtomicU64::new(0),
            remote,
            token,
            sets,
            output,
        })
    }

    pub(super) fn client(&self) -> Box<dyn Client> {
        client(&self.remote, &self.token, self.timeout)
    }

    /// The type and shape of a right reply, where they are known.
    pub(super) fn expected_spec<'a>(&'a self, set: &'a Set) -> Option<&'a TensorSpec> {
        match set.expected.get() {
            Some(Expected::OneOf(_)) | None => self.output.as_ref(),
            Some(answer) => Some(&answer.tensor().spec),
        }
    }

    /// The error names the first wrong index and both values.
    pub(super) fn check(&self, set: &Set, reply: TensorView<'_>) -> Result<(), String> {
        let Set {
            expected, accepted, ..
        } = set;
        if accepted.get().map(Tensor::view) == Some(reply) {
            return Ok(());
        }
        if self.is_checked {
            let mut tensor = reply.to_tensor();
            let expected = expected.get_or_init(|| Expected::Close(tensor.clone()));
            tensor.spec.name.clone_from(&expected.tensor().spec.name);
            let deviation = compare(
                std::slice::from_ref(expected),
                &[tensor.view()],
                self.tolerance,
            )?;
            let bits = deviation.share_of_allowed.to_bits();
            self.worst_error.fetch_max(bits, Ordering::Relaxed);
        }
        accepted.get_or_init(|| reply.to_tensor());
        Ok(())
    }

    /// Over the replies so far, once one has been compared with a reference.
    pub(super) fn worst_error(&self) -> Option<f64> {
        let has_reply = self.sets.iter().any(|set| set.accepted.get().is_some());
        (self.has_reference && has_reply)
            .then(|| f64::from_bits(self.worst_error.load(Ordering::Relaxed)))
    }

    /// As `float32[1, 10]`, once there has been a right one.
    pub(super) fn reply_shape(&self) -> Option<String> {
        let reply = self.sets.iter().find_map(|set| set.accepted.get())?;
        Some(if self.remote.streams {
            "a stream".into()
        } else {
            self.client().describe(reply.view())
        })
    }
}

/// This is the one place where the generator chooses a protocol.
fn client(remote: &Remote, token: &Option<String>, timeout: Duration) -> Box<dyn Client> {
    Box::new(ModelClient::new(
        remote.clone(),
        token.clone(),
        Some(timeout),
    ))
}
