//! The CUDA provider.

use std::path::PathBuf;

use benchlab_engine::{Device, Precision, Result};
use ort::ep::{CUDA, ExecutionProvider};
use ort::session::builder::SessionBuilder;

use super::{Provider, Registered, Request, nvidia};
use crate::environment::Variable;
use crate::library::Library;
use crate::options;

const REMEDY: &str = "run `benchlab setup cuda`";

pub(super) struct Cuda;

impl Provider for Cuda {
    fn engine_name(&self) -> &'static str {
        "ort-cuda"
    }

    fn name(&self) -> &'static str {
        CUDA::NAME
    }

    fn environment(&self, precision: Precision, _: &Device) -> Vec<Variable> {
        nvidia::environment(precision)
    }

    fn open(&self, folders: &[PathBuf]) -> Result<&'static Library> {
        nvidia::open(folders, &[], CUDA::default().build(), REMEDY)
    }

    fn devices(&self, folders: &[PathBuf]) -> Result<Vec<Device>> {
        let devices = nvidia::devices()?;
        self.open(folders)?;
        Ok(devices)
    }

    fn register(&self, session: SessionBuilder, mut request: Request<'_>) -> Result<Registered> {
        let use_tf32 = u8::from(allows_tensor_cores(request.task.precision));
        options::fix(&mut request.options, [("use_tf32", use_tf32.to_string())])?;
        let stream = nvidia::prepare(&mut request)?;
        nvidia::append::<CUDA>(session, request.options, &stream).map(|session| Registered {
            stream: Some(stream),
            ..session.into()
        })
    }
}

/// Despite its name, `use_tf32=0` keeps convolutions of every type off the tensor cores.
fn allows_tensor_cores(precision: Precision) -> bool {
    matches!(precision, Precision::Tf32 | Precision::F16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn f16_has_tensor_cores_and_f32_has_no_way_to_tf32() {
        assert!(allows_tensor_cores(Precision::F16) && !allows_tensor_cores(Precision::F32));
        let forbids_tf32 = |precision| {
            let variables = Cuda.environment(precision, &Device::processor());
            variables.contains(&("NVIDIA_TF32_OVERRIDE", "0".into()))
        };
        assert!(forbids_tf32(Precision::F32) && !forbids_tf32(Precision::Tf32));
    }
}
