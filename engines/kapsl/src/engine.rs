//! The `kapsl` engine: a model on a server, measured and checked like one in this process.

use std::path::Path;

use benchlab_engine::{
    Device, DeviceKind, Engine, EngineError, Instance, Precision, Result, Task, Work, WorkKind,
    remote,
};

use crate::ModelClient;
use crate::wire::LARGEST_PAYLOAD;

pub struct Kapsl;

impl Engine for Kapsl {
    fn name(&self) -> &str {
        "kapsl"
    }

    fn runs(&self, kind: WorkKind) -> bool {
        kind == WorkKind::Remote
    }

    fn devices(&self) -> Result<Vec<Device>> {
        Ok(vec![Device {
            index: 0,
            name: "Kapsl server".into(),
            kind: DeviceKind::Remote,
            driver: None,
            pci_address: None,
            memory_bytes: None,
        }])
    }

    fn load(&self, task: &Task, _device: &Device, _cache: &Path) -> Result<Box<dyn Instance>> {
        let Work::Remote(remote) = &task.work else {
            return Err(EngineError::unsupported("kapsl runs only remote models"));
        };
        if task.precision != Precision::F32 || !task.options.is_empty() {
            return Err(EngineError::unsupported(
                "a server chooses its own precision and options",
            ));
        }
        let sizes = task.inputs.iter().map(|spec| spec.byte_len());
        if sizes.fold(0, usize::saturating_add) > LARGEST_PAYLOAD {
            return Err(EngineError::unsupported(
                "the inputs are past the protocol's limit of 1 GiB",
            ));
        }
        // As with any engine, the deadline for a call is the caller's to keep.
        let client = ModelClient::new(remote.clone(), remote::token_for(&remote.address), None);
        Ok(Box::new(remote::RemoteModel::connect(
            task,
            remote,
            Box::new(client),
        )?))
    }
}
