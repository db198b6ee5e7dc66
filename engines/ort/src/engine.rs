//! One provider, as an engine.

use std::path::{Path, PathBuf};

use benchlab_datasets::runtimes;
use benchlab_engine::{Device, Engine, Instance, Result, Task, WorkKind};

use crate::environment::{self, Variable};
use crate::instance::Loaded;
use crate::provider::Provider;
use crate::session::Blueprint;

pub(crate) struct OnnxRuntime {
    pub provider: &'static dyn Provider,
    pub library_folders: Vec<PathBuf>,
}

impl Engine for OnnxRuntime {
    fn name(&self) -> &str {
        self.provider.engine_name()
    }

    fn runs(&self, kind: WorkKind) -> bool {
        matches!(kind, WorkKind::Onnx | WorkKind::LinUcb)
    }

    fn prepare(&self) -> anyhow::Result<()> {
        runtimes::prepare(self.provider.small_runtimes())
    }

    fn environment(&self, task: &Task, device: &Device) -> Vec<Variable> {
        self.provider.environment(task.precision, device)
    }

    fn optimisation_remedy(&self) -> Option<&str> {
        Some("lower `option.graph_optimization_level`")
    }

    fn devices(&self) -> Result<Vec<Device>> {
        self.provider.devices(&self.library_folders)
    }

    fn load(&self, task: &Task, device: &Device, cache: &Path) -> Result<Box<dyn Instance>> {
        environment::require(self.environment(task, device))?;
        let blueprint = Blueprint {
            provider: self.provider,
            library: self.provider.open(&self.library_folders)?,
            task: task.clone(),
            device: device.clone(),
            cache: cache.to_owned(),
        };
        Ok(Box::new(Loaded::new(blueprint, None)?))
    }
}
