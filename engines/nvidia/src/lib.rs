//! NVIDIA's driver, as the engines use it: its devices, and owned handles to their memory, code,
//! streams and graphs.

mod api;
mod context;
mod device;
mod granted;
mod graph;
mod memory;
mod module;
mod status;
mod stream;

use benchlab_engine::{EngineError, Result};

pub use context::Context;
pub use device::{Attribute, Card};
pub use granted::granted;
pub use graph::{Command, Edge, Replay};
pub use memory::{Address, DeviceMemory, PinnedMemory};
pub use module::{Function, KernelCall, Module};
pub use stream::{Event, Stream};

/// A driver that has loaded and started.
#[derive(Clone, Copy, Debug)]
pub struct Driver {
    /// The newest CUDA that it supports, as major and minor.
    pub version: (i32, i32),
}

const REMEDY: &str =
    "on a host with an NVIDIA GPU and driver 525 or later, run `benchlab setup cuda`";

impl Driver {
    pub fn load() -> Result<Self> {
        let api = api::load().map_err(unavailable)?;
        let mut version = 0;
        // SAFETY: the pointer is to a live integer.
        let statuses = unsafe { [(api.cuInit)(0), (api.cuDriverGetVersion)(&mut version)] };
        match statuses.iter().find(|status| !status.is_success()) {
            Some(status) => Err(unavailable(format!("CUDA does not start: {status}"))),
            None => Ok(Self {
                version: (version / 1000, version % 1000 / 10),
            }),
        }
    }

    /// Whether a graph can let a kernel start before the one that it follows has ended.
    pub fn has_early_edges(self) -> bool {
        self.version >= (12, 3)
    }
}

fn unavailable(reason: impl Into<String>) -> EngineError {
    EngineError::unavailable(reason, REMEDY)
}
