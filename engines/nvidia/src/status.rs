//! Says what failed, and sorts the driver's errors into those of the task and those of the host.

use std::ffi::CStr;
use std::fmt;

use anyhow::anyhow;
use benchlab_engine::{EngineError, Result};
use cudarc::driver::sys::cudaError_enum::*;

use crate::api::{Status, api};

const LACKS_ROOM: [u32; 2] = [
    CUDA_ERROR_OUT_OF_MEMORY as u32,
    CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES as u32,
];
const KERNEL_FAULTS: [u32; 6] = [
    CUDA_ERROR_ILLEGAL_ADDRESS as u32,
    CUDA_ERROR_MISALIGNED_ADDRESS as u32,
    CUDA_ERROR_INVALID_ADDRESS_SPACE as u32,
    CUDA_ERROR_ILLEGAL_INSTRUCTION as u32,
    CUDA_ERROR_ASSERT as u32,
    CUDA_ERROR_LAUNCH_FAILED as u32,
];

impl Status {
    pub(crate) fn is_success(self) -> bool {
        self.0 == CUDA_SUCCESS as u32
    }

    pub(crate) fn doing(self, action: &str) -> Result<()> {
        if self.is_success() {
            return Ok(());
        }
        let message = format!("cannot {action}: {self}");
        Err(match self.0 {
            code if LACKS_ROOM.contains(&code) => EngineError::Unsupported(message),
            code if KERNEL_FAULTS.contains(&code) => EngineError::Misbehaved(message),
            _ => anyhow!(message).into(),
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [text, name] = [api().error_text, api().error_name].map(|describe| {
            let mut start = std::ptr::null();
            // SAFETY: on success the driver points `start` at a C string that it keeps for good.
            unsafe {
                describe(*self, &mut start)
                    .is_success()
                    .then(|| CStr::from_ptr(start))
            }
        });
        match text.zip(name) {
            Some((text, name)) => {
                write!(
                    formatter,
                    "{} ({})",
                    text.to_string_lossy(),
                    name.to_string_lossy()
                )
            }
            None => write!(formatter, "CUDA error {}", self.0),
        }
    }
}
