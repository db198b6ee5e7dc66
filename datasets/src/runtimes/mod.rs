//! Vendor libraries at pinned versions, fetched through pip or uv into the cache.

mod package;
mod pip;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::{Result, anyhow, ensure};

pub use package::Package;
use pip::{NoWheel, Patience};

/// Names the library file of a user's own ONNX Runtime, which then replaces the pinned one.
pub const OWN_ONNX_RUNTIME: &str = "ORT_DYLIB_PATH";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Runtime {
    /// ONNX Runtime for the CPU.
    OnnxRuntime,
    /// ONNX Runtime's WebGPU provider, which plugs into any build of it.
    WebGpu,
    /// NVIDIA's run-time compiler: all that compiling CUDA needs beside a driver.
    Nvrtc,
    /// NVRTC, and ONNX Runtime's CUDA provider with the libraries beneath it.
    Cuda,
    /// All of `Cuda`, and TensorRT.
    TensorRt,
}

const ONNX_RUNTIME_VERSION: &str = "1.32.0";
const ONNX_RUNTIME: Package = Package::wheel("onnxruntime", ONNX_RUNTIME_VERSION);
const ONNX_RUNTIME_GPU: Package = Package::wheel("onnxruntime-gpu", ONNX_RUNTIME_VERSION);
const WEBGPU: Package = Package::wheel("onnxruntime-ep-webgpu", "0.5.0");
/// What NVRTC 12 compiles loads on the drivers of both CUDA 12 and CUDA 13.
const NVRTC: [Package; 4] = [
    Package::wheel("nvidia-cuda-nvrtc-cu12", "12.9.86"),
    Package::headers("nvidia-cuda-runtime-cu12", "12.9.79"),
    // `mma.h` and `cooperative_groups.h`, in the one above, include files from these two.
    Package::headers("nvidia-cuda-nvcc-cu12", "12.9.86"),
    Package::headers("nvidia-cuda-cccl-cu12", "12.9.27"),
];
/// From CUDA 13.0, the oldest that the provider accepts, so that the most drivers serve.
const BENEATH_CUDA_PROVIDER: [Package; 7] = [
    Package::wheel("nvidia-cuda-runtime", "13.0.96"),
    Package::wheel("nvidia-cuda-nvrtc", "13.0.88"),
    Package::wheel("nvidia-nvjitlink", "13.0.88"),
    Package::wheel("nvidia-cublas", "13.1.1.3"),
    Package::wheel("nvidia-curand", "10.4.0.35"),
    Package::wheel("nvidia-cufft", "12.0.0.61"),
    Package::wheel("nvidia-cudnn-cu13", "9.20.0.48"),
];
/// The provider links TensorRT 10, and does not load with 11.
const TENSORRT: Package = Package::stub("tensorrt-cu13-libs", "10.16.1.11");

/// For the tests that read machine code.
pub const DISASSEMBLER: Package = Package::programs("nvidia-cuda-nvdisasm", "13.5.76");
/// For the tests that stand in for NVIDIA's libraries.
pub const DRIVER_HEADERS: [Package; 2] = [NVRTC[1], Package::headers("nvidia-nvml-dev", "13.5.79")];

/// The folders of the libraries that are installed, best first. It reads only the cache.
pub fn library_folders() -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut packages = Vec::new();
    match own_onnx_runtime() {
        Some(library) => folders.extend(library.parent().map(Path::to_owned)),
        // A process can load only one, and the GPU build holds the CPU provider too.
        None => packages.extend([ONNX_RUNTIME_GPU, ONNX_RUNTIME]),
    }
    packages.push(WEBGPU);
    packages.extend(NVRTC);
    packages.extend(BENEATH_CUDA_PROVIDER);
    packages.push(TENSORRT);
    folders.extend(packages.iter().filter_map(Package::folder));
    folders
}

/// Fetches those of the runtimes that are missing, with little patience. A fetch that failed is not
/// tried again by this process, so that a host with no network waits once.
pub fn prepare(runtimes: &[Runtime]) -> Result<()> {
    static FAILURES: LazyLock<Mutex<HashMap<Runtime, String>>> = LazyLock::new(Mutex::default);
    let mut failures = FAILURES.lock().unwrap_or_else(PoisonError::into_inner);
    for runtime in runtimes.iter().filter(|runtime| !runtime.is_installed()) {
        if !failures.contains_key(runtime)
            && let Err(error) = runtime.fetch(Patience::Short)
        {
            failures.insert(*runtime, format!("{error:#}"));
        }
        if let Some(failure) = failures.get(runtime) {
            return Err(anyhow!("{failure}"));
        }
    }
    Ok(())
}

/// Fetches whichever of the runtime's packages are missing.
pub fn install(runtime: Runtime) -> Result<()> {
    runtime.fetch(Patience::Usual)
}

impl Runtime {
    pub const ALL: [Self; 5] = [
        Self::OnnxRuntime,
        Self::WebGpu,
        Self::Nvrtc,
        Self::Cuda,
        Self::TensorRt,
    ];

    pub fn packages(self) -> Vec<Package> {
        match self {
            Self::OnnxRuntime => vec![ONNX_RUNTIME],
            Self::WebGpu => vec![WEBGPU],
            Self::Nvrtc => NVRTC.into(),
            Self::Cuda => [&NVRTC[..], &BENEATH_CUDA_PROVIDER, &[ONNX_RUNTIME_GPU]].concat(),
            Self::TensorRt => [Self::Cuda.packages(), vec![TENSORRT]].concat(),
        }
    }

    /// Any ONNX Runtime counts as the one for the CPU.
    pub fn is_installed(self) -> bool {
        let has_other = || own_onnx_runtime().is_some() || ONNX_RUNTIME_GPU.folder().is_some();
        let is_present = |package: &Package| package.folder().is_some();
        (self == Self::OnnxRuntime && has_other()) || self.packages().iter().all(is_present)
    }

    /// The command that installs it.
    pub fn command(self) -> &'static str {
        match self {
            Self::OnnxRuntime | Self::WebGpu => "benchlab setup",
            Self::Nvrtc => "benchlab setup nvrtc",
            Self::Cuda => "benchlab setup cuda",
            Self::TensorRt => "benchlab setup tensorrt",
        }
    }

    fn fetch(self, patience: Patience) -> Result<()> {
        ensure!(
            !cfg!(target_os = "macos") || matches!(self, Self::OnnxRuntime | Self::WebGpu),
            "NVIDIA makes no {self} for macOS"
        );
        for package in self.packages() {
            package.fetch(patience).map_err(|error| {
                let command = self.command();
                match (error.is::<NoWheel>(), self) {
                    (true, Self::OnnxRuntime) => anyhow!(
                        "{error}; set {OWN_ONNX_RUNTIME} to the library of another build, 1.24 or later"
                    ),
                    (true, _) => anyhow!("{error}; the engines that need it cannot run here"),
                    (false, _) => anyhow!("cannot fetch {package}: {error:#}, then run `{command}`"),
                }
            })?;
        }
        Ok(())
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::OnnxRuntime => "ONNX Runtime",
            Self::WebGpu => "WebGPU provider",
            Self::Nvrtc => "NVRTC",
            Self::Cuda => "CUDA",
            Self::TensorRt => "TensorRT",
        })
    }
}

fn own_onnx_runtime() -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(OWN_ONNX_RUNTIME)?).ok()
}
