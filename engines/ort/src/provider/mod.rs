//! What differs between the four engines.

mod cpu;
mod cuda;
mod nvidia;
mod tensorrt;
pub(crate) mod webgpu;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use benchlab_datasets::runtimes::Runtime;
use benchlab_engine::{Device, EngineError, Facts, Precision, Result, Task};
use benchlab_nvidia::Stream;
use ort::session::builder::SessionBuilder;

use crate::environment::Variable;
use crate::library::Library;
use crate::model::Model;
use crate::options::Options;

pub(crate) const ALL: [&dyn Provider; 4] =
    [&cpu::Cpu, &cuda::Cuda, &tensorrt::TensorRt, &webgpu::WebGpu];

pub(crate) trait Provider: Sync {
    fn engine_name(&self) -> &'static str;

    /// As ONNX Runtime names it in a placement.
    fn name(&self) -> &'static str;

    /// The runtimes that are fetched unasked. Larger ones wait for `benchlab setup`.
    fn small_runtimes(&self) -> &'static [Runtime] {
        &[]
    }

    /// What the provider's libraries must find in the environment.
    fn environment(&self, _: Precision, _: &Device) -> Vec<Variable> {
        Vec::new()
    }

    /// Loads the provider's libraries. Calling it again costs little.
    fn open(&self, folders: &[PathBuf]) -> Result<&'static Library>;

    fn devices(&self, folders: &[PathBuf]) -> Result<Vec<Device>>;

    /// Fails, where ONNX Runtime would by default carry on without the provider.
    fn register(&self, session: SessionBuilder, request: Request<'_>) -> Result<Registered>;
}

pub(crate) struct Request<'a> {
    pub library: &'static Library,
    pub task: &'a Task,
    pub model: &'a Model,
    pub device: &'a Device,
    pub cache: &'a Path,
    /// The task's options that are not the session's.
    pub options: Options,
    pub facts: &'a mut Facts,
}

pub(crate) struct Registered {
    pub session: SessionBuilder,
    /// Where NVIDIA's providers put their work. It must outlive the session.
    pub stream: Option<Rc<Stream>>,
    /// The folder of the engines that TensorRT builds.
    pub built_engines: Option<PathBuf>,
}

impl Request<'_> {
    fn refuse_tf32(&self) -> Result<()> {
        match self.task.precision {
            Precision::Tf32 => Err(EngineError::unsupported("this provider has no TF32")),
            _ => Ok(()),
        }
    }

    fn detail(&mut self, name: &str, value: impl ToString) {
        self.facts.details.insert(name.into(), value.to_string());
    }

    fn record_options(&mut self) {
        let pairs = self.options.iter().map(|(name, to)| format!("{name}={to}"));
        self.detail("provider-options", pairs.collect::<Vec<_>>().join(" "));
    }
}

impl From<SessionBuilder> for Registered {
    fn from(session: SessionBuilder) -> Self {
        Self {
            session,
            stream: None,
            built_engines: None,
        }
    }
}
