//! The two traits: a way to compute, and one task loaded on it.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::stream::{Chunk, Counter};
use crate::{Device, EngineError, Facts, Result, Step, Task, TensorView, WorkKind};

/// Fills outputs before a checked call. It reads as NaN in every float type, and as -1 or the
/// largest value in integers.
pub const POISON: u8 = 0xFF;

/// Making an engine costs nothing and cannot fail: libraries load on first use.
pub trait Engine: Send + Sync {
    /// As `--engine` takes it. It is part of every series, so it never changes.
    fn name(&self) -> &str;

    /// Whether tasks of this kind belong on this engine at all. Others make no case.
    fn runs(&self, kind: WorkKind) -> bool;

    /// Fetches what the engine needs, if that is small and missing. The supervisor calls this
    /// before any worker starts, so it must load no driver.
    fn prepare(&self) -> anyhow::Result<()> {
        Ok(())
    }

    /// The variables that the engine's libraries must find in the environment, to run this task on
    /// this device. They are set as a worker starts, since a running program cannot do so safely.
    fn environment(&self, _task: &Task, _device: &Device) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// What a user can do when the engine's answers differ from its own unoptimised ones.
    fn optimisation_remedy(&self) -> Option<&str> {
        None
    }

    /// The best device first. With none, the answer is [`EngineError::Unavailable`].
    fn devices(&self) -> Result<Vec<Device>>;

    /// Starts the process in which the next task will be loaded, off the clock, and gives its id.
    /// Memory is read from that process. By default it is this one.
    fn start_process(&self) -> Result<u32> {
        Ok(std::process::id())
    }

    /// Compiles and allocates. Whatever outlives the process goes under `cache`, which exists
    /// and is emptied before a first use. A `task.precision` or one of `task.options` that the
    /// engine does not implement is [`EngineError::Unsupported`]: nothing else would notice.
    fn load(&self, task: &Task, device: &Device, cache: &Path) -> Result<Box<dyn Instance>>;

    /// Compiles a user's kernel with no device, so that any host can find its errors, and says
    /// what came of it.
    fn compile(&self, _task: &Task) -> Result<String> {
        Err(EngineError::unsupported(
            "this engine compiles only for a device",
        ))
    }
}

/// One task, ready to be called. Only `run` and `stream` are on the clock.
pub trait Instance {
    /// The host buffer of one of `task.inputs` in one of `task.input_sets`. The engine owns it, so
    /// that it can be pinned; the caller fills it off the clock.
    fn input_mut(&mut self, set: usize, index: usize) -> &mut [u8];

    /// Overwrites the outputs with [`POISON`], on the device and on the host.
    fn poison(&mut self) -> Result<()>;

    /// Forgets what earlier calls left behind, such as a language model's context. Off the clock.
    fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    /// One call, from one set of inputs in host memory to outputs in host memory.
    fn run(&mut self, set: usize) -> Result<()>;

    /// An instance in another process times its own calls, so that no pipe is on the clock.
    fn self_timed(&mut self) -> Option<&mut dyn SelfTimed> {
        None
    }

    /// What the last call left in host memory, in the order and types that the work defines.
    fn outputs(&mut self) -> Result<Vec<TensorView<'_>>>;

    /// Launches the work `calls` times, each on its own, on the inputs that the last call made
    /// resident, and gives each launch's nanoseconds by the device's clock. Readings that fail
    /// validation are left out.
    fn device_times(&mut self, _calls: usize, _cache: CacheState) -> Result<Vec<f64>> {
        Err(EngineError::unsupported("this engine has no device clock"))
    }

    /// Asked after the calls, so it may report what they showed.
    fn facts(&mut self) -> Facts;

    /// The time of each step of one warm call.
    fn profile(&mut self) -> Result<Vec<Step>> {
        Err(EngineError::unsupported(
            "this task has no steps to profile",
        ))
    }

    /// Like `run`, but hands over tokens as they come; `Break` abandons the stream. Returns the
    /// engine's own counters for a stream that reached its end, and none otherwise.
    fn stream(
        &mut self,
        _set: usize,
        _receive: &mut dyn FnMut(Chunk<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Counter>> {
        Err(EngineError::unsupported("this engine does not stream"))
    }
}

/// An instance's own times. The caller checks them against its clock.
pub trait SelfTimed {
    /// How long loading the task took.
    fn creation_time(&self) -> Duration;

    /// Takes `samples` samples back to back, each the total time of `calls` calls. The first call
    /// uses the inputs of `first_set`, and the sets then take turns.
    fn time(&mut self, first_set: usize, samples: usize, calls: u64) -> Result<Vec<Duration>>;
}

/// The state of the device's last-level cache when a timed launch starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CacheState {
    #[default]
    Hot,
    Flushed,
}
