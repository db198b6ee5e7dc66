//! An engine in another process, which speaks the protocol of `docs/engine-protocol.md`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, anyhow};
use benchlab_engine::{
    Device, Engine, EngineError, Facts, Instance, Result, SelfTimed, Task, Tensor, TensorSpec,
    TensorView, WorkKind,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Child, Echo, NoReply};

/// How long a child may take to write its caches and exit.
const TIME_TO_EXIT: Duration = Duration::from_secs(5);

/// Each instance has a process of its own. It stays in our process group and has no deadline of
/// its own, because the supervisor's deadline and group kill cover both of us.
pub struct ProcessEngine {
    name: String,
    kinds: Vec<WorkKind>,
    command: Box<dyn Fn() -> Command + Send + Sync>,
    /// The process that the next instance will use, if it has been started already.
    started: Mutex<Option<Connection>>,
}

struct Connection(Child<Reply>);

struct ProcessInstance {
    connection: Connection,
    /// Holds the files by which tensors cross.
    folder: TempDir,
    inputs: Vec<Vec<Tensor>>,
    /// The set and index of each input that the child has yet to be sent.
    changed_inputs: BTreeSet<(usize, usize)>,
    outputs: Vec<Tensor>,
    creation_time: Duration,
}

#[derive(Serialize)]
#[serde(tag = "request", rename_all = "kebab-case")]
enum Request<'a> {
    Devices,
    Load {
        task: &'a Task,
        device: &'a Device,
        cache: &'a Path,
    },
    Input {
        set: usize,
        index: usize,
        path: &'a Path,
    },
    Poison,
    Run {
        set: usize,
        samples: usize,
        calls: u64,
    },
    Outputs {
        path: &'a Path,
    },
    Facts,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Reply {
    Ok(Value),
    Unsupported(String),
    Unavailable { reason: String, remedy: String },
    Invalid(String),
    Failed(String),
}

impl ProcessEngine {
    /// `command` makes the command that starts one process of the engine.
    pub fn new(
        name: impl Into<String>,
        kinds: impl Into<Vec<WorkKind>>,
        command: impl Fn() -> Command + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            kinds: kinds.into(),
            command: Box::new(command),
            started: Mutex::default(),
        }
    }

    /// Asking for the devices also waits until the process has loaded its libraries.
    fn connect(&self) -> Result<(Connection, Vec<Device>)> {
        let child = Child::spawn((self.command)(), Echo::On).map_err(|error| {
            EngineError::unavailable(format!("{error:#}"), "check that it is installed")
        })?;
        let connection = Connection(child);
        let mut devices: Vec<Device> = connection.ask(&Request::Devices)?;
        if devices.is_empty() {
            devices.push(Device::processor());
        }
        Ok((connection, devices))
    }

    fn replace_started(&self, connection: Option<Connection>) -> Option<Connection> {
        let mut started = self.started.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut started, connection)
    }

    fn take_or_connect(&self) -> Result<Connection> {
        match self.replace_started(None) {
            Some(connection) => Ok(connection),
            None => Ok(self.connect()?.0),
        }
    }
}

impl Engine for ProcessEngine {
    fn name(&self) -> &str {
        &self.name
    }

    fn runs(&self, kind: WorkKind) -> bool {
        self.kinds.contains(&kind)
    }

    fn devices(&self) -> Result<Vec<Device>> {
        Ok(self.connect()?.1)
    }

    fn start_process(&self) -> Result<u32> {
        let connection = self.take_or_connect()?;
        let id = connection.0.id();
        self.replace_started(Some(connection));
        Ok(id)
    }

    fn load(&self, task: &Task, device: &Device, cache: &Path) -> Result<Box<dyn Instance>> {
        let connection = self.take_or_connect()?;
        // The command may have another working folder.
        let cache = &std::path::absolute(cache).context("the engine's cache has no path")?;
        let nanoseconds = connection.ask(&Request::Load {
            task,
            device,
            cache,
        })?;
        let set: Vec<_> = task.inputs.iter().cloned().map(Tensor::zeroed).collect();
        Ok(Box::new(ProcessInstance {
            connection,
            folder: tempfile::tempdir_in(cache).context("cannot make a folder for tensors")?,
            inputs: vec![set; task.input_sets],
            changed_inputs: BTreeSet::new(),
            outputs: Vec::new(),
            creation_time: Duration::from_nanos(nanoseconds),
        }))
    }
}

