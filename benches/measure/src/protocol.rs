//! What a supervisor and its worker processes say to each other.

use std::path::PathBuf;
use std::time::Duration;

use benchlab_engine::{Device, Task};
use benchlab_record::{Outcome, Pass};
use serde::{Deserialize, Serialize};

pub use benchlab_process::REPLY_MARK;

use crate::check::{Answers, Oracle};
use crate::plan::{Job, Method};

/// The runner's argument that makes it a worker.
pub const WORKER_ARGUMENT: &str = "worker";

/// How long a worker may go on with quick calls before it next says so. Deadlines allow for it.
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_millis(800);

/// One line on the worker's standard input, which then stays open for as long as the worker may live.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    Devices {
        engine: String,
    },
    Answer {
        job: Box<Job>,
        oracle: Oracle,
    },
    Compile {
        job: Box<Job>,
        engine: String,
    },
    /// Only loads the task, to learn whether the device takes it.
    Load {
        task: Box<Task>,
        engine: String,
        device: Device,
        cache: PathBuf,
    },
    Replicate(Box<Assignment>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub job: Job,
    pub engine: String,
    pub device: Device,
    pub answers: Answers,
    pub method: Method,
    pub pass: Pass,
    pub index: u32,
    /// The engine's own caches for this case.
    pub cache: PathBuf,
    /// Shared by the processes of this case, for the length of the run.
    pub scratch: PathBuf,
    pub mismatch_folder: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    /// Starts the deadline for loading anew.
    Loading,
    /// Starts the deadline for a call anew.
    Running,
    Devices(Vec<Device>),
    /// What the compiler said.
    Compiled(String),
    /// The request was met, and has no result of its own.
    Done,
    Outcome(Outcome),
}
