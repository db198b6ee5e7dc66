//! A model under load: what to send it, and which replies are right.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use benchlab_engine::remote::{OUTPUT_NAME, Remote};
use benchlab_engine::{Tensor, TensorSpec};
use benchlab_kapsl::wire::{Frame, Operation, Packet, Request};
use benchlab_measure::check::{Answers, Expected, Tolerance, compare};
use benchlab_measure::inputs;
use benchlab_measure::plan::Job;

pub struct Target {
    pub remote: Remote,
    /// The longest that the server may stay silent.
    pub timeout: Duration,
    token: Option<String>,
    sets: Vec<Set>,
    /// The type and shape behind a reply, where the server is ours.
    output: Option<TensorSpec>,
    tolerance: Tolerance,
    is_checked: bool,
    /// Whether replies are compared with more than the first of their kind.
    pub has_reference: bool,
    /// As a share of the tolerance, by its bits, which sort as floats of one sign do.
    worst_error: AtomicU64,
}

struct Set {
    inputs: Vec<Tensor>,
    /// With no reference, the first reply.
    expected: OnceLock<Expected>,
    /// The first reply that was right. Most others equal it, which is quick to see.
    accepted: OnceLock<Packet<'static>>,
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
        let set = |data| {
            let expected = answers.read(data)?.into_iter().flatten().find(is_reply);
            Ok(Set {
                inputs: inputs::tensors(job, data)?,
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

    /// One for each set of inputs.
    pub(super) fn requests(&self) -> Vec<Request<'_>> {
        let token = self.token.as_deref();
        let sets = self.sets.iter();
        sets.map(|set| benchlab_kapsl::request(&self.remote, &set.inputs, token))
            .collect()
    }

    pub(super) fn frame<'a>(&self, request: &'a Request<'_>) -> Frame<'a> {
        let operation = if self.remote.streams {
            Operation::Stream
        } else {
            Operation::Infer
        };
        request.frame(self.remote.model_id, operation, self.remote.dialect)
    }

    /// The error names the first wrong index and both values.
    pub(super) fn check(&self, set: usize, reply: &Packet<'_>) -> Result<(), String> {
        let Set {
            expected, accepted, ..
        } = &self.sets[set];
        if accepted.get() == Some(reply) {
            return Ok(());
        }
        if self.is_checked {
            let mut tensor = reply.to_tensor(OUTPUT_NAME);
            // A type that the protocol lacks arrives as bytes.
            let known = match expected.get() {
                Some(Expected::OneOf(_)) | None => self.output.as_ref(),
                Some(answer) => Some(&answer.tensor().spec),
            };
            if let Some(output) = known.filter(|output| reply.carries(output)) {
                tensor.spec.clone_from(output);
            }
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
        accepted.get_or_init(|| Packet {
            shape: reply.shape.clone(),
            element: reply.element,
            data: reply.data.to_vec().into(),
        });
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
            reply.to_string()
        })
    }
}