impl Connection {
    fn ask<T: DeserializeOwned>(&self, request: &Request<'_>) -> Result<T> {
        self.0.send(request)?;
        let reason = match self.0.receive() {
            Ok(Reply::Ok(value)) => match serde_json::from_value(value) {
                Ok(value) => return Ok(value),
                Err(error) => format!("the engine's process gave an unreadable reply: {error}"),
            },
            Ok(Reply::Unsupported(reason)) => return Err(EngineError::Unsupported(reason)),
            Ok(Reply::Invalid(reason)) => return Err(EngineError::Invalid(reason)),
            Ok(Reply::Unavailable { reason, remedy }) => {
                return Err(EngineError::Unavailable { reason, remedy });
            }
            Err(NoReply::OtherVersion(reason)) => {
                return Err(EngineError::unavailable(reason, "build it again"));
            }
            Ok(Reply::Failed(reason)) | Err(NoReply::Unreadable(reason)) => reason,
            Err(NoReply::Ended | NoReply::TimedOut | NoReply::Interrupted) => {
                let status = self.0.kill().context("cannot wait for the engine")?;
                format!("the engine's process ended with {status}")
            }
        };
        Err(anyhow!(reason).into())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.close_input();
        let _ = self.0.receive_within(TIME_TO_EXIT, || false);
        // This waits until the child's log has been copied to ours, which a crash report shows.
        self.0.kill_for_log();
    }
}

impl ProcessInstance {
    fn send_changed_inputs(&mut self) -> Result<()> {
        while let Some((set, index)) = self.changed_inputs.pop_first() {
            let path = &self.folder.path().join("input");
            fs::write(path, &*self.inputs[set][index].bytes)
                .with_context(|| format!("cannot write {}", path.display()))?;
            self.connection
                .ask::<()>(&Request::Input { set, index, path })?;
        }
        Ok(())
    }
}

impl Instance for ProcessInstance {
    fn input_mut(&mut self, set: usize, index: usize) -> &mut [u8] {
        self.changed_inputs.insert((set, index));
        &mut self.inputs[set][index].bytes
    }

    fn poison(&mut self) -> Result<()> {
        self.connection.ask(&Request::Poison)
    }

    fn reset(&mut self) -> Result<()> {
        self.send_changed_inputs()
    }

    fn run(&mut self, set: usize) -> Result<()> {
        self.time(set, 1, 1).map(drop)
    }

    fn self_timed(&mut self) -> Option<&mut dyn SelfTimed> {
        Some(self)
    }

    fn outputs(&mut self) -> Result<Vec<TensorView<'_>>> {
        let path = &self.folder.path().join("outputs");
        let specs = self.connection.ask(&Request::Outputs { path })?;
        self.outputs = take_tensors(path, specs).context("cannot read the engine's outputs")?;
        Ok(self.outputs.iter().map(Tensor::view).collect())
    }

    fn facts(&mut self) -> Facts {
        let facts = self.connection.ask(&Request::Facts);
        facts.unwrap_or_else(|error| Facts {
            notes: vec![format!("the engine gave no facts: {error}")],
            ..Facts::default()
        })
    }
}

impl SelfTimed for ProcessInstance {
    fn creation_time(&self) -> Duration {
        self.creation_time
    }

    fn time(&mut self, set: usize, samples: usize, calls: u64) -> Result<Vec<Duration>> {
        self.send_changed_inputs()?;
        let nanoseconds: Vec<u64> = self.connection.ask(&Request::Run {
            set,
            samples,
            calls,
        })?;
        Ok(nanoseconds.into_iter().map(Duration::from_nanos).collect())
    }
}

/// Removes the file, so that an earlier call's outputs can never pass for a later one's.
fn take_tensors(path: &Path, specs: Vec<TensorSpec>) -> anyhow::Result<Vec<Tensor>> {
    let mut file = File::open(path)?;
    let lengths = specs.iter().map(|spec| spec.byte_len() as u64);
    let (found, wanted) = (file.metadata()?.len(), lengths.fold(0, u64::saturating_add));
    anyhow::ensure!(
        found == wanted,
        "the file has {found} bytes, and their shapes need {wanted}"
    );
    let mut tensors: Vec<_> = specs.into_iter().map(Tensor::zeroed).collect();
    for tensor in &mut tensors {
        file.read_exact(&mut tensor.bytes)?;
    }
    fs::remove_file(path)?;
    Ok(tensors)
}
