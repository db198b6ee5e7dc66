//! One provider, as an engine.

use std::path::{Path, PathBuf};

use benchlab_engine::{Device, Engine, Instance, Result, Task, WorkKind};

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

    fn devices(&self) -> Result<Vec<Device>> {
        self.provider.devices(&self.library_folders)
    }

    fn load(&self, task: &Task, device: &Device, cache: &Path) -> Result<Box<dyn Instance>> {
        self.provider.set_environment(task.precision);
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
