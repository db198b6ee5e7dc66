//! One connection of the generator: it sends, times and checks one request after another.

use std::ops::ControlFlow;
use std::time::Instant;

use benchlab_engine::remote::client::{CallError, Client, LONGEST_STREAM};
use benchlab_engine::{EngineError, TensorView, remote};
use benchlab_measure::Failure;
use benchlab_measure::stream::{Observation, Timeline};
use benchlab_record::{Mismatch, Outcome};

use super::Target;

pub(super) struct Sender<'a> {
    target: &'a Target,
    client: Box<dyn Client>,
    sent: usize,
    text: Vec<u8>,
}

pub(super) enum Miss {
    Error(CallError),
    Wrong(String),
}

impl<'a> Sender<'a> {
    pub(super) fn new(target: &'a Target) -> Self {
        Self {
            target,
            client: target.client(),
            sent: 0,
            text: Vec::new(),
        }
    }

    /// Times count from `due`. The reply is checked after the clock has stopped.
    pub(super) fn call(&mut self, due: Instant) -> Result<Observation, Miss> {
        let target = self.target;
        let set = &target.sets[self.sent % target.sets.len()];
        self.sent += 1;
        if !target.remote.streams {
            let reply = self.client.call(&set.request, target.expected_spec(set));
            let elapsed = due.elapsed();
            let reply = reply.map_err(Miss::Error)?;
            target.check(set, reply).map_err(Miss::Wrong)?;
            return Ok(Observation {
                elapsed,
                timeline: Timeline::default(),
                counters: Vec::new(),
            });
        }
        let (start, bytes) = (Instant::now(), &mut self.text);
        let (mut timeline, mut is_endless) = (Timeline::default(), false);
        bytes.clear();
        let streamed = self.client.stream(&set.request, &mut |chunk| {
            let now = Instant::now();
            timeline.record(now - due, chunk);
            bytes.extend_from_slice(chunk.bytes);
            is_endless = now - start > target.timeout || bytes.len() > LONGEST_STREAM;
            if is_endless {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        let elapsed = due.elapsed();
        let counters = streamed.map_err(Miss::Error)?;
        if is_endless {
            return Err(Miss::Error(CallError::TimedOut(target.timeout)));
        }
        let spec = &remote::text_spec(bytes);
        (target.check(set, TensorView { spec, bytes })).map_err(Miss::Wrong)?;
        Ok(Observation {
            elapsed,
            timeline,
            counters,
        })
    }
}

impl Miss {
    /// Whether sending more would be pointless, even to a model that has given right replies.
    pub(super) fn is_final(&self) -> bool {
        !matches!(
            self,
            Self::Error(CallError::Refused { .. } | CallError::Lost(_))
        )
    }

    pub(super) fn reason(&self) -> String {
        match self {
            Self::Error(error) => error.to_string(),
            Self::Wrong(reason) => format!("{reason} (under load)"),
        }
    }
}

impl From<Miss> for Outcome {
    fn from(miss: Miss) -> Self {
        let reason = miss.reason();
        match miss {
            Miss::Wrong(_) => Self::Wrong(Mismatch {
                reason,
                saved: None,
            }),
            Miss::Error(CallError::Unreachable { .. }) => Self::Lost { reason },
            Miss::Error(CallError::TimedOut(_)) => Self::TimedOut {
                reason: format!("{reason}; if it needs longer, set `timeout` in the workload"),
                log_tail: String::new(),
            },
            Miss::Error(error) => Failure::from(EngineError::from(error)).into(),
        }
    }
}
