//! Sorts ONNX Runtime's errors into faulty models, missing features and failures.

use anyhow::anyhow;
use benchlab_engine::{EngineError, Result};
use ort::ErrorCode;

use crate::provider::webgpu;

/// ONNX Runtime files these under general codes, so only their words tell them apart.
const LACKS_FEATURE: [&str; 8] = [
    "Unknown provider option",
    "Failed to parse provider option",
    "is not a registered function/op",
    "Unsupported model IR version",
    "only *guarantees* support for models stamped",
    "requires f16 but the device does not support it",
    "exceeds the max buffer size limit",
    "larger than the maximum storage buffer binding size",
];
const LACKS_MEMORY: [&str; 3] = ["Failed to allocate", "bad_alloc", "out of memory"];
/// A failed call of an NVIDIA library reads `CUDNN_FE failure 8: ... ; GPU=0 ; hostname=...`, and a
/// failed kernel `CUDA error cudaError...`.
const DEVICE_FAILED: [&str; 4] = [" ; GPU=", "CUDA error ", "TensorRT EP", "WebGPU"];

pub(crate) trait Classify<T> {
    /// For calls that judge the model or its inputs.
    fn or_rejected(self) -> Result<T>;

    /// For calls that no model can make fail.
    fn or_failed(self) -> Result<T>;
}

impl<T, R> Classify<T> for Result<T, ort::Error<R>> {
    fn or_rejected(self) -> Result<T> {
        self.map_err(|error| classify(error.code(), error.message()))
    }

    fn or_failed(self) -> Result<T> {
        self.map_err(|error| anyhow!("ONNX Runtime failed: {}", error.message().trim()).into())
    }
}

fn classify(code: ErrorCode, message: &str) -> EngineError {
    let message = message.trim();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let is_runtimes_fault = matches!(
        code,
        ErrorCode::EngineError | ErrorCode::ExecutionProviderFailure | ErrorCode::DeviceReset
    );
    if webgpu::adapters_enumerated(message).is_some() {
        webgpu::refusal("this adapter")
    } else if code == ErrorCode::NotImplemented || mentions(&LACKS_FEATURE) {
        EngineError::unsupported(format!("ONNX Runtime cannot run this: {message}"))
    } else if is_runtimes_fault || mentions(&LACKS_MEMORY) || mentions(&DEVICE_FAILED) {
        anyhow!("ONNX Runtime failed: {message}").into()
    } else {
        EngineError::invalid(format!("ONNX Runtime rejected it: {message}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_of_the_device_is_not_blamed_on_the_model() {
        let is_invalid = |message: &str| {
            matches!(
                classify(ErrorCode::GenericFailure, message),
                EngineError::Invalid(_)
            )
        };
        for library in ["CUDA", "CUBLAS", "CUDNN", "CUDNN_FE", "CUFFT", "CURAND"] {
            let message = format!("{library} failure 7: failed ; GPU=0 ; hostname=a ; file=b.cc");
            assert!(!is_invalid(&message), "{message}");
        }
        assert!(!is_invalid(
            "CUDA error cudaErrorNoKernelImageForDevice:no kernel image"
        ));
        assert!(!is_invalid("TensorRT EP execution context enqueue failed."));
        assert!(is_invalid(
            "Incompatible dimensions for matrix multiplication"
        ));
    }
}
