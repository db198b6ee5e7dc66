//! The `wgpu` engine: WGSL on Vulkan, Metal and DX12.

mod context;
mod device;
mod header;
mod instance;
mod kernel;
mod linucb;
mod network;
mod options;
mod pipelines;
pub mod program;
mod staging;
mod stopwatch;

use std::path::Path;
use std::sync::OnceLock;

use anyhow::Context as _;
use benchlab_engine::{Device, Engine, EngineError, Instance, Precision, Result, Task};
use benchlab_engine::{Work, WorkKind};
use benchlab_graph::plan::Plan;

use crate::context::Context;
use crate::instance::Loaded;
use crate::options::Options;
use crate::program::{Program, Target};

#[derive(Default)]
pub struct Wgpu {
    /// Kept, because starting a vendor's driver takes tenths of a second.
    adapters: OnceLock<Vec<wgpu::Adapter>>,
}

/// The buffers, shaders and launches that carry out a task. It needs no device.
pub fn program(task: &Task, target: &Target) -> Result<Program> {
    let options = Options::read(task)?;
    let is_network = matches!(task.work, Work::Onnx(_));
    match task.precision {
        Precision::Tf32 => {
            return Err(EngineError::unsupported(
                "WGSL has no tf32; use precision f32 or f16",
            ));
        }
        Precision::Quantised if is_network => {
            return Err(EngineError::unsupported(
                "wgpu runs no quantised networks; use an ort engine",
            ));
        }
        _ => {}
    }
    let mut program = match &task.work {
        Work::LinUcb(_) if task.precision != Precision::F32 => {
            Err(EngineError::unsupported("LinUCB on wgpu is f32 only"))
        }
        Work::LinUcb(work) => linucb::program(work, options.workgroup_size, target),
        Work::Kernel(work) => kernel::program(work, target),
        Work::Probe(probe) => kernel::program(&probe.kernel, target),
        Work::Onnx(_) => {
            let tuning = options.tuning.unwrap_or(target.tuning);
            let target = Target {
                tuning,
                ..target.clone()
            };
            network::program(Plan::new(task)?, &target)
        }
        Work::Generate(_) | Work::Remote(_) => Err(EngineError::unsupported(
            "wgpu runs LinUCB, networks, WGSL kernels and probes",
        )),
    }?;
    program.runtime_checks |= options.runtime_checks;
    program.check_limits(&target.limits)?;
    Ok(program)
}

impl Wgpu {
    pub fn new() -> Self {
        Self::default()
    }

    fn adapters(&self) -> Result<&[wgpu::Adapter]> {
        match self.adapters.get_or_init(device::adapters).as_slice() {
            [] => Err(device::none_found()),
            adapters => Ok(adapters),
        }
    }
}

impl Engine for Wgpu {
    fn name(&self) -> &str {
        "wgpu"
    }

    fn runs(&self, kind: WorkKind) -> bool {
        use WorkKind::{LinUcb, Onnx, Probe, Wgsl};
        matches!(kind, LinUcb | Onnx | Wgsl | Probe)
    }

    fn devices(&self) -> Result<Vec<Device>> {
        let adapters = self.adapters()?.iter().enumerate();
        let devices = adapters.map(|(index, adapter)| device::describe(index, &adapter.get_info()));
        benchlab_nvidia::granted(devices.collect())
    }

    fn load(&self, task: &Task, device: &Device, cache: &Path) -> Result<Box<dyn Instance>> {
        let adapter = self.adapters()?.get(device.index);
        let adapter = adapter.with_context(|| format!("wgpu has no device {}", device.index))?;
        let program = program(task, &device::target(adapter))?;
        let context = Context::open(adapter)?;
        let loaded = Loaded::new(context, program, task.input_sets, cache)?;
        Ok(Box::new(loaded))
    }
}
